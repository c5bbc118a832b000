# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading a delimited text file into a `TextTable`."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from agilephy.util.tables.cells import BLANKS
from agilephy.util.tables.layout import (
    COMMENT_LINE,
    WHITESPACE,
    TableLayout,
    detect_layout,
    split_line,
)
from agilephy.util.tables.table import TextTable

MAX_BYTES = 1 << 31
HEAD_BYTES = 1 << 18  # The layout is detected from this many bytes, and at most HEAD_LINES lines.
HEAD_LINES = 200
BLOCK_BYTES = 1 << 20  # A file is read in blocks of this size, which is at least HEAD_BYTES.
CHUNK_CELLS = 1 << 20  # Bounds the memory of the columns that are parsed and then dropped.

ColumnFilter = Callable[[str], bool]


def read_table(
    path: Path | str, keep: ColumnFilter | None = None, as_text: ColumnFilter | None = None
) -> TextTable:
    """Read a UTF-8 table, gzipped if its name ends in .gz, or raise ValueError naming the cause.

    The delimiter is a tab, semicolon, bar, comma or white space. Titles, comments, empty rows,
    repeated headers and a truncated last row are skipped.

    Args:
        path: The file.
        keep: Returns whether to load the column of a given name. This saves memory on wide tables.
        as_text: Returns whether the column of a given name keeps its spelling, as identifiers such
            as 4e01 and 0040 must. `TextTable.get_numbers` still converts such a column.
    """
    with open_bytes(path) as file:
        return parse_table(file.read(BLOCK_BYTES), str(path), keep, as_text, file)


class _CheckedGzipFile(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        try:
            return super().read(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{self.name} is not a complete gzip file: {error}") from None


def open_bytes(path: Path | str) -> io.BufferedIOBase:
    """Open a file for reading, through gzip if its name ends in .gz."""
    return _CheckedGzipFile(path) if Path(path).suffix.lower() == ".gz" else Path(path).open("rb")


def parse_table(
    data: bytes,
    source: str,
    keep: ColumnFilter | None = None,
    as_text: ColumnFilter | None = None,
    remainder: io.BufferedIOBase | None = None,
) -> TextTable:
    """Parse the content of the file named ``source``, as `read_table` does.

    With ``remainder``, the open file, ``data`` is only its first block: `HEAD_BYTES` or more.
    """
    head = data[:HEAD_BYTES]
    if b"\0" in head:
        raise ValueError(f"{source} is not UTF-8 text; save it as CSV in UTF-8")
    lines = [
        line.decode("utf-8-sig", "replace").strip("\x1a") for line in head.splitlines()[:HEAD_LINES]
    ]
    try:
        layout = detect_layout(lines)
        header = None if layout.header_index is None else lines[layout.header_index].encode()
        stream = _DataStream(data, remainder, header)
        cells = _read_cells(stream, layout, keep, as_text)
        is_truncated = header is not None and _is_last_row_truncated(stream.tail, layout)
        if len(cells) <= is_truncated:
            raise ValueError("there are no rows of data")
    except (ValueError, csv.Error) as error:
        if "on source failed" in str(error):  # Before Python 3.12, pandas reports Ctrl-C as this.
            raise KeyboardInterrupt from None
        reason = str(error).removeprefix("Error tokenizing data. C error: ").strip()
        raise ValueError(f"{source}: {reason}") from None
    cells = cells.iloc[:-1] if is_truncated else cells
    return TextTable(source, cells, header is not None, layout.decimal_mark, is_truncated)


class _DataStream(io.RawIOBase):
    """A file with its comments and each copy of its header blanked, so that line numbers stay.

    Attributes:
        tail: The last `HEAD_BYTES` or more that were read, unchanged.
    """

    def __init__(
        self, data: bytes, remainder: io.BufferedIOBase | None, header: bytes | None
    ) -> None:
        self.tail = b""
        self._header = header and b"\n" + header  # Concatenated or restarted logs repeat it.
        self._blocks = self._iterate_blocks(data, remainder)
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._block.readinto(buffer)):
            if (block := next(self._blocks, None)) is None:
                break
            if b"#" in block:
                block = COMMENT_LINE.sub(b"\n", block)
            if self._header and self._header in block:
                block = re.sub(re.escape(self._header) + rb"(?![^\r\n])", b"\n", block)
            self._block = io.BytesIO(block)
        return size

    def _iterate_blocks(self, data: bytes, remainder: io.BufferedIOBase | None) -> Iterator[bytes]:
        """Yield the file's bytes, cut before a line feed wherever a block has one."""
        file_size = os.fstat(remainder.fileno()).st_size if remainder else 0
        partial_line, byte_count = b"", 0
        while data:
            byte_count += len(data)
            if max(file_size, byte_count) > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 30} GiB; split it")
            self.tail = self.tail[-HEAD_BYTES:] + data[-HEAD_BYTES:]
            end = data.rfind(b"\n") if b"\n" in data else len(data)
            yield partial_line + data[:end]
            partial_line = data[end:]
            data = remainder.read(BLOCK_BYTES) if remainder else b""
        yield partial_line


def _is_last_row_truncated(data: bytes, layout: TableLayout) -> bool:
    *earlier_lines, last_line = data[-HEAD_BYTES:].splitlines(keepends=True)
    if not earlier_lines or last_line.endswith((b"\n", b"\r")) or last_line.startswith(b"#"):
        return False
    previous_row, last_row = (
        split_line(line.decode(errors="replace"), layout.delimiter)
        for line in (earlier_lines[-1], last_line)
    )
    return any(last_row) and len(last_row) < min(len(previous_row), len(layout.names))


def _read_cells(
    stream: io.RawIOBase,
    layout: TableLayout,
    keep: ColumnFilter | None,
    as_text: ColumnFilter | None,
) -> pd.DataFrame:
    column_count = len(layout.names)
    columns = [i for i, name in enumerate(layout.names) if name and (keep is None or keep(name))]
    file = io.TextIOWrapper(io.BufferedReader(stream), encoding="utf-8-sig", errors="replace")
    for _ in range(layout.first_row_index):
        file.readline()
    # One extra column absorbs a trailing delimiter, and reveals a row with too many cells.
    chunks = pd.read_csv(
        file,
        sep=r"\s+" if layout.delimiter == WHITESPACE else layout.delimiter,
        decimal="," if layout.decimal_mark == "," else ".",
        names=range(column_count + 1),
        dtype={i: object for i in columns if as_text and as_text(layout.names[i])} or None,
        na_values=BLANKS,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        chunksize=max(CHUNK_CELLS // (column_count + 1), 1),
    )
    parts = []
    line = layout.first_row_index + 1
    for chunk in chunks:
        is_overlong = chunk[column_count].notna().to_numpy() | (
            not isinstance(chunk.index, pd.RangeIndex)
        )
        if is_overlong.any():
            raise ValueError(
                f"line {line + is_overlong.argmax()} has more than {column_count} cells"
            )
        chunk.index = pd.RangeIndex(line, line + len(chunk))
        line += len(chunk)
        part = chunk[columns]
        if not part.notna().any(axis=1).all():  # Only then can a whole row be blank.
            part = part[chunk.notna().any(axis=1)]
        parts.append(part)
    cells = pd.concat(parts) if parts else pd.DataFrame(columns=columns)
    cells.columns = [layout.names[column] for column in columns]
    return cells
