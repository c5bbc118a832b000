# SPDX-License-Identifier: GPL-3.0-or-later
"""The meaning of a set of column names, under the dialects that those names match."""

from collections.abc import Iterable
from dataclasses import dataclass

from agilephy.cqi.sources.columns import (
    CLOCK_KEYS,
    DIALECTS,
    get_column_key,
    get_written_key,
    merge_dialects,
)
from agilephy.cqi.sources.dialect import DerivedColumn, Placeholder
from agilephy.cqi.sources.identity import IDENTITY_KEYS
from agilephy.cqi.sources.stacks.gnettrack import TECHNOLOGY_KEYS

_SIGNATURE_KEYS = frozenset(merge_dialects("signature_keys"))


@dataclass(frozen=True)
class LogSchema:
    """How to read the columns of one log or live report.

    Attributes:
        names: The written name of each key. A renamed column has its old key and its new key.
        renames: The standard name of each renamed key.
        placeholders: Those whose conditions the columns can meet.
        blank_values: As in `LogDialect`.
        derived_columns: By key, each column to compute, and the written name of its source.
        excluded_keys: As in `LogDialect`.
    """

    names: dict[str, str]
    renames: dict[str, str]
    placeholders: list[Placeholder]
    blank_values: dict[str, float]
    derived_columns: dict[str, tuple[DerivedColumn, str]]
    excluded_keys: set[str]

    def find_name(self, keys: Iterable[str]) -> str | None:
        """Return the written name of the first of ``keys`` that is present, or None."""
        return next((self.names[key] for key in keys if key in self.names), None)


def match_schema(written_names: Iterable[str]) -> LogSchema:
    """Return the schema of these columns. Of several names with one key, the first is used."""
    schema = LogSchema({}, {}, [], {}, {}, set())
    names, written_keys = schema.names, set()
    for name in written_names:
        names.setdefault(get_column_key(str(name)), name)
        written_keys.add(get_written_key(str(name)))
    for dialect in DIALECTS:
        if written_keys.isdisjoint(dialect.signature_keys):
            continue
        for key, standard_name in dialect.renames.items():
            if key in names and get_column_key(standard_name) not in names:
                names[get_column_key(standard_name)] = names[key]
                schema.renames[key] = standard_name
        schema.placeholders.extend(
            each for each in dialect.placeholders if each.when.keys() <= names.keys()
        )
        schema.blank_values.update(dialect.blank_values)
        schema.excluded_keys.update(dialect.excluded_keys)
        for column in dialect.derived_columns:
            key, source_name = get_column_key(column.name), schema.find_name(column.source_keys)
            if key not in names and source_name:
                schema.derived_columns[key] = column, source_name
    return schema


def _list_structural_keys() -> frozenset[str]:
    keys = {*IDENTITY_KEYS, *CLOCK_KEYS, *TECHNOLOGY_KEYS}
    for dialect in DIALECTS:
        keys.update(dialect.renames)
        keys.update(key for column in dialect.derived_columns for key in column.source_keys)
        for placeholder in dialect.placeholders:
            if placeholder.keys != tuple(placeholder.when):  # It depends on other columns.
                keys.update(placeholder.when, filter(None, [placeholder.unless]))
    return frozenset(keys)


_STRUCTURAL_KEYS = _list_structural_keys()


def is_structural(name: str) -> bool:
    """Return whether a column can affect how other columns are read."""
    return get_column_key(name) in _STRUCTURAL_KEYS or get_written_key(name) in _SIGNATURE_KEYS
