# SPDX-License-Identifier: GPL-3.0-or-later
"""Labelled feature rows from logs, and their division into cross-validation folds."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agilephy.cqi.feature_selection import (
    select_default_features,
    select_forecast_features,
    select_paper_features,
    split_column_names,
)
from agilephy.cqi.features import CQI_INDEX, FeatureSet
from agilephy.cqi.model import map_cqi_to_classes
from agilephy.cqi.sources.logs import RanLog
from agilephy.cqi.training.recipe import Recipe

TIME_BLOCK_COUNT = 5  # A time split holds out 20% of each run.
MIN_TRAINING_ROWS = 20  # Leaves four rows in each time block.


@dataclass(frozen=True)
class CqiDataset:
    """The reports that have a CQI to predict. A forecast's are ordered by stream.

    Attributes:
        features: The meaning of the columns of ``rows``.
        rows: float32 [reports, features], NaN where unavailable.
        cqi: float64 [reports], the CQI ``horizon`` reports later.
        labels: int64 [reports], its class indices.
        stream: int64 [reports], equal for the reports of one UE in one run.
        run: int64 [reports], an index into ``run_names``.
        time_block: int64 [reports], the index of the contiguous block within the run.
        run_names: A run is a file, or the rows with one value in its column ``run``.
        horizon: As in `Recipe`.
    """

    features: FeatureSet
    rows: NDArray[np.float32]
    cqi: NDArray[np.float64]
    labels: NDArray[np.int64]
    stream: NDArray[np.int64]
    run: NDArray[np.int64]
    time_block: NDArray[np.int64]
    run_names: list[str]
    horizon: int

    def get_groups(self, indices: NDArray[np.intp]) -> NDArray[np.int64]:
        """Return the run of each row, or its time block if all rows are of one run."""
        return (self.run if np.ptp(self.run[indices]) else self.time_block)[indices]

    def select_training_rows(self, test_indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the other rows' indices, except those whose horizon overlaps a test row's."""
        # The gaps keep the rows of different streams more than a horizon apart.
        positions = (
            np.arange(len(self.cqi))
            + np.cumsum(np.diff(self.stream, prepend=0) != 0) * self.horizon
        )
        test_positions = np.sort(positions[test_indices])
        first = np.searchsorted(test_positions, positions - self.horizon)
        end = np.searchsorted(test_positions, positions + self.horizon, side="right")
        return np.flatnonzero(first == end)


def build_dataset(logs: Sequence[RanLog], recipe: Recipe) -> CqiDataset:
    """Return the training data for ``recipe``. Raises ValueError if training is impossible."""
    if not logs:
        raise ValueError("training requires at least one log")
    _reject_duplicate_logs(logs)
    if recipe.horizon:
        features = select_forecast_features(logs, recipe.horizon, recipe.features)
    elif recipe.features == "paper":
        features = select_paper_features(logs)
    else:
        features = select_default_features(logs, split_column_names(recipe.features))
    dataset = label_rows(logs, features, recipe.boundaries, recipe.horizon)
    if (row_count := len(dataset.labels)) < MIN_TRAINING_ROWS:
        raise ValueError(f"training requires {MIN_TRAINING_ROWS} rows with a CQI, got {row_count}")
    if np.ptp(dataset.labels) == 0 and not recipe.horizon:
        cqi = np.concatenate([log.cqi for log in logs])
        raise ValueError(
            f"the logs contain only one class: every CQI is in {np.nanmin(cqi):.0f}.."
            f"{np.nanmax(cqi):.0f}. Add a log of another channel, or change the boundaries"
        )
    return dataset


def label_rows(
    logs: Sequence[RanLog], features: FeatureSet, boundaries: Sequence[int], horizon: int = 0
) -> CqiDataset:
    """Return the features and classes of the reports that have a CQI to predict."""
    run_names: list[str] = []
    runs, stream_count = [], 0
    for log in logs:
        log.require_cqi()
        rows, cqi = features.compute_rows(log), log.cqi
        if horizon:
            cqi = pd.Series(cqi).groupby(log.get_stream_indices()).shift(-horizon).to_numpy()
            cqi = np.where(np.isnan(rows[:, CQI_INDEX]), np.nan, cqi)
        has_cqi = ~np.isnan(cqi)
        for run in np.unique(log.run[has_cqi]):
            indices = np.flatnonzero(has_cqi & (log.run == run))
            time_block = np.arange(len(indices)) * TIME_BLOCK_COUNT // len(indices)
            if horizon:
                order = np.argsort(log.ue[indices], kind="stable")
                indices, time_block = indices[order], time_block[order]
            stream = log.ue[indices] + stream_count
            run_index = np.full(len(indices), len(run_names))
            runs.append((rows[indices], cqi[indices], stream, run_index, time_block))
            run_names.append(Path(log.name).name + (f" run {run + 1}" if log.run.any() else ""))
            stream_count += len(log.ue_names)
    if not runs:
        raise ValueError(f"no UE has two CQIs that are horizon={horizon} reports apart")
    rows, cqi, *groups = map(np.concatenate, zip(*runs, strict=True))
    stream, run_index, time_block = groups
    labels = map_cqi_to_classes(cqi, boundaries)
    return CqiDataset(
        features, rows, cqi, labels, stream, run_index, time_block, run_names, horizon
    )


def _reject_duplicate_logs(logs: Sequence[RanLog]) -> None:
    for first, second in itertools.combinations(logs, 2):
        if np.array_equal(first.cqi, second.cqi, equal_nan=True) and all(
            np.array_equal(values, second.columns.get(key, ()), equal_nan=True)
            for key, values in first.columns.items()
        ):
            raise ValueError(f"{first.name} and {second.name} are the same run; pass it once")


def iterate_folds(groups: NDArray[np.int64], max_folds: int) -> Iterator[NDArray[np.bool_]]:
    """Yield test masks, bool [rows], of one group each, or of several beyond ``max_folds``."""
    fold = np.unique(groups, return_inverse=True)[1] % max_folds
    return (fold == index for index in range(fold.max() + 1))
