# SPDX-License-Identifier: GPL-3.0-or-later
"""The part of the protocol that the leader and the follower share."""

import struct
from abc import abstractmethod
from dataclasses import replace

from agilephy import wifi
from agilephy.link.adaptation.rates import list_rates
from agilephy.link.events import (
    CapturedFrame,
    Datagram,
    Direction,
    Restarted,
)
from agilephy.link.mac.arq.block_ack import BurstRecord
from agilephy.link.mac.endpoint import Endpoint
from agilephy.link.mac.frames.bodies import BlockAck, unpack_body
from agilephy.link.mac.frames.mpdu import (
    FORMAT_SHIFT,
    FORMATS,
    FrameHeader,
    FrameType,
    Timing,
    split_payload,
)
from agilephy.link.mac.session import Session
from agilephy.link.mac.transmit.burst import BurstBuilder
from agilephy.link.settings import GUARD_S, Settings

# An access to an enum's member is slow enough to matter for each frame.
_PROBE, _BLOCK_ACK, _DATA = FrameType.PROBE, FrameType.BLOCK_ACK, FrameType.DATA


class Role(Endpoint):
    """Builds bursts, and routes each received frame to the endpoint's components.

    `Leader` and `Follower` decide when and on which channel, and implement the methods below.
    """

    _last_data_burst_slot: int | None = None  # Of the peer's; None after a probe.

    @abstractmethod
    def _admit_frame(self, header: FrameHeader, start_s: float) -> bool:
        """Update the session from ``header``, and return whether the frame belongs to it."""

    def _on_burst_start(self, header: FrameHeader, schedule: bytes, start_s: float) -> None:
        """Handle the first received frame of one of the peer's bursts."""

    def _on_block_ack(self, header: FrameHeader, block_ack: BlockAck, start_s: float) -> None:
        """Handle a block ack that acknowledges a newer frame than all earlier ones."""

    def _on_channel_sample(self, burst: BurstRecord) -> None:
        """Handle the outcome of a burst, after its channel's estimate has been updated."""

    # The operations that the leader and the follower call.

    def _report_restart(self, time_s: float) -> None:
        """End the outgoing stream of an established session, and report what is unconfirmed."""
        self.counters.restarts += 1
        self.events.append(Restarted(time_s, self.arq.send_buffer.reset_stream()))

    def _start_session(self) -> None:
        """Draw a new session ID, and restart the frame numbers and the incoming stream."""
        self.session = Session(self.settings, self.is_leader, self._session_rng)
        self.arq.reset_session_state()
        self._last_data_burst_slot = None

    def _apply_timing(self, timing: Timing) -> None:
        """Put ``timing`` into effect. The caller sets the clock's origin afterwards."""
        self.counters.timing_changes += self.session.is_established
        self._apply_settings(self.settings.replace_timing(timing))

    def _apply_settings(self, settings: Settings) -> None:
        self.settings, self.rates = settings, list_rates(settings.phy, self._non_ht_rates_mbps)
        self.action_lead_s = max(settings.latency_s, self._radio_settings.latency_s)
        self.clock.slot_s = settings.slot_s
        self.scheduler.apply_settings(settings, self.rates)
        self.monitor.apply_settings(settings, self.rates)
        for expired_burst in self.arq.apply_settings(settings):
            self._report_burst_outcome(expired_burst)

    def _is_deadline_missed(self, action_s: float, now_s: float) -> bool:
        """Return whether an action issued at ``now_s`` would reach the radio after ``action_s``."""
        return action_s < now_s + self.action_lead_s / 2 - GUARD_S

    def _tune_radio(self, time_s: float, channel_index: int, *directions: Direction) -> None:
        """Ensure that ``directions`` are on ``channel_index`` from ``time_s`` plus any retunes."""
        retune_s = max(self.settings.retune_s, self._radio_settings.retune_s)
        if tune := self.tuner.schedule_retune(time_s, channel_index, directions, retune_s):
            self.actions.append(tune)

    def _begin_burst(
        self, slot: int, start_s: float, channel_index: int, schedule: bytes, is_handshake: bool
    ) -> BurstBuilder:
        record = BurstRecord(slot, start_s, channel_index, self.arq.next_frame_number)
        timing = (self.settings if self.is_leader else self._radio_settings).timing
        fields = self.session.get_header_fields(self._radio_settings.phy, timing, is_handshake)
        cipher = self._keys.get_cipher(*fields[:3]) if self._keys else None
        return BurstBuilder(record, fields, self.clock.get_start_s(slot), schedule, cipher)

    def _transmit_burst(self, burst: BurstBuilder) -> None:
        self.actions += burst.transmits
        if self.is_capturing:
            channel = self.settings.channels[burst.record.channel_index]
            self.events += (
                CapturedFrame(transmit.time_s, channel, True, frame)
                for transmit in burst.transmits
                for frame in transmit.list_frames()
            )
        self.counters.frames_sent += len(burst.record.frames)
        self.counters.retries += burst.retry_count
        self.counters.airtime_us += round((burst.next_start_s - burst.record.start_s) * 1e6)
        for expired_burst in self.arq.register_burst(burst.record):
            self._report_burst_outcome(expired_burst)

    # The receive path.

    def _receive_payload(
        self, frame: wifi.Frame, start_s: float, header: FrameHeader, payload: bytes
    ) -> None:
        schedule, body = split_payload(payload)
        if not self._admit_frame(header, start_s) or (
            self._keys and self._is_delayed_copy(header, start_s)
        ):
            self.counters.foreign_frames += 1
            return
        # Unpack first, so that a malformed body is rejected before the frame is acknowledged.
        frame_type, scoreboard = header.frame_type, self.arq.scoreboard
        content = unpack_body(frame_type, body)
        if frame_type == _BLOCK_ACK and not self.arq.is_block_ack_valid(content):
            raise struct.error("the block ack refers to frames or bytes never sent")
        is_probe = frame_type == _PROBE
        is_burst_start = (
            is_probe or header.slot != self._last_data_burst_slot
        ) and header.frame_number > scoreboard.highest_frame_number
        if is_burst_start:
            self._on_burst_start(header, schedule, start_s)
        if not scoreboard.record_frame(header):
            self.counters.repeated_frames += 1
            return
        self.counters.frames_received += 1
        self._frame_filter.mismatch = None
        if is_burst_start:
            self._agree_on_format(header)
            self._last_data_burst_slot = None if is_probe else header.slot
            if measurement := self.monitor.measure_frame(frame, is_probe):
                scoreboard.record_measurement(measurement)
        end_s = start_s + frame.duration_us / 1e6
        if frame_type == _DATA:
            self.arq.receive_segments(content, end_s, self.events)
        elif frame_type == _BLOCK_ACK:
            self._process_block_ack(header, content, start_s)
        elif not is_probe:
            self.counters.datagrams_received += len(content)
            self.events += (
                Datagram(sequence, start_s - age_us / 1e6, end_s, payload)
                for sequence, age_us, payload in content
            )

    def _agree_on_format(self, header: FrameHeader) -> None:
        own_index = FORMATS.index(self._radio_settings.phy)
        phy = FORMATS[min(own_index, header.flags >> FORMAT_SHIFT)]
        if phy != self.settings.phy:
            self._apply_settings(replace(self.settings, phy=phy))

    def _is_delayed_copy(self, header: FrameHeader, start_s: float) -> bool:
        """Return whether an authentic frame is older than the latest, and not at its own time.

        Acknowledging such a replay of a lost frame would falsify its channel's estimate.
        """
        if header.frame_number > self.arq.scoreboard.highest_frame_number:
            return False
        sent_s = self.clock.get_start_s(header.slot) + header.start_offset_us / 1e6
        return abs(start_s - sent_s) > 2 * GUARD_S

    def _process_block_ack(self, header: FrameHeader, block_ack: BlockAck, start_s: float) -> None:
        completed_bursts = self.arq.process_block_ack(block_ack)
        if completed_bursts is None:
            return
        for burst in completed_bursts:
            self._report_burst_outcome(burst)
        self._on_block_ack(header, block_ack, start_s)

    def _report_burst_outcome(self, burst: BurstRecord) -> None:
        if self.monitor.record_burst_outcome(burst):
            self._on_channel_sample(burst)
        if not burst.is_probe:
            channel_number = self.settings.channels[burst.channel_index]
            self.events.append(burst.make_slot_record(channel_number))
