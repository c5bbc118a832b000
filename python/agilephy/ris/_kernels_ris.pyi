# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
from numpy.typing import ArrayLike, NDArray

class ExactSolver:
    def __init__(self, states: ArrayLike) -> None: ...
    def solve(self, cascade: ArrayLike, direct: complex) -> NDArray[np.int64]: ...

class GridSolver:
    def __init__(
        self,
        solver: ExactSolver,
        x_rad: ArrayLike,
        y_rad: ArrayLike,
        incident: ArrayLike,
        stuck: ArrayLike,
    ) -> None: ...
    def steer(self, u: float, v: float, direct: complex) -> NDArray[np.int64]: ...

class RateAnnealer:
    def __init__(
        self,
        cascade: ArrayLike,
        direct: ArrayLike,
        states: ArrayLike,
        scale: float,
        rows_per_product: int,
    ) -> None: ...
    def anneal(
        self, initial: ArrayLike, sweeps: ArrayLike, max_descent_sweeps: int, seed: int
    ) -> tuple[float, NDArray[np.int64]]: ...
