# SPDX-License-Identifier: GPL-3.0-or-later
"""The RFNoC back end, with both cores in Verilator and the test acting as the radio block."""

import contextlib
import threading

import numpy as np
import pytest

from agilephy import link
from agilephy.offload.cores import wifi_rx, wifi_tx
from agilephy.radio.configuration import FrontEnd
from agilephy.util.target import Target
from agilephy.wifi import mac
from support.chdr import Packet, join_bursts
from support.fake_rfnoc import TARGET, FakeStreamer, install_fake_usrp
from support.waiting import wait_until
from support.wifi_core_signals import FASTEST_VECTOR

from agilephy.radio.rfnoc import RfnocRadio  # isort: skip  (After fake_rfnoc's importorskip.)


@pytest.fixture
def graph(monkeypatch):
    return install_fake_usrp(monkeypatch, "e310", [wifi_tx.CORE, wifi_rx.CORE])


@pytest.fixture
def radio(graph):
    with contextlib.closing(RfnocRadio(Target.parse(TARGET), (36, 44), FrontEnd())) as radio:
        yield radio


def test_e310_gets_its_gains_untimed_retunes_and_the_burst_policy(graph, radio):
    assert radio.description.endswith("TX 70 dB on TX/RX; RX 40 dB on RX2; untimed retunes")
    assert {("gains", 40, 70), "drop_late_bursts"} <= set(graph.radio_block.calls)
    radio.submit_commands([link.Tune(due_s := radio.start() + 0.05, 44, ("rx",))], [])
    wait_until(lambda: graph.radio_block.calls[-1] == ("tune", 5220e6, None, "rx"))
    assert radio.read_time_s() >= due_s


def test_link_listens_before_talk_and_does_not_defer(graph, radio):
    radio.start()
    device = radio._cores._transmitter.device
    assert (device.read("listen_before_talk"), device.read("max_deferral")) == (1, 0)


@pytest.mark.parametrize("rate", [24, FASTEST_VECTOR], ids=["non-ht", "ht"])
def test_frames_return_with_their_times(graph, radio, rate):
    transmit = link.Transmit(1000.0, rate, (mac.data_frame(b"payload", 1),))
    radio.submit_commands([], [transmit])
    (burst,) = join_bursts(graph.get_simulation(wifi_tx.CORE).receive_packets())
    samples = np.pad(burst.items, (0, 320))
    graph.get_simulation(wifi_rx.CORE).send_packets(
        Packet(samples[offset : offset + 256], False, burst.time + offset)
        for offset in range(0, len(samples), 256)
    )
    radio.start()
    ((frame, start_s),) = wait_until(lambda: radio.receive(0).frames)
    assert (frame.psdu, start_s) == (transmit.psdu, 1000.0)


def test_late_burst_overrun_and_lost_device_are_reported(graph, radio, monkeypatch):
    is_late = threading.Semaphore(1)
    monkeypatch.setattr(FakeStreamer, "receive_error", lambda self, s: is_late.acquire(timeout=s))
    transmit = link.Transmit(radio.read_time_s() - 1e-3, 24, (mac.data_frame(b"", 1),))
    radio.submit_commands([], [transmit])
    radio.start()
    ((start_s, end_s),) = wait_until(lambda: radio.receive(0).late_bursts)
    assert start_s <= transmit.time_s < end_s
    graph.get_streamer("0/agilephy_wifi_rx#0").rx_queue.append("ERROR_CODE_OVERFLOW")
    wait_until(lambda: radio.receive(0).overruns)

    def raise_timeout():
        raise OSError("timed out")

    graph.radio_block.get_time_s = raise_timeout
    with pytest.raises(OSError, match="lost the radio addr=fake: timed out"):
        wait_until(lambda: radio.receive(0).frames)
