# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep's CSV file: its lock, its stored rows, and the removal of outdated ones."""

import csv
import fcntl
import io
import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from agilephy.experiments.sweep.grid import Row
from agilephy.experiments.sweep.point_key import PointKey, parse_point_key
from agilephy.util.atomic import atomic_write
from agilephy.util.csv_writer import CsvWriter

KEY_COLUMN = "point"


class _StoredRow(NamedTuple):
    key: PointKey
    metric_value: float
    text: bytes


class ResultFile:
    """An open and locked file, whose columns are ``axis_names``, the results and `KEY_COLUMN`."""

    def __init__(self, path: Path, file: BinaryIO, axis_names: list[str], metric: str) -> None:
        self._path, self._file, self._axis_names, self._metric = path, file, axis_names, metric

    def resume(
        self, keys: Sequence[PointKey], on_backup: Callable[[int, Path], object]
    ) -> dict[PointKey, float]:
        """Remove outdated rows and an incomplete last row, and return the others' metric values.

        Before outdated rows are removed, the file is copied and ``on_backup`` is called with their
        count and the copy's path. A file of another sweep raises ValueError and is not changed.
        """
        self._file.seek(0)
        if not (content := self._file.read()):
            return {}
        complete_size = content.rfind(b"\n") + 1
        lines = content[:complete_size].splitlines(keepends=True)
        rows = self._parse_rows(lines, keys[0])
        current_rows = _select_current_rows(rows, keys)
        if outdated_count := len(rows) - len(current_rows):
            on_backup(outdated_count, self._save_backup(content))
            # Rewritten in place, because a renamed file would not carry the lock.
            self._file.truncate(0)
            if current_rows:
                self._write(b"".join([lines[0], *(row.text for row in current_rows)]))
        elif complete_size < len(content):
            self._file.truncate(complete_size)
        return {row.key: row.metric_value for row in current_rows}

    def append_row(self, key: PointKey, row: Row) -> None:
        """Append ``row``, after the header if the file is empty."""
        text = io.StringIO()
        writer = CsvWriter(text)
        if not self._file.seek(0, os.SEEK_END):
            writer.write_row([*row, KEY_COLUMN])
        writer.write_row([*row.values(), str(key)])
        self._write(text.getvalue().encode())

    def _write(self, content: bytes) -> None:
        self._file.write(content)
        self._file.flush()

    def _parse_rows(self, lines: list[bytes], expected: PointKey) -> list[_StoredRow]:
        error = ValueError(f"{self._path} contains data other than this sweep: choose another file")
        reader = csv.reader(line.decode("utf-8-sig", "replace") for line in lines)
        rows = []
        try:
            header = next(reader, [])
            if header[: len(self._axis_names)] != self._axis_names or header[-1] != KEY_COLUMN:
                raise error
            start_line = reader.line_num
            for cells in reader:
                text, start_line = b"".join(lines[start_line : reader.line_num]), reader.line_num
                if not any(map(str.strip, cells)):
                    continue
                key = parse_point_key(cells[-1])
                if not (key and len(cells) == len(header) and _is_same_sweep(key, expected)):
                    raise error
                # An outdated row may lack the column, and is recomputed anyway.
                is_outdated = key.revision < expected.revision
                value = "" if is_outdated else cells[header.index(self._metric)]
                rows.append(_StoredRow(key, float(value or "nan"), text))
        except (csv.Error, ValueError):
            raise error from None
        if any(row.key.revision > expected.revision for row in rows):
            raise ValueError(f"{self._path} was written by a later release: choose another file")
        return rows

    def _save_backup(self, content: bytes) -> Path:
        paths = (self._path.with_stem(f"{self._path.stem}.backup-{n}") for n in itertools.count(1))
        backup_path = next(itertools.filterfalse(os.path.lexists, paths))
        with atomic_write(backup_path) as temporary_path:
            shutil.copymode(self._path, temporary_path)
            temporary_path.write_bytes(content)
        return backup_path


@contextmanager
def open_result_file(path: Path, axis_names: list[str], metric: str) -> Iterator[ResultFile]:
    """Open and lock ``path``, or raise ValueError if another sweep holds the lock."""
    is_new = not os.path.lexists(path)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_locked = os.fstat(file.fileno()).st_nlink > 0  # The last holder may have removed it.
        except BlockingIOError:
            is_locked = False
        if not is_locked:
            raise ValueError(f"{path} is locked by another sweep")
        try:
            yield ResultFile(path, file, axis_names, metric)
        finally:
            if is_new and not os.fstat(file.fileno()).st_size:
                path.unlink(missing_ok=True)


def _is_same_sweep(key: PointKey, expected: PointKey) -> bool:
    # Revision 0 serialised a scenario differently, so only its columns identify such a file.
    return key.setup == expected.setup or key.revision == 0 < expected.revision


def _select_current_rows(rows: list[_StoredRow], keys: Sequence[PointKey]) -> list[_StoredRow]:
    """Return the rows of the current revision whose inputs are not known to have changed."""
    current_inputs = {key.point: key.inputs for key in keys}
    requested_keys = set(keys)
    stale_inputs = {
        row.key.inputs
        for row in rows
        if row.key.revision == keys[0].revision
        and current_inputs.get(row.key.point, row.key.inputs) != row.key.inputs
    }
    return [
        row
        for row in rows
        if row.key in requested_keys
        or (row.key.revision == keys[0].revision and row.key.inputs not in stale_inputs)
    ]
