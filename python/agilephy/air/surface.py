# SPDX-License-Identifier: GPL-3.0-or-later
"""The simulated RIS: the direct and the reflected path over time, and what steers the pattern."""

import cmath
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy import wifi
from agilephy.air.reflected_path import ReflectedPath
from agilephy.air.surface_config import SurfaceConfig
from agilephy.ris.blind_search.controller import BurstMeasurement
from agilephy.ris.blind_search.csi import compute_mean_power
from agilephy.ris.blind_search.evaluation import simulate_csi
from agilephy.ris.geometry import Location, parse_location
from agilephy.ris.multipath import (
    Multipath,
    compute_frequency_response,
)
from agilephy.ris.solvers.exact import Pattern
from agilephy.wifi.standard import FRAME_POWER

# The channel of a moving receiver is recomputed at this interval, rather than for every burst.
POSITION_UPDATE_INTERVAL_S = 5e-3
# The frame level's measurements: a short frame's power, and CSI if L-SIG can be decoded.
MEASUREMENT_SAMPLES = 1000
MIN_CSI_SNR = 1.0
L_LTF_SYMBOLS = 2


class SurfaceController(Protocol):
    """Selects a surface's patterns from a receiver's measurements."""

    @property
    def pattern(self) -> Pattern:
        """The pattern to apply once `is_ready` is true."""

    def is_ready(self, time_s: float) -> bool:
        """Return whether `pattern` is in effect at ``time_s`` and has yet to be measured."""

    def add_measurement(self, burst: BurstMeasurement) -> None:
        """Take the measurement of a forward burst without interference."""


class SimulatedSurface:
    """The time-varying response of a scenario's direct and reflected paths, on each channel.

    ``channel`` is a channel's number. ``get_snrs`` returns its SNR on each subcarrier at unit gain,
    [52], which only the oracle uses.

    Attributes:
        controller: Selects the patterns. The simulator attaches one for ``steering = "search"``.
        pattern: The pattern that was applied to the latest burst, int64 [cells].
        latest_gain: The RMS amplitude gain over the subcarriers of the latest burst.
    """

    def __init__(self, config: SurfaceConfig, seed: int | None = None) -> None:
        self._config, self._surface = config, config.build_surface()
        self._source, self._receiver = map(parse_location, (config.transmitter, config.receiver))
        self._rng = np.random.default_rng(seed)
        self._direct_phasor = cmath.exp(2j * cmath.pi * self._rng.random())
        self._multipath = Multipath(config.delay_spread_ns, config.rice_factor_db, seed)
        self._nominal_path = ReflectedPath(
            self._surface, self._source, self._receiver, self._multipath
        )
        self._nominal_path.normalize_peak(config.peak_db)
        self._paths: dict[int, ReflectedPath] = {}
        self._optimal_patterns: dict[int, tuple[Location, complex, Pattern]] = {}
        self._motion_fraction = 0.0
        self._is_blocked: bool | None = None
        self._uses_optimal_pattern = config.steering == "exact"
        self.controller: SurfaceController | None = None
        self.pattern: Pattern = np.zeros(self._surface.n_cells, np.int64)
        self.latest_gain = 1.0

    def set_pattern(self, pattern: ArrayLike | bytes) -> None:
        """Apply a pattern, and disable the scenario's ``steering``."""
        cells = self._nominal_path.parse_pattern(pattern)
        self.controller, self._uses_optimal_pattern, self.pattern = None, False, cells

    def set_blocked(self, is_blocked: bool | None) -> None:
        """Block or restore the direct path. None returns to ``blocked_at_s``. Thread-safe."""
        self._is_blocked = is_blocked

    def filter_samples(
        self, channel: int, time_s: float, samples: NDArray, get_snrs: Callable[[], NDArray]
    ) -> NDArray[np.complex64]:
        """Return a burst that starts at ``time_s`` after the surface, complex64 [n]."""
        taps = self._update_response(channel, time_s, get_snrs)[0].astype(np.complex64)
        filtered = samples * taps[0]
        for delay, tap in enumerate(taps[1:], 1):
            filtered[delay:] += samples[:-delay] * tap
        return filtered

    def compute_response(
        self, channel: int, time_s: float, get_snrs: Callable[[], NDArray]
    ) -> NDArray[np.complex128]:
        """Return each subcarrier's gain for a burst that starts at ``time_s``, complex128 [52]."""
        return self._update_response(channel, time_s, get_snrs)[1]

    def measure_samples(
        self,
        channel: int,
        time_s: float,
        transmitted: NDArray,
        received: NDArray,
        noise_power: float,
    ) -> None:
        """Give the controller a burst's energy, and its CSI from the 802.11 receiver."""

        def get_csi() -> NDArray | None:
            frames = wifi.receive(received, keep_bad_fcs=True, keep_undecoded=True)
            return frames[0].csi if frames else None

        if controller := self.controller:  # Read once: `set_pattern` may run in another thread.
            energy = np.vdot(received, received).real - noise_power * FRAME_POWER * len(received)
            power = float(energy / np.vdot(transmitted, transmitted).real)
            controller.add_measurement(
                BurstMeasurement(time_s, channel, power, noise_power, len(received), get_csi)
            )

    def measure_response(
        self, channel: int, time_s: float, response: NDArray, noise_power: float
    ) -> None:
        """As `measure_samples`, with modelled errors on the total ``response``, complex [52]."""
        power = compute_mean_power(response)

        def get_csi() -> NDArray | None:
            if power < MIN_CSI_SNR * noise_power:
                return None
            return simulate_csi(response, noise_power / L_LTF_SYMBOLS, self._rng)

        if controller := self.controller:
            burst = BurstMeasurement(
                time_s, channel, power, noise_power, MEASUREMENT_SAMPLES, get_csi
            )
            measured_power = self._rng.normal(power, burst.power_std)
            controller.add_measurement(replace(burst, signal_power=measured_power))

    def _update_response(
        self, channel: int, time_s: float, get_snrs: Callable[[], NDArray]
    ) -> tuple[NDArray, NDArray]:
        """Apply the pattern for ``time_s``. Return the taps and the subcarriers' gains."""
        config, controller, is_blocked = self._config, self.controller, self._is_blocked
        if config.moves_to:
            self._update_position(time_s, config.moves_to)
        path = self._get_path(channel)
        is_blocked = time_s >= config.blocked_at_s if is_blocked is None else is_blocked
        direct_gain = 10 ** (is_blocked * config.direct_db / 20) * self._direct_phasor
        if self._uses_optimal_pattern:
            self.pattern = self._get_optimal_pattern(channel, direct_gain, get_snrs)
        elif controller and controller.is_ready(time_s):
            self.pattern = controller.pattern
        taps = path.compute_taps(self.pattern, direct_gain)
        response = compute_frequency_response(taps)
        self.latest_gain = compute_mean_power(response) ** 0.5
        return taps, response

    def _get_path(self, channel: int) -> ReflectedPath:
        if channel not in self._paths:
            surface = self._config.build_channel_surface(channel)
            offset_hz = surface.frequency_hz - self._surface.frequency_hz
            path = ReflectedPath(surface, self._source, self._receiver, self._multipath, offset_hz)
            path.scale = self._nominal_path.scale
            self._paths[channel] = path
        self._paths[channel].move_receiver(self._receiver)
        return self._paths[channel]

    def _get_optimal_pattern(
        self, channel: int, direct_gain: complex, get_snrs: Callable[[], NDArray]
    ) -> Pattern:
        receiver, previous_gain, pattern = self._optimal_patterns.get(channel, (None, None, None))
        if pattern is None or (receiver, previous_gain) != (self._receiver, direct_gain):
            initial = pattern if previous_gain == direct_gain else None
            pattern = self._paths[channel].compute_optimal_pattern(direct_gain, get_snrs(), initial)
            self._optimal_patterns[channel] = self._receiver, direct_gain, pattern
        return pattern

    def _update_position(self, time_s: float, destination: tuple[float, ...]) -> None:
        update_s = time_s // POSITION_UPDATE_INTERVAL_S * POSITION_UPDATE_INTERVAL_S
        fraction = float(np.interp(update_s, self._config.move_s, (0, 1)))
        if fraction != self._motion_fraction:
            self._motion_fraction = fraction
            location = np.dot([1 - fraction, fraction], [self._config.receiver, destination])
            self._receiver = parse_location(location)
