# SPDX-License-Identifier: GPL-3.0-or-later
"""Pattern optimisation for a reconfigurable intelligent surface (RIS).

The input is the channel, the geometry, or received power readings.
"""

from agilephy.ris.blind_search.searcher import Searcher, search
from agilephy.ris.blind_search.verification import NoInformationError
from agilephy.ris.geometry import Direction, Position
from agilephy.ris.solvers.beams import solve_beams
from agilephy.ris.solvers.codebook import Codebook, make_codebook
from agilephy.ris.solvers.exact import solve, solve_greedy
from agilephy.ris.solvers.wideband import solve_wideband
from agilephy.ris.steering import Steerer
from agilephy.ris.surface import Surface, make_surface

__all__ = [
    "Codebook",
    "Direction",
    "NoInformationError",
    "Position",
    "Searcher",
    "Steerer",
    "Surface",
    "make_codebook",
    "make_surface",
    "search",
    "solve",
    "solve_beams",
    "solve_greedy",
    "solve_wideband",
]
