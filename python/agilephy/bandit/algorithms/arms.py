# SPDX-License-Identifier: GPL-3.0-or-later
"""Per-arm statistics of a single run, or of a batch of runs."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.bandit.algorithms.arithmetic import Arithmetic, Values

STATISTICS = ("pulls", "means", "variances")


class Arms:
    """The statistics that all rules share, followed by the active rule's own arrays.

    The same rule code handles both shapes: `read_record` returns Python floats for a single run,
    which is several times faster than NumPy scalars, and arrays for a batch.

    Attributes:
        shape: (n_arms,) for a single run, (runs, n_arms) for a batch.
        table: float64 ``[statistics + memory names, *shape]``. The arrays below are its views.
        pulls: The effective reward count. Forgetting and change detection reduce it.
        means: The mean reward.
        variances: The population variance of the rewards.
        memory: The rule's own arrays, by name.
        slot: The number of selections so far.
        rng: The only random generator that a rule may use.
    """

    def __init__(
        self, table: ArrayLike, memory: Sequence[str], rng: np.random.Generator, slot: int = 0
    ) -> None:
        self.table = np.array(table, np.float64, order="C")
        self.shape = self.table.shape[1:]
        self.pulls, self.means, self.variances, *memory_arrays = self.table
        self.memory = dict(zip(memory, memory_arrays, strict=True))
        self.rng = rng
        self.slot = slot
        self._flat = self.table.reshape(len(self.table), -1)
        self._is_single_run = len(self.shape) == 1
        self._run_offsets = (
            0 if self._is_single_run else np.arange(0, math.prod(self.shape), self.shape[-1])
        )

    def __reduce__(self) -> tuple[type["Arms"], tuple[object, ...]]:
        """Copy or pickle through the constructor, so that the arrays stay views of the table."""
        return Arms, (self.table, tuple(self.memory), self.rng, self.slot)

    def read_record(self, arm: Values) -> Sequence[Values]:
        """Return the statistics, then the memory, of one arm in each run."""
        if self._is_single_run:
            return self._flat[:, arm].tolist()
        return list(self._flat.take(arm + self._run_offsets, axis=1))

    def write_record(self, arm: Values, record: Sequence[Values]) -> None:
        """Overwrite the first ``len(record)`` fields of ``arm`` in each run."""
        self._flat[: len(record), arm + self._run_offsets] = record

    def get_arm_value(self, values: NDArray[np.float64], arm: Values) -> Values:
        """Return the element of ``values``, which has `shape`, at ``arm`` in each run."""
        return values.item(arm) if self._is_single_run else values.take(arm + self._run_offsets)

    def set_arm_value(self, values: NDArray[np.float64], arm: Values, new_value: Values) -> None:
        """Set the element of ``values``, which has `shape`, at ``arm`` in each run."""
        values.ravel()[arm + self._run_offsets] = new_value


def update_statistics(
    record: Sequence[Values], reward: Values, arithmetic: Arithmetic
) -> tuple[Values, Values, Values]:
    """Return an arm's statistics after one more reward (Welford's recurrence)."""
    pulls, mean, variance = record[:3]
    pulls = arithmetic.count(pulls + 1.0)
    gain = arithmetic.compute_reciprocal(pulls)
    error = reward - arithmetic.operand(mean)
    mean = arithmetic.moment(mean + gain * error)
    square = arithmetic.operand(error * (reward - arithmetic.operand(mean)))
    return pulls, mean, arithmetic.moment(variance + gain * (square - arithmetic.operand(variance)))
