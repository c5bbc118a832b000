# SPDX-License-Identifier: GPL-3.0-or-later
"""The reliable byte stream: length-prefixed messages, segmented at any offset to fill frames."""

import bisect
import heapq
import operator
import struct
from collections.abc import Iterable

MAX_MESSAGE_BYTES = 65_535
MAX_PORT = 255

_MESSAGE_HEADER = struct.Struct("<HB")  # Payload length, port.
MESSAGE_HEADER_OCTETS = _MESSAGE_HEADER.size


def _parse_messages(stream: bytes) -> tuple[list[tuple[int, bytes]], int]:
    """Return the port and payload of each complete message, and the offset after the last."""
    messages, offset, limit = [], 0, len(stream)
    while (start := offset + MESSAGE_HEADER_OCTETS) <= limit:
        length, port = _MESSAGE_HEADER.unpack_from(stream, offset)
        if start + length > limit:
            break
        offset = start + length
        messages.append((port, stream[start:offset]))
    return messages, offset


class SendBuffer:
    """Stores each message until the peer acknowledges its delivery.

    Attributes:
        sent_offset: The stream offset of the first byte that has never been sent.
        acked_offset: The stream offset up to which the peer has delivered.
    """

    def __init__(self, window_bytes: int) -> None:
        self.window_bytes = window_bytes
        self._stream = bytearray()
        self._base_offset = 0  # The stream offset of _stream[0], which starts a message.
        self._message_ends: list[int] = []  # The stream offset after each message in _stream.
        self._lost_ranges: list[tuple[int, int]] = []  # A heap of byte ranges to retransmit.
        self.sent_offset = self.acked_offset = 0

    def __len__(self) -> int:
        return len(self._stream)

    @property
    def unsent_bytes(self) -> int:
        """The number of bytes that have never been sent."""
        return self._base_offset + len(self._stream) - self.sent_offset

    @property
    def sendable_bytes(self) -> int:
        """The number of bytes to retransmit, plus the unsent bytes within the window."""
        free_bytes = max(self.acked_offset + self.window_bytes - self.sent_offset, 0)
        lost_bytes = sum([end - start for start, end in self._lost_ranges])
        return min(self.unsent_bytes, free_bytes) + lost_bytes

    def append_messages(self, payloads: Iterable[bytes], port: int, capacity_bytes: int) -> int:
        """Append messages until one would exceed ``capacity_bytes``, and return their number.

        An empty buffer takes any message. Raises ValueError for an invalid length or port.
        """
        if not 0 <= operator.index(port) <= MAX_PORT:
            raise ValueError(f"port must be 0 to {MAX_PORT}, got {port}")
        base_offset, size = self._base_offset, len(self._stream)
        parts: list[bytes] = []
        ends = []
        for payload in payloads:
            if type(payload) is not bytes:  # The length of an array is not its size.
                payload = memoryview(payload).tobytes()
            if (length := len(payload)) > MAX_MESSAGE_BYTES:
                raise ValueError(
                    f"a message must be at most {MAX_MESSAGE_BYTES} bytes, got {length}"
                )
            if size and size + length > capacity_bytes:
                break
            parts.append(_MESSAGE_HEADER.pack(length, port))
            parts.append(payload)
            size += MESSAGE_HEADER_OCTETS + length
            ends.append(base_offset + size)
        self._stream += b"".join(parts)
        self._message_ends += ends
        return len(ends)

    def pop_segment(self, max_bytes: int) -> tuple[int, bytearray]:
        """Return the offset and data of the next segment, retransmissions first; may be empty."""
        if self._lost_ranges:
            start, end = heapq.heappop(self._lost_ranges)
            if end > start + max_bytes:
                heapq.heappush(self._lost_ranges, (start + max_bytes, end))
                end = start + max_bytes
            return start, self._stream[start - self._base_offset : end - self._base_offset]
        start = self.sent_offset
        end = min(start + max_bytes, self.acked_offset + self.window_bytes)
        data = self._stream[start - self._base_offset : end - self._base_offset]
        self.sent_offset = start + len(data)
        return start, data

    def mark_lost(self, start: int, end: int) -> None:
        """Queue the unacknowledged part of the range ``start:end`` for retransmission."""
        if end > self.acked_offset:
            heapq.heappush(self._lost_ranges, (max(start, self.acked_offset), end))

    def retransmit_head(self, max_bytes: int) -> None:
        """Queue the first ``max_bytes`` unacknowledged bytes, unless they are already queued."""
        if not self._lost_ranges or self._lost_ranges[0][0] > self.acked_offset:
            self.mark_lost(self.acked_offset, min(self.acked_offset + max_bytes, self.sent_offset))

    def acknowledge_offset(self, offset: int) -> int:
        """Remove the messages that end at or before ``offset``, and return their number."""
        self.acked_offset = max(self.acked_offset, offset)
        while self._lost_ranges and self._lost_ranges[0][0] < self.acked_offset:
            self.mark_lost(*heapq.heappop(self._lost_ranges))
        count = bisect.bisect(self._message_ends, self.acked_offset)
        self._discard_messages(count)
        return count

    def reset_stream(self) -> list[tuple[int, bytes]]:
        """Restart at offset 0. Remove and return the messages sent but not acknowledged.

        A partly sent message cannot have been delivered, so it stays queued.
        """
        unconfirmed = self._pop_messages_before(self.sent_offset)
        self._message_ends = [end - self._base_offset for end in self._message_ends]
        self._lost_ranges.clear()
        self._base_offset = self.sent_offset = self.acked_offset = 0
        return unconfirmed

    def pop_all_messages(self) -> tuple[list[tuple[int, bytes]], list[tuple[int, bytes]]]:
        """Empty the buffer. Return the messages that were completely sent, and the others."""
        unconfirmed, unsent = self.reset_stream(), self._pop_messages_before(len(self._stream))
        self._base_offset = 0
        return unconfirmed, unsent

    def _pop_messages_before(self, offset: int) -> list[tuple[int, bytes]]:
        messages, _ = _parse_messages(bytes(self._stream[: offset - self._base_offset]))
        self._discard_messages(len(messages))
        return messages

    def _discard_messages(self, count: int) -> None:
        if count:
            end = self._message_ends[count - 1]
            del self._stream[: end - self._base_offset], self._message_ends[:count]
            self._base_offset = end


class ReorderBuffer:
    """Reassembles messages from segments that arrive out of order, overlap or repeat.

    Attributes:
        delivered_offset: The stream offset of the first missing byte.
    """

    def __init__(self, window_bytes: int) -> None:
        self.window_bytes = window_bytes
        self._segments: dict[int, bytes] = {}  # Out-of-order segments, by offset.
        self._offsets: list[int] = []  # A heap of the keys of _segments.
        self._partial_message = b""
        self.delivered_offset = 0

    def add_segment(self, offset: int, data: bytes) -> list[tuple[int, bytes]]:
        """Store a segment, and return the port and payload of each message that it completes."""
        if not 0 < offset + len(data) - self.delivered_offset <= self.window_bytes:
            return []
        parts = [self._partial_message]
        if offset == self.delivered_offset:
            parts.append(data)
            self.delivered_offset += len(data)
        else:
            if offset not in self._segments:
                heapq.heappush(self._offsets, offset)
            self._segments[offset] = max(data, self._segments.get(offset, b""), key=len)
        while self._offsets and self._offsets[0] <= self.delivered_offset:
            offset = heapq.heappop(self._offsets)
            parts.append(self._segments.pop(offset)[self.delivered_offset - offset :])
            self.delivered_offset += len(parts[-1])
        messages, end = _parse_messages(stream := b"".join(parts))
        self._partial_message = stream[end:]
        return messages
