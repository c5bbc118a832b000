# SPDX-License-Identifier: GPL-3.0-or-later
"""The channel via an RIS, as a function of its pattern."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris.blind_search.csi import compute_mean_power
from agilephy.ris.geometry import Location
from agilephy.ris.multipath import (
    Multipath,
    compute_frequency_response,
    split_cascade,
)
from agilephy.ris.solvers.exact import Pattern, solve
from agilephy.ris.solvers.wideband import LINEAR_NOISE_POWER, MAX_RESTARTS, WidebandChannel
from agilephy.ris.surface import Surface, check_pattern


class ReflectedPath:
    """The impulse response from a source to a receiver via a surface, on one channel.

    Args:
        offset_hz: As for `Multipath.compute_taps`.

    Attributes:
        scale: The amplitude gain of one cell; initially 1.
    """

    def __init__(
        self,
        surface: Surface,
        source: Location,
        receiver: Location,
        multipath: Multipath,
        offset_hz: float = 0,
    ) -> None:
        self._surface, self._source, self._receiver = surface, source, receiver
        self._multipath, self._offset_hz = multipath, offset_hz
        self._cell_taps = multipath.compute_taps(surface, receiver, source, offset_hz)
        self.scale = 1.0

    def normalize_peak(self, peak_db: float) -> None:
        """Set `scale`, so that the optimal pattern has the mean power gain ``peak_db``."""
        response = compute_frequency_response(self.compute_taps(self.compute_optimal_pattern(0), 0))
        self.scale *= 10 ** (peak_db / 20) / compute_mean_power(response) ** 0.5

    def move_receiver(self, receiver: Location) -> None:
        """Recompute the channel for a new receiver location."""
        if receiver != self._receiver:
            self._receiver = receiver
            self._cell_taps = self._multipath.compute_taps(
                self._surface, receiver, self._source, self._offset_hz
            )

    def parse_pattern(self, pattern: ArrayLike | bytes) -> Pattern:
        """Return a pattern with one state index for each cell, or raise ValueError."""
        cells = np.frombuffer(pattern, np.uint8) if isinstance(pattern, bytes) else pattern
        return check_pattern(cells, self._surface.n_cells, len(self._surface.states))

    def compute_optimal_pattern(
        self, direct_gain: complex, snrs: NDArray | None = None, initial: Pattern | None = None
    ) -> Pattern:
        """Return the best pattern for this path plus ``direct_gain``.

        It maximises the rate if ``snrs``, [52], gives each subcarrier's SNR at unit gain, and
        otherwise the mean power. In multipath, an ``initial`` pattern is only refined.
        """
        surface, direct_gain = self._surface, direct_gain / self.scale
        if self._multipath.is_flat:
            gains = self._cell_taps[0]
            direct_gain += gains @ surface.stuck_reflections
            return solve(gains * surface.switchable_mask, surface.states, direct_gain)
        cascade, stuck_response = split_cascade(surface, self._cell_taps)
        weights = np.ones(len(cascade)) if snrs is None else np.sqrt(snrs) * self.scale
        channel = WidebandChannel.from_arrays(
            weights[:, None] * cascade,
            surface.states,
            weights * (stuck_response + direct_gain),
            LINEAR_NOISE_POWER if snrs is None else 1,
        )
        return channel.solve(initial=initial, max_restarts=MAX_RESTARTS if initial is None else 0)

    def compute_taps(self, pattern: Pattern, direct_gain: complex) -> NDArray[np.complex128]:
        """Return the impulse response of this path plus ``direct_gain``, complex128 [taps]."""
        taps = self.scale * (self._cell_taps @ self._surface.get_reflections(pattern))
        taps[0] += direct_gain
        return taps
