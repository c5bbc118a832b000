# SPDX-License-Identifier: GPL-3.0-or-later
"""Listen before talk with the target ``verilator``: the Wi-Fi cores decide on each PPDU."""

import math

import numpy as np
from numpy.typing import NDArray

from agilephy.link.sim.medium import Medium, Transmission
from agilephy.link.sim.phy.sample_level import SamplePhy
from agilephy.link.sim.radio import SimulatedRadio
from agilephy.offload.cores.wifi_tx import TURNAROUND_SAMPLES
from agilephy.offload.wifi.core_pair import CorePair
from agilephy.offload.wifi.fpga import ENERGY_MARGIN_DB
from agilephy.offload.wifi.packets import pack_request, to_sc16
from agilephy.wifi import count_frame_samples
from agilephy.wifi.padding import PADDING_AFTER_SAMPLES, PADDING_BEFORE_SAMPLES
from agilephy.wifi.standard import FRAME_POWER, SAMPLE_RATE_HZ

_NOISE_DBFS = -55  # The receive gain puts each channel's noise here.
_HISTORY_S = 200e-6  # More than DIFS and the longest backoff.
_PROXY_PSDU, _PROXY_RATE_MBPS = b"\0", 6


class CoreCarrierSense:
    """Feeds the cores what ``node`` receives before each of its PPDUs, as `RfnocRadio` sets them.

    For speed, the cores' time omits what cannot affect a decision: the history before the frames
    that overlap the last `_HISTORY_S`, and the length of the node's own PPDUs. The shortest frame
    requests the channel for each of those.
    """

    def __init__(self, medium: Medium, node: int, phy: SamplePhy, radio: SimulatedRadio) -> None:
        self._medium, self._node, self._phy, self._radio = medium, node, phy, radio
        self._cores = CorePair()
        self._cores.receiver.set_energy_threshold(_NOISE_DBFS + ENERGY_MARGIN_DB)
        self._cores.transmitter.load(listen_before_talk=True, max_deferral_ticks=0)
        self._sensed_until_s = 0.0
        self._expired_count = 0

    def check_access(self, ppdu: Transmission) -> bool:
        """Return whether the transmitter core starts ``ppdu``, which is due now."""
        cores, words = self._cores, self._receive_until(ppdu.start_s)
        request = pack_request(
            _PROXY_PSDU,
            _PROXY_RATE_MBPS,
            ticks=max(cores.sample_count + len(words) - PADDING_BEFORE_SAMPLES, 0),
            leading_zeros=PADDING_BEFORE_SAMPLES,
            trailing_zeros=PADDING_AFTER_SAMPLES,
        )
        cores.transmitter.send_request(request)
        cores.run_samples(words)
        previous_count = self._expired_count
        self._expired_count = cores.transmitter.device.read("expired")
        if self._expired_count != previous_count:
            return False
        proxy_samples = count_frame_samples(len(_PROXY_PSDU), _PROXY_RATE_MBPS)
        cores.run_samples(np.zeros(proxy_samples, np.uint32))  # The radio is half-duplex.
        self._sensed_until_s = ppdu.end_s
        return True

    def _receive_until(self, end_s: float) -> NDArray[np.uint32]:
        """Return the sc16 words [samples] of the receiver's channel from the relevant past on."""
        tuned_s, channel_index = self._radio.get_rx_tuning(end_s)
        start_s = end_s - _HISTORY_S
        if channel_index >= 0:
            ppdus = self._medium.list_active(channel_index, start_s, end_s)
            starts_s = [ppdu.start_s for ppdu in ppdus if ppdu.node // 2 != self._node // 2]
            start_s = min([start_s, *starts_s]) - TURNAROUND_SAMPLES / SAMPLE_RATE_HZ
        if start_s > self._sensed_until_s:
            self._cores.receiver.device.write("give_up", 1)  # Its frame ended in the omitted time.
        start_s, self._sensed_until_s = max(start_s, self._sensed_until_s), end_s
        words = np.zeros(max(round((end_s - start_s) * SAMPLE_RATE_HZ), 0), np.uint32)
        first_s = max(start_s, tuned_s)
        sample_count = min(round((end_s - first_s) * SAMPLE_RATE_HZ), len(words))
        if channel_index >= 0 and sample_count > 0:
            noise_power = self._medium.air.get_period(channel_index, first_s).noise_power
            full_scale = math.sqrt(noise_power * FRAME_POWER / 10 ** (_NOISE_DBFS / 10))
            samples = self._phy.render_samples(channel_index, first_s, sample_count)
            words[-sample_count:] = to_sc16(samples, full_scale)
        return words
