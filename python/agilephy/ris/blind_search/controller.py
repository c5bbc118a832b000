# SPDX-License-Identifier: GPL-3.0-or-later
"""The control loop that steers a surface from a link's bursts, on channels of unknown gain."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import NDArray

from agilephy.ris.blind_search import csi_estimator
from agilephy.ris.blind_search.fading import FadingCompensator
from agilephy.ris.blind_search.searcher import Searcher
from agilephy.ris.solvers.exact import Pattern
from agilephy.ris.surface import Surface

# A channel's score is a decaying sum of its bursts' capacities. The search moves to a channel whose
# score is this many times that of its own.
SCORE_DECAY, SWITCH_RATIO = 0.95, 3


@dataclass(frozen=True)
class BurstMeasurement:
    """What a receiver measures of one burst, decoded or not. Powers are linear, in one unit.

    Attributes:
        channel: The channel's number.
        signal_power: It has the noise subtracted, so it can be negative.
        sample_count: The length of the power measurement.
        get_csi: Returns the CSI, complex [52], or None if no preamble was decoded.
    """

    time_s: float
    channel: int
    signal_power: float
    noise_power: float
    sample_count: int
    get_csi: Callable[[], NDArray | None] = lambda: None

    @property
    def power_std(self) -> float:
        """The standard deviation of an energy detector's estimate in AWGN."""
        total = self.noise_power + 2 * max(self.signal_power, 0)
        return math.sqrt(self.noise_power * total / self.sample_count)


class SearchController:
    """Runs a blind search with one measurement for each pattern. It has no clock or I/O.

    Readings of different channels are never compared, since their gains and their multipath
    differ. The search uses the channel that carries most of the link's bursts.

    Args:
        budget: The number of measurements of one search; None for the `Searcher`'s default.
        latency_s: The delay from a measurement to the earliest pattern that can depend on it.
        patterns_per_s: The surface's maximum update rate.
        use_csi: Whether to fit the CSI, rather than only the power.
    """

    def __init__(
        self,
        surface: Surface,
        *,
        budget: int | None = None,
        seed: int | None = None,
        latency_s: float = 0,
        patterns_per_s: float = math.inf,
        use_csi: bool = True,
    ) -> None:
        self._surface, self._budget, self._seed = surface, budget, seed
        self._uses_csi = use_csi and surface.n_cells <= csi_estimator.MAX_CELLS
        self._update_delay_s = max(latency_s, 1 / patterns_per_s)
        self._next_update_s = 0.0
        self._scores: dict[int, float] = {}
        self._channel: int | None = None
        self._search = FadingCompensator(self._make_searcher)
        self._suspended_searches: dict[int, FadingCompensator] = {}

    @property
    def pattern(self) -> Pattern:
        """The pattern to measure next: a state index for each cell, int64 [cells]."""
        return self._search.pattern

    def is_ready(self, time_s: float) -> bool:
        """Return whether `pattern` is in effect at ``time_s`` and has yet to be measured."""
        return time_s >= self._next_update_s

    def add_measurement(self, burst: BurstMeasurement) -> None:
        """Take any burst without interference. Only some become readings of the search."""
        scores = {channel: SCORE_DECAY * score for channel, score in self._scores.items()}
        capacity = math.log1p(max(burst.signal_power, 0) / burst.noise_power)
        scores[burst.channel] = scores.get(burst.channel, 0) + capacity
        self._scores = scores
        if self._channel is None:
            self._channel = burst.channel
        if not self.is_ready(burst.time_s):
            return
        if burst.channel == self._channel:
            csi = burst.get_csi() if self._uses_csi and self._search.needs_csi else None
            self._search.add_reading(
                burst.signal_power / burst.noise_power, burst.power_std / burst.noise_power, csi
            )
        elif scores[burst.channel] > SWITCH_RATIO * scores[self._channel]:
            self._switch_channel(self._channel, burst.channel)
        else:
            return
        self._next_update_s = burst.time_s + self._update_delay_s

    def _switch_channel(self, previous: int, channel: int) -> None:
        """Keep a result, if there is one. Otherwise resume the search of ``channel``."""
        self._channel = channel
        if self._search.has_result:
            self._suspended_searches.clear()
            self._search.change_channel()
        else:
            self._suspended_searches[previous] = self._search
            resumed = self._suspended_searches.pop(channel, None)
            self._search = resumed or FadingCompensator(self._make_searcher)

    def _make_searcher(self) -> Searcher:
        surface = self._surface
        return Searcher(
            surface.n_cells, len(surface.states), self._budget, self._seed, states=surface.states,
            lag=0, follow=(surface.rows, surface.columns), noise_power=1,
        )  # fmt: skip
