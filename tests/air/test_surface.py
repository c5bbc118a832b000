# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

from agilephy import air, ris, wifi
from agilephy.air.surface_config import SurfaceConfig
from agilephy.ris.blind_search.csi import CsiAligner

SCENARIO = {"channel": [{"number": 36, "snr_db": 60}], "surface": {"name": "8x8", "peak_db": -3}}


class RecordingController:
    def __init__(self, pattern):
        self.pattern, self.bursts = pattern, []

    def is_ready(self, time_s):
        return time_s >= 1

    def add_measurement(self, burst):
        self.bursts.append(burst)


@pytest.mark.parametrize("level", ["samples", "frames"])
def test_controller_sets_pattern_when_ready_and_measures_only_forward_bursts(level):
    model = air.Air(air.make_scenario(SCENARIO))
    controller = RecordingController(np.arange(64, dtype=np.uint8) % 2)
    model.surface.controller = controller

    def transmit(time_s, is_forward):
        if level == "samples":
            model.propagate_samples(0, time_s, np.ones(10_000, np.complex64), is_forward)
        else:
            model.compute_subcarrier_gains(0, time_s, is_forward)

    transmit(0.5, is_forward=True)
    assert not model.surface.pattern.any()
    transmit(1.0, is_forward=False)
    np.testing.assert_array_equal(model.surface.pattern, controller.pattern)
    assert [burst.time_s for burst in controller.bursts] == [0.5]
    transmit(1.5, is_forward=True)
    expected_power = abs(model.surface.latest_gain) ** 2
    assert controller.bursts[1].signal_power == pytest.approx(expected_power, rel=0.05)


def test_set_pattern_detaches_controller():
    model = air.Air(air.make_scenario(SCENARIO))
    model.surface.controller = RecordingController(np.ones(64, np.uint8))
    model.surface.set_pattern(bytes(64))
    model.compute_subcarrier_gains(0, 2.0)
    assert not model.surface.pattern.any()


def make_air(numbers=(108,), **surface):
    channels = [{"number": number, "snr_db": 60} for number in numbers]
    settings = {"frequency_ghz": 5.54, "direct_db": -200} | surface
    return air.Air(air.make_scenario({"channel": channels, "surface": settings}))


def test_multipath_response_is_the_same_at_both_levels_and_in_the_receivers_csi():
    model = make_air(delay_spread_ns=80)
    model.surface.controller = controller = RecordingController(np.arange(256) % 3 % 2)
    gains = model.compute_subcarrier_gains(0, 1.0, is_forward=True)
    model.propagate_samples(0, 1.0, np.pad(wifi.transmit(bytes(100), 6), 100))
    assert gains.max() > 10 * gains.min()
    modelled, received = (burst.get_csi() for burst in controller.bursts)
    aligned = CsiAligner(52).align(received[None], modelled)[0]
    np.testing.assert_allclose(abs(received) ** 2, gains, atol=0.05 * gains.mean())
    assert np.linalg.norm(aligned - modelled) < 0.05 * np.linalg.norm(modelled)


def test_multipath_pattern_holds_only_for_its_channel():
    model = make_air((108, 120), delay_spread_ns=80, steering="exact", peak_db=-3)
    assert model.compute_subcarrier_gains(0, 0).mean() == pytest.approx(0.45, abs=0.055)
    pattern, best_power = model.surface.pattern, model.compute_subcarrier_gains(1, 0).mean()
    model.surface.set_pattern(pattern)
    assert model.compute_subcarrier_gains(1, 0).mean() < best_power / 2


def test_each_channel_has_the_states_of_its_frequency():
    model = make_air((108, 36), steering="exact")
    powers = [model.compute_subcarrier_gains(index, 0).mean() for index in range(2)]
    surfaces = [ris.make_surface("opensourceris", hz) for hz in (5.54e9, 5.18e9)]
    gains_db = [x.gain_db(ris.Steerer(x).steer(30, 0), ris.Direction(30, 0)) for x in surfaces]
    assert 10 * np.log10(powers[1] / powers[0]) == pytest.approx(np.diff(gains_db)[0], abs=0.01)
    assert powers[1] < 0.95 * powers[0]


@pytest.mark.parametrize(
    ("settings", "channel"),
    [({}, 6), ({}, 200), ({"frequency_ghz": 28, "name": "paper"}, 36)],
)
def test_channel_outside_the_surfaces_band_uses_the_surfaces_frequency(settings, channel):
    config = SurfaceConfig(**settings)
    assert config.build_channel_surface(channel) == config.build_surface()


def test_set_blocked_overrides_the_scenario():
    model = make_air(blocked_at_s=1, peak_db=-60)
    for is_blocked, time_s, expected_gain in ((True, 0, 0), (False, 2, 1), (None, 2, 0)):
        model.surface.set_blocked(is_blocked)
        model.compute_subcarrier_gains(0, time_s)
        assert model.surface.latest_gain == pytest.approx(expected_gain, abs=0.01)
