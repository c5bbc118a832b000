# SPDX-License-Identifier: GPL-3.0-or-later
"""Maximum a posteriori estimation of the cascaded channel from amplitude readings."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from agilephy.ris.solvers.exact import Pattern, solve

HUBER_THRESHOLD = 2.0  # In standard deviations. The pseudo-Huber loss is linear above it.
MAX_COST_EVALUATIONS = 40  # For each fit. Later rounds continue from its result.
POWER_ITERATIONS = 20  # Enough for an initial estimate, which the fit refines.
SPECTRAL_SHIFT = 0.5  # Makes the largest eigenvalue dominate the negative ones in power iteration.
FLOOR_QUANTILE = 0.003  # This quantile of the amplitudes is the upper bound of the noise floor.
# Without a direct path, powers are exponential: their mean equals their standard deviation. A
# direct path raises that ratio above this limit.
MAX_RAYLEIGH_RATIO = 1.3
REFERENCE_AMPLITUDE = 1e6  # Large enough to dominate the sum of the cells.


@dataclass
class CascadeChannel:
    """The model ``amplitude^2 = |direct + sum(cascade * states[pattern])|^2 + floor^2``.

    Attributes:
        cascade: complex128 [cells].
        states: complex128 [states].
        cost: The negative log posterior of the fit, up to a constant.
    """

    cascade: NDArray[np.complex128]
    states: NDArray[np.complex128]
    direct: complex
    floor: float
    cost: float = np.inf

    @property
    def best_pattern(self) -> Pattern:
        """The optimal pattern, int64 [cells]."""
        return self.solve(self.direct)

    def solve(self, direct: complex, phase_shifts: NDArray | float = 1.0) -> Pattern:
        """Return the optimal pattern for ``direct`` and ``cascade * phase_shifts``."""
        return solve(self.cascade * phase_shifts, self.states, direct)

    def equalize_axes(self) -> "CascadeChannel":
        """Return a copy whose cascade has equal variance along its two principal axes.

        A fit converges on one axis first and shrinks the other to zero, which is a stationary
        point.
        """
        axis = np.exp(0.5j * np.angle(self.cascade @ self.cascade))
        in_phase, quadrature = (self.cascade / axis).real, (self.cascade / axis).imag
        quadrature_gain = np.linalg.norm(in_phase) / (np.linalg.norm(quadrature) + 1e-9)
        return replace(self, cascade=(in_phase + 1j * quadrature_gain * quadrature) * axis)

    def compute_phase_reference(self, pattern: Pattern) -> complex:
        """Return a dominant direct path that constrains `solve` to the phase of ``pattern``."""
        return REFERENCE_AMPLITUDE * np.exp(
            1j * np.angle(self.direct + self.states[pattern] @ self.cascade)
        )


class ChannelFitter:
    """Fits a channel to amplitudes, scaled so that a random pattern's cells have unit power.

    Args:
        patterns: State indices, uint8 [readings, cells].
        amplitudes: The square roots of the powers, float64 [readings].
        noise: The standard deviation of the additive amplitude noise.
        jitter: The relative standard deviation of the meter's amplitude gain.
    """

    def __init__(self, patterns: NDArray, amplitudes: NDArray, noise: float, jitter: float) -> None:
        self._patterns, self._amplitudes = patterns, amplitudes
        self._weights = 1 / np.hypot(noise, jitter * amplitudes)
        # An unbounded floor would absorb the power of the cells in quadrature to the beam.
        self._max_floor = np.quantile(amplitudes, FLOOR_QUANTILE) + 1e-9

    def estimate_initial_channel(self, states: NDArray, rng: np.random.Generator) -> CascadeChannel:
        """Return the spectral initialisation: the leading eigenvector of the weighted patterns."""
        design = _DesignMatrix(states, self._patterns)
        power = np.maximum(self._amplitudes**2 - self._max_floor**2, 0) + 1e-12
        spectral_weights = (power - power.mean()) / (power + power.mean())
        spectral_weights -= spectral_weights.mean()
        n_cells = self._patterns.shape[1]
        cascade = rng.standard_normal(2 * n_cells).view(complex)
        for _ in range(POWER_ITERATIONS):
            cascade = design.multiply_adjoint(
                (spectral_weights + SPECTRAL_SHIFT) * design.multiply(cascade)
            )
            cascade /= np.linalg.norm(cascade) + 1e-30
        floor = self._max_floor if power.mean() < MAX_RAYLEIGH_RATIO * power.std() else 0.0
        direct = np.sqrt(max(np.mean(self._amplitudes**2) - floor**2 - 1, 0.01))
        return CascadeChannel(cascade, states, direct, floor)

    def fit(self, initial: CascadeChannel, learn_states: bool = False) -> CascadeChannel:
        """Return the local MAP estimate from ``initial``, with a Gaussian prior on the cells."""
        if learn_states and len(initial.states) > 2:
            initial = self._fit_states(initial)
        design = _DesignMatrix(initial.states, self._patterns)
        n_cells = len(initial.cascade)

        def compute_cost(packed: NDArray) -> tuple[float, NDArray]:
            values = packed.view(complex)
            cascade, direct, angle = values[:-2], values[-2], values[-1].real
            floor = self._max_floor * np.sin(angle)
            value, field_gradient, floor_gradient = self._compute_loss(
                direct + design.multiply(cascade), floor
            )
            floor_gradient *= self._max_floor * np.cos(angle)
            gradient = np.append(
                design.multiply_adjoint(field_gradient) + 2 * n_cells * cascade,
                [field_gradient.sum(), floor_gradient],
            )
            return value + n_cells * np.vdot(cascade, cascade).real, gradient.view(float)

        angle = np.arcsin(np.clip(initial.floor / self._max_floor, 0.1, 0.95))
        values, min_cost = minimize_cost(
            compute_cost, np.append(initial.cascade, [initial.direct, angle])
        )
        floor = self._max_floor * abs(np.sin(values[-1].real))
        return CascadeChannel(values[:-2], initial.states, values[-2], floor, min_cost)

    def _fit_states(self, channel: CascadeChannel) -> CascadeChannel:
        """Return ``channel`` with its states refitted for a fixed cascade."""
        sums_by_state = np.zeros((len(self._patterns), len(channel.states)), complex)
        for state in range(len(channel.states)):
            sums_by_state[:, state] = _multiply_real_matrix(
                (self._patterns == state).astype(np.float32), channel.cascade
            )

        def compute_cost(packed: NDArray) -> tuple[float, NDArray]:
            states = packed.view(complex)
            value, field_gradient, _ = self._compute_loss(
                channel.direct + sums_by_state @ states, channel.floor
            )
            return value, (field_gradient @ sums_by_state.conj()).view(float)

        states, _ = minimize_cost(compute_cost, channel.states)
        mean, scale = states.mean(), states.std()
        direct = channel.direct + mean * channel.cascade.sum()
        return CascadeChannel(
            channel.cascade * scale, (states - mean) / scale, direct, channel.floor
        )

    def _compute_loss(self, fields: NDArray, floor: float) -> tuple[float, NDArray, float]:
        """Return the pseudo-Huber loss, and its gradients for ``fields`` and ``floor``."""
        expected = np.sqrt(fields.real**2 + fields.imag**2 + floor**2 + 1e-12)
        errors = (expected - self._amplitudes) * self._weights
        roots = np.sqrt(1 + (errors / HUBER_THRESHOLD) ** 2)
        residual_weights = errors / roots * self._weights / expected
        return (
            HUBER_THRESHOLD**2 * (roots - 1).sum(),
            residual_weights * fields,
            residual_weights.sum() * floor,
        )


class _DesignMatrix:
    """The matrix ``states[patterns]`` as float32 parts. A zero imaginary part is skipped."""

    def __init__(self, states: NDArray, patterns: NDArray) -> None:
        self._real = states.real.astype(np.float32)[patterns]
        self._imag = states.imag.astype(np.float32)[patterns] if states.imag.any() else None

    def multiply(self, cascade: NDArray) -> NDArray:
        result = _multiply_real_matrix(self._real, cascade)
        if self._imag is not None:
            result += 1j * _multiply_real_matrix(self._imag, cascade)
        return result

    def multiply_adjoint(self, fields: NDArray) -> NDArray:
        result = _multiply_real_matrix(self._real.T, fields)
        if self._imag is not None:
            result -= 1j * _multiply_real_matrix(self._imag.T, fields)
        return result


def minimize_cost(
    compute_cost: Callable[[NDArray], tuple], initial: NDArray
) -> tuple[NDArray, float]:
    """Run L-BFGS on complex values, which ``compute_cost`` sees as interleaved real pairs."""
    from scipy.optimize import minimize

    options = {"maxfun": MAX_COST_EVALUATIONS}
    result = minimize(
        compute_cost, initial.view(float), jac=True, method="L-BFGS-B", options=options
    )
    return result.x.view(complex), result.fun


def use_one_blas_thread() -> AbstractContextManager:
    """Return a context in which BLAS has one thread.

    Multithreaded BLAS is up to 20 times slower on a loaded machine, and the thread count would
    change the rounding, and so the result of a seeded search.
    """
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    import scipy.optimize  # noqa: F401  Loads SciPy's bundled BLAS, so that it is controlled too.

    return ThreadpoolController()


def _multiply_real_matrix(matrix: NDArray, vector: NDArray) -> NDArray[np.complex128]:
    real, imag = (matrix @ part.astype(np.float32) for part in (vector.real, vector.imag))
    return real.astype(float) + 1j * imag
