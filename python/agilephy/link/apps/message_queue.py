# SPDX-License-Identifier: GPL-3.0-or-later
"""A queue of reliable messages, each of which is either acknowledged or returned to its sender."""

import math
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from agilephy.link.apps.traffic import App, is_below_low_watermark
from agilephy.link.events import Delivered, Event, Restarted
from agilephy.link.mac.arq.stream import MAX_MESSAGE_BYTES, MESSAGE_HEADER_OCTETS
from agilephy.link.mac.endpoint import Endpoint

DATA_PORT = 0
END_OF_STREAM_PORT = 250
DEFAULT_CAPACITY_BYTES = 16 << 20

_SETTLE_SCHEDULES = 12  # Several retransmission round trips.
_MIN_TIMEOUT_SCANS = 3  # With slow retunes, the timeout covers this many full channel scans.


class Message(NamedTuple):
    """A payload, and an object of the sender's that is returned with it."""

    payload: bytes
    context: Any = None


class MessageQueue(App):
    """Feeds messages from any thread to an endpoint, and tracks each until it is acknowledged.

    When the input ends, the queue drains and sends an end-of-stream marker. A peer whose own input
    has ended replies with its marker, and then both are finished.

    Args:
        on_undelivered: Called with a message and the reason. After ``too_long``, ``queue_full``,
            ``stopped``, ``timeout`` and ``link_failed`` it was never sent. After ``peer_restarted``
            and ``unconfirmed`` it was not acknowledged, but may have been delivered.
        on_finished: Called in the link's thread once both streams have ended or timed out.

    Attributes:
        capacity_bytes: The limit of the messages that are not yet acknowledged.
        timeout_s: How long to wait for progress once the input has ended, in air time,
        timeout_start_s: counted from this time at the earliest.
        is_busy: Returns whether other apps still need the link.
        backlog_bytes: The size of the messages that the endpoint has not been given yet.
    """

    def __init__(
        self, on_undelivered: Callable[[Message, str], None], on_finished: Callable[[], None]
    ) -> None:
        self._on_undelivered, self._on_finished = on_undelivered, on_finished
        self.capacity_bytes = DEFAULT_CAPACITY_BYTES
        self.timeout_s, self.timeout_start_s = 60.0, -math.inf
        self.is_busy: Callable[[], bool] = lambda: False
        self.backlog_bytes = self._in_flight_bytes = 0
        self._lock = threading.RLock()
        self._backlog: deque[Message] = deque()
        # Each with the value of the endpoint's packets_queued after it was queued.
        self._in_flight: deque[tuple[int, Message]] = deque()
        self._endpoint: Endpoint | None = None
        self._abandoned_count = 0  # The endpoint's messages that a peer's restart removed.
        self._now_s = -math.inf
        self.reopen()

    @property
    def is_settled(self) -> bool:
        """After `suspend`: whether waiting longer for acknowledgements is pointless."""
        return not self._in_flight or self._now_s > self._settle_deadline_s

    def reopen(self) -> None:
        """Accept messages, and start new streams."""
        self._rejection_reason = ""
        self._is_suspended = self._has_input_ended = self._is_end_requested = False
        self._has_peer_ended = self._is_marker_sent = self._is_finished = False
        self._settle_deadline_s = self._finish_s = math.inf
        self._progress: tuple[int, float] | None = None  # A counter, and when it last changed.

    def put(self, message: Message) -> None:
        """Queue ``message``, or return it at once."""
        with self._lock:
            size = _get_size(message)
            reason = self._rejection_reason
            if len(message.payload) > MAX_MESSAGE_BYTES:
                reason = "too_long"
            elif self.backlog_bytes + self._in_flight_bytes + size > self.capacity_bytes:
                reason = "queue_full"
            if reason:
                self._on_undelivered(message, reason)
            else:
                self._backlog.append(message)
                self.backlog_bytes += size

    def end_input(self, is_end_requested: bool) -> None:
        """Declare that no source remains. Without ``is_end_requested``, the peer ends the link."""
        self._has_input_ended, self._is_end_requested = True, is_end_requested

    def record_peer_end(self) -> None:
        """Act as if the peer's end-of-stream marker had arrived."""
        self._has_peer_ended = True

    def suspend(self) -> None:
        """Give the endpoint no more messages."""
        self._is_suspended = True

    def return_messages(self, reason: str) -> None:
        """Return every unacknowledged message in order, and all later ones until `reopen`."""
        with self._lock:
            self._rejection_reason = reason
            self._return_in_flight("unconfirmed")
            while self._backlog:
                self._on_undelivered(self._backlog.popleft(), reason)
            self.backlog_bytes = 0

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        with self._lock:
            self._endpoint, self._now_s = endpoint, now_s
            self._pop_completed()
            if self._is_suspended:
                deadline_s = now_s + _compute_settle_s(endpoint)
                self._settle_deadline_s = min(self._settle_deadline_s, deadline_s)
                return
            while (
                self._backlog
                and is_below_low_watermark(endpoint)
                and endpoint.send(self._backlog[0].payload, DATA_PORT)
            ):
                message = self._backlog.popleft()
                self._in_flight.append((endpoint.counters.packets_queued, message))
                self.backlog_bytes -= _get_size(message)
                self._in_flight_bytes += _get_size(message)
            is_ending = self._has_input_ended and (self._is_end_requested or self._has_peer_ended)
            if is_ending and not self._is_finished and not self.is_busy():
                self._end_stream(endpoint, now_s)

    def take(self, event: Event) -> None:
        if isinstance(event, Delivered) and event.port == END_OF_STREAM_PORT:
            self._has_peer_ended = True
        elif isinstance(event, Restarted):
            with self._lock:
                self._pop_completed()
                self._abandoned_count += len(event.unconfirmed)
                for message in self._pop_completed():
                    self._on_undelivered(message, "peer_restarted")
                self._has_peer_ended = self._is_marker_sent = False
                self._finish_s = math.inf

    def restart(self) -> None:
        with self._lock:
            self._return_in_flight("unconfirmed")
            self._endpoint, self._abandoned_count, self._is_marker_sent = None, 0, False

    def _pop_completed(self) -> list[Message]:
        """Remove and return the messages that the endpoint no longer holds."""
        messages = []
        if self._endpoint:
            completed_count = self._endpoint.counters.packets_acked + self._abandoned_count
            while self._in_flight and self._in_flight[0][0] <= completed_count:
                messages.append(self._in_flight.popleft()[1])
                self._in_flight_bytes -= _get_size(messages[-1])
        return messages

    def _return_in_flight(self, reason: str) -> None:
        self._pop_completed()
        while self._in_flight:
            self._on_undelivered(self._in_flight.popleft()[1], reason)
        self._in_flight_bytes = 0

    def _end_stream(self, endpoint: Endpoint, now_s: float) -> None:
        is_drained = not self._backlog and not self._in_flight
        if is_drained and not self._is_marker_sent:
            self._is_marker_sent = endpoint.send(b"", END_OF_STREAM_PORT)
        # While waiting for the peer's marker, any acknowledged frame shows that the peer is alive.
        counters = endpoint.counters
        progress = counters.bytes_delivered
        if not endpoint.queued_bytes:
            progress += counters.frames_acked
        if not self._progress or progress != self._progress[0]:
            self._progress = progress, now_s
        if is_drained and self._has_peer_ended:
            # Linger, so that the peer receives this marker and the acknowledgement of its own.
            self._finish_s = min(self._finish_s, now_s + _compute_settle_s(endpoint))
        else:
            self._finish_s = math.inf
        timeout_s = max(self.timeout_s, _MIN_TIMEOUT_SCANS * endpoint.settings.full_scan_s)
        has_timed_out = now_s > max(self._progress[1], self.timeout_start_s) + timeout_s
        if has_timed_out or now_s >= self._finish_s:
            self._is_finished = True
            self.return_messages("timeout" if has_timed_out else "stopped")
            self._on_finished()


def _get_size(message: Message) -> int:
    """Return the size in the MAC's stream. Its header bounds the number of empty messages."""
    return len(message.payload) + MESSAGE_HEADER_OCTETS


def _compute_settle_s(endpoint: Endpoint) -> float:
    return _SETTLE_SCHEDULES * endpoint.settings.schedule_slots * endpoint.settings.slot_s
