# SPDX-License-Identifier: GPL-3.0-or-later
"""The rows of a delimited table, one at a time."""

import contextlib
import csv
import math
from dataclasses import replace
from typing import Any

from agilephy.cqi.sources.columns import get_column_key, is_level
from agilephy.cqi.sources.dialect import CQI_KEY, LineParser
from agilephy.cqi.sources.identity import IDENTITY_KEYS
from agilephy.cqi.sources.stacks.flexran import SORT_KEY
from agilephy.util.tables.cells import BLANKS, is_number, parse_number
from agilephy.util.tables.layout import WHITESPACE, TableLayout, detect_layout, split_line

_BLANKS = frozenset(BLANKS)


class TableParser(LineParser):
    """Reads the rows below a header. Identifiers, and cells that are not numbers, stay text."""

    def __init__(self, layout: TableLayout) -> None:
        super().__init__()
        self._set_layout(layout)

    def _set_layout(self, layout: TableLayout) -> None:
        self._layout = layout
        keys = list(map(get_column_key, layout.names))
        self._is_text = [key in IDENTITY_KEYS for key in keys]
        self._sort_name = layout.names[keys.index(SORT_KEY)] if SORT_KEY in keys else None
        self._last_sort_value = -math.inf

    def parse_line(self, line: str, line_number: int) -> tuple[int, dict[str, Any]] | None:
        names = self._layout.names
        try:
            cells = split_line(line.lstrip("\ufeff").rstrip("\r"), self._layout.delimiter)
        except csv.Error:
            self.malformed_count += 1
            return None
        if not any(cells) or cells == names or line.startswith("#"):
            return None
        if not any(map(is_number, cells)):
            if any(_is_measurement(get_column_key(cell)) for cell in cells):  # Another header.
                self._set_layout(replace(self._layout, names=cells))
            else:
                self.malformed_count += 1
            return None
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            self.malformed_count += 1
            return None
        report = {
            name: None if cell in _BLANKS else cell if is_text else self._convert_cell(cell)
            for name, cell, is_text in zip(names, cells, self._is_text, strict=False)
            if name
        }
        if self._sort_name and isinstance(sort_value := report[self._sort_name], float):
            if sort_value < self._last_sort_value:
                raise ValueError("the table has its newest row first; pass it as a finished file")
            self._last_sort_value = sort_value
        return line_number, report

    def _convert_cell(self, cell: str) -> float | str:
        mark = self._layout.decimal_mark
        try:
            return parse_number(cell, mark) if mark == "," else float(cell)
        except ValueError:
            with contextlib.suppress(ValueError):
                return parse_number(cell, mark) if is_number(cell) else cell
            return cell


def _is_measurement(key: str) -> bool:
    return key == CQI_KEY or is_level(key)


def detect_table(lines: list[str]) -> TableParser | None:
    """Return a parser if ``lines`` end with a header and the first row of a table, or None."""
    for start in range(len(lines) - 2, -1, -1):  # Title lines would outvote a single row.
        try:
            layout = detect_layout(lines[start:])
        except (ValueError, csv.Error):
            continue
        if layout.header_index is None or start + layout.first_row_index != len(lines) - 1:
            continue
        keys = list(map(get_column_key, layout.names))
        cells = split_line(lines[-1], layout.delimiter)
        # A start-up message can look like a table of words, but has no measurement in its column.
        has_measurement = any(
            _is_measurement(key) and (is_number(cell) or cell in _BLANKS)
            for key, cell in zip(keys, cells, strict=False)
        )
        is_delimited = layout.delimiter != WHITESPACE and 2 * sum(map(is_number, cells)) > len(keys)
        if (has_measurement or is_delimited) and len(cells) >= len(keys) - keys.count(""):
            return TableParser(layout)
    return None
