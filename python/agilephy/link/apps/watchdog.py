# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides when an unattended endpoint should stop, and whether its run failed."""

from agilephy.link.apps.traffic import App
from agilephy.link.events import CounterReport, Event
from agilephy.link.mac.endpoint import Endpoint

LINGER_S = 1.0  # Idle time after a finished transfer, so that the last block acks are delivered.


class ProgressWatchdog(App):
    """Tracks the time since an endpoint last made progress, on the endpoint's clock.

    Progress is delivered data. With no file transfer and an empty queue, an acknowledged frame
    also counts, so that an idle link with a live peer does not time out.

    Attributes:
        elapsed_s: The time since the first counter report.
        idle_s: The time since the last progress.
    """

    def __init__(self, duration_s: float, timeout_s: float, has_transfer: bool) -> None:
        self.elapsed_s = self.idle_s = 0.0
        self._duration_s, self._timeout_s, self._has_transfer = duration_s, timeout_s, has_transfer
        self._first_report_s: float | None = None
        self._progress_total = self._last_progress_s = 0.0

    def take(self, event: Event) -> None:
        if not isinstance(event, CounterReport):
            return
        row = event.row
        if self._first_report_s is None:
            self._first_report_s = row["time_s"]
        self.elapsed_s = row["time_s"] - self._first_report_s
        progress_total = row["bytes_delivered_total"] + row["bytes_received_total"]
        if not (self._has_transfer or row["queued_bytes"]):
            progress_total += row["frames_acked_total"]
        if progress_total != self._progress_total:
            self._progress_total, self._last_progress_s = progress_total, self.elapsed_s
        self.idle_s = self.elapsed_s - self._last_progress_s

    def should_stop(self, is_transfer_done: bool) -> bool:
        """Return whether ``duration_s`` has elapsed, or the endpoint has been idle too long."""
        max_idle_s = LINGER_S if is_transfer_done else self._timeout_s
        return self.elapsed_s >= self._duration_s or self.idle_s > max_idle_s

    def describe_failure(self, is_transfer_done: bool, endpoint: Endpoint) -> str | None:
        """Return the likely cause if the stopped run failed, or None."""
        counters = endpoint.counters
        is_connected = counters.frames_acked > 0 and self.idle_s <= self._timeout_s
        if is_transfer_done or (is_connected and not self._has_transfer):
            return None
        if counters.frames_acked and self.idle_s < LINGER_S:
            return "the time limit was reached"
        return endpoint.diagnose_failure()
