# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

from agilephy.predict import Playout, SteadyStream, arm_trace, make_predictor, pack_sample

MOTION = arm_trace(6).positions_m


def run_playout(arrivals_s, method="default", start_s=0.0):
    stream = SteadyStream(Playout(3, method=method), start_s)
    for index in np.argsort(arrivals_s, kind="stable")[: np.isfinite(arrivals_s).sum()]:
        stream.receive(
            start_s + arrivals_s[index], pack_sample(start_s + index / 1e3, MOTION[index])
        )
    stream.advance(start_s + len(MOTION) / 1e3)
    return stream.read(len(MOTION)), stream.playout.counters


@pytest.mark.parametrize("start_s", [0.0, 1.8e9])
@pytest.mark.parametrize("method", ["default", "linear"])
def test_prediction_compensates_jitter_reordering_and_loss(method, start_s):
    rng = np.random.default_rng(0)
    arrivals_s = np.arange(len(MOTION)) / 1e3 + rng.uniform(0.003, 0.012, len(MOTION))
    arrivals_s[rng.random(len(MOTION)) < 0.1] = np.inf
    (y, counters), (held, _) = (
        run_playout(arrivals_s, method, start_s),
        run_playout(arrivals_s, "hold", start_s),
    )
    assert np.mean((y - MOTION)[20:] ** 2) < np.mean((held - MOTION)[20:] ** 2) / 10
    assert counters.late > 0
    assert counters.used + counters.late == pytest.approx(np.isfinite(arrivals_s).sum(), abs=12)
    assert counters.used + counters.missing == pytest.approx(len(MOTION), abs=12)


def test_output_is_bounded_during_outage_and_recovers():
    arrivals_s = np.arange(len(MOTION)) / 1e3 + 0.005
    arrivals_s[2000:4000] = np.inf
    y, _ = run_playout(arrivals_s)
    assert np.ptp(y[2065:4004], axis=0).max() == 0
    assert np.abs(y[3000] - MOTION[1999]).max() < 64 * np.abs(np.diff(MOTION, axis=0)).max()
    assert np.abs(y - MOTION)[4100:].max() < 5e-4


def test_output_is_extrapolated_to_fractional_sample_times():
    playout = Playout(1, method="linear")
    for index in (3, 1, 0, 2, 9, 4, 5, 6, 7, 8, 8, 500):
        playout.push(index / 1e3, 2.0 * index)
    assert playout.pull(0.0145) == pytest.approx(29)
    assert playout.pull(0.4) == pytest.approx(2 * (9 + 64))
    assert (playout.counters.used, playout.counters.late) == (10, 1)


def test_playout_resynchronizes_after_backward_clock_step():
    playout = Playout(1, method="hold")
    for time_s, value in ((100.0, 1), (5.0, 2)):
        playout.push(time_s, value)
        assert playout.pull(time_s) == value


def test_invalid_samples_are_rejected_and_nan_values_held():
    playout = Playout(2, method="hold")
    for time_s, values in ((np.nan, [1, 2]), (0.0, [1, 2, 3])):
        with pytest.raises(ValueError, match="finite time and 2 values"):
            playout.push(time_s, values)
    with pytest.raises(ValueError, match="16 bytes"):
        SteadyStream(playout).receive(0.0, b"short")
    playout.push(0.0, [1, 2])
    playout.push(0.001, [np.nan, 3])
    assert playout.pull(0.001).tolist() == [1, 3]


@pytest.mark.parametrize("method", ["default", "guarded", "rmlp"])
def test_output_at_each_horizon_matches_a_separate_predictor(method):
    x = MOTION[:1500].copy()
    x[700:720] = x[-1, 1] = np.nan
    playout = Playout(3, 1024, method, reach_ms=62.5, synchronized=True)
    for index, sample in enumerate(x):
        playout.push(index / 1024, sample)
    for horizon in (1, 2, 8, 64):
        expected = make_predictor(method, 3, horizon).process(x)[-1]
        assert playout.pull((len(x) - 1 + horizon) / 1024) == pytest.approx(expected, abs=1e-15)
