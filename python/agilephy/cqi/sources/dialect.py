# SPDX-License-Identifier: GPL-3.0-or-later
"""The description of one RAN stack's log format.

A "key" is a result of `columns.get_column_key`; a "member" is a JSON name as the stack writes it.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

CQI_KEY = "cqi"
MAX_CQI = 15
MISSING_MEAN_CQI = 0.1  # srsRAN 4G and SCOPE write this for a period without a CQI report.
PLACEHOLDER_TOLERANCE = 1e-5  # Covers a float32 that is printed as a double: -99.90000153.


def is_mean_cqi_missing(cqi: Any) -> Any:
    """Return whether ``cqi``, a float or an array, is `MISSING_MEAN_CQI`."""
    return abs(cqi - MISSING_MEAN_CQI) < PLACEHOLDER_TOLERANCE


def is_cqi_in_range(cqi: Any) -> Any:
    """Return whether ``cqi``, a float or an array, is in 0..15."""
    return (cqi >= 0) & (cqi <= MAX_CQI)


def round_cqi(cqi: Any) -> Any:
    """Return ``cqi``, a float or an array, rounded half up."""
    return (cqi + 0.5) // 1


@dataclass(frozen=True)
class Placeholder:
    """A condition under which a stack's values stand for "no report".

    Attributes:
        keys: The columns that are then missing.
        when: The value that each of these columns must have.
        unless: A column whose positive value proves that there was a report.
    """

    keys: tuple[str, ...]
    when: Mapping[str, float]
    unless: str | None = None

    def match_values(self, read_values: Callable[[str], Any]) -> Any:
        """Return a bool, or bool [rows] if ``read_values`` returns arrays. Absent keys are NaN."""
        is_match = True if self.unless is None else (read_values(self.unless) > 0) ^ True
        for key, value in self.when.items():
            is_match = is_match & (abs(read_values(key) - value) < PLACEHOLDER_TOLERANCE)
        return is_match


def make_placeholders(value: float, *keys: str) -> tuple[Placeholder, ...]:
    """Return placeholders for columns that are each missing where they equal ``value``."""
    return tuple(Placeholder((key,), {key: value}) for key in keys)


@dataclass(frozen=True)
class DerivedColumn:
    """A measurement that ``convert`` computes from the first of ``source_keys`` that is present."""

    name: str
    source_keys: tuple[str, ...]
    convert: Callable[[Any], float]


@dataclass(frozen=True)
class LogDialect:
    """The names and conventions of one stack. A log needs no format option.

    These attributes apply to every log:

    Attributes:
        aliases: The canonical key of each of the stack's own keys.
        millisecond_clock_keys: Keys of clocks that count milliseconds.
        time_formats: ``strptime`` formats of timestamps that are not ISO 8601.
        cell_lists: Members that hold a list of cells.
        cell_wrappers: Members that wrap each entry of a cell list.
        ue_lists: Members that hold a list of UE reports.
        report_wrappers: Members of a report that are flattened without a prefix.
        report_groups: Members of a report that are flattened with their name as the prefix.

    These apply only to a log that has one of ``signature_keys``:

    Attributes:
        signature_keys: Keys, before ``aliases``, that no other stack writes.
        renames: The standard name of each key that means something else in other logs.
        placeholders: What the stack writes for "no report".
        blank_values: The measurement that a blank cell stands for, by key.
        derived_columns: Columns that are computed if the log lacks them.
        excluded_keys: Columns that are not measurements, or that define the CQI.
    """

    aliases: Mapping[str, str] = field(default_factory=dict)
    millisecond_clock_keys: tuple[str, ...] = ()
    time_formats: tuple[str, ...] = ()
    cell_lists: tuple[str, ...] = ()
    cell_wrappers: tuple[str, ...] = ()
    ue_lists: tuple[str, ...] = ()
    report_wrappers: tuple[str, ...] = ()
    report_groups: tuple[str, ...] = ()

    signature_keys: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    placeholders: tuple[Placeholder, ...] = ()
    blank_values: Mapping[str, float] = field(default_factory=dict)
    derived_columns: tuple[DerivedColumn, ...] = ()
    excluded_keys: tuple[str, ...] = ()


class LineParser:
    """The base class of the parser of a stack's own text format, for files and live sources.

    Attributes:
        SIGNATURE: Matches a part of a line that no other format has.
        malformed_count: The number of lines that began like a report and could not be parsed.
    """

    SIGNATURE: ClassVar[re.Pattern[str]]

    def __init__(self) -> None:
        self.malformed_count = 0

    def parse_line(self, line: str, line_number: int) -> tuple[int, dict[str, Any]] | None:
        """Return the first line number and the flat report that ``line`` completes, or None."""
        raise NotImplementedError

    def flush_report(self) -> tuple[int, dict[str, Any]] | None:
        """Return a report that still awaits further lines, as `parse_line` would, or None."""
        return None
