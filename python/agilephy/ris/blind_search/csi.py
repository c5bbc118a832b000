# SPDX-License-Identifier: GPL-3.0-or-later
"""CSI readings: their validation, and the removal of each frame's phase and timing offset."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris.validation import to_array

MIN_SUBCARRIERS, MAX_SUBCARRIERS = 2, 2048
DELAY_OVERSAMPLING = 8  # The delay grid's step loses at most 0.06 dB of correlation.


class CsiAligner:
    """Estimates and removes offsets ``exp(j * (phase + slope * subcarrier))``.

    Args:
        subcarriers: The index of each CSI value. The default for 52 values is the order of
            `wifi.Frame.csi`, and otherwise consecutive indices.

    Attributes:
        regressors: The derivatives of the offset's angle by its two parameters, each with a mean
            square of 1, float64 [2, subcarriers].
    """

    def __init__(self, subcarrier_count: int, subcarriers: ArrayLike | None = None) -> None:
        from agilephy.wifi.standard import SUBCARRIERS

        if subcarriers is None:
            is_non_ht = subcarrier_count == len(SUBCARRIERS)
            subcarriers = SUBCARRIERS if is_non_ht else range(subcarrier_count)
        indices = check_subcarriers(subcarriers)
        if len(indices) != subcarrier_count:
            raise ValueError(f"csi has {subcarrier_count} values, and subcarriers {len(indices)}")
        self.subcarrier_count, self._bins = subcarrier_count, indices - indices.min()
        self._fft_size = DELAY_OVERSAMPLING << int(self._bins.max()).bit_length()
        centered = (indices - indices.mean()) / indices.std()
        self.regressors = np.array([np.ones(subcarrier_count), centered])

    def align(self, csi: NDArray, references: NDArray) -> NDArray[np.complex128]:
        """Return ``csi``, [n, subcarriers], with the offsets that best match ``references``."""
        products = np.zeros((len(csi), self._bins.max() + 1), complex)
        products[:, self._bins] = csi * references.conj()
        correlations = np.abs(np.fft.fft(products, self._fft_size))
        peaks = correlations.argmax(axis=1)
        before, peak, after = (
            correlations[np.arange(len(csi)), (peaks + step) % self._fft_size]
            for step in (-1, 0, 1)
        )
        fractions = (after - before) / np.maximum(4 * peak - 2 * (before + after), 1e-300)
        turns = np.outer(peaks + fractions, self._bins) / self._fft_size
        shifted = csi * np.exp(-2j * np.pi * turns)
        return shifted * np.exp(-1j * np.angle((shifted * references.conj()).sum(axis=1)))[:, None]

    def average(self, readings: Sequence[NDArray]) -> NDArray[np.complex128]:
        """Return the coherent mean of CSI ``readings`` of one pattern."""
        if len(readings) == 1:
            return readings[0]
        return self.align(np.array(readings), readings[0]).mean(axis=0)


class CsiLog:
    """Collects the CSI of a search's probes, and pairs it with their patterns.

    Attributes:
        aligner: None until the first CSI, which sets the subcarrier count.
    """

    def __init__(self, subcarriers: ArrayLike | None) -> None:
        self._subcarriers = None if subcarriers is None else check_subcarriers(subcarriers)
        self.aligner: CsiAligner | None = None
        self._patterns: list[NDArray] = []
        self._csi: list[NDArray | None] = []
        self._scale = 0.0

    def check_reading(self, csi: ArrayLike) -> NDArray[np.complex128]:
        """Return ``csi`` as complex128 [subcarriers], or raise ValueError."""
        gains = check_csi(csi)
        self.aligner = self.aligner or CsiAligner(len(gains), self._subcarriers)
        if len(gains) != (count := self.aligner.subcarrier_count):
            raise ValueError(f"csi has {len(gains)} values, but the first had {count}")
        return gains

    def scale_reading(self, csi: NDArray, power: float) -> NDArray[np.complex128] | None:
        """Return ``csi`` in the unit of ``sqrt(power)``, or None if either has no power.

        The first reading since `clear` sets the scale.
        """
        if not (power > 0 and (csi_power := compute_mean_power(csi)) > 0):
            return None
        self._scale = self._scale or math.sqrt(power / csi_power)
        return csi * self._scale

    def clear(self) -> None:
        """Discard all probes, and the scale."""
        self._patterns, self._csi, self._scale = [], [], 0.0

    def add_probe(self, pattern: NDArray, readings: Sequence[NDArray]) -> None:
        """Record a probe, with the CSI of those of its readings that have any."""
        self._patterns.append(pattern)
        self._csi.append(self.aligner.average(readings) if self.aligner and readings else None)

    def count_recent_csi(self, probe_count: int) -> int:
        """Return how many of the latest ``probe_count`` probes have CSI."""
        return sum(csi is not None for csi in self._csi[-probe_count:])

    def pop_readings(self, lag: int) -> tuple[NDArray, NDArray]:
        """Remove and return patterns, [n, cells], and their CSI, [n, subcarriers], 0 if missing."""
        assert self.aligner
        missing = np.zeros(self.aligner.subcarrier_count, complex)
        rows = [missing if csi is None else csi for csi in self._csi[lag:]]
        patterns = np.array(self._patterns[: len(rows)])
        del self._patterns[: len(rows)], self._csi[: len(rows)]
        return patterns, np.array(rows)


def check_csi(csi: ArrayLike) -> NDArray[np.complex128]:
    """Return a copy of ``csi`` as complex128 [subcarriers], or raise ValueError."""
    gains = np.array(to_array("csi", csi, complex)).squeeze()
    if gains.ndim != 1 or not MIN_SUBCARRIERS <= len(gains) <= MAX_SUBCARRIERS:
        raise ValueError(
            f"csi must be a vector of {MIN_SUBCARRIERS} to {MAX_SUBCARRIERS} complex gains, for "
            f"one antenna and one stream, got the shape {np.shape(csi)}"
        )
    if not np.isfinite(gains).all():
        raise ValueError("csi must be finite")
    return gains


def check_subcarriers(subcarriers: ArrayLike) -> NDArray[np.int64]:
    """Return subcarrier indices as int64 [n], or raise ValueError."""
    indices = to_array("subcarriers", subcarriers, float)
    if not (
        indices.ndim == 1
        and MIN_SUBCARRIERS <= len(indices) == len(set(indices))
        and (indices == indices.round()).all()
        and np.ptp(indices) < MAX_SUBCARRIERS
    ):
        raise ValueError(
            f"subcarriers must be distinct integers within a span of {MAX_SUBCARRIERS}, got "
            f"{np.array2string(indices, threshold=8)}"
        )
    return indices.astype(np.int64)


def compute_mean_power(csi: ArrayLike) -> float:
    """Return the mean power gain over the subcarriers."""
    return float(np.mean(np.abs(csi) ** 2))
