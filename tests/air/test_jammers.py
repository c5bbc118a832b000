# SPDX-License-Identifier: GPL-3.0-or-later
"""The schedule of each jammer, and the validation of the tables of a shared band."""

import numpy as np
import pytest

from agilephy import air
from agilephy.air.band import JammerConfig
from agilephy.air.jammers import make_jammer
from agilephy.air.virtual_usrp import encode_scenario

NUMBERS = 36, 40, 44
CHANNELS = [{"number": number, "snr_db": 20} for number in NUMBERS]


def list_intervals_ms(keys, ppdus_ms=()):
    """Return the jammed intervals of each channel in the first 100 ms."""
    jammer = make_jammer(JammerConfig(**keys), NUMBERS)
    for link_index, channel_index, start_ms, end_ms in ppdus_ms:
        jammer.sense_ppdu(link_index, channel_index, start_ms / 1e3, end_ms / 1e3)
    return [
        np.round(1e3 * np.array(jammer.find_intervals(index, 0, 0.1)), 6).tolist()
        for index in range(len(NUMBERS))
    ]


def test_constant_jammer_keeps_to_its_channel_and_times():
    keys = {"type": "constant", "channel": 40, "start_s": 0.01, "stop_s": 0.05}
    assert list_intervals_ms(keys) == [[], [[10, 50]], []]


def test_sweep_visits_its_channels_in_order():
    keys = {"type": "sweep", "channel": [44, 36], "dwell_ms": 30}
    assert list_intervals_ms(keys) == [[[30, 60], [90, 100]], [], [[0, 30], [60, 90]]]


def test_reactive_jammer_hits_the_rest_of_each_long_burst():
    ppdus_ms = [
        (0, 0, 10, 11.5),
        (0, 0, 11.516, 13),
        (1, 0, 12, 14),
        (0, 1, 20, 20.9),
        (0, 0, 30, 32),
    ]
    assert list_intervals_ms({"type": "reactive", "reaction_ms": 1}, ppdus_ms) == [
        [[11, 11.5], [11.516, 13], [13, 14], [31, 32]],
        [],
        [],
    ]


def test_follower_jammer_repeats_the_channel_sequence_of_each_link():
    ppdus_ms = [(0, 0, 0, 4), (0, 2, 4, 8), (1, 2, 6, 7), (0, 0, 20, 24), (1, 1, 40, 41)]
    assert list_intervals_ms({"type": "follower", "reaction_ms": 30}, ppdus_ms) == [
        [[30, 34], [50, 100]],
        [[70, 100]],
        [[34, 70]],
    ]


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ({"links": 65}, "links: Input should be less than or equal to 64"),
        ({"jammer": [{"type": "smart"}]}, "jammer #1 type: Input should be 'constant'"),
        ({"jammer": [{"type": "sweep", "reaction_ms": 1}]}, "a sweep jammer takes no reaction_ms"),
        ({"jammer": [{"type": "constant", "channel": 1}]}, "a jammer names channel 1, not one"),
        ({"jammer": [{"type": "constant", "start_s": 2, "stop_s": 1}]}, "stop_s = 1 must be after"),
        ({"wifi_network": [{"channel": 48}]}, "a wifi_network names channel 48"),
        ({"wifi_network": [{"channel": 36, "rate_mbps": 65}]}, "rate_mbps: must be one of"),
        (
            {"path": [{"between": ["link1", "link2"], "gain_db": 0}]},
            "link2, but the scenario has 1",
        ),
        ({"path": [{"between": ["link1", "ap"], "gain_db": 0}]}, "names the node 'ap'"),
        ({"path": [{"between": ["leader1", "leader1"], "gain_db": 0}]}, "two different nodes"),
        ({"restart": [{"at_s": 1, "end": "leader", "link": 2}]}, "names link 2, but links = 1"),
    ],
)
def test_invalid_table_names_the_cause(keys, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        air.make_scenario({"channel": CHANNELS, **keys})


@pytest.mark.parametrize(
    "keys",
    [
        {"links": 2},
        {"jammer": [{"type": "constant"}]},
        {"wifi_network": [{"channel": 36}]},
        {"path": [{"between": ["leader1", "follower1"], "gain_db": -3}]},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_virtual_usrp_refuses_what_it_does_not_simulate(keys):
    with pytest.raises(ValueError, match=f"a virtual USRP cannot .*{next(iter(keys))}"):
        encode_scenario(air.make_scenario({"channel": CHANNELS, **keys}))
