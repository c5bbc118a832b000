# SPDX-License-Identifier: GPL-3.0-or-later
"""Column names and their meaning, over all dialects. Files and live reports use the same keys."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from agilephy.cqi.sources.dialect import LineParser
from agilephy.cqi.sources.identity import IDENTITY_KEYS
from agilephy.cqi.sources.stacks import (
    colosseum,
    flexran,
    flexric,
    gnettrack,
    link,
    oai,
    srsran_4g,
    srsran_console,
    srsran_project,
    srsue,
)

DIALECTS = tuple(
    stack.DIALECT
    for stack in (srsran_project, srsran_4g, srsue, flexran, flexric, colosseum, gnettrack, link)
)
KEY_CACHE_SIZE = 4096  # Far more distinct column names than a log has.


def merge_dialects(attribute: str) -> tuple[str, ...]:
    """Return the distinct names under a `LogDialect` attribute, in the order of `DIALECTS`."""
    return tuple(dict.fromkeys(name for each in DIALECTS for name in getattr(each, attribute)))


def find_line_parser(text: str) -> LineParser | None:
    """Return a new parser for the stack whose signature is in ``text``, or None."""
    parser_types = (oai.OaiStatsParser, srsran_console.SrsranConsoleParser)
    return next((each() for each in parser_types if each.SIGNATURE.search(text)), None)


RUN_KEY = "run"
_MILLISECOND_CLOCK_KEYS = ("timems", *merge_dialects("millisecond_clock_keys"))
CLOCK_KEYS = ("times", *_MILLISECOND_CLOCK_KEYS, "timestamp", "datetime", "time")
TIME_FORMATS = (*merge_dialects("time_formats"), "%H:%M:%S.%f", "%H:%M:%S")  # Besides ISO 8601.

_REPORT_WRAPPERS = merge_dialects("report_wrappers")
NESTED_MEMBERS = frozenset(_REPORT_WRAPPERS + merge_dialects("report_groups"))

_ALIASES = {key: alias for dialect in DIALECTS for key, alias in dialect.aliases.items()}
_UNIT = re.compile(r"\s*[(\[].*[)\]]\s*$|[_ ]db(m|fs)?\s*$")
_LEVEL = re.compile(r"(ul|dl|rx|ss|pusch|pucch|ulpusch|ulpucch)?(rsrp|rsrq|rssi|snr|sinr|phr)")
# A scheduler derives the MCS, and with it the transport block size, from the CQI.
_LEAK = re.compile(
    r"cqi|mcs|modulation|quality|label|^class$|^target$|^ratembps$|^(macstats|[du]lcurr)?tbs"
)
_IDENTIFIER = re.compile(
    r"(rnti|imsi|imei|msisdn|pci|psc|cgi|lac|arfcn|node|cellid|cellname|qci)(\d*|neigh|hex)$"
    r"|^(ncell\d+|ip|band|layer|(file)?mark)$"
)
_METADATA = re.compile(
    r"^(time|date|unnamed|index|row|seq|slot|epoch)|(sfn|sn|aiat|aiatw|id|hex|itude|index)$"
    r"|^(run|channel|lat|lon|numues|height|accuracy|azimuth|bearing|servingtime)$"
    r"|^(nrx|nqual|ndistance|nbearing|slic|scheduling)"
)
_COUNTER = re.compile(
    r"^(macstats)?total|total$|^pdcpstatspkt(rx|tx)(bytes|oo)?$|^[du]l(aggr|harqround|scherrors)"
)


@lru_cache(maxsize=KEY_CACHE_SIZE)
def get_written_key(name: str) -> str:
    """Return a column's name without case, punctuation and unit."""
    if re.fullmatch(r"time\W*ms\W*", name, re.IGNORECASE):
        return "timems"
    return re.sub(r"[\W_]", "", _UNIT.sub("", name.casefold()))


def get_column_key(name: str) -> str:
    """Return the canonical key of a column: `get_written_key`, or its alias."""
    key = get_written_key(name)
    return _ALIASES.get(key, key)


def is_level(key: str) -> bool:
    """Return whether a column is a radio level in dB, which increases with channel quality."""
    return bool(_LEVEL.fullmatch(key))


def leaks_label(key: str) -> bool:
    """Return whether a column holds the CQI or a value that a scheduler derives from it."""
    return bool(_LEAK.search(key))


def is_identifier(key: str) -> bool:
    """Return whether a column identifies a UE, a cell, a carrier or a network."""
    return key in IDENTITY_KEYS or bool(_IDENTIFIER.search(key))


def is_metadata(key: str) -> bool:
    """Return whether a column is an identity, position or time, which is specific to one run."""
    return is_identifier(key) or bool(_METADATA.search(key))


def is_counter(key: str) -> bool:
    """Return whether a column's name identifies it as a cumulative counter."""
    return bool(_COUNTER.search(key))


def get_seconds_per_tick(key: str, typical_ticks: float) -> float:
    """Return a clock's unit in seconds. A Unix time's magnitude selects s, ms, us or ns."""
    if key in _MILLISECOND_CLOCK_KEYS:
        return 1e-3
    # A Unix time in seconds has exceeded 1e8 since 1973.
    return next((10.0**-digits for digits in (9, 6, 3) if typical_ticks > 10.0 ** (8 + digits)), 1)


def flatten_report(report: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return one UE's nested report as a flat mapping, with ElasticMon's column names."""
    columns: dict[str, Any] = {}
    for name, value in report.items():
        if type(value) is list:  # The first entry is the primary cell's.
            value = value[0] if value and type(value[0]) is dict else None
        if type(value) is not dict:
            columns[prefix + name] = value
        elif name in _REPORT_WRAPPERS:
            columns.update(flatten_report(value))
        else:
            columns.update(flatten_report(value, f"{prefix}{name}_"))
    return columns
