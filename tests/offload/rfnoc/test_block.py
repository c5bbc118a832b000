# SPDX-License-Identifier: GPL-3.0-or-later
"""The RFNoC blocks at the CHDR level, inside UHD's own Verilog."""

import numpy as np
import pytest

from agilephy.experiments.core_cycles import measure_cycles
from agilephy.offload import VerilatorDevice, lint_core
from agilephy.offload.cores import find_core, list_core_names
from agilephy.offload.device import NO_TIME
from agilephy.offload.rfnoc.block import compute_noc_id, generate_block_files
from agilephy.offload.toolchain.verilator import lint_files
from support.chdr import E310, X310, XILINX_MODELS, ChdrBlock, Packet, join_bursts
from support.example_core import EXAMPLE, WIDE_EXAMPLE
from support.uhd_source import fetch_uhd_source

RADIO_PACKET_WORDS = 256
# Each block needs its own build, so all but these are marked slow.
FAST_CASES = [("bandit", E310), ("cqi_tree", X310)]
BLOCK_CASES = [
    pytest.param(
        n, usrp, id=f"{n}-{usrp.name}", marks=[pytest.mark.slow] * ((n, usrp) not in FAST_CASES)
    )
    for n in list_core_names()
    for usrp in (E310, X310)
    if usrp.supports_core(find_core(n))
]


@pytest.mark.parametrize("name", list_core_names())
def test_core_and_block_pass_lint(name):
    core = find_core(name)
    lint_core(core)
    uhd = fetch_uhd_source()
    files = uhd.add_library_files(generate_block_files(core, X310.clock, uhd) | XILINX_MODELS)
    lint_files(f"rfnoc_block_{core.module}", files, ["-GHALF_RATE=1", "--no-timing"])


def test_sideband_ports_connect_to_the_core():
    block = ChdrBlock(EXAMPLE, E310)
    block.drive_sideband([(10, 2**62 + 5), (31, -1)])
    block.run(100)
    assert block.pop_sideband_changes().tolist() == [[11, 2**62 + 5], [32, -1]]


def test_noc_ids_are_unique():
    assert len({compute_noc_id(find_core(name)) for name in list_core_names()}) == len(
        list_core_names()
    )


@pytest.mark.parametrize("usrp", [E310, X310])
def test_bursts_of_any_length_keep_their_data_and_timestamps(usrp):
    block = ChdrBlock(EXAMPLE, usrp)
    block.write("offset", 7)
    block.shake(1, gaps=0.3, stalls=0.6)
    rng = np.random.default_rng(2)
    sent = []
    for length in [1, 255, 256, 257, 512, 5000, *rng.integers(1, 9, 100)]:
        items = rng.integers(0, 2**32, length, dtype=np.uint32)
        parts = np.split(items, range(363, length, 363))
        timed = rng.random() < 0.5
        sent += [
            Packet(p, p is parts[-1], int(rng.integers(2**62)) if timed else None) for p in parts
        ]
    block.send_packets(sent)
    received = block.receive_packets()

    assert max(len(packet.items) for packet in received) == 256
    assert sum(p.time is not None for p in received) == sum(
        b.time is not None for b in join_bursts(received)
    )
    for actual, expected in zip(join_bursts(received), join_bursts(sent), strict=True):
        np.testing.assert_array_equal(actual.items, expected.items + np.uint32(7))
        assert actual.time == expected.time
    assert block.read("timed_words") == sum(packet.time is not None for packet in sent)


@pytest.mark.parametrize(("usrp", "cycles_per_word"), [(E310, 1), (X310, 2)])
def test_wide_core_transfers_64_bits_per_core_cycle(usrp, cycles_per_word):
    block = ChdrBlock(WIDE_EXAMPLE, usrp)
    words = np.arange(20_000, dtype=np.uint64) * 2**32 + np.uint64(2**32 - 1)
    parts = np.split(words.view(np.uint32), 40)
    block.send_packets([Packet(part, part is parts[-1]) for part in parts])
    output = block.receive()
    [burst] = join_bursts([Packet.parse(packet) for packet in output.split_packets()])
    np.testing.assert_array_equal(burst.items.view(np.uint64), words + np.uint64(1))
    assert np.ptp(output.cycle) == pytest.approx(len(words) * cycles_per_word, rel=0.03)


@pytest.mark.parametrize("usrp", [E310, X310])
@pytest.mark.parametrize("words", [5, 256, 300])
def test_reset_terminates_the_open_burst(usrp, words):
    block = ChdrBlock(EXAMPLE, usrp)
    block.send_packets([Packet(np.arange(words), ends_burst=False)])
    block.run(2000)
    block.write("reset", 1)
    block.send_packets([Packet(np.array([41]))])
    truncated, following = join_bursts(block.receive_packets())
    assert (len(truncated.items), following.items.tolist()) == (words + 1, [42])


class MirroredDevice(VerilatorDevice):
    """A bare core that copies each register write and input word to its RFNoC block."""

    def __init__(self, core, usrp):
        super().__init__(core)
        self.block = ChdrBlock(core, usrp)
        self.block.shake(5, gaps=0.1, stalls=0.1)
        self.expected, self.received = [], []

    def _poke_words(self, address, words):
        self.received += self.block.receive_packets()  # Drain, so that no write overtakes a packet.
        super()._poke_words(address, words)
        self.block._poke_words(address, words)

    def _send(self, stream):
        super()._send(stream)
        time = np.full(len(stream.data), NO_TIME) if stream.time is None else stream.time
        starts = (np.arange(len(time)) % RADIO_PACKET_WORDS == 0) | (time != NO_TIME)
        starts[1:] |= np.asarray(stream.last[:-1], bool)
        data = stream.data.astype(f"u{self.core.input_bits // 8}")
        packets = []
        for part in np.split(np.arange(len(time)), np.flatnonzero(starts)[1:]):
            timestamp = None if time[part[0]] == NO_TIME else int(time[part[0]])
            packets.append(Packet(data[part].view(np.uint32), stream.last[part[-1]], timestamp))
        self.block.send_packets(packets)

    def receive(self, count=None):
        output = super().receive(count)
        times = output.time[output.last]
        self.expected += [
            (p.view(np.uint32).tolist(), t)
            for p, t in zip(output.split_packets(), times, strict=True)
        ]
        return output


@pytest.mark.parametrize(("name", "usrp"), BLOCK_CASES)
def test_block_output_matches_bare_core(name, usrp):
    core = find_core(name)
    mirror = MirroredDevice(core, usrp)
    measure_cycles(mirror)
    mirror.receive()
    received = join_bursts(mirror.received + mirror.block.receive_packets())
    assert mirror.expected
    assert [
        (b.items.tolist(), NO_TIME if b.time is None else b.time) for b in received
    ] == mirror.expected
    assert mirror.block.errors() == ()
    assert mirror.block.read("identity") == core.identity
