# SPDX-License-Identifier: GPL-3.0-or-later
"""Evaluation of a recipe or a trained model on held-out rows."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from agilephy.cqi.features import CQI_INDEX
from agilephy.cqi.fpga.fixed_point import predict_fixed
from agilephy.cqi.model import NO_CLASS, CqiModel, format_class_names, map_cqi_to_classes
from agilephy.cqi.sources.logs import RanLog
from agilephy.cqi.training.dataset import (
    MIN_TRAINING_ROWS,
    CqiDataset,
    build_dataset,
    iterate_folds,
    label_rows,
)
from agilephy.cqi.training.recipe import Recipe
from agilephy.cqi.training.trainer import build_model, compute_balanced_accuracy, tune_and_fit

SPLITS = ("run", "time", "random")
MAX_FOLDS = 10  # Bounds the number of trainings when there are many runs.
TEST_FRACTION = 0.3  # The random split of Torres-Alvarado et al.
CHANCE_MARGIN = 0.1  # A balanced accuracy within this of chance gets a warning.
MAX_NOTE_FEATURE_CHARACTERS = 100  # Keeps a note's list of features to one line.


@dataclass(frozen=True)
class CqiEvaluation:
    """Scores from 0 to 1, pooled over all held-out rows. The field names are JSON keys.

    Attributes:
        model: The method.
        target: Where inference ran.
        split: One of `SPLITS`, or ``none`` for a trained model.
        rows: The number of held-out rows.
        balanced_accuracy: The mean recall of the classes.
        accuracy: The fraction of correctly classified rows.
        fixed_point_balanced_accuracy: The balanced accuracy of the same models in fixed point.
        baselines: The balanced accuracy of predicting the ``majority`` class, and of repeating the
            UE's ``last_value``, which requires CQI reports.
        classes: The class names.
        recall: The recall of each class.
        confusion: Counts, [true class, predicted class].
        runs: Each run's ``name``, ``rows``, ``balanced_accuracy`` and ``accuracy``.
        unclassified: The number of rows with a missing feature. They count as the majority class.
        folds: The ``features`` and ``parameters`` selected in each fold.
        notes: Warnings about the interpretation of the scores.
        forecast: None for a classifier. Otherwise the ``horizon``, the forecast's ``mse`` and the
            ``last_value_mse`` of repeating the CQI, in CQI steps squared. ``runs`` then have both
            errors too, and the other scores refer to the future class.
    """

    model: str
    target: str
    split: str
    rows: int
    balanced_accuracy: float
    accuracy: float
    fixed_point_balanced_accuracy: float
    baselines: dict[str, float]
    classes: list[str]
    recall: list[float]
    confusion: list[list[int]]
    runs: list[dict[str, Any]]
    unclassified: int
    folds: list[dict[str, Any]]
    notes: list[str]
    forecast: dict[str, Any] | None


class _FoldPredictions:
    """Collects the predictions of all folds: int64 [reports], NO_CLASS where there is none."""

    def __init__(self, dataset: CqiDataset) -> None:
        self._dataset = dataset
        self._majority, self._floating, self._fixed = np.full((3, len(dataset.labels)), NO_CLASS)
        self._last_cqi = dataset.rows[:, CQI_INDEX].astype(np.float64)  # Only in a forecast.
        self._forecasts = self._last_cqi.copy()
        self._folds: list[dict[str, Any]] = []
        self._missing_features: dict[str, None] = {}

    def add_baseline(self, indices: NDArray[np.intp], train_labels: NDArray[np.int64]) -> None:
        self._majority[indices] = np.bincount(train_labels, minlength=1).argmax()

    def add_model(
        self, model: CqiModel, indices: NDArray[np.intp], rows: NDArray[np.float32]
    ) -> None:
        self._floating[indices], _, forecasts = model.predict_outputs(rows)
        is_classified = self._floating[indices] != NO_CLASS
        self._fixed[indices[is_classified]] = predict_fixed(model, rows[is_classified]).labels
        if forecasts is not None:
            self._forecasts[indices[is_classified]] = forecasts[is_classified]
        features = model.metadata.features
        self._missing_features |= dict.fromkeys(features.find_missing_features(rows))
        self._folds.append({"features": features.names, "parameters": model.metadata.parameters})

    def compute_scores(self, recipe: Recipe, split: str, notes: list[str]) -> CqiEvaluation:
        dataset, is_test = self._dataset, self._majority != NO_CLASS
        labels, run = dataset.labels[is_test], dataset.run[is_test]
        majority = self._majority[is_test]
        previous = pd.Series(dataset.labels).groupby(dataset.stream).shift(fill_value=NO_CLASS)
        fallback, fallback_name = majority, "the majority class"
        if dataset.horizon:
            previous = map_cqi_to_classes(self._last_cqi, recipe.boundaries)
            fallback, fallback_name = previous[is_test], "their last CQI"
        predicted, fixed, last_value = (
            np.where(classes[is_test] == NO_CLASS, fallback, classes[is_test])
            for classes in (self._floating, self._fixed, np.asarray(previous))
        )
        class_names = format_class_names(recipe.boundaries)
        confusion = np.zeros((len(class_names), len(class_names)), int)
        np.add.at(confusion, (labels, predicted), 1)
        support = confusion.sum(axis=1)
        score, class_count = compute_balanced_accuracy(labels, predicted), np.count_nonzero(support)
        unclassified = int(np.count_nonzero(self._floating[is_test] == NO_CLASS))
        if self._missing_features:
            missing = textwrap.shorten(
                ", ".join(self._missing_features), MAX_NOTE_FEATURE_CHARACTERS, placeholder=" ..."
            )
            notes.append(
                f"{unclassified} rows count as {fallback_name}, because they lack {missing}"
            )
        if not dataset.horizon and class_count > 1 and score < 1 / class_count + CHANCE_MARGIN:
            notes.append("the score is near chance: these measurements say little about the CQI")
        if split == "random":
            notes.append(
                "a random split puts each row's neighbours in training: the score is too high"
            )
        errors = self._compute_errors(is_test)
        return CqiEvaluation(
            model=recipe.method,
            target=str(recipe.target),
            split=split,
            rows=len(labels),
            **_compute_accuracies(labels, predicted),
            fixed_point_balanced_accuracy=compute_balanced_accuracy(labels, fixed),
            baselines={
                "majority": compute_balanced_accuracy(labels, majority),
                "last_value": compute_balanced_accuracy(labels, last_value),
            },
            classes=class_names,
            recall=(confusion.diagonal() / np.where(support, support, np.nan)).tolist(),
            confusion=confusion.tolist(),
            runs=[
                {
                    "name": name,
                    "rows": int(is_in_run.sum()),
                    **_compute_accuracies(labels[is_in_run], predicted[is_in_run]),
                    **self._compute_errors(is_test & (dataset.run == index)),
                }
                for index, name in enumerate(dataset.run_names)
                if (is_in_run := run == index).any()
            ],
            unclassified=unclassified,
            folds=self._folds,
            notes=notes,
            forecast={"horizon": dataset.horizon, **errors} if errors else None,
        )

    def _compute_errors(self, is_scored: NDArray[np.bool_]) -> dict[str, float]:
        """Return the mean squared errors of a forecast and of the last value; none otherwise."""
        predictions = {"mse": self._forecasts, "last_value_mse": self._last_cqi}
        return {
            name: float(np.mean((values - self._dataset.cqi)[is_scored] ** 2))
            for name, values in predictions.items()
            if self._dataset.horizon
        }


def _compute_accuracies(
    labels: NDArray[np.int64], predicted: NDArray[np.int64]
) -> dict[str, float]:
    return {
        "balanced_accuracy": compute_balanced_accuracy(labels, predicted),
        "accuracy": float(np.mean(labels == predicted)),
    }


def evaluate(
    logs: Sequence[RanLog], recipe: Recipe | None = None, split: str | None = None
) -> CqiEvaluation:
    """Run nested cross-validation: each fold is tuned and trained without its test rows.

    Args:
        logs: Logs with a CQI.
        recipe: The training options.
        split: ``run`` holds out each run in turn, ``time`` each fifth of every run, ``random`` 30%
            of the rows, as published. The default is ``run``, or ``time`` for a single run.
    """
    split = split and split.lower()
    recipe = replace(recipe or Recipe(), shuffled=split == "random").resolve_defaults()
    dataset = build_dataset(logs, recipe)
    split = split or ("run" if len(dataset.run_names) > 1 else "time")
    predictions, notes = _FoldPredictions(dataset), []
    for test_indices in _iterate_test_indices(dataset, split, recipe.seed):
        train_indices = dataset.select_training_rows(test_indices)
        predictions.add_baseline(test_indices, dataset.labels[train_indices])
        if recipe.horizon and len(train_indices) < MIN_TRAINING_ROWS:
            notes.append(f"{len(test_indices)} rows count as their last CQI: too few training rows")
            continue
        if not recipe.horizon and np.ptp(dataset.labels[train_indices]) == 0:
            notes.append(
                f"{len(test_indices)} rows count as the one class that their training part had"
            )
            continue
        fitted = tune_and_fit(dataset, train_indices, recipe)
        test_rows = dataset.rows[test_indices][:, fitted.columns]
        with closing(build_model(dataset, fitted, recipe)) as model:
            predictions.add_model(model, test_indices, test_rows)
    return predictions.compute_scores(recipe, split, notes)


def evaluate_model(logs: Sequence[RanLog], model: CqiModel) -> CqiEvaluation:
    """Score a trained model on all rows. The score is biased if it was trained on ``logs``."""
    metadata = model.metadata
    horizon = metadata.forecast.horizon if metadata.forecast else 0
    dataset = label_rows(logs, metadata.features, metadata.boundaries, horizon)
    predictions, indices = _FoldPredictions(dataset), np.arange(len(dataset.labels))
    predictions.add_baseline(indices, dataset.labels)
    predictions.add_model(model, indices, dataset.rows)
    recipe = Recipe(metadata.method, boundaries=metadata.boundaries, target=model.target)
    return predictions.compute_scores(recipe, "none", [])


def _iterate_test_indices(dataset: CqiDataset, split: str, seed: int) -> Iterator[NDArray[np.intp]]:
    if split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, got {split!r}")
    if split == "run" and len(dataset.run_names) < 2:
        raise ValueError("the split 'run' requires two or more logs; use 'time' for a single log")
    if split == "random":
        strata = dataset.labels if 1 not in np.bincount(dataset.labels) else None
        indices = np.arange(len(dataset.labels))
        _, test_indices = train_test_split(
            indices, test_size=TEST_FRACTION, stratify=strata, random_state=seed
        )
        yield test_indices
    else:
        groups = dataset.run if split == "run" else dataset.time_block
        yield from map(np.flatnonzero, iterate_folds(groups, MAX_FOLDS))
