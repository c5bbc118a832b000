# SPDX-License-Identifier: GPL-3.0-or-later
"""A heuristic solver for several simultaneous beams, with nulls."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.geometry import NORMAL, Location, check_location
from agilephy.ris.solvers.exact import Pattern, solve
from agilephy.ris.surface import Surface, check_surface
from agilephy.ris.validation import to_list

MAX_PROBLEM_SIZE = 1 << 19  # Cells x states x locations, which bounds the run time.
RESTART_COUNT = 4  # Random initial beam phases, because the objective has local optima.
BALANCING_STEPS = 30  # Weight updates for each restart.
BALANCING_EXPONENT = 0.2  # Damps the weight update, so that it does not oscillate.
P_NORM_EXPONENT = 4  # The power mean with the negated exponent approximates the weakest beam.
# The annealing schedule. A null at this depth lowers the objective by 3 dB.
NULL_DEPTHS_DB = (10, 15, 20, 25, 30, 35)


def solve_beams(
    surface: Surface,
    beams: Sequence[Location],
    nulls: Sequence[Location] = (),
    source: Location = NORMAL,
) -> Pattern:
    """Return a pattern, int64 [cells], that maximises the weakest beam and suppresses nulls."""
    check_surface(surface)
    beams, nulls = _check_locations("beams", beams), _check_locations("nulls", nulls)
    if not beams:
        raise ValueError("beams must contain at least one location")
    states, locations = np.asarray(surface.states, complex), [*beams, *nulls]
    if (size := surface.n_cells * len(states) * len(locations)) > MAX_PROBLEM_SIZE:
        raise ValueError(
            f"cells x states x beams and nulls is {size}; the limit is {MAX_PROBLEM_SIZE}"
        )
    channels = [surface.compute_channel(location, source) for location in locations]
    cascades, stuck_fields = map(np.array, zip(*channels, strict=True))
    n_beams, rng = len(beams), np.random.default_rng(0)
    results = []
    for _ in range(RESTART_COUNT):
        phases = np.exp(2j * np.pi * rng.random(n_beams))
        pattern = _balance_beams(cascades[:n_beams], stuck_fields[:n_beams], states, phases)
        beam_power = np.mean(np.abs(cascades @ states[pattern] + stuck_fields)[:n_beams] ** 2)
        for depth_db in NULL_DEPTHS_DB if nulls else (0,):
            objective = _refine_pattern(
                pattern, cascades, stuck_fields, states, n_beams, beam_power / 10 ** (depth_db / 10)
            )
        results.append((objective, pattern))
    return max(results, key=lambda result: result[0])[1]


def _check_locations(name: str, values: object) -> list[Location]:
    locations = to_list(name, values, "a list of ris.Direction or ris.Position")
    for location in locations:
        check_location(f"each element of {name}", location)
    return locations


def _balance_beams(
    cascades: NDArray, stuck_fields: NDArray, states: NDArray, weights: NDArray
) -> Pattern:
    """Solve for a weighted sum of the beams, iteratively raising the weights of weak beams."""
    for _ in range(BALANCING_STEPS):
        pattern = solve(weights @ cascades, states, weights @ stuck_fields)
        fields = cascades @ states[pattern] + stuck_fields
        magnitudes = np.abs(weights) / (np.abs(fields) + 1e-9) ** BALANCING_EXPONENT
        weights = magnitudes / magnitudes.sum() * np.exp(-1j * np.angle(fields))
    return pattern


def _refine_pattern(
    pattern: Pattern,
    cascades: NDArray,
    stuck_fields: NDArray,
    states: NDArray,
    n_beams: int,
    null_power: float,
) -> float:
    """Apply the best single-cell change in place until convergence. Return the objective."""
    fields = cascades @ states[pattern] + stuck_fields
    objective = 0.0
    while True:
        changes = states[:, None] - states[pattern]
        candidate_fields = fields[:, None, None] + cascades[:, None, :] * changes
        powers = candidate_fields.real**2 + candidate_fields.imag**2 + 1e-9
        soft_minimum = np.mean(powers[:n_beams] ** -P_NORM_EXPONENT, axis=0) ** (
            -1 / P_NORM_EXPONENT
        )
        objectives = soft_minimum / (1 + powers[n_beams:].sum(axis=0) / null_power)
        state, cell = np.unravel_index(objectives.argmax(), objectives.shape)
        if objectives[state, cell] <= objective * (1 + 1e-9):
            return objective
        objective, fields = objectives[state, cell], candidate_fields[:, state, cell]
        pattern[cell] = state
