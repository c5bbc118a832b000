# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

from agilephy import ris
from agilephy.ris.blind_search.controller import BurstMeasurement, SearchController


@pytest.mark.parametrize(("latency_s", "patterns_per_s"), [(0.01, 1000), (0.001, 100)])
def test_next_pattern_waits_for_latency_and_update_rate(latency_s, patterns_per_s):
    surface = ris.make_surface("8x8")
    controller = SearchController(surface, latency_s=latency_s, patterns_per_s=patterns_per_s)
    controller.add_measurement(BurstMeasurement(1.0, 36, 0.5, 0.01, 1000))
    assert not controller.is_ready(1.009)
    assert controller.is_ready(1.011)


def run_controller(get_channel, burst_count, seed):
    """Return the loss in dB at each burst. ``get_channel(index)`` gives its number and gain."""
    surface, receiver = ris.make_surface("8x8"), ris.Direction(25, 40)
    best_db = surface.gain_db(ris.Steerer(surface).steer_to(receiver), receiver)
    controller, rng, losses_db = (
        SearchController(surface, seed=seed),
        np.random.default_rng(seed),
        [],
    )
    for index in range(burst_count):
        losses_db.append(best_db - surface.gain_db(controller.pattern, receiver))
        channel, gain = get_channel(index)
        power = gain * 10 ** (-losses_db[-1] / 10)
        std = BurstMeasurement(index, channel, power, 1, 1000).power_std
        controller.add_measurement(
            BurstMeasurement(index, channel, rng.normal(power, std), 1, 1000)
        )
    return np.array(losses_db)


@pytest.mark.parametrize("seed", range(3))
def test_search_converges_on_alternating_channels_of_unknown_gain(seed):
    channels = [(36, 1e-3), (40, 1e2), (44, 1e4)]
    assert np.median(run_controller(lambda index: channels[index % 3], 450, seed)[-50:]) < 0.5


def test_line_of_sight_pattern_is_kept_when_the_link_changes_channel():
    losses_db = run_controller(lambda index: (36, 1e4) if index < 200 else (40, 1e2), 400, 0)
    assert losses_db[150:].max() < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_search_converges_on_a_fading_channel(seed):
    rng = np.random.default_rng(seed)
    cycles = np.outer(np.arange(900), 0.03 * np.cos(rng.uniform(0, np.pi, 16))) + rng.random(16)
    gains = 50 * abs(np.exp(2j * np.pi * cycles).sum(axis=1)) ** 2
    assert np.median(run_controller(lambda index: (36, gains[index]), 900, seed)[-200:]) < 1
