# SPDX-License-Identifier: GPL-3.0-or-later
"""Gaussian Thompson sampling, and its non-stationary extension. lib/bandit has the arithmetic."""

from dataclasses import dataclass
from typing import ClassVar

from agilephy.bandit import _kernels_bandit as kernels
from agilephy.bandit.algorithms.arithmetic import Values
from agilephy.bandit.algorithms.arms import Arms
from agilephy.bandit.algorithms.rule import Rule, Scores
from agilephy.bandit.validation import check_minimum
from agilephy.util.validation import check_range

PROBE_RETRY_SLOTS = 100  # Timeout after which a probe without a reward is repeated.

# Keys of `Arms.memory` and of the saved state, in the order of the kernel's `Field`. The
# posterior's mean, standard deviation and upper clip are cached: a reward changes only one arm's.
POSTERIOR_KEYS = ("centre", "doubt", "ceiling")
STREAK_KEYS = ("rise_pulls", "rise_total", "fall_pulls", "fall_total")


@dataclass
class Thompson(Rule):
    """Samples each arm's mean from a Gaussian posterior that uses the arm's empirical variance.

    Attributes:
        alpha: Scales the posterior variance. Values below 1 explore less, which lowers the regret
            at the horizons of a radio link.
    """

    memory: ClassVar[tuple[str, ...]] = POSTERIOR_KEYS
    alpha: float = 0.7

    def __post_init__(self) -> None:
        check_range("alpha", self.alpha, 0, 100)

    def scores(self, arms: Arms) -> Scores:
        samples = arms.rng.standard_normal(arms.shape)
        kernels.sample_posteriors(arms.table, samples)
        return samples

    def record_reward(self, arms: Arms, arm: Values, reward: Values) -> None:
        kernels.record_reward(arms.table, arm, reward, self.alpha)

    def initialize_arms(self, arms: Arms) -> None:
        kernels.update_posteriors(arms.table, self.alpha)


@dataclass
class CusumThompson(Thompson):
    """Thompson sampling with change detection on both the selected arm and the idle arms.

    A two-sided CUSUM tracks each arm's current streak of high rewards and of low rewards. A streak
    whose likelihood ratio exceeds the threshold restarts the arm. Idle arms get periodic probes.

    Attributes:
        threshold: A change requires a log-likelihood ratio above ``threshold + ln(pulls)``.
        probe_slots: Scales the interval between two probes of an arm.
    """

    memory = (*POSTERIOR_KEYS, *STREAK_KEYS, "probe_slot", "change_slot")
    threshold: float = 4.5
    probe_slots: float = 16.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("threshold", self.threshold, 0, 100)
        check_minimum("probe_slots", self.probe_slots, 1)

    def scores(self, arms: Arms) -> Scores:
        scores = super().scores(arms)
        kernels.prioritize_probes(arms.table, arms.slot, scores)
        return scores

    def record_selection(self, arms: Arms, arm: Values) -> None:
        arms.set_arm_value(arms.memory["probe_slot"], arm, arms.slot + PROBE_RETRY_SLOTS)

    def record_reward(self, arms: Arms, arm: Values, reward: Values) -> None:
        kernels.record_cusum_reward(
            arms.table, arm, reward, arms.slot, self.alpha, self.threshold, self.probe_slots
        )
