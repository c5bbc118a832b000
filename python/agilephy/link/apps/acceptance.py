# SPDX-License-Identifier: GPL-3.0-or-later
"""The acceptance test of a link: its traffic, its measurements and its pass criteria."""

import dataclasses
import itertools
from typing import NamedTuple

from agilephy.link.apps.meter import DeliveryMeter
from agilephy.link.apps.traffic import App, Audit, RealtimeSource, Saturate
from agilephy.link.counters import Counters
from agilephy.link.events import Datagram, Event
from agilephy.link.mac.endpoint import Endpoint

# A link on a static channel recovers from a lost slot well within the longer of these.
MAX_OUTAGE_MS, MAX_OUTAGE_SLOTS = 100, 6
MAX_REALTIME_LOSS = 0.05  # Datagrams are not retransmitted, so channel probing loses a few.
MAX_LATE_SHARE = 0.02  # Of the slots. The link raises its latency after a few late ones.
REALTIME_PAYLOAD_BYTES = 32  # About the size of one haptic sample.

_JOIN_SCANS = 4  # The peers normally meet within one scan of the channels.


class Criterion(NamedTuple):
    """One pass criterion, with its limit and its measured value formatted for display."""

    name: str
    expected: str
    measured: str
    passed: bool


class Measurement(NamedTuple):
    """What one endpoint has measured. ``goodput_mbps`` is the sum over both directions."""

    sent_count: int = 0
    received_count: int = 0
    error_count: int = 0
    goodput_mbps: float = 0.0
    outage_ms: float = 0.0
    max_outage_ms: float = MAX_OUTAGE_MS
    realtime_loss: float = 1.0
    overrun_count: int = 0
    late_share: float = 0.0


class AcceptanceProbe(App):
    """Saturates one endpoint beside a real-time stream, and measures from its first delivery on.

    Args:
        join_timeout_s: How long to wait for that delivery.
        linger_s: How long to keep sending afterwards, for a peer whose measurement began later.

    Attributes:
        measurement: Set after ``duration_s``, or after the timeout.
    """

    def __init__(self, duration_s: float, join_timeout_s: float, linger_s: float = 0) -> None:
        self._duration_s, self._linger_s = duration_s, linger_s
        self._join_timeout_s = join_timeout_s
        self._audit, self._meter = Audit(), DeliveryMeter()
        payloads = itertools.repeat(bytes(REALTIME_PAYLOAD_BYTES))
        self._sources = RealtimeSource(payloads), Saturate()
        self._start_s: float | None = None
        self._baseline: tuple[float, Counters] | None = None
        self._first_sequence = self._last_sequence = self._datagram_count = 0
        self._end_s = 0.0
        self.measurement: Measurement | None = None
        self.done = False

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        for source in self._sources:
            source.feed(endpoint, now_s)
        if self._start_s is None:
            self._start_s = now_s
        if self.measurement:
            self.done = now_s >= self._end_s + self._linger_s
        elif self._baseline:
            if now_s >= self._baseline[0] + self._duration_s:
                self.measurement, self._end_s = self._measure(endpoint, now_s), now_s
        elif self._meter.packet_count:
            self._baseline = now_s, dataclasses.replace(endpoint.counters)
        elif now_s > self._start_s + max(
            self._join_timeout_s, _JOIN_SCANS * endpoint.settings.full_scan_s
        ):
            self.measurement = Measurement(overrun_count=endpoint.counters.overruns)

    def take(self, event: Event) -> None:
        self._audit.take(event)
        self._meter.take(event)
        if self._baseline and isinstance(event, Datagram):
            if not self._datagram_count:
                self._first_sequence = event.sequence
            self._last_sequence = event.sequence
            self._datagram_count += 1

    def _measure(self, endpoint: Endpoint, now_s: float) -> Measurement:
        assert self._baseline
        start_s, baseline = self._baseline
        counts = Counters(
            **{k: v - getattr(baseline, k) for k, v in vars(endpoint.counters).items()}
        )
        elapsed_s, slot_s = now_s - start_s, endpoint.settings.slot_s
        expected_count = max(self._last_sequence - self._first_sequence + 1, 1)
        return Measurement(
            sent_count=counts.packets_acked,
            received_count=counts.packets_received,
            error_count=self._audit.faults,
            goodput_mbps=8e-6 * (counts.bytes_received + counts.bytes_delivered) / elapsed_s,
            outage_ms=self._meter.get_longest_outage_ms(now_s),
            max_outage_ms=max(MAX_OUTAGE_MS, 1e3 * MAX_OUTAGE_SLOTS * slot_s),
            realtime_loss=1 - self._datagram_count / expected_count,
            overrun_count=counts.overruns,
            late_share=(counts.late_slots + counts.late_bursts) * slot_s / elapsed_s,
        )


def evaluate_criteria(results: dict[str, Measurement], min_goodput_mbps: float) -> list[Criterion]:
    """Return the criteria for the measurements of one role or both, taking the worse of two."""
    values = list(results.values())
    forward_count, reverse_count = (
        min(m.received_count if role == sink else m.sent_count for role, m in results.items())
        for sink in ("follower", "leader")
    )
    error_count = sum(m.error_count for m in values)
    goodput_mbps = min(m.goodput_mbps for m in values)
    outage_ms, max_outage_ms = max(m.outage_ms for m in values), values[0].max_outage_ms
    realtime_loss = max(m.realtime_loss for m in values)
    overrun_count = sum(m.overrun_count for m in values)
    late_share = max(m.late_share for m in values)
    return [
        Criterion("packets to the follower", "> 0", str(forward_count), forward_count > 0),
        Criterion("packets to the leader", "> 0", str(reverse_count), reverse_count > 0),
        Criterion("corrupted, lost or duplicated", "0", str(error_count), error_count == 0),
        Criterion(
            "goodput, Mb/s",
            f">= {min_goodput_mbps:g}",
            f"{goodput_mbps:.1f}",
            goodput_mbps >= min_goodput_mbps,
        ),
        Criterion(
            "longest outage, ms",
            f"<= {max_outage_ms:.0f}",
            f"{outage_ms:.0f}",
            outage_ms <= max_outage_ms,
        ),
        _check_share("real-time loss", realtime_loss, MAX_REALTIME_LOSS),
        Criterion("overruns", "0", str(overrun_count), overrun_count == 0),
        _check_share("late slots and bursts", late_share, MAX_LATE_SHARE),
    ]


def _check_share(name: str, share: float, max_share: float) -> Criterion:
    return Criterion(name, f"<= {max_share:.0%}", f"{share:.1%}", share <= max_share)
