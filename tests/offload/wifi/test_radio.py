# SPDX-License-Identifier: GPL-3.0-or-later
"""Frames through both RFNoC blocks, with a fake UHD and the test acting as the radio."""

import numpy as np
import pytest

from agilephy.offload.cores import wifi_rx, wifi_tx
from agilephy.offload.wifi_radio import Transceiver
from support.chdr import Packet, join_bursts
from support.fake_rfnoc import TARGET, install_fake_usrp
from support.wifi_core_signals import FASTEST_VECTOR, SIFS_SAMPLES, make_psdus


@pytest.mark.parametrize(
    ("device", "ticks_per_sample"), [("e310", 1), pytest.param("x310", 10, marks=pytest.mark.slow)]
)
def test_frames_and_timestamps_pass_through_both_blocks(monkeypatch, device, ticks_per_sample):
    graph = install_fake_usrp(monkeypatch, device, [wifi_tx.CORE, wifi_rx.CORE])
    sent = make_psdus(0, 4095, 14, 100, 200)
    with Transceiver(TARGET, frequency_hz=5.18e9) as transceiver:
        transceiver.send(sent[0], 54, at_s=1000.0)
        transceiver.send(sent[1], 6, at_s=1000.5)
        transceiver.send_ppdu(sent[2:], FASTEST_VECTOR, at_s=1000.75)
        for burst in join_bursts(graph.get_simulation(wifi_tx.CORE).receive_packets()):
            assert not burst.items[:40].any()
            assert not burst.items[-80:].any()
            samples = np.pad(burst.items, (0, SIFS_SAMPLES))
            graph.get_simulation(wifi_rx.CORE).send_packets(
                Packet(
                    samples[offset : offset + 256], False, burst.time + offset * ticks_per_sample
                )
                for offset in range(0, len(samples), 256)
            )
        frames = transceiver.receive(timeout_s=600)
        assert [
            (f.psdu, f.rate_mbps, transceiver.get_frame_time_s(f), f.start_sample) for f in frames
        ] == [
            (sent[0], 54, 1000.0, 20_000_000_000),
            (sent[1], 6, 1000.5, 20_010_000_000),
            *((psdu, FASTEST_VECTOR.rate_mbps, 1000.75, 20_015_000_000) for psdu in sent[2:]),
        ]
        counters = transceiver.counters
        assert (counters["sent"], counters["fcs_ok"], counters["overruns"]) == (3, 4, 2)
        transceiver.tune(5.2e9, at_s=1001.0)
        assert graph.radio_block.calls[-1] == ("tune", 5.2e9, 1001.0, "tx", "rx")
    assert not any(streamer.streaming for streamer in graph.streamers.values())


def test_listen_before_talk_is_switched_by_register(monkeypatch):
    install_fake_usrp(monkeypatch, "e310", [wifi_tx.CORE, wifi_rx.CORE])
    with Transceiver(TARGET, frequency_hz=5.18e9) as transceiver:
        read = transceiver._transmitter.device.read
        assert read("listen_before_talk") == 0
        transceiver.enable_listen_before_talk(max_deferral_s=0.001, energy_threshold_dbfs=-50)
        assert (read("listen_before_talk"), read("max_deferral")) == (1, 20_000)
        transceiver.disable_listen_before_talk()
        assert read("listen_before_talk") == 0


def test_non_rfnoc_target_is_rejected():
    with pytest.raises(ValueError, match="rfnoc:addr"):
        Transceiver("verilator", frequency_hz=5.18e9)
