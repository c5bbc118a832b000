# SPDX-License-Identifier: GPL-3.0-or-later
"""When slots start, and when the radio is on which channel."""

import math
from collections import deque

from agilephy.link.events import Direction, Tune
from agilephy.link.settings import Settings

_RX_HISTORY_LENGTH = 512  # Retunes. Covers the longest host latency, there and back.


class SlotClock:
    """Converts between slot numbers and the endpoint's local time.

    Attributes:
        origin_s: The start time of slot 0.
        slot_s: The slot duration.
    """

    def __init__(self, settings: Settings) -> None:
        self.slot_s, self.origin_s = settings.slot_s, 0.0

    def set_origin(self, origin_s: float) -> None:
        """Set the start time of slot 0."""
        self.origin_s = origin_s

    def get_start_s(self, slot: int) -> float:
        """Return the start time of ``slot``."""
        return self.origin_s + slot * self.slot_s

    def get_slot(self, time_s: float) -> int:
        """Return the slot that contains ``time_s``."""
        return math.floor((time_s - self.origin_s) / self.slot_s)


class RetuneScheduler:
    """Orders the retunes of the radio's two directions, and remembers the receiver's.

    Attributes:
        retune_end_s: When the latest retune of each direction ends.
        channel_indices: The channel of each direction after that retune.
    """

    def __init__(self, settings: Settings) -> None:
        self._channels, self._has_paired_retunes = settings.channels, settings.has_paired_retunes
        self.channel_indices: dict[Direction, int] = {}
        self.retune_end_s: dict[Direction, float] = {"tx": -math.inf, "rx": -math.inf}
        self._rx_tunes: deque[Tune] = deque(maxlen=_RX_HISTORY_LENGTH)

    def schedule_retune(
        self, time_s: float, channel_index: int, directions: tuple[Direction, ...], retune_s: float
    ) -> Tune | None:
        """Return the action that tunes those of ``directions`` that need it, or None if none does.

        The radio retunes one direction at a time, in ``retune_s`` each.
        """
        if self._has_paired_retunes:
            directions, retune_s = ("rx", "tx"), retune_s / 2
        tuned = self.channel_indices
        directions = tuple(name for name in directions if tuned.get(name) != channel_index)
        if not directions:
            return None
        time_s = max(time_s, *self.retune_end_s.values())
        for count, direction in enumerate(directions, 1):
            tuned[direction] = channel_index
            self.retune_end_s[direction] = time_s + count * retune_s
        tune = Tune(time_s, self._channels[channel_index], directions)
        if "rx" in directions:
            self._rx_tunes.append(tune)
        return tune

    def get_rx_channel(self, time_s: float) -> int:
        """Return the receiver's channel number at the recent ``time_s``, or 0 if unknown."""
        return next((tune.channel for tune in reversed(self._rx_tunes) if tune.time_s <= time_s), 0)
