# SPDX-License-Identifier: GPL-3.0-or-later
"""Model training, with features and hyperparameters selected by grouped cross-validation."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from agilephy.cqi.model import NO_CLASS, TREE_METHODS, CqiModel
from agilephy.cqi.model_file import ForecastParameters, ModelMetadata
from agilephy.cqi.sources.logs import RanLog
from agilephy.cqi.training.dataset import CqiDataset, build_dataset, iterate_folds
from agilephy.cqi.training.export import export_onnx
from agilephy.cqi.training.forecasting import fit_forecast
from agilephy.cqi.training.methods import (
    MAX_TRAINING_ROWS,
    METHODS,
    REGRESSION_METHODS,
    compute_sample_weights,
    fit_pipeline,
)
from agilephy.cqi.training.recipe import Recipe

# These four bound the duration of the search. Boosting grows trees for each class, so with more
# than MULTICLASS_THRESHOLD classes the search uses fewer folds.
SEARCH_ROWS = 12_000
SEARCH_FOLDS = 4
MULTICLASS_SEARCH_FOLDS = 2
MULTICLASS_THRESHOLD = 4
SEARCH_MARGIN = 0.015  # The gain that a more complex candidate needs: few runs give noisy scores.
MIN_FEATURE_COVERAGE = 0.9  # A sparser feature would leave too many rows unclassified.


class _Candidate(NamedTuple):
    columns: list[int]
    parameters: dict[str, Any]


@dataclass(frozen=True)
class FittedPipeline:
    """A scikit-learn pipeline, the indices of its dataset columns, and its parameters."""

    pipeline: Pipeline
    columns: list[int]
    parameters: dict[str, Any]
    forecast: ForecastParameters | None = None


def train(logs: Sequence[RanLog], recipe: Recipe | None = None, credit: str = "") -> CqiModel:
    """Return a model trained on all ``logs``. ``credit`` is stored as the data's source."""
    recipe = (recipe or Recipe()).resolve_defaults()
    dataset = build_dataset(logs, recipe)
    fitted = tune_and_fit(dataset, np.arange(len(dataset.labels)), recipe)
    return build_model(dataset, fitted, recipe, credit)


def build_model(
    dataset: CqiDataset, fitted: FittedPipeline, recipe: Recipe, credit: str = ""
) -> CqiModel:
    """Return the ONNX model of a fitted pipeline."""
    classes = range(len(recipe.boundaries) + 1) if fitted.forecast else fitted.pipeline.classes_
    metadata = ModelMetadata(
        method=recipe.method,
        features=dataset.features.select_subset(fitted.columns),
        boundaries=recipe.boundaries,
        classes=tuple(map(int, classes)),
        parameters=fitted.parameters,
        credit=credit,
        forecast=fitted.forecast,
    )
    rows = dataset.rows[:, fitted.columns].astype(np.float64)
    mean, deviation = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
    content = export_onnx(fitted.pipeline, metadata, mean, deviation)
    return CqiModel(content, "the new model", recipe.target)


def tune_and_fit(dataset: CqiDataset, indices: NDArray[np.intp], recipe: Recipe) -> FittedPipeline:
    """Select a candidate by cross-validation on the rows at ``indices``, and fit it on them."""
    if recipe.horizon:
        return _fit_forecast(dataset, indices, recipe)
    method = METHODS[recipe.method]
    grid = method.grid if recipe.search else [method.paper_parameters]
    candidates: list[_Candidate] = []
    for columns, parameters in itertools.product(_list_column_sets(dataset, indices, recipe), grid):
        candidate = _Candidate(columns, {**parameters, **recipe.parameters})
        if candidate not in candidates:
            candidates.append(candidate)
    best, best_score = candidates[0], -np.inf
    if recipe.search and len(candidates) > 1:
        sample = _sample_rows(dataset, indices, min(SEARCH_ROWS, method.max_rows // 2), recipe.seed)
        for candidate in candidates:
            score = _cross_validate(dataset, sample, recipe, candidate)
            if score > best_score + (0 if recipe.shuffled else SEARCH_MARGIN):
                best, best_score = candidate, score
    sample = _sample_rows(dataset, indices, MAX_TRAINING_ROWS, recipe.seed)
    fitted = _fit_candidate(dataset, sample, recipe, best)
    if fitted is None:
        features = dataset.features.select_subset(best.columns)
        missing = features.find_missing_features(dataset.rows[indices][:, best.columns])
        raise ValueError(f"the rows that have {', '.join(missing)} contain fewer than two classes")
    return fitted


def _fit_forecast(dataset: CqiDataset, indices: NDArray[np.intp], recipe: Recipe) -> FittedPipeline:
    indices = _sample_rows(dataset, indices, MAX_TRAINING_ROWS, recipe.seed)
    is_missing = np.isnan(dataset.rows[indices])
    columns = list(range(len(dataset.features.names)))
    if recipe.features == "all":
        columns = np.flatnonzero(is_missing.mean(axis=0) <= 1 - MIN_FEATURE_COVERAGE).tolist()
    complete_indices = indices[~is_missing[:, columns].any(axis=1)]
    if not len(complete_indices):
        missing = dataset.features.find_missing_features(dataset.rows[indices])
        raise ValueError(f"no training row has all of {', '.join(missing)}")
    parameters = {**REGRESSION_METHODS[recipe.method].grid[0], **recipe.parameters}
    subset = replace(dataset, rows=dataset.rows[:, columns])
    pipeline, forecast = fit_forecast(subset, complete_indices, recipe, parameters)
    return FittedPipeline(pipeline, columns, parameters, forecast)


def _list_column_sets(
    dataset: CqiDataset, indices: NDArray[np.intp], recipe: Recipe
) -> list[list[int]]:
    """Return the candidate sets of column indices, smallest first."""
    features = dataset.features.features
    if recipe.features not in ("default", "radio", "all"):
        return [list(range(len(features)))]
    rows = dataset.rows[indices]
    is_varying = np.fmax.reduce(rows) > np.fmin.reduce(rows)
    is_covered = np.isnan(rows).mean(axis=0) <= 1 - MIN_FEATURE_COVERAGE
    usable = np.flatnonzero(is_varying & is_covered).tolist()
    radio = [column for column in usable if features[column].is_radio]
    column_sets = {"default": [radio, usable], "radio": [radio], "all": [usable]}[recipe.features]
    if not any(column_sets):
        kind = "radio level" if recipe.features == "radio" else "measurement"
        raise ValueError(
            f"no {kind} both varies and is present in {MIN_FEATURE_COVERAGE:.0%} of the rows"
        )
    return list(filter(None, column_sets))


def _sample_rows(
    dataset: CqiDataset, indices: NDArray[np.intp], row_count: int, seed: int
) -> NDArray[np.intp]:
    """Return up to ``row_count`` random ``indices``, plus the first index of each class."""
    if len(indices) <= row_count:
        return indices
    first_of_each_class = indices[np.unique(dataset.labels[indices], return_index=True)[1]]
    sample = np.random.default_rng(seed).choice(indices, row_count, replace=False)
    return np.union1d(sample, first_of_each_class)


def compute_balanced_accuracy(labels: NDArray[np.int64], predicted: NDArray[np.int64]) -> float:
    """Return the mean recall of the classes in ``labels``. Both arrays are int64 [rows]."""
    recalls = [np.mean(predicted[labels == label] == label) for label in np.unique(labels)]
    return float(np.mean(recalls))


def _cross_validate(
    dataset: CqiDataset, indices: NDArray[np.intp], recipe: Recipe, candidate: _Candidate
) -> float:
    groups = dataset.get_groups(indices)
    if recipe.shuffled:
        groups = np.random.default_rng(recipe.seed).permutation(len(indices))
    rows = dataset.rows[indices][:, candidate.columns].astype(np.float64)
    is_complete = ~np.isnan(rows).any(axis=1)
    predicted = np.full(len(indices), NO_CLASS)
    is_multiclass = len(recipe.boundaries) + 1 > MULTICLASS_THRESHOLD
    fold_count = MULTICLASS_SEARCH_FOLDS if is_multiclass else SEARCH_FOLDS
    for is_test in iterate_folds(groups, fold_count):
        is_scored = is_test & is_complete
        if is_scored.any() and (
            fitted := _fit_candidate(dataset, indices[~is_test], recipe, candidate)
        ):
            predicted[is_scored] = fitted.pipeline.predict(rows[is_scored])
    return compute_balanced_accuracy(dataset.labels[indices], predicted)


def _fit_candidate(
    dataset: CqiDataset, indices: NDArray[np.intp], recipe: Recipe, candidate: _Candidate
) -> FittedPipeline | None:
    """Fit on the complete rows at ``indices``. Returns None if they have fewer than two classes."""
    columns, parameters = candidate
    indices = indices[~np.isnan(dataset.rows[indices][:, columns]).any(axis=1)]
    labels = dataset.labels[indices]
    class_count = len(np.unique(labels))
    if class_count < 2:
        return None
    constraints = {}
    is_for_unseen_runs = recipe.features != "paper" and not recipe.shuffled
    if recipe.method in TREE_METHODS and class_count == 2 and is_for_unseen_runs:
        # The class is monotonic in each radio level, which prevents overfitting to one run.
        features = dataset.features.select_subset(columns).features
        constraints["monotonic_cst"] = [int(feature.is_level) for feature in features]
    pipeline = fit_pipeline(
        METHODS[recipe.method],
        constraints | parameters,
        dataset.rows[indices][:, columns],
        labels,
        compute_sample_weights(labels, dataset.get_groups(indices), recipe.balance),
        smote=recipe.balance == "smote-tomek",
        unit_range=recipe.features == "paper",
        seed=recipe.seed,
    )
    return FittedPipeline(pipeline, columns, parameters)
