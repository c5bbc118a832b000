# SPDX-License-Identifier: GPL-3.0-or-later
"""The real-time class: datagrams are sent once, before stream data, and dropped when stale."""

from collections import deque

from agilephy.link.counters import Counters
from agilephy.link.mac.frames.bodies import DATAGRAM_HEADER_OCTETS, pack_datagram

MAX_DATAGRAM_BYTES = 1500
MAX_QUEUED_DATAGRAMS = 1024


class DatagramQueue:
    """A FIFO of datagrams, each of which expires after ``max_age_s``."""

    def __init__(self, counters: Counters, max_age_s: float = 0.0) -> None:
        self._counters, self.max_age_s = counters, max_age_s
        self._queue: deque[tuple[int, float, bytes]] = deque()  # Sequence, enqueue time, payload.
        self._next_sequence = 0

    def __len__(self) -> int:
        return len(self._queue)

    @property
    def queued_octets(self) -> int:
        """The packed size of all queued datagrams."""
        return sum(DATAGRAM_HEADER_OCTETS + len(payload) for _, _, payload in self._queue)

    def enqueue_datagram(self, payload: bytes, now_s: float) -> int:
        """Queue ``payload`` and return its sequence number. A full queue drops its oldest entry."""
        payload = memoryview(payload).tobytes()
        if len(payload) > MAX_DATAGRAM_BYTES:
            raise ValueError(
                f"a real-time payload must be at most {MAX_DATAGRAM_BYTES} bytes, "
                f"got {len(payload)}"
            )
        if len(self._queue) == MAX_QUEUED_DATAGRAMS:
            self._drop_oldest()
        self._queue.append((self._next_sequence, now_s, payload))
        self._next_sequence += 1
        return self._next_sequence - 1

    def pop_frame_body(self, start_s: float, max_octets: int) -> bytes:
        """Remove and pack the datagrams, possibly none, for a frame that starts at ``start_s``."""
        while self._queue and start_s - self._queue[0][1] > self.max_age_s:
            self._drop_oldest()
        body = b""
        while self._queue:
            sequence, enqueued_s, payload = self._queue[0]
            if len(body) + DATAGRAM_HEADER_OCTETS + len(payload) > max_octets:
                break
            body += pack_datagram(sequence, max(round((start_s - enqueued_s) * 1e6), 0), payload)
            self._queue.popleft()
            self._counters.datagrams_sent += 1
        return body

    def _drop_oldest(self) -> None:
        self._queue.popleft()
        self._counters.datagrams_dropped += 1
