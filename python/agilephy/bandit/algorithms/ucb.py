# SPDX-License-Identifier: GPL-3.0-or-later
"""Upper confidence bounds: those of Singh et al. and CUSUM UCB_V, in any word length, and KL-UCB.

Equation numbers are those of "Towards Intelligent Reconfigurable Wireless Physical Layer". There
T is an arm's pulls, V its variance, and n the slot: one more than the pulls of all arms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agilephy.bandit.algorithms.arithmetic import Values, make_arithmetic, select_where
from agilephy.bandit.algorithms.arms import Arms, update_statistics
from agilephy.bandit.algorithms.rule import Rule, Scores
from agilephy.offload.cores.bandit_formats import (
    ALPHA_RANGE,
    DRIFT_RANGE,
    FORGETTING_RANGE,
    LOG2_LN2,
    PARAMETER,
    THRESHOLD_RANGE,
)
from agilephy.util.validation import check_range

BERNOULLI_VARIANCE = 0.25
MIN_PROBABILITY = 1e-9  # Keeps KL-UCB's logarithms finite at a mean of 0 or 1.


def _compute_time_index(arms: Arms) -> Values:
    """Return n for each run. It is at least 2, so that log(log(n)) is defined."""
    if arms.pulls.ndim == 1:
        return 1.0 + max(np.add.reduce(arms.pulls).item(), 1.0)
    return 1.0 + np.maximum(np.einsum("ij->i", arms.pulls), 1.0)[:, None]


@dataclass
class Ucb(Rule):
    """UCB (eq. 1): mean + sqrt(alpha ln(n) / T).

    Attributes:
        alpha: The exploration factor.
        forgetting: Every reward multiplies the weight of all earlier ones by this.
        word_length: Fixed-point width, including 4 integer bits; None selects floating point.
    """

    alpha: float = 0.5
    forgetting: float = 1.0
    word_length: int | None = None

    def __post_init__(self) -> None:
        check_range("alpha", self.alpha, *ALPHA_RANGE)
        check_range("forgetting", self.forgetting, *FORGETTING_RANGE)
        self.arithmetic = make_arithmetic(self.word_length)
        self._log_alpha = self._compute_log_factor(self.alpha)
        self._decay = 1 - self.arithmetic.parameter(self.forgetting)
        if self.forgetting < 1 and not self._decay:
            nearest = 1 - PARAMETER.step
            raise ValueError(f"in fixed point, forgetting must be 1 or at most {nearest:.6f}")

    def initialize_arms(self, arms: Arms) -> None:
        arithmetic = self.arithmetic
        has_reward = arms.pulls > 0
        arms.pulls[has_reward] = arithmetic.count(
            np.maximum(arms.pulls[has_reward], PARAMETER.step)
        )
        arms.means[:] = arithmetic.moment(arms.means)
        arms.variances[:] = arithmetic.moment(arms.variances)

    def record_reward(self, arms: Arms, arm: Values, reward: Values) -> None:
        arithmetic = self.arithmetic
        if self._decay:
            arms.pulls -= arithmetic.count(arithmetic.coarse_count(arms.pulls) * self._decay)
        arms.write_record(arm, self._update_record(arms.read_record(arm), arithmetic.word(reward)))

    def scores(self, arms: Arms) -> Scores:
        arithmetic = self.arithmetic
        log_log_time = arithmetic.log2(arithmetic.log2(_compute_time_index(arms)))
        log_exploration_term = log_log_time - arithmetic.log2(arms.pulls)
        return arithmetic.word(arms.means + self._compute_bonus(arms, log_exploration_term))

    def _update_record(self, record: Sequence[Values], reward: Values) -> Sequence[Values]:
        """Return the statistics and the memory of an arm after ``reward``."""
        return update_statistics(record, reward, self.arithmetic)

    def _compute_bonus(self, arms: Arms, log_exploration_term: Scores) -> Scores:
        """Return the exploration bonus. ``log_exploration_term`` is log2(log2(n) / T)."""
        return self._compute_root(self._log_alpha + log_exploration_term)

    def _compute_log_factor(self, alpha: float) -> float:
        """Return log2(alpha ln(2)); the factor ln(2) converts log2(n) to ln(n)."""
        arithmetic = self.arithmetic
        return arithmetic.log2(arithmetic.parameter(alpha)) + arithmetic.log(LOG2_LN2)

    def _compute_root(self, logs: Scores) -> Scores:
        return self.arithmetic.word(self.arithmetic.exp2(logs * 0.5))


@dataclass
class UcbV(Ucb):
    """UCB_V (eq. 6): mean + sqrt(alpha ln(n) V / T) + alpha2 ln(n) / T."""

    alpha: float = 1.0
    alpha2: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("alpha2", self.alpha2, *ALPHA_RANGE)
        self._log_alpha2 = self._compute_log_factor(self.alpha2)

    def _compute_bonus(self, arms: Arms, log_exploration_term: Scores) -> Scores:
        bias = self.arithmetic.word(self.arithmetic.exp2(self._log_alpha2 + log_exploration_term))
        return self._compute_variance_term(arms.variances, log_exploration_term) + bias

    def _compute_variance_term(self, variances: Scores, log_exploration_term: Scores) -> Scores:
        log_variances = self.arithmetic.log2(
            self.arithmetic.word(np.maximum(variances, self.arithmetic.min_positive))
        )
        return self._compute_root(self._log_alpha + log_exploration_term + log_variances)


@dataclass
class CusumUcbV(UcbV):
    """UCB_V that restarts an arm when a two-sided CUSUM test detects a change of its mean.

    The defaults gave the lowest regret over the problems of Singh et al. and the changing ones.

    Attributes:
        threshold: An arm restarts when either cumulative sum exceeds this.
        drift: Subtracted from each deviation of a reward from the arm's mean.
    """

    memory = ("rise_sums", "fall_sums")
    alpha: float = 0.08
    alpha2: float = 0.3
    forgetting: float = 0.9995
    threshold: float = 4.0
    drift: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("threshold", self.threshold, *THRESHOLD_RANGE)
        check_range("drift", self.drift, *DRIFT_RANGE)
        self._threshold, self._drift = map(self.arithmetic.parameter, (self.threshold, self.drift))

    def initialize_arms(self, arms: Arms) -> None:
        super().initialize_arms(arms)
        for sums in arms.memory.values():
            sums[:] = self.arithmetic.count(sums.clip(0, THRESHOLD_RANGE[1])) * (arms.pulls > 0)

    def _update_record(self, record: Sequence[Values], reward: Values) -> Sequence[Values]:
        pulls, mean, variance, rise_sum, fall_sum = record
        deviation = self.arithmetic.count(reward) - self.arithmetic.count(mean)
        rise_sum, fall_sum = rise_sum + deviation - self._drift, fall_sum - deviation - self._drift
        is_unchanged = (pulls > 0) & (rise_sum <= self._threshold) & (fall_sum <= self._threshold)
        retained = [value * is_unchanged for value in (pulls, mean, variance)]
        return (
            *super()._update_record(retained, reward),
            *(select_where(is_unchanged & (x > 0), x, 0.0) for x in (rise_sum, fall_sum)),
        )


@dataclass
class UcbTuned(UcbV):
    """UCB_T: mean + sqrt(alpha ln(n) / T * min(1/4, V + sqrt(alpha2 ln(n) / T))).

    This is UCB-Tuned (Auer, Cesa-Bianchi and Fischer, 2002). Eq. 7 as printed lacks the mean.
    """

    alpha2: float = 2.0

    def _compute_bonus(self, arms: Arms, log_exploration_term: Scores) -> Scores:
        bound = arms.variances + self._compute_root(self._log_alpha2 + log_exploration_term)
        return self._compute_variance_term(
            np.minimum(bound, BERNOULLI_VARIANCE), log_exploration_term
        )


@dataclass
class KlUcb(Rule):
    """KL-UCB (Garivier and Cappe, 2011): the highest q with T kl(mean, q) <= alpha ln(n)."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        check_range("alpha", self.alpha, *ALPHA_RANGE)

    def scores(self, arms: Arms) -> Scores:
        # Newton's method on z = ln(1 - q), in which kl is nearly linear. The initial z is exact for
        # both a small and a large budget, so that one step leaves q within 0.002.
        kl_budget = self.alpha * np.log(_compute_time_index(arms)) / arms.pulls
        p_success = arms.means * (1 - 2 * MIN_PROBABILITY) + MIN_PROBABILITY
        p_failure = 1.0 - p_success
        scaled_budget = kl_budget / p_failure
        log_decrement = scaled_budget + np.sqrt((p_success + p_success) * scaled_budget)
        z = np.log(p_failure) - log_decrement
        ratio = p_success / -np.expm1(z)
        residual = p_success * np.log(ratio) + p_failure * log_decrement - kl_budget
        return -np.expm1(z + residual / (1.0 - ratio))


@dataclass
class RandomizedSelfishKlUcb(KlUcb):
    """Randomized Selfish KL-UCB (Trinh and Combes, arXiv:2102.10200): the index plus N(0, 1) / t.

    It is for players that share the arms and observe a collision only as a reward of 0. Without the
    noise, two players with equal statistics can select the same arm forever.
    """

    def scores(self, arms: Arms) -> Scores:
        return super().scores(arms) + arms.rng.standard_normal(arms.shape) / (arms.slot + 1)
