# SPDX-License-Identifier: GPL-3.0-or-later
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agilephy.predict.methods import Mlp
from agilephy.util.fixed_point import NumberFormat

MAX_MAGNITUDE: float
MAX_INTERPOLATED_SAMPLES: int
MAX_ORDER: int

class MultiAxisKernel:
    def process(self, x: NDArray[np.float64], /) -> NDArray[np.float64]: ...
    def append_axes(self, other: MultiAxisKernel, /) -> None: ...

def make_hold(n_axes: int, /) -> MultiAxisKernel: ...
def make_multiscale(n_axes: int, horizon: int, /) -> MultiAxisKernel: ...
def make_rls(n_axes: int, horizon: int, order: int, forgetting: float, /) -> MultiAxisKernel: ...
def make_line(n_axes: int, horizon: int, window: int, /) -> MultiAxisKernel: ...
def make_filter(
    n_axes: int, number_format: NumberFormat, taps: Sequence[float], /
) -> MultiAxisKernel: ...
def make_guarded_filter(
    n_axes: int, bits: int, fraction_bits: int, taps: Sequence[float], horizon: int, /
) -> MultiAxisKernel: ...
def make_network(
    n_axes: int, horizon: int, number_format: NumberFormat, settings: Mlp, /
) -> MultiAxisKernel: ...
