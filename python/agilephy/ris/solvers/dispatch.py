# SPDX-License-Identifier: GPL-3.0-or-later
"""Selects the solver for a set of beams and nulls, and computes the gains of its pattern."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agilephy.ris.geometry import NORMAL, Location
from agilephy.ris.solvers.beams import solve_beams
from agilephy.ris.solvers.exact import Pattern
from agilephy.ris.steering import Steerer
from agilephy.ris.surface import Surface, to_power_db
from agilephy.util.target import Target


@dataclass(frozen=True)
class BeamSolution:
    """A pattern, int64 [cells], and the method that computed it.

    Attributes:
        gains_db: The gain toward each beam, then toward each null.
        optimal_gains_db: The exact solver's gain toward each of those locations alone.
    """

    method: str
    pattern: Pattern
    gains_db: list[float]
    optimal_gains_db: list[float]


def solve_locations(
    surface: Surface,
    beams: Sequence[Location],
    nulls: Sequence[Location] = (),
    source: Location = NORMAL,
    **options: Any,
) -> BeamSolution:
    """Run `Steerer`, which takes the ``options``, for one beam, or else `solve_beams`."""
    direct = options.get("direct", 0)
    if len(beams) != 1 or nulls:
        is_default = options.get("method", "default") == "default" and not options.get("model")
        if direct or not (is_default and Target.parse(options.get("target", "host")).is_host):
            raise ValueError("several beams or nulls support no method, target, direct or model")
        method, pattern = "beams", solve_beams(surface, beams, nulls, source)
    else:
        with Steerer(surface, source, **options) as steerer:
            method, pattern = steerer.method, steerer.steer_to(beams[0])

    def compute_gain_db(states: Pattern, location: Location) -> float:
        return float(to_power_db(direct + surface.compute_field(states, location, source)))

    exact, locations = Steerer(surface, source, direct=direct), [*beams, *nulls]
    return BeamSolution(
        method,
        pattern,
        [compute_gain_db(pattern, location) for location in locations],
        [compute_gain_db(exact.steer_to(location), location) for location in locations],
    )
