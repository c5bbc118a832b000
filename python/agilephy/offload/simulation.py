# SPDX-License-Identifier: GPL-3.0-or-later
"""The target ``verilator``: the Verilog, simulated in this process by fpga/sim/harness.cc."""

import ctypes
import weakref
from ctypes import c_bool, c_double, c_int, c_int64, c_uint32, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.offload.description import Core
from agilephy.offload.device import NO_TIME, CoreError, Device, Stream
from agilephy.offload.toolchain.verilator import build_core

WORD_DTYPE = np.dtype([("data", "u8"), ("time", "i8"), ("cycle", "i8"), ("last", "?")], align=True)
STALL_MARGIN_CYCLES = 1000  # Added to the timeout, so that random gaps and stalls do not trip it.
UNLIMITED_PACKETS = 2**62  # A packet count that is never reached.


class _RunResult(IntEnum):
    """``RunResult`` of harness.cc."""

    DONE = 0
    PAUSED = 1
    IDLE = 2
    STALLED = 3


class _HarnessStatus(ctypes.Structure):
    """``Status`` of harness.cc."""

    _fields_ = tuple(
        (name, c_int64)
        for name in (
            "cycle",
            "complete_words",
            "sent_words",
            "max_input_delay",
            "hold_violations",
            "sideband_changes",
        )
    )


_SIGNATURES = {
    "create": (c_void_p, []),
    "destroy": (None, [c_void_p]),
    "get_status": (ctypes.POINTER(_HarnessStatus), [c_void_p]),
    "set_backpressure": (None, [c_void_p, c_uint32, c_double, c_double]),
    "set_input_interval": (None, [c_void_p, c_int64]),
    "send": (None, [c_void_p, c_void_p, c_int64]),
    "run_to": (c_int, [c_void_p, c_int64]),
    "wait_for_packets": (c_int, [c_void_p, c_int64, c_int64]),
    "pop_packets": (None, [c_void_p, c_void_p]),
    "get_sent_cycles": (None, [c_void_p, c_void_p]),
    "clear_queues": (None, [c_void_p]),
    "drive_sideband": (None, [c_void_p, c_void_p, c_int64]),
    "pop_sideband_changes": (None, [c_void_p, c_void_p]),
    "poke": (c_bool, [c_void_p, c_uint32, c_void_p, c_int64]),
    "peek": (c_int64, [c_void_p, c_uint32]),
}


@cache
def _load_library(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result_type, argument_types) in _SIGNATURES.items():
        function = getattr(library, f"harness_{name}")
        function.restype, function.argtypes = result_type, argument_types
    return library


class VerilatorDevice(Device):
    """A simulated core. The clock runs only inside calls; each call also transfers queued words.

    ``library`` replaces the bare core with another design that has the same ports.
    """

    def __init__(self, core: Core, library: Path | None = None) -> None:
        super().__init__(core)
        self._library = _load_library(library or build_core(core))
        self._pointer = self._library.harness_create()
        self._status = self._library.harness_get_status(self._pointer).contents
        self._destroy = weakref.finalize(self, self._library.harness_destroy, self._pointer)
        self._destroy.atexit = False  # A flowgraph's thread may still be inside the harness.
        self._stall_margin = self._input_interval = 0
        self._closed = False

    @property
    def _harness(self) -> int:
        if self._closed:
            raise ValueError(f"the core {self.core.name} is closed")
        return self._pointer

    @property
    def cycle(self) -> int:
        """The number of simulated clock cycles."""
        return self._status.cycle

    @property
    def max_input_delay_cycles(self) -> int:
        """The maximum delay in cycles from a word's due time to its transfer, since `pace`."""
        return self._status.max_input_delay

    @property
    def sent_cycles(self) -> NDArray[np.int64]:
        """The cycle [words] in which each input was accepted, since the queue was last empty."""
        cycles = np.empty(self._status.sent_words, np.int64)
        self._library.harness_get_sent_cycles(self._harness, cycles.ctypes.data)
        return cycles

    def shake(self, seed: int, gaps: float = 0.3, stalls: float = 0.3) -> None:
        """Deassert the input's tvalid and the output's tready with these probabilities."""
        self._library.harness_set_backpressure(self._harness, seed, gaps, stalls)
        self._stall_margin = STALL_MARGIN_CYCLES if gaps or stalls else 0

    def pace(self, cycles: int) -> None:
        """Offer an input word every ``cycles`` cycles, as a radio does; 0 disables pacing."""
        self._library.harness_set_input_interval(self._harness, cycles)
        self._input_interval = cycles

    def drive_sideband(self, changes: ArrayLike) -> None:
        """Queue ``changes`` [changes, (cycle, value)] for the sideband input, which starts at 0.

        Changes take effect in the order given, none before its cycle.
        """
        rows = np.ascontiguousarray(changes, np.int64).reshape(-1, 2)
        self._library.harness_drive_sideband(self._harness, rows.ctypes.data, len(rows))

    def pop_sideband_changes(self) -> NDArray[np.int64]:
        """Return the sideband output's changes [changes, (cycle, value)] since the previous call.

        Only the latest 65,536 are kept.
        """
        changes = np.empty((self._status.sideband_changes, 2), np.int64)
        self._library.harness_pop_sideband_changes(self._harness, changes.ctypes.data)
        return changes

    def run(self, cycles: int) -> None:
        """Advance the simulation by ``cycles`` clock cycles."""
        end_cycle = self.cycle + cycles
        while self._library.harness_run_to(self._harness, end_cycle) == _RunResult.PAUSED:
            pass

    def peek(self, address: int) -> int:
        value = self._library.harness_peek(self._harness, address)
        if value < 0:
            raise self._make_acknowledge_error()
        return value

    def _poke_words(self, address: int, words: NDArray[np.uint32]) -> None:
        if not self._library.harness_poke(self._harness, address, words.ctypes.data, len(words)):
            raise self._make_acknowledge_error()

    def _make_acknowledge_error(self) -> CoreError:
        return CoreError(f"the core {self.core.name} did not acknowledge a register access")

    def _send(self, stream: Stream) -> None:
        words = np.empty(len(stream.data), WORD_DTYPE)
        words["data"], words["last"] = stream.data, stream.last
        words["time"] = NO_TIME if stream.time is None else stream.time
        self._library.harness_send(self._harness, words.ctypes.data, len(words))

    def receive(self, count: int | None = None) -> Stream:
        timeout_cycles = self.core.drain_cycles + self._stall_margin + self._input_interval
        packet_count = UNLIMITED_PACKETS if count is None else count
        result = _RunResult.PAUSED
        while result == _RunResult.PAUSED:
            result = self._library.harness_wait_for_packets(
                self._harness, packet_count, timeout_cycles
            )
        if self._status.hold_violations:
            raise CoreError(f"the core {self.core.name} changed its output while tready was low")
        if result == _RunResult.STALLED or (result == _RunResult.IDLE and count is not None):
            raise self._make_timeout_error()
        words = np.empty(self._status.complete_words, WORD_DTYPE)
        self._library.harness_pop_packets(self._harness, words.ctypes.data)
        data = words["data"].astype(self._output_dtype)
        return Stream(data, words["last"], words["time"], words["cycle"])

    def reset(self) -> None:
        self._library.harness_clear_queues(self._harness)
        super().reset()
        self._library.harness_clear_queues(self._harness)

    def close(self) -> None:
        self._closed = True  # The model is freed with this object, which keeps `cycle` readable.
