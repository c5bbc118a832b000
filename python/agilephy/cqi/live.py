# SPDX-License-Identifier: GPL-3.0-or-later
"""Classification of a live source's reports into output rows, whether or not they get a class."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agilephy.cqi.classifier import MAX_UE_CHARACTERS, Classifier, CqiDecision
from agilephy.cqi.model import NO_CLASS, OUTPUT_DECIMALS, load_candidates
from agilephy.cqi.sources.identity import format_identifier
from agilephy.cqi.sources.reports import get_report_parser
from agilephy.util.target import TargetLike

_NO_DECISION = CqiDecision(None, NO_CLASS, "", math.nan, False, math.nan)


class LiveClassifier:
    """Classifies flat reports. ``default`` selects the first shipped model that a report matches.

    Attributes:
        classifier: Holds the model and the UEs' state.
        row_count: The number of rows returned.
        unclassified_count: The number of those without a class.
        last_error: Why the latest such report has none, unless a rate only lacked a second reading.
    """

    def __init__(self, model: Path | str, target: TargetLike, warn: Callable[[str], None]) -> None:
        candidates = load_candidates(model, target)
        self.classifier = Classifier(candidates[0])
        self._candidates = candidates if len(candidates) > 1 else []
        self._warn = warn
        self.row_count = self.unclassified_count = self._error_count = 0
        self.last_error = ""

    def classify_report(self, report: dict[str, Any]) -> dict[str, Any] | None:
        """Return the output row of ``report``, or None for one from 2G or 3G."""
        if self._candidates:
            self._select_model(report)
        parser = self.classifier.get_parser(report)
        if parser.is_legacy(report):
            return None
        self.row_count += 1
        try:
            if self._candidates or not (decision := self.classifier.push_parsed(parser, report)):
                decision = _NO_DECISION
        except ValueError as error:
            decision = _NO_DECISION
            self._report_error(str(error))
        ue, label, name, probability, changed, forecast_cqi = decision
        if decision is _NO_DECISION:
            self.unclassified_count += 1
            with contextlib.suppress(ValueError):
                ue = self.classifier.name_ue(parser, report)
        row = {
            "report": self.row_count,
            "time_s": parser.find_time_s(report),
            "ue": format_identifier(ue)[:MAX_UE_CHARACTERS],
            "label": label,
            "class": name or None,
            "probability": _round_output(probability),
            "changed": changed,
        }
        if forecast_cqi is not None and self.classifier.model.metadata.forecast:
            row["forecast_cqi"] = _round_output(forecast_cqi)
        return row

    def _report_error(self, message: str) -> None:
        self._error_count += 1
        self.last_error = message
        if self._error_count.bit_count() == 1:  # Limits the rate of warnings.
            self._warn(f"a report is unclassified: {message} ({self._error_count} so far)")

    def _select_model(self, report: dict[str, Any]) -> None:
        for model in self._candidates:
            if get_report_parser(tuple(report), tuple(model.metadata.features.columns)).has_columns:
                if model is not self.classifier.model:
                    self.classifier.swap_model(model)
                self._candidates = []
                self._warn(f"the model is {model.source}")
                return
        self._report_error("no shipped model matches its columns; save a log, and train on it")


def _round_output(value: float) -> float:
    """Round half up to `OUTPUT_DECIMALS`, several times faster than `round` does."""
    return (value * 10**OUTPUT_DECIMALS + 0.5) // 1 / 10**OUTPUT_DECIMALS
