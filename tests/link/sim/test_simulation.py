# SPDX-License-Identifier: GPL-3.0-or-later
"""End-to-end goodput, outage and reliability of the simulated link."""

import math
import random
import statistics

import numpy as np
import pytest

from agilephy import air, link
from agilephy.experiments.link_scenarios import make_changing_scenario, measure_outage_ms
from support.scenarios import make_static_scenario


@pytest.mark.parametrize(("phy", "expected_mbps"), [(None, 68), ("ht", 56), ("non-ht", 39)])
def test_clean_channel_goodput_is_deterministic(phy, expected_mbps):
    scenario = make_static_scenario(30, phy=phy)
    result = link.simulate(scenario)
    assert (result.goodput_mbps >= expected_mbps, result.phy) == (True, phy or "vht")
    short_scenario = scenario.override({"seconds": 0.1, "channel.snr_db": 15})
    assert link.simulate(short_scenario) == link.simulate(short_scenario)


@pytest.mark.parametrize(
    ("phy", "snr_db", "rate"),
    [
        *(("non-ht", *case) for case in [(1.2, 6), (6.6, 18), (13.5, 36), (22, 54)]),
        *(("vht", *case) for case in [(3, 13), (12.5, 39), (26, 86.7)]),
    ],
)
def test_selected_rate_matches_snr(phy, snr_db, rate):
    result = link.simulate(make_static_scenario(snr_db, seconds=0.3, phy=phy))
    assert max(result.slots, key=lambda entry: entry["slots"])["rate_mbps"] == rate


@pytest.mark.parametrize(
    "conditions",
    [
        {"delay_spread_ns": 300, "doppler_hz": 5},
        {"delay_spread_ns": 50, "doppler_hz": 200},
        {"busy": 0.3},
    ],
)
def test_vht_is_not_slower_where_snr_does_not_explain_losses(conditions):
    scenario = air.make_scenario(
        {"seconds": 1, "channel": [{"number": 36, "snr_db": 30, **conditions}]}
    )
    vht, non_ht = (link.simulate(scenario, phy=phy) for phy in ("vht", "non-ht"))
    assert vht.goodput_mbps >= non_ht.goodput_mbps > 5


def test_rate_control_avoids_rate_that_fails_at_high_snr():
    multipath_scenario = make_static_scenario(35, seconds=0.6).override(
        {"channel.delay_spread_ns": 450}
    )
    max_rate_result = link.simulate(multipath_scenario, rates=[54])
    assert link.simulate(multipath_scenario).goodput_mbps > max(2 * max_rate_result.goodput_mbps, 8)


def measure_share_of_oracle(scenario, level):
    default_result, oracle = (
        link.simulate(scenario, policy=p, level=level) for p in ("default", "oracle")
    )
    return default_result.goodput_mbps / oracle.goodput_mbps


@pytest.mark.parametrize("seed", [500, 501])
def test_goodput_reaches_90_percent_of_oracle(seed):
    assert measure_share_of_oracle(make_changing_scenario(seed, seconds=7), "frames") >= 0.9


@pytest.mark.slow
@pytest.mark.extended
def test_goodput_reaches_90_percent_of_oracle_at_sample_level():
    assert (
        statistics.mean(
            measure_share_of_oracle(make_changing_scenario(s), "samples") for s in range(502, 508)
        )
        >= 0.9
    )


def test_cold_start_finds_single_usable_channel_of_sixteen():
    scenario = make_static_scenario(*[-9] * 15, 30, seconds=0.5)
    assert link.simulate(scenario, level="frames").join_ms < 420


def test_probing_detects_improved_channel():
    scenario = make_static_scenario(
        14, 3, 3, 3, seconds=2, event=[{"at_s": 1, "channel": 44, "snr_db": 30}]
    )
    slots = []
    link.simulate(
        scenario, [link.Saturate(), link.Watch(link.SlotRecord, slots.append)], level="frames"
    )
    assert {slot.channel for slot in slots if slot.time_s > 1.4} == {44}


@pytest.mark.parametrize("usable_channel_count", [1, 7])
def test_outage_after_jamming_is_at_most_100_ms(usable_channel_count):
    worst_ms = max(measure_outage_ms(seed, "jam", usable_channel_count) for seed in range(8))
    assert 20 < max(worst_ms, measure_outage_ms(8, "jam", usable_channel_count, "samples")) <= 100


def test_lost_search_reply_does_not_add_a_search_cycle():
    assert max(measure_outage_ms(seed, "jam", 7, feedback_loss=0.5) for seed in range(20)) <= 135


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_link_resynchronizes_after_restart(role):
    assert max(measure_outage_ms(seed, role) for seed in range(4)) <= 400


def test_follower_keeps_sending_when_the_leader_restarts_after_an_hour():
    scenario = make_static_scenario(25, seconds=1, restart=[{"at_s": 0.4, "end": "leader"}])
    audit = link.Audit()
    simulation = link.Simulation(scenario, [audit], [link.Saturate()], "frames")
    leader, hour_slots = simulation.leader.endpoint, 900_000
    leader._next_slot = hour_slots
    leader.clock.set_origin(0.01 - hour_slots * leader.clock.slot_s)
    simulation.run_until(0.4)
    first_packet_count = audit.packets
    simulation.run_until(1)
    assert audit.packets > 2 * first_packet_count > 2000


@pytest.mark.parametrize(("policy", "reward"), [("ucb-t", "goodput"), ("thompson", "pilot-power")])
def test_bandit_with_paper_rates_selects_best_channel(policy, reward):
    result = link.simulate(
        make_static_scenario(6, 20, 12, seconds=2),
        policy=policy,
        reward=reward,
        rates=(12, 24),
        level="frames",
    )
    assert {entry["rate_mbps"] for entry in result.slots} == {12, 24}
    most_used = max(result.slots, key=lambda entry: entry["slots"])
    assert most_used["channel"] in ((40,) if reward == "pilot-power" else (40, 44))
    assert result.goodput_mbps > 15


@pytest.mark.parametrize("arm", [2, -1, 0.5, math.nan, None, "1", [0, 1]])
def test_invalid_arm_names_policy(arm):
    class FaultyPolicy:
        def select(self):
            return arm

    FaultyPolicy.update = lambda *_: None
    with pytest.raises(ValueError, match=r"policy FaultyPolicy selected arm .* arms 0 to 1"):
        link.simulate(make_static_scenario(20, 30), level="frames", policy=FaultyPolicy())


@pytest.mark.parametrize("error_type", [ValueError, KeyError])
def test_exception_in_update_names_policy(error_type):
    class FaultyPolicy:
        def select(self):
            return 1

        def update(self, arm, reward):
            raise error_type("refused")

    with pytest.raises(ValueError, match=f"policy FaultyPolicy raised {error_type.__name__} in up"):
        link.simulate(make_static_scenario(20, 30), level="frames", policy=FaultyPolicy())


@pytest.mark.parametrize("policy", [None, 3, dict])
def test_object_that_is_no_policy_is_refused(policy):
    with pytest.raises(ValueError, match="policy must be a name, a Chooser, or an object"):
        link.simulate(make_static_scenario(20), level="frames", policy=policy)


def test_apps_may_be_given_as_iterators():
    scenario, audit = make_static_scenario(20, seconds=0.05), link.Audit()
    result = link.simulate(scenario, iter([link.Saturate()]), iter([audit]), level="frames")
    assert result.packets_delivered == audit.packets > 0


def test_invalid_time_and_jammer_power_are_refused():
    simulation = link.Simulation(make_static_scenario(20), [], [], "frames")
    with pytest.raises(ValueError, match="end_s must be a time"):
        simulation.run_until(math.nan)
    with pytest.raises(ValueError, match="power_db must be -100 to 100, got 1000"):
        simulation.jam_channels([36], 1000)


def test_array_payloads_arrive_as_their_bytes():
    arrivals, arrays = [], [np.arange(10, dtype=np.int16), np.eye(3, 4, dtype=np.uint8).T]
    watch = link.Watch((link.Delivered, link.Datagram), arrivals.append)
    simulation = link.Simulation(make_static_scenario(20), [], [watch], "frames")
    simulation.run_until(0.05)
    endpoint = simulation.leader.endpoint
    endpoint.send_realtime(arrays[0], simulation.time_s)
    assert endpoint.send_many(arrays) == 2
    simulation.run_until(0.1)
    assert [event.payload for event in arrivals] == [a.tobytes() for a in (arrays[0], *arrays)]
    with pytest.raises(ValueError, match="at most 1500 bytes, got 2800"):
        endpoint.send_realtime(np.zeros(1400, np.int16), simulation.time_s)


def test_bidirectional_traffic_shares_airtime():
    both = link.simulate(
        make_static_scenario(30), [link.Saturate()], [link.Saturate()], level="frames"
    )
    assert min(both.goodput_mbps, both.reverse_goodput_mbps) > 16
    assert (
        link.simulate(
            make_static_scenario(30), [], [link.Saturate()], level="frames"
        ).reverse_goodput_mbps
        > 31
    )


@pytest.mark.parametrize("is_forward", [True, False])
def test_datagrams_have_priority_over_stream_data(is_forward):
    arrivals = []
    source = link.RealtimeSource((bytes([n % 256]) * 32 for n in range(400)), start_s=0.1)
    apps_by_role = (
        [link.Saturate(), source],
        [link.Saturate(), link.Watch(link.Datagram, arrivals.append)],
    )
    link.simulate(
        make_static_scenario(20, seconds=0.6),
        *(apps_by_role if is_forward else apps_by_role[::-1]),
        level="frames",
    )
    assert [(d.sequence, d.payload[0]) for d in arrivals] == [(n, n % 256) for n in range(400)]
    assert [d.sent_s for d in arrivals] == pytest.approx(
        [0.1 + n / 1e3 for n in range(400)], abs=2e-6
    )
    delays_ms = [1e3 * (d.arrived_s - d.sent_s) for d in arrivals]
    assert 5 < min(delays_ms) < max(delays_ms) < 10


def test_counters_are_consistent_and_cqi_tracks_snr():
    reports = []
    scenario = make_static_scenario(
        25,
        event=[
            {"at_s": 0.4, "channel": 36, "snr_db": 7},
            {"at_s": 0.8, "channel": 36, "snr_db": -9},
        ],
    )
    apps = [link.Saturate(), link.Watch(link.CounterReport, reports.append)]
    result = link.simulate(scenario, apps, level="frames")
    cqis = [
        next(r.row["cqi"] for r in reports if r.row["time_s"] > at_s) for at_s in (0.3, 0.7, 0.9)
    ]
    assert cqis == [13, 4, 0]
    assert 0 <= result.follower["frames_received"] - result.leader["frames_acked"] < 30
    assert result.longest_outage_ms == pytest.approx(200, abs=6)


@pytest.mark.parametrize("seed", range(12))
def test_delivery_is_exactly_once_under_random_faults(seed, tmp_path):
    rng = random.Random(seed)
    channel_count = rng.randint(1, 6)
    events = [
        {
            "at_s": rng.uniform(0, 0.8),
            "channel": 36 + 4 * rng.randrange(channel_count),
            "snr_db": rng.choice((-9, 4, 25)),
        }
        for _ in range(8)
    ]
    scenario = make_static_scenario(
        *(rng.uniform(5, 30) for _ in range(channel_count)),
        seed=seed,
        host_latency_ms=rng.choice((0, 5, 5, 12)),
        retune_ms=rng.choice((0, 0.3, 3)),
        feedback_loss=rng.choice((0, 0.5, 0.5, 0.8)),
        feedback_delay_ms=rng.choice((0, 10, 80)),
        feedback_repeat=rng.choice((0, 0.5)),
        event=[*events, {"at_s": 0.9, "channel": 36, "snr_db": 25}],
        restart=[
            {"at_s": rng.uniform(0.05, 0.7), "end": rng.choice(("leader", "follower"))}
            for _ in range(rng.randint(0, 3))
        ],
    ).override({"channel.busy": rng.choice((0, 0.3))})
    sent = rng.randbytes(1_200_000)
    (tmp_path / "in").write_bytes(sent)
    audit = link.Audit()
    leader = [link.FileSender(tmp_path / "in"), audit]
    result = link.simulate(
        scenario, leader, [link.FileSaver(tmp_path / "out"), link.Saturate(700)], level="frames"
    )
    assert result.failure is None
    assert (tmp_path / "out").read_bytes() == sent
    assert audit.packets > 0
    assert audit.faults == 0


def test_packets_are_delivered_or_unconfirmed_after_receiver_restart():
    arrived, unconfirmed = [], []
    leader = [
        link.Saturate(),
        link.Watch(link.Restarted, lambda event: unconfirmed.extend(event.unconfirmed)),
    ]
    scenario = make_static_scenario(25, 20, seconds=0.8, restart=[{"at_s": 0.3, "end": "follower"}])
    link.simulate(scenario, leader, [link.Watch(link.Delivered, arrived.append)], level="frames")
    numbers = [int.from_bytes(event.payload[:8], "little") for event in arrived]
    unconfirmed_numbers = {int.from_bytes(payload[:8], "little") for _, payload in unconfirmed}
    assert numbers == sorted(set(numbers))
    assert set(numbers) | unconfirmed_numbers == set(range(numbers[-1] + 1)) != set(numbers)


@pytest.mark.slow
def test_file_transfer_on_verilator_target(tmp_path):
    sent = random.Random(1).randbytes(60_000)
    (tmp_path / "in").write_bytes(sent)
    apps = [link.FileSender(tmp_path / "in")], [link.FileSaver(tmp_path / "out")]
    result = link.simulate(make_static_scenario(25, 12), *apps, target="verilator")
    assert (tmp_path / "out").read_bytes() == sent
    assert result.policy != "knowledge-gradient"
