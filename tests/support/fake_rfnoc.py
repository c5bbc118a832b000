# SPDX-License-Identifier: GPL-3.0-or-later
"""A fake of UHD's RFNoC graph, connected as in an image's YAML, with blocks simulated in CHDR.

Register accesses go through the real controller and UHD's mock block. It uses no network.
"""

import re
import time
from collections import deque

import numpy as np
import pytest
import yaml

from agilephy.offload.rfnoc.block import compute_noc_id
from agilephy.offload.rfnoc.image import USRP_MODELS, render_image_yaml
from agilephy.offload.rfnoc.uhd_source import MIN_VERSION
from support.chdr import ChdrBlock, Packet

pytest.importorskip("agilephy.offload.rfnoc._uhd", reason="built only where UHD's headers are")

from agilephy.offload.rfnoc import _uhd, controller, usrp

TARGET = "rfnoc:addr=fake"
MAX_ITEMS = 363  # Odd, as it may be on a real link.
UHD_NAMES = {"ep": "SEP", "radio": "Radio", "duc": "DUC", "ddc": "DDC"}


def create_mock_block(core, simulation):
    if core.name not in controller.list_core_names():
        controller.register_core(core)
    return _uhd.create_mock_block(compute_noc_id(core), simulation.peek, simulation.poke)


class FakeStreamer:
    """One block's TX and RX streamer. The simulation advances only while UHD would block."""

    def __init__(self, block):
        self.block = block
        self.rx_queue = deque()
        self.streaming = False

    def get_max_items(self):
        return MAX_ITEMS

    def send(self, items, end_of_burst, timeout_s):
        assert 0 < len(items) <= MAX_ITEMS
        self.block.send_packets([Packet(items, end_of_burst)])
        return len(items)

    def receive(self, timeout_s):
        if not self.rx_queue and timeout_s:
            self.rx_queue += self.block.receive_packets()
        if not self.rx_queue:
            return np.empty(0, np.uint32), False, ""
        packet = self.rx_queue.popleft()
        if isinstance(packet, str):
            return np.empty(0, np.uint32), False, packet
        assert len(packet.items) <= MAX_ITEMS
        return packet.items, packet.ends_burst, ""

    def receive_error(self, timeout_s):
        time.sleep(timeout_s)
        return False

    def set_streaming(self, enabled):
        self.streaming = enabled


class FakeRadioBlock:
    """Records its calls. With resamplers, its sample rates are 200 MHz divided by an integer."""

    def __init__(self):
        self.calls = []
        self.resamplers = ("", "")
        self.rate_hz = 0

    def set_properties(self, text):
        self.calls.append(text)

    def set_sample_rate(self, rate_hz):
        self.rate_hz = 200e6 / round(200e6 / rate_hz) if all(self.resamplers) else rate_hz
        return self.rate_hz, self.rate_hz

    def set_gains(self, rx_gain_db, tx_gain_db):
        self.calls.append(("gains", rx_gain_db, tx_gain_db))

    def get_frequency_range_hz(self):
        return 70e6, 6e9

    def get_front_end_name(self):
        return "UBX RX" if all(self.resamplers) else "E3xx"

    def get_gain_range_db(self, direction):
        return 0, 31.5 if all(self.resamplers) else {"tx": 89.75, "rx": 76}[direction]

    def select_antenna(self, direction, name):
        return name or {"tx": "TX/RX", "rx": "RX2"}[direction]

    def is_lo_locked(self):
        return True

    def drop_late_bursts(self):
        self.calls.append("drop_late_bursts")

    def tune(self, frequency_hz, at_s, directions):
        self.calls.append(("tune", frequency_hz, at_s, *directions))

    def get_time_s(self):
        return time.monotonic()

    def get_tick_rate_hz(self):
        return 200e6 if all(self.resamplers) else self.rate_hz


def _format_block_id(instance):
    name, index = re.fullmatch(r"(.*?)(\d+)", instance).groups()
    return f"0/{UHD_NAMES.get(name, f'agilephy_{name}')}#{index}"


def _parse_port_index(name):
    return int(name[-1]) if name[-1].isdigit() else 0


class FakeGraph:
    """The graph. A test acts as the radio through the core's simulated block."""

    def __init__(self, device, cores):
        self.usrp = USRP_MODELS[device]
        self.cores = {_format_block_id(f"{core.name}0"): core for core in cores}
        self.edges = [
            (
                _format_block_id(c["srcblk"]),
                _parse_port_index(c["srcport"]),
                _format_block_id(c["dstblk"]),
                _parse_port_index(c["dstport"]),
            )
            for c in yaml.safe_load(render_image_yaml(USRP_MODELS[device], cores, MIN_VERSION))[
                "connections"
            ]
            if c["srcport"].startswith("out")
        ]
        self.connected = []
        self.streamers = {}
        self.radio_block = FakeRadioBlock()

    def get_streamer(self, block_id):
        if block_id not in self.streamers:
            core = self.cores[block_id]
            self.streamers[block_id] = FakeStreamer(ChdrBlock(core, self.usrp))
        return self.streamers[block_id]

    def get_simulation(self, core):
        return self.get_streamer(_format_block_id(f"{core.name}0")).block

    def get_static_edges(self):
        return self.edges

    def connect(self, *edge):
        assert edge in self.edges
        self.connected.append(edge)

    def commit(self):
        pass

    def get_block(self, block_id):
        if block_id == usrp.RADIO_BLOCK_ID:
            return self.radio_block
        return create_mock_block(self.cores[block_id], self.get_streamer(block_id).block)

    def create_tx_streamer(self, block_id):
        assert any("SEP" in edge[0] and edge[2] == block_id for edge in self.edges)
        return self.get_streamer(block_id)

    def create_rx_streamer(self, block_id):
        assert any(edge[0] == block_id and "SEP" in edge[2] for edge in self.edges)
        return self.get_streamer(block_id)

    def get_radio(self, block_id, duc_id, ddc_id):
        self.radio_block.resamplers = (duc_id, ddc_id)
        return self.radio_block


def install_fake_usrp(monkeypatch, device, cores):
    """Make TARGET open a fake USRP with ``cores``, and return its graph."""
    graph = FakeGraph(device, cores)
    monkeypatch.setattr(_uhd, "Graph", lambda device_args: graph)
    monkeypatch.setattr(usrp, "_SESSIONS", {})
    return graph
