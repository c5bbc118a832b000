# SPDX-License-Identifier: GPL-3.0-or-later
"""Selective-repeat ARQ of the reliable stream, in both directions of one endpoint."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agilephy.link.counters import Counters
from agilephy.link.events import Delivered, Event
from agilephy.link.mac.arq.block_ack import BurstRecord, ReceiveScoreboard, UnackedBursts
from agilephy.link.mac.arq.stream import ReorderBuffer, SendBuffer
from agilephy.link.mac.frames.bodies import RX_INACTIVE_SLOTS, BlockAck
from agilephy.link.settings import Settings

# Long enough that a block ack after an outage still prevents needless retransmissions.
_ACK_TIMEOUT_SLOTS = 4 * RX_INACTIVE_SLOTS
_HEAD_RETRANSMIT_BYTES = 1600  # Covers one message of Ethernet size.

_make_tuple = tuple.__new__  # Twice as fast as the constructor of a named tuple.


class ArqSessionState(NamedTuple):
    """The state that `SelectiveRepeatArq.reset_session_state` discards."""

    reorder_buffer: ReorderBuffer
    scoreboard: ReceiveScoreboard
    unacked_bursts: UnackedBursts
    next_frame_number: int


class SelectiveRepeatArq:
    """Numbers frames, tracks their acknowledgement, retransmits losses and reorders arrivals.

    Args:
        queue_bytes: The capacity of the send buffer.

    Attributes:
        send_buffer: The outgoing stream. Its queued messages outlast a session.
        scoreboard: The frames received in this session.
        next_frame_number: The number of the next frame to transmit.
    """

    def __init__(self, settings: Settings, counters: Counters, queue_bytes: int) -> None:
        self._settings, self._counters, self._queue_bytes = settings, counters, queue_bytes
        self.send_buffer = SendBuffer(settings.window_bytes)
        # The acked offset, and the slot of its last change.
        self._head_offset = self._head_slot = 0
        self.reset_session_state()

    @property
    def delivered_offset(self) -> int:
        """The offset up to which the incoming stream has been delivered."""
        return self._reorder_buffer.delivered_offset

    @property
    def _timeout_slots(self) -> int:
        return _ACK_TIMEOUT_SLOTS + 2 * self._settings.latency_slots

    def reset_session_state(self) -> None:
        """Discard the frame numbers, the acknowledgement state and the incoming stream."""
        settings = self._settings
        self._reorder_buffer = ReorderBuffer(settings.window_bytes)
        self.scoreboard = ReceiveScoreboard(settings.ack_window_frames)
        self._unacked_bursts = UnackedBursts(settings.ack_window_frames, self._timeout_slots)
        self.next_frame_number = 1

    def get_session_state(self) -> ArqSessionState:
        """Return the state of the current session, for `restore_session_state`."""
        return ArqSessionState(
            self._reorder_buffer, self.scoreboard, self._unacked_bursts, self.next_frame_number
        )

    def restore_session_state(self, state: ArqSessionState) -> None:
        """Continue a session. No stream data may have been sent since its state was taken."""
        self._reorder_buffer, self.scoreboard, self._unacked_bursts, self.next_frame_number = state
        self.apply_settings(self._settings)

    def apply_settings(self, settings: Settings) -> list[BurstRecord]:
        """Resize the windows for ``settings``, and return the bursts that this times out."""
        self._settings, window_frames = settings, settings.ack_window_frames
        self.send_buffer.window_bytes = settings.window_bytes
        # Segments sent within the previous window may still arrive.
        reorder_buffer = self._reorder_buffer
        reorder_buffer.window_bytes = max(reorder_buffer.window_bytes, settings.window_bytes)
        self.scoreboard.resize_window(window_frames)
        return self._complete_bursts(
            self._unacked_bursts.reconfigure(window_frames, self._timeout_slots)
        )

    def mark_late(self, start_s: float, end_s: float) -> None:
        """Record that the radio did not transmit the bursts between ``start_s`` and ``end_s``."""
        self._unacked_bursts.mark_late(start_s, end_s)

    def enqueue_messages(self, payloads: Sequence[bytes], port: int) -> int:
        """Queue messages until the send buffer is full, and return their number."""
        count = self.send_buffer.append_messages(payloads, port, self._queue_bytes)
        self._counters.packets_queued += count
        self._counters.packets_refused += count < len(payloads)
        return count

    def receive_segments(self, segments: list[tuple], time_s: float, events: list[Event]) -> None:
        """Append to ``events`` the messages that ``segments``, of offset and data, complete."""
        first_index, byte_count = len(events), 0
        for offset, data in segments:
            for port, payload in self._reorder_buffer.add_segment(offset, data):
                byte_count += len(payload)
                events.append(_make_tuple(Delivered, (time_s, port, payload)))
        self._counters.packets_received += len(events) - first_index
        self._counters.bytes_received += byte_count

    def retransmit_stalled_head(self, slot: int) -> None:
        """Retransmit the head of the stream in every slot once it has stalled for a round trip.

        A stall that long means that a retransmission was lost too. All later data is blocked, so
        waiting a round trip for each further attempt would cost more than the duplicates.
        """
        acked_offset = self.send_buffer.acked_offset
        if acked_offset == self.send_buffer.sent_offset or acked_offset != self._head_offset:
            self._head_offset, self._head_slot = acked_offset, slot
        elif slot > self._head_slot + 2 * self._settings.latency_slots:
            self.send_buffer.retransmit_head(_HEAD_RETRANSMIT_BYTES)

    def register_burst(self, burst: BurstRecord) -> list[BurstRecord]:
        """Track a transmitted burst, and return the earlier bursts that have timed out."""
        self.next_frame_number += len(burst.frames)
        return self._complete_bursts(self._unacked_bursts.add_burst(burst))

    def is_block_ack_valid(self, block_ack: BlockAck) -> bool:
        """Return whether ``block_ack`` refers only to frames and bytes that were sent."""
        return (
            block_ack.highest_frame_number < self.next_frame_number
            and block_ack.delivered_offset <= self.send_buffer.sent_offset
        )

    def process_block_ack(self, block_ack: BlockAck) -> list[BurstRecord] | None:
        """Return the bursts that ``block_ack`` completes, or None if it names no newer frame."""
        offset = block_ack.delivered_offset
        self._counters.bytes_delivered += max(offset - self.send_buffer.acked_offset, 0)
        self._counters.packets_acked += self.send_buffer.acknowledge_offset(offset)
        if block_ack.highest_frame_number <= self._unacked_bursts.highest_acked_number:
            return None
        return self._complete_bursts(self._unacked_bursts.apply_block_ack(block_ack))

    def _complete_bursts(self, bursts: Iterator[BurstRecord]) -> list[BurstRecord]:
        """Count the frames of ``bursts``, and queue their lost segments for retransmission."""
        completed = list(bursts)
        for burst in completed:
            for frame in burst.frames:
                if frame.is_acked:
                    self._counters.frames_acked += 1
                    continue
                self._counters.frames_lost += not burst.is_late
                for start, end in frame.byte_ranges:
                    self.send_buffer.mark_lost(start, end)
        return completed
