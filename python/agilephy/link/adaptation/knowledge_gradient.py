# SPDX-License-Identifier: GPL-3.0-or-later
"""The default policy: a Bayesian bandit over channel and rate, with side observations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from agilephy.link.adaptation.channel_quality import CROWDED_SLOTS, ChannelQualityEstimator
from agilephy.link.adaptation.hopping import JammerAvoidance
from agilephy.link.adaptation.protocols import Chooser, Observation, SlotGrant
from agilephy.link.adaptation.rate_control import (
    estimate_goodput_mbps,
    estimate_goodput_std_mbps,
    estimate_interference_free_goodput_mbps,
)
from agilephy.link.settings import Settings

# The prior of the change points.
_CHANGE_INTERVAL_SLOTS = 600  # The mean time until some other channel improves.
_MEAN_GAP_SHARE = 1 / 5  # Of the gap to the highest goodput, which such a change closes.
_MIN_GAP_SHARE = 0.01  # Of the highest goodput. Keeps probing the spare channels.
_COINCIDENT_CHANGE_PROBABILITY = 0.5  # Of each channel, when the data channel gets worse.

_SWITCH_HYSTERESIS = 1.02  # The goodput ratio that a switch needs, before its retune cost.
_SWITCH_PAYBACK_SLOTS = 25  # A switch must recover its retune time within this many slots.
_SWITCH_STDS = 0.5  # The lower confidence bound of a channel that would replace the data channel.
_MAX_ESTIMATE_AGE_SLOTS = 25  # An older estimate needs a probe before a switch.

# Among other links, each switch costs collisions until the turns are agreed again.
_CROWDED_SAMPLE_STD = 0.3  # Perturbs the candidates, so that similar links choose differently.
_SHARED_SWITCH_RATIO = 1.3  # For a switch to a channel that is shared as well.
_MIN_BACKOFF_SLOTS, _MAX_BACKOFF_SLOTS = 24, 400  # The window of a random wait after a switch.
_BACKOFF_GROWTH = 1.25  # Of that window, at each switch. It doubles for a shared channel.

_REVIEW_INTERVAL_SLOTS = 3  # Between two evaluations of the arms, unless a loss or probe is new.
_BATCH_REGRET_SHARE = 0.5  # Probes with this share of their cost join a batch.
_IMPROVEMENT_MAX_STDS = 3  # Further below the target, the expected improvement is negligible.
_MIN_CORRELATION = 0.05  # Below it, a channel's estimate no longer changes with time.


@dataclass(slots=True)
class _Arm:
    """The posterior of one channel's goodput at its best rate, and the state of its probes.

    Attributes:
        is_current: Whether ``mean_mbps`` and ``std_mbps`` hold until the next observation.
        probe_slot: The latest slot for which the channel was scheduled.
        outcome_slot: The slot of the latest observation.
        change_probability: The probability of a change since then, in addition to the hazard.
        airtime_share: The estimator's at the last review. Its return to 1 suggests a change.
    """

    mean_mbps: float = 0.0
    std_mbps: float = 0.0
    is_current: bool = False
    probe_slot: float = -math.inf
    outcome_slot: float = -math.inf
    change_probability: float = 0.0
    airtime_share: float = 1.0


class KnowledgeGradient(Chooser):
    """Plays the arm of the highest posterior mean, and explores by the value of information.

    An arm is a channel and a rate. One SNR sample updates every rate of its channel, so a probe
    frame is a side observation of all those arms at a tenth of the cost of playing one. A channel
    is probed when the expected improvement over the data channel, summed over the slots since its
    last sample, exceeds the goodput that the probe displaces. That improvement comes from the
    posterior's variance and from the hazard of a change point.
    """

    name = "knowledge-gradient"

    def __init__(self) -> None:
        self._arms: list[_Arm] = []
        self._data_channel = self._first_valid_slot = self._review_slot = self._drop_count = 0
        self._switch_slot = self._hold_slot = 0
        self._backoff_slots = _MIN_BACKOFF_SLOTS
        self._jammer_avoidance = JammerAvoidance()

    def apply_settings(self, settings: Settings) -> None:
        self._arms = self._arms or [_Arm() for _ in settings.channels]
        for arm in self._arms:
            arm.is_current = False
        retune_share = settings.retune_s / settings.slot_s
        self._switch_ratio = _SWITCH_HYSTERESIS + retune_share / _SWITCH_PAYBACK_SLOTS
        self._round_trip_slots = 2 * settings.schedule_slots  # From a grant to its outcome.

    def choose(
        self, slot: int, time_s: float, estimators: Sequence[ChannelQualityEstimator]
    ) -> SlotGrant:
        if len(estimators) == 1:
            return SlotGrant(0)
        if self._jammer_avoidance.reaction_slots:
            grant = self._jammer_avoidance.select_grant(
                slot, estimators, self.rng, self.settings.max_probes
            )
            self._data_channel = grant.channel_index
        elif slot < self._review_slot:
            grant = SlotGrant(self._data_channel)
        else:
            self._review_slot = slot + _REVIEW_INTERVAL_SLOTS
            self._update_posteriors(slot, estimators)
            self._select_data_channel(slot, estimators)
            is_free = slot + self._round_trip_slots >= self._hold_slot
            probe_channels = self._select_probes(slot, estimators) if is_free else ()
            grant = SlotGrant(self._data_channel, 0, probe_channels)
        self._jammer_avoidance.record_grant(slot, grant.channel_index)
        return grant

    def learn(self, observation: Observation, estimator: ChannelQualityEstimator) -> None:
        arm = self._arms[observation.channel_index]
        arm.is_current, arm.outcome_slot, arm.change_probability = False, observation.slot, 0.0
        arm.probe_slot = max(arm.probe_slot, observation.slot)
        if observation.is_probe or not observation.frames_acked:
            self._review_slot = 0
        if len(self._arms) > 1:
            self._jammer_avoidance.record_observation(observation, estimator)

    def found(self, slot: int, channel_index: int) -> None:
        self._data_channel, self._first_valid_slot = channel_index, slot - self._round_trip_slots
        self._review_slot = self._hold_slot = 0
        for arm in self._arms:
            arm.probe_slot = -math.inf
        for offset in range(self.settings.latency_slots):
            self._jammer_avoidance.record_grant(slot + offset, channel_index)

    def _update_posteriors(self, slot: int, estimators: Sequence[ChannelQualityEstimator]) -> None:
        for arm, estimator in zip(self._arms, estimators, strict=True):
            if arm.airtime_share < 1 and estimator.airtime_share == 1:
                arm.change_probability = _COINCIDENT_CHANGE_PROBABILITY
            arm.airtime_share = estimator.airtime_share
            if not arm.is_current:
                arm.mean_mbps = estimate_goodput_mbps(estimator, slot)
                arm.std_mbps = estimate_goodput_std_mbps(estimator, arm.mean_mbps)
                snr = estimator.snr
                arm.is_current = not snr.mean or snr.compute_correlation(slot) < _MIN_CORRELATION

    def _select_data_channel(
        self, slot: int, estimators: Sequence[ChannelQualityEstimator]
    ) -> None:
        current = estimators[self._data_channel]
        if current.drop_count != self._drop_count:
            for arm in self._arms:
                arm.change_probability = _COINCIDENT_CHANGE_PROBABILITY
        self._drop_count = current.drop_count
        if slot < self._hold_slot:
            return
        is_crowded = any(slot < other.last_overheard_slot + CROWDED_SLOTS for other in estimators)
        best_index, sample_std = self._data_channel, _CROWDED_SAMPLE_STD * is_crowded
        best_mbps = threshold_mbps = self._get_current_mbps(current) * self._switch_ratio
        oldest_slot = slot - self._round_trip_slots - _MAX_ESTIMATE_AGE_SLOTS
        oldest_slot = max(oldest_slot, self._first_valid_slot)
        for index, (arm, estimator) in enumerate(zip(self._arms, estimators, strict=True)):
            lower_mbps = (arm.mean_mbps - _SWITCH_STDS * arm.std_mbps) * estimator.airtime_share
            if estimator.airtime_share < 1:
                lower_mbps /= _SHARED_SWITCH_RATIO
            if (
                lower_mbps > threshold_mbps
                and estimator.last_sample_slot >= oldest_slot
                and not (estimator.lost_burst_count or estimator.snr.has_pending_outlier)
            ):
                sample_mbps = lower_mbps * (1 + abs(self.rng.gauss(0, sample_std)))
                if sample_mbps > best_mbps:
                    best_mbps, best_index = sample_mbps, index
        if best_index == self._data_channel:
            return
        if slot > self._switch_slot + _MAX_BACKOFF_SLOTS:
            self._backoff_slots = _MIN_BACKOFF_SLOTS
        if is_crowded:
            self._hold_slot = slot + self.rng.randrange(self._backoff_slots)
            self._first_valid_slot = self._hold_slot - self._round_trip_slots
            growth = 2 if estimators[best_index].airtime_share < 1 else _BACKOFF_GROWTH
            self._backoff_slots = min(round(growth * self._backoff_slots), _MAX_BACKOFF_SLOTS)
        self._data_channel, self._switch_slot = best_index, slot
        self._drop_count = estimators[best_index].drop_count

    def _get_current_mbps(self, estimator: ChannelQualityEstimator) -> float:
        """Return the data channel's goodput. Turns will end the collisions with another link."""
        goodput_mbps = self._arms[self._data_channel].mean_mbps
        if estimator.has_contender:
            goodput_mbps = max(goodput_mbps, estimate_interference_free_goodput_mbps(estimator))
        return goodput_mbps * estimator.airtime_share

    def _select_probes(
        self, slot: int, estimators: Sequence[ChannelQualityEstimator]
    ) -> tuple[int, ...]:
        settings, arms = self.settings, self._arms
        max_mbps = estimators[0].rates[0].capacity_mbps
        current_mbps = self._get_current_mbps(estimators[self._data_channel])
        target_mbps = current_mbps * self._switch_ratio
        cost = max(current_mbps, 1) * settings.probe_s / settings.slot_s  # In Mb/s times slots.
        hazard = 1 / (_CHANGE_INTERVAL_SLOTS * len(arms))
        arms[self._data_channel].probe_slot = slot
        regrets = []  # The expected regret of not probing, over the cost, and the channel index.
        for index, arm in enumerate(arms):
            if slot > arm.probe_slot + self._round_trip_slots:
                arm.probe_slot = arm.outcome_slot  # The follower missed the probe, if any.
            elif arm.probe_slot > arm.outcome_slot:
                continue
            age_slots, share = slot - arm.probe_slot, estimators[index].airtime_share
            gap_mbps = max(share * max_mbps - current_mbps, _MIN_GAP_SHARE * max_mbps)
            probability = arm.change_probability + hazard * age_slots / 2
            gain_mbps = _MEAN_GAP_SHARE * gap_mbps * probability
            mean_mbps, std_mbps = share * arm.mean_mbps, share * arm.std_mbps
            if target_mbps < min(mean_mbps + _IMPROVEMENT_MAX_STDS * std_mbps, share * max_mbps):
                gain_mbps += compute_expected_improvement(mean_mbps - target_mbps, std_mbps)
                gain_mbps -= compute_expected_improvement(mean_mbps - share * max_mbps, std_mbps)
            if (regret := age_slots * gain_mbps / cost) > _BATCH_REGRET_SHARE:
                regrets.append((regret, index))
        regrets = sorted(regrets, reverse=True)
        if len(regrets) > settings.max_probes:
            self._review_slot, regrets = 0, regrets[: settings.max_probes]
        # A batch also pays for the retune back to the data channel.
        if not regrets or regrets[0][0] < 1 + settings.retune_s / settings.probe_s:
            return ()
        for _, index in regrets:
            arms[index].probe_slot = slot
        return tuple(index for _, index in regrets)


def compute_expected_improvement(mean: float, std: float) -> float:
    """Return E[max(X, 0)] for a Gaussian X."""
    if std <= 0:
        return max(mean, 0)
    z_score = mean / std
    density = math.exp(-(z_score**2) / 2) / math.sqrt(2 * math.pi)
    return std * density + mean * math.erfc(-z_score / math.sqrt(2)) / 2
