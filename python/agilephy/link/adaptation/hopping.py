# SPDX-License-Identifier: GPL-3.0-or-later
"""Detects a follower jammer, and hops so as to avoid the channel that it is about to jam."""

import random
from collections.abc import Sequence

from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.protocols import Observation, SlotGrant
from agilephy.link.adaptation.rate_control import estimate_interference_free_goodput_mbps

_MAX_REACTION_SLOTS = 128  # Against a slower jammer, leaving each jammed channel suffices.
_REACTION_TOLERANCE_SLOTS = 2  # Between two measurements of one jammer.
_MIN_DELIVERY_RATIO = 0.3  # A burst with less counts as jammed.
_MIN_JAMMED_BURSTS = 2
_MIN_DISTINCT_SURVIVAL_SLOTS = 5  # Shorter stays also end by chance, so need a third match.
_MAX_CORRECTION_SLOTS, _CORRECTION_VOTES = 5, 4

_CANDIDATE_RATIO = 0.7  # A channel with this share of the best score may be drawn.
_MIN_RANDOM_DWELL_CHANNELS = 4  # With fewer, only a dwell of the reaction time avoids the jammer.
_DELIVERY_GAIN = 0.3  # Of the moving average of a channel's delivery ratio while it is not jammed.
# Hopping ends if it does not avoid the losses.
_MEAN_DELIVERY_GAIN, _MIN_MEAN_DELIVERY_RATIO = 0.04, 0.6
_MIN_CONTENDED_RATIO = 0.9  # Another link's turns resemble a jammer.

# Probes test whether the jammer is still there, and whether excluded channels have recovered.
_MIN_TEST_INTERVAL_SLOTS, _MAX_TEST_INTERVAL_SLOTS = 4, 64
_MAX_PENDING_TESTS = 4
# A test rarely gets through a jammer, whereas other causes of loss are common.
_CLEAR_THRESHOLD, _LOST_TEST_WEIGHT = 2.5, 0.3
_MAX_UNCONFIRMED_SLOTS = 3 * _MAX_TEST_INTERVAL_SLOTS
_CLEAR_SNR_LOSS_DB = 6
_MIN_SINGLE_TEST_SLOTS = 5  # With a shorter reaction, a stay rarely lasts three slots.
_RECOVERY_INTERVAL_SLOTS = 16
_STALE_REACTIONS = 4  # A channel without a sample for this many reaction times is probed.


class JammerAvoidance:
    """A follower jammer ends each stay on a channel after the same time, its reaction time.

    Once two successive stays have ended so, the jammer's channel is predictable from the link's own
    history. Each hop then goes to a random good channel that will not be jammed.

    Attributes:
        reaction_slots: The jammer's reaction time, or 0 while none is detected.
    """

    def __init__(self) -> None:
        self.reaction_slots = 0
        self._history: dict[int, tuple[int, int]] = {}  # By slot: channel, start of its stay.
        self._channel_index = self._stay_start_slot = -1
        self._working_stay_slot = self._last_working_slot = self._jammed_count = -1
        self._last_survival = -1, 0  # The channel of the last stay that failed, and its duration.
        self._delivery_ratios: dict[int, float] = {}
        self._mean_delivery_ratio, self._clear_score = 1.0, 0.0
        self._unconfirmed_slot_count = self._match_count = 0
        self._lag_votes: dict[int, int] = {}  # Losses less deliveries with the channel at that lag.
        self._pending_tests: dict[int, int] = {}  # By slot, the probes that are yet to be clear.
        self._hop_slot = self._next_test_slot = self._test_interval_slots = 0

    def record_grant(self, slot: int, channel_index: int) -> None:
        """Record the data channel of ``slot``."""
        if channel_index != self._channel_index or slot - 1 not in self._history:
            self._channel_index, self._stay_start_slot = channel_index, slot
        self._history[slot] = channel_index, self._stay_start_slot
        if len(self._history) > 2 * _MAX_REACTION_SLOTS:
            self._history = dict(list(self._history.items())[-_MAX_REACTION_SLOTS - 2 :])

    def record_observation(
        self, observation: Observation, estimator: ChannelQualityEstimator
    ) -> None:
        """Update the detector or, while hopping, the channels' delivery ratios."""
        slot, channel_index = observation.slot, observation.channel_index
        if not self.reaction_slots:
            if estimator.airtime_share < 1 or estimator.has_contender:
                self._last_survival = -1, 0  # Collisions can imitate a jammer.
            elif not observation.is_probe:
                self._detect_jammer(observation)
        elif observation.is_probe and slot in self._pending_tests:
            is_clear = observation.snr_db > estimator.snr.mean_db - _CLEAR_SNR_LOSS_DB
            self._pending_tests[slot] -= 1
            if not (is_clear and self._pending_tests[slot]):
                del self._pending_tests[slot]
                self._record_test(is_clear)
        elif channel_index not in self._list_jammed_channels(slot):
            self._record_delivery(observation, estimator.has_contender)

    def select_grant(
        self,
        slot: int,
        estimators: Sequence[ChannelQualityEstimator],
        rng: random.Random,
        max_probes: int,
    ) -> SlotGrant:
        """Return the grant of ``slot`` while hopping."""
        self._unconfirmed_slot_count += 1
        if self._unconfirmed_slot_count > _MAX_UNCONFIRMED_SLOTS + 2 * self.reaction_slots:
            self._stop_hopping()
            return SlotGrant(self._channel_index)
        jammed_channels, channel_index = self._list_jammed_channels(slot), self._channel_index
        if slot >= self._hop_slot or channel_index in jammed_channels:
            channel_index = self._draw_channel(slot, jammed_channels, estimators, rng)
        if slot >= self._next_test_slot and len(jammed_channels) > min(self.reaction_slots, 2):
            # The jammer is certain to be on one of these, and one probe is cheapest.
            candidates = tuple(dict.fromkeys(jammed_channels))
            max_count = max_probes if self.reaction_slots < _MIN_SINGLE_TEST_SLOTS else 1
            if len(candidates) <= max_count and channel_index not in candidates:
                self._next_test_slot = slot + self._test_interval_slots
                self._pending_tests = dict(list(self._pending_tests.items())[-_MAX_PENDING_TESTS:])
                self._pending_tests[slot] = len(candidates)
                return SlotGrant(channel_index, 0, candidates)
        index, remainder = divmod(slot, _RECOVERY_INTERVAL_SLOTS)
        index %= len(estimators)
        is_stale = (
            estimators[index].last_sample_slot < slot - _STALE_REACTIONS * self.reaction_slots
        )
        if not remainder and is_stale and index not in (channel_index, *jammed_channels):
            return SlotGrant(channel_index, 0, (index,))
        return SlotGrant(channel_index)

    def _list_jammed_channels(self, slot: int) -> list[int]:
        """Return the channels of the three slots around the one that the jammer replays."""
        center_slot, history = slot - self.reaction_slots, self._history
        slots = range(center_slot - 1, center_slot + 2)
        return [history[past_slot][0] for past_slot in slots if past_slot in history]

    def _draw_channel(
        self,
        slot: int,
        jammed_channels: list[int],
        estimators: Sequence[ChannelQualityEstimator],
        rng: random.Random,
    ) -> int:
        goodputs_mbps = [
            estimate_interference_free_goodput_mbps(estimator)
            * estimator.airtime_share
            * self._delivery_ratios.get(index, 1)
            for index, estimator in enumerate(estimators)
        ]
        min_mbps = _CANDIDATE_RATIO * max(goodputs_mbps)
        dwell_slots = self.reaction_slots
        is_dwell_random = (
            sum(mbps > min_mbps for mbps in goodputs_mbps) >= _MIN_RANDOM_DWELL_CHANNELS
        )
        if is_dwell_random:
            dwell_slots = rng.randint((dwell_slots + 1) // 2, max(dwell_slots - 1, 1))
            goodputs_mbps[self._channel_index] = 0
        self._hop_slot = slot + dwell_slots
        scores = [
            mbps * (1 - jammed_channels.count(index) / max(len(jammed_channels), 1))
            for index, mbps in enumerate(goodputs_mbps)
        ]
        min_score = _CANDIDATE_RATIO * max(scores)
        return rng.choice([index for index, score in enumerate(scores) if score >= min_score])

    def _detect_jammer(self, observation: Observation) -> None:
        slot, channel_index = observation.slot, observation.channel_index
        granted_index, stay_slot = self._history.get(slot, (-1, -1))
        if granted_index != channel_index:
            return
        if observation.frames_acked >= _MIN_DELIVERY_RATIO * observation.frames_sent:
            self._working_stay_slot, self._jammed_count = stay_slot, 0
            self._last_working_slot = slot
            return
        if stay_slot != self._working_stay_slot:
            return
        self._jammed_count += 1
        if self._jammed_count != _MIN_JAMMED_BURSTS:
            return
        survival_slots = self._last_working_slot + 1 - stay_slot
        last_index, last_survival_slots = self._last_survival
        self._last_survival = channel_index, survival_slots
        is_match = (
            last_index not in (-1, channel_index)
            and abs(survival_slots - last_survival_slots) <= _REACTION_TOLERANCE_SLOTS
            and survival_slots <= _MAX_REACTION_SLOTS
        )
        self._match_count = self._match_count + 1 if is_match else 0
        if self._match_count >= (2 if survival_slots < _MIN_DISTINCT_SURVIVAL_SLOTS else 1):
            self.reaction_slots = max(survival_slots, last_survival_slots)
            self._test_interval_slots, self._clear_score = _MIN_TEST_INTERVAL_SLOTS, 0.0
            self._unconfirmed_slot_count = 0
            self._hop_slot = self._next_test_slot = 0
            self._delivery_ratios, self._mean_delivery_ratio = {}, 1.0

    def _record_delivery(self, observation: Observation, has_contender: bool) -> None:
        """Update the delivery ratios with an unjammed burst, and stop hopping if they are low."""
        ratio = self._delivery_ratios.get(observation.channel_index, 1)
        ratio += _DELIVERY_GAIN * (observation.frames_acked / observation.frames_sent - ratio)
        self._delivery_ratios[observation.channel_index] = ratio
        if not observation.is_probe:
            self._correct_reaction(observation)
            self._mean_delivery_ratio += _MEAN_DELIVERY_GAIN * (ratio - self._mean_delivery_ratio)
        min_ratio = _MIN_CONTENDED_RATIO if has_contender else _MIN_MEAN_DELIVERY_RATIO
        if self._mean_delivery_ratio < min_ratio:
            self._stop_hopping()

    def _correct_reaction(self, observation: Observation) -> None:
        """Adopt another lag, if the link's use of a channel at that lag explains the losses."""
        is_lost, votes = observation.frames_acked < observation.frames_sent / 2, self._lag_votes
        for lag in range(1, self.reaction_slots + _MAX_CORRECTION_SLOTS) if is_lost else [*votes]:
            if self._history.get(observation.slot - lag, (-1,))[0] == observation.channel_index:
                votes[lag] = votes.get(lag, 0) + (1 if is_lost else -1)
                if votes[lag] <= 0:
                    del votes[lag]
        if is_lost and max(votes.values(), default=0) >= _CORRECTION_VOTES:
            self.reaction_slots = max(votes, key=votes.__getitem__)
            votes.clear()

    def _record_test(self, is_clear: bool) -> None:
        self._clear_score = max(self._clear_score + (1 if is_clear else -_LOST_TEST_WEIGHT), 0)
        interval_slots = min(2 * self._test_interval_slots, _MAX_TEST_INTERVAL_SLOTS)
        self._test_interval_slots = _MIN_TEST_INTERVAL_SLOTS if is_clear else interval_slots
        if is_clear:
            self._next_test_slot = 0
        else:
            self._unconfirmed_slot_count = 0
        if self._clear_score > _CLEAR_THRESHOLD:
            self._stop_hopping()

    def _stop_hopping(self) -> None:
        self.reaction_slots, self._last_survival = 0, (-1, 0)
