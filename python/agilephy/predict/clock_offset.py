# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimation of the offset and drift between a sender's clock and a receiver's.

A sample's transit time, its arrival time minus its timestamp, is the clock offset plus the one-way
delay. Queueing only adds delay, so the minimum transit time (the floor) follows the offset. The
delay that remains in the floor cannot be observed from one direction: it is measured by the link,
given by the user, or assumed.
"""

import math
from collections import deque

import numpy as np

ASSUMED_MIN_DELAY_S = 4e-3  # That of the link's real-time class, with 3 ms of host latency.
# The floors that synchronized clocks explain. Beyond the upper bound, mistaking an offset for delay
# would be worse than hold-last.
PLAUSIBLE_FLOOR_S = (-1e-3, 12.5e-3)
TOLERANCE_S = 1.25e-3  # Exceeds the quantization of arrival times by a 1 kHz reader.
MAX_JITTER_S = 2.5e-3  # Host scheduling jitter, up to this much, widens the tolerance.
JITTER_GAIN = 0.02
WINDOW_S = 0.5  # Each window contributes its minimum transit time.
HISTORY_WINDOWS = 64
FLOOR_WINDOWS = 4
MIN_DRIFT_WINDOWS = 8
MAX_DRIFT = 1e-3  # Two clocks that NTP slews in opposite directions, at its limit of 500 ppm.
CLOCK_STEP_S = (-10e-3, 100e-3)  # Distances from the floor beyond which a transit is an outlier.
CLOCK_STEP_OUTLIERS = 8  # This many consecutive outliers indicate that a clock was stepped.


class ClockOffsetEstimator:
    """Estimates the receiver's clock minus the sender's from transit times.

    The offset is exactly 0 while the floor is a plausible delay and does not drift.

    Args:
        min_delay_s: The delay that the fastest transit times include, or None if unknown.

    Attributes:
        drift: The offset's rate of change, in seconds per second.
    """

    def __init__(self, min_delay_s: float | None = None) -> None:
        self._is_delay_known = min_delay_s is not None
        self._min_delay_s = ASSUMED_MIN_DELAY_S if min_delay_s is None else min_delay_s
        self._is_valid = False  # One transit time may be that of a sample queued in advance.
        self._reset()

    def _reset(self) -> None:
        self.drift = 0.0
        self._minima: deque[tuple[float, float]] = deque(maxlen=HISTORY_WINDOWS)
        self._window_start_s: float | None = None
        self._window_minimum = (math.inf, 0.0)  # A transit time and its arrival time.
        self._floor_s, self._floor_time_s = math.inf, 0.0
        self._baseline_s = self._recent_floor_s = math.inf
        self._delay_s = self._min_delay_s
        self._is_synchronized = True
        self._outlier_count = 0
        self._jitter_s = 0.0  # The mean distance of the transit times from the floor.

    def get_offset_s(self, now_s: float) -> float:
        """Return the offset at ``now_s`` on the receiver's clock."""
        if self._is_synchronized or not self._is_valid:
            return 0.0
        return self._get_floor_s(now_s) - self._delay_s

    def update(self, now_s: float, transit_s: float) -> None:
        """Record the transit time of a sample that arrived by ``now_s``."""
        if self._window_start_s is not None:
            self._is_valid = True
            excess_s = transit_s - self._get_floor_s(now_s)
            is_outlier = not CLOCK_STEP_S[0] < excess_s < CLOCK_STEP_S[1]
            self._outlier_count = self._outlier_count + 1 if is_outlier else 0
            is_acquiring = not self._minima and excess_s < 0
            if self._outlier_count >= CLOCK_STEP_OUTLIERS or now_s < self._window_start_s:
                self._reset()
            elif is_outlier and not is_acquiring:
                return
            elif now_s >= self._window_start_s + WINDOW_S:
                self._close_window(now_s)
        if self._window_start_s is None:
            self._window_start_s = now_s
        self._window_minimum = min(self._window_minimum, (transit_s, now_s))
        floor_s = self._get_floor_s(now_s)
        if transit_s < floor_s:
            floor_s = self._floor_s = transit_s
            self._floor_time_s = now_s
        if self._is_delay_known:
            jitter_s = min(transit_s - floor_s, MAX_JITTER_S)
            self._jitter_s += JITTER_GAIN * (jitter_s - self._jitter_s)
            self._is_synchronized = abs(floor_s - self._delay_s) <= TOLERANCE_S + self._jitter_s
        elif len(self._minima) < FLOOR_WINDOWS:
            low_s, high_s = PLAUSIBLE_FLOOR_S
            self._is_synchronized = low_s <= self._floor_s <= high_s
            self._baseline_s = self._recent_floor_s = self._floor_s

    def _get_floor_s(self, now_s: float) -> float:
        return self._floor_s + self.drift * (now_s - self._floor_time_s)

    def _close_window(self, now_s: float) -> None:
        """Fit the floor: a line with the Theil-Sen slope, below every window's minimum."""
        self._minima.append(self._window_minimum)
        self._window_start_s, self._window_minimum = None, (math.inf, 0.0)
        transits_s, times_s = np.array(self._minima).T
        if len(times_s) >= MIN_DRIFT_WINDOWS:
            first, second = np.triu_indices(len(times_s), len(times_s) // 2)
            slopes = (transits_s[second] - transits_s[first]) / (times_s[second] - times_s[first])
            self.drift = float(np.clip(np.median(slopes), -MAX_DRIFT, MAX_DRIFT))
        self._floor_s = float((transits_s + self.drift * (now_s - times_s)).min())
        self._floor_time_s = now_s
        if self._is_synchronized and not self._is_delay_known and len(times_s) >= FLOOR_WINDOWS:
            self._detect_drift(float(transits_s[-FLOOR_WINDOWS:].min()))

    def _detect_drift(self, recent_floor_s: float) -> None:
        """Attribute a sudden change of the floor to the delay, and a gradual one to the clocks."""
        change_s, self._recent_floor_s = recent_floor_s - self._recent_floor_s, recent_floor_s
        if recent_floor_s < PLAUSIBLE_FLOOR_S[0] - TOLERANCE_S:
            self._is_synchronized = False
        elif abs(change_s) > TOLERANCE_S:
            self._baseline_s = recent_floor_s
        elif abs(recent_floor_s - self._baseline_s) > TOLERANCE_S:
            self._is_synchronized = False
            self._delay_s = max(self._baseline_s, 0.0)
