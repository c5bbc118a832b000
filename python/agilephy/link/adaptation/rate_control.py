# SPDX-License-Identifier: GPL-3.0-or-later
"""Rate control: the rate with the highest expected goodput, given a channel quality estimate."""

import math
from functools import cache

from agilephy.link.adaptation.channel_quality import MAX_TRIALS_PER_BURST, ChannelQualityEstimator
from agilephy.link.adaptation.rates import LONG_PPDU_S, Rate

# Data frames are longer than the frames that measure the idle probability, so collide more often.
_DATA_FRAME_EXPOSURE_EXPONENT = 1.3
_REALTIME_RATE_BACKOFF = 2  # In rate steps. Datagrams are not retransmitted, so need a margin.
_MIN_TRACKED_VARIANCE = 0.02  # Less changes the expected goodput too little to compute.
_LDPC_MARGIN_DB = 1  # A BCC rate with a threshold this much higher counts as equally robust.
_LONG_PPDU_MIN_IDLE_PROBABILITY = 0.97
_LONG_PPDU_MAX_STD = 0.115  # 1 dB: above the error of the measurements, below most fading.
_TANH_SCALE_PER_STD = 1.18  # The scale of the tanh curve nearest to a unit normal's.
_MAX_THRESHOLD_RATIO = 1.2  # Of amplitudes. A rate that needs more is not evaluated.
_CAPACITY_PER_NEPER = 0.3  # The slope of the goodput against the SNR, over the highest capacity.


def select_rate(estimator: ChannelQualityEstimator, slot: int) -> Rate:
    """Return the rate with the highest expected goodput for the burst about to be sent."""
    if not estimator.snr.mean:
        return estimator.rates[-1]
    return _maximize_goodput(estimator, *estimator.snr.predict_burst(slot))[1]


def estimate_goodput_mbps(estimator: ChannelQualityEstimator, slot: int) -> float:
    """Return the expected goodput of the best rate in ``slot``, if the channel is not shared."""
    snr = estimator.snr
    if not snr.mean:
        return 0.0
    (amplitude, variance), tracking_variance = snr.predict_amplitude(slot), snr.tracking_variance
    if variance < tracking_variance + _MIN_TRACKED_VARIANCE:
        return _maximize_goodput(estimator, amplitude, min(variance, tracking_variance))[0]
    # By then, later measurements will have revealed part of the fade, and the rate will follow it.
    fade = snr.mean * math.sqrt(variance - tracking_variance)
    low_mbps = _maximize_goodput(estimator, max(amplitude - fade, 0), tracking_variance)[0]
    return (low_mbps + _maximize_goodput(estimator, amplitude + fade, tracking_variance)[0]) / 2


def estimate_goodput_std_mbps(estimator: ChannelQualityEstimator, goodput_mbps: float) -> float:
    """Return the standard error of ``goodput_mbps``, the result of `estimate_goodput_mbps`."""
    snr = estimator.snr
    if not snr.mean:
        return 0.0
    mean_std = math.sqrt(snr.variance / max(snr.sample_count, 1))
    slope_mbps = _CAPACITY_PER_NEPER * estimator.rates[0].capacity_mbps
    idle_std = estimator.idle_probability_std / estimator.idle_probability
    return math.hypot(slope_mbps * mean_std, goodput_mbps * idle_std)


def estimate_interference_free_goodput_mbps(estimator: ChannelQualityEstimator) -> float:
    """Return the capacity of the best rate that the mean SNR allows."""
    usable = (rate for rate in estimator.rates if rate.threshold_amplitude < estimator.snr.mean)
    return next((rate.capacity_mbps for rate in usable), 0.0)


def select_ppdu_duration_s(estimator: ChannelQualityEstimator, rate: Rate) -> float:
    """Return the duration limit of a PPDU. That of an A-MPDU depends on the channel."""
    is_long = (
        rate.tx_vector
        and estimator.snr.delay_std < _LONG_PPDU_MAX_STD
        and estimator.idle_probability > _LONG_PPDU_MIN_IDLE_PROBABILITY
    )
    return LONG_PPDU_S if is_long else rate.short_ppdu_s


@cache
def select_realtime_rate(rates: tuple[Rate, ...], data_rate: Rate) -> Rate:
    """Return the rate for datagrams. It is non-HT, whose short preamble suits short frames."""
    limit_db = data_rate.threshold_db + (_LDPC_MARGIN_DB if data_rate.tx_vector else 0)
    candidates = [rate for rate in rates if not rate.tx_vector]
    slower = [rate for rate in candidates if rate.threshold_db <= limit_db]
    return slower[_REALTIME_RATE_BACKOFF] if slower[_REALTIME_RATE_BACKOFF:] else candidates[-1]


def _maximize_goodput(
    estimator: ChannelQualityEstimator, amplitude: float, variance: float
) -> tuple[float, Rate]:
    """Return the best expected goodput and its rate, for a prediction of `SnrPredictor`."""
    best_mbps, best_rate = 0.0, estimator.rates[-1]
    prior = estimator.idle_probability**_DATA_FRAME_EXPOSURE_EXPONENT
    gains = estimator.snr_offset.gains
    scale = _TANH_SCALE_PER_STD * estimator.snr.mean * math.sqrt(variance)
    max_threshold, counters = _MAX_THRESHOLD_RATIO * amplitude + scale, estimator.rate_counters
    for rate in estimator.rates:
        if rate.threshold_amplitude > max_threshold:
            continue
        if rate.capacity_mbps <= best_mbps:
            break
        gain, counter = gains[rate.sensitivity_class], counters.get(rate)
        margin = gain * amplitude - rate.threshold_amplitude
        goodput_mbps = (
            rate.capacity_mbps
            * (counter.estimate_probability(prior, MAX_TRIALS_PER_BURST) if counter else prior)
            * (0.5 + 0.5 * math.tanh(margin / math.hypot(rate.amplitude_scale, gain * scale)))
        )
        if goodput_mbps > best_mbps:
            best_mbps, best_rate = goodput_mbps, rate
    return best_mbps, best_rate
