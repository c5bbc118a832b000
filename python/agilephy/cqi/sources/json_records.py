# SPDX-License-Identifier: GPL-3.0-or-later
"""The UE reports in one JSON record, for files and live sources alike."""

from functools import lru_cache
from typing import Any

from agilephy.cqi.sources.columns import (
    NESTED_MEMBERS,
    flatten_report,
    get_column_key,
    merge_dialects,
)
from agilephy.cqi.sources.identity import CELL_INDEX_KEY, CELL_KEYS
from agilephy.cqi.sources.stacks.srsran_4g import IS_WRAPPED_KEY, UE_WRAPPER
from agilephy.cqi.sources.stacks.srsran_project import CELL_GROUP

MEMBER_CACHE_SIZE = 256  # A log has only a few distinct sets of members.

_UE_LISTS = merge_dialects("ue_lists")
_CELL_LISTS = merge_dialects("cell_lists")
_CELL_WRAPPERS = merge_dialects("cell_wrappers")


def extract_ue_reports(record: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return a record's flat reports with its timestamp; None if it has no UE list or cell list."""
    reports = _find_ue_reports(record, {})
    if reports:
        timestamp = record.get("timestamp") or record.get("date_time")
        for index, report in enumerate(reports):
            if not NESTED_MEMBERS.isdisjoint(report):
                report = reports[index] = flatten_report(report)
            report["timestamp"] = timestamp
    return reports


def _find_ue_reports(
    node: dict[str, Any], identifiers: dict[str, Any], cell_index: int | None = None
) -> list[dict[str, Any]] | None:
    """Return the UE reports of a record or a cell, or None if it has no UE list or cell list.

    Each report gets the identifiers of its base station and cell from the enclosing objects.
    """
    own_identifiers = _get_cell_identifiers(node)
    if type(group := node.get(CELL_GROUP)) is dict:
        own_identifiers |= _get_cell_identifiers(group)
    identifiers = identifiers | own_identifiers
    for name in _UE_LISTS:
        if type(ues := node.get(name)) is list:
            reports = []
            for ue in ues:
                if type(ue) is dict and type(report := ue.get(UE_WRAPPER, ue)) is dict:
                    if report is not ue:
                        report[IS_WRAPPED_KEY] = 1
                    if not (
                        cell_index is None or own_identifiers or _select_cell_members(tuple(report))
                    ):
                        report[CELL_INDEX_KEY] = cell_index
                    reports.append(identifiers | report if identifiers else report)
            return reports
    for name in _CELL_LISTS:
        if type(cells := node.get(name)) is list:
            cells = [_unwrap_cell(cell) for cell in cells if type(cell) is dict]
            return [
                report
                for index, cell in enumerate(cells)
                if type(cell) is dict
                for report in _find_ue_reports(cell, identifiers, index) or ()
            ]
    return None


def _get_cell_identifiers(node: dict[str, Any]) -> dict[str, Any]:
    names = _select_cell_members(tuple(node))
    return {name: node[name] for name in names} if names else {}


@lru_cache(maxsize=MEMBER_CACHE_SIZE)
def _select_cell_members(members: tuple[str, ...]) -> list[str]:
    return [member for member in members if get_column_key(member) in CELL_KEYS]


def _unwrap_cell(cell: dict[str, Any]) -> Any:
    for name in _CELL_WRAPPERS:
        if content := cell.get(name):
            return content
    return cell
