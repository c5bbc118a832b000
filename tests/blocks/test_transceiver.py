# SPDX-License-Identifier: GPL-3.0-or-later
import random

import pytest

from agilephy.radio import usrp

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy  # noqa: E402
from gnuradio.agilephy.pdus import get_pdu_bytes, make_dict  # noqa: E402

from support.flowgraphs import connect_sink, get_messages, post_pdus, run_graph_until  # noqa: E402

UNOPENED_DEVICE = "type=agilephy_virtual,serial=a"
SCENARIO = "[[channel]]\nnumber = 36\nsnr_db = 25\n[[channel]]\nnumber = 40\nsnr_db = 8\n"


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "air.toml").write_text(SCENARIO)
    return tmp_path / "air.toml"


def test_simulated_link_delivers_pdus_in_both_directions(scenario):
    graph = gr.top_block()
    transceivers = [
        agilephy.transceiver(role, scenario=scenario) for role in ("leader", "follower")
    ]
    sinks = [connect_sink(graph, transceiver, "data_out") for transceiver in transceivers]
    realtime, counters = (
        connect_sink(graph, transceivers[1], "realtime_out"),
        connect_sink(graph, transceivers[0], "counters"),
    )
    payloads = [random.Random(size).randbytes(size) for size in (0, 1, 1500, 65_535, 40)]
    for transceiver in transceivers:
        post_pdus(transceiver, "data_in", [bytes(65_536), *payloads])

    def is_finished():
        post_pdus(transceivers[0], "realtime_in", [b"now"])
        is_data_complete = all(sink.num_messages() == len(payloads) for sink in sinks)
        return is_data_complete and realtime.num_messages() and counters.num_messages()

    run_graph_until(graph, is_finished)
    for transceiver, sink in zip(transceivers, sinks, strict=True):
        assert [get_pdu_bytes(pdu) for pdu in get_messages(sink)] == payloads
        assert "65536 bytes is returned on undelivered: too_long" in str(
            transceiver.ports.last_error
        )
    meta = pmt.to_python(pmt.car(realtime.get_message(0)))
    assert meta["arrived_s"] - meta["sent_s"] >= 0.005
    assert {"cqi", "goodput_mbps", "retries_total"} <= set(pmt.to_python(counters.get_message(0)))


def test_full_queue_returns_pdus_on_undelivered_port(tmp_path):
    (tmp_path / "dead.toml").write_text("[[channel]]\nnumber = 36\nsnr_db = -20\n")
    graph = gr.top_block()
    transceiver = agilephy.transceiver(scenario=tmp_path / "dead.toml")
    returned = connect_sink(graph, transceiver, "undelivered")
    post_pdus(transceiver, "data_in", [bytes([n % 256]) * 65_000 for n in range(260)])
    run_graph_until(graph, lambda: returned.num_messages() == 2)
    assert [get_pdu_bytes(pdu)[0] for pdu in get_messages(returned)[:2]] == [2, 3]


@pytest.mark.parametrize(
    ("radio", "options", "message"),
    [
        ("", {"channels": "36"}, "name the USRP"),
        ("type=agilephy_virtual", {"channels": "36"}, "name the USRP"),
        (UNOPENED_DEVICE, {}, "name the channels"),
        (UNOPENED_DEVICE, {"channels": "36,20"}, "no channel 20"),
        (UNOPENED_DEVICE, {"channels": "36", "policy": "oracle"}, "only in simulation"),
        (UNOPENED_DEVICE, {"channels": "36", "target": "verilator"}, "host or rfnoc"),
        (UNOPENED_DEVICE, {"channels": "36", "target": "rfnoc"}, "needs the USRP's address"),
        (UNOPENED_DEVICE, {"channels": "36", "retune_ms": -1}, "retune_ms"),
        (UNOPENED_DEVICE, {"channels": "36", "send_path": __file__}, "needs a key"),
        (UNOPENED_DEVICE, {"channels": "36", "tun": "agile0"}, "needs a key"),
        (
            UNOPENED_DEVICE,
            {"channels": "36", "key_file": __file__, "open_link": True},
            "either a key",
        ),
        ("simulated", {"target": "rfnoc"}, "host or verilator"),
        ("ports", {"channels": "36,40"}, "one channel"),
    ],
)
def test_invalid_arguments_are_rejected_before_opening_a_device(
    monkeypatch, radio, options, message
):
    monkeypatch.setattr(usrp, "_open_usrp", lambda *arguments: pytest.fail("opened a device"))
    with pytest.raises(ValueError, match=message):
        agilephy.transceiver("leader", radio, **options)


def test_frames_port_feeds_a_pcap_sink(scenario, tmp_path):
    graph, block = gr.top_block(), agilephy.transceiver(scenario=scenario, phy="ht", saturate=True)
    sink = agilephy.pcap_sink(str(tmp_path / "link.pcap"))
    graph.msg_connect(block, "frames", sink, "psdu")
    frames = connect_sink(graph, block, "frames")
    run_graph_until(graph, lambda: block.counters()["packets_acked"] > 3)
    pdus, capture = get_messages(frames), (tmp_path / "link.pcap").read_bytes()
    assert {pmt.to_python(pmt.car(pdu))["is_sent"] for pdu in pdus} == {True, False}
    assert all(get_pdu_bytes(pdu) in capture for pdu in pdus[:10])
    assert {pmt.to_python(pmt.car(pdu))["format"] for pdu in pdus} == {"non-ht", "ht"}
    assert sink.errors == 0


def test_link_monitor_outputs_sliding_window():
    graph, monitor = gr.top_block(), agilephy.link_monitor(seconds=0.15)
    goodput = connect_sink(graph, monitor, "goodput")
    for value in (1.0, 2.0, 3.0, 4.0):
        row = make_dict({"channel": 36, "rate_mbps": 54, "goodput_mbps": value})
        monitor.post_message("counters", row)
    run_graph_until(graph, lambda: goodput.num_messages() == 4)
    windows = [pmt.f32vector_elements(pmt.cdr(goodput.get_message(i))) for i in range(4)]
    assert windows == [[1], [1, 2], [1, 2, 3], [2, 3, 4]]  # Nothing from before the start.
