# SPDX-License-Identifier: GPL-3.0-or-later
"""A neighbouring Wi-Fi network: the DCF with basic access (IEEE 802.11-2020, 10.3)."""

import math
import random
from dataclasses import dataclass

from agilephy.air.band import WifiNetworkConfig
from agilephy.link.events import Transmit
from agilephy.link.sim.medium import Medium, Transmission, find_peak_power
from agilephy.link.sim.result import NeighborResult
from agilephy.wifi import mac
from agilephy.wifi.error_model import compute_success_probability
from agilephy.wifi.standard import SIFS_S, compute_airtime_s

# Table 17-21.
SLOT_S = 9e-6
CCA_S = 4e-6  # Stations that start within this time do not sense each other.
CW_MIN, CW_MAX = 15, 1023
DIFS_S = SIFS_S + 2 * SLOT_S
MAX_ATTEMPTS = 7  # The default of dot11ShortRetryLimit.

_BASIC_RATES_MBPS = (6, 12, 24)  # An Ack uses the highest that is not above the data's (10.6.6.5).
_ACK_HEADER = bytes.fromhex("d4000000")  # Frame Control and Duration (9.3.1.3).
_MAX_QUEUE_DELAY_S = 0.5  # Older packets are dropped.


@dataclass(slots=True)
class _Station:
    """``arrival_s`` is when its next packet is queued, and may be in the past."""

    arrival_s: float
    backoff_slots: int = 0
    attempt_count: int = 0


class WifiNetwork:
    """Stations that send to one access point, and that sense and collide as one node.

    It is a `Contender` of ``medium``. Frames that its stations send at once are all lost. Other
    frames are lost according to their worst SINR, without fading.

    Attributes:
        packet_count: The packets that were acknowledged.
    """

    def __init__(self, config: WifiNetworkConfig, medium: Medium, node: int, seed: int) -> None:
        self.config, self._medium, self.node = config, medium, node
        self.channel_index = medium.scenario.numbers.index(config.channel)
        self._rng = random.Random(seed)
        address = b"\x02\x57" + node.to_bytes(4, "big")  # Locally administered.
        data = mac.data_frame(self._rng.randbytes(config.packet_bytes), 0, address, mac.BSSID)
        ack_rate_mbps = max(rate for rate in _BASIC_RATES_MBPS if rate <= config.rate_mbps)
        ack = mac.append_fcs(_ACK_HEADER + address)
        self._data, self._ack = (config.rate_mbps, data), (ack_rate_mbps, ack)
        self._ack_s = SIFS_S + compute_airtime_s(len(ack), ack_rate_mbps)
        self._exchange_s = DIFS_S + compute_airtime_s(len(data), config.rate_mbps) + self._ack_s
        self._stations = [
            _Station(config.start_s + self._draw_interarrival_s(), self._rng.randint(0, CW_MIN))
            for _ in range(config.stations)
        ]
        self._idle_s = config.start_s + DIFS_S  # The backoff counts down from this time.
        self._senders: list[_Station] = []
        self._ppdus: list[Transmission] = []  # On the air: data frames, or an Ack.
        self.packet_count = self._failure_count = 0
        self._airtime_s = 0.0  # Of the successful exchanges, from the DIFS to the end of the Ack.
        self._schedule_access()

    def get_demand(self, time_s: float) -> float:
        """Return the share of the airtime, 0 to 1, that the offered traffic needs at ``time_s``."""
        if not self.config.start_s <= time_s < self.config.end_s:
            return 0.0
        if self.config.offered_mbps is None:
            return 1.0
        packets_per_s = self.config.offered_mbps * 1e6 / 8 / self.config.packet_bytes
        return min(packets_per_s * self._exchange_s, 1.0)

    def get_result(self, seconds: float) -> NeighborResult:
        """Return the statistics of a run that has lasted ``seconds``."""
        return NeighborResult(
            channel=self.config.channel,
            goodput_mbps=8e-6 * self.packet_count * self.config.packet_bytes / seconds,
            airtime=self._airtime_s / seconds,
            packets_delivered=self.packet_count,
            failed_attempts=self._failure_count,
        )

    def sense_ppdu(self, ppdu: Transmission) -> None:
        """Freeze the backoff until a DIFS after ``ppdu``, unless it is too late to sense it."""
        if self._senders:
            self._idle_s = max(self._idle_s, ppdu.end_s + DIFS_S)
        elif self.due_s < ppdu.start_s + CCA_S:
            self._start_data()
            self.sense_ppdu(ppdu)
        else:
            self._freeze_backoff(ppdu.start_s, ppdu.end_s)
            self._schedule_access()

    def run_step(self) -> None:
        """Start the data frames, start the Ack, or end the exchange."""
        if not self._senders:
            self._start_data()
            return
        ppdu = self._ppdus[0]
        is_received = len(self._ppdus) == 1 and self._draw_reception(ppdu)
        if is_received and ppdu.command.psdu is self._data[1]:
            self._ppdus = [self._schedule_ppdu(ppdu.end_s + SIFS_S, *self._ack)]
            self.due_s = self._ppdus[0].end_s
        else:
            self._end_exchange(is_received)

    def _get_access_s(self, station: _Station) -> float:
        return max(self._idle_s + station.backoff_slots * SLOT_S, station.arrival_s)

    def _schedule_access(self) -> None:
        access_s = min(map(self._get_access_s, self._stations))
        self.due_s = access_s if access_s < self.config.end_s else math.inf

    def _freeze_backoff(self, busy_start_s: float, busy_end_s: float) -> None:
        idle_slots = max(int((busy_start_s + CCA_S - self._idle_s) / SLOT_S), 0)
        self._idle_s = max(self._idle_s, busy_end_s + DIFS_S)
        for station in self._stations:
            station.backoff_slots = max(station.backoff_slots - idle_slots, 0)
            # A packet that finds the medium busy needs a backoff (10.3.4.3).
            if not station.backoff_slots and busy_start_s < station.arrival_s < self._idle_s:
                station.backoff_slots = self._rng.randint(0, CW_MIN)

    def _start_data(self) -> None:
        start_s = self.due_s
        self._senders = [s for s in self._stations if self._get_access_s(s) < start_s + CCA_S]
        self._ppdus = [self._schedule_ppdu(start_s, *self._data) for _ in self._senders]
        self.due_s = self._ppdus[0].end_s
        # After a failure, the Ack timeout and the EIFS take about as long as the Ack.
        self._freeze_backoff(start_s, self.due_s + self._ack_s)

    def _end_exchange(self, is_acknowledged: bool) -> None:
        if is_acknowledged:
            self.packet_count += 1
            self._airtime_s += self._exchange_s
        else:
            self._failure_count += len(self._senders)
        for station in self._senders:
            station.attempt_count += 1
            if is_acknowledged or station.attempt_count == MAX_ATTEMPTS:
                station.attempt_count = 0
                oldest_s = max(station.arrival_s, self.due_s - _MAX_QUEUE_DELAY_S)
                station.arrival_s = oldest_s + self._draw_interarrival_s()
            window = min((CW_MIN + 1) << station.attempt_count, CW_MAX + 1)
            station.backoff_slots = self._rng.randrange(window)
        self._senders = []
        self._schedule_access()

    def _schedule_ppdu(self, start_s: float, rate_mbps: int, psdu: bytes) -> Transmission:
        end_s = start_s + compute_airtime_s(len(psdu), rate_mbps)
        command = Transmit(start_s, rate_mbps, (psdu,))
        ppdu = Transmission(start_s, end_s, self.channel_index, self.node, command)
        self._medium.schedule_ppdu(ppdu)
        return ppdu

    def _draw_interarrival_s(self) -> float:
        config = self.config
        if config.offered_mbps is None:
            return 0.0
        packets_per_s = config.offered_mbps * 1e6 / 8 / config.packet_bytes / config.stations
        return self._rng.expovariate(packets_per_s) if packets_per_s else math.inf

    def _draw_reception(self, ppdu: Transmission) -> bool:
        medium, start_s, end_s = self._medium, ppdu.start_s, ppdu.end_s
        period, gains = medium.air.get_period(self.channel_index, start_s), medium.topology.gains
        bursts = medium.list_noise_bursts(self.node, self.channel_index, start_s, end_s)
        bursts += (
            (first_s, last_s, period.signal_power * gains[self.node][node])
            for first_s, last_s, node in ppdu.overlaps
        )
        interference = find_peak_power(bursts, start_s, end_s) / period.noise_power
        sinr_db = self.config.snr_db - 10 * math.log10(1 + interference)
        rate_mbps, psdu = int(ppdu.command.rate_mbps), ppdu.command.psdu
        return self._rng.random() < compute_success_probability(sinr_db, rate_mbps, len(psdu))
