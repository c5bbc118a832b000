# SPDX-License-Identifier: GPL-3.0-or-later
"""Computes the pattern for a direction or a position, with any method on any target."""

import cmath
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris._kernels_ris import ExactSolver, GridSolver
from agilephy.ris.geometry import (
    NORMAL,
    Direction,
    Location,
    check_location,
    compute_direction_cosines,
)
from agilephy.ris.solvers.exact import Pattern, solve, solve_greedy
from agilephy.ris.surface import Surface, check_surface
from agilephy.ris.validation import check_type, make_rng, to_array, to_scalar
from agilephy.util.target import Target, TargetLike

METHODS = ("default", "exact", "greedy", "cnn", "sweep")
CORE_METHODS = ("sweep", "cnn")  # The first is the default on an FPGA target.


class BatchSolver(Protocol):
    """A method that takes directions in batches, and may own an FPGA core."""

    def steer_many(self, angles_deg: NDArray) -> NDArray:
        """Return state indices, [n, cells], for rows of theta and phi, [n, 2]."""

    def close(self) -> None:
        """Release the core, if any."""


class Steerer(ExitStack):
    """Computes patterns for one surface and transmitter. ``close()`` releases an FPGA core.

    Args:
        surface: The surface.
        source: The transmitter's location.
        method: ``exact``, the published ``greedy`` or ``cnn``, or the FPGA core's ``sweep``.
            ``default`` is exact on the host and sweep on other targets.
        target: ``host``, ``verilator`` or ``rfnoc:ARGS``.
        direct: The complex gain of the direct path, relative to the path through one cell.
        model: The ONNX file for ``cnn``. The default is the shipped model.
        seed: The seed of the initial patterns of ``greedy``.

    Attributes:
        method: The selected method.
    """

    def __init__(
        self,
        surface: Surface,
        source: Location = NORMAL,
        method: str = "default",
        target: TargetLike = "host",
        *,
        direct: complex = 0,
        model: Path | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        check_surface(surface)
        check_location("source", source)
        check_type("method", method, str, "a string")
        check_type("target", target, str | Target, "a string")
        check_type("model", model, str | PathLike | None, "a path")
        direct, self._rng = to_scalar("direct", direct, complex), make_rng(seed)
        if method not in METHODS:
            raise ValueError(f"the method must be one of {', '.join(METHODS)}, got {method!r}")
        if not cmath.isfinite(direct):
            raise ValueError(f"direct must be finite, got {direct}")
        if model and method != "cnn":
            raise ValueError(f"model requires the method cnn, got {method}")
        target = Target.parse(target)
        self.method = target.select_method(method, on_host="exact", on_core=CORE_METHODS)
        self.surface, self.source = surface, source
        self._direct = direct
        self._batch_solver: BatchSolver | None = None
        if self.method == "exact":
            incident = surface.compute_cell_gains(source)
            x_rad, y_rad = (axis * surface.wavenumber for axis in surface.axes_m)
            cell_gains = incident * surface.switchable_mask, incident * surface.stuck_reflections
            self._grid_solver = GridSolver(ExactSolver(surface.states), x_rad, y_rad, *cell_gains)
        elif self.method != "greedy":
            if direct:
                raise ValueError(f"the method {self.method} takes no direct path")
            self._batch_solver = self._open_batch_solver(target, model)
            self.callback(self._batch_solver.close)

    def steer(self, theta_deg: float, phi_deg: float) -> Pattern:
        """Return the pattern for a direction, int64 [cells]."""
        if self.method == "exact":
            u, v = compute_direction_cosines(theta_deg, phi_deg)
            return self._grid_solver.steer(u, v, self._direct)
        return self.steer_to(Direction(theta_deg, phi_deg))

    def steer_to(self, receiver: Location) -> Pattern:
        """Return the pattern for a direction or a position, int64 [cells]."""
        check_location("receiver", receiver)
        if self._batch_solver:
            if not isinstance(receiver, Direction):
                raise ValueError(f"the method {self.method} takes a direction, not a position")
            angles_deg = np.array([[receiver.theta_deg, receiver.phi_deg]])
            return self._batch_solver.steer_many(angles_deg)[0].astype(int)
        if self.method == "exact" and isinstance(receiver, Direction):
            return self.steer(receiver.theta_deg, receiver.phi_deg)
        cascade, stuck_field = self.surface.compute_channel(receiver, self.source)
        if self.method == "greedy":
            return solve_greedy(cascade, self.surface.states, stuck_field + self._direct, self._rng)
        return solve(cascade, self.surface.states, stuck_field + self._direct)

    def steer_many(self, angles_deg: ArrayLike) -> NDArray[np.uint8]:
        """Return patterns, uint8 [n, cells], for rows of theta and phi, [n, 2].

        On an FPGA target this is much faster than repeated calls of `steer`.
        """
        angles = to_array("angles_deg", angles_deg, float)
        if angles.ndim != 2 or angles.shape[1] != 2:
            raise ValueError(f"angles_deg must have the shape [n, 2], got {angles.shape}")
        if self._batch_solver and len(angles):
            return self._batch_solver.steer_many(angles).astype(np.uint8)
        patterns = np.empty((len(angles), self.surface.n_cells), np.uint8)
        for index, (theta_deg, phi_deg) in enumerate(angles.tolist()):
            patterns[index] = self.steer(theta_deg, phi_deg)
        return patterns

    def _open_batch_solver(self, target: Target, model: Path | None) -> BatchSolver:
        if self.method == "cnn":
            from agilephy.ris.cnn.model import CnnSolver

            return CnnSolver(self.surface, self.source, target, model)
        from agilephy.ris.fpga import SweepSolver

        return SweepSolver(self.surface, self.source, target)
