# SPDX-License-Identifier: GPL-3.0-or-later
"""The scikit-learn estimators, their hyperparameter grids, and class balancing."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

BALANCING_MODES = ("runs", "weights", "smote-tomek", "none")
PRIOR_PSEUDO_COUNT = 0.5  # In runs with uniform classes; bounds the weight of a rare class.
SMOTE_NEIGHBOURS = 5  # imbalanced-learn's default.
MLP_MAX_RESTARTS = 3  # Bounds the training time if every initialization collapses.
MAX_TRAINING_ROWS = 200_000  # Bounds the training time on large logs.

Parameters = Mapping[str, Any]


@dataclass(frozen=True)
class TrainingMethod:
    """A type of estimator and its training options.

    Attributes:
        create_estimator: Returns an unfitted estimator.
        grid: The hyperparameters to search, simplest first.
        paper_parameters: Those in Table 2 of Torres-Alvarado et al. that scikit-learn supports.
        paper_balance: Their balancing mode for this method.
        requires_scaling: Whether its inputs are scaled.
        accepts_weights: Whether it accepts sample weights. If not, the rows are resampled.
        max_rows: The maximum size of the seeded sample that it is trained on.
    """

    create_estimator: Callable[[], Any]
    grid: Sequence[Parameters]
    paper_parameters: Parameters = field(default_factory=dict)
    paper_balance: str = "smote-tomek"
    requires_scaling: bool = True
    accepts_weights: bool = True
    max_rows: int = MAX_TRAINING_ROWS


METHODS = {
    "boosted": TrainingMethod(
        lambda: HistGradientBoostingClassifier(early_stopping=False),
        grid=[{"max_depth": 2, "max_iter": 60}, {"max_depth": 5, "max_iter": 60}],
        paper_parameters={"max_depth": 6, "max_iter": 100},
        paper_balance="weights",
        requires_scaling=False,
    ),
    "tree": TrainingMethod(
        lambda: DecisionTreeClassifier(criterion="entropy"),
        grid=[{"max_depth": depth, "min_samples_leaf": 20} for depth in (3, 5, 8)],
        paper_parameters={"max_depth": 6, "min_samples_leaf": 3},
        paper_balance="weights",
        requires_scaling=False,
    ),
    "logistic": TrainingMethod(
        lambda: LogisticRegression(solver="newton-cg", max_iter=1000),
        grid=[{"C": c} for c in (0.01, 1, 100)],
        paper_parameters={"C": 10_000},
    ),
    "svm": TrainingMethod(
        lambda: LinearSVC(dual=False),
        grid=[{"C": c} for c in (0.01, 1, 100)],
        paper_parameters={"C": 464.1588},
    ),
    "svm-rbf": TrainingMethod(
        SVC,
        grid=[{"C": c} for c in (1, 30)],
        paper_parameters={"C": 464.1588},
        accepts_weights=False,
        max_rows=6000,
    ),
    "mlp": TrainingMethod(
        lambda: MLPClassifier(learning_rate_init=0.01, max_iter=40),
        grid=[{"hidden_layer_sizes": sizes} for sizes in ((5, 5), (16, 8))],
        paper_parameters={"hidden_layer_sizes": (5, 5), "max_iter": 100},
        accepts_weights=False,
        max_rows=40_000,
    ),
}

# The regression of a forecast for each method. Strong regularization replaces a grid search.
REGRESSION_METHODS = {
    "boosted": TrainingMethod(
        lambda: HistGradientBoostingRegressor(early_stopping=False, max_bins=63),
        grid=[{"max_depth": 4, "max_iter": 40, "min_samples_leaf": 100}],
        requires_scaling=False,
    ),
    "tree": TrainingMethod(
        DecisionTreeRegressor,
        grid=[{"max_depth": 6, "min_samples_leaf": 200}],
        requires_scaling=False,
    ),
    "logistic": TrainingMethod(Ridge, grid=[{"alpha": 100}]),
    "svm": TrainingMethod(
        lambda: LinearSVR(loss="squared_epsilon_insensitive", dual=False), grid=[{"C": 0.01}]
    ),
    "svm-rbf": TrainingMethod(SVR, grid=[{"C": 1}], accepts_weights=False, max_rows=2000),
    "mlp": TrainingMethod(
        lambda: MLPRegressor(learning_rate_init=0.01, max_iter=15),
        grid=[{"hidden_layer_sizes": (16, 8), "alpha": 0.1}],
        accepts_weights=False,
        max_rows=20_000,
    ),
}


def compute_sample_weights(
    labels: NDArray[np.int64], groups: NDArray[np.int64], balance: str
) -> NDArray[np.float64]:
    """Return weights, float64 [rows], that equalize the expected total weight of the classes.

    ``weights`` estimates the class priors from the pooled rows. ``runs`` averages the priors of the
    ``groups`` and a uniform prior, because runs are few and their class distributions differ.
    """
    classes, codes = np.unique(labels, return_inverse=True)
    if balance == "runs":
        counts = [
            np.bincount(codes[groups == group], minlength=len(classes))
            for group in np.unique(groups)
        ]
        priors = np.sum([count / count.sum() for count in counts], axis=0)
        priors += PRIOR_PSEUDO_COUNT / len(classes)
    else:
        priors = np.bincount(codes) if balance == "weights" else np.ones(len(classes))
    weights = 1 / priors[codes]
    return weights / weights.mean()


def fit_pipeline(
    method: TrainingMethod,
    parameters: Parameters,
    rows: NDArray[np.float32],
    labels: NDArray[Any],
    weights: NDArray[np.float64],
    *,
    smote: bool = False,
    unit_range: bool = False,
    seed: int,
) -> Pipeline:
    """Fit a scaler and an estimator to ``rows``, float32 [rows, features].

    ``labels`` and ``weights`` have the shape [rows]. ``smote`` resamples with SMOTE-Tomek in place
    of the weights. ``unit_range`` selects the published min-max scaling over standardization.
    """
    rng = np.random.default_rng(seed)
    estimator = method.create_estimator()
    seeding = {"random_state": seed} if "random_state" in estimator.get_params() else {}
    estimator.set_params(**seeding, **parameters)
    if isinstance(estimator, SVC) and len(np.unique(labels)) > 2:
        estimator = OneVsRestClassifier(estimator)  # One score per class, like the other methods.
    values = rows.astype(np.float64)
    scaler = (MinMaxScaler() if unit_range else StandardScaler()).fit(values)
    if method.requires_scaling:
        values = scaler.transform(values)
    if smote:
        values, labels = _resample_smote_tomek(
            values, labels, None if method.requires_scaling else scaler, seed
        )
        weights = np.ones(len(labels))
    options = {"sample_weight": weights}
    if not method.accepts_weights:
        indices = _resample_by_weight(weights, min(len(labels), method.max_rows), rng)
        values, labels, options = values[indices], labels[indices], {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # max_iter is a deliberate limit.
        # MLPClassifier catches KeyboardInterrupt and emits this warning instead.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            estimator.fit(values, labels, **options)
            # A small network with only dead ReLUs predicts a constant class; reinitialize it.
            for _ in range(MLP_MAX_RESTARTS if isinstance(estimator, MLPClassifier) else 0):
                if np.ptp(estimator.predict(values)) == 0:
                    estimator.set_params(random_state=rng.integers(2**31)).fit(values, labels)
        except UserWarning:
            raise KeyboardInterrupt from None
    return make_pipeline(scaler, estimator) if method.requires_scaling else make_pipeline(estimator)


def _resample_by_weight(
    weights: NDArray[np.float64], count: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Return ``count`` row indices by systematic resampling, which has a low sampling variance."""
    order = rng.permutation(len(weights))
    edges = np.cumsum(weights[order])
    return order[np.searchsorted(edges, (np.arange(count) + 0.5) * edges[-1] / count)]


def _resample_smote_tomek(
    values: NDArray[np.float64], labels: NDArray[np.int64], scaler: Any, seed: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Resample in the scaled feature space. ``scaler`` is None if ``values`` are already scaled."""
    from imblearn.combine import SMOTETomek
    from imblearn.over_sampling import SMOTE

    classes, counts = np.unique(labels, return_counts=True)
    target_counts = {label: counts.max() for label in classes[counts > SMOTE_NEIGHBOURS]}
    smote = SMOTE(sampling_strategy=target_counts, k_neighbors=SMOTE_NEIGHBOURS, random_state=seed)
    sampler = SMOTETomek(smote=smote, random_state=seed)
    if scaler is None:
        return sampler.fit_resample(values, labels)
    values, labels = sampler.fit_resample(scaler.transform(values), labels)
    return scaler.inverse_transform(values), labels
