# SPDX-License-Identifier: GPL-3.0-or-later
"""Conversion of logs that are not delimited text to a table with one row per UE report."""

import io
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import Any

import pandas as pd

from agilephy.cqi.sources.columns import flatten_report
from agilephy.cqi.sources.dialect import LineParser
from agilephy.cqi.sources.json_records import extract_ue_reports
from agilephy.cqi.sources.json_stream import JsonObjectReader
from agilephy.cqi.sources.stacks import flexric
from agilephy.util.tables import BLANKS, TextTable

CHUNK_ROWS = 1 << 13  # Bounds the memory that reports take as dictionaries.

# Up to nine title lines, an optional BOM, and the start of an object.
_JSON_START = re.compile(rb'(?P<title>([^\n{\[]*\n){0,9})(\xef\xbb\xbf)?[\s\[]*\{\s*["}]')

ColumnFilter = Callable[[str], bool]


class _TableBuilder:
    """Collects the columns of flat reports that pass ``column_filter``."""

    def __init__(self, source: str, column_filter: ColumnFilter) -> None:
        self._source, self._column_filter = source, column_filter
        self._chunks: list[pd.DataFrame] = []
        self._rows: list[dict[str, Any]] = []
        self._line_numbers: list[int] = []

    def add_row(self, line_number: int, report: dict[str, Any]) -> None:
        self._rows.append(report)
        self._line_numbers.append(line_number)
        if len(self._rows) >= CHUNK_ROWS:
            self._flush_rows()

    def build_table(self, is_truncated: bool = False) -> TextTable:
        if self._rows:
            self._flush_rows()
        if not self._chunks:
            raise ValueError(f"{self._source} contains no complete UE report")
        cells = pd.concat(self._chunks)
        nested_names = [
            name
            for name in cells.columns[cells.dtypes.map(pd.api.types.is_object_dtype)]
            if not {list, dict}.isdisjoint(map(type, cells[name]))
        ]
        return TextTable(self._source, cells.drop(columns=nested_names), is_truncated=is_truncated)

    def _flush_rows(self) -> None:
        names = sorted(filter(self._column_filter, set().union(*self._rows)))
        chunk = pd.DataFrame(self._rows, index=self._line_numbers, columns=names)
        chunk = chunk.dropna(axis=1, how="all")
        self._chunks.append(chunk.mask(chunk.isin(BLANKS)))
        self._rows, self._line_numbers = [], []


def is_json(head: bytes) -> bool:
    """Return whether a file that starts with ``head`` contains JSON objects."""
    return bool(_JSON_START.match(head))


def read_json_table(
    file: "io.BufferedReader[Any]", source: str, column_filter: ColumnFilter
) -> TextTable:
    """Return the columns that pass ``column_filter``. Without UE lists, each object is one row."""
    title = file.read(match.end("title") if (match := _JSON_START.match(file.peek())) else 0)
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
    records = JsonObjectReader(text, source, first_line_number=1 + title.count(b"\n"))
    builder, has_ue_lists = _TableBuilder(source, column_filter), False
    for line_number, record in records:
        reports = extract_ue_reports(record)
        if reports is None:
            reports = [] if has_ue_lists else [flatten_report(record)]
        elif not has_ue_lists:  # The earlier records were metrics of other layers.
            builder, has_ue_lists = _TableBuilder(source, column_filter), True
        for report in reports:
            builder.add_row(line_number, report)
    return builder.build_table(records.is_truncated)


def parse_line_table(
    data: bytes, source: str, column_filter: ColumnFilter, parser: LineParser
) -> TextTable:
    """Return the reports that ``parser`` finds in the lines of ``data``."""
    builder = _TableBuilder(source, column_filter)
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace")
    for line_number, line in enumerate(lines, 1):
        if completed := parser.parse_line(line, line_number):
            builder.add_row(*completed)
    if completed := parser.flush_report():
        builder.add_row(*completed)
    return builder.build_table()


def read_sqlite_table(path: str, column_filter: ColumnFilter) -> TextTable:
    """Return FlexRIC's table MAC_UE, with row IDs as line numbers."""
    builder, row_id = _TableBuilder(path, column_filter), 0
    try:
        with closing(flexric.connect_database(path)) as database:
            while rows := flexric.read_rows(database, row_id):
                for row_id, report in rows:
                    builder.add_row(row_id, report)
    except sqlite3.Error as error:
        raise ValueError(f"{path} cannot be read as a FlexRIC database: {error}") from None
    return builder.build_table()
