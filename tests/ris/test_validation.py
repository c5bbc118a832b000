# SPDX-License-Identifier: GPL-3.0-or-later
"""Each argument of each public function, given a wrong type, raises a ValueError that names it."""

import numpy as np
import pytest

from agilephy import ris

SURFACE, DIRECTION = ris.make_surface("2x2"), ris.Direction(10, 20)
STEERER, CODEBOOK = ris.Steerer(SURFACE), ris.make_codebook(SURFACE)
ENDS = {"receiver": DIRECTION, "source": DIRECTION}
CHANNEL = {"cascade": [1, 1j], "states": (1, -1), "direct": 0}
SEARCH = {"n_cells": 4, "n_states": 2, "budget": 5, "seed": 0, "states": (1, -1), "lag": 0}
GRID = {"pitch_m": (0.02, 0.02), "frequency_hz": 5e9, "dead": [(0, 0)], "dead_state": 0}
CALLS = [
    (ris.solve, CHANNEL),
    (ris.solve_greedy, CHANNEL | {"seed": 0}),
    (ris.solve_beams, {"surface": SURFACE, "beams": [DIRECTION], "nulls": [], "source": DIRECTION}),
    (ris.search, SEARCH | {"measure": sum}),
    (ris.Searcher, SEARCH | {"follow": (2, 2), "subcarriers": [0, 1], "noise_power": 1}),
    (ris.Searcher(4).tell, {"power": 1, "csi": [1, 1j]}),
    (ris.Direction, {"theta_deg": 0, "phi_deg": 0}),
    (ris.Position, {"x_m": 0, "y_m": 0, "z_m": 1}),
    (ris.Surface, GRID | {"rows": 2, "columns": 2, "states": (1, -1)}),
    (ris.make_surface, GRID | {"name": "2x2", "bits": 1, "states_file": None}),
    (
        ris.make_codebook,
        {
            "surface": SURFACE,
            "source": DIRECTION,
            "max_theta_deg": 9,
            "loss_db": 3,
            "target": "host",
        },
    ),
    (
        ris.Steerer,
        {"surface": SURFACE, "source": DIRECTION, "method": "exact", "target": "host"}
        | {"direct": 0, "model": None, "seed": 0},
    ),
    (STEERER.steer, {"theta_deg": 0, "phi_deg": 0}),
    (STEERER.steer_to, {"receiver": DIRECTION}),
    (STEERER.steer_many, {"angles_deg": [[0, 0]]}),
    (SURFACE.gain_db, ENDS | {"pattern": [0, 1, 0, 1]}),
    (SURFACE.compute_channel, ENDS),
    (SURFACE.compute_radiation_diagram, {"pattern": [0] * 4, "source": DIRECTION, "size": 3}),
    (CODEBOOK.find_nearest, {"direction": DIRECTION}),
    (CODEBOOK.find_strongest, {"measure": sum}),
]
TEXT_PARAMETERS = ("name", "method", "target", "model", "states_file")


@pytest.mark.parametrize(("function", "arguments"), CALLS, ids=[call[0].__name__ for call in CALLS])
def test_wrong_type_raises_value_error_that_names_the_parameter(function, arguments):
    function(**arguments)
    for name in arguments:
        wrong_values = [object(), [None], {"key": 1}]
        wrong_values += [3.5] if name in TEXT_PARAMETERS else ["12"]
        wrong_values += [] if name == "cascade" else [np.full((3, 5), 0.5j)]
        wrong_values += [] if name == "seed" else [[[1], [1, 2]]]
        for value in wrong_values:
            with pytest.raises(ValueError, match=name):
                function(**arguments | {name: value})
