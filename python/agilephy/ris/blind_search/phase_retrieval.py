# SPDX-License-Identifier: GPL-3.0-or-later
"""Adaptive phase retrieval: each round fits a channel, then selects the next probe patterns.

A probe keeps some cells at the estimated optimum and randomises the rest. The kept cells form a
reference wave, so that the reading depends on the phase of the random part.
"""

from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris.blind_search.channel_fit import CascadeChannel, ChannelFitter, use_one_blas_thread
from agilephy.ris.solvers.exact import check_states
from agilephy.ris.states import make_ideal_states

ROUND_COUNT = 20  # Each round costs one fit, so this trades CPU time for adaptivity.
FINAL_ROUNDS = 4  # These also measure the best pattern itself.
RESTART_INTERVAL_ROUNDS = 4  # A new initialisation escapes from a local minimum.
REFERENCE_PHASE_COUNT = 16  # Distinct reference waves in one round.
READINGS_PER_CELL = 4  # Phase retrieval needs about 4 readings for each complex unknown.
MIN_READINGS_PER_CELL_TO_RANK = 2.5  # With fewer, every ordering of the states fits the readings.
MAX_JITTER = 0.03  # The assumed relative amplitude error of the meter: 0.25 dB.
RANDOM_AMPLITUDE_STD = 0.55  # For random patterns, when the cells have a total power of 1.
MIN_NOISE, MAX_NOISE = 0.1, 0.7  # Limits of the noise estimate, on the same scale.
MAX_FULL_ESTIMATE_NOISE = 0.25  # With more noise, only one axis of the channel is estimated.
CELL_AMPLITUDE_WEIGHT = 0.8  # Discounts the moment estimate, which is noisy with few readings.
# The fraction of cells kept at the optimum, as (intercept, slope). It falls with the readings per
# cell, as the reference wave gets more efficient, to a minimum that rises with the noise.
FULL_KEEP_FRACTION, PARTIAL_KEEP_FRACTION = (0.5, -0.15), (0.65, -0.2)
MIN_KEEP_FRACTION = (0.14, 0.6)
PHASE_SPREAD_START = 1.5  # Readings per cell, after which a partial estimate varies its reference.

_get_cost = attrgetter("cost")


class PhaseRetrievalEstimator:
    """Estimates the channel in rounds, each one call of `make_probes` and of `add_readings`.

    Args:
        patterns: The initial random patterns, uint8 [readings, cells].
        amplitudes: Their amplitudes, float64 [readings].
        noise: The standard deviation of an amplitude, or None if it is unknown.
        hypotheses: The result of `make_state_hypotheses`.
        budget: The total number of readings in the search.

    Attributes:
        channel: The current estimate.
        best_pattern: The optimal pattern of ``channel``, int64 [cells].
        remaining_rounds: The number of rounds until the estimate is final.
    """

    def __init__(
        self,
        patterns: NDArray,
        amplitudes: NDArray,
        noise: float | None,
        hypotheses: list[NDArray],
        budget: int,
        rng: np.random.Generator,
    ) -> None:
        self._patterns, self._amplitudes = patterns, amplitudes
        self._hypotheses, self._rng = hypotheses, rng
        cell_scale = max(amplitudes.std() / RANDOM_AMPLITUDE_STD, 1e-3 * amplitudes.mean()) or 1.0
        self._noise = float(np.clip((noise or 0) / cell_scale, MIN_NOISE, MAX_NOISE))
        self._scale = cell_scale * max(
            1, CELL_AMPLITUDE_WEIGHT * _estimate_cell_amplitude(amplitudes / cell_scale)
        )
        self._noise_std = self._noise * cell_scale / self._scale
        # The observed noise includes the jitter, and so is its upper bound.
        self._jitter = min(
            MAX_JITTER, self._noise * cell_scale / max(amplitudes.mean(), cell_scale)
        )
        # Tracking needs the full complex channel, which takes many low-noise readings. Otherwise
        # only its projection on the best pattern's phase is estimated: half the unknowns.
        self._estimates_full_channel = (
            budget >= READINGS_PER_CELL * patterns.shape[1]
            and self._noise < MAX_FULL_ESTIMATE_NOISE
        )
        self._candidates: list[CascadeChannel] = []
        self.remaining_rounds = ROUND_COUNT
        self._update_estimate()

    def make_probes(self, count: int) -> NDArray[np.uint8]:
        """Return probes, uint8 [count, cells]. The random fraction grows with the readings."""
        n_readings, n_cells = self._patterns.shape
        readings_per_cell = n_readings / n_cells
        if self._estimates_full_channel:
            channel, spread_rad = self.channel.equalize_axes(), np.pi
        else:
            channel = self.channel
            spread_rad = np.clip(readings_per_cell - PHASE_SPREAD_START, 0, np.pi)
        intercept, slope = (
            FULL_KEEP_FRACTION if self._estimates_full_channel else PARTIAL_KEEP_FRACTION
        )
        keep_fraction = max(
            intercept + slope * readings_per_cell,
            MIN_KEEP_FRACTION[0] + MIN_KEEP_FRACTION[1] * self._noise,
        )
        phase_shifts = np.exp(
            1j * self._rng.uniform(-spread_rad, spread_rad, REFERENCE_PHASE_COUNT)
        )
        references = channel.compute_phase_reference(self.best_pattern) * phase_shifts
        reference_patterns = np.array([channel.solve(direct) for direct in references], np.uint8)
        keep_mask = self._rng.random((count, n_cells)) < keep_fraction
        random_states = self._rng.integers(
            len(channel.states), size=keep_mask.shape, dtype=np.uint8
        )
        probes = np.where(
            keep_mask, reference_patterns[np.arange(count) % REFERENCE_PHASE_COUNT], random_states
        )
        if self.remaining_rounds <= FINAL_ROUNDS:
            probes[0] = self.best_pattern  # Corrects an overestimate of its gain.
        return probes

    def add_readings(self, patterns: NDArray, amplitudes: NDArray) -> None:
        """Complete a round with its probes, [n, cells], and their amplitudes, [n]."""
        self._patterns = np.vstack([self._patterns, patterns])
        self._amplitudes = np.append(self._amplitudes, amplitudes)
        self.remaining_rounds -= 1
        self._update_estimate()

    def _update_estimate(self) -> None:
        with use_one_blas_thread():
            self._fit_candidates()

    def _fit_candidates(self) -> None:
        fitter = ChannelFitter(
            self._patterns, self._amplitudes / self._scale, self._noise_std, self._jitter
        )
        should_equalize = self._estimates_full_channel and self.remaining_rounds >= FINAL_ROUNDS
        learn_states = 2 * self.remaining_rounds < ROUND_COUNT
        fits = [
            fitter.fit(candidate.equalize_axes() if should_equalize else candidate, learn_states)
            for candidate in self._candidates
        ]
        if self.remaining_rounds % RESTART_INTERVAL_ROUNDS == 0:
            initial_channels = (
                fitter.estimate_initial_channel(states, self._rng) for states in self._hypotheses
            )
            restarted_fits = [fitter.fit(fitter.fit(initial)) for initial in initial_channels]
            fits = [
                min(pair, key=_get_cost)
                for pair in zip(fits or restarted_fits, restarted_fits, strict=True)
            ]
        self._candidates = fits
        n_readings, n_cells = self._patterns.shape
        can_rank = n_readings > MIN_READINGS_PER_CELL_TO_RANK * n_cells
        self.channel = min(fits, key=_get_cost) if can_rank else fits[0]
        self.best_pattern = self.channel.best_pattern


def _estimate_cell_amplitude(amplitudes: NDArray) -> float:
    """Return the moment estimate of the scattered amplitude of Rician readings above a floor."""
    powers = amplitudes**2
    mean = powers.mean() - powers.min()
    return float(np.sqrt(mean - np.sqrt(max(mean**2 - powers.var(), 0)) + 1e-12))


def make_state_hypotheses(n_states: int, states: ArrayLike | None) -> list[NDArray[np.complex128]]:
    """Return the initial state sets, each complex128 [n_states] with mean 0 and power 1."""
    initial_states = (
        make_ideal_states(n_states) if states is None else np.array(check_states(states))
    )
    if len(initial_states) != n_states or not initial_states.std():
        raise ValueError(f"expected {n_states} states that are not all equal, got {states!r}")
    if n_states == 2:  # An affine change of cascade and direct maps any two states to +1 and -1.
        return [make_ideal_states(2)]
    orders = [list(range(n_states))]
    bits = n_states.bit_length() - 1
    if states is None and n_states == 2**bits:
        orders.append(np.argsort([k ^ k >> 1 for k in orders[0]]).tolist())
        orders.append([int(f"{k:0{bits}b}"[::-1], 2) for k in orders[0]])
    return [
        (initial_states[order] - initial_states.mean()) / initial_states.std() for order in orders
    ]
