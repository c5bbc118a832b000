# SPDX-License-Identifier: GPL-3.0-or-later
"""The channel model: fading, carrier offset, interference and AWGN for each scenario channel."""

import bisect
import random
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from agilephy.air import _kernels_air
from agilephy.air.fading import Fading, RecordedFading
from agilephy.air.scenario import ChannelConditions, Scenario
from agilephy.air.surface import MEASUREMENT_SAMPLES, SimulatedSurface
from agilephy.air.traces import Trace
from agilephy.wifi.standard import FRAME_POWER, SAMPLE_RATE_HZ

UNITY_GAIN_SNR_DB = 35
"""The SNR of a channel with unit gain. A lower SNR reduces the signal, a higher one the noise."""

# The interferers' on/off sequence repeats after this many bursts. Prime, so it aligns with no slot.
INTERFERER_SEQUENCE_LENGTH = 65_521
# Each channel reads that sequence at its own offset, which decorrelates the channels.
_INTERFERER_CHANNEL_STRIDE = 1009
# The paths that sixteen links use at a time. It bounds the memory of a long run.
_FADING_CACHE_SIZE = 1024
_TRACED_PERIOD_CACHE_SIZE = 1024


class ChannelPeriod:
    """The state of one channel between two of its events.

    Attributes:
        signal_power, noise_power, interference_power: Linear, relative to the transmitted power.
    """

    def __init__(
        self, start_s: float, conditions: ChannelConditions, seed: tuple[int, ...]
    ) -> None:
        self.start_s, self.conditions, self.seed = start_s, conditions, seed
        self.signal_power = 10 ** (min(conditions.snr_db - UNITY_GAIN_SNR_DB, 0) / 10)
        self.noise_power = self.signal_power / 10 ** (conditions.snr_db / 10)
        self.interference_power = self.signal_power * 10 ** (conditions.interferer_db / 10)

    @property
    def fading(self) -> Fading:
        """The first link's fading process for the current ``seed``."""
        return self.get_fading(0)

    def get_fading(self, path: int) -> Fading:
        """Return the fading of a path, as `get_path_index` numbers them. Paths are independent."""
        return _make_fading(self, (*self.seed, path) if path else self.seed)

    def compute_power_gains(self, time_s: float, path: int = 0) -> NDArray[np.float32]:
        """Return the power gain of each subcarrier without the surface, float32 [52]."""
        return np.abs(self.get_fading(path).compute_response(time_s)) ** 2 * self.signal_power

    def compute_snrs(self, time_s: float) -> NDArray[np.float32]:
        """Return the linear SNR of each subcarrier without the surface, float32 [52]."""
        return self.compute_power_gains(time_s) / self.noise_power


@lru_cache(maxsize=_FADING_CACHE_SIZE)
def _make_fading(period: ChannelPeriod, seed: tuple[int, ...]) -> Fading:
    return Fading(period.conditions, seed)


class _TracedPeriod(ChannelPeriod):
    """A ``base`` period, with the conditions and any frequency response of a trace's row."""

    def __init__(
        self,
        base: ChannelPeriod,
        changes: dict[str, float],
        response: NDArray[np.complex64] | None,
    ) -> None:
        super().__init__(base.start_s, base.conditions.model_copy(update=changes), base.seed)
        self._base, self._response = base, response

    def get_fading(self, path: int) -> Fading:
        return self._base.get_fading(path) if self._response is None else self._recorded_fading

    @cached_property
    def _recorded_fading(self) -> Fading:
        assert self._response is not None
        return RecordedFading(self._response, self.conditions.cfo_hz)


@lru_cache(maxsize=_TRACED_PERIOD_CACHE_SIZE)
def _make_traced_period(
    base: ChannelPeriod, trace: Trace, snr_db: float, busy: float | None, response_row: int
) -> ChannelPeriod:
    """Equal rows give the same object, by which the oracle caches its results."""
    changes = {"snr_db": snr_db}
    if busy is not None and "busy" not in base.conditions.model_fields_set:
        changes["busy"] = busy
    response = None if trace.responses is None else trace.responses[response_row]
    return _TracedPeriod(base, changes, response)


class Air:
    """Reciprocal channels with multipath, Doppler, a carrier offset, an interferer and AWGN.

    ``channel_index`` is a channel's index in the scenario. Fading and interference depend only on
    the seed and the time, so every policy is evaluated on the same realisation.

    Attributes:
        surface: The scenario's RIS, or None. It affects only the first link's path, 0.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._noise_rng = random.Random(scenario.seed)
        self._interferer_sequence = (
            np.random.default_rng(scenario.seed).random(INTERFERER_SEQUENCE_LENGTH).tolist()
        )
        self._periods = [
            [ChannelPeriod(0, channel, (scenario.seed, channel.number))]
            for channel in scenario.channel
        ]
        for event in sorted(scenario.event, key=lambda event: event.at_s):
            periods = self._periods[scenario.numbers.index(event.channel)]
            changes = event.model_dump(exclude_unset=True, exclude={"at_s", "channel"})
            conditions = periods[-1].conditions.model_copy(update=changes)
            periods.append(ChannelPeriod(event.at_s, conditions, (scenario.seed, event.channel)))
        self._start_times_s = [[period.start_s for period in periods] for periods in self._periods]
        self._traces = [channel.load_trace() for channel in scenario.channel]
        self._numbers = scenario.numbers
        self.surface = (
            SimulatedSurface(scenario.surface, scenario.seed) if scenario.surface else None
        )

    def get_period(self, channel_index: int, time_s: float) -> ChannelPeriod:
        """Return a channel's state at ``time_s``, which must not be negative.

        A trace applies until an event sets the channel's ``snr_db``.
        """
        period_index = bisect.bisect(self._start_times_s[channel_index], time_s) - 1
        period, trace = self._periods[channel_index][period_index], self._traces[channel_index]
        if trace is None or "snr_db" in period.conditions.model_fields_set:
            return period
        row = trace.find_row(time_s)
        busy = None if trace.busy is None else trace.busy.item(row)
        response_row = 0 if trace.responses is None else row
        return _make_traced_period(period, trace, trace.snrs_db.item(row), busy, response_row)

    def find_interference_intervals(
        self, channel_index: int, start_s: float, end_s: float
    ) -> Iterator[tuple[float, float]]:
        """Yield the intervals within ``start_s`` to ``end_s`` in which the interferer transmits."""
        conditions = self.get_period(channel_index, start_s).conditions
        if not conditions.busy:
            return
        burst_s = conditions.interferer_ms / 1e3
        sequence, offset = self._interferer_sequence, _INTERFERER_CHANNEL_STRIDE * channel_index
        phase = sequence[channel_index]
        for index in range(int(start_s / burst_s + phase), int(end_s / burst_s + phase) + 1):
            if sequence[(index + offset) % INTERFERER_SEQUENCE_LENGTH] < conditions.busy:
                burst_start_s = (index - phase) * burst_s
                yield max(burst_start_s, start_s), min(burst_start_s + burst_s, end_s)

    def fade_samples(
        self, channel_index: int, time_s: float, burst: NDArray[np.complex64], path: int = 0
    ) -> NDArray[np.complex64]:
        """Return a burst that starts at ``time_s`` after ``path``, complex64 [n], without noise."""
        period = self.get_period(channel_index, time_s)
        received = period.get_fading(path).filter_samples(burst, time_s, period.signal_power**0.5)
        if self.surface and not path:
            number, get_snrs = self._numbers[channel_index], partial(period.compute_snrs, time_s)
            received = self.surface.filter_samples(number, time_s, received, get_snrs)
        return received

    def propagate_samples(
        self,
        channel_index: int,
        time_s: float,
        burst: NDArray[np.complex64],
        is_forward: bool = True,
        path: int = 0,
        interference: NDArray[np.complex64] | None = None,
    ) -> NDArray[np.complex64]:
        """Return `fade_samples` plus noise, the channel's interferer and ``interference``.

        ``is_forward`` is the direction from leader to follower. Only forward bursts without
        interference are measured for the surface's controller.
        """
        period, surface = self.get_period(channel_index, time_s), self.surface
        received = self.fade_samples(channel_index, time_s, burst, path)
        self.add_noise(received, period.noise_power)
        end_s = time_s + len(burst) / SAMPLE_RATE_HZ
        intervals_s = list(self.find_interference_intervals(channel_index, time_s, end_s))
        for interval_s in intervals_s:
            start, stop = (round((edge_s - time_s) * SAMPLE_RATE_HZ) for edge_s in interval_s)
            self.add_noise(received[start:stop], period.interference_power)
        if interference is not None:
            received += interference
        elif surface and is_forward and not path and not intervals_s:
            number = self._numbers[channel_index]
            surface.measure_samples(number, time_s, burst, received, period.noise_power)
        return received

    def compute_subcarrier_gains(
        self, channel_index: int, time_s: float, is_forward: bool = False, path: int = 0
    ) -> NDArray[np.float32]:
        """Return each subcarrier's power gain, float32 [52], for the frame level."""
        period = self.get_period(channel_index, time_s)
        if path or not self.surface:
            return period.compute_power_gains(time_s, path)
        number, get_snrs = self._numbers[channel_index], partial(period.compute_snrs, time_s)
        response = self.surface.compute_response(number, time_s, get_snrs)
        response *= period.get_fading(path).compute_response(time_s) * period.signal_power**0.5
        end_s = time_s + MEASUREMENT_SAMPLES / SAMPLE_RATE_HZ
        if is_forward and not any(self.find_interference_intervals(channel_index, time_s, end_s)):
            self.surface.measure_response(number, time_s, response, period.noise_power)
        return np.abs(response).astype(np.float32) ** 2

    def add_noise(self, samples: NDArray[np.complex64], power: float) -> None:
        """Add Gaussian noise of ``power``, relative to the transmitted power, in place."""
        _kernels_air.add_noise(samples, power * FRAME_POWER, self._noise_rng.getrandbits(64))
