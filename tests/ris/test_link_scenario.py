# SPDX-License-Identifier: GPL-3.0-or-later
"""A surface in a simulated link."""

import numpy as np
import pytest

from agilephy import air, link
from support.paths import EXAMPLES

SCENARIO_PATH = EXAMPLES / "ris_blocked.toml"


@pytest.mark.parametrize("level", ["samples", "frames"])
def test_search_restores_blocked_link(level):
    scenario = air.load_scenario(SCENARIO_PATH).override(
        {"seconds": 3, "surface.blocked_at_s": 0, "surface.move_s": [1.5, 4.5]}
    )
    unsteered = link.simulate(scenario.override({"surface.steering": "none"}), level=level)
    assert unsteered.packets_delivered == 0
    simulation = link.Simulation(scenario, [link.Saturate()], [], level=level)
    simulation.run_until(2.5)
    bytes_before = simulation.get_result().bytes_delivered
    simulation.run_until(3)
    assert (simulation.get_result().bytes_delivered - bytes_before) * 8 / 0.5 > 20e6


@pytest.mark.parametrize("level", [pytest.param("samples", marks=pytest.mark.slow), "frames"])
def test_search_in_multipath_reaches_the_goodput_of_the_true_channels_pattern(level):
    scenario = air.load_scenario(EXAMPLES / "ris_multipath.toml").override(
        {"surface.name": "10x10"}
    )
    goodputs = {}
    for steering, start_s in (("search", 4), ("exact", 0.5), ("none", 0.5)):
        steered = scenario.override({"surface.steering": steering})
        simulation = link.Simulation(steered, [link.Saturate()], [], level=level)
        simulation.run_until(start_s)
        bytes_before = simulation.get_result().bytes_delivered
        simulation.run_until(start_s + 0.4)
        goodputs[steering] = simulation.get_result().bytes_delivered - bytes_before
    assert goodputs["search"] > 0.9 * goodputs["exact"] > 2 * goodputs["none"]


def test_search_ignores_jammed_and_busy_channels():
    channels = [{"snr_db": -10}, {"snr_db": 22, "busy": 0.5}, {"snr_db": 22, "doppler_hz": 5}]
    settings = {
        "channel": [channel | {"number": 100 + 4 * index} for index, channel in enumerate(channels)]
    }
    scenario = air.make_scenario(settings | {"surface": {"receiver": [35, 25]}})
    simulation = link.Simulation(scenario, [link.Saturate()], [], level="frames")
    simulation.run_until(4)
    assert 20 * np.log10(abs(simulation.air.surface.latest_gain)) > -1.5


def test_invalid_scenario_surface_is_rejected():
    with pytest.raises(ValueError, match="surface: theta must be"):
        air.load_scenario(SCENARIO_PATH).override({"surface.receiver": [120, 0]})
