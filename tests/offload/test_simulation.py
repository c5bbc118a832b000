# SPDX-License-Identifier: GPL-3.0-or-later
"""The harness and the device API, with a core that adds a register to each word."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from agilephy.offload import CoreError, Stream, VerilatorDevice
from agilephy.offload.toolchain.verilator import build_library
from agilephy.offload.toolchain.verilog import collect_unit_files
from support.example_core import EXAMPLE, WIDE_EXAMPLE
from support.paths import ROOT


@pytest.fixture
def simulation():
    return VerilatorDevice(EXAMPLE)


def simulate_with_fault(old, new):
    """Simulate the example with a fault in its Verilog."""
    files = collect_unit_files(EXAMPLE)
    [name] = (name for name in files if name.startswith("agilephy_example.") and name.endswith("v"))
    assert old in files[name]
    files[name] = files[name].replace(old, new)
    return VerilatorDevice(EXAMPLE, build_library(EXAMPLE.unit_module, files))


def test_registers_tables_and_memories_are_accessible(simulation):
    assert (simulation.read("offset"), simulation.read("identity")) == (1, EXAMPLE.identity)
    simulation.write("offset", -3)
    assert (simulation.read("offset"), simulation.read("square")) == (-3, 13**2)
    simulation.load("scratch", [7, -1, 2**32 - 2], start=13)
    assert [simulation.peek(0x100 + i) for i in (13, 14, 15)] == [7, 2**32 - 1, 2**32 - 2]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda simulation: simulation.write("offset", 101),
            r"offset must be -100\.\.100, got 101",
        ),
        (lambda simulation: simulation.write("square", 1), "no register 'square' to write"),
        (lambda simulation: simulation.read("reset"), "no register 'reset' to read"),
        (lambda simulation: simulation.load("scratch", [0] * 4, start=13), "holds 16 words"),
        (lambda simulation: simulation.load("scratch", [2**32]), "32 bits"),
        (lambda simulation: simulation.send(np.ones((1, 2))), "integers"),
        (lambda simulation: simulation.send([[1], []]), "one or more words"),
        (lambda simulation: simulation.exchange([[1], [1, 2, 3]]), "differ in length"),
        (lambda simulation: simulation.receive(1), "timed out"),
        (lambda simulation: (simulation.close(), simulation.read("offset")), "closed"),
    ],
)
def test_invalid_call_raises_value_error(simulation, action, message):
    with pytest.raises(ValueError, match=message):
        action(simulation)


def test_close_is_idempotent(simulation):
    with simulation:
        simulation.close()
    with pytest.raises(ValueError, match="closed"):
        simulation.read("offset")


def test_error_flag_is_sticky_until_read(simulation):
    simulation.poke(0, 101)
    simulation.run(100)
    with pytest.raises(CoreError, match="flagged an error: register"):
        simulation.exchange([[5]])
    assert simulation.exchange([[5]]).tolist() == [[6]]


def test_replies_to_an_interrupted_call_are_dropped(simulation, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(simulation, "receive", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            simulation.exchange([[5]])
    assert simulation.exchange([[7]]).tolist() == [[8]]


def test_64_bit_and_negative_words_are_preserved():
    replies = VerilatorDevice(WIDE_EXAMPLE).exchange([[2**63 + 2**32 - 1, 0, -2]])
    assert replies.tolist() == [[2**63 + 2**32, 1, 2**64 - 1]]


def test_backpressure_is_seeded_and_lossless():
    rows = np.arange(3000).reshape(-1, 3)
    end_cycles = []
    for seed, gaps, stalls in [(1, 0, 0), (1, 0.5, 0), (1, 0, 0.5), (1, 0, 0.5), (2, 0, 0.5)]:
        simulation = VerilatorDevice(EXAMPLE)
        simulation.shake(seed, gaps, stalls)
        simulation.send(rows)
        out = simulation.receive(len(rows))
        np.testing.assert_array_equal(out.stack_packets(), rows + 1)
        end_cycles.append(out.cycle[-1])
    assert end_cycles[0] == rows.size
    assert end_cycles[1:] == pytest.approx([2 * rows.size] * 4, rel=0.05)
    assert end_cycles[2] == end_cycles[3] != end_cycles[4]


def test_pacing_and_latency_are_cycle_exact(simulation):
    simulation.pace(5)
    simulation.send([np.arange(20)])
    out = simulation.receive(1)
    assert set(np.diff(simulation.sent_cycles)) == {5}
    assert set(out.cycle - simulation.sent_cycles) == {1}
    assert simulation.max_input_delay_cycles == 0

    simulation.shake(0, gaps=0, stalls=1)
    simulation.send([np.arange(20)])
    simulation.run(100)
    simulation.shake(0, gaps=0, stalls=0)
    simulation.receive(1)
    assert 90 <= simulation.max_input_delay_cycles <= 95


def test_stalled_output_times_out_and_recovers(simulation):
    simulation.shake(0, gaps=0, stalls=1)
    simulation.send([[1, 2, 3]])
    with pytest.raises(CoreError, match="timed out"):
        simulation.receive()
    simulation.shake(0, gaps=0, stalls=0)
    assert simulation.receive().stack_packets().tolist() == [[2, 3, 4]]


def test_write_and_reset_take_effect_mid_stream(simulation):
    simulation.send([np.zeros(100, int)])
    simulation.run(40)
    simulation.write("offset", 9)
    assert simulation.receive(1).data.tolist() == [1] * 42 + [9] * 58

    simulation.send([np.zeros(100, int)])
    simulation.run(40)
    simulation.reset()
    assert simulation.exchange([[5]]).tolist() == [[6]]


def test_receive_returns_only_complete_packets_with_timestamps(simulation):
    simulation.send(Stream(np.arange(3), np.array([1, 0, 0]), np.array([-1, 2**40, -1])))
    assert simulation.receive().time.tolist() == [-1]
    simulation.send([[3]])
    out = simulation.receive()
    assert (out.data.tolist(), out.time.tolist()) == ([2, 3, 4], [2**40] * 3)


def test_packet_words_splits_a_stream_without_tlast(simulation):
    simulation.shake(3)
    for length in (3, 1, 4):
        simulation.write("packet_words", length)
        simulation.send(Stream(np.arange(12), np.zeros(12, bool)))
        assert simulation.receive().stack_packets().shape == (12 // length, length)


def test_axi_stream_hold_violation_is_detected():
    simulation = simulate_with_fault("m_axis_tready || !m_axis_tvalid", "1'b1")
    simulation.shake(1)
    simulation.send(np.arange(100).reshape(-1, 1))
    with pytest.raises(CoreError, match="changed its output while tready was low"):
        simulation.receive()


def test_concurrent_simulations_are_independent():
    def run_simulation(offset):
        with VerilatorDevice(EXAMPLE) as simulation:
            simulation.write("offset", offset)
            return set(simulation.exchange(np.zeros((100_000, 1), int)).ravel())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_simulation, range(8))) == [{offset} for offset in range(8)]


def test_signal_interrupts_a_long_run():
    script = """
import signal
from support.example_core import EXAMPLE
from agilephy.offload import VerilatorDevice
simulation = VerilatorDevice(EXAMPLE)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
simulation.run(10**15)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "tests", capture_output=True, timeout=300
    )
    assert b"KeyboardInterrupt" in process.stderr


def test_sideband_changes_are_driven_and_recorded_at_their_cycles(simulation):
    simulation.drive_sideband([(5, 1), (6, 0), (40, -2)])
    simulation.run(20)
    assert simulation.pop_sideband_changes().tolist() == [[6, 1], [7, 0]]
    simulation.run(30)
    assert simulation.pop_sideband_changes().tolist() == [[41, -2]]
