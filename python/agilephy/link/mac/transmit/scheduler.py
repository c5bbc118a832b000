# SPDX-License-Identifier: GPL-3.0-or-later
"""The allocation of a burst's airtime to the block ack and the two traffic classes."""

import math

from agilephy.link.adaptation.rate_control import select_ppdu_duration_s, select_realtime_rate
from agilephy.link.adaptation.rates import Rate, compute_ppdu_airtime_s
from agilephy.link.counters import Counters
from agilephy.link.mac.arq.selective_repeat import SelectiveRepeatArq
from agilephy.link.mac.frames.bodies import (
    NO_CHANNEL,
    BlockAck,
    count_max_measurements,
    pack_block_ack,
)
from agilephy.link.mac.frames.mpdu import FrameType
from agilephy.link.mac.frames.schedule import FULL_SHARE
from agilephy.link.mac.measurement import ChannelMonitor
from agilephy.link.mac.transmit.burst import BurstBuilder
from agilephy.link.mac.transmit.datagrams import DatagramQueue
from agilephy.link.settings import Settings

_DATAGRAM_TIMEOUT_SLOTS = 10  # A datagram queued for longer is too stale for real-time use.

_SAMPLE_MPDU_OCTETS = 1200  # The length for which Minstrel-HT computes airtimes.
_MAX_SAMPLE_SHARE = 0.5  # Of the time for stream data in a burst.

# The estimate of the airtime that the queued traffic needs.
_DATAGRAM_BATCH_OCTETS = 3000  # The airtime of a longer backlog is extrapolated linearly.
_DATAGRAM_OVERHEAD_OCTETS = 100  # The headers of one frame.
_DATAGRAM_HEADROOM = 1.5  # For datagrams that arrive before the grant takes effect.
_STREAM_OVERHEAD_OCTETS = 150  # One minimal data frame, so that a short backlog fits.
_DEMAND_HEADROOM = 1.3  # For retransmissions and rate changes.
_DEMAND_DECAY = 0.97  # Per burst. A slow decay holds the grant between bursts of traffic.
_DEMAND_DEADBAND = 0.1  # In units of 1/FULL_SHARE. Lets a decayed demand round to 0.


class TransmitScheduler:
    """Fills bursts with a block ack and data, and estimates the demand for airtime.

    Attributes:
        datagrams: The queue of the real-time class.
        airtime_demand: The share of a slot, 0 to 1, that the queued traffic needs.
        data_channel_index: The channel of the latest burst that could carry data.
        data_rate: The rate of that burst, or None after `clear_data_rate`.
        is_listening: Whether bursts omit the stream data.
    """

    def __init__(
        self,
        settings: Settings,
        rates: tuple[Rate, ...],
        counters: Counters,
        arq: SelectiveRepeatArq,
        monitor: ChannelMonitor,
    ) -> None:
        self._arq, self._monitor = arq, monitor
        self.datagrams = DatagramQueue(counters)
        self.apply_settings(settings, rates)
        self.airtime_demand = 0.0
        self.data_channel_index = 0
        self.data_rate: Rate | None = None
        self.is_listening = False

    def apply_settings(self, settings: Settings, rates: tuple[Rate, ...]) -> None:
        """Adapt to the timing of ``settings``, and to the ``rates`` of its format."""
        self._settings, self._rates = settings, rates
        self.datagrams.max_age_s = settings.latency_s + _DATAGRAM_TIMEOUT_SLOTS * settings.slot_s

    def clear_data_rate(self) -> None:
        """Record that the current slot carries no data."""
        self.data_rate = None

    def add_block_ack(self, burst: BurstBuilder, rendezvous_channel: int = NO_CHANNEL) -> None:
        """Append the receiver's state and the request for airtime to ``burst``."""
        scoreboard = self._arq.scoreboard
        block_ack = BlockAck(
            self._arq.delivered_offset,
            scoreboard.highest_frame_number,
            self._monitor.compute_rx_inactive_bitmap(scoreboard.highest_frame_slot),
            math.ceil(self.airtime_demand * FULL_SHARE - _DEMAND_DEADBAND),
            rendezvous_channel,
            scoreboard.get_measurement_codes(count_max_measurements(burst.flags)),
            scoreboard.missing_bitmap,
        )
        burst.add_control_frame(FrameType.BLOCK_ACK, pack_block_ack(block_ack))

    def add_data(
        self, burst: BurstBuilder, end_s: float, rate: Rate, sample_rate: Rate | None
    ) -> None:
        """Append datagrams, then stream data at ``rate``, to ``burst`` until ``end_s``.

        With a ``sample_rate``, the stream data starts with one short MPDU at that rate.
        """
        send_buffer, channel_index = self._arq.send_buffer, burst.record.channel_index
        self.data_channel_index, self.data_rate = channel_index, rate
        self._update_airtime_demand(send_buffer.sendable_bytes, rate)
        self._arq.retransmit_stalled_head(burst.record.slot)
        if self.datagrams:
            burst.add_datagrams(self.datagrams, select_realtime_rate(self._rates, rate), end_s)
        if self.is_listening:
            return
        if sample_rate and sample_rate is not rate:
            sample_s = min(
                compute_ppdu_airtime_s(sample_rate.parameters, (_SAMPLE_MPDU_OCTETS,)),
                _MAX_SAMPLE_SHARE * (end_s - burst.next_start_s),
            )
            if sample_s > 0:
                burst.add_stream_data(
                    send_buffer, sample_rate, 2 * sample_s, burst.next_start_s + sample_s
                )
        max_ppdu_s = select_ppdu_duration_s(self._monitor.estimators[channel_index], rate)
        burst.add_stream_data(send_buffer, rate, max_ppdu_s, end_s)

    def _update_airtime_demand(self, stream_bytes: int, rate: Rate) -> None:
        """Estimate the airtime of ``stream_bytes`` and of the queued datagrams at ``rate``."""
        demand_s = stream_bytes * 8e-6 / rate.capacity_mbps
        if self.datagrams:
            octets = self.datagrams.queued_octets
            batch_s = compute_ppdu_airtime_s(
                select_realtime_rate(self._rates, rate).parameters,
                (min(octets, _DATAGRAM_BATCH_OCTETS) + _DATAGRAM_OVERHEAD_OCTETS,),
            )
            demand_s += _DATAGRAM_HEADROOM * batch_s * max(octets / _DATAGRAM_BATCH_OCTETS, 1)
        elif demand_s:
            demand_s += compute_ppdu_airtime_s(rate.parameters, (_STREAM_OVERHEAD_OCTETS,))
        demand = _DEMAND_HEADROOM * demand_s / self._settings.slot_s
        self.airtime_demand = min(max(demand, _DEMAND_DECAY * self.airtime_demand), 1)
