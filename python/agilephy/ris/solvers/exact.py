# SPDX-License-Identifier: GPL-3.0-or-later
"""The optimal pattern for a known channel, and the greedy approximation of Martín-Martín et al."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris._kernels_ris import ExactSolver
from agilephy.ris.validation import make_rng, to_array, to_scalar

Pattern = NDArray[np.int64]

CONVERGENCE_FRACTION = 0.1  # `solve_greedy` stops when a pass changes fewer of the cells.


def solve(cascade: ArrayLike, states: ArrayLike = (1, -1), direct: complex = 0) -> Pattern:
    """Return the state indices that maximise ``|direct + sum(cascade * states[index])|``.

    The result is the global optimum for any states, as int64 in the shape of ``cascade``. The
    time is linear in cells x states.

    Args:
        cascade: Each cell's complex gain from transmitter to receiver, in any shape.
        states: The 1 to 256 complex reflection coefficients of a cell.
        direct: The total complex gain of the paths that bypass the surface.
    """
    solver = ExactSolver(check_states(states))
    return solver.solve(to_array("cascade", cascade, complex), to_scalar("direct", direct, complex))


def solve_greedy(
    cascade: ArrayLike,
    states: ArrayLike = (1, -1),
    direct: complex = 0,
    seed: int | np.random.Generator | None = None,
) -> Pattern:
    """Return the approximation of `solve` by Martín-Martín et al. (their section 3.1).

    This is coordinate ascent from a random pattern. It stops after a pass that changes fewer
    than ``CONVERGENCE_FRACTION`` of the cells.
    """
    direct = to_scalar("direct", direct, complex)
    contributions = np.multiply.outer(to_array("cascade", cascade, complex), check_states(states))
    if not (np.isfinite(contributions).all() and np.isfinite(direct)):
        raise ValueError("cascade and direct must be finite")
    cells = contributions.reshape(-1, contributions.shape[-1]).tolist()
    pattern = make_rng(seed).integers(contributions.shape[-1], size=len(cells)).tolist()
    total = direct + sum(cell[state] for cell, state in zip(cells, pattern, strict=True))
    change_count = len(cells)
    while change_count and change_count >= CONVERGENCE_FRACTION * len(cells):
        change_count = 0
        for index, cell in enumerate(cells):
            previous_state = pattern[index]
            other_cells_sum = total - cell[previous_state]
            total = other_cells_sum + cell[previous_state]
            for state, term in enumerate(cell):
                if abs(other_cells_sum + term) > abs(total):
                    total, pattern[index] = other_cells_sum + term, state
            change_count += pattern[index] != previous_state
    return np.array(pattern, np.int64).reshape(contributions.shape[:-1])


def check_states(states: ArrayLike) -> list[complex]:
    """Return ``states`` as a list, or raise ValueError unless it is 1-D, nonempty and finite."""
    values = to_array("states", states, complex)
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise ValueError(f"states must be a list of finite complex reflections, got {states!r}")
    return values.tolist()
