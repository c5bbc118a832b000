# SPDX-License-Identifier: GPL-3.0-or-later
"""The frame level: a link abstraction that draws each MPDU's loss from its effective SINR."""

import math
import random
from collections.abc import Sequence
from functools import lru_cache

from agilephy.air.band import get_path_index
from agilephy.air.channel import ChannelPeriod
from agilephy.link.adaptation.rates import get_rate
from agilephy.link.sim.medium import Interference, Medium, Transmission, find_peak_power
from agilephy.link.sim.phy.link_abstraction import PREAMBLE_MARGIN_DB, PathState
from agilephy.link.sim.radio import Arrival
from agilephy.wifi.standard import FRAME_POWER, PREAMBLE_US, SIGNAL_US

_SNR_ERROR_DB = 0.5  # The standard deviation of the receiver's estimate.
_HEADER_S = 1e-6 * (PREAMBLE_US + SIGNAL_US)
_FRAME_POWER_DBFS = 10 * math.log10(FRAME_POWER)
_MIN_POWER = 1e-30  # Keeps the logarithm finite.
# In cycles of the Doppler shift: the longest PPDU whose fading is taken as constant, and for a
# longer one the interval between evaluations, of which an MPDU has a limited number.
_MAX_STATIC_CYCLES, _STEP_CYCLES, _MAX_STEPS = 0.02, 0.05, 8
# Interference that ends after the preamble leaves this share of its power in the channel estimate.
_ESTIMATE_INTERFERENCE_SHARE = 0.3
_STATIC_STATE_CACHE_SIZE = 256  # For each node: several senders on each of 64 channels.


class FramePhy:
    """The receiver of ``node``."""

    def __init__(self, medium: Medium, node: int, seed: int) -> None:
        self._medium, self._node, self._rng = medium, node, random.Random(seed)
        self._gains = medium.topology.gains[node]
        self._get_static_state = lru_cache(_STATIC_STATE_CACHE_SIZE)(self._compute_state)
        # The sender whose signal arrives via the surface.
        self._surface_sender = 1 - node if medium.air.surface and node < 2 else None

    def receive_ppdus(self, ppdus: Sequence[Transmission]) -> list[Arrival]:
        """Return the frames decoded from ``ppdus``, which are complete and on one channel."""
        arrivals: list[Arrival] = []
        for ppdu in ppdus:
            self._receive_ppdu(ppdu, arrivals)
        return arrivals

    def _receive_ppdu(self, ppdu: Transmission, arrivals: list[Arrival]) -> None:
        start_s, command, rng = ppdu.start_s, ppdu.command, self._rng
        period = self._medium.air.get_period(ppdu.channel_index, start_s)
        bursts = self._list_interference(ppdu, period)
        state = self._get_state(ppdu, period, start_s, is_measured=not bursts)
        header_power = find_peak_power(bursts, start_s, start_s + _HEADER_S) if bursts else 0.0
        if rng.random() >= state.get_header_probability(header_power):
            return
        frames = command.list_frames(
            state.estimate_snr_db(header_power) + rng.gauss(0, _SNR_ERROR_DB),
            10 * math.log10(state.power + _MIN_POWER) + _FRAME_POWER_DBFS,
            state.response,
        )
        rate, duration_s = get_rate(command.rate), ppdu.end_s - start_s
        mpdu_s = duration_s / len(frames)  # Their lengths are about equal.
        doppler_hz, end_s, power = period.conditions.doppler_hz, start_s, 0.0
        elapsed_s, max_sinr_db = duration_s / 2 if doppler_hz else 0.0, math.inf
        step_count = 0
        if doppler_hz * duration_s > _MAX_STATIC_CYCLES:
            step_count = min(math.ceil(doppler_hz * mpdu_s / _STEP_CYCLES), _MAX_STEPS)
            max_sinr_db = state.compute_sinr_db(rate, 0.0, 0.0) + PREAMBLE_MARGIN_DB
        for frame in frames:
            if step_count:  # The receiver does not recover from a fade within the PPDU.
                for step in range(1, step_count + 1):
                    elapsed_s = end_s - start_s + mpdu_s * step / step_count
                    state = self._get_state(ppdu, period, start_s + elapsed_s)
                    max_sinr_db = min(state.compute_sinr_db(rate, 0.0, elapsed_s), max_sinr_db)
            end_s += mpdu_s
            if bursts:
                power = find_peak_power(bursts, end_s - mpdu_s, end_s)
                power = max(power, _ESTIMATE_INTERFERENCE_SHARE * header_power)
            octets = len(frame.psdu)
            if rng.random() < state.get_mpdu_probability(
                rate, octets, power, elapsed_s, max_sinr_db
            ):
                arrivals.append((frame, start_s))

    def _list_interference(self, ppdu: Transmission, period: ChannelPeriod) -> list[Interference]:
        node, start_s = self._node, ppdu.start_s
        bursts = self._medium.list_noise_bursts(node, ppdu.channel_index, start_s, ppdu.end_s)
        for first_s, last_s, sender in ppdu.overlaps:
            if period.conditions.doppler_hz:
                fading = period.get_fading(get_path_index(node, sender))
                power = period.signal_power * self._gains[sender] * fading.compute_power(start_s)
            else:
                power = self._get_static_state(period, sender).power
            bursts.append((first_s, last_s, power))
        return bursts

    def _get_state(
        self, ppdu: Transmission, period: ChannelPeriod, time_s: float, is_measured: bool = False
    ) -> PathState:
        if ppdu.node == self._surface_sender:
            is_forward = is_measured and self._node == 1
            gains = self._medium.air.compute_subcarrier_gains(
                ppdu.channel_index, time_s, is_forward
            )
            state = self._compute_state(period, ppdu.node, time_s)
            state.set_power_gains(gains * self._gains[ppdu.node])
            return state
        if period.conditions.doppler_hz:
            return self._compute_state(period, ppdu.node, time_s)
        return self._get_static_state(period, ppdu.node)

    def _compute_state(self, period: ChannelPeriod, sender: int, time_s: float = 0.0) -> PathState:
        return PathState(period, get_path_index(self._node, sender), self._gains[sender], time_s)
