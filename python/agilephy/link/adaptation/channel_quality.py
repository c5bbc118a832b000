# SPDX-License-Identifier: GPL-3.0-or-later
"""The quality estimate of one channel, which channel selection and rate control both read.

A frame is lost either to low SNR or to interference. The SNR is measured, so one frame predicts
the PER of every rate. Losses that the SNR does not explain are attributed to interference or, if
they affect only one rate, to that rate.
"""

import math

from agilephy.link.adaptation.rates import Rate
from agilephy.link.adaptation.snr_offset import SnrOffsetEstimator
from agilephy.link.adaptation.snr_predictor import SnrPredictor
from agilephy.link.mac.arq.block_ack import BurstRecord, SentFrame
from agilephy.link.mac.frames.bodies import FrameMeasurement
from agilephy.link.settings import Settings

MAX_TRIALS_PER_BURST = 3  # Losses within a burst are correlated, so its weight is limited.
CROWDED_SLOTS = 1000  # How long after another link's frame the band counts as shared with it.

# The averaging windows trade estimation noise against the speed of tracking.
_WINDOW_BURSTS = 40
_TIME_CONSTANT_SLOTS = 200  # A sample of this age has weight 1/e.
_LONG_TERM_DECAY_EXPONENT = 0.2  # The long-term counter has a window five times as long.

_PRIOR_IDLE_PROBABILITY = 0.9  # Most channels have little interference.
_PRIOR_IDLE_TRIALS = 2
_MIN_IDLE_PRIOR = 0.4  # Keeps a channel that was jammed a candidate for probing.
_DB_PER_NEPER = 20 / math.log(10)
_MAX_FADE_DEPTH = 3  # As a ratio of amplitudes.
_MIN_COUNTER_TRIALS = 0.01  # A counter that has decayed further is dropped.
_UNEXPLAINED_LOSS_SHARE = 0.97  # A loss is unexplained if the SNR predicts this success.

_NOISE_RISE_DB = 10  # More than frequency-selective fading explains.
_NOISE_WINDOW_BURSTS = 8
_MAX_RAISED_COUNT = 8  # A longer rise is the new noise floor.

# An acknowledgement on a channel that appeared jammed indicates that the jamming has ended.
_JAMMED_MIN_LOST_BURSTS = 3
_JAMMED_MAX_IDLE_PROBABILITY = 0.15

# A CUSUM test on the share of each burst that is lost in excess of the prediction.
_CUSUM_DRIFT = 0.3  # Absorbs the usual variation.
_CUSUM_THRESHOLD = 1.3  # About two wholly lost bursts on a good channel.
_CUSUM_RESET_DECAY = 0.05  # The weight that the statistics keep after an alarm.


class DecayingCounter:
    """Exponentially weighted counts of successes and trials."""

    __slots__ = ("successes", "trials")

    def __init__(self) -> None:
        self.successes = self.trials = 0.0

    def apply_decay(self, factor: float) -> None:
        """Multiply both counts by ``factor``."""
        self.successes *= factor
        self.trials *= factor

    def add_trials(self, successes: float, trials: float) -> None:
        """Add to both counts."""
        self.successes += successes
        self.trials += trials

    def estimate_probability(self, prior: float, prior_trials: float) -> float:
        """Return the posterior mean success probability, for a prior worth ``prior_trials``."""
        return min((self.successes + prior * prior_trials) / (self.trials + prior_trials), 1.0)


class _InterferenceFilter:
    """Recognizes SNR measurements during bursts of interference.

    A fade lowers the received power with the SNR, whereas interference raises the noise.
    """

    def __init__(self) -> None:
        self._noise_db, self._last_burst_slot, self._raised_count = math.inf, -math.inf, 0

    def is_interfered(self, slot: int, measurement: FrameMeasurement) -> bool:
        """Update the noise floor, and return whether to keep ``measurement`` from the SNR model."""
        noise_db = measurement.pilot_power_db - measurement.snr_db
        if noise_db > self._noise_db + _NOISE_RISE_DB and self._raised_count < _MAX_RAISED_COUNT:
            self._raised_count += 1
            # Unless earlier rises have ended, this one may be a change of the channel.
            return slot < self._last_burst_slot + _TIME_CONSTANT_SLOTS
        if abs(noise_db - self._noise_db) > _NOISE_RISE_DB:
            self._noise_db = noise_db
        else:
            self._noise_db += (noise_db - self._noise_db) / _NOISE_WINDOW_BURSTS
            if self._raised_count:
                self._last_burst_slot = slot
        self._raised_count = 0
        return False


class ChannelQualityEstimator:
    """Estimates one channel's SNR, its idle probability, and each rate's residual success rate.

    Attributes:
        snr: The SNR model.
        snr_offset: Its correction for data frames. It stays 0 on a link with only non-HT rates.
        idle_probability: The probability that a short frame meets no interference.
        rates: The link's rates, by descending capacity.
        rate_counters: For each rate in recent use, the acknowledged data frames among those
            that the SNR would have allowed.
        airtime_share: The share of the time, 0 to 1, that other links and networks leave.
        last_overheard_slot: When a frame of another link was last received on the channel.
        has_contender: Whether another link was heard on the channel in its latest turns.
        has_unexplained_loss: Whether the latest burst lost frames whose SNR sufficed, or showed
            a drop of the SNR.
        last_sample_slot: The slot of the latest burst passed to `update_estimate`.
        lost_burst_count: The number of consecutive bursts without an acknowledged frame.
    """

    def __init__(self, settings: Settings, rates: tuple[Rate, ...]) -> None:
        self.snr, self.snr_offset = SnrPredictor(), SnrOffsetEstimator()
        self.rate_counters: dict[Rate, DecayingCounter] = {}
        self.apply_settings(settings, rates)
        self.last_sample_slot = -_TIME_CONSTANT_SLOTS
        self.lost_burst_count = 0
        self._idle_counter, self._long_term_idle_counter = DecayingCounter(), DecayingCounter()
        self._forward_filter, self._reverse_filter = _InterferenceFilter(), _InterferenceFilter()
        self._cusum, self._loss_alarm_count = 0.0, 0
        self.airtime_share, self.last_overheard_slot = 1.0, -math.inf
        self.has_contender = self.has_unexplained_loss = False
        self.idle_probability = self._estimate_idle_probability()

    @property
    def drop_count(self) -> int:
        """The number of detected changes for the worse, of the SNR or of the losses."""
        return self.snr.drop_count + self._loss_alarm_count

    @property
    def idle_probability_std(self) -> float:
        """The standard error of ``idle_probability``."""
        probability = self.idle_probability
        return math.sqrt(probability * (1 - probability) / (self._idle_counter.trials + 1))

    def apply_settings(self, settings: Settings, rates: tuple[Rate, ...]) -> None:
        """Adapt to the timing of ``settings``, and to the ``rates`` of its format."""
        self.rates = rates
        self.snr.set_delay(2 * settings.latency_slots - 1)

    def add_reverse_measurement(self, slot: int, measurement: FrameMeasurement) -> None:
        """Add the local measurement of a frame that the peer sent in ``slot``."""
        if not self._reverse_filter.is_interfered(slot, measurement):
            self.snr.add_reverse_measurement(slot, measurement.snr_db)

    def update_estimate(self, burst: BurstRecord) -> None:
        """Add the outcome of ``burst``, which must be a valid sample of this channel."""
        is_first_acked = burst.frames[0].is_acked
        is_acked = is_first_acked or burst.has_acked_frame
        decay = math.exp((self.last_sample_slot - burst.slot) / _TIME_CONSTANT_SLOTS)
        decay *= 1 - 1 / _WINDOW_BURSTS
        self.last_sample_slot, drop_count = burst.slot, self.snr.drop_count
        self._long_term_idle_counter.apply_decay(decay**_LONG_TERM_DECAY_EXPONENT)
        measurement = burst.measurement
        if measurement and self._forward_filter.is_interfered(burst.slot, measurement):
            # The frame was decoded only because its rate is far below that of data.
            measurement, is_first_acked, self.snr.has_pending_outlier = None, False, True
        has_changed = measurement and self.snr.add_measurement(burst.slot, measurement.snr_db)
        if has_changed or (is_acked and self._appears_jammed()):
            decay = 0
        self.lost_burst_count = 0 if is_acked else self.lost_burst_count + 1
        self.has_unexplained_loss = self.snr.drop_count > drop_count or not is_first_acked

        data_frames = burst.data_frames
        if data_frames and data_frames[0].rate is not data_frames[-1].rate:
            del data_frames[0]  # A rate controller's sample.
        if data_frames:
            self._add_data_outcome(data_frames, measurement, is_first_acked, decay)
        else:
            self._update_counters(self.idle_probability, is_first_acked, is_first_acked, decay)

    def _add_data_outcome(
        self,
        frames: list[SentFrame],
        measurement: FrameMeasurement | None,
        is_idle: bool,
        decay: float,
    ) -> None:
        """As `_update_counters`, and add the data ``frames`` of a burst to those of their rate."""
        rate, decodable_share = frames[0].rate, 1.0
        acked_share = sum([frame.is_acked for frame in frames]) / len(frames)
        weight = min(len(frames), MAX_TRIALS_PER_BURST)
        if measurement:
            snr_db, std_db = self._estimate_burst_snr_db(measurement.snr_db)
            if is_idle and self.rates[0].tx_vector:
                is_fading_fast = self.snr.is_fading_fast
                self.snr_offset.add_outcome(rate, snr_db, acked_share, weight, is_fading_fast)
            snr_db -= self.snr_offset.get_offset_db(rate)
            octets = frames[0].mpdu_octets
            decodable_share = rate.compute_success_probability(snr_db, octets, std_db)
        self.has_unexplained_loss |= acked_share < 1 and decodable_share > _UNEXPLAINED_LOSS_SHARE
        counter = self.rate_counters.get(rate) or DecayingCounter()
        probability = counter.estimate_probability(self.idle_probability, MAX_TRIALS_PER_BURST)
        self._update_counters(decodable_share * probability, acked_share, is_idle, decay)
        # A frame counts as a trial with the probability that its SNR allows decoding.
        counter.add_trials(weight * acked_share, weight * decodable_share)
        self.rate_counters[rate] = counter

    def _estimate_burst_snr_db(self, measured_db: float) -> tuple[float, float]:
        """Return the mean and the deviation of the SNR of a burst, from that of its first frame."""
        std_db = _DB_PER_NEPER * self.snr.step_std
        if self.snr.is_fading_fast:  # The measurement says little about the rest of the burst.
            return self.snr.mean_db, std_db
        # The change within the burst matters more in a fade.
        depth = min(max(self.snr.mean / 10 ** (measured_db / 20), 1), _MAX_FADE_DEPTH)
        return measured_db, std_db * depth

    def _update_counters(
        self, predicted_share: float, acked_share: float, is_idle: bool, decay: float
    ) -> None:
        """Test for a rise of the losses, decay the counters, and add a trial of the idle state."""
        self._cusum = max(self._cusum + predicted_share - acked_share - _CUSUM_DRIFT, 0)
        if self._cusum > _CUSUM_THRESHOLD:
            decay, self._cusum = min(decay, _CUSUM_RESET_DECAY), 0.0
            self._loss_alarm_count += 1
        for rate, counter in list(self.rate_counters.items()):
            counter.apply_decay(decay)
            if counter.trials < _MIN_COUNTER_TRIALS:
                del self.rate_counters[rate]
        self._idle_counter.apply_decay(decay)
        self._idle_counter.add_trials(is_idle, 1)
        self._long_term_idle_counter.add_trials(is_idle, 1)
        self.idle_probability = self._estimate_idle_probability()

    def _estimate_idle_probability(self) -> float:
        long_term_probability = self._long_term_idle_counter.estimate_probability(
            _PRIOR_IDLE_PROBABILITY, _PRIOR_IDLE_TRIALS
        )
        prior = max(long_term_probability, _MIN_IDLE_PRIOR)
        return self._idle_counter.estimate_probability(prior, 1)

    def _appears_jammed(self) -> bool:
        return (
            self.lost_burst_count >= _JAMMED_MIN_LOST_BURSTS
            and self._idle_counter.estimate_probability(0, 1) < _JAMMED_MAX_IDLE_PROBABILITY
        )
