# SPDX-License-Identifier: GPL-3.0-or-later
"""When each type of jammer transmits on each channel."""

import bisect
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter

from agilephy.air.band import JammerConfig

Interval = tuple[float, float]

# A reactive jammer takes a gap up to its reaction time, within these limits, for the same burst.
# They are a little over a SIFS, and over the probes at the start of a slot.
_MIN_BURST_GAP_S, _MAX_BURST_GAP_S = 20e-6, 3e-3


class Jammer:
    """A constant jammer, and the base class of the others.

    Args:
        numbers: The scenario's channel numbers.

    Attributes:
        power: Linear, over the links' mean signal.
        is_predictable: Whether its intervals are independent of the links' transmissions.
    """

    is_predictable = True

    def __init__(self, config: JammerConfig, numbers: Sequence[int]) -> None:
        self.config, self.power = config, 10 ** (config.power_db / 10)
        self.start_s, self.end_s = config.start_s, config.end_s
        self.channel_indices = [numbers.index(number) for number in config.channel or numbers]

    def find_intervals(self, channel_index: int, start_s: float, end_s: float) -> list[Interval]:
        """Return the intervals within ``start_s`` to ``end_s`` in which it jams a channel."""
        start_s, end_s = max(start_s, self.start_s), min(end_s, self.end_s)
        if start_s >= end_s or channel_index not in self.channel_indices:
            return []
        return [
            (max(first_s, start_s), min(last_s, end_s))
            for first_s, last_s in self._iterate_intervals(channel_index, start_s, end_s)
        ]

    def sense_ppdu(self, link_index: int, channel_index: int, start_s: float, end_s: float) -> None:
        """Observe a link's PPDU. The calls are in the order of ``start_s``."""

    def prune_history(self, time_s: float) -> None:
        """Discard the intervals that ended before ``time_s``."""

    def _iterate_intervals(
        self, channel_index: int, start_s: float, end_s: float
    ) -> Iterator[Interval]:
        yield start_s, end_s


class SweepJammer(Jammer):
    """Jams its channels in turn, each for ``dwell_ms``."""

    def _iterate_intervals(
        self, channel_index: int, start_s: float, end_s: float
    ) -> Iterator[Interval]:
        dwell_s, origin_s, indices = self.config.dwell_ms / 1e3, self.start_s, self.channel_indices
        first_step, last_step = (int((t - origin_s) / dwell_s) for t in (start_s, end_s))
        for step in range(first_step, last_step + 1):
            if indices[step % len(indices)] == channel_index:
                yield origin_s + step * dwell_s, origin_s + (step + 1) * dwell_s


class _SensingJammer(Jammer):
    """Derives disjoint intervals for each channel from the PPDUs that it senses."""

    is_predictable = False

    def __init__(self, config: JammerConfig, numbers: Sequence[int]) -> None:
        super().__init__(config, numbers)
        self._reaction_s = config.reaction_ms / 1e3
        self._intervals: list[list[Interval]] = [[] for _ in numbers]

    def prune_history(self, time_s: float) -> None:
        for intervals in self._intervals:
            del intervals[: bisect.bisect(intervals, time_s, key=itemgetter(1))]

    def _iterate_intervals(
        self, channel_index: int, start_s: float, end_s: float
    ) -> Iterator[Interval]:
        intervals = self._intervals[channel_index]
        first_index = bisect.bisect(intervals, start_s, key=itemgetter(1))
        yield from intervals[first_index : bisect.bisect(intervals, (end_s,))]


class ReactiveJammer(_SensingJammer):
    """Jams the rest of each burst, from ``reaction_ms`` after the burst's start."""

    def __init__(self, config: JammerConfig, numbers: Sequence[int]) -> None:
        super().__init__(config, numbers)
        self._max_gap_s = min(max(self._reaction_s, _MIN_BURST_GAP_S), _MAX_BURST_GAP_S)
        self._bursts: list[Interval] = [(-math.inf, -math.inf)] * len(numbers)

    def sense_ppdu(self, link_index: int, channel_index: int, start_s: float, end_s: float) -> None:
        burst_start_s, burst_end_s = self._bursts[channel_index]
        if start_s > burst_end_s + self._max_gap_s:
            burst_start_s = start_s
        self._bursts[channel_index] = burst_start_s, max(burst_end_s, end_s)
        first_s = max(burst_start_s + self._reaction_s, burst_end_s, start_s)
        if first_s < end_s:
            self._intervals[channel_index].append((first_s, end_s))


class FollowerJammer(_SensingJammer):
    """Jams the channel on which each link had last transmitted ``reaction_ms`` earlier."""

    def __init__(self, config: JammerConfig, numbers: Sequence[int]) -> None:
        super().__init__(config, numbers)
        self._link_channels: dict[int, int] = {}
        self._link_counts: Counter[int] = Counter()  # By channel index.

    def sense_ppdu(self, link_index: int, channel_index: int, start_s: float, end_s: float) -> None:
        previous_index, switch_s = self._link_channels.get(link_index), start_s + self._reaction_s
        if previous_index == channel_index:
            return
        self._link_channels[link_index] = channel_index
        self._link_counts[channel_index] += 1
        if self._link_counts[channel_index] == 1:
            self._intervals[channel_index].append((switch_s, math.inf))
        if previous_index is not None:
            self._link_counts[previous_index] -= 1
            if not self._link_counts[previous_index]:
                intervals = self._intervals[previous_index]
                intervals[-1] = intervals[-1][0], switch_s


def make_jammer(config: JammerConfig, numbers: Sequence[int]) -> Jammer:
    """Return the jammer of ``config``, for a scenario with the channel ``numbers``."""
    jammer_type = {
        "constant": Jammer,
        "sweep": SweepJammer,
        "reactive": ReactiveJammer,
        "follower": FollowerJammer,
    }[config.type]
    return jammer_type(config, numbers)
