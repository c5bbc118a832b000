# SPDX-License-Identifier: GPL-3.0-or-later
"""The link on the Wi-Fi cores in Verilator: HT goodput and listen before talk."""

import pytest

from agilephy import link
from agilephy.link.sim.medium import Medium
from support.scenarios import make_static_scenario

pytestmark = pytest.mark.slow

# The turnaround, the zeros before a frame and the energy detector's latency. Stations that start
# closer together collide, as they do within one slot of the DCF.
BLIND_TIME_S = 12e-6


def test_clean_channel_carries_50_mbps_after_joining():
    delivered = []
    watch = link.Watch(link.Delivered, delivered.append)
    result = link.simulate(
        make_static_scenario(30, seconds=0.1), follower=[watch], target="verilator"
    )
    assert result.phy == "ht-bcc"
    start_s, end_s = 0.05, 0.09  # Ten slots.
    octets = sum(len(event.payload) for event in delivered if start_s <= event.time_s < end_s)
    assert 8e-6 * octets / (end_s - start_s) >= 50


@pytest.mark.parametrize(
    ("target", "channel_count", "has_carrier_sense"),
    [("verilator", 1, True), ("verilator", 2, True), ("host", 1, False)],
)
def test_cores_start_no_frame_during_neighbor_frame(
    monkeypatch, target, channel_count, has_carrier_sense
):
    ppdus, start_ppdu = [], Medium._start_ppdu

    def record_ppdu(medium, ppdu):
        ppdus.append(ppdu)
        start_ppdu(medium, ppdu)

    monkeypatch.setattr(Medium, "_start_ppdu", record_ppdu)
    networks = [
        {"channel": 36 + 4 * index, "stations": 2, "offered_mbps": 8, "rate_mbps": 24}
        for index in range(channel_count)
    ]
    scenario = make_static_scenario(*[30] * channel_count, seconds=0.06, wifi_network=networks)
    link.simulate(scenario, target=target)
    own_ppdus = [ppdu for ppdu in ppdus if ppdu.node < 2]
    overlapping_ppdus = [
        ppdu
        for ppdu in own_ppdus
        if any(n >= 2 and start_s < ppdu.start_s - BLIND_TIME_S for start_s, _, n in ppdu.overlaps)
    ]
    assert len(own_ppdus) >= 10
    assert bool(overlapping_ppdus) != has_carrier_sense
