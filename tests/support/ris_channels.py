# SPDX-License-Identifier: GPL-3.0-or-later
"""Wideband channels of a surface, with reference solvers: exhaustive search, and the SP Cup's."""

from itertools import product

import numpy as np
from scipy.linalg import hadamard
from scipy.signal import fftconvolve


def make_multipath_channel(rng, user_count, subcarrier_count, cell_count, tap_count):
    """Return a cascade and a direct path with equally strong Rayleigh taps, and unit mean power."""
    taps = rng.standard_normal((user_count, tap_count, 2 * cell_count + 2)).view(complex)
    gains = np.fft.fft(taps, subcarrier_count, axis=1) / np.sqrt(2 * tap_count * (cell_count + 1))
    return gains[..., 1:], gains[..., 0]


def compute_rates(cascade, reflections, direct, noise_power):
    """Return the rates, [users, patterns], of the reflections [cells, patterns]."""
    response = direct[..., None] + cascade @ reflections
    return np.log2(1 + (response.real**2 + response.imag**2) / noise_power).mean(axis=-2)


def compute_optimality_ratio(pattern, cascade, states, direct, noise_power, objective):
    """Return the objective of ``pattern`` over that of exhaustive search."""
    reflections = np.array([np.asarray(states)[pattern], *product(states, repeat=len(pattern))]).T
    rates = compute_rates(cascade, reflections, direct, noise_power)
    values = rates.sum(axis=0) if objective == "sum_rate" else rates.min(axis=0)
    return values[0] / values[1:].max()


class CupModel:
    """The channel model of the IEEE Signal Processing Cup 2021 (Bjornson), with new random draws.

    A 64 x 64 surface at 4 GHz serves users in a room from an outdoor access point. Every path is
    horizontal, so the cells of a column have equal gains. The band has 10 MHz and 20 taps.
    """

    SIDE, SUBCARRIER_COUNT, TAP_COUNT = 64, 500, 20
    CARRIER_HZ, BANDWIDTH_HZ, PITCH_WAVELENGTHS = 4e9, 10e6, 0.4
    NOISE_POWER = 10 ** ((-174 + 9 - 30) / 10) * BANDWIDTH_HZ  # Relative to 1 W.
    ACCESS_POINT_M = 40 - 100j  # The real axis is the surface's normal.
    CAPACITANCES_F = np.array([0.5e-12, 0.37e-12])  # On and off.

    def __init__(self, seed):
        self._rng = rng = np.random.default_rng(seed)
        self.states = self._compute_reflections(self.CAPACITANCES_F)
        distance_m, is_scattered = abs(self.ACCESS_POINT_M), np.arange(101) > 0
        self._incident_paths = self._make_paths(
            np.angle(self.ACCESS_POINT_M) + is_scattered * np.radians(rng.uniform(-40, 40, 101)),
            distance_m * (1 + is_scattered * rng.uniform(0, 2, 101)),
        )
        wall_offsets_m = np.append(rng.uniform(10, 12, 5), rng.uniform(-10, -7, 5))
        self._scatterers_m = rng.uniform(5, 45, 10) + 1j * wall_offsets_m

    def draw_user(self, has_line_of_sight):
        """Return the cascade, [500, 4096], and the direct path, [500], of a new user."""
        rng, scatterers_m = self._rng, self._scatterers_m
        user_m = rng.uniform(10, 23) + 1j * rng.uniform(-6, 8)
        gains, lengths_m = self._make_paths(
            np.angle([user_m, *scatterers_m]),
            np.append(abs(user_m), abs(scatterers_m) + abs(scatterers_m - user_m)),
        )
        gains[0] *= has_line_of_sight
        distance_m = abs(self.ACCESS_POINT_M - user_m)
        direct_lengths_m = distance_m * rng.uniform(1, 2, 101)
        direct_power = 10 ** (-3.453 - 3.8 * np.log10(distance_m)) / 5 / 101
        incident_gains, incident_lengths_m = self._incident_paths
        first_m = direct_lengths_m.min()
        pulses = self._sample_pulses(np.add.outer(incident_lengths_m, lengths_m), first_m)
        column_taps = np.einsum("tab,ac,bc->tc", pulses, incident_gains, gains, optimize=True)
        direct_taps = self._sample_pulses(direct_lengths_m, first_m).sum(axis=1) * direct_power**0.5
        columns, direct = (
            np.fft.fft(taps, self.SUBCARRIER_COUNT, axis=0) for taps in (column_taps, direct_taps)
        )
        return np.tile(columns, self.SIDE), direct

    def compute_coupled_reflections(self, pattern):
        """Return the reflections, [4096], when each capacitance is a mean over its neighbours."""
        offsets = np.arange(1 - self.SIDE, self.SIDE) * self.PITCH_WAVELENGTHS
        weights = 100.0 ** -np.hypot(*np.meshgrid(offsets, offsets))
        capacitances_f = self.CAPACITANCES_F[pattern].reshape(self.SIDE, -1)
        weighted, total = (
            fftconvolve(weights, x, "valid") for x in (capacitances_f, np.ones_like(capacitances_f))
        )
        return self._compute_reflections(weighted / total).ravel()

    def solve_by_power_iteration(self, cascade, direct):
        """Return the organiser's pattern, given the true channel in place of its estimate.

        Each column has one state. A power iteration with projection to signs starts from the best
        Hadamard pilot, and the best of its 20 iterates is the result.
        """
        columns = cascade.reshape(len(cascade), -1, self.SIDE).sum(axis=1)
        matrix = np.column_stack(
            [
                direct + self.states.mean() * columns.sum(axis=1),
                columns * (self.states[0] - self.states[1]) / 2,
            ]
        )

        def select_best(signs):
            return signs[:, compute_rates(matrix, signs, 0 * direct, self.NOISE_POWER).argmax()]

        iterates = [select_best(np.vstack([np.ones(self.SIDE), hadamard(self.SIDE)]))]
        for _ in range(20):
            product = matrix.conj().T @ (matrix @ iterates[-1])
            iterates.append(np.where((product * product[0].conj()).real >= 0, 1.0, -1.0))
        return np.tile(select_best(np.transpose(iterates))[1:] < 0, self.SIDE).astype(int)

    def _make_paths(self, azimuths_rad, lengths_m):
        """Return each path's gain at each column, and the lengths. Path 0 is the line of sight."""
        rice_factor = 10 ** (1.3 - 0.003 * lengths_m[0])
        shares = self._rng.random(len(lengths_m) - 1)
        powers = np.append(rice_factor, shares / shares.sum()) / (1 + rice_factor)
        powers *= 10 ** (-3.018 - 2.6 * np.log10(lengths_m[0]))
        cycles = np.outer(np.sin(azimuths_rad), np.arange(self.SIDE) * self.PITCH_WAVELENGTHS)
        amplitudes = np.sqrt(powers) * np.cos(azimuths_rad)
        return amplitudes[:, None] * np.exp(-2j * np.pi * cycles), lengths_m

    def _sample_pulses(self, lengths_m, first_m):
        """Return each path's carrier phase times its sinc pulse, [taps, *lengths_m.shape]."""
        delays = (lengths_m - first_m) / 3e8 * self.BANDWIDTH_HZ
        pulses = np.sinc(np.subtract.outer(np.arange(self.TAP_COUNT), delays))
        return pulses * np.exp(-2j * np.pi * self.CARRIER_HZ * lengths_m / 3e8)

    def _compute_reflections(self, capacitances_f):
        s = 2j * np.pi * self.CARRIER_HZ
        impedances = 1 / (1 / (2.8e-9 * s) + 1 / (0.8e-9 * s + 1 / (capacitances_f * s) + 1))
        return (impedances - 377) / (impedances + 377)
