# SPDX-License-Identifier: GPL-3.0-or-later
"""Each method against its definition, and the properties that all methods share."""

import numpy as np
import pytest

from agilephy.predict import NAMES, arm_trace, make_predictor
from agilephy.predict.evaluation import score_method
from agilephy.util.fixed_point import Fixed, Float

ARM = arm_trace(3).angles_rad


@pytest.mark.parametrize("number_format", ["float64", "float32", "24.17"])
@pytest.mark.parametrize(("window", "horizon"), [(1, 1), (3, 10), (6, 1), (9, 4), (500, 20)])
def test_regression_matches_polyfit(window, horizon, number_format):
    x = ARM[:, 0]
    y = make_predictor("linear", 1, horizon, window=window, number_format=number_format).process(x)
    for t in range(window, len(x), 97):
        line = np.polyfit(np.arange(-window, 1), x[t - window : t + 1], 1)
        assert y[t] == pytest.approx(
            np.polyval(line, horizon), abs=1e-11 if "64" in number_format else 1e-4
        )


def run_reference_network(x, settings, horizon):
    """The paper's equations 5 to 10, in NumPy and agilephy.util.fixed_point."""
    q, n, hidden = settings.number_format.quantize, settings.inputs, settings.hidden
    weights = q(settings.make_initial_weights())
    w, v = weights[: -hidden - 1].reshape(hidden, n + 1), weights[-hidden - 1 :]
    eta, alpha = q([settings.learning_rate, settings.penalty])
    x = q(np.r_[np.full(horizon + n, x[0]), x])
    y = np.full(len(x), x[0])

    def forward(t):
        past = x[t - n + 1 : t + 1][::-1]
        u = np.r_[y[t - 1], past[:-1], 1] if settings.recurrent else np.r_[past, 1]
        h = np.r_[np.maximum(q(w @ u), 0), 1]
        return u, h, max(q(v @ h), 0 if settings.output_relu else -np.inf)

    for t in range(horizon + n, len(x)):
        u, h, prediction = forward(t - horizon)
        gradient = q(eta * (x[t] - prediction))
        w = q(w + np.outer(q(gradient * v * (h > 0))[:-1], u) - alpha * w)
        v = q(v + gradient * h - alpha * v)
        y[t] = forward(t)[2]
    return y[horizon + n :]


@pytest.mark.parametrize("name", ["mlp", "rmlp"])
@pytest.mark.parametrize("number_format", [Float(), Fixed(18, 14), Fixed(14, 10)])
@pytest.mark.parametrize(
    ("horizon", "settings"),
    [(1, {"output_relu": True}), (5, {"inputs": 3, "hidden": 6, "penalty": 0.001})],
)
def test_networks_match_paper_equations(name, number_format, horizon, settings):
    x = ARM[:1500:5, 0] * 3 - 1.5
    predictor = make_predictor(name, 1, horizon, number_format=number_format, seed=1, **settings)
    expected = run_reference_network(x, predictor.settings, horizon)
    assert predictor.process(x) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("order", [3, 4])
def test_rls_is_weighted_least_squares_on_differences(order):
    x = np.convolve(np.random.default_rng(0).normal(size=3000), [1, 0.8, 0.3]).cumsum()
    y = make_predictor("rls", 1, 2, order=order, forgetting=0.99).process(x)
    rows = np.lib.stride_tricks.sliding_window_view(np.diff(x), order)
    root = 0.99 ** (np.arange(len(rows) - 2)[::-1] / 2)
    displacements = x[order + 2 :] - x[order:-2]
    fit = np.linalg.lstsq(rows[:-2] * root[:, None], displacements * root, rcond=None)[0]
    assert y[-1] - x[-1] == pytest.approx(rows[-1] @ fit, abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("horizon", [1, 10])
def test_output_is_causal_and_independent_of_chunking(name, horizon):
    rng = np.random.default_rng(horizon)
    x = np.where(rng.random(ARM.shape) < 0.02, np.nan, ARM)
    expected = make_predictor(name, 3, horizon).process(x)
    for split_indices in (range(1, len(x)), np.sort(rng.integers(0, len(x), 60))):
        predictor = make_predictor(name, 3, horizon)
        assert np.array_equal(
            np.vstack([predictor.process(c) for c in np.split(x, split_indices)]), expected
        )
    x[2000:] = rng.normal(size=(1000, 3))
    assert np.array_equal(make_predictor(name, 3, horizon).process(x)[:2000], expected[:2000])


@pytest.mark.parametrize("name", NAMES)
def test_any_input_gives_finite_output(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 2)) * 10.0 ** rng.integers(-300, 300, (5000, 2))
    x[:3], x[100], x[200:900, 0] = np.nan, np.inf, np.nan
    settings = {"scale": 1e36} if name == "guarded" else {}  # Fixed point has a limited range.
    assert np.isfinite(make_predictor(name, 2, 3, **settings).process(x)).all()


def test_gap_is_linearly_interpolated():
    x = np.arange(100.0)
    x[50:60] = np.nan
    y = make_predictor("linear", 1, 2).process(x)
    assert y[49:63] == pytest.approx([51] * 11 + [62, 63, 64])


def test_network_output_is_equivariant_to_scale():
    y = make_predictor("mlp", 3, scale=1024).process(ARM * 1024)
    assert np.array_equal(y, 1024 * make_predictor("mlp", 3).process(ARM))


def test_score_excludes_pairs_with_a_missing_sample():
    x = np.array([[0, 1, np.nan, 5, 8], [0, 1, 2, 3, 4], [np.nan] * 5]).T
    score = score_method(x, "hold", 1)[0]
    np.testing.assert_array_equal([score.mse, score.to_hold], [[5, 1, np.nan], [1, 1, np.nan]])


def test_one_dimensional_sample_is_accepted():
    assert make_predictor("hold", 3).process([1, 2, 3]).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: make_predictor("kalman", 3), "no predictor 'kalman'"),
        (lambda: make_predictor("default", 0), "n_axes"),
        (lambda: make_predictor("default", 3, 1.5), "horizon"),
        (lambda: make_predictor("default", 3, 10**9), "horizon"),
        (lambda: make_predictor("default", 3, window=3), "no setting 'window'"),
        (lambda: make_predictor("linear", 3, window=0), "window"),
        (lambda: make_predictor("mlp", 3, learning_rate=np.nan), "learning_rate"),
        (lambda: make_predictor("mlp", 3, seed=-1), "seed must be"),
        (lambda: make_predictor("mlp", 3, number_format="40.20"), "26 bits"),
        (lambda: make_predictor("linear", 3, 50, window=1, number_format="18.14"), "weight of 51"),
        (lambda: make_predictor("mlp", 1, number_format="18.14").process([9]), "raise the scale"),
        (lambda: make_predictor("hold", 3).process(np.zeros((3, 5))), r"\(T, 3\)"),
    ],
)
def test_invalid_input_error_names_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
