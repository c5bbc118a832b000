# SPDX-License-Identifier: GPL-3.0-or-later
"""Measures patterns through a meter whose readings are noisy and may lag."""

import math
from collections.abc import Generator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.blind_search.csi import CsiLog
from agilephy.ris.solvers.exact import Pattern

MAX_LAG = 2  # In patterns.
# The false-alarm probability of the lag test: at each early test, and at the final one.
EARLY_SIGNIFICANCE, FINAL_SIGNIFICANCE = 1e-4, 0.01
MIN_CALIBRATION_PATTERNS = 4  # Before the first lag test.
# Each pattern gives two differences of noise. They share a reading, so count as less than two.
NOISE_DOF_PER_PATTERN = 1.5


class Reading(NamedTuple):
    """The square root of a power, and the CSI in the same unit if a frame was received."""

    amplitude: float
    csi: NDArray[np.complex128] | None


T = TypeVar("T")
ProbeGenerator = Generator[Pattern, Reading, T]  # Yields patterns and receives their readings.


class Prober:
    """Runs probes. A probe holds one pattern for ``averaged_count`` readings.

    Args:
        lag: The delay of a reading in patterns, or None to estimate it.
        csi_log: Receives the CSI of the probes.

    Attributes:
        lag: The configured or estimated delay.
        probe_count: The number of probes started.
    """

    def __init__(
        self,
        n_cells: int,
        n_states: int,
        lag: int | None,
        csi_log: CsiLog,
        rng: np.random.Generator,
    ) -> None:
        self.n_cells, self.n_states, self.csi_log, self.rng = n_cells, n_states, csi_log, rng
        self._configured_lag = lag
        self.averaged_count, self.probe_count = 1, 0
        self.reset_lag()

    @property
    def probe_lag(self) -> int:
        """The lag in probes. An averaged probe waits for the lag itself."""
        return self.lag if self.averaged_count == 1 else 0

    def reset_lag(self) -> None:
        """Discard the estimate of the lag."""
        self.lag: int = self._configured_lag or 0

    def make_random_patterns(self, count: int) -> NDArray[np.uint8]:
        """Return uniformly random state indices, uint8 [count, cells]."""
        return self.rng.integers(self.n_states, size=(count, self.n_cells), dtype=np.uint8)

    def measure_patterns(
        self, patterns: NDArray, should_log_csi: bool = True
    ) -> ProbeGenerator[NDArray]:
        """Return the amplitudes, [n], of ``patterns``, [n, cells]. The last is held for the lag."""
        amplitudes = []
        for pattern in [*patterns, *[patterns[-1]] * self.probe_lag]:
            amplitudes.append((yield from self._run_probe(pattern, should_log_csi)))
        return np.array(amplitudes[self.probe_lag :])

    def calibrate_lag(
        self, max_probes: int
    ) -> ProbeGenerator[tuple[NDArray, NDArray, float | None]]:
        """Estimate the lag. Return the patterns used, their amplitudes and the noise's deviation.

        Each random pattern is held for three probes. The amplitudes change at one offset of the
        three, which is the lag, and differ only by noise at the other two. An F-test decides.
        """
        from scipy.special import fdtri

        period = MAX_LAG + 1
        patterns = self.make_random_patterns(max_probes // period).repeat(period, axis=0)
        amplitudes: list[float] = []
        noise = None
        for pattern in patterns:
            amplitudes.append((yield from self._run_probe(pattern, should_log_csi=True)))
            if len(amplitudes) % period or len(amplitudes) < MIN_CALIBRATION_PATTERNS * period:
                continue
            differences = np.diff(amplitudes)[period - 1 :].reshape(-1, period)
            variances, dof = (differences**2).mean(axis=0), len(differences)
            noise_variance = np.sort(variances)[:-1].mean()
            noise = math.sqrt(noise_variance / 2)
            is_final = len(amplitudes) == len(patterns)
            significance = FINAL_SIGNIFICANCE if is_final else EARLY_SIGNIFICANCE
            min_ratio = fdtri(dof, NOISE_DOF_PER_PATTERN * dof, 1 - significance)
            if variances.max() > min_ratio * noise_variance:
                if self._configured_lag is None and self.averaged_count == 1:
                    self.lag = int(variances.argmax())
                break
        aligned_amplitudes = np.array(amplitudes[self.probe_lag :])
        return patterns[: len(aligned_amplitudes)], aligned_amplitudes, noise

    def _run_probe(self, pattern: NDArray, should_log_csi: bool) -> ProbeGenerator[float]:
        """Return the RMS of the probe's amplitudes."""
        self.probe_count += 1
        for _ in range(self.lag - self.probe_lag):
            yield pattern.astype(np.int64)
        readings = []
        for _ in range(self.averaged_count):
            readings.append((yield pattern.astype(np.int64)))
        amplitudes, csi_readings = zip(*readings, strict=True)
        if should_log_csi:
            self.csi_log.add_probe(pattern, [csi for csi in csi_readings if csi is not None])
        return math.hypot(*amplitudes) / math.sqrt(len(amplitudes))
