# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver block on sample ports, through GNU Radio's own channel model and ZeroMQ."""

import random

import pytest

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy, blocks, channels, pdu, zeromq  # noqa: E402
from gnuradio.agilephy.backends import sample_ports  # noqa: E402

from support.flowgraphs import (  # noqa: E402
    connect_sink,
    get_payloads,
    post_pdus,
    run_graph_until,
    run_to_completion,
)

ROLES = "leader", "follower"
PAYLOADS = [random.Random(index).randbytes(1000) for index in range(50)]


def connect_pair(graph, make_path, **options):
    leader, follower = (agilephy.transceiver(role, "ports", **options) for role in ROLES)
    graph.connect(leader, make_path(), follower, make_path(), leader)
    return leader, follower


def connect_finite_source(graph, block):
    to_pdu = pdu.tagged_stream_to_pdu(gr.types.byte_t, "length")
    source = blocks.vector_source_b(list(b"".join(PAYLOADS)))
    graph.connect(source, blocks.stream_to_tagged_stream(1, 1, 1000, "length"), to_pdu)
    graph.msg_connect(to_pdu, "pdus", block, "data_in")


def make_copy():
    return blocks.copy(gr.sizeof_gr_complex)


def test_link_runs_through_a_channel_model_without_late_slots(tmp_path):
    (key_file := tmp_path / "link.key").touch(0o600)
    key_file.write_text(random.Random(0).randbytes(32).hex())
    graph = gr.top_block()
    leader, follower = connect_pair(
        graph, lambda: channels.channel_model(0.005, 0.001, 1, [1, 0, 0.2j]), key_file=key_file
    )
    frames, delivered = (
        connect_sink(graph, leader, "frames"),
        connect_sink(graph, follower, "data_out"),
    )
    post_pdus(leader, "data_in", PAYLOADS)
    run_graph_until(graph, lambda: delivered.num_messages() == len(PAYLOADS))
    assert get_payloads(delivered) == PAYLOADS
    assert PAYLOADS[0][100:116] not in b"".join(get_payloads(frames))
    assert leader.counters()["late_slots"] == follower.counters()["late_slots"] == 0


def test_finite_source_ends_both_endpoints():
    graph = gr.top_block()
    leader, follower = connect_pair(
        graph, lambda: blocks.delay(gr.sizeof_gr_complex, 250), open_link=True
    )
    connect_finite_source(graph, leader)
    delivered = connect_sink(graph, follower, "data_out")
    run_to_completion(graph)
    assert get_payloads(delivered) == PAYLOADS
    assert leader.ports.errors == follower.ports.errors == leader.counters()["retries"] == 0


def test_link_runs_between_two_flowgraphs_through_zeromq(tmp_path):
    graphs = {role: gr.top_block() for role in ROLES}
    endpoints = {role: agilephy.transceiver(role, "ports", open_link=True) for role in ROLES}
    for role, peer in (ROLES, ROLES[::-1]):
        graphs[role].connect(
            zeromq.pull_source(gr.sizeof_gr_complex, 1, f"ipc://{tmp_path}/{peer}"),
            endpoints[role],
            zeromq.push_sink(gr.sizeof_gr_complex, 1, f"ipc://{tmp_path}/{role}"),
        )
    delivered = connect_sink(graphs["follower"], endpoints["follower"], "data_out")
    post_pdus(endpoints["leader"], "data_in", PAYLOADS)
    graphs["leader"].start()
    try:
        run_graph_until(graphs["follower"], lambda: delivered.num_messages() == len(PAYLOADS))
    finally:
        endpoints["leader"].close()
        graphs["leader"].stop()
        graphs["leader"].wait()
    assert get_payloads(delivered) == PAYLOADS


def test_path_that_drops_samples_ends_in_a_message(monkeypatch):
    monkeypatch.setattr(sample_ports, "_FIRST_SAMPLE_TIMEOUT_S", 0.3)
    graph = gr.top_block()
    endpoints = connect_pair(graph, lambda: blocks.skiphead(gr.sizeof_gr_complex, 10**6))
    run_to_completion(graph)
    assert any(
        "no samples have reached the input" in str(block.ports.fatal_error) for block in endpoints
    )


def test_data_ports_need_a_key_or_an_open_link():
    graph = gr.top_block()
    leader, follower = connect_pair(graph, make_copy)
    connect_finite_source(graph, leader)
    returned = connect_sink(graph, leader, "undelivered")
    run_to_completion(graph)
    assert "needs a key" in str(leader.ports.fatal_error)
    assert get_payloads(returned) == PAYLOADS
    assert pmt.to_python(pmt.car(returned.get_message(0)))["reason"] == "no_key"
    assert leader.counters()["frames_sent"] == follower.counters()["frames_received"] == 0
