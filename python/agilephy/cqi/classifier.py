# SPDX-License-Identifier: GPL-3.0-or-later
"""Streaming classification of reports from many UEs."""

import math
import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agilephy.cqi.model import CqiModel, load_model
from agilephy.cqi.sources.columns import flatten_report
from agilephy.cqi.sources.dialect import is_cqi_in_range, is_mean_cqi_missing, round_cqi
from agilephy.cqi.sources.identity import SEPARATOR, Cell, format_identifier
from agilephy.cqi.sources.reports import ReportParser, get_report_parser
from agilephy.util.target import TargetLike

MAX_UES = 65_536  # One per 16-bit RNTI. Beyond it, the least recently active UE is evicted.
MAX_UE_CHARACTERS = 256


class CqiDecision(NamedTuple):
    """The classification of one report.

    Attributes:
        ue: The UE's identifier as the report has it. An RNTI from any cell but the stream's first
            becomes the text ``CELL/RNTI``.
        label: The class index, 0 for the lowest quality.
        name: The class name.
        probability: The probability of that class.
        changed: Whether this is the UE's first class, or differs from its previous class.
        forecast_cqi: The predicted CQI, to which the class then refers; None without a horizon.
    """

    ue: Hashable
    label: int
    name: str
    probability: float
    changed: bool
    forecast_cqi: float | None = None


@dataclass(slots=True)
class _UeState:
    extractor_index: int
    report_count: int = 0
    last_class: str | None = None


class Classifier:
    """Keeps feature state per UE, so that each report gets the same class as in a whole log.

    A missing value is held from the UE's previous reports, for at most 50 reports. If there is no
    value to hold, ValueError names the column. Thread-safe, unless a method says otherwise.
    """

    def __init__(
        self, model: CqiModel | Path | str = "elasticmon", target: TargetLike = "host"
    ) -> None:
        self._lock = threading.Lock()
        self.model = model if isinstance(model, CqiModel) else load_model(model, target)
        self.model.open_core()
        self._first_cell: Cell = ()
        self._reset_features()

    def swap_model(self, model: CqiModel | Path | str) -> None:
        """Replace the model. The feature state is kept if both models have the same features.

        If ``model`` cannot be loaded, ValueError is raised and the current model stays active.
        """
        if not isinstance(model, CqiModel):
            model = load_model(model, self.model.target)
        with self._lock:
            model.open_core(previous=self.model)
            previous, self.model = self.model, model
            if previous is not model:
                previous.close()
            if model.metadata.features != previous.metadata.features:
                self._reset_features()

    def close(self) -> None:
        """Release the model's core, if one is open."""
        with self._lock:
            self.model.close()

    def push(self, report: Mapping[str, Any]) -> CqiDecision | None:
        """Classify a report: a row of a log, or one UE's object in FlexRAN or srsRAN JSON.

        Returns None for a report from 2G or 3G, and until every counter has the two readings that
        a rate requires.
        """
        with self._lock:
            parser = self.get_parser(report)
            if parser.is_nested:
                report = flatten_report(report)
                parser = self.get_parser(report)
            return None if parser.is_legacy(report) else self.push_parsed(parser, report)

    def get_parser(self, report: Mapping[str, Any]) -> ReportParser:
        """Return the parser of a flat report, for the current model."""
        return get_report_parser(tuple(report), self._columns)

    def push_parsed(self, parser: ReportParser, report: Mapping[str, Any]) -> CqiDecision | None:
        """Like `push`, with the report's `get_parser`. The caller must serialize its calls."""
        values = parser.read_values(report)
        time_s = parser.read_time_s(report) if self._requires_time else None
        return self._classify_values(values, self.name_ue(parser, report), time_s)

    def push_vector(
        self, values: Sequence[float], ue: Hashable = 0, time_s: float | None = None
    ) -> CqiDecision | None:
        """Like `push`, with ``values`` in the order of ``model.metadata.features.columns``."""
        with self._lock:
            self.check_vector_length(len(values))
            if self._requires_time and time_s is None:
                raise ValueError(
                    "the vector has no time_s, which the model's rate features require"
                )
            return self._classify_values(values, ue, time_s if self._requires_time else None)

    def check_vector_length(self, length: int) -> None:
        """Raise ValueError unless ``length`` is the number of the model's columns."""
        if length != len(self._columns):
            columns = ", ".join(self._columns)
            raise ValueError(f"expected the {len(self._columns)} values {columns}, got {length}")

    def name_ue(self, parser: ReportParser, report: Mapping[str, Any]) -> Hashable:
        """Return `CqiDecision.ue` of a report. The caller must serialize its calls."""
        cell, ue = parser.read_identity(report)
        self._first_cell = self._first_cell or cell
        if cell and cell != self._first_cell:
            return SEPARATOR.join([*cell, format_identifier(ue)])
        return ue

    def _reset_features(self) -> None:
        features = self.model.metadata.features
        self._extractor = features.create_extractor()
        self._columns, self._requires_time = tuple(features.columns), features.timed
        self._ue_states: OrderedDict[str, _UeState] = OrderedDict()

    def _add_ue(self, ue_name: str) -> _UeState:
        if len(ue_name) > MAX_UE_CHARACTERS:
            raise ValueError(
                f"a UE's name has over {MAX_UE_CHARACTERS} characters: {ue_name[:40]!r}"
            )
        index = len(self._ue_states)
        if index == MAX_UES:
            index = self._ue_states.popitem(last=False)[1].extractor_index
            self._extractor.reset_ue(index)
        state = self._ue_states[ue_name] = _UeState(index)
        return state

    def _classify_values(
        self, values: Sequence[float], ue: Hashable, time_s: float | None
    ) -> CqiDecision | None:
        ue_name = format_identifier(ue)
        if (state := self._ue_states.get(ue_name)) is not None:
            self._ue_states.move_to_end(ue_name)
        else:
            state = self._add_ue(ue_name)
        state.report_count += 1
        if self.model.metadata.forecast:
            cqi = values[0]
            is_valid = is_cqi_in_range(cqi) and not is_mean_cqi_missing(cqi)
            values = [round_cqi(cqi) if is_valid else math.nan, *values[1:]]
        row, is_complete = self._extractor.process_report(
            state.extractor_index, state.report_count if time_s is None else time_s, values
        )
        if is_complete:
            label, probability, forecast = self.model.predict_row(row)
            previous_class, name = state.last_class, self.model.class_names[label]
            state.last_class = name
            return CqiDecision(ue, label, name, probability, name != previous_class, forecast)
        missing = dict.fromkeys(
            feature.column
            for feature, value in zip(self.model.metadata.features.features, row[0], strict=True)
            if math.isnan(value)
            and (feature.kind != "rate" or math.isnan(values[self._columns.index(feature.column)]))
        )
        if missing:
            raise ValueError(f"the report of UE {ue} has no value for {', '.join(missing)}")
        return None
