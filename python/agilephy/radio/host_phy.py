# SPDX-License-Identifier: GPL-3.0-or-later
"""The PHY on the host: PPDUs to bursts of samples, and received samples to frames."""

from collections import deque
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from agilephy import wifi
from agilephy.radio.interface import Interval, TransmitCommand
from agilephy.wifi.padding import PADDING_AFTER_SAMPLES, PADDING_BEFORE_SAMPLES
from agilephy.wifi.standard import SAMPLE_RATE_HZ, SIFS_S

Samples = NDArray[np.complex64]

_MAX_GAP_SAMPLES = round(1.5 * SIFS_S * SAMPLE_RATE_HZ)  # PPDUs a SIFS apart form one burst.
_TIME_TOLERANCE_S = 1.5 / SAMPLE_RATE_HZ  # Timestamps are rounded to the radio's ticks.
_SCRAMBLER_STATES = 127


class SampleStream(Protocol):
    """The buffers of a radio's sample-rate threads; ``lib/radio/sample_stream.h`` has details."""

    def wait_until(self, time_s: float, timeout_s: float) -> float: ...
    def read_segments(self) -> list[tuple[float, Samples]]: ...
    def queue_burst(self, start_s: float, count: int, waveforms: list[tuple[int, Samples]]) -> None:
        """Queue ``count`` samples: each waveform at its offset, and zeros elsewhere."""

    def pop_late_bursts(self) -> list[Interval]: ...


def modulate_ppdu(command: TransmitCommand, scrambler_state: int) -> Samples:
    """Return the waveform of one PPDU."""
    if isinstance(command.rate, wifi.TxVector):
        return wifi.transmit_ppdu(command.mpdus, command.rate, scrambler_state=scrambler_state)
    return wifi.transmit(command.mpdus[0], command.rate, scrambler_state=scrambler_state)


class HostPhy:
    """A half-duplex PHY on a sample stream. It does not decode the echo of its own bursts."""

    def __init__(self, stream: SampleStream) -> None:
        self._stream = stream
        self._receiver = wifi.Receiver(keep_bad_fcs=True)
        self._scrambler_state = self._decoded_count = 0
        self._own_bursts: deque[Interval] = deque()
        self._origin_s = 0.0  # The time of the receiver's sample 0, had it seen every sample.
        self._is_decoding = False
        self._next_s: float | None = None

    def restart(self) -> None:
        """Start a new stream, so that the gap before it is not an overrun."""
        self._flush_receiver()
        self._next_s = None

    def transmit(self, commands: Sequence[TransmitCommand]) -> None:
        """Queue the PPDUs, as one padded burst for each run of adjacent ones."""
        waveforms: list[tuple[int, Samples]] = []  # Each with its offset in the burst.
        start_s, end = 0.0, 0
        for command in commands:
            offset = round((command.time_s - start_s) * SAMPLE_RATE_HZ)
            if not waveforms or offset > end + _MAX_GAP_SAMPLES:
                self._queue_burst(start_s, end, waveforms)
                offset, waveforms = PADDING_BEFORE_SAMPLES, []
                start_s = command.time_s - offset / SAMPLE_RATE_HZ
            self._scrambler_state = self._scrambler_state % _SCRAMBLER_STATES + 1
            waveforms.append((offset, waveform := modulate_ppdu(command, self._scrambler_state)))
            end = offset + len(waveform)
        self._queue_burst(start_s, end, waveforms)

    def decode(self) -> tuple[list[tuple[wifi.Frame, float]], list[Interval]]:
        """Decode the new samples. Return the frames with their start times, and the gaps."""
        frames, gaps = [], []
        for start_s, samples in self._stream.read_segments():
            if self._next_s is not None and abs(start_s - self._next_s) > _TIME_TOLERANCE_S:
                gaps.append((self._next_s, start_s))
                frames += self._flush_receiver()
            self._next_s = start_s + len(samples) / SAMPLE_RATE_HZ
            frames += self._decode_segment(start_s, samples)
        return frames, gaps

    def _queue_burst(self, start_s: float, end: int, waveforms: list[tuple[int, Samples]]) -> None:
        if not waveforms:
            return
        count = end + PADDING_AFTER_SAMPLES
        self._stream.queue_burst(start_s, count, waveforms)
        self._own_bursts.append((start_s, start_s + count / SAMPLE_RATE_HZ))

    def _decode_segment(self, start_s: float, samples: Samples) -> list[tuple[wifi.Frame, float]]:
        frames, index = [], 0
        while self._own_bursts:
            first, end = (round((t - start_s) * SAMPLE_RATE_HZ) for t in self._own_bursts[0])
            if first >= len(samples):
                break
            if end > index:
                frames += self._decode_samples(start_s, samples, index, first)
                frames += self._flush_receiver()
                index = end
            if end > len(samples):
                break
            self._own_bursts.popleft()
        return frames + self._decode_samples(start_s, samples, index, len(samples))

    def _decode_samples(
        self, start_s: float, samples: Samples, first: int, end: int
    ) -> list[tuple[wifi.Frame, float]]:
        if first >= end:
            return []
        self._origin_s = start_s + (first - self._decoded_count) / SAMPLE_RATE_HZ
        self._decoded_count += end - first
        self._is_decoding = True
        return self._add_times(self._receiver.process(samples[first:end]))

    def _flush_receiver(self) -> list[tuple[wifi.Frame, float]]:
        was_decoding, self._is_decoding = self._is_decoding, False
        return self._add_times(self._receiver.flush()) if was_decoding else []

    def _add_times(self, frames: list[wifi.Frame]) -> list[tuple[wifi.Frame, float]]:
        return [(frame, self._origin_s + frame.start_sample / SAMPLE_RATE_HZ) for frame in frames]
