# SPDX-License-Identifier: GPL-3.0-or-later
"""Simulated meters of power and of CSI, and a greedy search on readings as a baseline."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris.blind_search.csi import compute_mean_power
from agilephy.ris.blind_search.searcher import MeasureFunction
from agilephy.ris.geometry import Location
from agilephy.ris.multipath import Multipath, split_cascade
from agilephy.ris.solvers.exact import Pattern, solve
from agilephy.ris.solvers.wideband import LINEAR_NOISE_POWER, WidebandChannel
from agilephy.ris.surface import Surface, to_power_db
from agilephy.wifi.standard import FFT_SIZE, SUBCARRIERS

MAX_TIMING_ERROR_SAMPLES = 2


class NoisyMeter:
    """A callable that returns the noisy linear power of a known channel for a pattern.

    Args:
        cascade: complex128 [cells].
        snr_db: The mean power of a random pattern over the noise power.
        jitter_db: The standard deviation of the meter's gain.
    """

    def __init__(
        self,
        cascade: NDArray,
        states: ArrayLike = (1, -1),
        direct: complex = 0,
        *,
        snr_db: float = 20,
        jitter_db: float = 0.25,
        seed: int | None = None,
    ) -> None:
        _check_noise(snr_db, jitter_db)
        self._cascade, self._states, self._direct = cascade, np.asarray(states), direct
        mean_field = direct + self._states.mean() * cascade.sum()
        random_power = abs(mean_field) ** 2 + self._states.var() * np.vdot(cascade, cascade).real
        self._noise = np.sqrt(random_power / 2) * 10 ** (-snr_db / 20)
        self._jitter_db, self._rng = jitter_db, np.random.default_rng(seed)

    def __call__(self, pattern: Pattern) -> float:
        real, imag, jitter = self._rng.standard_normal(3)
        field = self._compute_field(pattern) + self._noise * complex(real, imag)
        return abs(field) ** 2 * 10 ** (jitter * self._jitter_db / 10)

    def compute_loss_db(self, pattern: Pattern) -> float:
        """Return the noise-free power loss of ``pattern`` relative to the optimum."""
        best = solve(self._cascade, self._states, self._direct)
        return float(
            to_power_db(self._compute_field(best)) - to_power_db(self._compute_field(pattern))
        )

    def _compute_field(self, pattern: Pattern) -> complex:
        return self._direct + self._states[pattern] @ self._cascade


class WidebandMeter:
    """Measures a known channel on the 52 subcarriers of 802.11. The options are `NoisyMeter`'s.

    Args:
        cascade: complex128 [52, cells].
        direct: One gain, or complex128 [52].
    """

    def __init__(
        self,
        cascade: NDArray,
        states: ArrayLike = (1, -1),
        direct: ArrayLike = 0,
        *,
        snr_db: float = 20,
        jitter_db: float = 0.25,
        seed: int | None = None,
    ) -> None:
        _check_noise(snr_db, jitter_db)
        self._channel = channel = WidebandChannel.from_arrays(
            cascade, states, direct, LINEAR_NOISE_POWER
        )
        mean_response = channel.direct + channel.states.mean() * cascade.sum(axis=1)
        scattered_power = channel.states.var() * compute_mean_power(cascade) * cascade.shape[1]
        random_power = compute_mean_power(mean_response) + scattered_power
        self._noise_power = random_power * 10 ** (-snr_db / 10)
        self._jitter_db, self._rng = jitter_db, np.random.default_rng(seed)

    def measure_csi(self, pattern: Pattern) -> NDArray[np.complex128]:
        """Return a frame's CSI, complex128 [52]."""
        csi = simulate_csi(self._channel.compute_response(pattern)[0], self._noise_power, self._rng)
        return csi * 10 ** (self._rng.normal(0, self._jitter_db) / 20)

    def measure_power(self, pattern: Pattern) -> float:
        """Return a frame's mean power."""
        return compute_mean_power(self.measure_csi(pattern))

    def compute_loss_db(self, pattern: Pattern) -> float:
        """Return the loss in mean power against the best pattern for the true channel."""
        best_amplitude, amplitude = (
            np.linalg.norm(self._channel.compute_response(cells))
            for cells in (self._channel.solve(initial=pattern), pattern)
        )
        return float(to_power_db(best_amplitude) - to_power_db(amplitude))


def simulate_csi(
    response: NDArray, noise_power: float, rng: np.random.Generator
) -> NDArray[np.complex128]:
    """Return ``response``, [52], with AWGN and a random phase and timing offset."""
    delay = rng.uniform(-MAX_TIMING_ERROR_SAMPLES, MAX_TIMING_ERROR_SAMPLES)
    offsets = np.exp(2j * np.pi * (rng.random() + np.multiply(SUBCARRIERS, delay / FFT_SIZE)))
    noise = rng.normal(0, np.sqrt(noise_power / 2), 2 * len(response)).view(complex)
    return response * offsets + noise


def _check_noise(snr_db: float, jitter_db: float) -> None:
    if not (-100 <= snr_db <= 300 and 0 <= jitter_db <= 20):
        raise ValueError(
            f"snr_db must be -100 to 300 and jitter_db 0 to 20, got {snr_db} and {jitter_db}"
        )


def make_surface_meter(
    surface: Surface,
    receiver: Location,
    source: Location,
    direct: complex,
    multipath: Multipath,
    uses_csi: bool,
    **options: Any,
) -> tuple[NoisyMeter | WidebandMeter, MeasureFunction]:
    """Return a meter of the paths through ``surface``, and its function for one reading."""
    if multipath.is_flat and not uses_csi:
        cascade, stuck_field = surface.compute_channel(receiver, source)
        flat_meter = NoisyMeter(cascade, surface.states, stuck_field + direct, **options)
        return flat_meter, flat_meter
    taps = multipath.compute_taps(surface, receiver, source)
    cascade, stuck_response = split_cascade(surface, taps)
    meter = WidebandMeter(cascade, surface.states, stuck_response + direct, **options)
    return meter, meter.measure_csi if uses_csi else meter.measure_power


def delay_readings(measure: MeasureFunction, lag: int) -> MeasureFunction:
    """Return a function that measures the pattern of ``lag`` calls earlier, or else the first."""
    patterns: deque[Pattern] = deque(maxlen=lag + 1)

    def measure_delayed(pattern: Pattern) -> ArrayLike:
        patterns.append(pattern)
        return measure(patterns[0])

    return measure_delayed


def make_rayleigh_meter(n_cells: int, seed: int, direct: complex = 0) -> NoisyMeter:
    """Return the meter of a one-bit surface with i.i.d. Gaussian cells of total power 1."""
    rng = np.random.default_rng([seed, n_cells])
    cascade = rng.standard_normal(2 * n_cells).view(complex) / np.sqrt(2 * n_cells)
    return NoisyMeter(cascade, direct=direct, seed=int(rng.integers(1 << 32)))


def search_greedy(
    measure: Callable[[Pattern], float], n_cells: int, budget: int, seed: int | None = None
) -> Pattern:
    """Flip each one-bit cell in turn, and keep the flip if the reading rises. A baseline."""
    pattern = np.random.default_rng(seed).integers(2, size=n_cells)
    best = measure(pattern)
    for step in range(budget - 1):
        pattern[step % n_cells] ^= 1
        if (power := measure(pattern)) > best:
            best = power
        else:
            pattern[step % n_cells] ^= 1
    return pattern
