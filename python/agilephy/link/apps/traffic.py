# SPDX-License-Identifier: GPL-3.0-or-later
"""The application interface, and the traffic sources and sinks."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from agilephy.link.events import Action, Closed, Delivered, Event, Restarted
from agilephy.link.mac.endpoint import Endpoint

PACKET_BYTES = 1500
TEST_PORT = 255

_SEQUENCE_BYTES = 8
_LOW_WATERMARK_SLOTS = 2  # Queued data for this many slots keeps every burst full.

_EventT = TypeVar("_EventT")


class App:
    """The base class of applications, which send and receive through an endpoint.

    Attributes:
        done: Whether a finite app has finished, or None for an app that runs indefinitely.
    """

    done: bool | None = None

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        """Queue outgoing data on ``endpoint``. Called before each `Endpoint.advance`."""

    def take(self, event: Event) -> None:
        """Handle one of the endpoint's events."""

    def restart(self) -> None:
        """Discard the state that a restart of the local process would lose."""

    def close(self) -> None:
        """Release open files."""


class Station:
    """An endpoint and its apps: the unit that the simulator and the GNU Radio block both run."""

    def __init__(self, endpoint: Endpoint, apps: Sequence[App]) -> None:
        self.endpoint, self.apps = endpoint, apps

    def advance(self, now_s: float) -> list[Action]:
        """Run the apps and the endpoint up to ``now_s``, and return the actions for the radio."""
        self.dispatch_events()
        for app in self.apps:
            app.feed(self.endpoint, now_s)
        self.endpoint.advance(now_s)
        actions, self.endpoint.actions = self.endpoint.actions, []
        return actions

    def close(self, now_s: float) -> Closed:
        """Close the endpoint, and pass its remaining events, with the result, to the apps."""
        closed = self.endpoint.close(now_s)
        self.dispatch_events()
        return closed

    def dispatch_events(self) -> None:
        """Pass the endpoint's pending events to every app."""
        events, self.endpoint.events = self.endpoint.events, []
        for app in self.apps if events else ():
            take = app.take
            for event in events:
                take(event)


def is_below_low_watermark(endpoint: Endpoint) -> bool:
    """Return whether the send queue of ``endpoint`` could drain within two slots."""
    return _count_missing_bytes(endpoint) > 0


def _count_missing_bytes(endpoint: Endpoint) -> float:
    watermark_s = _LOW_WATERMARK_SLOTS * endpoint.settings.slot_s
    return watermark_s * endpoint.settings.max_rate_mbps * 1e6 / 8 - endpoint.unsent_bytes


class Saturate(App):
    """Saturates the link with numbered test packets, which `Audit` verifies."""

    def __init__(self, packet_bytes: int = PACKET_BYTES) -> None:
        self._padding = random.Random(0).randbytes(max(packet_bytes - _SEQUENCE_BYTES, 0))
        self._next_sequence = 0

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        padding, first = self._padding, self._next_sequence
        count = math.ceil(_count_missing_bytes(endpoint) / (_SEQUENCE_BYTES + len(padding)))
        packets = [
            sequence.to_bytes(_SEQUENCE_BYTES, "little") + padding
            for sequence in range(first, first + count)
        ]
        self._next_sequence += endpoint.send_many(packets, TEST_PORT)


class Audit(App):
    """Verifies the order and content of the packets from `Saturate`.

    Attributes:
        faults: Packets that were corrupted, duplicated, or lost without a `Restarted` event.
    """

    def __init__(self) -> None:
        self.packets = self.faults = self._expected_sequence = 0
        self._is_gap_allowed = True
        self._padding = b""

    def take(self, event: Event) -> None:
        if isinstance(event, Restarted):
            self.restart()
        elif isinstance(event, Delivered) and event.port == TEST_PORT:
            sequence_number = int.from_bytes(event.payload[:_SEQUENCE_BYTES], "little")
            padding = event.payload[_SEQUENCE_BYTES:]
            if len(padding) != len(self._padding):
                self._padding = random.Random(0).randbytes(len(padding))
            is_in_order = sequence_number == self._expected_sequence or (
                self._is_gap_allowed and sequence_number > self._expected_sequence
            )
            self.faults += not is_in_order or padding != self._padding
            self.packets += 1
            self._expected_sequence, self._is_gap_allowed = sequence_number + 1, False

    def restart(self) -> None:
        self._is_gap_allowed = True


class RealtimeSource(App):
    """Sends one datagram every ``period_s``. The i-th payload has sequence number i.

    ``start_s`` is relative to the first call of `feed`, which in simulation is at time 0.
    """

    def __init__(
        self, payloads: Iterable[bytes], period_s: float = 1e-3, start_s: float = 0.0
    ) -> None:
        self._timed_payloads = zip(itertools.count(start_s, period_s), payloads)
        self._next_payload = next(self._timed_payloads, None)
        self._origin_s: float | None = None

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        if self._origin_s is None:
            self._origin_s = now_s
        while self._next_payload and (sent_s := self._origin_s + self._next_payload[0]) <= now_s:
            endpoint.send_realtime(self._next_payload[1], sent_s)
            self._next_payload = next(self._timed_payloads, None)


class Watch(App, Generic[_EventT]):
    """Calls ``callback`` with each event of a type: ``Watch(Datagram, arrivals.append)``."""

    def __init__(self, event_type: type[_EventT], callback: Callable[[_EventT], object]) -> None:
        self._event_type, self._callback = event_type, callback

    def take(self, event: Event) -> None:
        if isinstance(event, self._event_type):
            self._callback(event)
