# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
from numpy.typing import ArrayLike, NDArray

def compute_row_snrs_db(snrs: ArrayLike, /) -> NDArray[np.float32]: ...
def measure_csi(
    csi: ArrayLike, snr: float, pilot_indices: tuple[int, ...], /
) -> tuple[float, float] | None: ...
