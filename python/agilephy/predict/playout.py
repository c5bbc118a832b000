# SPDX-License-Identifier: GPL-3.0-or-later
"""A playout buffer that extrapolates late, reordered or lost samples to the current time."""

import bisect
import math
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agilephy.predict._kernels_predict import MAX_INTERPOLATED_SAMPLES, MAX_MAGNITUDE
from agilephy.predict.clock_offset import ClockOffsetEstimator
from agilephy.predict.methods import Hold, Samples, make_method
from agilephy.predict.predictor import (
    Predictor,
    check_dimensions,
    make_host_processor,
    make_predictor,
    resolve_method,
)
from agilephy.util.target import Target, TargetLike
from agilephy.util.validation import check_range

MAX_QUEUED_SAMPLES = 100_000
MAX_EXTRAPOLATION_SAMPLES = 10_000
MAX_MIN_DELAY_MS = 10_000
MIN_PRELOAD_S = 0.01  # A batch that extends from the present this far ahead was queued in advance.
CORE_HORIZON = 8  # The core predicts one horizon; other ages are scaled linearly.

_get_timestamp = itemgetter(0)


@dataclass
class PlayoutCounters:
    """Sample counts, by disposition."""

    used: int = 0
    missing: int = 0  # Absent when a later sample was processed.
    late: int = 0  # Duplicates, and samples that arrived after a later one was processed.
    dropped: int = 0  # Discarded because the queue was full.


class Playout:
    """Predicts from the newest sample that has arrived to the present.

    Args:
        n_axes: The number of values per sample.
        rate_hz: The sender's sample rate.
        method: A name for `make_predictor`, which also takes ``target`` and the settings.
        reach_ms: The maximum extrapolation time, after which the output is held.
        min_delay_ms: The one-way delay of the fastest samples, for the estimation of the clock
            offset. None assumes 4 ms. It is not used for samples whose delay `push` is given.
        synchronized: Whether the two clocks are known to agree, which disables that estimation.

    Attributes:
        clock_offset_s: The estimate of the receiver's clock minus the sender's at the last `pull`.
    """

    def __init__(
        self,
        n_axes: int,
        rate_hz: float = 1000.0,
        method: str = "default",
        *,
        reach_ms: float = 64.0,
        min_delay_ms: float | None = None,
        synchronized: bool = False,
        target: TargetLike = "host",
        **settings: Any,
    ) -> None:
        if not (rate_hz > 0 and 0 < reach_ms / 1e3 * rate_hz <= MAX_EXTRAPOLATION_SAMPLES):
            raise ValueError(
                f"rate_hz and reach_ms must be above 0, and reach_ms at most "
                f"{MAX_EXTRAPOLATION_SAMPLES} samples, got {rate_hz} Hz and {reach_ms} ms"
            )
        if min_delay_ms is not None:
            check_range("min_delay_ms", min_delay_ms, 0, MAX_MIN_DELAY_MS)
        self.n_axes, self.rate_hz = n_axes, rate_hz
        self.counters = PlayoutCounters()
        self._max_age = reach_ms / 1e3 * rate_hz
        target = Target.parse(target)
        self.method = resolve_method(method, target)
        exponents = range((math.ceil(self._max_age) - 1).bit_length() + 1)
        horizons = [1 << n for n in exponents] if target.is_host else [CORE_HORIZON]
        check_dimensions(n_axes, horizons[-1])
        self._core_predictor: Predictor | None = None
        if target.is_host:
            self._predict = make_host_processor(
                make_method(self.method, settings), n_axes, horizons
            )
        else:
            self._core_predictor = make_predictor(
                method, n_axes, CORE_HORIZON, target=target, **settings
            )
            self._predict = self._core_predictor.process
        self._hold = make_host_processor(Hold(), n_axes, [1])
        self._axis_indices = np.tile(np.arange(n_axes), len(horizons))
        self._ages = [0, *horizons]
        self._newest_sample = np.zeros(n_axes)
        self._predictions = np.zeros((len(horizons), n_axes))
        self._queue: list[tuple[float, Samples]] = []
        self._newest_s: float | None = None
        self.clock_offset_s = 0.0
        self._is_synchronized = synchronized
        self._estimator = ClockOffsetEstimator(min_delay_ms and min_delay_ms / 1e3)
        self._has_measured_delay = False
        self._clear_batch()

    @property
    def drift_ppm(self) -> float:
        """The estimate of how much faster the receiver's clock runs than the sender's."""
        return 1e6 * self._estimator.drift

    def push(
        self,
        time_s: float,
        values: ArrayLike,
        arrival_s: float | None = None,
        delay_s: float | None = None,
    ) -> None:
        """Queue a sample.

        Args:
            time_s: The time of its measurement, on the sender's clock.
            values: float [n_axes].
            arrival_s: The time of its arrival, on the receiver's clock. None is the next `pull`.
            delay_s: Its one-way delay, if the transport measures it.
        """
        sample = np.array(values, np.float64, ndmin=1)
        if sample.shape != (self.n_axes,) or not math.isfinite(time_s):
            raise ValueError(
                f"expected a finite time and {self.n_axes} values, got {time_s} and {sample.size}"
            )
        if not math.isfinite((arrival_s or 0.0) + (delay_s or 0.0)):
            raise ValueError(f"arrival_s and delay_s must be finite, got {arrival_s} and {delay_s}")
        self._add_to_batch(time_s, arrival_s, delay_s)
        bisect.insort(self._queue, (time_s, sample), key=_get_timestamp)
        if len(self._queue) > MAX_QUEUED_SAMPLES:
            self._queue.pop()
            self.counters.dropped += 1

    def pull(self, now_s: float) -> Samples:
        """Return float64 [n_axes] at ``now_s`` on the receiver's clock; zeros if no sample."""
        if not math.isfinite(now_s):
            raise ValueError(f"now_s must be finite, got {now_s}")
        if not self._is_synchronized:
            self._update_clock_offset(now_s)
        now_s -= self.clock_offset_s
        if self._newest_s is not None and (self._newest_s - now_s) * self.rate_hz > self._max_age:
            self._newest_s = None  # The clock stepped backwards.
        due_count = bisect.bisect(self._queue, now_s + 0.5 / self.rate_hz, key=_get_timestamp)
        if due_count:
            self._process_samples(self._queue[:due_count])
            del self._queue[:due_count]
        if self._queue and not self.counters.used:  # The sender's clock may be ahead.
            return np.where(np.abs(self._queue[0][1]) <= MAX_MAGNITUDE, self._queue[0][1], 0.0)
        age = 0.0 if self._newest_s is None else (now_s - self._newest_s) * self.rate_hz
        return self._interpolate_prediction(min(max(age, 0.0), self._max_age))

    def close(self) -> None:
        """Release the core, if the playout owns one."""
        if self._core_predictor:
            self._core_predictor.close()

    def _interpolate_prediction(self, age: float) -> Samples:
        """Return the prediction ``age`` samples ahead, from the two nearest horizons."""
        ages = self._ages
        upper = bisect.bisect(ages, age, 1, len(ages) - 1)
        fraction = (age - ages[upper - 1]) / (ages[upper] - ages[upper - 1])
        lower_prediction = self._predictions[upper - 2] if upper > 1 else self._newest_sample
        return lower_prediction + fraction * (self._predictions[upper - 1] - lower_prediction)

    def _clear_batch(self) -> None:
        """Reset the summary of the samples that were pushed since the last `pull`."""
        self._batch_transit_s = math.inf  # The minimum, of those with an arrival time.
        self._batch_oldest_s, self._batch_newest_s = math.inf, -math.inf  # Of the others.

    def _add_to_batch(self, time_s: float, arrival_s: float | None, delay_s: float | None) -> None:
        if delay_s is not None and not self._has_measured_delay:
            self._estimator, self._has_measured_delay = ClockOffsetEstimator(0.0), True
            self._clear_batch()
        time_s += delay_s or 0.0
        if arrival_s is None:
            self._batch_oldest_s = min(self._batch_oldest_s, time_s)
            self._batch_newest_s = max(self._batch_newest_s, time_s)
        else:
            self._batch_transit_s = min(self._batch_transit_s, arrival_s - time_s)

    def _update_clock_offset(self, now_s: float) -> None:
        transit_s = min(self._batch_transit_s, now_s - self._batch_newest_s)
        is_preloaded = (
            self._batch_oldest_s < now_s + 1.5 / self.rate_hz
            and self._batch_newest_s > now_s + MIN_PRELOAD_S
        )
        if transit_s < math.inf and not is_preloaded:
            self._estimator.update(now_s, transit_s)
        self._clear_batch()
        self.clock_offset_s = self._estimator.get_offset_s(now_s)

    def _process_samples(self, samples: list[tuple[float, Samples]]) -> None:
        rows: list[Samples] = []
        for time_s, sample in samples:
            periods = 1.0 if self._newest_s is None else (time_s - self._newest_s) * self.rate_hz
            if periods <= 0:
                self.counters.late += 1
                continue
            missing = max(round(min(periods, MAX_MAGNITUDE)) - 1, 0)
            if missing:
                rows += [np.full(self.n_axes, np.nan)] * min(missing, MAX_INTERPOLATED_SAMPLES)
            rows.append(sample)
            self._newest_s = time_s
            self.counters.used += 1
            self.counters.missing += missing
        if rows:
            x = np.array(rows)
            y = self._predict(x.take(self._axis_indices, axis=1))
            self._predictions = y[-1].reshape(-1, self.n_axes)
            self._newest_sample = self._hold(x)[-1]
