# SPDX-License-Identifier: GPL-3.0-or-later
"""The error bound of the method `guarded`."""

import numpy as np
import pytest

from agilephy.predict import arm_trace, make_predictor
from agilephy.predict.evaluation import score_method


def make_signals(rng, length):
    """Return [length, 9] signals on which linear extrapolation fails, always or suddenly."""
    times = np.arange(length)
    noise, smooth = rng.standard_normal(length), np.sin(times / rng.uniform(20, 400))
    period = int(rng.integers(2, 500))
    signals = [
        noise,
        noise.cumsum() / 10,
        times // period % 2,
        times % period / period,
        np.sin(2 * np.pi * times / period),
        smooth + (times > length // 2) * noise,
        smooth + 50 * (rng.random(length) < 0.002),
        0.3 + times * 1e-8,  # It changes by less than the number format's step.
        np.full(length, 0.3),
    ]
    return np.column_stack(signals)


@pytest.mark.parametrize("horizon", [1, 2, 10, 100, 255, 1000])
def test_error_of_every_prefix_is_within_ten_percent_of_hold_last(horizon):
    rng = np.random.default_rng(horizon)
    for _ in range(10):
        x = make_signals(rng, 4000)
        y = make_predictor("guarded", x.shape[1], horizon).process(x)
        error, hold_error = (np.square(z[:-horizon] - x[horizon:]).cumsum(0) for z in (y, x))
        assert (error <= 1.1 * hold_error).all()


@pytest.mark.parametrize("horizon", [1, 10])
def test_smooth_motion_keeps_most_of_the_gain_of_regression(horizon):
    x = arm_trace(20).positions_m
    guarded, linear = (score_method(x, name, horizon)[0] for name in ("guarded", "linear"))
    assert (1 - guarded.to_hold > 0.95 * (1 - linear.to_hold)).all()
    assert (guarded.to_hold < 0.2).all()


def test_floating_point_format_is_rejected():
    with pytest.raises(ValueError, match="fixed-point number_format"):
        make_predictor("guarded", 3, number_format="float32")
