# SPDX-License-Identifier: GPL-3.0-or-later
"""Tests a search's result on readings that its fit has not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SIGNIFICANCE = 5e-4  # The false-alarm probability of each of the two tests for information.
# In standard deviations of random patterns, the optimum of N cells with continuous phases exceeds
# their mean amplitude by at least 1.25 sqrt(N). A result must reach this many sqrt(N), less one.
MIN_GAIN_PER_ROOT_CELL = 1.15
MIN_CELL_SNR = 2.0  # A cell's mean contribution over the standard error of its estimate.
MAX_NOISE_FRACTION = 0.3  # Of the standard deviation of random patterns.
# A blockage is detected when the mean amplitude of a window of readings falls by this ratio.
BLOCKAGE_WINDOW, BLOCKAGE_RATIO = 24, 2.5


class NoInformationError(ValueError):
    """The readings of a search depend too little on the pattern to determine one."""


@dataclass(frozen=True)
class Verification:
    """The statistics of one result.

    Attributes:
        amplitude: The mean amplitude of the result.
        gain: Its excess over the mean amplitude of random patterns.
        t_statistic: ``gain`` over its standard error.
        is_informative: Whether the readings depend on the pattern, by a t-test or an F-test.
        is_noisy: Whether noise is a substantial part of the differences between patterns.
        is_resolved: Whether the readings suffice to resolve one cell's contribution to ``gain``.
        has_full_gain: Whether ``gain`` is about that of an optimum with equally strong cells.
    """

    amplitude: float
    gain: float
    t_statistic: float
    is_informative: bool
    is_noisy: bool
    is_resolved: bool
    has_full_gain: bool


def verify_result(
    repeated: NDArray, random: NDArray, n_cells: int, n_states: int, reading_count: int
) -> Verification:
    """Compare the ``repeated`` amplitudes of a result with those of ``random`` patterns.

    Both are float64 [n]. ``reading_count`` is the number of readings in the result's fit.
    """
    from scipy.special import fdtri, stdtrit

    gain = float(repeated.mean() - random.mean())
    rounding = 1e-9 * random.mean()
    noise, spread = (values.std(ddof=1) + rounding for values in (repeated, random))
    noise_dof, spread_dof = len(repeated) - 1, len(random) - 1
    dof = noise_dof + spread_dof
    pooled_variance = (noise_dof * noise**2 + spread_dof * spread**2) / dof
    standard_error = np.sqrt(pooled_variance * (1 / len(repeated) + 1 / len(random)))
    has_gain = gain > standard_error * stdtrit(dof, 1 - SIGNIFICANCE)
    has_spread = spread**2 > noise**2 * fdtri(spread_dof, noise_dof, 1 - SIGNIFICANCE)
    quantization_factor = np.sinc(1 / n_states)
    min_gain = spread * (MIN_GAIN_PER_ROOT_CELL * quantization_factor * math.sqrt(n_cells) - 1)
    return Verification(
        amplitude=float(repeated.mean()),
        gain=gain,
        t_statistic=float(gain / (standard_error + 1e-300)),
        is_informative=bool(has_gain or has_spread),
        is_noisy=bool(noise >= MAX_NOISE_FRACTION * spread),
        is_resolved=bool(gain / n_cells > MIN_CELL_SNR * noise / math.sqrt(reading_count)),
        has_full_gain=bool(gain > min_gain),
    )


def has_combined_gain(verifications: Sequence[Verification]) -> bool:
    """Return whether independent results together have a significant gain (Stouffer's method)."""
    from scipy.special import ndtri

    total = sum(verification.t_statistic for verification in verifications)
    return total > ndtri(1 - SIGNIFICANCE) * math.sqrt(len(verifications))


def detect_blockage(amplitudes: NDArray) -> bool:
    """Return whether a search's latest amplitudes are far below its initial ones."""
    initial, later = np.split(amplitudes, [2 * BLOCKAGE_WINDOW])
    return bool(
        len(later) >= BLOCKAGE_WINDOW
        and initial.mean() > BLOCKAGE_RATIO * later[-BLOCKAGE_WINDOW:].mean()
    )
