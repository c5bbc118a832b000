# SPDX-License-Identifier: GPL-3.0-or-later
"""Sum-of-sinusoids Rayleigh fading with an exponential delay profile, and recorded fading."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.air import _kernels_air
from agilephy.air.scenario import ChannelConditions
from agilephy.wifi.standard import FFT_SIZE, SAMPLE_RATE_HZ, SUBCARRIERS

MAX_TAPS = 64  # kMaxTaps of the kernel.
RAY_COUNT = 16  # Sinusoids for each tap: kLanes of the kernel.
MIN_TAP_POWER = 1e-3  # Relative to the first tap. Weaker taps are dropped to save time.
RECORDED_TAPS = 16  # The length of the guard interval.
# Relative to the 52 subcarriers' weight. It bounds the gain on the unmeasured subcarriers.
RECORDED_REGULARIZATION = 1e-3

# complex64 [MAX_TAPS, 52]: the frequency response of each tap on the occupied subcarriers.
_DFT_MATRIX = np.exp(-2j * np.pi / FFT_SIZE * np.outer(np.arange(MAX_TAPS), SUBCARRIERS)).astype(
    np.complex64
)


class Fading:
    """The tapped delay line of one channel. Equal seeds give equal realisations.

    The total tap power is 1 on average over time, and exactly 1 if ``doppler_hz`` is 0.
    """

    def __init__(self, conditions: ChannelConditions, seed: tuple[int, ...]) -> None:
        variance = (conditions.delay_spread_ns * 1e-9 * SAMPLE_RATE_HZ) ** 2
        # The ratio of the geometric profile that has this delay variance, in samples squared.
        decay = 2 * variance / (2 * variance + 1 + math.sqrt(4 * variance + 1))
        profile = decay ** np.arange(MAX_TAPS)
        profile = profile[profile >= MIN_TAP_POWER]
        draws = np.random.default_rng(seed).random((2, MAX_TAPS, RAY_COUNT))
        self.phases_cycles, angle_jitter = draws[:, : len(profile)].copy()  # Each [taps, rays].
        self.doppler_shifts_hz = conditions.doppler_hz * np.cos(
            (np.arange(RAY_COUNT) + angle_jitter) * np.pi / RAY_COUNT
        )
        self._cfo_hz, self.delay_spread_ns = conditions.cfo_hz, conditions.delay_spread_ns
        self.amplitudes = np.sqrt(profile / profile.sum() / RAY_COUNT).astype(np.float32)
        if not conditions.doppler_hz:
            self.amplitudes /= math.sqrt(self._make_delay_line().compute_power(0.0))
        self._delay_line = self._make_delay_line()

    def compute_power(self, time_s: float) -> float:
        """Return the total power of the taps at ``time_s``."""
        return self._delay_line.compute_power(time_s)

    def compute_state(self, time_s: float) -> tuple[NDArray[np.complex64], float, float, float]:
        """Return the response at ``time_s``, complex64 [52], its mean power, and two ISI powers.

        Those are for the long and the short guard interval, relative to the transmitted power.
        """
        return self._delay_line.compute_state(time_s)

    def compute_response(self, times_s: ArrayLike) -> NDArray[np.complex64]:
        """Return the frequency response at ``times_s``, complex64 [*times_s.shape, 52]."""
        return self._delay_line.compute_responses(times_s)

    def filter_samples(
        self, burst: NDArray[np.complex64], time_s: float, gain: float
    ) -> NDArray[np.complex64]:
        """Return ``burst``, complex64 [n], with fading, the amplitude ``gain`` and the CFO."""
        phases_cycles = (self.phases_cycles + self.doppler_shifts_hz * time_s) % 1
        cycles_per_sample = self.doppler_shifts_hz / SAMPLE_RATE_HZ
        return _kernels_air.fade(
            burst,
            self.amplitudes * gain,
            phases_cycles,
            cycles_per_sample,
            self._cfo_hz / SAMPLE_RATE_HZ,
        )

    def _make_delay_line(self) -> _kernels_air.DelayLine:
        return _kernels_air.DelayLine(self.amplitudes, self.phases_cycles, self.doppler_shifts_hz)


class RecordedFading(Fading):
    """The static delay line of unit mean gain that best fits a measured frequency ``response``.

    ``response`` is complex64 [52]. Its delay is removed, since it is only the receiver's timing.
    """

    def __init__(self, response: NDArray[np.complex64], cfo_hz: float) -> None:
        advanced = response / np.abs(response).max() * _DFT_MATRIX.conj()  # By each delay.
        candidates = advanced @ _make_tap_estimator()
        fits = candidates @ _DFT_MATRIX[:RECORDED_TAPS]
        delay = np.linalg.norm(fits - advanced, axis=1).argmin()
        taps = candidates[delay] / np.sqrt(np.mean(np.abs(fits[delay]) ** 2))
        # All rays of a tap have its phase, and no Doppler shift.
        self.amplitudes = (np.abs(taps) / RAY_COUNT).astype(np.float32)
        self.phases_cycles = np.outer(np.angle(taps) / (2 * np.pi), np.ones(RAY_COUNT))
        self.doppler_shifts_hz = np.zeros_like(self.phases_cycles)
        delays_ns = np.arange(RECORDED_TAPS) * 1e9 / SAMPLE_RATE_HZ
        variance = np.cov(delays_ns, aweights=np.abs(taps) ** 2, ddof=0)
        self.delay_spread_ns = math.sqrt(variance)
        self._cfo_hz, self._delay_line = cfo_hz, self._make_delay_line()


@cache
def _make_tap_estimator() -> NDArray[np.complex64]:
    """Return the regularized least-squares map from a response to taps, complex64 [52, taps]."""
    basis = _DFT_MATRIX[:RECORDED_TAPS].astype(np.complex128)
    penalty = RECORDED_REGULARIZATION * len(SUBCARRIERS) * np.eye(RECORDED_TAPS)
    return (basis.conj().T @ np.linalg.inv(basis @ basis.conj().T + penalty)).astype(np.complex64)
