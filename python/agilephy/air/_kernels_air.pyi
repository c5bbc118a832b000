# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
from numpy.typing import ArrayLike, NDArray

def fade(
    samples: NDArray[np.complex64],
    amplitudes: ArrayLike,
    phases_cycles: ArrayLike,
    doppler_cycles_per_sample: ArrayLike,
    cfo_cycles_per_sample: float,
    /,
) -> NDArray[np.complex64]: ...
def add_noise(samples: NDArray[np.complex64], power: float, seed: int) -> None: ...

class DelayLine:
    def __init__(
        self, amplitudes: ArrayLike, phases_cycles: ArrayLike, dopplers_hz: ArrayLike, /
    ) -> None: ...
    def compute_power(self, time_s: float, /) -> float: ...
    def compute_responses(self, times_s: ArrayLike, /) -> NDArray[np.complex64]: ...
    def compute_state(
        self, time_s: float, /
    ) -> tuple[NDArray[np.complex64], float, float, float]: ...
