# SPDX-License-Identifier: GPL-3.0-or-later
"""The sample level: the PHY's transmitter and receiver, with all sources added in the channel."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agilephy import wifi
from agilephy.air.band import get_path_index
from agilephy.link.events import Transmit
from agilephy.link.sim.medium import Medium, Transmission
from agilephy.link.sim.radio import Arrival
from agilephy.radio.host_phy import modulate_ppdu
from agilephy.util.target import Target
from agilephy.wifi.standard import SAMPLE_RATE_HZ

Samples = NDArray[np.complex64]

_MARGIN_SAMPLES = 240  # Noise before and after each burst, for the receiver's detector.
# PPDUs with shorter gaps are received together, up to a duration that bounds the memory.
_BURST_GAP_S = 100e-6
_MAX_BURST_S = 4e-3
_START_TOLERANCE_S = 4e-6  # Of a decoded frame's start time: more than the longest echo.
_SCRAMBLER_STATES = 127  # The nonzero states of the 7-bit scrambler.


class SamplePhy:
    """Runs the transmitters and the receiver of ``target`` for ``node``. Skips idle time."""

    def __init__(self, medium: Medium, node: int, target: Target) -> None:
        self._medium, self._node = medium, node
        self._modulate: Callable[[Transmit, int], Any] = modulate_ppdu
        self._receiver: Any
        if target.is_host:
            self._receiver = wifi.Receiver(keep_bad_fcs=True)
        else:
            from agilephy.offload import wifi as cores

            self._modulate = _modulate_in_core
            self._receiver = cores.Receiver(target=str(target), keep_bad_fcs=True)
        self._total_samples = self._frame_count = 0

    def receive_ppdus(self, ppdus: Sequence[Transmission]) -> list[Arrival]:
        """Return the frames decoded from ``ppdus``, which are complete and on one channel."""
        return [arrival for burst in _split_bursts(ppdus) for arrival in self._receive_burst(burst)]

    def render_samples(self, channel_index: int, time_s: float, sample_count: int) -> Samples:
        """Return what the node receives on a channel from the recent ``time_s`` on."""
        medium, air, node = self._medium, self._medium.air, self._node
        end_s = time_s + sample_count / SAMPLE_RATE_HZ
        peer, gains = node ^ 1, medium.topology.gains[node]
        signals = {peer: np.zeros(sample_count, np.complex64)}  # By sender.
        is_peer_active = False
        for ppdu in medium.list_active(channel_index, time_s, end_s):
            if ppdu.node != node:
                if ppdu.node not in signals:
                    signals[ppdu.node] = np.zeros(sample_count, np.complex64)
                self._add_waveform(signals[ppdu.node], time_s, ppdu, gains[ppdu.node] ** 0.5)
                is_peer_active |= ppdu.node == peer
        peer_signal = signals.pop(peer)
        jamming = medium.list_jamming(node, channel_index, time_s, end_s)
        interference = np.zeros(sample_count, np.complex64) if signals or jamming else None
        if interference is not None:
            for sender, signal in signals.items():
                path = get_path_index(node, sender)
                interference += air.fade_samples(channel_index, time_s, signal, path)
            for first_s, last_s, power in jamming:
                start, stop = (round((t - time_s) * SAMPLE_RATE_HZ) for t in (first_s, last_s))
                air.add_noise(interference[start:stop], power)
        is_forward, path = bool(node % 2) and is_peer_active, get_path_index(node, peer)
        return air.propagate_samples(
            channel_index, time_s, peer_signal, is_forward, path, interference
        )

    def _add_waveform(
        self, signal: Samples, time_s: float, ppdu: Transmission, amplitude: float
    ) -> None:
        if ppdu.waveform is None:
            self._frame_count += 1
            ppdu.waveform = self._modulate(ppdu.command, self._frame_count % _SCRAMBLER_STATES + 1)
        offset = round((ppdu.start_s - time_s) * SAMPLE_RATE_HZ)
        waveform = ppdu.waveform[max(-offset, 0) : len(signal) - offset]
        if amplitude != 1:
            waveform = waveform * np.float32(amplitude)
        signal[max(offset, 0) :][: len(waveform)] += waveform

    def _receive_burst(self, burst: list[Transmission]) -> list[Arrival]:
        time_s = max(burst[0].start_s - _MARGIN_SAMPLES / SAMPLE_RATE_HZ, 0)
        end_s = max(ppdu.end_s for ppdu in burst)
        sample_count = round((end_s - time_s) * SAMPLE_RATE_HZ) + _MARGIN_SAMPLES
        received = self.render_samples(burst[0].channel_index, time_s, sample_count)
        frames = self._receiver.process(received) + self._receiver.flush()
        first_sample, self._total_samples = self._total_samples, self._total_samples + sample_count
        arrivals = [
            (frame, time_s + (frame.start_sample - first_sample) / SAMPLE_RATE_HZ)
            for frame in frames
        ]
        # The samples may include other PPDUs, which belong to an earlier or a later call.
        return [
            (frame, start_s)
            for frame, start_s in arrivals
            if any(abs(start_s - ppdu.start_s) < _START_TOLERANCE_S for ppdu in burst)
        ]


def _modulate_in_core(command: Transmit, scrambler_state: int) -> Samples:
    """Return a PPDU from the transmitter core, or another link's LDPC PPDU from the host."""
    from agilephy.offload import wifi as cores

    if not isinstance(command.rate, wifi.TxVector):
        return cores.transmit(command.psdu, command.rate, scrambler_state=scrambler_state)
    if command.rate.coding == "bcc":
        return cores.transmit_ppdu(command.mpdus, command.rate, scrambler_state=scrambler_state)
    return modulate_ppdu(command, scrambler_state)


def _split_bursts(ppdus: Sequence[Transmission]) -> Iterator[list[Transmission]]:
    burst: list[Transmission] = []
    end_s = 0.0
    for ppdu in sorted(ppdus, key=attrgetter("start_s")):
        if burst and (
            ppdu.start_s > end_s + _BURST_GAP_S or ppdu.end_s > burst[0].start_s + _MAX_BURST_S
        ):
            yield burst
            burst = []
        burst.append(ppdu)
        end_s = max(end_s, ppdu.end_s)
    yield burst
