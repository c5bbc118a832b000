# SPDX-License-Identifier: GPL-3.0-or-later
"""Training of a forecast: a regression of what the adaptive predictor leaves unexplained.

The forecast is the last CQI, plus a share of the adaptive predictor's change, plus a share of the
regression's correction. Both shares are fitted on held-out rows, so a term that does not carry over
to other runs is left out.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear
from sklearn.pipeline import Pipeline

from agilephy.cqi.features import CHANGE_INDEX, CQI_INDEX, ERROR_INDEX
from agilephy.cqi.model_file import ForecastParameters
from agilephy.cqi.training.dataset import MIN_TRAINING_ROWS, CqiDataset, iterate_folds
from agilephy.cqi.training.methods import REGRESSION_METHODS, fit_pipeline
from agilephy.cqi.training.recipe import Recipe

GAIN_FOLDS = 3
DEFAULT_GAINS = (1.0, 0.5)  # Of the change and of the correction, without a search.
MAX_GAINS = (1.0, 0.8)  # Unseen runs differ more from the training runs than these do mutually.
MIN_IMPROVEMENT = 0.02  # A smaller held-out gain over the last value may be chance.
MIN_ERROR_VARIANCE = 0.5  # In CQI steps squared. Bounds the weight of a row in a constant stretch.
MIN_CLASS_SCALE = 0.05  # In CQI steps. Keeps the class scores of an exact forecast finite.

_LOGISTIC_SCALE_PER_RMS = math.sqrt(3) / math.pi

Indices = NDArray[np.intp]


def fit_forecast(
    dataset: CqiDataset, indices: Indices, recipe: Recipe, parameters: dict[str, Any]
) -> tuple[Pipeline, ForecastParameters]:
    """Fit the regression and its gains to the complete rows at ``indices``."""
    rows = dataset.rows
    changes = dataset.cqi - rows[:, CQI_INDEX]

    def fit_regression(subset: Indices) -> Pipeline:
        # Weighted least squares: otherwise the noisiest run would decide the model alone.
        weights = 1 / (rows[subset, ERROR_INDEX].astype(np.float64) ** 2 + MIN_ERROR_VARIANCE)
        return fit_pipeline(
            REGRESSION_METHODS[recipe.method],
            parameters,
            rows[subset],
            changes[subset] - rows[subset, CHANGE_INDEX],
            weights / weights.mean(),
            seed=recipe.seed,
        )

    pipeline, gains = fit_regression(indices), np.array(DEFAULT_GAINS)
    if recipe.search:
        corrections = _predict_held_out(dataset, indices, fit_regression)
    else:
        corrections = pipeline.predict(rows[indices].astype(np.float64))
    terms = np.column_stack([rows[indices, CHANGE_INDEX], corrections])
    if recipe.search:
        gains = _fit_gains(terms, changes[indices])
    rms_error = math.sqrt(np.mean((changes[indices] - terms @ gains) ** 2))
    class_scale = max(_LOGISTIC_SCALE_PER_RMS * rms_error, MIN_CLASS_SCALE)
    change_gain, correction_gain = gains.tolist()
    return pipeline, ForecastParameters(recipe.horizon, change_gain, correction_gain, class_scale)


def _predict_held_out(
    dataset: CqiDataset, indices: Indices, fit_regression: Callable[[Indices], Pipeline]
) -> NDArray[np.float64]:
    """Return each row's correction from a regression that did not see it; 0 if there is none."""
    corrections = np.zeros(len(indices))
    for is_test in iterate_folds(dataset.get_groups(indices), GAIN_FOLDS):
        subset = np.intersect1d(indices, dataset.select_training_rows(indices[is_test]))
        if len(subset) >= MIN_TRAINING_ROWS:
            test_rows = dataset.rows[indices[is_test]].astype(np.float64)
            corrections[is_test] = fit_regression(subset).predict(test_rows)
    return corrections


def _fit_gains(terms: NDArray[np.float64], changes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the gains, float64 [2], of ``terms``, [rows, 2]; zeros repeat the last value."""
    gains = lsq_linear(terms, changes, (0, MAX_GAINS), method="bvls").x
    is_better = np.sum((changes - terms @ gains) ** 2) < (1 - MIN_IMPROVEMENT) * np.sum(changes**2)
    return gains if is_better else np.zeros_like(gains)
