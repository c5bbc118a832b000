# SPDX-License-Identifier: GPL-3.0-or-later
"""The pattern that maximises the sum rate or the weakest user's rate over many subcarriers.

Simulated annealing runs from many initial patterns on a subset of the subcarriers. Coordinate
ascent on all subcarriers then refines the best results.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris._kernels_ris import RateAnnealer
from agilephy.ris.solvers.exact import Pattern, check_states, solve
from agilephy.ris.validation import check_type, to_array, to_scalar

OBJECTIVES = ("sum_rate", "min_rate")
MAX_STATES = 256
MAX_VALUES = 1 << 27  # Users x subcarriers x cells: 2 GB as complex128, and 1 GB in the kernel.
# The kernel computes in float32. Outside these bounds of the peak SNR, the rate is proportional to
# the power or to its logarithm, so the noise power is clipped to them.
MIN_PEAK_SNR, MAX_PEAK_SNR = 1e-6, 1e36
LINEAR_NOISE_POWER = 1e30  # At this noise power, the best rate is the best mean power.
COARSE_SUBCARRIER_COUNT = 64  # Enough to sample a response of as many taps.
MAX_CELLS_WITHOUT_SUBSET = 32
EIGENMODE_COUNT, EIGENMODE_PHASE_COUNT = 3, 8
REFERENCE_AMPLITUDE = 1e6  # Relative to the peak amplitude. Such a direct path fixes the phase.
EVALUATION_BUDGET = 300_000  # The restarts evaluate about this many changes of one cell.
MIN_RESTARTS, MAX_RESTARTS = 4, 192
# Restarts cycle through these numbers of sweeps. A short schedule gives diverse results, and a long
# one escapes from shallow local optima.
SWEEP_COUNTS = (24, 4, 4, 4)
INITIAL_TEMPERATURE, FINAL_TEMPERATURE = 0.4, 0.02  # Relative to the mean effect of one cell.
INITIAL_EXPONENT = 2  # Of the soft minimum of the rates. It rises to the cell count.
COARSE_DESCENT_SWEEPS, MAX_DESCENT_SWEEPS = 3, 8
# The refinement takes as many results as fit in this many channel values.
REFINEMENT_BUDGET, MIN_REFINED_COUNT = 1 << 21, 2


def solve_wideband(
    cascade: ArrayLike,
    states: ArrayLike = (1, -1),
    direct: ArrayLike = 0,
    noise_power: float = 1.0,
    objective: str = "sum_rate",
) -> Pattern:
    """Return the state index of each cell, int64 [cells], for the highest rate.

    A user's rate is ``mean(log2(1 + |direct + cascade @ states[index]|**2 / noise_power))``. The
    result is repeatable. It is exact for one user on one subcarrier, and otherwise a heuristic.

    Args:
        cascade: The complex gain through each cell, [subcarriers, cells] or
            [users, subcarriers, cells].
        states: The 1 to 256 complex reflection coefficients of a cell.
        direct: The gain of the paths that bypass the surface: one number, or the shape of
            ``cascade`` without cells.
        noise_power: On one subcarrier, relative to the transmitted power.
        objective: ``sum_rate`` for the sum of the users' rates, or ``min_rate`` for the lowest.
    """
    return WidebandChannel.from_arrays(cascade, states, direct, noise_power).solve(objective)


@dataclass(frozen=True)
class WidebandChannel:
    """The arguments of `solve_wideband`, in a fixed form.

    Attributes:
        cascade: complex128 [users, subcarriers, cells].
        states: complex128 [states].
        direct: complex128 [users, subcarriers].
    """

    cascade: NDArray[np.complex128]
    states: NDArray[np.complex128]
    direct: NDArray[np.complex128]
    noise_power: float

    @classmethod
    def from_arrays(
        cls, cascade: ArrayLike, states: ArrayLike, direct: ArrayLike, noise_power: ArrayLike
    ) -> "WidebandChannel":
        """Validate the arguments of `solve_wideband`."""
        gains, direct_gains = (
            to_array("cascade", cascade, complex),
            to_array("direct", direct, complex),
        )
        if gains.ndim not in (2, 3) or not gains.size:
            raise ValueError(
                "cascade must have the shape [subcarriers, cells] or [users, subcarriers, cells], "
                f"got {gains.shape}"
            )
        if gains.size > MAX_VALUES:
            raise ValueError(
                f"cascade has at most {MAX_VALUES} values, got the shape {gains.shape}"
            )
        if direct_gains.ndim and direct_gains.shape != gains.shape[:-1]:
            raise ValueError(
                f"direct must be one number or have the shape {gains.shape[:-1]}, which is that of "
                f"cascade without cells, got {direct_gains.shape}"
            )
        if len(reflections := np.array(check_states(states))) > MAX_STATES:
            raise ValueError(f"states has at most {MAX_STATES} values, got {len(reflections)}")
        if not 0 < (noise := to_scalar("noise_power", noise_power)) < math.inf:
            raise ValueError(f"noise_power must be a linear power above 0, got {noise}")
        direct_gains = np.broadcast_to(direct_gains, gains.shape[:-1])
        if gains.ndim == 2:
            gains, direct_gains = gains[None], direct_gains[None]
        return cls(gains, reflections, direct_gains, noise)

    def compute_response(self, pattern: Pattern) -> NDArray[np.complex128]:
        """Return the gain under ``pattern``, complex128 [users, subcarriers]."""
        return self.direct + self.cascade @ self.states[pattern]

    def compute_rates(self, pattern: Pattern) -> NDArray[np.float64]:
        """Return each user's rate under ``pattern`` in bit/s/Hz, float64 [users]."""
        snrs = np.abs(self.compute_response(pattern)) ** 2 / self.noise_power
        return np.log1p(snrs).mean(axis=1) / math.log(2)

    def solve(
        self,
        objective: str = "sum_rate",
        initial: Pattern | None = None,
        max_restarts: int = MAX_RESTARTS,
    ) -> Pattern:
        """Return the best of ``max_restarts`` results and the refined ``initial`` pattern."""
        check_objective(objective)
        user_count, subcarrier_count, cell_count = self.cascade.shape
        peak_amplitude = self._compute_amplitude_bound()
        if not peak_amplitude or (self.states == self.states[0]).all():
            return np.zeros(cell_count, np.int64)
        if user_count == subcarrier_count == 1:
            return solve(self.cascade[0, 0], self.states, self.direct.item())
        is_min_rate = objective == "min_rate" and user_count > 1
        annealer = self._make_annealer(peak_amplitude)
        candidates = self._run_restarts(peak_amplitude, is_min_rate, max_restarts)
        del candidates[max(MIN_REFINED_COUNT, REFINEMENT_BUDGET // self.cascade.size) :]
        candidates += [] if initial is None else [initial]
        schedule = _make_schedule(SWEEP_COUNTS[0], is_min_rate, cell_count)
        # A restart's objective holds only for its subcarriers, so its last sweeps are repeated.
        schedule = schedule[-(SWEEP_COUNTS[0] // 3) :] if is_min_rate else np.zeros((1, 2))
        results = [
            annealer.anneal(pattern, sweeps, MAX_DESCENT_SWEEPS, 1)
            for pattern in candidates
            for sweeps in ([schedule, schedule[-1:]] if is_min_rate else [schedule])
        ]
        return max(results, key=itemgetter(0))[1]

    def _run_restarts(
        self, peak_amplitude: float, is_min_rate: bool, max_restarts: int
    ) -> list[Pattern]:
        """Return the distinct local optima for a subset of the subcarriers, best first."""
        if not max_restarts:
            return []
        _, subcarrier_count, cell_count = self.cascade.shape
        state_count, coarse = len(self.states), self
        if subcarrier_count > COARSE_SUBCARRIER_COUNT and cell_count > MAX_CELLS_WITHOUT_SUBSET:
            stride = subcarrier_count / COARSE_SUBCARRIER_COUNT
            indices = ((np.arange(COARSE_SUBCARRIER_COUNT) + 0.5) * stride).astype(int)
            coarse = replace(self, cascade=self.cascade[:, indices], direct=self.direct[:, indices])
        annealer, rng = coarse._make_annealer(peak_amplitude), np.random.default_rng(0)
        starts = [(pattern, 1) for pattern in coarse._make_eigenmode_patterns(peak_amplitude, rng)]
        sweeps_per_restart = sum(SWEEP_COUNTS) / len(SWEEP_COUNTS) + COARSE_DESCENT_SWEEPS
        affordable_count = EVALUATION_BUDGET / (sweeps_per_restart * cell_count * (state_count - 1))
        restart_count = min(max(int(affordable_count), MIN_RESTARTS), max_restarts)
        random_patterns = rng.integers(state_count, size=(restart_count, cell_count))
        starts += zip(random_patterns, cycle(SWEEP_COUNTS))
        results = {}
        for seed, (start, sweep_count) in enumerate(starts, 1):
            schedule = _make_schedule(sweep_count, is_min_rate, cell_count)
            value, pattern = annealer.anneal(start, schedule, COARSE_DESCENT_SWEEPS, seed)
            results[pattern.tobytes()] = value, pattern
        return [pattern for _, pattern in sorted(results.values(), key=itemgetter(0), reverse=True)]

    def _make_eigenmode_patterns(self, peak_amplitude: float, rng: np.random.Generator) -> list:
        """Return patterns that excite each of the strongest singular vectors at several phases.

        Changes of single cells seldom rotate the response or move it to another propagation path.
        """
        matrix = self.cascade.reshape(-1, self.cascade.shape[-1])
        basis = rng.standard_normal((len(matrix), 2 * EIGENMODE_COUNT))
        scale = 1 / peak_amplitude
        for _ in range(2):  # A randomised SVD.
            basis = np.linalg.qr(matrix @ (scale * basis.conj().T @ matrix).conj().T)[0]
        modes = scale * basis.conj().T @ matrix
        modes = np.linalg.eigh(modes @ modes.conj().T)[1][:, -EIGENMODE_COUNT:].conj().T @ modes
        phasors = np.exp(2j * np.pi * np.arange(EIGENMODE_PHASE_COUNT) / EIGENMODE_PHASE_COUNT)
        return [
            solve(mode, self.states, phasor * REFERENCE_AMPLITUDE)
            for mode in modes
            for phasor in phasors
        ]

    def _compute_amplitude_bound(self) -> float:
        """Return an upper bound of the response's magnitude, or raise ValueError."""
        with np.errstate(all="ignore"):
            bounds = sum(np.abs(x).sum(axis=2) for x in (self.cascade.real, self.cascade.imag))
            bounds *= np.abs(self.states).max()
            bound = float((bounds + np.abs(self.direct)).max())
        if not math.isfinite(bound):
            raise ValueError("cascade and direct must be finite")
        return bound

    def _make_annealer(self, peak_amplitude: float) -> RateAnnealer:
        amplitude = np.clip(
            peak_amplitude / self.noise_power**0.5, MIN_PEAK_SNR**0.5, MAX_PEAK_SNR**0.5
        )
        rows_per_product = int(math.log(10 * MAX_PEAK_SNR) / math.log1p(amplitude**2))
        state_scale = np.abs(self.states).max()
        return RateAnnealer(
            self.cascade,
            self.direct[..., None] / state_scale,
            (self.states / state_scale).tolist(),
            amplitude / peak_amplitude * state_scale,
            rows_per_product,
        )


def check_objective(objective: str) -> None:
    """Raise ValueError unless ``objective`` is one of `OBJECTIVES`."""
    check_type("objective", objective, str, "a string")
    if objective not in OBJECTIVES:
        raise ValueError(f"objective must be {' or '.join(OBJECTIVES)}, got {objective!r}")


@lru_cache(maxsize=16)
def _make_schedule(sweep_count: int, is_min_rate: bool, cell_count: int) -> NDArray[np.float64]:
    """Return the temperature and the exponent of each sweep, float64 [sweep_count, 2].

    A hard minimum stalls where two users' rates are equal, so only the last sweep uses it.
    """
    temperatures = np.geomspace(INITIAL_TEMPERATURE, FINAL_TEMPERATURE, sweep_count)
    exponents = np.geomspace(INITIAL_EXPONENT, INITIAL_EXPONENT + cell_count, sweep_count)
    temperatures[-1], exponents[-1] = 0, np.inf
    return np.column_stack([temperatures, exponents if is_min_rate else np.zeros(sweep_count)])
