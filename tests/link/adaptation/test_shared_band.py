# SPDX-License-Identifier: GPL-3.0-or-later
"""The default policy beside its baselines, other links, Wi-Fi networks and a follower jammer."""

import pytest

from agilephy import link
from agilephy.experiments import shared_band
from agilephy.experiments.link_scenarios import make_changing_scenario
from agilephy.experiments.shared_band import make_static_scenario

SEED = 700


def simulate_with_records(scenario, **options):
    records = []
    apps = [link.Saturate(), link.Watch(link.SlotRecord, records.append)]
    return link.simulate(scenario, apps, level="frames", **options), records


def test_default_rate_control_beats_baselines_in_slow_fading():
    ratios = shared_band.compare_rate_controls(SEED, 2, baselines=("minstrel-ht", "thompson"))
    over_minstrel, over_thompson = ratios.values()
    assert over_minstrel >= 1.25
    assert over_thompson >= 1.1


@pytest.mark.slow
def test_four_links_settle_on_best_channels_within_two_seconds():
    assert min(shared_band.compare_channel_assignment(SEED).values()) >= 0.9


@pytest.mark.parametrize("key", [None, bytes(range(32))], ids=["open", "keyed"])
def test_two_links_share_one_channel_by_time(key):
    scenario = make_static_scenario([25], SEED, 0.8)
    single, shared = (
        link.simulate(scenario.override({"links": count}), level="frames", key=key)
        for count in (1, 2)
    )
    assert shared.goodput_mbps >= 0.6 * single.goodput_mbps
    assert shared.jain_index >= 0.9


@pytest.mark.slow
def test_three_links_share_one_channel_at_sample_level():
    result = link.simulate(make_static_scenario([25], SEED, 1, links=3))
    assert min(entry.goodput_mbps for entry in result.links) > 10


@pytest.mark.slow
def test_sixteen_links_all_deliver():
    result = link.simulate(make_static_scenario([25] * 8, SEED, 1, links=16), level="frames")
    assert all(entry.packets_delivered for entry in result.links)


def test_wifi_neighbor_keeps_its_channel_or_its_share():
    goodput_ratio, airtime, own_ratio = shared_band.compare_wifi_coexistence(SEED, 1).values()
    assert goodput_ratio >= 0.9
    assert airtime >= 0.4
    assert own_ratio >= 0.2


def test_link_leaves_channel_on_which_wifi_network_starts():
    network = {"channel": 36, "stations": 2, "start_s": 0.3}
    scenario = make_static_scenario([28, 18], SEED, 0.7, wifi_network=[network])
    records = simulate_with_records(scenario)[1]
    assert {record.channel for record in records if 0.2 < record.time_s < 0.3} == {36}
    assert {record.channel for record in records if record.time_s > 0.45} == {40}


def test_link_takes_back_airtime_that_wifi_network_no_longer_needs():
    network = {"channel": 36, "stations": 2, "stop_s": 0.3}
    result, records = simulate_with_records(
        make_static_scenario([25], SEED, 1.2, wifi_network=[network])
    )
    assert sum(0.1 < record.time_s < 0.3 for record in records) <= 0.5 * 50
    assert sum(0.9 < record.time_s < 1.1 for record in records) == 50
    assert result.leader["searches"] == 0


def test_link_does_not_yield_to_noise():
    scenario = make_static_scenario([25], SEED, 0.5).override({"channel.busy": 0.2})
    slots = [record.slot for record in simulate_with_records(scenario)[1]]
    assert slots == list(range(len(slots)))


def test_link_hops_ahead_of_follower_jammer():
    over_unjammed, over_ucb = shared_band.compare_under_jammer(SEED, 1.5).values()
    assert over_unjammed >= 0.5
    assert over_ucb >= 2


@pytest.mark.slow
def test_lossy_channels_do_not_start_lasting_hopping():
    records = simulate_with_records(make_changing_scenario(2006, seconds=6.8))[1]
    assert {record.channel for record in records if record.time_s > 6.4} == {68}  # The best.


def test_hopping_is_random_and_ends_with_the_jammer():
    jammer = {"type": "follower", "power_db": 10, "reaction_ms": 30, "stop_s": 1}
    sequences = []
    for seed in (SEED, SEED + 1):
        scenario = make_static_scenario([25] * 6, seed, 1.7, jammer=[jammer])
        records = simulate_with_records(scenario)[1]
        sequences.append([record.channel for record in records if 0.5 < record.time_s < 1])
        assert len(set(sequences[-1])) >= 5
        assert len({record.channel for record in records if record.time_s > 1.5}) == 1
    assert sum(first == second for first, second in zip(*sequences, strict=False)) < 60
