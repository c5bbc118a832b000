# SPDX-License-Identifier: GPL-3.0-or-later
"""Delivery statistics of a link, in constant memory."""

from collections import Counter

from agilephy.link.apps.traffic import App
from agilephy.link.events import Delivered, Event, SlotRecord


class DeliveryMeter(App):
    """Counts the messages delivered to an endpoint, and the channels and rates that it used.

    Attributes:
        slots: The number of outgoing bursts with data, by channel number and rate.
        first_s: The time of the first delivery, or None.
        last_s: The time of the latest delivery.
    """

    def __init__(self) -> None:
        self.packet_count = self.byte_count = 0
        self.slots: Counter[tuple[int, float]] = Counter()
        self.first_s: float | None = None
        self.last_s = self._longest_gap_s = 0.0

    def take(self, event: Event) -> None:
        if isinstance(event, Delivered):
            time_s, _, payload = event
            self.packet_count += 1
            self.byte_count += len(payload)
            if self.first_s is None:
                self.first_s = self.last_s = time_s
            elif time_s > self.last_s:
                self._longest_gap_s = max(self._longest_gap_s, time_s - self.last_s)
                self.last_s = time_s
        elif isinstance(event, SlotRecord) and event.rate_mbps:
            self.slots[event.channel, event.rate_mbps] += 1

    def get_longest_outage_ms(self, now_s: float) -> float:
        """Return the longest gap between deliveries, or from the latest one to ``now_s``."""
        return 1e3 * max(self._longest_gap_s, now_s - self.last_s)
