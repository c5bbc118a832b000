# SPDX-License-Identifier: GPL-3.0-or-later
"""Every accepted PDU is delivered or returned, whenever and however the flowgraph ends."""

import _thread
import random
import threading

import pytest

from agilephy import link
from support.waiting import wait_until

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy, blocks, pdu  # noqa: E402

from support.flowgraphs import (  # noqa: E402
    TIMEOUT_S,
    connect_sink,
    get_messages,
    get_payloads,
    post_pdus,
    run_to_completion,
)

CLEAN = "[[channel]]\nnumber = 36\nsnr_db = 25\n"
DEAD = "[[channel]]\nnumber = 36\nsnr_db = -20\n"
JAMMED = CLEAN + "[[event]]\nat_s = 0.06\nchannel = 36\nsnr_db = -20\n"
RESTARTS = CLEAN + "".join(
    f'[[restart]]\nat_s = {at_s}\nend = "{role}"\n'
    for at_s, role in ((0.05, "follower"), (0.12, "leader"))
)
NEVER_SENT = {"too_long", "queue_full", "stopped", "timeout", "link_failed"}
PDU_BYTES = 1000


class LinkFlowgraph(gr.top_block):
    def __init__(self, directory, scenario_text, **leader_options):
        super().__init__()
        self.directory = directory
        (path := directory / "air.toml").write_text(scenario_text)
        self.leader = agilephy.transceiver("leader", scenario=path, **leader_options)
        self.follower = agilephy.transceiver("follower", scenario=path)
        self.delivered = connect_sink(self, self.follower, "data_out")
        self.returned = connect_sink(self, self.leader, "undelivered")

    def add_file_source(self, name, pdu_count, rate_hz=None):
        payloads = [random.Random(f"{name}{n}").randbytes(PDU_BYTES) for n in range(pdu_count)]
        (self.directory / name).write_bytes(b"".join(payloads))
        to_pdu = pdu.tagged_stream_to_pdu(gr.types.byte_t, "length")
        self.connect(
            blocks.file_source(1, str(self.directory / name), False),
            *([blocks.throttle(1, rate_hz * PDU_BYTES)] if rate_hz else []),
            blocks.stream_to_tagged_stream(1, 1, PDU_BYTES, "length"),
            to_pdu,
        )
        self.msg_connect(to_pdu, "pdus", self.leader, "data_in")
        return payloads

    def get_reasons(self):
        return [pmt.to_python(pmt.car(pdu))["reason"] for pdu in get_messages(self.returned)]

    def check_accounting(self, sent):
        delivered, returned = get_payloads(self.delivered), get_payloads(self.returned)
        assert set(delivered) | set(returned) == set(sent)
        assert delivered == [payload for payload in sent if payload in set(delivered)]
        assert len(returned) == len(set(returned))
        for payload, reason in zip(returned, self.get_reasons(), strict=True):
            assert reason not in NEVER_SENT or payload not in delivered


def make_payloads(rng, count):
    sizes = rng.choices([4, 200, 1500, 9000, 65_536], [5, 5, 5, 0.5, 0.02], k=count)
    return [index.to_bytes(4, "big").ljust(size, b".") for index, size in enumerate(sizes)]


def test_file_source_delivers_every_pdu_and_run_returns(tmp_path):
    graph = LinkFlowgraph(tmp_path, CLEAN)
    sent = graph.add_file_source("a", 100)
    run_to_completion(graph)
    assert get_payloads(graph.delivered) == sent
    assert graph.returned.num_messages() == 0


def test_link_outlasts_the_first_of_two_sources(tmp_path):
    graph = LinkFlowgraph(tmp_path, CLEAN)
    sent = graph.add_file_source("a", 3) + graph.add_file_source("b", 40, rate_hz=25)
    run_to_completion(graph)
    assert sorted(get_payloads(graph.delivered)) == sorted(sent)


def test_run_returns_with_a_feedback_connection(tmp_path):
    graph = LinkFlowgraph(tmp_path, CLEAN)
    sent = graph.add_file_source("a", 10)
    graph.msg_connect(graph.follower, "data_out", graph.follower, "realtime_in")
    run_to_completion(graph)
    assert get_payloads(graph.delivered) == sent


def test_dead_channel_returns_every_pdu_and_run_returns(tmp_path):
    graph = LinkFlowgraph(tmp_path, DEAD)
    graph.leader.ports.queue.timeout_s = 0.1
    sent = graph.add_file_source("a", 100)
    run_to_completion(graph)
    assert get_payloads(graph.returned) == sent
    assert graph.get_reasons()[-1] == "timeout"


def test_failed_link_returns_every_pdu_and_run_returns(tmp_path):
    def raise_disk_error(report):
        raise OSError("disk full")

    graph = LinkFlowgraph(tmp_path, CLEAN, apps=[link.Watch(link.CounterReport, raise_disk_error)])
    sent = graph.add_file_source("a", 1000)
    run_to_completion(graph)
    graph.check_accounting(sent)
    assert "disk full" in str(graph.leader.ports.fatal_error)


@pytest.mark.parametrize("seed", range(8))
def test_stop_delivers_or_returns_every_pdu(tmp_path, seed):
    rng, scenario_text = random.Random(seed), (CLEAN, JAMMED, RESTARTS, DEAD)[seed % 4]
    graph = LinkFlowgraph(tmp_path, scenario_text)
    sent, stop_s = make_payloads(rng, 2000), rng.choice([0, rng.uniform(0, 0.25)])
    split_index = rng.randrange(len(sent))
    post_pdus(graph.leader, "data_in", sent[:split_index])
    graph.start()
    wait_until(lambda: graph.leader.endpoint.due_s >= stop_s or not stop_s, TIMEOUT_S)
    post_pdus(graph.leader, "data_in", sent[split_index:])
    graph.stop()
    graph.wait()
    graph.check_accounting(sent)
    if scenario_text == CLEAN:
        assert set(graph.get_reasons()) <= NEVER_SENT


def test_ctrl_c_delivers_or_returns_every_pdu(tmp_path):
    graph = LinkFlowgraph(tmp_path, CLEAN)
    post_pdus(graph.leader, "data_in", sent := make_payloads(random.Random(0), 2000))

    def interrupt_when_delivering():
        wait_until(lambda: graph.delivered.num_messages() and not graph.handle_sigint, TIMEOUT_S)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_when_delivering, daemon=True).start()
    graph.run()
    graph.check_accounting(sent)


def test_reconfiguration_keeps_the_queue(tmp_path):
    graph = LinkFlowgraph(tmp_path, CLEAN)
    post_pdus(graph.leader, "data_in", sent := [bytes([n]) * 1500 for n in range(250)])
    graph.start()
    graph.lock()
    graph.unlock()
    wait_until(lambda: graph.delivered.num_messages() == len(sent), TIMEOUT_S)
    graph.stop()
    graph.wait()
    assert (get_payloads(graph.delivered), graph.returned.num_messages()) == (sent, 0)


def test_block_added_to_a_started_simulation_is_refused(tmp_path):
    graph = LinkFlowgraph(tmp_path, CLEAN)
    graph.start()
    graph.lock()
    graph.connect(second := agilephy.transceiver("leader", scenario=tmp_path / "air.toml"))
    graph.unlock()
    graph.stop()
    graph.wait()
    assert "already has a link" in str(second.ports.fatal_error)


def test_dropped_flowgraph_frees_its_scenario(tmp_path):
    LinkFlowgraph(tmp_path, CLEAN)
    graph = LinkFlowgraph(tmp_path, CLEAN)
    sent = graph.add_file_source("a", 1)
    run_to_completion(graph)
    assert get_payloads(graph.delivered) == sent
