# SPDX-License-Identifier: GPL-3.0-or-later
"""The transport-independent API of a running core: registers, memories and packets."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.offload.description import CLEAR_ERRORS, ERRORS, RESET, WORD_MASK, Core

NO_TIME = -1
# Python handles Ctrl-C only between native calls, so they are kept short.
MAX_WORDS_PER_POKE = 1024
Packets = NDArray | Sequence[ArrayLike]


class CoreError(ValueError):
    """The core raised an error flag, or timed out."""


def _convert_to_words(values: ArrayLike) -> NDArray:
    words = np.asarray(values)
    if words.dtype.kind in "iub":
        return words.astype(np.uint64)
    if isinstance(values, np.ndarray) and words.dtype != object:
        raise ValueError(f"words must be integers, got {words.dtype}")
    # NumPy converts Python integers to floats if only some of them exceed 2**63.
    wrap = np.frompyfunc(lambda value: operator.index(value) % 2**64, 1, 1)
    return wrap(np.array(values, dtype=object)).astype(np.uint64)


@dataclass(frozen=True)
class Stream:
    """AXI-Stream transfers. Each array has the shape [words].

    Attributes:
        data: The words, as uint32 or uint64.
        last: bool; True on the last word of a packet.
        time: int64; the radio timestamp in ticks, or NO_TIME.
        cycle: int64; the clock cycle in which a simulated core output the word.
    """

    data: NDArray
    last: NDArray
    time: NDArray | None = None
    cycle: NDArray | None = None

    @classmethod
    def from_packets(cls, packets: Packets) -> "Stream":
        """Concatenate a 2-D array's rows, or 1-D arrays. Negative words wrap modulo 2**64."""
        if isinstance(packets, np.ndarray) and packets.ndim == 2 and packets.shape[1]:
            last = np.zeros(packets.shape, bool)
            last[:, -1] = True
            return cls(_convert_to_words(packets).ravel(), last.ravel())
        parts = [_convert_to_words(packet) for packet in packets]
        if any(part.ndim != 1 or not len(part) for part in parts):
            raise ValueError("a packet must be a sequence of one or more words")
        data = np.concatenate([np.empty(0, np.uint64), *parts])
        is_last = np.zeros(len(data), bool)
        is_last[np.cumsum([len(part) for part in parts], dtype=np.intp) - 1] = True
        return cls(data, is_last)

    def split_packets(self) -> list[NDArray]:
        """Return the complete packets, each of shape [words]."""
        return np.split(self.data, np.flatnonzero(self.last) + 1)[:-1]

    def stack_packets(self) -> NDArray:
        """Return the packets as [packets, words], or raise CoreError if their lengths differ."""
        count = np.count_nonzero(self.last)
        if not count:
            return self.data[:0].reshape(0, 0)
        length = len(self.data) // count
        if length * count != len(self.data) or not self.last[length - 1 :: length].all():
            raise CoreError("the core's packets differ in length")
        return self.data.reshape(count, length)


class Device(ABC):
    """Access to a core's registers and memories by name, and to its streams. Not thread-safe."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._has_pending_replies = False
        self._output_dtype = np.uint32 if core.output_bits <= 32 else np.uint64

    @abstractmethod
    def peek(self, address: int) -> int:
        """Read the word at an address."""

    @abstractmethod
    def _poke_words(self, address: int, words: NDArray[np.uint32]) -> None:
        """Write at most `MAX_WORDS_PER_POKE` words to consecutive addresses."""

    @abstractmethod
    def _send(self, stream: Stream) -> None:
        """Queue words, without waiting for the core's output to be read."""

    @abstractmethod
    def receive(self, count: int | None = None) -> Stream:
        """Wait until all input is consumed and ``count`` packets are output; return all packets.

        With None, wait until the core is idle. Raises CoreError on a timeout.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the core. Further calls have no effect."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def poke(self, address: int, value: int) -> None:
        """Write ``value`` to a word address, without a range check."""
        self._poke_words(address, np.array([int(value) & WORD_MASK], np.uint32))

    def write(self, name: str, value: int) -> None:
        """Write a register. Raises ValueError if the value is out of its range."""
        register = self.core.get_register(name, "w")
        self.poke(register.address, register.check_value(value))

    def read(self, name: str) -> int:
        """Read a register."""
        register = self.core.get_register(name, "r")
        value = self.peek(register.address)
        return value - (value >> 31 << 32) if register.minimum < 0 else value

    def load(self, name: str, values: ArrayLike, start: int = 0) -> None:
        """Write 32-bit integers to the memory ``name``, beginning at the word index ``start``."""
        memory = self.core.get_memory(name)
        words = _convert_to_words(values).ravel().view(np.int64)
        if not 0 <= start <= memory.words - len(words):
            raise ValueError(
                f"{name} of the core {self.core.name} holds {memory.words} words, "
                f"got {len(words)} at start={start}"
            )
        if np.any((words < -(2**31)) | (words > WORD_MASK)):
            raise ValueError(f"a value for {name} does not fit in 32 bits")
        for offset in range(0, len(words), MAX_WORDS_PER_POKE):
            chunk = words[offset : offset + MAX_WORDS_PER_POKE].astype(np.uint32)
            self._poke_words(memory.address + start + offset, chunk)

    def send(self, packets: Packets | Stream) -> None:
        """Queue packets for the core."""
        self._send(packets if isinstance(packets, Stream) else Stream.from_packets(packets))

    def exchange(self, packets: Packets) -> NDArray:
        """Send packets and return the replies [packets, words]. An error flag raises CoreError."""
        if self._has_pending_replies:  # Discard late replies to a failed call.
            self.receive()
            self.errors()
        stream = Stream.from_packets(packets)
        self._has_pending_replies = True
        self._send(stream)
        replies = self.receive(len(packets))
        self.raise_on_errors()
        self._has_pending_replies = False
        return replies.stack_packets()

    def errors(self) -> tuple[str, ...]:
        """Return the names of the raised error flags, and clear them."""
        flags = self.peek(ERRORS.address)
        if not flags:
            return ()
        self.poke(CLEAR_ERRORS.address, flags)
        return tuple(name for bit, name in enumerate(self.core.errors) if flags >> bit & 1)

    def raise_on_errors(self) -> None:
        """Raise CoreError if an error flag has been raised."""
        if errors := self.errors():
            raise CoreError(f"the core {self.core.name} flagged an error: {', '.join(errors)}")

    def reset(self) -> None:
        """Restore the registers' defaults, and drop the packets in flight."""
        self.poke(RESET.address, 1)

    def _make_timeout_error(self) -> CoreError:
        flags = ", ".join(self.errors()) or "none"
        return CoreError(f"the core {self.core.name} timed out (error flags: {flags})")
