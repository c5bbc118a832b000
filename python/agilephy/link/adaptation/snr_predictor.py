# SPDX-License-Identifier: GPL-3.0-or-later
"""Predicts a channel's effective SNR from delayed measurements, and detects changes of its mean.

The models work on the amplitude, 10 ** (SNR / 20): unlike its logarithm, a Rayleigh amplitude is
nearly Gaussian, and smooth in a deep fade. Variances are relative to the squared mean.
"""

import math
from collections import deque

_NOISE_VARIANCE = 0.058**2  # The receiver's estimate has an error of 0.5 dB.
_MIN_VARIANCE = 1e-4  # Keeps the variances positive with quantized measurements.
_MAX_VARIANCE = 0.35  # A little over that of flat Rayleigh fading, 0.27.
_PRIOR_VARIANCE, _PRIOR_SEMIVARIANCE = 0.08, 0.025  # Moderate fading is assumed until measured.

_MEAN_TIME_CONSTANT_SLOTS = 300  # A sample of this age has weight 1/e.
_VARIANCE_WINDOW = 40  # Independent samples.
_MIN_VARIANCE_WEIGHT = 0.25  # Of one sample, so that a static channel is soon recognized.
_SEMIVARIANCE_WINDOW = 60
_MIN_CORRELATION, _MAX_CORRELATION = 0.02, 0.995  # Over the feedback delay. Keeps the decay finite.
_MAX_SQUARED_ERROR = 4 * _MAX_VARIANCE  # Of one sample. Bounds the weight of an outlier.

_FAST_FADING_MIN_SAMPLES = 8
_FAST_FADING_MIN_VARIANCE = 0.026  # 1.4 dB.
_FAST_FADING_MIN_DECORRELATION = 0.5  # About 40 Hz of Doppler with 4 ms slots.

# A sample this far from both the mean and the previous sample is a change, not a fade.
_JUMP_STDS, _JUMP_MARGIN = 3.5, 0.2
# CUSUM tests of the log-likelihood ratio for a lower and for a higher mean.
_SHIFT_STDS, _MAX_SHIFT = 2.5, 0.5
_DEEP_SHIFT = 0.8  # A second hypothesis, of 14 dB less.
_MAX_LOG_LIKELIHOOD_RATIO = 5  # Of one independent sample.
_CUSUM_THRESHOLD = 7

# On a static channel, samples near the mean are skipped to save time.
_STATIC_MAX_VARIANCE, _STATIC_MIN_SAMPLES = 1.6 * _NOISE_VARIANCE, 10
_STATIC_SKIPPED_SAMPLES, _SKIP_MAX_SQUARED_DEVIATION = 3, 9 * _NOISE_VARIANCE

_REGRESSION_WINDOW, _REGRESSION_MIN_SAMPLES = 150, 12
_REGRESSION_RIDGE = 1e-4


class SnrPredictor:
    """Models the amplitude as a piecewise constant mean times fading of Gaussian autocorrelation.

    Attributes:
        mean: The mean amplitude since the last detected change, or 0 without a measurement.
        variance: The relative variance of the fading.
        sample_count: The number of independent samples that ``mean`` is worth.
        drop_count: The number of detected changes to a lower mean.
        has_pending_outlier: Whether the latest sample was far too low, and awaits confirmation.
    """

    def __init__(self) -> None:
        self._delay_slots = 1
        self._history: deque[tuple[int, float]] = deque(maxlen=1)  # Slot and amplitude.
        self.mean = self.sample_count = self._recent_mean = 0.0
        self.variance, self._variance_count = _PRIOR_VARIANCE, 1.0
        # Half the mean squared change over delay_slots, and over one slot.
        self._semivariance, self._semivariance_count = _PRIOR_SEMIVARIANCE, 1
        self._step_semivariance, self._step_count = 0.0, 0
        self._decay_per_slot2 = self._drop_cusum = self._rise_cusum = 0.0
        self.has_pending_outlier = self.is_fading_fast = False
        self.drop_count = self._skip_count = 0
        self._reverse = _ReverseRegression()

    @property
    def has_measurement(self) -> bool:
        """Whether there is at least one measurement."""
        return bool(self._history)

    @property
    def mean_db(self) -> float:
        """``mean`` as an SNR in dB, or NaN without a measurement."""
        return 20 * math.log10(self.mean) if self.mean else math.nan

    @property
    def is_static(self) -> bool:
        """Whether the measurements vary no more than their noise."""
        return self.variance < _STATIC_MAX_VARIANCE and self.sample_count > _STATIC_MIN_SAMPLES

    @property
    def step_std(self) -> float:
        """The relative deviation between a burst's measurement and its frames, with the noise."""
        return math.sqrt(max(self._step_semivariance, _NOISE_VARIANCE))

    @property
    def delay_std(self) -> float:
        """The relative deviation that the feedback delay causes."""
        return math.sqrt(min(self._semivariance, self.variance))

    @property
    def tracking_variance(self) -> float:
        """The relative variance of `predict_burst` while the channel is in use."""
        correlation = max(1 - self._semivariance / self.variance, 0)
        return min(self.variance * (1 - correlation**2), self._reverse.residual_variance)

    def set_delay(self, delay_slots: int) -> None:
        """Set the number of slots from a measurement to the first burst that can use it."""
        self._delay_slots, self._history = delay_slots, deque(self._history, delay_slots)

    def add_reverse_measurement(self, slot: int, snr_db: float) -> None:
        """Add the SNR of a frame that the peer sent in ``slot``."""
        self._reverse.add_reverse_amplitude(slot, 10 ** (snr_db / 20))

    def add_measurement(self, slot: int, snr_db: float) -> bool:
        """Update the model, and return whether ``snr_db`` indicates a change of the channel."""
        amplitude, history = 10 ** (snr_db / 20), self._history
        if not history:
            self._restart_mean(slot, amplitude, amplitude)
            return False
        gap_slots, deviation = slot - history[-1][0], amplitude / self.mean - 1
        if self._skip_count and gap_slots == 1 and deviation**2 < _SKIP_MAX_SQUARED_DEVIATION:
            self._skip_count, self.has_pending_outlier = self._skip_count - 1, False
            history.append((slot, amplitude))
            return False
        if self._is_jump(slot, amplitude):
            # A single low value may come from a frame that was decoded despite interference.
            self.has_pending_outlier = deviation < 0 and not self.has_pending_outlier
            if self.has_pending_outlier:
                return False
            self._restart_mean(slot, amplitude, amplitude)
            self._variance_count = 1
            if gap_slots > self._delay_slots:
                self.variance = max(self.variance, _PRIOR_VARIANCE)
            return True
        self.has_pending_outlier = False
        # The share of an independent sample that this one is worth: the gap over the integral of
        # the correlation.
        weight = min(gap_slots * math.sqrt(self._decay_per_slot2 / math.pi), 1)
        self._recent_mean += weight / 2 * (amplitude - self._recent_mean)
        if self._test_for_shift(deviation, weight):
            self._restart_mean(slot, amplitude, (self._recent_mean + amplitude) / 2)
            return True
        self._update_semivariances(slot, amplitude)
        self._update_mean_and_variance(amplitude, gap_slots, weight)
        history.append((slot, amplitude))
        self._update_correlation()
        self._skip_count = _STATIC_SKIPPED_SAMPLES * self.is_static
        return False

    def compute_correlation(self, slot: int) -> float:
        """Return the correlation of the fading in ``slot`` with the latest measurement."""
        return math.exp(-self._decay_per_slot2 * (slot - self._history[-1][0]) ** 2)

    def predict_amplitude(self, slot: int) -> tuple[float, float]:
        """Return the expected amplitude in ``slot``, and its relative variance."""
        correlation = self.compute_correlation(slot)
        expected = self.mean + correlation * (self._history[-1][1] - self.mean)
        return expected, self.variance * (1 - correlation**2)

    def predict_burst(self, slot: int) -> tuple[float, float]:
        """As `predict_amplitude`, for the burst about to be sent. It may use reverse frames."""
        if self._skip_count:
            return self.mean, self.variance
        prediction = self.predict_amplitude(slot)
        reverse = self._reverse.predict_amplitude(slot, self.mean, self._delay_slots)
        return reverse if reverse and reverse[1] < prediction[1] else prediction

    def _restart_mean(self, slot: int, amplitude: float, mean: float) -> None:
        self.drop_count, self._skip_count = self.drop_count + (mean < self.mean), 0
        self.mean = self._recent_mean = mean
        self.sample_count, self._drop_cusum, self._rise_cusum = 1.0, 0.0, 0.0
        self._history.clear()
        self._history.append((slot, amplitude))
        self._reverse.discard_pending()
        self._update_correlation()

    def _is_jump(self, slot: int, amplitude: float) -> bool:
        """Return whether ``amplitude`` is too far from the mean and the last sample for a fade."""
        limit = _JUMP_STDS * math.sqrt(self.variance)
        if abs(amplitude / self.mean - 1) <= limit + _JUMP_MARGIN:
            return False
        step = (amplitude - self._history[-1][1]) / self.mean
        return abs(step) > _JUMP_MARGIN + limit * math.sqrt(2 - 2 * self.compute_correlation(slot))

    def _update_semivariances(self, slot: int, amplitude: float) -> None:
        (last_slot, last_amplitude), mean = self._history[-1], self.mean
        if slot == last_slot + 1:
            step = (amplitude - last_amplitude) / mean
            self._reverse.add_outcome(last_slot, last_amplitude, amplitude)
            self._step_count = min(self._step_count + 1, _SEMIVARIANCE_WINDOW)
            self._step_semivariance += (step**2 / 2 - self._step_semivariance) / self._step_count
        oldest_slot, oldest_amplitude = self._history[0]
        if self._delay_slots <= slot - oldest_slot <= 2 * self._delay_slots:
            sample = min(((amplitude - oldest_amplitude) / mean) ** 2 / 2, _MAX_SQUARED_ERROR)
            self._semivariance_count = min(self._semivariance_count + 1, _SEMIVARIANCE_WINDOW)
            self._semivariance += (sample - self._semivariance) / self._semivariance_count

    def _update_mean_and_variance(self, amplitude: float, gap_slots: int, weight: float) -> None:
        mean, deviation = self.mean, amplitude / self.mean - 1
        count = self.sample_count * math.exp(-gap_slots / _MEAN_TIME_CONSTANT_SLOTS)
        self.sample_count = count + weight
        self.mean += (amplitude - mean) * weight / max(self.sample_count, weight, 1e-9)
        weight = max(weight, _MIN_VARIANCE_WEIGHT)
        self._variance_count = min(self._variance_count + weight, _VARIANCE_WINDOW)
        sample = deviation * (amplitude / self.mean - 1)
        variance = self.variance + (sample - self.variance) * weight / self._variance_count
        self.variance = min(max(variance, _MIN_VARIANCE), _MAX_VARIANCE)

    def _test_for_shift(self, deviation: float, weight: float) -> bool:
        """Update both CUSUM statistics, and return whether either exceeds its threshold."""
        std = math.sqrt(max(self.variance, _NOISE_VARIANCE))
        shift = min(_SHIFT_STDS * std, _MAX_SHIFT)
        drop = _compute_log_likelihood_ratio(max(deviation, -shift), -shift, std)
        if deviation < -_MAX_SHIFT:
            deep_deviation = max(deviation, -_DEEP_SHIFT)
            drop = max(drop, _compute_log_likelihood_ratio(deep_deviation, -_DEEP_SHIFT, std))
        shift = shift / (1 - shift)
        rise = _compute_log_likelihood_ratio(deviation, shift, std)
        self._drop_cusum = max(self._drop_cusum + weight * drop, 0)
        self._rise_cusum = max(self._rise_cusum + weight * rise, 0)
        return self._drop_cusum > _CUSUM_THRESHOLD or self._rise_cusum > _CUSUM_THRESHOLD

    def _update_correlation(self) -> None:
        correlation = 1 - self._semivariance / self.variance
        correlation = min(max(correlation, _MIN_CORRELATION), _MAX_CORRELATION)
        self._decay_per_slot2 = -math.log(correlation) / self._delay_slots**2
        self.is_fading_fast = (
            self._step_count > _FAST_FADING_MIN_SAMPLES
            and self.variance > _FAST_FADING_MIN_VARIANCE
            and self._step_semivariance > _FAST_FADING_MIN_DECORRELATION * self.variance
        )


def _compute_log_likelihood_ratio(deviation: float, shift: float, std: float) -> float:
    """Return the ratio for a mean and deviation that are both scaled by 1 + ``shift``."""
    shifted = (deviation - shift) / (1 + shift)
    ratio = (deviation**2 - shifted**2) / (2 * std**2) - math.log1p(shift)
    return min(ratio, _MAX_LOG_LIKELIHOOD_RATIO)


class _ReverseRegression:
    """Least squares from the level and slope of the peer's frames to the next burst's amplitude.

    The peer's frames are measured locally, so they are about half as old as its feedback. The
    regression learns how reciprocal the channel is: with separate antennas its residual stays at
    the variance of the fading, and the prediction is not used.

    Attributes:
        residual_variance: The mean squared error of the predictions; infinite at first.
    """

    def __init__(self) -> None:
        self.residual_variance = math.inf
        self._slot, self._amplitude, self._step = -1, 0.0, 0.0
        self._pending: dict[int, tuple[float, float, float, float]] = {}  # By slot.
        self._count = 0
        self._level_mean = self._target_mean = self._squared_error = 0.0
        # The covariances of the level (l), the slope (s) and the target (t).
        self._ll = self._ls = self._ss = self._lt = self._st = 0.0
        self._level_weight = self._slope_weight = 0.0

    def add_reverse_amplitude(self, slot: int, amplitude: float) -> None:
        self._step = amplitude - self._amplitude if slot == self._slot + 1 else 0.0
        self._slot, self._amplitude = slot, amplitude

    def discard_pending(self) -> None:
        self._pending.clear()

    def predict_amplitude(
        self, slot: int, mean: float, delay_slots: int
    ) -> tuple[float, float] | None:
        """Return the amplitude and its relative variance, or None without a recent frame."""
        if not 0 <= slot - self._slot <= (delay_slots + 1) // 2:
            return None
        level, slope = self._amplitude / mean, self._step / mean
        target = self._target_mean + self._level_weight * (level - self._level_mean)
        target = max(target + self._slope_weight * slope, 0)
        if len(self._pending) > 4 * delay_slots:
            del self._pending[next(iter(self._pending))]
        self._pending[slot] = level, slope, target, mean
        return target * mean, self.residual_variance

    def add_outcome(self, slot: int, start_amplitude: float, end_amplitude: float) -> None:
        """Learn from the amplitudes at the start of ``slot`` and at the start of the next."""
        if not (entry := self._pending.pop(slot, None)):
            return
        level, slope, predicted, mean = entry
        target = (start_amplitude + end_amplitude) / (2 * mean)
        self._count += 1
        gain = 1 / min(self._count, _REGRESSION_WINDOW)
        level -= self._level_mean
        self._level_mean += gain * level
        error, target = target - predicted, target - self._target_mean
        self._target_mean += gain * target
        if self._count == 1:
            return
        self._ll += gain * (level * level - self._ll)
        self._ls += gain * (level * slope - self._ls)
        self._ss += gain * (slope * slope - self._ss)
        self._lt += gain * (level * target - self._lt)
        self._st += gain * (slope * target - self._st)
        ll, ss = self._ll + _REGRESSION_RIDGE, self._ss + _REGRESSION_RIDGE
        determinant = ll * ss - self._ls**2
        self._level_weight = (ss * self._lt - self._ls * self._st) / determinant
        self._slope_weight = (ll * self._st - self._ls * self._lt) / determinant
        # The second term is the variance of a linear change within the slot.
        sample = error**2 + ((end_amplitude - start_amplitude) / mean) ** 2 / 12
        gain = 1 / min(max(self._count - _REGRESSION_MIN_SAMPLES / 2, 1), _SEMIVARIANCE_WINDOW)
        self._squared_error += gain * (min(sample, _MAX_SQUARED_ERROR) - self._squared_error)
        if self._count >= _REGRESSION_MIN_SAMPLES:
            self.residual_variance = self._squared_error
