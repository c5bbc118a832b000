# SPDX-License-Identifier: GPL-3.0-or-later
"""The default predictor: accuracy, worst-case error and recovery."""

import numpy as np
import pytest

from agilephy.predict import arm_trace, make_predictor

MOTION = arm_trace(20, seed=5).positions_m


def compute_squared_errors(x, horizon, name="default", **settings):
    y = make_predictor(name, x.shape[1], horizon, **settings).process(x)
    return (y[:-horizon] - x[horizon:]) ** 2


@pytest.mark.parametrize("horizon", [1, 10])
def test_default_beats_best_tuned_paper_methods(haptic_recording, horizon):
    x = haptic_recording[:, 6:]
    baselines = [
        compute_squared_errors(x, horizon, "linear", window=window) for window in range(1, 33)
    ]
    baselines += [
        compute_squared_errors(x, horizon, name, learning_rate=rate)
        for name in ("mlp", "rmlp")
        for rate in (0.001, 0.008, 0.03, 0.1)
    ]
    default_mse = compute_squared_errors(x, horizon).mean(axis=0)
    assert default_mse.mean() < baselines[0].mean() / 2
    assert (default_mse < np.min([baseline.mean(axis=0) for baseline in baselines], axis=0)).all()


def make_stress_signals(seed, n=5000):
    rng = np.random.default_rng(seed)
    cycles = np.arange(n) / 1e3 * rng.uniform(0.3, 3)
    sine, is_second_half = np.sin(2 * np.pi * cycles), np.arange(n) > n // 2

    def draw_noise(density=1.0):
        return rng.normal(size=n) * (rng.random(n) < density)

    return {
        "white noise": draw_noise(),
        "random walk": draw_noise().cumsum(),
        "heavy-tailed walk": rng.standard_cauchy(n).cumsum(),
        "walk of changing variance": (draw_noise() * np.exp(0.1 * draw_noise().cumsum())).cumsum(),
        "square wave": np.sign(sine),
        "sawtooth": cycles % 1,
        "rare steps": draw_noise(0.01).cumsum(),
        "frequent steps": draw_noise(0.1).cumsum(),
        "short ramps": np.convolve(draw_noise(0.003), np.ones(5), "same").cumsum(),
        "spikes": sine + 5 * draw_noise(0.003),
        "contact": 100 * np.maximum(sine - 0.8, 0),
        "impact": (sine > 0.5) * (5 + sine),
        "ringing": np.exp(-80 * (cycles % 0.7)) * np.sin(400 * (cycles % 0.7)),
        "coarse encoder": np.round(20 * sine),
        "slow sensor": sine[::8].repeat(8),
        "smooth, then noisy": sine + 0.05 * draw_noise() * is_second_half,
        "smooth, then a walk": np.where(
            is_second_half, sine[n // 2] + 0.02 * (draw_noise() * is_second_half).cumsum(), sine
        ),
        "abrupt stop": np.minimum(cycles, 1),
        "walk with missing values": np.where(draw_noise(0.3) == 0, draw_noise().cumsum(), np.nan),
        "constant": np.full(n, 3.0),
    }


@pytest.mark.parametrize("horizon", [1, 3, 10, 50])
@pytest.mark.parametrize("seed", range(100, 104))
def test_default_is_within_5_percent_of_hold_on_stress_signals(seed, horizon):
    signals = make_stress_signals(seed)
    x = np.column_stack(list(signals.values()))
    default_mse, hold_mse = (
        np.nanmean(compute_squared_errors(x, horizon, name), axis=0) for name in ("default", "hold")
    )
    assert [
        name
        for name, is_worse in zip(signals, default_mse > 1.05 * hold_mse, strict=True)
        if is_worse
    ] == []


@pytest.mark.parametrize("horizon", [1, 10, 50])
@pytest.mark.parametrize("decimation", [1, 4, 30])
def test_default_is_within_5_percent_of_hold_on_decimated_recording(
    haptic_recording, decimation, horizon
):
    x = haptic_recording[::decimation]
    assert (
        compute_squared_errors(x, horizon).sum(axis=0)
        < 1.05 * compute_squared_errors(x, horizon, "hold").sum(axis=0)
    ).all()


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (1e3, -1e6), (-1, 1e4)])
def test_default_is_invariant_to_scale_and_offset(unit, offset):
    transformed_mse = compute_squared_errors(MOTION * unit + offset, 10).mean() / unit**2
    assert transformed_mse == pytest.approx(compute_squared_errors(MOTION, 10).mean(), rel=0.01)


@pytest.mark.parametrize("name", ["default", "rls", "linear"])
@pytest.mark.parametrize(
    "disturbance", ["an hour at rest", "an hour of jitter", "contact", "step", "gap"]
)
def test_predictor_recovers_after_disturbance(name, disturbance):
    before, after = MOTION[:10_000, :1], MOTION[10_000:, :1]
    rng, hour = np.random.default_rng(0), (3_600_000, 1)
    predictor = make_predictor(name, 1, 10)
    predictor.process(before)
    during = {
        "an hour at rest": lambda: np.zeros(hour),
        "an hour of jitter": lambda: 5e-5 * rng.integers(0, 2, hour),
        "contact": lambda: 0.003 * np.exp(-np.arange(50) / 8) * np.sin(np.arange(50)),
        "step": lambda: np.full(5, 100.0),
        "gap": lambda: np.full(5000, np.nan),
    }[disturbance]()
    assert np.isfinite(predictor.process(before[-1] + during)).all()
    after = after + 100 * (disturbance == "step")
    squared_errors = (predictor.process(after)[:-10] - after[10:]) ** 2
    if name == "default":
        assert (
            squared_errors[500:1500].mean()
            < compute_squared_errors(after, 10, "hold")[500:1500].mean() / 10
        )
    if name != "rls" or disturbance != "step":  # Plain least squares recovers slowly from a step.
        assert (
            squared_errors[5000:].mean() < 2 * compute_squared_errors(after, 10, name)[5000:].mean()
        )
