# SPDX-License-Identifier: GPL-3.0-or-later
"""Monte Carlo simulation of players that share Bernoulli arms without coordination or sensing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agilephy.bandit.evaluation.problems import MAX_SLOTS
from agilephy.bandit.evaluation.runner import MAX_CELLS
from agilephy.bandit.policy import MAX_RUNS, make_policy
from agilephy.util.validation import check_integer, check_range


def play_multiplayer(
    policy: str, means: Sequence[float], players: int, slots: int, runs: int = 60, seed: int = 0
) -> NDArray[np.float64]:
    """Return the regret of all players together, float64 [runs].

    Each player runs its own instance of ``policy``. Players that select the same arm all receive 0.
    Regret is the expected reward lost against an assignment of the ``players`` best arms.
    """
    for mean in means:
        check_range("each of means", mean, 0, 1)
    arm_means, n_arms = np.array(means, float), len(means)
    check_integer("players", players, 1, n_arms)
    check_integer("slots", slots, 1, MAX_SLOTS)
    check_integer("runs", runs, 1, min(MAX_RUNS, MAX_CELLS // n_arms) // players)
    rng = np.random.default_rng(seed)
    batch = make_policy(policy, n_arms, int(rng.integers(1 << 63)), runs=runs * players)
    run_offsets = np.repeat(np.arange(runs) * n_arms, players)
    total_rewards = np.zeros(runs * players)
    for _ in range(slots):
        arms = batch.select()
        cells = arms + run_offsets
        expected_rewards = arm_means[arms] * (np.bincount(cells)[cells] == 1)
        batch.update(arms, rng.random(len(arms)) < expected_rewards)
        total_rewards += expected_rewards
    optimum = np.sort(arm_means)[-players:].sum()
    return slots * optimum - total_rewards.reshape(runs, players).sum(axis=1)
