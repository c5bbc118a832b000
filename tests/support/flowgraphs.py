# SPDX-License-Identifier: GPL-3.0-or-later
"""Helpers for the tests of flowgraphs."""

import threading
from contextlib import contextmanager

import pmt
from gnuradio import blocks
from gnuradio.agilephy.pdus import DONE_MESSAGE, get_pdu_bytes, make_pdu

from support.waiting import wait_until

TIMEOUT_S = 240


@contextmanager
def run_in_background(graph):
    graph.start()
    try:
        yield
    finally:
        graph.stop()
        graph.wait()


def run_graph_until(graph, condition):
    with run_in_background(graph):
        wait_until(condition, timeout_s=TIMEOUT_S)


def run_to_completion(graph, *run_arguments):
    """Call `graph.run()`, and fail if it does not return."""
    thread = threading.Thread(target=graph.run, args=run_arguments, daemon=True)
    thread.start()
    thread.join(TIMEOUT_S)
    has_returned = not thread.is_alive()
    graph.stop()
    assert has_returned


def post_messages(block, port, messages):
    """Queue the messages, followed by the scheduler's ``done`` message."""
    for message in messages:
        block.to_basic_block()._post(pmt.intern(port), message)
    block.to_basic_block()._post(pmt.intern("system"), DONE_MESSAGE)


def connect_sink(graph, block, port):
    sink = blocks.message_debug()
    graph.msg_connect(block, port, sink, "store")
    return sink


def get_messages(sink):
    return [sink.get_message(index) for index in range(sink.num_messages())]


def get_payloads(sink):
    return [get_pdu_bytes(pdu) for pdu in get_messages(sink)]


def post_pdus(block, port, payloads):
    for payload in payloads:
        block.ports.post_message(port, make_pdu(payload))
