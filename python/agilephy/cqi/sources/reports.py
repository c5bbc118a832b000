# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading one live report, with the same result as its row in a log."""

import contextlib
import math
from collections.abc import Hashable, Mapping
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import compress
from typing import Any

from agilephy.cqi.sources.columns import (
    CLOCK_KEYS,
    NESTED_MEMBERS,
    TIME_FORMATS,
    get_column_key,
    get_seconds_per_tick,
)
from agilephy.cqi.sources.identity import IDENTITY_KEYS, Cell, identify_ue
from agilephy.cqi.sources.schema import match_schema
from agilephy.cqi.sources.stacks.gnettrack import TECHNOLOGY_KEYS, is_legacy_technology

PARSER_CACHE_SIZE = 256  # A source sends only a few distinct sets of keys.
IDENTITY_CACHE_SIZE = 4096  # More UEs than a base station serves at once.

_NAIVE_EPOCH = datetime(1970, 1, 1)
_TEXT_KEYS = IDENTITY_KEYS.union(TECHNOLOGY_KEYS)
_NON_NUMERIC_TYPES = frozenset((str, bytes, list, dict, type(None)))

Report = Mapping[str, Any]


class ReportParser:
    """Reads the measurements named ``columns`` from flat reports that have ``report_names``.

    Attributes:
        is_nested: Whether the reports must be flattened first.
        has_columns: Whether they have, or can derive, every one of ``columns``.
    """

    def __init__(self, report_names: tuple[str, ...], columns: tuple[str, ...]) -> None:
        schema = match_schema(report_names)
        keys = [get_column_key(column) for column in columns]
        self._names = schema.names
        self._value_names = [schema.names.get(key) for key in keys]
        # Each with the name and the value of one of its conditions, which rules out most reports.
        self._placeholders = [
            (placeholder, indices, self._names[key], value)
            for placeholder in schema.placeholders
            if (indices := [i for i, key in enumerate(keys) if key in placeholder.keys])
            for key, value in list(placeholder.when.items())[:1]
        ]
        self._derived_columns = [
            (i, *schema.derived_columns[key])
            for i, key in enumerate(keys)
            if key in schema.derived_columns
        ]
        self._blank_values = [
            (i, schema.blank_values[key])
            for i, key in enumerate(keys)
            if key in schema.blank_values and key not in schema.derived_columns
        ]
        self._identity_keys = tuple(IDENTITY_KEYS & self._names.keys())
        self._identity_names = [self._names[key] for key in self._identity_keys]
        self._clock_key = next(filter(self._names.__contains__, CLOCK_KEYS), None)
        self._technology_name = schema.find_name(TECHNOLOGY_KEYS)
        self.is_nested = not NESTED_MEMBERS.isdisjoint(report_names)
        self.has_columns = all(key in self._names or key in schema.derived_columns for key in keys)

    def is_legacy(self, report: Report) -> bool:
        """Return whether ``report`` is from a 2G or 3G cell."""
        name = self._technology_name
        return name is not None and is_legacy_technology(report[name])

    def read_values(self, report: Report) -> list[float]:
        """Return the value of each column; NaN where it is blank or a placeholder."""
        try:
            values = list(map(float, map(report.__getitem__, self._value_names)))  # type: ignore[arg-type]
        except (KeyError, TypeError, ValueError, OverflowError):
            values = [_read_number(report, name) for name in self._value_names]
        for placeholder, indices, name, expected in self._placeholders:
            if (
                type(value := report[name]) in (int, float)
                and not expected - 1 < value < expected + 1
            ):
                continue
            if placeholder.match_values(partial(self._read_key, report)):
                for index in indices:
                    values[index] = math.nan
        for index, column, source_name in self._derived_columns:
            values[index] = column.convert(report[source_name])
        for index, blank_value in self._blank_values:
            if math.isnan(values[index]):
                values[index] = blank_value
        return values

    def read_identity(self, report: Report) -> tuple[Cell, Hashable]:
        """Return `identify_ue` of ``report``."""
        try:
            return _identify_values(
                self._identity_keys, *map(report.__getitem__, self._identity_names)
            )
        except TypeError:  # A list or a dictionary is not hashable.
            raise ValueError(f"{', '.join(self._identity_names)} must be numbers or text") from None

    def read_time_s(self, report: Report) -> float:
        """Return the time of ``report``, or raise ValueError if it has none."""
        if self._clock_key is None:
            raise ValueError("the report has no time_s, which the model's rate features require")
        name = self._names[self._clock_key]
        if isinstance(value := report[name], str) and (time_s := _parse_time_s(value)) is not None:
            return time_s
        ticks = _read_number(report, name)
        return ticks * get_seconds_per_tick(self._clock_key, ticks)

    def find_time_s(self, report: Report) -> float:
        """Return the time of ``report``, or NaN if it has no valid one."""
        try:
            return math.nan if self._clock_key is None else self.read_time_s(report)
        except ValueError:
            return math.nan

    def _read_key(self, report: Report, key: str) -> float:
        return _read_number(report, self._names.get(key))


get_report_parser = lru_cache(maxsize=PARSER_CACHE_SIZE)(ReportParser)


@lru_cache(maxsize=IDENTITY_CACHE_SIZE, typed=True)
def _identify_values(keys: tuple[str, ...], *values: Any) -> tuple[Cell, Hashable]:
    return identify_ue(dict(zip(keys, values, strict=True)))


def convert_to_numbers(report: Report) -> dict[str, Any]:
    """Return a flat report with its time as ``time_s``, and text only in identifiers.

    A blank value, and any other text, becomes NaN. GNU Radio never frees a message's text.
    """
    result, parser = dict(report), get_report_parser(tuple(report), ())
    for name in compress(report, map(_NON_NUMERIC_TYPES.__contains__, map(type, report.values()))):
        value = report[name]
        if not (isinstance(value, str) and get_column_key(name) in _TEXT_KEYS):
            try:
                result[name] = float(value)
            except (TypeError, ValueError):
                result[name] = math.nan
    if not math.isnan(time_s := parser.find_time_s(report)):
        result["time_s"] = time_s
    return result


@lru_cache(maxsize=1)  # The reports of one record share their time.
def _parse_time_s(text: str) -> float | None:
    """Return the Unix time of a date or a time of day, in UTC unless it has an offset; or None."""
    if ":" in text:
        try:
            time = datetime.fromisoformat(text)
            return time.timestamp() if time.tzinfo else (time - _NAIVE_EPOCH).total_seconds()
        except ValueError:
            pass
    for time_format in TIME_FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(text, time_format).replace(tzinfo=UTC).timestamp()
    return None


def _read_number(report: Report, name: str | None) -> float:
    value = None if name is None else report[name]
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        from agilephy.util.tables import BLANKS  # Imports pandas.

        if isinstance(value, str) and value.strip() in BLANKS:
            return math.nan
        raise ValueError(f"{name} must be a number, got {str(value)[:40]!r}") from None
