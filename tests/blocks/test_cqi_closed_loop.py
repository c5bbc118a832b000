# SPDX-License-Identifier: GPL-3.0-or-later
"""The CQI classifier selects the transceiver's channel, through the Channel Selector."""

from collections import Counter

import pytest

pytest.importorskip("gnuradio.gr")

import pmt
from gnuradio import agilephy, gr

from support.flowgraphs import connect_sink, get_messages, run_graph_until
from support.paths import EXAMPLES

SCENARIO = EXAMPLES / "scenarios" / "cqi_closed_loop.toml"
REPORTS_PER_S = 20


def make_link():
    graph = gr.top_block()
    leader = agilephy.transceiver("leader", scenario=SCENARIO, policy="external")
    graph.connect(agilephy.transceiver("follower", scenario=SCENARIO))
    return graph, leader, connect_sink(graph, leader, "counters")


def count_channels(counters, start_s, end_s):
    rows = map(pmt.to_python, get_messages(counters))
    return Counter(row["channel"] for row in rows if start_s <= row["time_s"] < end_s)


def test_classes_move_link_to_best_channel_before_and_after_snr_step():
    graph, leader, counters = make_link()
    classifier = agilephy.cqi_sink("link")
    selector = agilephy.channel_selector([5180e6, 5200e6, 5220e6, 5240e6, 5745e6], seed=1)
    graph.msg_connect(leader, "counters", classifier, "reports")
    graph.msg_connect(classifier, "rewards", selector, "reward")
    graph.msg_connect(selector, "command", leader, "command")
    run_graph_until(graph, lambda: counters.num_messages() >= 8 * REPORTS_PER_S)
    for start_s, best_channel in ((2, 44), (6, 40)):
        counts = count_channels(counters, start_s, start_s + 2)
        assert counts[best_channel] > 0.6 * counts.total()
    assert (classifier.errors, selector.errors, leader.ports.errors) == (0, 0, 0)


def test_link_keeps_its_channel_without_valid_command():
    graph, leader, counters = make_link()
    leader.ports.post_message("command", pmt.to_pmt({"freq": 2412e6}))
    run_graph_until(graph, lambda: counters.num_messages() >= REPORTS_PER_S and leader.ports.errors)
    assert len(count_channels(counters, 0.2, 1)) == 1
    assert "got 2412000000.0" in str(leader.ports.last_error)
