# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimates the wideband cascade from CSI whose phase and timing differ in every frame.

Once the offsets are removed, the CSI is linear in the cells' reflections, and ridge regression
gives the cascade. The offsets maximise that regression's marginal likelihood. A probe keeps some
cells at the best pattern so far, so that the model predicts enough of its CSI to align it.
"""

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.blind_search.channel_fit import (
    REFERENCE_AMPLITUDE,
    CascadeChannel,
    minimize_cost,
    use_one_blas_thread,
)
from agilephy.ris.blind_search.csi import CsiAligner
from agilephy.ris.solvers.exact import Pattern, solve
from agilephy.ris.solvers.wideband import LINEAR_NOISE_POWER, WidebandChannel

MAX_CELLS = 1024  # Each round takes the eigenvectors of a matrix of this size.
ROUND_COUNT = 14
MAX_RANK = 16  # The frequency responses that the model spans: the guard interval's taps.
VARIANCE_ITERATIONS = 8
MAX_POWER_RATIO = 10  # Bounds the effect of a strong direct path on the cells' variance.
# Alignment is ambiguous with few readings for each cell, and if one frequency response has most of
# the cells' power, as in phase retrieval. Each pair is for a clear and for an ambiguous alignment.
READINGS_PER_CELL, DOMINANT_FRACTIONS = (1.3, 0.7), (0.65, 0.9)
RELATIVE_NOISES = (0.01, 0.08)  # Of a response's variance: the errors of gain and alignment.
REFERENCE_RATIOS = (2.0, 3.3)  # The amplitude of a probe's kept cells over that of the others.
MIN_NOISE = 1e-3  # Of the strongest response's variance.
# The direct path's prior amplitude, relative to that of all cells, is this times the squared ratio
# of the initial amplitudes' mean to their standard deviation.
DIRECT_PRIOR_WEIGHT = 0.015
MIN_KEEP_FRACTION, MAX_KEEP_FRACTION = 0.1, 0.85
KEEP_SPREAD = 0.4  # Probes vary the fraction, which separates the cells from the direct path.
MAX_MISSING_FRACTION = 0.2  # If more probes yield no CSI, the next ones keep more cells.
KEEP_STEP = 1.25
RESTART_COUNT = 4  # Of the solver in each round.
MIN_READINGS_TO_RESTART = 1.0  # For each cell. Before that, a distant optimum is mostly noise.
FINAL_ROUNDS = 1  # These only refine the pattern, since few probes would test a distant one.
TIE_BREAK_GAIN = 1e-6


class CsiEstimator:
    """Estimates the channel in rounds, each one call of `make_probes` and of `add_readings`.

    Args:
        patterns: The patterns so far, uint8 [readings, cells].
        csi: Their CSI, complex128 [readings, subcarriers]. A row of zeros has none.
        states: The reflections, complex128 [states], with mean 0 and power 1.
        amplitude_noise: The standard deviation of the CSI's RMS value.
        noise_power: That of a subcarrier, to maximise the rate; None maximises the mean power.

    Attributes:
        best_pattern: The optimal pattern of the current estimate, int64 [cells].
        remaining_rounds: The number of rounds until the estimate is final.
    """

    def __init__(
        self,
        patterns: NDArray,
        csi: NDArray,
        states: NDArray,
        aligner: CsiAligner,
        *,
        amplitude_noise: float,
        noise_power: float | None,
        rng: np.random.Generator,
    ) -> None:
        self._states, self._aligner, self._rng = states, aligner, rng
        is_valid = csi.any(axis=1)
        patterns, csi = patterns[is_valid], csi[is_valid]
        norms = np.linalg.norm(csi, axis=1)
        self._scale = float(np.sqrt(np.mean(norms**2)))
        self._min_noise = 2 * csi.shape[1] * (amplitude_noise / self._scale) ** 2
        self._noise_power = noise_power / self._scale**2 if noise_power else LINEAR_NOISE_POWER
        self._direct_prior = DIRECT_PRIOR_WEIGHT / max(norms.std() / norms.mean(), 0.01) ** 2
        self._design = self._make_design(patterns)
        self._csi = aligner.align(csi / self._scale, csi[norms.argmax()] / self._scale)
        self._keep_boost = 1.0
        self.best_pattern: Pattern = patterns[norms.argmax()].astype(np.int64)
        self.remaining_rounds = ROUND_COUNT
        self._update_estimate()

    @property
    def reading_count(self) -> int:
        """The number of readings in the fit."""
        return len(self._csi)

    @property
    def channel(self) -> CascadeChannel:
        """The narrowband channel whose field is the objective's gradient at `best_pattern`."""
        response = self._wideband.compute_response(self.best_pattern)[0]
        weights = response.conj() / (1 + np.abs(response) ** 2 / self._noise_power)
        cascade = weights @ self._wideband.cascade[0] / (np.linalg.norm(weights) + 1e-300)
        # The gradient omits the curvature, which decides the states of a few weak cells.
        is_different = solve(cascade, self._states, REFERENCE_AMPLITUDE) != self.best_pattern
        tie_breaks = TIE_BREAK_GAIN * self._states[self.best_pattern].conj()
        other_power = np.linalg.norm(self._wideband.cascade) ** 2 - np.linalg.norm(cascade) ** 2
        cascade[is_different] = tie_breaks[is_different]
        return CascadeChannel(
            cascade, self._states, REFERENCE_AMPLITUDE, float(abs(other_power)) ** 0.5
        )

    def make_probes(self, count: int) -> NDArray[np.uint8]:
        """Return probes, uint8 [count, cells]. The random fraction grows with the best gain."""
        spread = KEEP_SPREAD * min(self._keep_fraction, 1 - self._keep_fraction)
        fractions = self._keep_fraction + self._rng.uniform(-spread, spread, (count, 1))
        shape = count, len(self.best_pattern)
        random_states = self._rng.integers(len(self._states), size=shape)
        keep_mask = self._rng.random(shape) < fractions
        return np.where(keep_mask, self.best_pattern, random_states).astype(np.uint8)

    def add_readings(self, patterns: NDArray, csi: NDArray) -> None:
        """Complete a round with its probes, [n, cells], and their CSI, [n, subcarriers]."""
        is_valid = csi.any(axis=1)
        is_too_weak = 1 - is_valid.mean() > MAX_MISSING_FRACTION
        self._keep_boost = max(self._keep_boost * KEEP_STEP ** (1 if is_too_weak else -1), 1)
        design = self._make_design(patterns[is_valid])
        aligned = self._aligner.align(csi[is_valid] / self._scale, design @ self._coefficients)
        self._design = np.vstack([self._design, design])
        self._csi = np.vstack([self._csi, aligned])
        self.remaining_rounds -= 1
        self._update_estimate()

    def _make_design(self, patterns: NDArray) -> NDArray:
        """Return the regressors, [n, cells + 1]. The last is the direct path's."""
        states = self._states if self._states.imag.any() else self._states.real
        reflections = states[patterns] / np.sqrt(patterns.shape[1])
        return np.column_stack([reflections, np.full(len(patterns), self._direct_prior)])

    def _update_estimate(self) -> None:
        with use_one_blas_thread():
            regression = _Regression(self._design)
            regression.fit_variances(self._csi, self._min_noise)
            self._csi = self._aligner.align(self._csi, regression.predict_held_out(self._csi))
            self._refine_offsets(regression)
            regression.fit_variances(self._csi, self._min_noise)
            self._coefficients = regression.compute_coefficients(self._csi)
            cascade = self._coefficients[:-1].T / np.sqrt(len(self.best_pattern))
            direct = self._coefficients[-1] * self._direct_prior
            self._wideband = WidebandChannel(
                cascade[None], self._states, direct[None], self._noise_power
            )
            is_determined = self.reading_count > MIN_READINGS_TO_RESTART * len(self.best_pattern)
            restart_count = RESTART_COUNT * (is_determined and self.remaining_rounds > FINAL_ROUNDS)
            self.best_pattern = self._wideband.solve("sum_rate", self.best_pattern, restart_count)
        best_amplitude = np.linalg.norm(self._wideband.compute_response(self.best_pattern))
        ratio = np.interp(regression.ambiguity, (0, 1), REFERENCE_RATIOS)
        random_amplitude = self._keep_boost * ratio * regression.cell_amplitude
        fraction = random_amplitude / np.hypot(random_amplitude, best_amplitude)
        self._keep_fraction = float(np.clip(fraction, MIN_KEEP_FRACTION, MAX_KEEP_FRACTION))

    def _refine_offsets(self, regression: "_Regression") -> None:
        """Minimise the regression's cost over the phase and the timing of all readings."""
        csi, regressors = self._csi, self._aligner.regressors
        steps = 1 / np.sqrt(regression.compute_curvatures(csi))[:, None]  # A preconditioner.

        def apply_offsets(packed: NDArray) -> NDArray:
            angles = ((packed.reshape(-1, 2) * steps) @ regressors).astype(np.float32)
            return csi * (np.cos(angles) + 1j * np.sin(angles))

        def compute_cost(packed: NDArray) -> tuple[float, NDArray]:
            shifted = apply_offsets(packed)
            products = shifted.conj() * regression.apply_precision(shifted)
            return products.real.sum(), (2 * products.imag @ regressors.T * steps).ravel()

        offsets, _ = minimize_cost(compute_cost, np.zeros(len(csi), complex))
        self._csi = apply_offsets(offsets.view(float))


class _Regression:
    """Bayesian linear regression of CSI, [readings, subcarriers], on ``design``.

    The coefficients have a Gaussian prior, whose covariance over the subcarriers is estimated.
    Both covariances are diagonal in the singular vectors of the design and of the CSI.

    Attributes:
        cell_amplitude: The norm of a random pattern's CSI, without the direct path.
        ambiguity: Of the alignment, 0 to 1.
    """

    def __init__(self, design: NDArray) -> None:
        self._design = design
        is_tall = len(design) > design.shape[1]
        gram = design.conj().T @ design if is_tall else design @ design.conj().T
        values, vectors = np.linalg.eigh(gram)
        is_significant = values > 1e-9 * values[-1]
        values, vectors = values[is_significant], vectors[:, is_significant]
        self._vectors = design @ vectors / np.sqrt(values) if is_tall else vectors
        self._adjoint = self._vectors.conj().T
        self._values = values[:, None]

    def fit_variances(self, csi: NDArray, min_noise: float) -> None:
        """Estimate the prior's covariance and the noise, by maximum likelihood."""
        self._basis = np.linalg.svd(csi, full_matrices=False)[2][:MAX_RANK].conj().T
        powers = np.abs(_multiply(self._adjoint, csi @ self._basis)) ** 2
        residual_power = max(np.vdot(csi, csi).real - powers.sum(), 0)
        residual_count = csi.size - powers.size
        priors = np.median(powers / self._values, axis=0) + 1e-12
        noise = max(residual_power / max(residual_count, 1), min_noise, MIN_NOISE * priors.max())
        values = self._values + RELATIVE_NOISES[0]
        for _ in range(VARIANCE_ITERATIONS):
            variances = values * priors + noise
            bounded = np.minimum(powers, MAX_POWER_RATIO * variances)
            priors *= (bounded * values / variances**2).sum(0) / (values / variances).sum(0)
        priors += 1e-12
        readings_per_cell = len(csi) / self._design.shape[1]
        self.ambiguity = max(
            np.interp(readings_per_cell, READINGS_PER_CELL[::-1], (1, 0)),
            np.interp(priors.max() / priors.sum(), DOMINANT_FRACTIONS, (0, 1)),
        )
        noises = noise + priors * np.interp(self.ambiguity, (0, 1), RELATIVE_NOISES)
        self._noise, self._noises = noise, noises
        self._shrinkage = self._values * priors / (self._values * priors + noises)
        self._leverages = np.abs(self._vectors) ** 2 @ self._shrinkage
        self.cell_amplitude = float(np.sqrt(priors.sum())) + 1e-9

    def apply_precision(self, csi: NDArray) -> NDArray:
        """Return the inverse of the CSI's covariance times ``csi``."""
        weights = csi @ self._basis
        errors = (weights - self._smooth(weights)) / self._noises - weights / self._noise
        return csi / self._noise + errors @ self._basis.conj().T

    def predict_held_out(self, csi: NDArray) -> NDArray:
        """Return the prediction of each reading from all the others."""
        weights = csi @ self._basis
        predictions = (self._smooth(weights) - self._leverages * weights) / (1 - self._leverages)
        return predictions @ self._basis.conj().T

    def compute_curvatures(self, csi: NDArray) -> NDArray:
        """Return the cost's second derivative by the phase of each reading, up to a factor."""
        precisions = (1 - self._leverages) / self._noises
        return (precisions * np.abs(csi @ self._basis) ** 2).sum(axis=1) + 1e-9

    def compute_coefficients(self, csi: NDArray) -> NDArray[np.complex128]:
        """Return the posterior mean, [regressors, subcarriers]."""
        duals = self._smooth(csi @ self._basis, 1 / self._values)
        return _multiply(self._design.conj().T, duals) @ self._basis.conj().T

    def _smooth(self, weights: NDArray, gains: NDArray | float = 1.0) -> NDArray:
        return _multiply(self._vectors, gains * self._shrinkage * _multiply(self._adjoint, weights))


def _multiply(matrix: NDArray, values: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Return ``matrix @ values``, without converting a real matrix to complex."""
    if np.iscomplexobj(matrix):
        return matrix @ values
    return (matrix @ np.ascontiguousarray(values).view(float)).view(complex)
