# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

from agilephy.predict import Playout, arm_trace
from agilephy.predict.clock_offset import ClockOffsetEstimator

MOTION = arm_trace(3).positions_m
TIMES_S = np.arange(len(MOTION)) / 1e3


def draw_delays_s(min_delay_s, count=None):
    rng, count = np.random.default_rng(0), count or len(MOTION)
    delays_s = min_delay_s + rng.uniform(0, 2e-3, count)
    return np.where(np.repeat(rng.random(count // 8) < 0.1, 8), np.inf, delays_s)


def run_playout(delays_s, timestamps_s=TIMES_S, method="default", **options):
    """Return the error at each time from the first arrival on, using only `push` and `pull`."""
    playout, outputs = Playout(3, method=method, **options), []
    arrival_steps = np.ceil((TIMES_S + delays_s) * 1e3)
    for step, now_s in enumerate(TIMES_S):
        for index in np.flatnonzero(arrival_steps == step):
            playout.push(timestamps_s[index], MOTION[index])
        outputs.append(playout.pull(now_s))
    return (outputs - MOTION)[int(arrival_steps.min()) :]


def compute_gain(delays_s, timestamps_s, **options):
    held = run_playout(delays_s, method="hold", synchronized=True)
    return np.mean(held**2) / np.mean(run_playout(delays_s, timestamps_s, **options) ** 2)


@pytest.mark.parametrize("offset_s", [0.02, -0.02, 1, -1, 3600, -3600])
def test_prediction_gain_holds_under_clock_offset_and_drift(offset_s):
    timestamps_s = TIMES_S * (1 - np.sign(offset_s) * 100e-6) - offset_s
    assert compute_gain(draw_delays_s(4e-3), timestamps_s) > 10


@pytest.mark.parametrize("offset_s", [-6e-3, -3e-3, 3e-3, 7e-3, 9e-3])
def test_offset_that_resembles_delay_is_not_much_worse_than_hold(offset_s):
    assert compute_gain(draw_delays_s(4e-3), TIMES_S - offset_s) > 0.7


@pytest.mark.parametrize("min_delay_ms", [0, 25])
def test_given_minimum_delay_replaces_the_assumed_one(min_delay_ms):
    delays_s = draw_delays_s(min_delay_ms / 1e3)
    assert compute_gain(delays_s, TIMES_S - 1, min_delay_ms=min_delay_ms) > 5


@pytest.mark.parametrize("min_delay_s", [0, 4e-3, 10e-3])
def test_equal_clocks_give_the_output_of_synchronized_playout(min_delay_s):
    delays_s = draw_delays_s(min_delay_s) + 0.03 * (TIMES_S > 1)
    assert np.array_equal(run_playout(delays_s), run_playout(delays_s, synchronized=True))


@pytest.mark.parametrize("step_s", [-5, 5])
def test_playout_recovers_from_a_step_of_the_sender_clock(step_s):
    errors = run_playout(draw_delays_s(4e-3), TIMES_S + step_s * (TIMES_S > 1))
    held = run_playout(draw_delays_s(4e-3), method="hold")
    assert np.mean(errors[2000:] ** 2) < np.mean(held[2000:] ** 2) / 10


def test_samples_queued_in_advance_are_not_estimated_as_an_offset():
    playout = Playout(1, method="hold")
    for index in range(500):
        if index % 100 == 0:
            for queued_index in range(index, index + 100):
                playout.push(queued_index / 1e3, queued_index)
        assert playout.pull(index / 1e3) == index


@pytest.mark.parametrize("drift", [-100e-6, 0, 100e-6])
@pytest.mark.parametrize("offset_s", [0, -3600])
def test_estimate_follows_drift_for_ten_minutes(offset_s, drift):
    times_s = np.arange(24_000) / 40
    offsets_s = offset_s + drift * times_s
    estimator, errors_s = ClockOffsetEstimator(), []
    delays_s = draw_delays_s(4e-3, len(times_s))
    for now_s, expected_s, delay_s in zip(times_s, offsets_s, delays_s, strict=True):
        if np.isfinite(delay_s):
            estimator.update(now_s, expected_s + delay_s)
        errors_s.append(estimator.get_offset_s(now_s) - expected_s)
    assert np.abs(errors_s[40:]).max() < 1.7e-3
    assert np.abs(errors_s[2000:]).max() < 0.3e-3
    assert estimator.drift == pytest.approx(drift, abs=10e-6)


def test_host_jitter_around_a_measured_delay_is_not_an_offset():
    estimator = ClockOffsetEstimator(0.0)
    transits_s = np.random.default_rng(0).choice([0.7e-3, 1.7e-3, 2.7e-3], len(TIMES_S))
    transits_s[500::500] = -1.8e-3
    for now_s, transit_s in zip(TIMES_S, transits_s, strict=True):
        estimator.update(now_s, transit_s)
        assert now_s < 0.1 or estimator.get_offset_s(now_s) == 0
