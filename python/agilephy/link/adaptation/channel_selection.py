# SPDX-License-Identifier: GPL-3.0-or-later
"""Channel selection by a policy of `agilephy.bandit`, which treats the channels as unrelated."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from agilephy.bandit import Policy
from agilephy.bandit.algorithms.custom import call_custom_code
from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.protocols import Chooser, Observation
from agilephy.link.adaptation.rate_control import estimate_goodput_mbps
from agilephy.link.adaptation.rates import list_rates
from agilephy.link.mac.frames.schedule import SlotGrant
from agilephy.link.settings import Settings
from agilephy.util.validation import check_range

REWARDS = ("goodput", "pilot-power")


class BanditChooser(Chooser):
    """Lets a bandit policy select the channel of every slot, as Singh et al. do.

    Args:
        policy: An object with ``select()`` and ``update(arm, reward)``.
        reward: ``goodput`` is the slot's goodput, net of its retune, relative to the maximum.
            ``pilot-power`` is the received pilot power relative to the highest so far.
        probes: The mean number of probes in a slot. They visit the channels in turn, and reward
            the policy with the goodput that their outcome predicts.

    Raises:
        PolicyError: While the link runs, if the policy raises or selects an invalid arm.
    """

    def __init__(
        self, settings: Settings, policy: Any, reward: str = "goodput", probes: float = 0
    ) -> None:
        if reward not in REWARDS:
            raise ValueError(f"reward must be one of {', '.join(REWARDS)}, got {reward!r}")
        if isinstance(policy, type) or not hasattr(policy, "select"):
            raise ValueError(
                "policy must be a name, a Chooser, or an object with select() and "
                f"update(arm, reward); got {policy!r}"
            )
        check_range("probes", probes, 0, 1)
        self.policy, self.settings, self._reward = policy, settings, reward
        self.name = getattr(policy, "method", type(policy).__name__)
        self._max_pilot_power_db = -math.inf
        self._probes_per_slot, self._probe_credit, self._probe_channel = probes, 0.0, 0

    def choose(
        self, slot: int, time_s: float, estimators: Sequence[ChannelQualityEstimator]
    ) -> SlotGrant:
        arm = self._call_policy(self.policy.select)
        self._probe_credit += self._probes_per_slot
        if self._probe_credit < 1 or len(estimators) == 1:
            return SlotGrant(arm)
        self._probe_credit -= 1
        self._probe_channel = (self._probe_channel + 1) % len(estimators)
        if self._probe_channel == arm:
            self._probe_channel = (self._probe_channel + 1) % len(estimators)
        return SlotGrant(arm, probe_channels=(self._probe_channel,))

    def learn(self, observation: Observation, estimator: ChannelQualityEstimator) -> None:
        if not observation.has_acked_frame:
            reward = 0.0
        elif self._reward == "goodput":
            reward = self._compute_goodput_reward(observation, estimator)
        elif not math.isnan(pilot_power_db := observation.pilot_power_db):
            self._max_pilot_power_db = max(self._max_pilot_power_db, pilot_power_db)
            reward = 10 ** ((pilot_power_db - self._max_pilot_power_db) / 10)
        else:
            return
        self._call_policy(self.policy.update, observation.channel_index, reward)

    def _call_policy(self, method: Callable[..., Any], *args: Any) -> Any:
        if isinstance(self.policy, Policy):  # It reports the errors of a custom rule itself.
            return method(*args)
        return call_custom_code(self.name, method, *args)

    def _compute_goodput_reward(
        self, observation: Observation, estimator: ChannelQualityEstimator
    ) -> float:
        if rate := next((r for r in estimator.rates if r.mbps == observation.rate_mbps), None):
            goodput_mbps = rate.capacity_mbps * observation.frames_acked / observation.frames_sent
        else:
            goodput_mbps = estimate_goodput_mbps(estimator, observation.slot)
        retune_share = observation.follows_retune * self.settings.retune_s / self.settings.slot_s
        max_mbps = list_rates(self.settings.phy)[0].capacity_mbps
        return min(goodput_mbps / max_mbps, 1.0) * (1 - retune_share)
