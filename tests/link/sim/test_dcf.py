# SPDX-License-Identifier: GPL-3.0-or-later
"""The Wi-Fi neighbours, against Bianchi's model and the timing of IEEE 802.11-2020."""

import pytest
from scipy.optimize import brentq

from agilephy import air, link
from agilephy.link.sim.dcf import WifiNetwork
from agilephy.link.sim.medium import Medium

# In microseconds: a 1536-octet frame at 54 Mb/s, and an Ack at 24 Mb/s.
SLOT, SIFS, DIFS, DATA, ACK = 9, 16, 34, 248, 28
CHANNEL = [{"number": 36, "snr_db": 25}]


def compute_bianchi_mbps(station_count, window=16, stage_count=6):
    """Return equation 13 of Bianchi (IEEE JSAC 18(3), 2000), with an EIFS after a collision."""

    def compute_tau(p):
        return 2 / (1 + window + p * window * sum((2 * p) ** i for i in range(stage_count)))

    tau = compute_tau(brentq(lambda p: 1 - (1 - compute_tau(p)) ** (station_count - 1) - p, 0, 1))
    idle = (1 - tau) ** station_count
    success = station_count * tau * (1 - tau) ** (station_count - 1)
    return success * 12_000 / (idle * SLOT + (1 - idle) * (DATA + SIFS + ACK + DIFS))


def measure_goodputs_mbps(*networks, seconds=1, **keys):
    """Run the networks without any link."""
    tables = [{"channel": 36, **network} for network in networks]
    scenario = air.make_scenario({"channel": CHANNEL, "wifi_network": tables, **keys})
    medium = Medium(scenario)
    medium.contenders += (
        WifiNetwork(config, medium, node, seed=node)
        for node, config in enumerate(scenario.wifi_network, 2)
    )
    medium.advance(seconds)
    return [network.packet_count * 12e-3 / seconds for network in medium.contenders]


@pytest.mark.parametrize("station_count", [1, 2, 5, 10, 20])
def test_saturation_goodput_matches_bianchi(station_count):
    (goodput_mbps,) = measure_goodputs_mbps({"stations": station_count})
    assert goodput_mbps == pytest.approx(compute_bianchi_mbps(station_count), rel=0.05)


def test_networks_on_one_channel_contend_as_one():
    goodputs_mbps = measure_goodputs_mbps({"stations": 3}, {"stations": 3})
    assert sum(goodputs_mbps) == pytest.approx(compute_bianchi_mbps(6), rel=0.05)
    assert min(goodputs_mbps) > 0.4 * sum(goodputs_mbps)


def test_offered_load_is_carried_while_the_network_is_on():
    network = {"stations": 3, "offered_mbps": 12, "start_s": 0.5, "stop_s": 1.5}
    assert measure_goodputs_mbps(network, seconds=2) == pytest.approx([6], rel=0.1)


def test_jammer_destroys_frames():
    assert measure_goodputs_mbps({}, seconds=0.1, jammer=[{"type": "constant"}]) == [0]


def test_network_defers_to_bursts_and_collides_with_those_that_start_later():
    scenario = air.make_scenario({"channel": CHANNEL, "wifi_network": [{"channel": 36}]})
    simulation = link.Simulation(scenario, [link.RealtimeSource([bytes(999)] * 99)], [], "frames")
    ppdus = []
    for step in range(100):
        simulation.run_until((step + 1) * 1e-3)
        ppdus += simulation.medium.list_ended(0, step * 1e-3, simulation.time_s)
    lags_s = [
        first_s - ppdu.start_s
        for ppdu in ppdus
        if ppdu.node == 2 and ppdu.command.rate == 54
        for first_s, _, _ in ppdu.overlaps
    ]
    assert len(lags_s) > 10
    assert min(lags_s) > -4e-6  # The CCA time.
    (neighbor,) = simulation.get_result().neighbors
    assert neighbor.failed_attempts > 10 < neighbor.packets_delivered
    assert neighbor.airtime == pytest.approx(
        neighbor.packets_delivered * (DIFS + DATA + SIFS + ACK) * 1e-6 / 0.1
    )
