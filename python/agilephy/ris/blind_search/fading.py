# SPDX-License-Identifier: GPL-3.0-or-later
"""Removes a channel's own fading from the readings of a search.

A reference pattern is measured at intervals. If its power varies, the channel fades, and each probe
is then divided by readings of the reference before and after it.
"""

from collections import deque
from collections.abc import Callable

from numpy.typing import NDArray

from agilephy.ris.blind_search.searcher import Searcher
from agilephy.ris.solvers.exact import Pattern

CHECK_INTERVAL = 16  # Readings between two of the reference, without fading.
CHANGE_RATIO, CHANGE_STDS = 1.4, 4  # A change of the reference exceeds this ratio plus the noise.
# Fading starts with this many changes in a window, since a blockage gives one. It ends after a
# whole history without any.
MIN_CHANGE_COUNT, DETECTION_WINDOW, HISTORY_LENGTH = 2, 3, 12
REPLACEMENT_RATIO = 2  # A probe this much stronger than the reference replaces it.
# In a deep fade, the references around a probe differ by this ratio, and the probe is repeated.
DEEP_FADE_RATIO, MAX_REPEATS = 1.8, 4
LEVEL_WEIGHT = 1 / 128  # Of each reading in the geometric mean of a held pattern's power.


class FadingCompensator:
    """Feeds a tracking `Searcher`: apply `pattern`, then call `add_reading`.

    Attributes:
        is_fading: Whether probes alternate with the reference.
    """

    def __init__(self, make_searcher: Callable[[], Searcher]) -> None:
        self._make_searcher, self._searcher = make_searcher, make_searcher()
        self._changes: deque[bool] = deque(maxlen=HISTORY_LENGTH)
        self.is_fading = False
        self._reset_reference()

    def _reset_reference(self) -> None:
        self._reference, self._is_reference_due = self._searcher.pattern, False
        self._level = self._latest_power = self._checked_power = 0.0
        self._probe_power: float | None = None
        self._readings_since_check = self._repeat_count = 0

    @property
    def pattern(self) -> Pattern:
        """The pattern to measure next, int64 [cells]."""
        return self._reference if self._is_reference_due else self._searcher.pattern

    @property
    def has_result(self) -> bool:
        """Whether the searcher holds or tracks a pattern."""
        return self._searcher.held_pattern is not None

    @property
    def needs_csi(self) -> bool:
        """Whether the next reading's CSI would be used. Fading also changes its shape."""
        return not (self.has_result or self.is_fading or self._is_reference_due)

    def change_channel(self) -> None:
        """Continue with the result on a channel of another gain."""
        self._searcher.change_channel()
        self._changes.clear()
        self.is_fading = False
        self._reset_reference()

    def add_reading(self, power: float, power_std: float, csi: NDArray | None = None) -> None:
        """Take the linear power of `pattern`, its standard deviation, and its CSI if any."""
        searcher, had_result = self._searcher, self.has_result
        held_pattern = searcher.held_pattern
        positive_power = max(power, power_std)
        self._readings_since_check += 1
        if self._is_reference_due:
            self._is_reference_due = False
            previous_power = self._latest_power
            self._add_reference(positive_power, power_std)
            if self._probe_power is not None:
                self._complete_probe(self._probe_power, previous_power)
        elif not self._level or (
            held_pattern is not None and (searcher.pattern == held_pattern).all()
        ):
            self._reference = searcher.pattern
            self._add_reference(positive_power, power_std)
            searcher.tell(self._level if self.is_fading else max(power, 0), csi=csi)
        elif self.is_fading:
            self._probe_power, self._is_reference_due = max(power, 0), True
        else:
            if not had_result and power > REPLACEMENT_RATIO * self._level:
                self._replace_reference(searcher.pattern, power / self._level)
            searcher.tell(max(power, 0), csi=csi)
            self._is_reference_due = not had_result and self._readings_since_check >= CHECK_INTERVAL
        if self.has_result != had_result or self._searcher is not searcher:
            self._reset_reference()

    def _complete_probe(self, probe_power: float, previous_power: float) -> None:
        lower, upper = sorted((previous_power, self._latest_power))
        self._probe_power = None
        if upper > DEEP_FADE_RATIO * lower and self._repeat_count < MAX_REPEATS:
            self._repeat_count += 1
            return
        self._repeat_count = 0
        ratio, probe = probe_power / ((lower + upper) / 2), self._searcher.pattern
        self._searcher.tell(self._level * ratio)
        if not self.has_result and ratio > REPLACEMENT_RATIO:
            self._replace_reference(probe, ratio)

    def _replace_reference(self, pattern: Pattern, power_ratio: float) -> None:
        self._reference = pattern
        self._level *= power_ratio
        self._latest_power *= power_ratio
        self._checked_power *= power_ratio

    def _add_reference(self, power: float, power_std: float) -> None:
        self._latest_power = power
        if not self._level:
            self._level = self._checked_power = power
        if not self.is_fading:
            self._level = power
        elif self.has_result:
            self._level *= (power / self._level) ** LEVEL_WEIGHT
        if self._readings_since_check < CHECK_INTERVAL:
            return
        lower, upper = sorted((self._checked_power, power))
        self._changes.appendleft(upper > CHANGE_RATIO * lower + CHANGE_STDS * power_std)
        self._checked_power, self._readings_since_check = power, 0
        if self.is_fading:
            self.is_fading = any(self._changes)
        elif sum(list(self._changes)[:DETECTION_WINDOW]) >= MIN_CHANGE_COUNT:
            self.is_fading = True
            if not self.has_result:  # The readings so far are corrupt.
                self._searcher = self._make_searcher()
