# SPDX-License-Identifier: GPL-3.0-or-later
"""Monte Carlo simulation of a policy on a problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agilephy.bandit.algorithms.arithmetic import Values
from agilephy.bandit.algorithms.registry import parse_policy
from agilephy.bandit.evaluation.problems import Problem
from agilephy.bandit.policy import MAX_RUNS, Policy, make_policy
from agilephy.bandit.validation import check_minimum
from agilephy.util.target import Target, TargetLike
from agilephy.util.validation import check_integer

CURVE_POINTS = 200
MAX_CELLS = 1 << 22  # Runs times arms.
BLOCK_CELLS = 1 << 14  # Slots times runs, whose regret is computed at once.
MAX_SEQUENTIAL_RUNS = 3  # Up to this count, sequential runs are faster than a batch.


@dataclass(frozen=True)
class BanditResult:
    """The results of a policy. Regret is the expected reward lost against each slot's best arm.

    Attributes:
        method: The method that the policy name resolved to, and ``parameters`` its parameters.
        slots: The slots at which the curves are sampled, int64 [points]; the last ends the run.
        regret_curves: The cumulative regret, float64 [runs, points].
        pulls: The selection count of each arm, float64 [runs, arms].
        best_share: The fraction of slots in which an optimal arm was selected, float64 [runs].
        mean_reward: float64 [runs].
    """

    method: str
    parameters: dict[str, Any]
    slots: NDArray[np.int64]
    regret_curves: NDArray[np.float64]
    pulls: NDArray[np.float64]
    best_share: NDArray[np.float64]
    mean_reward: NDArray[np.float64]

    @property
    def regret(self) -> NDArray[np.float64]:
        """The final regret, float64 [runs]."""
        return self.regret_curves[:, -1]


def play(
    policy: str,
    problem: Problem,
    runs: int = 60,
    seed: int = 0,
    target: TargetLike = "host",
    **parameters: Any,
) -> BanditResult:
    """Simulate independent runs: as a batch on the host, sequentially in a core.

    The oracle is given the problem's means.
    """
    n_variants, n_arms = problem.levels.shape[1:]
    check_integer("runs", runs, 1, min(MAX_RUNS, MAX_CELLS // n_arms))
    check_minimum("seed", seed, 0)
    variants = np.arange(runs) % n_variants
    is_batched = Target.parse(target).is_host and runs > MAX_SEQUENTIAL_RUNS
    curve_slots = np.unique(np.linspace(0, problem.slots, CURVE_POINTS + 1).astype(np.int64))
    curve_slots = curve_slots[curve_slots > 0]
    rng = np.random.default_rng(seed)
    parts = []
    for variant in [variants] if is_batched else variants.tolist():
        if parse_policy(policy)[0] == "oracle":
            parameters["means"] = _make_mean_function(problem, variant)
        policy_seed, batch_size = int(rng.integers(1 << 63)), runs if is_batched else None
        instance = make_policy(
            policy, n_arms, policy_seed, target=target, runs=batch_size, **parameters
        )
        try:
            parts.append(_run_policy(instance, problem, variant, curve_slots, rng))
        finally:
            instance.close()
    curves, pulls, *shares = (np.concatenate(part) for part in zip(*parts, strict=True))
    settings = {key: value for key, value in instance.parameters.items() if not callable(value)}
    return BanditResult(instance.method, settings, curve_slots, curves, pulls, *shares)


def _make_mean_function(problem: Problem, variant: Values) -> Callable[[int], Values]:
    return lambda slot: problem.means[problem.find_segments(slot), variant]


def _run_policy(
    policy: Policy, problem: Problem, variant: Values, curve_slots: Values, rng: np.random.Generator
) -> tuple[Values, ...]:
    """Return the fields of `BanditResult` from ``regret_curves`` on."""
    run_count, n_arms = np.size(variant), policy.n_arms
    run_offsets = np.arange(run_count) * n_arms
    pulls, best_count = np.zeros(run_count * n_arms), np.zeros(run_count)
    regret = total_reward = np.zeros(run_count)
    curves = []
    block_slots = max(BLOCK_CELLS // run_count, 1)
    for start in range(0, problem.slots, block_slots):
        slots = np.arange(start, min(start + block_slots, problem.slots))
        segments = problem.find_segments(slots)
        arms, rewards = _play_slots(policy, problem, variant, segments, rng)
        gaps = problem.gaps[segments[:, None], variant, arms]
        regrets = np.vstack([regret, gaps]).cumsum(axis=0)
        curves.append(regrets[curve_slots[np.isin(curve_slots - 1, slots)] - start])
        regret, total_reward = regrets[-1], np.vstack([total_reward, rewards]).cumsum(axis=0)[-1]
        best_count += np.count_nonzero(gaps == 0, axis=0)
        np.add.at(pulls, arms + run_offsets, 1)
    shares = best_count / problem.slots, total_reward / problem.slots
    return np.concatenate(curves).T, pulls.reshape(run_count, n_arms), *shares


def _play_slots(
    policy: Policy, problem: Problem, variant: Values, segments: Values, rng: np.random.Generator
) -> tuple[Values, Values]:
    """Play one slot in each of ``segments``. Return the arms and the rewards, [slots, runs]."""
    arms, rewards = [], []
    for segment in segments.tolist():
        arm = policy.select()
        reward = problem.draw_rewards(problem.levels[segment, variant, arm], arm, rng)
        policy.update(arm, reward)
        arms.append(arm)
        rewards.append(reward)
    return np.reshape(arms, (len(segments), -1)), np.reshape(rewards, (len(segments), -1))
