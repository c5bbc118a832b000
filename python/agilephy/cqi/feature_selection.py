# SPDX-License-Identifier: GPL-3.0-or-later
"""Selection of features from the columns of logs, and ranking of the columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agilephy.cqi.features import Feature, FeatureKindName, FeatureSet
from agilephy.cqi.sources.columns import (
    get_column_key,
    is_counter,
    is_identifier,
    is_level,
    is_metadata,
    leaks_label,
)
from agilephy.cqi.sources.logs import RanLog
from agilephy.cqi.sources.stacks.gnettrack import IS_5G_KEY
from agilephy.util.tables import get_role_from_name, is_identifier_name

PAPER_COLUMNS = (  # Table 1a.
    "rsrp",
    "rsrq",
    "macStats_phr",
    "macStats_totalBytesSdusDl",
    "macStats_totalTbsUl",
    "macStats_totalPduDl",
    "macStats_totalPrbUl",
    "macStats_totalPduUl",
    "macStats_totalPrbDl",
    "macStats_totalTbsDl",
    "pdcpStats_pktRx",
    "pdcpStats_pktRxSn",
    "pdcpStats_pktTxSn",
    "pdcpStats_pktRxBytes",
    "pdcpStats_pktTxW",
)
FEATURE_SET_NAMES = ("default", "radio", "all", "paper")
# A counter decreases only when it wraps or restarts, whereas a gauge does so in half of its steps.
COUNTER_INCREASES_PER_DECREASE = 50
COUNTER_MIN_INCREASES = 10  # A shorter monotonic sequence may be a gauge.
# The time constants, in reports, of the means in a forecast's features.
CQI_SPANS = (2, 4, 16, 64, 256)
GAUGE_SPANS = (2, 16)


def select_paper_features(logs: Sequence[RanLog]) -> FeatureSet:
    """Return the 15 published features. The median PHR replaces a negative (overflowed) PHR."""
    raw_features = FeatureSet(tuple(map(Feature, PAPER_COLUMNS)))
    phr_index = PAPER_COLUMNS.index("macStats_phr")
    phr = np.concatenate([raw_features.compute_rows(log)[:, phr_index] for log in logs])
    features = list(raw_features.features)
    fill = float(np.median(phr[phr >= 0])) if (phr >= 0).any() else 0.0
    features[phr_index] = Feature(PAPER_COLUMNS[phr_index], "nonnegative", fill)
    return FeatureSet(tuple(features))


def select_default_features(logs: Sequence[RanLog], columns: Sequence[str] = ()) -> FeatureSet:
    """Return the features of ``columns``, or of every eligible measurement common to ``logs``."""
    if leaking := [column for column in columns if leaks_label(get_column_key(column))]:
        raise ValueError(f"{', '.join(leaking)} would leak the CQI, and cannot be a feature")
    if identifiers := [
        column
        for column in columns
        if is_identifier(get_column_key(column)) or is_identifier_name(column)
    ]:
        raise ValueError(f"an identifier cannot be a feature, got {', '.join(identifiers)}")
    for log in logs:
        if missing := FeatureSet(tuple(map(Feature, columns))).find_missing_columns(log):
            raise ValueError(f"{log.name} has no numeric column {', '.join(missing)}")
    keys = [logs[0].get_key(column) for column in columns] or [
        key for key in _find_common_keys(logs) if not _get_exclusion_reason(key)
    ]
    features = [
        Feature(logs[0].column_names[key], kind)
        for key in dict.fromkeys(keys)
        for kind in _select_feature_kinds(logs, key)
    ]
    if not features:
        raise ValueError("the logs share no measurement except the CQI and columns that leak it")
    has_clock = all(log.time_s is not None for log in logs)
    return FeatureSet(tuple(features), has_clock).select_subset(range(len(features)))


def select_forecast_features(logs: Sequence[RanLog], horizon: int, choice: str) -> FeatureSet:
    """Return the features of the past CQI, and of the measurements that ``choice`` selects.

    ``choice`` is as in `Recipe.features`. A gauge gives only deviations from its own means, because
    its absolute value differs between runs more than it predicts.
    """
    label = logs[0].label
    features = [
        Feature(label),
        Feature(label, "predicted_change", span=horizon),
        Feature(label, "prediction_error"),
        Feature(label, "age"),
        *(Feature(label, "deviation", span=span) for span in CQI_SPANS),
    ]
    if choice in FEATURE_SET_NAMES:
        is_selected = is_level if choice != "all" else lambda key: not _get_exclusion_reason(key)
        columns = [
            logs[0].column_names[key] for key in filter(is_selected, _find_common_keys(logs))
        ]
    else:
        columns = [
            name
            for name in split_column_names(choice)
            if get_column_key(name) != get_column_key(label)
        ]
    measured = select_default_features(logs, columns) if columns else FeatureSet(())
    for feature in measured.features:
        if feature.kind == "rate":
            features.append(feature)
        elif feature.kind == "last":
            features += [Feature(feature.column, "deviation", span=span) for span in GAUGE_SPANS]
    return FeatureSet(tuple(features), measured.timed)


def split_column_names(choice: str) -> list[str]:
    """Return the columns that `Recipe.features` names; none for one of `FEATURE_SET_NAMES`."""
    return [] if choice in FEATURE_SET_NAMES else [name.strip() for name in choice.split(",")]


def _find_common_keys(logs: Sequence[RanLog]) -> list[str]:
    return [key for key in sorted(logs[0].columns) if all(key in log.columns for log in logs)]


def _get_exclusion_reason(key: str) -> str | None:
    if leaks_label(key):
        return "none: leaks the CQI"
    if is_metadata(key) or get_role_from_name(key):
        return "none: an identifier, a position or a time"
    return None


def _select_feature_kinds(logs: Sequence[RanLog], key: str) -> list[FeatureKindName]:
    if key == IS_5G_KEY:
        return ["last"]
    if is_counter(key) or (not is_level(key) and _is_cumulative(logs, key)):
        return ["rate"]
    return ["last", "mean"]


def _is_cumulative(logs: Sequence[RanLog], key: str) -> bool:
    increases = decreases = 0
    for log in logs:
        order = np.argsort(log.ue, kind="stable")
        steps = np.diff(log.columns[key][order])[np.diff(log.ue[order]) == 0]
        increases, decreases = increases + (steps > 0).sum(), decreases + (steps < 0).sum()
    return increases > max(COUNTER_INCREASES_PER_DECREASE * decreases, COUNTER_MIN_INCREASES)


class ColumnRank(NamedTuple):
    """A column, its correlation with the CQI, and its default feature kinds or exclusion reason."""

    column: str
    correlation: float
    use: str


def rank_columns(logs: Sequence[RanLog]) -> list[ColumnRank]:
    """Return the columns by descending absolute correlation with the CQI."""
    for log in logs:
        log.require_cqi()
    cqi = np.concatenate([log.cqi for log in logs])
    ranking = []
    for key in _find_common_keys(logs):
        feature_set = FeatureSet((Feature(logs[0].column_names[key]),))
        values = np.concatenate([feature_set.compute_rows(log)[:, 0] for log in logs])
        is_valid = ~np.isnan(values + cqi)
        if is_valid.any() and np.ptp(values[is_valid]) > 0 and np.ptp(cqi[is_valid]) > 0:
            correlation = float(np.corrcoef(values[is_valid], cqi[is_valid])[0, 1])
            use = _get_exclusion_reason(key) or ", ".join(_select_feature_kinds(logs, key))
            ranking.append(ColumnRank(feature_set.columns[0], correlation, use))
    return sorted(ranking, key=lambda rank: -abs(rank.correlation))
