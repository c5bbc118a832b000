# SPDX-License-Identifier: GPL-3.0-or-later
"""Several links on one medium, and the agreement of its two levels."""

import itertools
import random

import numpy as np
import pytest

from agilephy import air, link
from agilephy.bandit import make_policy
from agilephy.link.adaptation.rates import list_rates
from agilephy.link.sim.medium import Medium, Transmission
from agilephy.link.sim.phy.frame_level import FramePhy
from agilephy.link.sim.phy.sample_level import SamplePhy
from agilephy.util.target import Target
from agilephy.wifi import mac

LEVELS = "samples", "frames"
RATES = {rate.mbps: rate for rate in list_rates("vht")}


def make_scenario(channel_count=1, conditions=(), **keys):
    channels = [
        {"number": 36 + 4 * index, "snr_db": 30, **dict(conditions)}
        for index in range(channel_count)
    ]
    return air.make_scenario({"seconds": 0.2, "channel": channels, **keys})


def send_ppdu(medium, node, start_s, rate_mbps, duration_s):
    rate, rng = RATES[rate_mbps], random.Random(start_s)
    mpdus = tuple(
        mac.build_qos_data_frame(rng.randbytes(octets - mac.QOS_OVERHEAD_OCTETS), 0)
        for octets in rate.plan_mpdus(duration_s)
    )
    command = link.Transmit(start_s, rate.parameters, mpdus)
    medium.schedule_ppdu(ppdu := Transmission(start_s, command.end_s, 0, node, command))
    return ppdu


def list_decoded_indices(medium, level, ppdu):
    """Return the indices of the MPDUs of ``ppdu`` that the first link's follower decodes."""
    medium.advance(ppdu.end_s)
    phy = (
        SamplePhy(medium, 1, Target.parse("host"))
        if level == "samples"
        else FramePhy(medium, 1, round(1e6 * ppdu.start_s))
    )
    psdus = [frame.psdu for frame, _ in phy.receive_ppdus([ppdu]) if frame.fcs_ok]
    return [index for index, mpdu in enumerate(ppdu.command.mpdus) if mpdu in psdus]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("gain_db", "offset_s", "expected_indices"),
    [
        (0, -100e-6, []),  # The preamble is lost.
        (0, 420e-6, [0, 2, 3, 4]),  # Only the second MPDU is hit.
        (-17, 420e-6, [0, 2, 3, 4]),  # MCS 8 needs 20 dB.
        (-24, 420e-6, [0, 1, 2, 3, 4]),
        (20, 1700e-6, [0, 1, 2, 3, 4]),  # No overlap.
    ],
)
def test_collision_destroys_the_mpdus_that_it_overlaps(level, gain_db, offset_s, expected_indices):
    path = {"between": ["leader2", "follower1"], "gain_db": gain_db}
    medium = Medium(make_scenario(links=2, path=[path]))
    ppdu = send_ppdu(medium, 0, 1, 78, 1.6e-3)
    send_ppdu(medium, 2, 1 + offset_s, 24, 200e-6)
    assert list_decoded_indices(medium, level, ppdu) == expected_indices


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("sender_count", "expected_indices"), [(1, [0]), (3, [])])
def test_interference_powers_add(level, sender_count, expected_indices):
    paths = [{"between": ["link1", f"link{number}"], "gain_db": -10} for number in (2, 3, 4)]
    medium = Medium(make_scenario(links=4, path=paths))
    ppdu = send_ppdu(medium, 0, 1, 24, 500e-6)  # It needs 7.6 dB.
    for index in range(1, sender_count + 1):
        send_ppdu(medium, 2 * index, 1 - index * 43e-6, 26, 900e-6)
    assert list_decoded_indices(medium, level, ppdu) == expected_indices


@pytest.mark.parametrize(
    ("snr_db", "spread_ns", "doppler_hz", "rate_mbps"),
    [
        (10, 0, 50, 19.5),
        (12, 100, 20, 26),
        (25, 50, 200, 52),
        (25, 100, 500, 26),
        (25, 400, 20, 39),
    ],
)
def test_levels_agree_on_the_loss_in_fading(snr_db, spread_ns, doppler_hz, rate_mbps):
    conditions = {"snr_db": snr_db, "delay_spread_ns": spread_ns, "doppler_hz": doppler_hz}
    medium = Medium(make_scenario(1, conditions, seed=77))
    ppdus = [send_ppdu(medium, 0, 0.31 * step, rate_mbps, 700e-6) for step in range(1, 151)]
    mpdu_count = sum(len(ppdu.command.mpdus) for ppdu in ppdus)
    samples, frames = (
        sum(len(list_decoded_indices(medium, level, ppdu)) for ppdu in ppdus) / mpdu_count
        for level in LEVELS
    )
    assert 0.2 < samples < 0.97
    assert frames == pytest.approx(samples, abs=0.1)


@pytest.mark.parametrize("level", LEVELS)
def test_links_on_one_channel_share_it_unless_they_are_out_of_range(level):
    alone_mbps = link.simulate(make_scenario(), level=level).goodput_mbps
    shared = link.simulate(make_scenario(links=2), level=level)
    assert 0 < shared.goodput_mbps < 1.05 * alone_mbps
    assert sum(
        each.leader["foreign_frames"] + each.follower["foreign_frames"] for each in shared.links
    )
    path = {"between": ["link1", "link2"], "gain_db": -80}
    isolated = link.simulate(make_scenario(links=2, path=[path]), level=level)
    assert [each.goodput_mbps for each in isolated.links] == pytest.approx([alone_mbps] * 2, 0.1)
    assert isolated.goodput_mbps == sum(each.goodput_mbps for each in isolated.links)
    assert isolated.jain_index > 0.99


def test_sixteen_links_have_their_own_slot_phase_session_and_fading():
    scenario = make_scenario(16, {"doppler_hz": 10}, links=16)
    simulation = link.Simulation(scenario, [], [], "frames", [link.LinkSetup([])] * 15)
    simulation.run_until(0.07)
    leaders = [each.leader.endpoint for each in simulation.links]
    assert len({round(leader.clock.origin_s % leader.clock.slot_s, 7) for leader in leaders}) == 16
    assert len({leader.session.local_id for leader in leaders}) == 16
    period, times_s = simulation.air.get_period(0, 0), np.arange(2000) * 0.1
    paths = [air.band.get_path_index(*nodes) for nodes in itertools.combinations(range(4), 2)]
    gains = [period.get_fading(path).compute_response(times_s)[:, 0] for path in paths]
    assert np.abs(np.corrcoef(gains) - np.eye(6)).max() < 0.3


def test_each_link_delivers_exactly_once_across_restarts():
    restarts = [{"at_s": 0.2, "end": "leader", "link": 2}]
    scenario = make_scenario(3, links=3, seconds=0.6, feedback_loss=0.2, restart=restarts)
    audits = [link.Audit() for _ in range(3)]
    setups = [link.LinkSetup([link.Saturate()], [audit]) for audit in audits[1:]]
    result = link.simulate(scenario, None, audits[:1], level="frames", other_links=setups)
    assert [audit.faults for audit in audits] == [0, 0, 0]
    assert min(audit.packets for audit in audits) > 0
    assert [each.follower["restarts"] for each in result.links] == [0, 1, 0]


def test_oracle_assigns_different_channels_and_avoids_a_jammer():
    jammer = {"type": "constant", "channel": 36}
    scenario = make_scenario(3, links=2, seconds=0.4, jammer=[jammer])
    result = link.simulate(scenario, level="frames", policy="oracle")
    most_used = [max(each.slots, key=lambda entry: entry["slots"]) for each in result.links]
    assert {entry["channel"] for entry in most_used} == {40, 44}


def test_links_do_not_share_a_policy_object():
    with pytest.raises(ValueError, match="link 2 would share the policy object of link 1"):
        link.simulate(make_scenario(2, links=2), policy=make_policy("ucb", 2))
