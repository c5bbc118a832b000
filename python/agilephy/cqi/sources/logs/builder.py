# SPDX-License-Identifier: GPL-3.0-or-later
"""Interpretation of a log's table: its valid rows, its CQI and its measurements."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agilephy.cqi.sources.columns import (
    RUN_KEY,
    get_column_key,
    is_level,
    is_metadata,
)
from agilephy.cqi.sources.dialect import (
    CQI_KEY,
    MAX_CQI,
    is_cqi_in_range,
    is_mean_cqi_missing,
    round_cqi,
)
from agilephy.cqi.sources.identity import (
    IDENTITY_KEYS,
)
from agilephy.cqi.sources.logs.clock import parse_clock, sort_by_time
from agilephy.cqi.sources.logs.ran_log import RanLog
from agilephy.cqi.sources.logs.row_identity import factorize_column, identify_ues
from agilephy.cqi.sources.schema import LogSchema
from agilephy.cqi.sources.stacks import flexran, gnettrack
from agilephy.util.tables import TextTable

_CQI_BY_CLASS_NAME = {"low": 0, "high": MAX_CQI}


class LegacyLogError(ValueError):
    """Raised for a log that has only 2G and 3G rows."""


def build_log(
    table: TextTable,
    schema: LogSchema,
    label_key: str,
    requested_keys: set[str] | None,
    notes: list[str],
) -> RanLog:
    """Return the log in ``table``, with the measurements ``requested_keys``, or all for None."""
    names = schema.names
    if table.is_truncated:
        notes.append("the last record is truncated, and was skipped")
    is_skipped = _find_legacy_rows(table, schema, notes)
    ue, ue_names = identify_ues(table, names)
    run, _ = factorize_column(table, names.get(RUN_KEY))
    clock_key, time_s = parse_clock(table, names, notes)
    if clock_key and time_s is not None:
        is_skipped |= _find_invalid_times(table, names[clock_key], time_s, notes)
    sort_values = (
        table.get_numbers(names[flexran.SORT_KEY]) if flexran.SORT_KEY in names else time_s
    )
    order = np.arange(len(table)) if sort_values is None else sort_by_time(sort_values, ue, run)
    order = order[~is_skipped[order]]
    placeholder_masks = _find_placeholders(table, schema)
    cqi = _parse_cqi(table, names.get(label_key), placeholder_masks.get(label_key, False), notes)

    renamed_keys = {key: get_column_key(name) for key, name in schema.renames.items()}
    keys = names.keys() - {label_key, renamed_keys.get(label_key), clock_key, flexran.SORT_KEY}
    keys -= {RUN_KEY, *IDENTITY_KEYS, *schema.excluded_keys, *renamed_keys}
    if requested_keys is not None:
        keys &= {renamed_keys.get(key, key) for key in requested_keys}
    columns = {
        key: table.get_numbers(name)
        for key, name in names.items()
        if key in keys and (is_level(key) or _is_measurement(table, key, name, notes))
    }
    for key in IDENTITY_KEYS & names.keys() & (requested_keys or set()):  # By a stored model.
        columns[key] = table.get_numbers(names[key])
    _replace_missing_values(columns, placeholder_masks, schema.blank_values)
    column_names = names | {get_column_key(name): name for name in schema.renames.values()}
    for key, (column, source_name) in schema.derived_columns.items():
        columns[key] = _convert_column(table, source_name, column.convert)
        column_names[key] = column.name
    return RanLog(
        name=table.source,
        columns={key: values[order] for key, values in columns.items()},
        column_names={key: column_names[key] for key in columns},
        cqi=cqi[order],
        ue=ue[order],
        ue_names=ue_names,
        time_s=None if time_s is None else time_s[order],
        run=run[order],
        line=table.cells.index.to_numpy()[order],
        notes=notes,
        renamed_keys={key: new_key for key, new_key in renamed_keys.items() if new_key in columns},
        label=CQI_KEY if label_key == CQI_KEY else names[label_key],
    )


def _find_invalid_times(
    table: TextTable, name: str, time_s: NDArray[np.float64], notes: list[str]
) -> NDArray[np.bool_]:
    """Return the rows, bool [rows], whose cell in the clock ``name`` is text such as "Total"."""
    is_invalid = np.isnan(time_s)
    if is_invalid.any():
        is_invalid &= table.get_text(name) != ""
    if is_invalid.any():
        notes.append(
            f"{is_invalid.sum()} rows with an invalid time were skipped, "
            f"the first at line {table.get_line_number(int(is_invalid.argmax()))}"
        )
    return is_invalid


def _replace_missing_values(
    columns: dict[str, NDArray[np.float64]],
    placeholder_masks: dict[str, NDArray[np.bool_]],
    blank_values: dict[str, float],
) -> None:
    """Turn placeholders into NaN, and then NaN into the value that it stands for, if any."""
    for key in columns.keys() & placeholder_masks.keys():
        columns[key] = np.where(placeholder_masks[key], np.nan, columns[key])
    for key in columns.keys() & blank_values.keys():
        columns[key] = np.where(np.isnan(columns[key]), blank_values[key], columns[key])


def _find_placeholders(table: TextTable, schema: LogSchema) -> dict[str, NDArray[np.bool_]]:
    """Return, by key, the rows in which a column holds a placeholder: bool [rows]."""

    @cache
    def read_values(key: str) -> NDArray[np.float64]:
        if key in schema.names and table.is_numeric(schema.names[key]):
            return table.get_numbers(schema.names[key])
        return np.full(len(table), np.nan)

    masks: dict[str, NDArray[np.bool_]] = {}
    for placeholder in schema.placeholders:
        is_match = placeholder.match_values(read_values)
        for key in placeholder.keys:
            masks[key] = is_match | masks.get(key, False)
    return masks


def _find_legacy_rows(table: TextTable, schema: LogSchema, notes: list[str]) -> NDArray[np.bool_]:
    """Return which rows are from 2G and 3G, bool [rows]. Raises LegacyLogError if all are."""
    name = schema.find_name(gnettrack.TECHNOLOGY_KEYS)
    if name is None:
        return np.zeros(len(table), bool)
    is_legacy = _convert_column(table, name, gnettrack.is_legacy_technology).astype(bool)
    if is_legacy.all():
        raise LegacyLogError(f"{table.source} has only 2G and 3G rows")
    if is_legacy.any():
        notes.append(f"{is_legacy.sum()} rows from 2G and 3G were skipped")
    return is_legacy


def _convert_column(
    table: TextTable, name: str, convert: Callable[[Any], float]
) -> NDArray[np.float64]:
    """Return ``convert`` of each cell, float64 [rows]. It is called once per distinct value."""
    if table.is_numeric(name):
        codes, values = pd.factorize(table.get_numbers(name), use_na_sentinel=False)
    else:
        codes, values = factorize_column(table, name)
    return np.array([convert(value) for value in values], np.float64)[codes]


def _is_measurement(table: TextTable, key: str, name: str, notes: list[str]) -> bool:
    if is_metadata(key):  # It may only look numeric, as a hexadecimal cell ID does.
        return table.cells[name].dtype.kind in "iuf"
    if table.is_numeric(name):
        return True
    first_value = next(iter(table.cells[name].dropna()), "")
    if key not in gnettrack.TECHNOLOGY_KEYS and re.match(r"\s*[-+(]?\d", str(first_value)):
        notes.append(f"column {name} was skipped, since {first_value!r} is not a plain number")
    return False


def _parse_cqi(
    table: TextTable, name: str | None, is_placeholder: NDArray[np.bool_] | bool, notes: list[str]
) -> NDArray[np.float64]:
    """Return the CQI rounded half up, float64 [rows], NaN where it is missing or out of range."""
    if name is None:
        return np.full(len(table), np.nan)
    if not table.is_numeric(name):
        class_names = pd.Series(table.get_text(name)).str.lower()
        if class_names.isin([*_CQI_BY_CLASS_NAME, ""]).all():
            return class_names.map(_CQI_BY_CLASS_NAME).to_numpy(np.float64)
    cqi = table.get_numbers(name)
    is_unreported = is_placeholder | is_mean_cqi_missing(cqi)
    if is_unreported.any():
        notes.append(f"{is_unreported.sum()} rows have no CQI, only the placeholder for no report")
        cqi = np.where(is_unreported, np.nan, cqi)
    is_out_of_range = ~(is_cqi_in_range(cqi) | np.isnan(cqi))
    if is_out_of_range.any():
        line_number = table.get_line_number(int(is_out_of_range.argmax()))
        notes.append(
            f"{is_out_of_range.sum()} CQI values outside 0..15 were rejected, "
            f"the first at line {line_number}"
        )
    return round_cqi(np.where(is_out_of_range, np.nan, cqi))
