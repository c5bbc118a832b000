# SPDX-License-Identifier: GPL-3.0-or-later
"""A random multipath channel through the cells of a surface."""

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.geometry import Direction, Location
from agilephy.ris.surface import Surface
from agilephy.wifi.standard import FFT_SIZE, SAMPLE_RATE_HZ, SUBCARRIERS

PATH_COUNT = 64
MAX_DELAY_SPREAD_NS = 150
MAX_DELAY_SPREADS = 5  # The profile's length. It keeps all paths within 802.11's guard interval.
MAX_RICE_FACTOR_DB = 100
DEFAULT_RICE_FACTOR_DB = -10  # An obstructed line of sight.
MAX_CELLS = 1 << 16

_DFT_MATRIX = np.exp(-2j * np.pi / FFT_SIZE * np.outer(SUBCARRIERS, np.arange(FFT_SIZE)))


class Multipath:
    """Scattered paths between a surface and its receiver, beside the line of sight.

    They leave in random directions, and have an exponential power delay profile. The mean total
    power through a cell equals that of the line of sight alone.

    Args:
        delay_spread_ns: The time constant of the profile. 0 leaves only the line of sight.
        rice_factor_db: The power of the line of sight over that of the scattered paths.
    """

    def __init__(
        self,
        delay_spread_ns: float = 0,
        rice_factor_db: float = DEFAULT_RICE_FACTOR_DB,
        seed: int | None = None,
    ) -> None:
        if not 0 <= delay_spread_ns <= MAX_DELAY_SPREAD_NS:
            raise ValueError(
                f"delay_spread_ns must be 0 to {MAX_DELAY_SPREAD_NS}, got {delay_spread_ns}"
            )
        if not abs(rice_factor_db) <= MAX_RICE_FACTOR_DB:
            raise ValueError(
                f"rice_factor_db must be within {MAX_RICE_FACTOR_DB} of 0, got {rice_factor_db}"
            )
        path_count = PATH_COUNT if delay_spread_ns else 0
        quantiles, radii_squared, azimuths, phases = np.random.default_rng(seed).random(
            (4, path_count)
        )
        delays = -np.log1p(quantiles * np.expm1(-MAX_DELAY_SPREADS))
        self._delays_s = np.append(0, delays * delay_spread_ns * 1e-9)
        thetas_deg = np.degrees(np.arcsin(np.sqrt(radii_squared)))
        self._directions = list(map(Direction, thetas_deg.tolist(), (360 * azimuths).tolist()))
        powers = np.append(10 ** (rice_factor_db / 10) * PATH_COUNT, np.ones(path_count))
        self._amplitudes = np.sqrt(powers / powers.sum()) * np.exp(
            2j * np.pi * np.append(0, phases)
        )

    @property
    def is_flat(self) -> bool:
        """Whether the line of sight is the only path."""
        return not self._directions

    def check_surface(self, surface: Surface) -> None:
        """Raise ValueError if ``surface`` is too large."""
        if not self.is_flat and surface.n_cells > MAX_CELLS:
            raise ValueError(
                f"with delay_spread_ns, a surface has at most {MAX_CELLS} cells, "
                f"got {surface.n_cells}"
            )

    def compute_taps(
        self, surface: Surface, receiver: Location, source: Location, offset_hz: float = 0
    ) -> NDArray[np.complex128]:
        """Return the impulse response through each cell at 20 MS/s, complex128 [taps, cells].

        Dead cells are included. ``offset_hz`` shifts the carrier, which rotates each path by its
        delay; the same paths thus give every channel of a band its own response.
        """
        self.check_surface(surface)
        tap_indices = np.rint(self._delays_s * SAMPLE_RATE_HZ).astype(int)
        gains = self._amplitudes * np.exp(-2j * np.pi * offset_hz * self._delays_s)
        taps = np.zeros((tap_indices.max() + 1, surface.n_cells), complex)
        for index, gain, end in zip(tap_indices, gains, (receiver, *self._directions), strict=True):
            taps[index] += gain * surface.compute_cell_gains(end)
        return taps * surface.compute_cell_gains(source)


def compute_frequency_response(taps: NDArray) -> NDArray[np.complex128]:
    """Return the gains on the subcarriers of `wifi.Frame.csi`, [52, ...], of taps, [taps, ...]."""
    return _DFT_MATRIX[:, : len(taps)] @ taps


def split_cascade(surface: Surface, taps: NDArray) -> tuple[NDArray, NDArray]:
    """Return the ``cascade`` and the dead cells' term of ``direct`` for `solve_wideband`."""
    gains = compute_frequency_response(taps)
    return gains * surface.switchable_mask, gains @ surface.stuck_reflections
