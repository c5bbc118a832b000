# SPDX-License-Identifier: GPL-3.0-or-later
"""The target ``rfnoc``: a core's registers and packets through UHD. A packet is a burst."""

import contextlib
import time

import numpy as np
from numpy.typing import NDArray

from agilephy.offload.description import IDENTITY, Core
from agilephy.offload.device import NO_TIME, CoreError, Device, Stream
from agilephy.offload.rfnoc.block import ITEM_BITS
from agilephy.offload.rfnoc.controller import _uhd
from agilephy.offload.rfnoc.usrp import RadioChannel, UsrpSession

POLL_TIMEOUT_S = 0.02  # The timeout of one UHD call. A core with no output for this long is idle.
MAX_POLL_COUNT = 50  # A core has timed out after this many consecutive failed calls: 1 s.


class UsrpDevice(Device):
    """A core in a USRP. If one stream is connected to the radio, the host has only the other.

    Attributes:
        stream_errors: The number of radio overruns and lost packets.
    """

    def __init__(self, core: Core, session: UsrpSession) -> None:
        super().__init__(core)
        self.stream_errors = 0
        self._session = session
        self._fragments: list[NDArray] = []
        self._packets: list[NDArray] = []
        self._discard_burst = False  # After a loss, the next burst may be incomplete.
        with session.lock:
            self._block_id = session.find_free_block(core)
            self._block = session.graph.get_block(self._block_id)
            if self._block.peek(IDENTITY.address) != core.identity:
                raise ValueError(
                    f"the USRP's image holds another version of the core {core.name}; "
                    "build it again with `agilephy fpga prepare`"
                )
            self._radio = session.radio if core.connects_to_radio else None
            self._tx_streamer = (
                None if core.timed_input else session.graph.create_tx_streamer(self._block_id)
            )
            self._rx_streamer = (
                None if core.timed_output else session.graph.create_rx_streamer(self._block_id)
            )
            session.graph.commit()
            session.block_owners[self._block_id] = self
            if self._rx_streamer and core.timed_input:
                session.rx_streamers.add(self._rx_streamer)
        self.reset()

    @property
    def radio(self) -> RadioChannel:
        """The radio channel that the core is connected to."""
        if not self._radio:
            raise ValueError(f"the core {self.core.name} is not connected to the radio")
        return self._radio

    def _check_open(self) -> None:
        if self._session.block_owners.get(self._block_id) is not self:
            raise ValueError(f"the core {self.core.name} is closed")

    def peek(self, address: int) -> int:
        self._check_open()
        return self._block.peek(address)

    def _poke_words(self, address: int, words: NDArray[np.uint32]) -> None:
        self._check_open()
        self._block.poke(address, words.tolist())

    def _send(self, stream: Stream) -> None:
        self._check_open()
        if not self._tx_streamer:
            raise ValueError(
                f"cannot send to core {self.core.name!r}: its input port is connected to the "
                "radio, not to the host"
            )
        items_per_word = self.core.input_bits // ITEM_BITS
        items = stream.data.astype(f"<u{4 * items_per_word}").view(np.uint32)
        max_items = self._tx_streamer.get_max_items() // items_per_word * items_per_word
        bursts = np.split(items, (np.flatnonzero(stream.last) + 1) * items_per_word)
        for burst in bursts:
            for start in range(0, len(burst), max_items):
                end_of_burst = start + max_items >= len(burst) and burst is not bursts[-1]
                self._send_chdr_packet(
                    self._tx_streamer, burst[start : start + max_items], end_of_burst
                )

    def _send_chdr_packet(
        self, streamer: _uhd.TxStreamer, items: NDArray[np.uint32], end_of_burst: bool
    ) -> None:
        for attempt in range(MAX_POLL_COUNT):
            if streamer.send(items, end_of_burst, POLL_TIMEOUT_S if attempt else 0):
                return
            # The core's input may be stalled by backpressure on its output.
            while self._rx_streamer and self._receive_chdr_packet(0):
                pass
        raise self._make_timeout_error()

    def _receive_chdr_packet(self, timeout_s: float) -> bool:
        """Read one CHDR packet from UHD, and return whether a packet or an error arrived."""
        if not self._rx_streamer:
            self._check_open()
            raise ValueError(
                f"cannot receive from core {self.core.name!r}: its output port is connected to the "
                "radio, not to the host"
            )
        items, end_of_burst, error = self._rx_streamer.receive(timeout_s)
        if error:
            self.stream_errors += 1
            self._discard_burst = True
            if not self.core.timed_input:
                raise CoreError(f"packets from the core {self.core.name} were lost: {error}")
        if len(items):
            self._fragments.append(items)
        if end_of_burst and self._fragments:
            if not self._discard_burst:
                self._packets.append(np.concatenate(self._fragments).view(self._output_dtype))
            self._fragments, self._discard_burst = [], False
        return bool(len(items) or error)

    def _pop_packets(self) -> Stream:
        stream, self._packets = Stream.from_packets(self._packets), []
        timestamps = np.full(len(stream.data), NO_TIME)
        return Stream(stream.data.astype(self._output_dtype), stream.last, timestamps)

    def wait_for_late_burst(self, timeout_s: float) -> bool:
        """Return whether the radio reports a late or interrupted burst within ``timeout_s``."""
        assert self._tx_streamer
        return self._tx_streamer.receive_error(timeout_s)

    def poll(self, timeout_s: float, max_extra_count: int = MAX_POLL_COUNT) -> Stream:
        """Return the packets that have arrived, waiting up to ``timeout_s`` for the first.

        It then reads up to ``max_extra_count`` more CHDR packets. UHD waits 1 ms for each even with
        a timeout of 0, so a caller that cannot afford that delay passes 0.
        """
        deadline = time.monotonic() + timeout_s
        while not self._packets and (remaining_s := deadline - time.monotonic()) > 0:
            self._receive_chdr_packet(min(remaining_s, POLL_TIMEOUT_S))
        for _ in range(max_extra_count):
            if not self._receive_chdr_packet(0):
                break
        return self._pop_packets()

    def receive(self, count: int | None = None) -> Stream:
        if count is None and not self.core.timed_input:
            while self._receive_chdr_packet(POLL_TIMEOUT_S):
                pass
        if not count:
            return self.poll(0)
        while len(self._packets) < count:
            if not any(self._receive_chdr_packet(POLL_TIMEOUT_S) for _ in range(MAX_POLL_COUNT)):
                raise self._make_timeout_error()
        return self._pop_packets()

    def reset(self) -> None:
        if self.core.timed_input:
            self.radio.stop()
        super().reset()
        if self._rx_streamer:
            # Packets in flight still reach the core, so drain them and reset it again.
            with contextlib.suppress(CoreError):
                self.receive()
            super().reset()
            while self._receive_chdr_packet(POLL_TIMEOUT_S):
                pass
        self._fragments, self._packets, self._discard_burst = [], [], False

    def close(self) -> None:
        if self._rx_streamer and self.core.timed_input:
            self.radio.stop()
        with self._session.lock:
            # UHD disconnects a streamer that is destroyed.
            self._tx_streamer = self._rx_streamer = None
            if self._session.block_owners.get(self._block_id) is self:
                del self._session.block_owners[self._block_id]
