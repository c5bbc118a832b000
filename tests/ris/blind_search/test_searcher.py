# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from agilephy import ris
from agilephy.ris.blind_search.evaluation import (
    NoisyMeter,
    delay_readings,
    make_rayleigh_meter,
    search_greedy,
)


def compute_losses_db(trial_count, direct=0, lag=0):
    meters = [make_rayleigh_meter(256, seed, direct) for seed in range(trial_count)]
    return [
        meter.compute_loss_db(ris.search(delay_readings(meter, lag), 256, 2, 1024, s))
        for s, meter in enumerate(meters)
    ]


@pytest.mark.parametrize("trial_count", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_loss_is_small_after_1024_noisy_readings(trial_count):
    median_db, tail_db = np.percentile(compute_losses_db(trial_count), [50, 95])
    assert median_db < 0.3
    assert tail_db < 1.5


def test_greedy_baseline_has_large_loss():
    meters = [make_rayleigh_meter(256, seed) for seed in range(9)]
    assert (
        np.median([meter.compute_loss_db(search_greedy(meter, 256, 1024, 0)) for meter in meters])
        > 4
    )


@pytest.mark.parametrize(("direct", "lag"), [(1, 0), (0, 1), (0.5j, 2)])
def test_search_handles_direct_path_and_lag(direct, lag):
    losses = compute_losses_db(5, direct, lag)
    assert np.median(losses) < 0.3
    assert max(losses) < 1.5


def test_search_handles_high_noise_floor():
    def compute_loss_db(seed):
        meter = make_rayleigh_meter(64, seed)
        return meter.compute_loss_db(ris.search(lambda pattern: 20 + meter(pattern), 64, seed=seed))

    assert np.median([compute_loss_db(seed) for seed in range(11)]) < 0.5


@pytest.mark.parametrize(
    "states", [(0.9, 0.5j), (1, -0.5 + 0.8j, -0.4 - 0.7j), (1, -1, 1j, -1j), (1, 0.7j, -0.5j, -0.8)]
)
def test_unknown_states_are_estimated(states):
    cascade = np.random.default_rng(0).standard_normal(96).view(complex) * 1e-6
    meter = NoisyMeter(cascade, states, seed=1)
    assert meter.compute_loss_db(ris.search(meter, 48, len(states), 400, seed=2)) < 0.5


@pytest.mark.parametrize("lag", [None, 2])
@pytest.mark.parametrize("budget", [1, 2, 3, 7, 31, 32, 33, 100])
def test_reading_count_is_within_budget(budget, lag):
    meter, measured_patterns = make_rayleigh_meter(12, 0), []
    measure = delay_readings(lambda p: (measured_patterns.append(p), meter(p))[1], lag or 0)
    pattern = ris.search(measure, 12, 2, budget, 0, lag=lag)
    assert 0 < len(measured_patterns) <= budget
    assert np.isin([*measured_patterns, pattern], (0, 1)).all()


def test_seeded_search_is_independent_of_thread_count():
    def record_probes(threads):
        meter, measured_patterns = make_rayleigh_meter(256, 0), []
        with threadpool_limits(threads):
            ris.search(
                lambda pattern: (measured_patterns.append(pattern), meter(pattern))[1], 256, seed=5
            )
        return measured_patterns

    assert np.array_equal(record_probes(1), record_probes(2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("power", [0.0, 3.0])
def test_constant_readings_are_reported_after_one_attempt(power):
    with pytest.raises(ris.NoInformationError, match=r"^256 readings"):
        ris.search(lambda pattern: power, 8, 4, seed=0)


@pytest.mark.parametrize(("budget", "seed"), [(None, 0), (64, 1), (256, 2), (1000, 3)])
def test_pure_noise_is_reported(budget, seed):
    rng = np.random.default_rng(seed)
    with pytest.raises(ris.NoInformationError):
        ris.search(lambda pattern: rng.exponential(), 64, budget=budget, seed=seed)


def make_line_of_sight_meter(name, snr_db, seed):
    cascade, _ = ris.make_surface(name).compute_channel(ris.Direction(20, 30))
    return NoisyMeter(cascade, snr_db=snr_db, seed=seed + 1), len(cascade)


@pytest.mark.parametrize(
    ("name", "snr_db", "lag", "seed_count"),
    [("8x8", 0, 0, 12), ("4x6", -5, 0, 3), ("12x12", 3, 0, 2), ("8x8", 0, 2, 3)],
)
def test_default_budget_grows_with_noise(name, snr_db, lag, seed_count):
    for seed in range(seed_count):
        meter, n_cells = make_line_of_sight_meter(name, snr_db, seed)
        assert meter.compute_loss_db(ris.search(delay_readings(meter, lag), n_cells, seed=seed)) < 4


def test_tracker_reports_noise_and_then_acquires_signal():
    (meter, _), rng = make_line_of_sight_meter("8x8", 20, 0), np.random.default_rng(0)
    searcher = ris.Searcher(64, seed=0, follow=(8, 8))
    for _ in range(700):
        searcher.tell(rng.exponential())
    assert (searcher.quality, searcher.phase) == ("no-information", "searching")
    for _ in range(500):
        searcher.tell(meter(searcher.pattern))
    assert searcher.quality == "good"
    assert meter.compute_loss_db(searcher.pattern) < 2


@pytest.mark.parametrize(
    ("power", "n_cells", "budget", "expected_message"),
    [(np.nan, 4, 99, "nan"), (-60, 4, 99, "decibels"), (1, 0, 9, "cells"), (1, 4, 0, "budget")],
)
def test_invalid_input_is_rejected(power, n_cells, budget, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        ris.search(lambda pattern: power, n_cells, budget=budget)


def test_blockage_restarts_search():
    before, after = make_rayleigh_meter(64, 0, direct=10), make_rayleigh_meter(64, 0)
    searcher = ris.Searcher(64, budget=512, seed=0)
    while not searcher.done:
        searcher.tell((before if searcher.readings < 70 else after)(searcher.pattern))
    assert (searcher.searches, searcher.readings) == (2, 512)
    assert after.compute_loss_db(searcher.pattern) < 0.5


@pytest.mark.parametrize(
    ("source", "readings"),
    [(ris.Direction(20, 180), 100), (ris.Position(0.1, 0.05, 0.15), 1100)],
    ids=["a line of sight", "a near source"],
)
def test_tracks_moving_receiver_and_recovers_from_jump(source, readings):
    surface, rng = ris.make_surface("opensourceris"), np.random.default_rng(0)
    steerer, searcher = ris.Steerer(surface, source), ris.Searcher(256, seed=0, follow=(16, 16))

    def compute_losses_db(receivers):
        for receiver in receivers:
            field = surface.compute_field(searcher.pattern, receiver, source)
            searcher.tell((100 + abs(field) ** 2) * 10 ** rng.normal(0, 0.01))
            yield surface.gain_db(steerer.steer_to(receiver), receiver, source) - 20 * np.log10(
                abs(field)
            )

    assert list(compute_losses_db([ris.Direction(25, 30)] * readings))[-1] < 1
    tracking_losses_db = list(
        compute_losses_db(ris.Direction(*pair) for pair in np.linspace((25, 30), (50, 60), 800))
    )
    assert searcher.searches == 1
    assert np.mean(tracking_losses_db) < 1
    assert np.mean(list(compute_losses_db([ris.Direction(40, -60)] * (readings + 150)))[-30:]) < 1


def test_direct_path_blockage_does_not_restart_search():
    surface, receiver = ris.make_surface("opensourceris"), ris.Direction(35, 25)
    searcher = ris.Searcher(256, seed=0, follow=(16, 16))
    for direct in [200] * 200 + [0] * 300:
        searcher.tell(abs(direct + surface.compute_field(searcher.pattern, receiver)) ** 2)
    assert (searcher.searches, searcher.phase) == (1, "holding")


def test_outlier_is_not_detected_as_plane_wave():
    for seed in range(20):
        meter, searcher = (
            make_rayleigh_meter(256, seed),
            ris.Searcher(256, seed=seed, follow=(16, 16)),
        )
        for count in range(150):
            searcher.tell(1e4 if count == 55 else meter(searcher.pattern))
        assert searcher.phase == "searching"


@pytest.mark.slow
def test_tracker_acquires_and_holds_a_beam_at_low_snr():
    cascade, _ = ris.make_surface("8x8").compute_channel(ris.Direction(20, 30))
    meter = NoisyMeter(cascade, snr_db=-5, seed=4)
    searcher, losses_db = ris.Searcher(64, seed=3, follow=(8, 8)), []
    for _ in range(24_000):
        searcher.tell(meter(searcher.pattern))
        if searcher.held_pattern is not None:
            losses_db.append(meter.compute_loss_db(searcher.held_pattern))
    assert len(losses_db) > 8000
    assert np.percentile(losses_db, 95) < 2.5
