# SPDX-License-Identifier: GPL-3.0-or-later
"""The probability that the receiver decodes an MPDU, from the channel's state at that time.

Each subcarrier's SINR counts noise, interference, the ISI of the taps outside the guard interval,
and the age of the channel estimate. Most constants maximize the likelihood of the receiver's
outcomes for 21,000 PPDUs near their thresholds, at every rate, with delay spreads up to 1,000 ns
and Doppler shifts up to 2,000 Hz.
"""

import math

import numpy as np
from numpy.typing import NDArray

from agilephy.air.channel import ChannelPeriod
from agilephy.link.adaptation.rates import SHORT_GUARD_CLASS, Rate, get_rate
from agilephy.link.settings import BASE_RATE_MBPS
from agilephy.wifi.error_model import measure_csi

PREAMBLE_MARGIN_DB = 0.9
"""The most by which an MPDU gains from a channel that has improved since the preamble."""

_ISI_FACTOR, _ISI_EXPONENT = 1.26, 0.92  # Of the ISI with an ideal FFT window.
_LTF_EXTRA_GUARD_NS = 800  # The L-LTF, which gives the SNR estimate, has twice the guard interval.
# The error of a channel estimate of age t is FACTOR * share * (doppler_hz * t)**2. The pilots track
# a gain that is common to all subcarriers, so the share grows with the delay spread.
_AGING_FACTOR, _FLAT_AGING_SHARE, _HALF_AGING_SPREAD_NS = 7.3, 0.004, 250
# Tracking by decisions limits that error to a multiple of the noise, plus a lag.
_TRACKING_NOISE_RATIO, _TRACKING_LAG_PER_HZ_SQUARED = 1.5, 6.2e-9
# Both rise steeply with the delay spread, since the tracker smooths across subcarriers.
_TRACKING_SPREAD_NS, _TRACKING_SPREAD_EXPONENT = 122, 5
_HALF_SELECTIVITY_NS = 65
# The further loss in a selective channel: a share of the gap between the mean and the effective
# SNR, which depends on the code, and dB at full selectivity for the poorer channel estimate.
_MCS_LOSSES = (
    (-0.2, 2.7),
    (-0.4, 2.5),
    (0.3, 1.1),
    (-0.15, 0.3),
    (0.0, 0.3),
    (-0.1, 0.8),
    (0.0, 0.7),
    (0.05, 1.3),
    (0.05, 1.5),
)
_NON_HT_LOSSES: dict[float, tuple[float, float]] = {
    6: (-0.65, 1.3),
    9: (0.45, 0.1),
    12: (-0.4, 0.3),
    18: (0.15, 1.2),
    24: (-0.35, 0.5),
    36: (0.25, 0.5),
    48: (-0.2, 1.5),
    54: (-0.1, 2.4),
}
# The deviation of the SINR between MPDUs: for full selectivity, and for one cycle of the Doppler
# shift. The fit's residual is about twice these, but most of it is constant for a realization.
_SELECTIVITY_STD_DB, _DOPPLER_STD_DB = 0.5, 2.5
_BASE_RATE, _SIGNAL_OCTETS = get_rate(BASE_RATE_MBPS), 3
_MIN_SNR = 1e-20  # Keeps the logarithm finite.
_MAX_CACHED_PROBABILITIES = 256


class PathState:
    """A path's fading at one time. Powers are linear, relative to the transmitted power.

    Args:
        path: Its index, from `agilephy.air.band.get_path_index`.
        gain: Its mean power gain over the channel's ``snr_db``.

    Attributes:
        response: complex64 [52], at any scale.
        power: The received power.
    """

    def __init__(self, period: ChannelPeriod, path: int, gain: float, time_s: float) -> None:
        fading = period.get_fading(path)
        self.response, power, *self._isi_gains = fading.compute_state(time_s)
        self._spread_ns, self._doppler_hz = fading.delay_spread_ns, period.conditions.doppler_hz
        self._selectivity = self._spread_ns / (self._spread_ns + _HALF_SELECTIVITY_NS)
        self._noise_power, self._mean_power = period.noise_power, gain * period.signal_power
        self.power = power * self._mean_power
        self._probabilities: dict[tuple, float] = {}

    def set_power_gains(self, power_gains: NDArray[np.float32]) -> None:
        """Replace the received power of each subcarrier, float32 [52]."""
        power = float(power_gains.mean())
        self._mean_power *= power / self.power if self.power else 0
        self.response, self.power = np.sqrt(power_gains).astype(np.complex64), power

    def estimate_snr_db(self, interference_power: float) -> float:
        """Return the mean of the receiver's SNR estimate."""
        noise_power = self._noise_power + interference_power
        if isi_gain := self._isi_gains[0]:
            isi_gain *= math.exp(-_LTF_EXTRA_GUARD_NS / self._spread_ns)
        return 10 * math.log10(self.power / (noise_power + isi_gain * self._mean_power) + _MIN_SNR)

    def get_header_probability(self, interference_power: float) -> float:
        """Return the probability that the preamble is detected and the SIGNAL field decoded."""
        return self.get_mpdu_probability(_BASE_RATE, _SIGNAL_OCTETS, interference_power, 0.0)

    def get_mpdu_probability(
        self,
        rate: Rate,
        octets: int,
        interference_power: float,
        elapsed_s: float,
        max_sinr_db: float = math.inf,
    ) -> float:
        """Return 1 - PER of an MPDU that ends ``elapsed_s`` after the start of its PPDU.

        ``max_sinr_db`` limits the result of `compute_sinr_db`.
        """
        key = rate, octets, interference_power, elapsed_s, max_sinr_db
        if (probability := self._probabilities.get(key)) is None:
            if len(self._probabilities) >= _MAX_CACHED_PROBABILITIES:
                self._probabilities.clear()
            sinr_db = min(self.compute_sinr_db(rate, interference_power, elapsed_s), max_sinr_db)
            std_db = math.hypot(
                _SELECTIVITY_STD_DB * self._selectivity,
                _DOPPLER_STD_DB * min(self._doppler_hz * elapsed_s, 1) ** 0.5,
            )
            probability = rate.compute_success_probability(sinr_db, octets, std_db)
            self._probabilities[key] = probability
        return probability

    def compute_sinr_db(self, rate: Rate, interference_power: float, elapsed_s: float) -> float:
        """Return the SNR in AWGN at which ``rate`` has the same PER."""
        is_short_guard = rate.sensitivity_class == SHORT_GUARD_CLASS
        isi_gain = _ISI_FACTOR * self._isi_gains[is_short_guard] ** _ISI_EXPONENT
        noise_power = self._noise_power + interference_power + isi_gain * self._mean_power
        if self._doppler_hz and elapsed_s:
            noise_power += self._compute_aging_power(elapsed_s)
        mean_sinr = self.power / noise_power + _MIN_SNR
        mean_sinr_db = 10 * math.log10(mean_sinr)
        if not (figures := measure_csi(self.response, mean_sinr)):
            return mean_sinr_db
        vector = rate.tx_vector
        gap_share, loss_db = _MCS_LOSSES[vector.mcs] if vector else _NON_HT_LOSSES[rate.mbps]
        return figures[0] - gap_share * (mean_sinr_db - figures[0]) - loss_db * self._selectivity

    def _compute_aging_power(self, elapsed_s: float) -> float:
        share = _FLAT_AGING_SHARE + self._spread_ns / (self._spread_ns + _HALF_AGING_SPREAD_NS)
        untracked = _AGING_FACTOR * share * (self._doppler_hz * elapsed_s) ** 2 * self._mean_power
        tracked = (
            _TRACKING_NOISE_RATIO * self._noise_power
            + _TRACKING_LAG_PER_HZ_SQUARED * self._doppler_hz**2 * self._mean_power
        ) * (1 + (self._spread_ns / _TRACKING_SPREAD_NS) ** _TRACKING_SPREAD_EXPONENT)
        return untracked * tracked / (untracked + tracked)
