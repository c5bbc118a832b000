# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
from numpy.typing import ArrayLike, NDArray

def update_posteriors(table: NDArray[np.float64], alpha: float, /) -> None: ...
def sample_posteriors(table: NDArray[np.float64], samples: NDArray[np.float64], /) -> None: ...
def prioritize_probes(
    table: NDArray[np.float64], slot: float, scores: NDArray[np.float64], /
) -> None: ...
def record_reward(
    table: NDArray[np.float64], arms: ArrayLike, rewards: ArrayLike, alpha: float, /
) -> None: ...
def record_cusum_reward(
    table: NDArray[np.float64],
    arms: ArrayLike,
    rewards: ArrayLike,
    slot: float,
    alpha: float,
    threshold: float,
    probe_slots: float,
    /,
) -> None: ...
