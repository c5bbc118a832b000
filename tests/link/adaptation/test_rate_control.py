# SPDX-License-Identifier: GPL-3.0-or-later
"""The rate control protocol and its baselines."""

import math
import random
from collections import Counter

import pytest

from agilephy import air, bandit, link
from agilephy.link.adaptation.rate_baselines import MinstrelHt, ThompsonRate
from agilephy.link.adaptation.rates import list_rates
from support.scenarios import make_static_scenario

SLOT_S = 4e-3
CUSTOM_POLICIES = """
from agilephy import link

class Threshold(link.RateController):
    def __init__(self, rates, rng, margin_db=2):
        super().__init__(rates, rng)
        self.margin_db, self.snr_db = margin_db, 0

    def select_rate(self, slot, time_s):
        usable = (r for r in self.rates if r.threshold_db + self.margin_db < self.snr_db)
        return next(usable, self.rates[-1]).mbps

    def observe(self, observation):
        if observation.has_acked_frame:
            self.snr_db = observation.snr_db

class Constant(link.Chooser):
    def __init__(self, index=0):
        self.index = index

    def choose(self, slot, time_s, estimators):
        return link.SlotGrant(self.index % len(self.settings.channels))

class Raising(link.RateController):
    def select_rate(self, slot, time_s):
        return 1 / 0

class RaisingChooser(link.Chooser):
    def choose(self, slot, time_s, estimators):
        return {}["missing"]

class UnknownRate(link.RateController):
    def select_rate(self, slot, time_s):
        return 11
"""


@pytest.fixture
def custom_module(tmp_path, monkeypatch):
    (tmp_path / "custom_adaptation.py").write_text(CUSTOM_POLICIES)
    monkeypatch.syspath_prepend(tmp_path)


def simulate(*snrs_db, seconds=0.3, follower=(), **options):
    scenario = make_static_scenario(*snrs_db, seconds=seconds)
    return link.simulate(scenario, None, follower, level="frames", **options)


def get_most_used(result, key):
    return max(result.slots, key=lambda entry: entry["slots"])[key]


def drive_controller(controller, get_probability, slots):
    """Return the rate of each slot, with ten frames a slot and immediate feedback."""
    rates_mbps = []
    for slot in slots:
        rates_mbps.append(controller.select_rate(slot, slot * SLOT_S))
        sample_mbps = controller.select_sample_rate(slot, slot * SLOT_S)
        for mbps, count in ((sample_mbps, 1), (rates_mbps[-1], 10)):
            if mbps:
                acked = sum(controller.rng.random() < get_probability(mbps) for _ in range(count))
                fields = mbps, count, acked, math.nan, math.nan, False, True, False
                controller.observe(link.Observation(slot, slot * SLOT_S, 0, 36, *fields))
    return rates_mbps


@pytest.mark.parametrize("controller_class", [MinstrelHt, ThompsonRate])
def test_baseline_finds_highest_throughput_and_follows_changes(controller_class):
    controller = controller_class(list_rates("vht"), random.Random(1))
    for phase, (limit_mbps, lossy_mbps) in enumerate([(39, 52), (19.5, 26), (65, 78)]):
        rates_mbps = drive_controller(
            controller,
            lambda mbps: 1 if mbps <= limit_mbps else 0.3 * (mbps == lossy_mbps),  # noqa: B023
            range(2000 * phase, 2000 * (phase + 1)),
        )
        assert Counter(rates_mbps[-500:])[limit_mbps] > 400


def test_minstrel_falls_back_along_retry_chain_before_next_update():
    controller = MinstrelHt(list_rates("vht"), random.Random(1))
    drive_controller(controller, lambda mbps: mbps <= 52, range(508))
    assert drive_controller(controller, lambda mbps: mbps <= 39, range(508, 512)) == [
        52,
        39,
        52,
        39,
    ]


@pytest.mark.parametrize(
    ("rate_control", "phy", "expected_mbps"),
    [
        ("fixed:2", "vht", 19.5),
        ("fixed:2", "non-ht", 12),
        ("minstrel-ht", "vht", 39),
        ("thompson,decay_hz=2", "vht", 39),
        ("custom_adaptation:Threshold,margin_db=5", "vht", 26),
    ],
)
def test_rate_control_sets_rate(custom_module, rate_control, phy, expected_mbps):
    result = simulate(12.5, seconds=0.5, rate_control=rate_control, phy=phy)
    assert get_most_used(result, "rate_mbps") == expected_mbps


def test_rate_control_applies_to_reverse_direction():
    result = simulate(30, seconds=0.6, follower=[link.Saturate()], rate_control="fixed:1")
    assert 3 < result.reverse_goodput_mbps < 6.5


def test_observations_match_slot_records():
    observations, records = [], []

    class Recorder(link.RateController):
        def select_rate(self, slot, time_s):
            return 52

        def observe(self, observation):
            observations.append(observation)

    scenario = air.make_scenario({"seconds": 0.2, "channel": [{"number": 44, "snr_db": 13.8}]})
    apps = [link.Saturate(), link.Watch(link.SlotRecord, records.append)]
    link.simulate(scenario, apps, level="frames", rate_control=Recorder)
    expected = [
        (r.slot, 44, 52, r.frames - 1, r.frames_heard - 1, r.snr_db)
        for r in records
        if r.slot >= 10 and r.rate_mbps
    ]
    assert len(expected) > 30
    assert any(0 < acked_count < sent_count for *_, sent_count, acked_count, _ in expected)
    assert expected == [
        (o.slot, o.channel, o.rate_mbps, o.frames_sent, o.frames_acked, o.snr_db)
        for o in observations
        if o.slot >= 10 and o.rate_mbps
    ]


def test_custom_chooser_loads_by_name(custom_module):
    result = simulate(30, 10, policy="custom_adaptation:Constant,index=1")
    assert (result.policy, get_most_used(result, "channel")) == ("custom_adaptation:Constant", 40)


def test_each_link_gets_its_own_instances_of_classes():
    choosers = []

    class ByLinkId(link.Chooser):
        def __init__(self):
            choosers.append(self)

        def choose(self, slot, time_s, estimators):
            return link.SlotGrant(self.settings.link_id)

    scenario = make_static_scenario(30, 30, seconds=0.2, links=2)
    result = link.simulate(scenario, level="frames", policy=ByLinkId, rate_control=ThompsonRate)
    assert [get_most_used(each, "channel") for each in result.links] == [36, 40]
    assert len(choosers) == 2


def test_bandit_policy_learns_from_probes():
    rewards = {0: [], 1: []}

    class FirstArm(bandit.Rule):
        requires_rewards = False

        def scores(self, arms):
            return [1, 0]

        def record_reward(self, arms, arm, reward):
            rewards[arm].append(reward)

    bandit.register_policy("first-arm", FirstArm)
    simulate(10, 30, policy="first-arm,probes=0.25")
    assert len(rewards[1]) == pytest.approx(len(rewards[0]) / 4, abs=5)  # The join adds some.
    assert rewards[1][-1] > 0.7 > 0.4 > rewards[0][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate_control": "minstrel"}, "rate_control must be default, minstrel-ht, thompson, fix"),
        ({"rate_control": "fixed:9"}, "MCS are 0 to 8, got 9"),
        ({"rate_control": "thompson,decay=1"}, "unexpected keyword argument 'decay'"),
        ({"rate_control": "missing_module:Class"}, "cannot import the policy missing_module:Class"),
        ({"rate_control": "custom_adaptation:Constant"}, "subclass of agilephy.link.RateContr"),
        ({"rate_control": "custom_adaptation:Raising"}, "raised ZeroDivisionError in select_rate"),
        ({"rate_control": "custom_adaptation:UnknownRate"}, "selected the rate 11; the link's"),
        ({"policy": "custom_adaptation:RaisingChooser"}, "raised KeyError in choose"),
        ({"policy": "ucb,probes=2"}, "probes must be"),
    ],
)
def test_invalid_policy_is_named(custom_module, options, message):
    with pytest.raises(ValueError, match=message):
        simulate(20, **options)
