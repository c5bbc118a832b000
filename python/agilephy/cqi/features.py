# SPDX-License-Identifier: GPL-3.0-or-later
"""A model's input features. lib/cqi/feature_extractor.cc computes them for logs and streams."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from agilephy.cqi import _kernels_cqi as kernels
from agilephy.cqi.sources.columns import get_column_key, is_level
from agilephy.cqi.sources.stacks.gnettrack import IS_5G_KEY

if TYPE_CHECKING:
    from agilephy.cqi.sources.logs import RanLog

FeatureKindName = Literal[
    "last",
    "mean",
    "rate",
    "nonnegative",
    "deviation",
    "age",
    "predicted_change",
    "prediction_error",
]
CQI_INDEX, CHANGE_INDEX, ERROR_INDEX = range(3)  # The first features of every forecast.


@dataclass(frozen=True)
class Feature:
    """One input of a model. The field names are keys in model files.

    Attributes:
        column: The source measurement.
        kind: The ``last`` value, its exponential ``mean``, a cumulative counter's smoothed
            ``rate``, or the last value if it is ``nonnegative``. Forecasts also use the last
            value's ``deviation`` from an exponential mean, its ``age`` in reports, and the
            adaptive predictor's ``predicted_change`` and recent ``prediction_error``.
        fill: For ``nonnegative``, the replacement of a negative value.
        span: In reports, the time constant of ``deviation`` or the horizon of ``predicted_change``.
    """

    column: str
    kind: FeatureKindName = "last"
    fill: float = 0.0
    span: int = 1

    @property
    def name(self) -> str:
        """The display name, such as ``mean(rsrp)``."""
        if self.kind in ("deviation", "predicted_change"):
            return f"{self.kind}_{self.span}({self.column})"
        is_raw = self.kind in ("last", "nonnegative")
        return self.column if is_raw else f"{self.kind}({self.column})"

    @property
    def is_level(self) -> bool:
        """Whether the source measurement is a radio level in dB."""
        return is_level(get_column_key(self.column))

    @property
    def is_radio(self) -> bool:
        """Whether the feature describes the channel, independently of the traffic."""
        return self.is_level or get_column_key(self.column) == IS_5G_KEY


@dataclass(frozen=True)
class FeatureSet:
    """A model's inputs, in order. Rates are per second if ``timed``, otherwise per report."""

    features: tuple[Feature, ...]
    timed: bool = False

    @cached_property
    def columns(self) -> list[str]:
        """The measurements that a report must contain."""
        return list(dict.fromkeys(feature.column for feature in self.features))

    @cached_property
    def names(self) -> list[str]:
        """The display name of each feature."""
        return [feature.name for feature in self.features]

    def select_subset(self, indices: Sequence[int]) -> FeatureSet:
        """Return the features at ``indices``. A subset without rates needs no clock."""
        subset = tuple(self.features[index] for index in indices)
        return FeatureSet(subset, self.timed and any(feature.kind == "rate" for feature in subset))

    def create_extractor(self) -> kernels.FeatureExtractor:
        """Return a new extractor, whose reports are ordered like `columns`."""
        indices = {column: index for index, column in enumerate(self.columns)}
        return kernels.FeatureExtractor(
            [
                kernels.FeatureSpec(
                    indices[feature.column],
                    kernels.FeatureKind.__members__[feature.kind],
                    feature.is_level,
                    feature.fill,
                    feature.span,
                )
                for feature in self.features
            ]
        )

    def find_missing_columns(self, log: RanLog) -> list[str]:
        """Return the required columns that ``log`` lacks."""
        missing = [column for column in self.columns if log.find_values(column) is None]
        return missing + ["a time column"] * (self.timed and log.time_s is None)

    def compute_rows(self, log: RanLog) -> NDArray[np.float32]:
        """Return float32 [reports, features], NaN where a value is unavailable."""
        if missing := self.find_missing_columns(log):
            message = f"{log.name} lacks {', '.join(missing)}, which the model requires"
            raise ValueError("; ".join([message, *log.notes]))
        stream = log.get_stream_indices()
        time = log.time_s if self.timed and log.time_s is not None else _number_reports(stream)
        columns = [values for values in map(log.find_values, self.columns) if values is not None]
        return self.create_extractor().process_rows(stream, time, columns)

    def find_missing_features(self, rows: NDArray[np.float32]) -> list[str]:
        """Return the names of the features with a NaN in ``rows``, float32 [rows, features]."""
        return [self.names[index] for index in np.flatnonzero(np.isnan(rows).any(axis=0))]


def _number_reports(stream: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return sequence numbers, float64 [reports], that are consecutive within each stream."""
    numbers = np.arange(len(stream), dtype=np.float64)
    if stream.any():
        numbers[np.argsort(stream, kind="stable")] = numbers.copy()
    return numbers
