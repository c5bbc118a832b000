# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's ports that show a simulated antenna: spectrum, symbols and power."""

import threading

import numpy as np
import pmt
from numpy.typing import NDArray

from agilephy import link, wifi
from agilephy.air.surface import SimulatedSurface
from agilephy.link.counters import REPORT_INTERVAL_S
from agilephy.link.sim.phy.sample_level import SamplePhy
from agilephy.link.sim.simulation import POWER_WINDOW_S
from agilephy.ris.blind_search.controller import BurstMeasurement
from agilephy.ris.solvers.exact import Pattern
from agilephy.wifi.standard import SAMPLE_RATE_HZ

from ..pdus import make_dict, make_float_pdu
from .ports import TransceiverPorts

SPECTRUM_BINS = 32  # For each channel.
SPECTRUM_SAMPLES = 512 * SPECTRUM_BINS  # 0.8 ms.
MAX_SYMBOLS = 2048

_MARGIN_S = 12e-6  # Noise before and after a PPDU, for the receiver's detector.
# One noisy reading, from a weak channel, can hide a line of sight from the search. A random pattern
# of 256 cells has a gain of about 4e-3.
_MAX_GAIN_STD, _MAX_RELATIVE_STD, _AVERAGING_TIMEOUT_S = 4e-4, 0.05, 0.05
_WINDOW = np.hanning(SPECTRUM_BINS + 2)[1:-1].astype(np.float32)


class ReceiverProbe:
    """Publishes what one node of a simulation receives, on the ports that are connected.

    Args:
        surface_lock: Held by whoever replaces the surface's controller from another thread.
    """

    def __init__(
        self,
        simulation: link.Simulation,
        node: int,
        ports: TransceiverPorts,
        surface_lock: threading.Lock,
    ) -> None:
        self._simulation, self._node, self._ports = simulation, node, ports
        self._surface_lock, self._due_s = surface_lock, REPORT_INTERVAL_S
        phy = simulation.links[node // 2].phys[node % 2]
        assert isinstance(phy, SamplePhy)
        self._phy = phy

    def publish_if_due(self) -> None:
        """Publish once in every `REPORT_INTERVAL_S`. Call it between the simulation's steps."""
        time_s = self._simulation.time_s
        if time_s < self._due_s:
            return
        self._due_s += REPORT_INTERVAL_S
        if self._ports.outputs["spectrum"].is_connected:
            self._publish_spectrum(time_s)
        if self._ports.outputs["symbols"].is_connected:
            self._publish_symbols(time_s)

    def _publish_spectrum(self, time_s: float) -> None:
        numbers = self._simulation.scenario.numbers
        start_s, sorted_numbers = time_s - SPECTRUM_SAMPLES / SAMPLE_RATE_HZ, sorted(numbers)
        spectra_db = [
            compute_spectrum_db(self._render(numbers.index(number), start_s, SPECTRUM_SAMPLES))
            for number in sorted_numbers
        ]
        channels = pmt.init_s32vector(len(numbers), sorted_numbers)
        metadata = {"time_s": time_s, "channels": channels}
        values = np.concatenate(spectra_db).tolist()
        self._ports.outputs["spectrum"].publish(make_float_pdu(values, metadata))

    def _publish_symbols(self, time_s: float) -> None:
        """Receive the peer's longest recent PPDU again, with its own noise."""
        medium, numbers = self._simulation.medium, self._simulation.scenario.numbers
        ppdus = [
            ppdu
            for index in range(len(numbers))
            for ppdu in medium.list_ended(index, time_s - POWER_WINDOW_S, time_s - _MARGIN_S)
            if ppdu.node == self._node ^ 1
        ]
        if not ppdus:
            return
        ppdu = max(ppdus, key=lambda ppdu: ppdu.end_s - ppdu.start_s)
        sample_count = round((ppdu.end_s - ppdu.start_s + 2 * _MARGIN_S) * SAMPLE_RATE_HZ)
        samples = self._render(ppdu.channel_index, ppdu.start_s - _MARGIN_S, sample_count)
        frames = wifi.receive(samples, keep_bad_fcs=True, keep_symbols=True)
        if frames and frames[0].symbols is not None:
            points = frames[0].symbols[:MAX_SYMBOLS].tolist()
            metadata = make_dict({"time_s": ppdu.start_s, "channel": numbers[ppdu.channel_index]})
            vector = pmt.init_c32vector(len(points), points)
            self._ports.outputs["symbols"].publish(pmt.cons(metadata, vector))

    def _render(self, channel_index: int, start_s: float, sample_count: int) -> NDArray:
        """Return past samples, which the surface's controller must not measure a second time."""
        if not (surface := self._simulation.air.surface):
            return self._phy.render_samples(channel_index, start_s, sample_count)
        with self._surface_lock:
            controller, surface.controller = surface.controller, None
            samples = self._phy.render_samples(channel_index, start_s, sample_count)
            surface.controller = controller
        return samples


class PowerReporter:
    """A `SurfaceController` that keeps the surface's pattern, and publishes one reading of it.

    The reading is the gain of the path: the bursts' energy over that of their channel without the
    surface or a blockage, so that the readings of different channels are comparable.

    Args:
        due_s: The earliest start of a measured burst.
    """

    def __init__(
        self,
        simulation: link.Simulation,
        surface: SimulatedSurface,
        ports: TransceiverPorts,
        due_s: float,
    ) -> None:
        self._simulation, self._surface, self._ports = simulation, surface, ports
        self._due_s, self._weighted_sum, self._total_weight = due_s, 0.0, 0.0

    @property
    def pattern(self) -> Pattern:
        """The surface's own pattern."""
        return self._surface.pattern

    def is_ready(self, time_s: float) -> bool:
        """Return False: there is never a pattern to apply."""
        return False

    def add_measurement(self, burst: BurstMeasurement) -> None:
        """Average the bursts from ``due_s`` on, weighted by precision, until that suffices."""
        if burst.time_s < self._due_s:
            return
        channel_index = self._simulation.scenario.numbers.index(burst.channel)
        period = self._simulation.air.get_period(channel_index, burst.time_s)
        reference_power = float(period.compute_power_gains(burst.time_s).mean())
        weight = (reference_power / burst.power_std) ** 2
        self._weighted_sum += weight * burst.signal_power / reference_power
        self._total_weight += weight
        gain = max(self._weighted_sum / self._total_weight, 0)
        is_precise = self._total_weight**-0.5 <= max(_MAX_GAIN_STD, _MAX_RELATIVE_STD * gain)
        if is_precise or burst.time_s > self._due_s + _AVERAGING_TIMEOUT_S:
            self._due_s = np.inf
            self._ports.outputs["power"].publish(float(gain))


def compute_spectrum_db(samples: NDArray[np.complex64]) -> NDArray[np.float64]:
    """Return the mean periodogram, [`SPECTRUM_BINS`], by frequency, in dBFS per 20 MHz."""
    spectra = np.fft.fft(samples.reshape(-1, SPECTRUM_BINS) * _WINDOW)
    powers = np.mean(spectra.real**2 + spectra.imag**2, axis=0) / np.sum(_WINDOW**2)
    return 10 * np.log10(np.fft.fftshift(powers))
