# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's rate control, and its port that replaces the adaptation."""

import pytest

from agilephy import link
from support.waiting import wait_until

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy  # noqa: E402

from support.flowgraphs import run_in_background  # noqa: E402


def test_message_replaces_policy_and_rate_control(tmp_path):
    (path := tmp_path / "air.toml").write_text(
        "[[channel]]\nnumber = 36\nsnr_db = 28\n[[channel]]\nnumber = 40\nsnr_db = 15\n"
    )
    graph, records = gr.top_block(), []
    watch = link.Watch(link.SlotRecord, records.append)
    leader = agilephy.transceiver(
        "leader", scenario=path, saturate=True, rate_control="fixed:1", apps=[watch]
    )
    graph.connect(leader)

    def wait_for_arm(*expected):
        wait_until(lambda: [(r.channel, r.rate_mbps) for r in records[-5:]] == [expected] * 5)

    with run_in_background(graph):
        wait_for_arm(36, 13)
        leader.ports.post_message("policy", pmt.intern("fixed:40"))
        wait_for_arm(40, 13)
        leader.ports.post_message(
            "policy", pmt.to_pmt({"policy": "fixed:36", "rate_control": "unknown"})
        )
        wait_until(lambda: leader.ports.errors)
        assert "rate_control must be" in str(leader.ports.last_error)
        leader.ports.post_message(
            "policy", pmt.cons(pmt.intern("rate_control"), pmt.intern("fixed:3"))
        )
        wait_for_arm(40, 26)
        leader.ports.post_message(
            "policy", pmt.to_pmt({"policy": "default", "rate_control": "default"})
        )
        wait_for_arm(36, 86.7)
    assert (leader.counters()["searches"], leader.ports.errors) == (0, 1)
