# SPDX-License-Identifier: GPL-3.0-or-later
"""The MAC's interface to the applications and to the radio's runner."""

import math
import random
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from agilephy import wifi
from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.rates import check_rates, list_rates
from agilephy.link.counters import CounterReporter, Counters
from agilephy.link.events import (
    Action,
    CapturedFrame,
    Closed,
    CounterReport,
    Event,
)
from agilephy.link.mac.arq.selective_repeat import SelectiveRepeatArq
from agilephy.link.mac.frame_filter import FrameFilter
from agilephy.link.mac.frames.bodies import RX_INACTIVE_SLOTS
from agilephy.link.mac.frames.mpdu import (
    FrameHeader,
)
from agilephy.link.mac.measurement import ChannelMonitor
from agilephy.link.mac.security import SessionKeys
from agilephy.link.mac.session import Session
from agilephy.link.mac.timing import RetuneScheduler, SlotClock
from agilephy.link.mac.transmit.scheduler import TransmitScheduler
from agilephy.link.settings import Settings
from agilephy.wifi.standard import RATES_MBPS

DEFAULT_QUEUE_BYTES = 16 << 20


class Endpoint(ABC):
    """A MAC state machine without I/O or a wall clock.

    The caller passes each received frame to `hear`, and calls `advance` when the time reaches
    `due_s`. These append to `actions` and `events`, which the caller drains.

    The protocol state belongs to the components below. `Role` routes frames between them.

    Args:
        rates: The non-HT rates in Mb/s that data frames may use, with no other format; None for
            every rate.
        seed: Makes a run reproducible. Use a different seed after each restart.
        queue_bytes: The capacity of the queue behind `send`.
        key: The pre-shared key that encrypts and authenticates frames, or None.
        is_simulated: Whether ``seed`` also determines the session IDs of a link with a key. That
            defeats the replay protection between runs, so they are otherwise unpredictable.

    Attributes:
        settings: The settings in effect, with the agreed timing and format. Replaced on a change.
        rates: The rates of that format, by descending capacity.
        action_lead_s: How far ahead of their time the actions are issued.
        actions: Pending commands for the radio, in time order.
        is_capturing: Whether each frame sent or received is also a `CapturedFrame` event.
        events: Pending notifications for the applications.
        session: The session IDs of both endpoints.
        arq: Frame numbering, acknowledgement, retransmission and reordering.
        monitor: Frame measurements and channel quality estimates.
        clock: Slot timing.
        tuner: The radio's channels.
        scheduler: The content of bursts, the datagram queue and the demand for airtime.
    """

    is_leader: ClassVar[bool]

    def __init__(
        self,
        settings: Settings,
        *,
        rates: Iterable[int] | None = None,
        seed: int | None = None,
        queue_bytes: int = DEFAULT_QUEUE_BYTES,
        key: bytes | None = None,
        is_simulated: bool = False,
    ) -> None:
        settings = replace(settings.replace_timing(settings.timing), has_key=key is not None)
        if rates is not None:
            settings = replace(settings, phy="non-ht")
        self._non_ht_rates_mbps = RATES_MBPS if rates is None else check_rates(rates)
        self.settings, self.rates = settings, list_rates(settings.phy, self._non_ht_rates_mbps)
        self._radio_settings = settings  # With the local radio's timing and format.
        self.action_lead_s = settings.latency_s
        self._is_closed = self.is_capturing = False
        self.counters = Counters()
        self.actions: list[Action] = []
        self.events: list[Event] = []
        self.rng = random.Random(seed)
        self._reporter = CounterReporter(self.counters)
        self._keys = None if key is None else SessionKeys(key)
        self._frame_filter = FrameFilter(
            settings, self.is_leader, self._keys, self.counters, self._list_sessions
        )
        self._session_rng = self.rng if key is None or is_simulated else random.SystemRandom()
        self.session = Session(settings, self.is_leader, self._session_rng)
        self.arq = SelectiveRepeatArq(settings, self.counters, queue_bytes)
        self.monitor = ChannelMonitor(settings, self.rates, self._reporter)
        self.clock, self.tuner = SlotClock(settings), RetuneScheduler(settings)
        self.scheduler = TransmitScheduler(
            settings, self.rates, self.counters, self.arq, self.monitor
        )

    @property
    def due_s(self) -> float:
        """The time at which `advance` must next be called."""
        return math.inf if self._is_closed else self._compute_due_s()

    @property
    def is_drained(self) -> bool:
        """Whether the peer has acknowledged every message that `send` has accepted."""
        return not self.queued_bytes

    @property
    def channel_estimators(self) -> list[ChannelQualityEstimator]:
        """The quality estimate of each channel, in the order of `Settings.channels`."""
        return self.monitor.estimators

    @property
    def unsent_bytes(self) -> int:
        """The number of bytes accepted by `send` that have never been transmitted."""
        return self.arq.send_buffer.unsent_bytes

    @property
    def queued_bytes(self) -> int:
        """The number of bytes accepted by `send` whose delivery is not yet acknowledged."""
        return len(self.arq.send_buffer)

    def send(self, payload: bytes, port: int = 0) -> bool:
        """Queue a reliable message, or return False if the queue is full or after `close`."""
        return bool(self.send_many([payload], port))

    def send_many(self, payloads: Sequence[bytes], port: int = 0) -> int:
        """Queue reliable messages until the queue is full, and return how many were accepted."""
        return 0 if self._is_closed else self.arq.enqueue_messages(payloads, port)

    def send_realtime(self, payload: bytes, now_s: float) -> int:
        """Queue a datagram for one transmission in the next burst; return its sequence number."""
        return self.scheduler.datagrams.enqueue_datagram(payload, now_s)

    def close(self, now_s: float) -> Closed:
        """Stop, and return every unacknowledged message. The result is also an event."""
        self._is_closed = True
        closed = Closed(now_s, *self.arq.send_buffer.pop_all_messages())
        self.events.append(closed)
        return closed

    def report_radio_timing(
        self, host_latency_s: float, retune_s: float, retune_queue_depth: int | None = None
    ) -> None:
        """Require a timing at least this slow, except for the values that `Settings` fixes.

        Args:
            retune_s: The time to retune one direction.
            retune_queue_depth: How many such timed retunes the radio can hold; None for any number.
        """
        self._radio_settings = self._radio_settings.merge_measurements(
            host_latency_s, retune_s, retune_queue_depth
        )
        self.action_lead_s = max(self.settings.latency_s, self._radio_settings.latency_s)

    def diagnose_failure(self) -> str:
        """Return the most likely reason why the link carries no data."""
        return self._frame_filter.diagnose_failure()

    def record_late_burst(self, start_s: float, end_s: float | None = None) -> None:
        """Record that the radio dropped what was due at ``start_s``, or from then to ``end_s``.

        The channel estimates ignore the losses of those bursts.
        """
        self.counters.late_bursts += 1
        self.arq.mark_late(start_s, start_s if end_s is None else end_s)

    def record_overrun(self, start_s: float, end_s: float) -> None:
        """Record a gap in the received samples, whose losses the channel estimates then ignore."""
        self.counters.overruns += 1
        last_slot = self.clock.get_slot(end_s)
        first_slot = max(self.clock.get_slot(start_s), last_slot - RX_INACTIVE_SLOTS)
        self.monitor.mark_rx_inactive(range(first_slot, last_slot + 1))

    def advance(self, now_s: float) -> None:
        """Run every step that is due at ``now_s``. Actions are timed one host latency ahead."""
        while self.due_s <= now_s:
            self._run_step(now_s)
        if self._reporter.is_report_due(now_s):
            row = self._reporter.build_row(
                now_s,
                channel=self.settings.channels[self.scheduler.data_channel_index],
                rate_mbps=rate.mbps if (rate := self.scheduler.data_rate) else 0,
                queued_bytes=self.queued_bytes,
            )
            self.events.append(CounterReport(row))

    def hear(self, frame: wifi.Frame, start_s: float) -> None:
        """Process a received frame that started at ``start_s``. Rejected frames are counted."""
        if self._is_closed:
            return
        if self.is_capturing:
            channel = self.tuner.get_rx_channel(start_s)
            self.events.append(CapturedFrame(start_s, channel, False, frame))
        if opened := self._frame_filter.open_frame(frame):
            header, payload = opened
            try:
                self._receive_payload(frame, start_s, header, payload)
            except struct.error:
                self.counters.malformed_frames += 1

    @abstractmethod
    def _compute_due_s(self) -> float:
        """Return the time of the next step."""

    @abstractmethod
    def _run_step(self, now_s: float) -> None:
        """Run the step that is due at `due_s`."""

    @abstractmethod
    def _receive_payload(
        self, frame: wifi.Frame, start_s: float, header: FrameHeader, payload: bytes
    ) -> None:
        """Process a frame that passed the filter, or raise `struct.error` if it is malformed."""

    def _list_sessions(self) -> list[Session]:
        """Return the sessions whose frames may arrive without the full IDs."""
        return [self.session]
