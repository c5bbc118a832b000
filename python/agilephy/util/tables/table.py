# SPDX-License-Identifier: GPL-3.0-or-later
"""A parsed table, whose columns are found by name and converted on request."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agilephy.util.tables.cells import detect_decimal_mark, is_number, parse_number

TYPE_SAMPLE_CELLS = 200  # The number of cells from which a column's type is inferred.
MAX_FOOTER_ROWS = 8
_FOOTER_LABEL = re.compile(r"(grand)?totals?|sum|mean|average|avg|median|min|max|std(ev)?")


def normalize_name(name: str) -> str:
    """Return a column name in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class TextTable:
    """The cells of a table. Column names are compared through `normalize_name`.

    Attributes:
        source: The file's name, for error messages.
        cells: The columns under their names as written, indexed by line number.
        has_header: If False, the columns are named "1", "2", and so on.
        decimal_mark: The decimal mark that the first rows show, or None.
        is_truncated: Whether a truncated last row was dropped.
    """

    source: str
    cells: pd.DataFrame
    has_header: bool = True
    decimal_mark: str | None = "."
    is_truncated: bool = False

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def names(self) -> list[str]:
        """The column names, as written."""
        return list(self.cells.columns)

    def get_line_number(self, row: int) -> int:
        """Return the line number, counted from 1, of the row at index ``row``."""
        return int(self.cells.index[row])

    def find_column(self, *names: str) -> str | None:
        """Return the written name of the first of ``names`` that the table has, or None."""
        for name in names:
            matches = self._names_by_key.get(normalize_name(name), [])
            if len(matches) > 1 and matches.count(name) != 1:
                raise ValueError(f"{self.source} has {len(matches)} columns named {name!r}")
            if matches:
                return name if name in matches else matches[0]
        return None

    def is_numeric(self, name: str) -> bool:
        """Return whether most of the first non-blank cells of a column are numbers."""
        column = self._get_column(name)
        if column.dtype.kind in "iuf":
            return not np.isnan(column.to_numpy()).all()
        sample = column.dropna().head(TYPE_SAMPLE_CELLS)
        return 2 * sum(is_number(str(cell).strip()) for cell in sample) > len(sample)

    def get_text(self, name: str) -> NDArray[np.object_]:
        """Return a column as stripped strings, object [rows]. A blank cell is ""."""
        codes, values = pd.factorize(self._get_column(name))
        strings = [f"{v:.17g}" if isinstance(v, float) else str(v).strip() for v in values]
        return np.array([*strings, ""], dtype=object)[codes]

    def get_numbers(self, name: str) -> NDArray[np.float64]:
        """Return a column as float64 [rows], NaN where blank. Raises ValueError for other text."""
        column = self._get_column(name)
        if column.dtype.kind in "biuf":
            return column.to_numpy(np.float64)
        codes, values = pd.factorize(column)
        mark = self.decimal_mark or detect_decimal_mark(
            v.strip() for v in values if isinstance(v, str)
        )
        numbers = np.full(len(values) + 1, np.nan)
        for code, value in enumerate(values):
            try:
                numbers[code] = parse_number(value, mark) if isinstance(value, str) else value
            except (ValueError, TypeError) as error:
                line = self.get_line_number(int(np.argmax(codes == code)))
                raise ValueError(f"{self.source}, line {line}, column {name}: {error}") from None
        return numbers[codes]

    def drop_footer(self) -> "TextTable":
        """Return the table without last rows that a spreadsheet labels Total, Mean and so on."""
        labels = self.cells.iloc[1:, :1].tail(MAX_FOOTER_ROWS).to_numpy().ravel().tolist()
        row_count = len(self)
        while labels and _FOOTER_LABEL.fullmatch(normalize_name(str(labels.pop()))):
            row_count -= 1
        return replace(self, cells=self.cells.iloc[:row_count])

    def get_finite_numbers(
        self, name: str, low: float = -np.inf, high: float = np.inf, hint: str = ""
    ) -> NDArray[np.float64]:
        """Return `numbers`, or raise ValueError for a blank, an infinity or a value out of range.

        ``hint`` is appended to the message for a value outside ``low`` to ``high``.
        """
        values = self.get_numbers(name)
        is_invalid = ~np.isfinite(values) | (values < low) | (values > high)
        if is_invalid.any():
            row = int(is_invalid.argmax())
            cause = f"{values[row]:g} is not from {low:g} to {high:g}{hint}"
            raise ValueError(
                f"{self.source}, line {self.get_line_number(row)}, column {name}: "
                f"{cause if np.isfinite(values[row]) else 'expected a finite number'}"
            )
        return values

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names_by_key: dict[str, list[str]] = {}
        for name in self.names:
            names_by_key.setdefault(normalize_name(name), []).append(name)
        return names_by_key

    def _get_column(self, name: str) -> pd.Series:
        written_name = self.find_column(name)
        if written_name is None:
            raise ValueError(f"{self.source} has no column {name!r}, only {', '.join(self.names)}")
        return self.cells[written_name]
