# SPDX-License-Identifier: GPL-3.0-or-later
"""Bandit problems: the distributions of Singh et al., and piecewise-stationary channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agilephy.bandit.algorithms.arithmetic import Values
from agilephy.util.validation import check_integer

MAX_SLOTS = 100_000_000


@dataclass(frozen=True)
class Problem:
    """A piecewise-stationary distribution of rewards in [0, 1].

    Attributes:
        name: The label in tables.
        channels: A label for each arm.
        levels: The means before clipping, float64 [segments, variants, arms]. Run i uses variant
            i modulo the variant count.
        lengths: The slot count of each segment, int64 [segments].
        deviations: The standard deviation of the Gaussian noise that is added to the level before
            clipping, float64 [arms]. With None, rewards are Bernoulli(level).
        notes: Warnings about the columns of a trace that were skipped.
    """

    name: str
    channels: Sequence[str]
    levels: NDArray[np.float64]
    lengths: NDArray[np.int64]
    deviations: NDArray[np.float64] | None = None
    notes: Sequence[str] = ()

    @property
    def slots(self) -> int:
        """The length of a run."""
        return int(self._segment_ends[-1])

    @cached_property
    def _segment_ends(self) -> NDArray[np.int64]:
        return self.lengths.cumsum()

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """The expected rewards, clipping included; shaped like the levels."""
        if self.deviations is None or not self.deviations.any():
            return self.levels
        rectified_mean = np.vectorize(_compute_rectified_mean)
        return rectified_mean(self.levels, self.deviations) - rectified_mean(
            self.levels - 1, self.deviations
        )

    @cached_property
    def gaps(self) -> NDArray[np.float64]:
        """The suboptimality gap of each arm; shaped like the levels."""
        return self.means.max(-1, keepdims=True) - self.means

    @property
    def best_fixed_regret(self) -> NDArray[np.float64]:
        """In each variant, the regret of staying on the arm that is best in hindsight."""
        return np.tensordot(self.lengths, self.gaps, 1).min(-1)

    def find_segments(self, slots: Values) -> Values:
        """Return the index of the segment that contains each of ``slots``."""
        return self._segment_ends.searchsorted(slots, "right")

    def resize(self, slots: int) -> "Problem":
        """Return the problem with its segment lengths scaled to a total of ``slots``."""
        check_integer("slots", slots, 1, MAX_SLOTS)
        segment_ends = self._segment_ends * slots // self.slots
        return replace(self, lengths=np.diff(segment_ends, prepend=0))

    def draw_rewards(self, levels: Values, arm: Values, rng: np.random.Generator) -> Values:
        """Return a reward for each run, given the arm that it played and that arm's level."""
        size = None if isinstance(arm, int) else len(arm)
        if self.deviations is None:
            is_success = rng.random(size) < levels
            return float(is_success) if size is None else is_success * 1.0
        rewards = levels + self.deviations[arm] * rng.standard_normal(size)
        if size is None:
            return min(max(float(rewards), 0.0), 1.0)
        return np.minimum(np.maximum(rewards, 0.0), 1.0)


def _compute_rectified_mean(mean: float, deviation: float) -> float:
    """Return the expectation of max(x, 0) for a Gaussian x."""
    if not deviation:
        return max(mean, 0.0)
    z = mean / deviation
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return mean * math.erfc(-z / math.sqrt(2)) / 2 + deviation * density


def make_problem(
    name: str,
    means: Sequence[Sequence[float]],
    lengths: Sequence[int],
    variances: Sequence[float] | None = None,
) -> Problem:
    """Return a problem from the means in each segment: clipped Gaussian, or else Bernoulli."""
    levels = np.array(means, float)
    if levels.ndim != 2 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"means must be numbers from 0 to 1, got {levels.tolist()}")
    n_arms = levels.shape[1]
    if len(lengths) != len(levels) or min(lengths) < 1:
        raise ValueError(f"each of {len(levels)} segments needs a positive length, got {lengths}")
    if variances is not None and (
        len(variances) != n_arms or not all(0 <= value <= 1 for value in variances)
    ):
        raise ValueError(f"variances must be {n_arms} numbers from 0 to 1, got {list(variances)}")
    deviations = None if variances is None else np.sqrt(variances)
    labels = [str(arm + 1) for arm in range(n_arms)]
    return Problem(name, labels, levels[:, None], np.array(lengths), deviations)


PAPER_SLOTS = 10_000
# Means and variances, from sections VI and VII-A of Singh et al.
_PAPER = {
    "demo": ((0.43, 0.92, 0.35, 0.87, 0.41), (0.04, 0.08, 0.1, 0.05, 0.04)),
    "mu1": ((0.5, 0.8, 0.61, 0.45, 0.9), (0.01, 0.02, 0.08, 0.06, 0.07)),
    "mu2": ((0.55, 0.48, 0.8, 0.72, 0.61), (0.04, 0.14, 0.2, 0.3, 0.2)),
    "mu3": ((0.4, 0.45, 0.35, 0.33, 0.37, 0.46, 0.38), (0.01, 0.02, 0.08, 0.06, 0.07, 0.2, 0.1)),
    "mu4": ((0.95, 0.92, 0.88, 0.87, 0.9, 0.98, 0.82), (0.03, 0.08, 0.1, 0.15, 0.1, 0.01, 0.1)),
}
# The first two are Besson, Kaufmann, Maillard and Seznec's. In the third an unused arm improves.
_CHANGING = {
    "change1": (
        [(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)],
        [1000] * 5,
    ),
    "change2": (
        [(0.4, 0.5, 0.9), (0.5, 0.4, 0.7), (0.6, 0.3, 0.5), (0.7, 0.2, 0.3), (0.8, 0.1, 0.1)],
        [1000] * 5,
    ),
    "change3": ([(0.1, 0.6, 0.2), (0.95, 0.6, 0.2)], [2000, 3000]),
}
PAPER = {name: make_problem(name, [m], [PAPER_SLOTS], v) for name, (m, v) in _PAPER.items()}
CHANGING = {name: make_problem(name, *segments) for name, segments in _CHANGING.items()}
