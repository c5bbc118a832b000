# SPDX-License-Identifier: GPL-3.0-or-later
"""A core's RFNoC block, UHD's shell included, simulated at its CHDR and AXIS-Ctrl ports."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from agilephy.offload import VerilatorDevice
from agilephy.offload.rfnoc.block import generate_block_files
from agilephy.offload.rfnoc.image import USRP_MODELS
from agilephy.offload.toolchain.verilator import build_library
from agilephy.offload.toolchain.verilog import FPGA_DIRECTORY, render_module
from support.uhd_source import fetch_uhd_source

# The header of a data packet (RFNoC specification 1.0, 2.2.1).
LENGTH_SHIFT, TYPE_SHIFT, END_OF_BURST = 16, 53, 1 << 57
UNTIMED, TIMED = 6, 7
SHELL_CYCLES = 2000  # The NoC shell's store-and-forward latency for one packet.
E310, X310 = USRP_MODELS["e310"], USRP_MODELS["x310"]
XILINX_MODELS = {path.name: path.read_text() for path in FPGA_DIRECTORY.glob("*/xilinx_*v")}


@dataclass
class Packet:
    items: np.ndarray  # uint32 [items].
    ends_burst: bool = True
    time: int | None = None

    def serialize(self):
        timestamp_words = [] if self.time is None else [self.time]
        length = 8 * (1 + len(timestamp_words)) + 4 * len(self.items)
        packet_type = TIMED if timestamp_words else UNTIMED
        header = (
            length << LENGTH_SHIFT
            | packet_type << TYPE_SHIFT
            | END_OF_BURST * bool(self.ends_burst)
        )
        payload = np.pad(np.asarray(self.items, np.uint32), (0, len(self.items) % 2))
        return np.concatenate(
            [np.array([header, *timestamp_words], np.uint64), payload.view(np.uint64)]
        )

    @classmethod
    def parse(cls, words):
        header = int(words[0])
        timed = {UNTIMED: False, TIMED: True}[header >> TYPE_SHIFT & 7]
        length = header >> LENGTH_SHIFT & 0xFFFF
        assert len(words) == -(-length // 8)
        items = words.view(np.uint32)[2 + 2 * timed : length // 4]
        return cls(items, bool(header & END_OF_BURST), int(words[1]) if timed else None)


@cache
def _build_library(core, usrp):
    testbench_files = render_module(
        "tb/chdr_bench",
        "chdr_bench",
        module=core.module,
        fast_clock=int(usrp.has_fast_clock),
        sideband_ports=".sideband_in," * core.has_sideband_input
        + ".sideband_out," * core.has_sideband_output,
    )
    uhd = fetch_uhd_source()
    files = generate_block_files(core, usrp.clock, uhd) | XILINX_MODELS | testbench_files
    return build_library("chdr_bench", uhd.add_library_files(files), ["--no-timing"])


class ChdrBlock(VerilatorDevice):
    """A simulated block: the register API of a bare core, with CHDR packets on its streams."""

    def __init__(self, core, usrp):
        drain_cycles = 2 * (core.drain_cycles + SHELL_CYCLES)
        chdr_core = replace(core, input_bits=64, output_bits=64, drain_cycles=drain_cycles)
        super().__init__(chdr_core, _build_library(core, usrp))

    def send_packets(self, packets):
        self.send([packet.serialize() for packet in packets])

    def receive_packets(self, count=None):
        return [Packet.parse(words) for words in self.receive(count).split_packets()]


def join_bursts(packets):
    """Join packets into bursts, each with the time of its first packet."""
    ends = [index + 1 for index, packet in enumerate(packets) if packet.ends_burst]
    return [
        Packet(np.concatenate([p.items for p in packets[start:end]]), True, packets[start].time)
        for start, end in zip([0, *ends], ends, strict=False)
    ]
