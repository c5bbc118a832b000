# SPDX-License-Identifier: GPL-3.0-or-later
"""The follower: the endpoint that synchronizes to the leader's slot timing and schedule."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from agilephy.link.adaptation.rate_control import select_rate
from agilephy.link.adaptation.rates import Rate
from agilephy.link.mac.arq.selective_repeat import ArqSessionState
from agilephy.link.mac.frames.bodies import NO_CHANNEL, RX_INACTIVE_SLOTS
from agilephy.link.mac.frames.mpdu import FrameHeader, FrameType, Timing
from agilephy.link.mac.frames.schedule import SlotGrant, unpack_schedule
from agilephy.link.mac.role import Role
from agilephy.link.mac.session import Session
from agilephy.link.settings import GUARD_S, Settings

# Synchronization is lost after a silence of this many search cycles plus schedule lengths. The
# latter cover the leader's own timeout before it starts to search.
_SYNC_TIMEOUT_SEARCH_CYCLES = 2
_SYNC_TIMEOUT_SCHEDULES = 5
_SCHEDULE_GRACE_SLOTS = 2  # How long to stay on the last scheduled channel before searching.
_MAX_SLOT = 2**39  # 70 years of 4 ms slots. A higher number is corrupt.
_IDLE_RATE_SLOTS = 8  # With nothing to send, the rate is only a gauge, and updated this often.
_SCAN_JITTER_PROBABILITY = 0.1  # Of extending a dwell by one slot.

_Grant = TypeVar("_Grant")


class _SuspendedSession(NamedTuple):
    session: Session
    arq_state: ArqSessionState


class Follower(Role):
    """Follows the leader's slot timing and schedule, and replies at the end of each slot.

    When the schedule expires, it searches in the same channel order as the leader, and waits on
    the channel where it receives a frame (the rendezvous channel). While it is not synchronized,
    it does not transmit, and dwells on each channel for a full cycle of the leader's beacons.

    It adopts the timing in the leader's frames. While that is too fast for its radio, it stays on
    one channel, and its replies make the leader slow down.

    A frame from an unknown leader may be a replay. The established session is therefore only
    suspended, until either its leader sends a new frame or the unknown leader answers a reply.

    Args:
        options: The keyword arguments of `Endpoint`.
    """

    is_leader = False

    def __init__(self, settings: Settings, **options: Any) -> None:
        super().__init__(settings, **options)
        self._schedule: dict[int, SlotGrant | None] = {}  # By slot, as announced; None if idle.
        self._grant_history: dict[int, SlotGrant] = {}  # By slot, as executed recently.
        self._rendezvous_channel, self._rendezvous_end_slot = 0, -1
        self._is_rendezvous_confirmed = False  # Whether a search frame or probe identified it.
        self._response_due_slot = 0  # When the leader should act on the reply to its search.
        self._is_synchronized = False
        self._suspended: _SuspendedSession | None = None
        self._handshake_end_s = -math.inf  # Until then, no other leader replaces an unproven one.
        self._last_receive_s = self._scan_due_s = self._radio_busy_until_s = -math.inf
        self._current_slot = self._scan_slot_count = self._parked_slot_count = 0
        self._current_grant: SlotGrant | None = None  # Set once the slot's retunes are issued.

    @property
    def _sync_timeout_slots(self) -> int:
        return (
            _SYNC_TIMEOUT_SEARCH_CYCLES * len(self.settings.channels)
            + _SYNC_TIMEOUT_SCHEDULES * self.settings.schedule_slots
        )

    @property
    def _required_timing(self) -> Timing:
        return self.settings.timing.merge(self._radio_settings.timing)

    def _compute_due_s(self) -> float:
        if not self._is_synchronized:
            return self._scan_due_s
        if self._current_grant:
            return self._compute_reply_start_s(self._current_grant) - self.action_lead_s
        return self.clock.get_start_s(self._current_slot) - self.action_lead_s

    def _run_step(self, now_s: float) -> None:
        if (now_s - self._last_receive_s) / self.settings.slot_s > self._sync_timeout_slots:
            self._is_synchronized = False
        if not self._is_synchronized:
            self._scan_channels(now_s)
        elif self._current_grant:
            self._transmit_reply(self._current_grant, now_s)
            self._current_grant = None
            self._current_slot += 1
        elif self._schedule.get(self._current_slot, True) is None:
            self._last_receive_s += self.settings.slot_s  # An idle slot is no sign of a failure.
            self._current_slot += 1
        else:
            start_s = self.clock.get_start_s(self._current_slot)
            if self._is_deadline_missed(start_s, now_s) or start_s < self._radio_busy_until_s:
                self.monitor.mark_rx_inactive([self._current_slot])
                self._current_slot += 1
            else:
                self._current_grant = self._tune_for_slot(self._current_slot)

    def _scan_channels(self, now_s: float) -> None:
        if self._required_timing != self.settings.timing:
            self._apply_timing(self._required_timing)
        settings = self.settings
        channel_index = self._scan_slot_count // settings.dwell_slots % len(settings.channels)
        self._radio_busy_until_s = max(now_s + settings.latency_s, self._radio_busy_until_s)
        self._tune_radio(self._radio_busy_until_s, channel_index, "rx")
        # Without jitter, every scan could miss a leader whose timing is slower.
        is_first_scan = self._scan_slot_count < settings.dwell_slots * len(settings.channels)
        self._scan_slot_count += is_first_scan or self.rng.random() > _SCAN_JITTER_PROBABILITY
        self._scan_due_s = now_s + settings.slot_s

    def _tune_for_slot(self, slot: int) -> SlotGrant:
        """Issue the retunes of ``slot``, and return its scheduled or fallback grant."""
        settings = self.settings
        if self._required_timing != settings.timing:
            self._schedule.clear()
            self._park_on_channel(slot)
        if (grant := self._schedule.get(slot)) is None:
            self.monitor.mark_rx_inactive([slot])
            if slot <= self._rendezvous_end_slot:
                grant = SlotGrant(self._rendezvous_channel)
            else:
                grant = SlotGrant(settings.get_search_channel(slot))
        oldest_slot = slot - 2 * settings.schedule_slots + 1
        self._grant_history = _discard_grants_before(self._grant_history, oldest_slot)
        self._grant_history[slot] = grant
        time_s = self.clock.get_start_s(slot)
        for channel_index in grant.probe_channels:
            self._tune_radio(time_s, channel_index, "rx")
            time_s += settings.probe_s
        self._tune_radio(time_s, grant.channel_index, "rx", "tx")
        self._radio_busy_until_s = time_s
        return grant

    def _park_on_channel(self, slot: int) -> None:
        """Wait on the current channel, or on the next if the leader has not reacted for long."""
        self._parked_slot_count += 1
        step = not self._parked_slot_count % self._sync_timeout_slots
        channel_index = self.tuner.channel_indices.get("rx", 0) + step
        self._set_rendezvous(channel_index % len(self.settings.channels), slot, is_confirmed=True)

    def _compute_reply_start_s(self, grant: SlotGrant) -> float:
        """Return the granted time, or the end of the retunes if a block ack still fits then."""
        settings, slot_end_s = self.settings, self.clock.get_start_s(self._current_slot + 1)
        granted_s = slot_end_s - settings.compute_reply_duration_s(grant)
        if (ready_s := self.tuner.retune_end_s["tx"]) > granted_s:
            granted_s = max(granted_s, min(ready_s, slot_end_s - settings.block_ack_s))
        return granted_s + GUARD_S + settings.reply_delay_s

    def _transmit_reply(self, grant: SlotGrant, now_s: float) -> None:
        slot, start_s = self._current_slot, self._compute_reply_start_s(grant)
        if self._is_deadline_missed(start_s, now_s):
            self.counters.late_slots += 1
            return
        if start_s < self.tuner.retune_end_s["tx"]:
            return
        burst = self._begin_burst(
            slot, start_s, grant.channel_index, b"", not self.session.is_established
        )
        burst.record.is_searching = slot not in self._schedule
        rendezvous_channel = self._rendezvous_channel if self._has_rendezvous(slot) else NO_CHANNEL
        self.scheduler.add_block_ack(burst, rendezvous_channel)
        self._radio_busy_until_s = end_s = self.clock.get_start_s(slot + 1) - GUARD_S
        if self.session.is_established and not burst.record.is_searching:
            rates = self._select_rates(slot, start_s, grant.channel_index)
            self.scheduler.add_data(burst, end_s, *rates)
        self._transmit_burst(burst)

    def _select_rates(
        self, slot: int, time_s: float, channel_index: int
    ) -> tuple[Rate, Rate | None]:
        if rate_control := self.monitor.rate_control:
            return rate_control.select_rates(slot, time_s, channel_index)
        is_idle = not (self.queued_bytes or self.scheduler.datagrams)
        if is_idle and slot % _IDLE_RATE_SLOTS and self.scheduler.data_rate:
            return self.scheduler.data_rate, None
        return select_rate(self.monitor.estimators[channel_index], slot), None

    def _list_sessions(self) -> list[Session]:
        return [self.session, self._suspended.session] if self._suspended else [self.session]

    def _admit_frame(self, header: FrameHeader, start_s: float) -> bool:
        if header.session_id != self.session.peer_id and not self._switch_leader(header, start_s):
            return False
        if header.peer_session_id == self.session.local_id:
            if self._suspended:
                self._suspended = None
                self._report_restart(start_s)
            self.session.mark_established()
        elif header.peer_session_id:
            # The leader still addresses a previous session. Synchronize, so that a reply resets it.
            if header.frame_number > self.arq.scoreboard.highest_frame_number:
                self._on_burst_start(header, b"", start_s)
                self.arq.scoreboard.record_frame(header)
            return False
        return True

    def _switch_leader(self, header: FrameHeader, start_s: float) -> bool:
        """Resume or start a session with the sender of ``header``, or return False."""
        settings, suspended = self.settings, self._suspended
        schedule_s = settings.schedule_slots * settings.slot_s
        if suspended and header.session_id == suspended.session.peer_id:
            if header.frame_number <= suspended.arq_state.scoreboard.highest_frame_number:
                return False
            self.session, self._suspended = suspended.session, None
            self.arq.restore_session_state(suspended.arq_state)
            self._last_data_burst_slot = None
        else:
            if self.session.is_established:
                if start_s < self._last_receive_s + schedule_s:
                    return False
                self._suspended = _SuspendedSession(self.session, self.arq.get_session_state())
            elif start_s < self._handshake_end_s:
                return False
            self._start_session()
            self.session.bind_peer(header.session_id)
            # A leader that addresses another follower answers under a new ID.
            handshake_s = 2 * schedule_s + len(settings.channels) * settings.slot_s
            self._handshake_end_s = start_s + (0 if header.peer_session_id else handshake_s)
        if header.slot < self._current_slot:  # A restarted leader counts from slot 0.
            self.monitor.reset_estimates(settings)
        self._is_synchronized = False
        return True

    def _on_burst_start(self, header: FrameHeader, schedule: bytes, start_s: float) -> None:
        has_new_timing = header.timing != self.settings.timing
        settings = self.settings.parse_timing(header.timing) if has_new_timing else self.settings
        grants = unpack_schedule(schedule, len(settings.channels), settings.max_probes)
        if header.slot > _MAX_SLOT:
            raise struct.error(f"slot {header.slot} exceeds {_MAX_SLOT}")
        if has_new_timing:
            self._apply_timing(header.timing)
            self._is_synchronized, self._parked_slot_count = False, 0
        self._synchronize_clock(header, start_s)
        grant = self._grant_history.get(header.slot)
        self.monitor.locate_burst(header.slot, grant and grant.channel_index)
        if header.frame_type == FrameType.PROBE:
            self._process_probe(header.slot, grants)
        elif grants:
            self._update_schedule(header.slot, grants)
        else:
            self._process_search_burst(header.slot)

    def _synchronize_clock(self, header: FrameHeader, start_s: float) -> None:
        settings = self.settings
        self._last_receive_s = start_s
        origin_s = start_s - header.start_offset_us / 1e6 - header.slot * settings.slot_s
        has_jumped = abs(origin_s - self.clock.origin_s) > settings.slot_s / 2
        self.clock.set_origin(origin_s)
        if has_jumped or not self._is_synchronized:
            self._is_synchronized = True
            self._current_slot, self._current_grant = header.slot + settings.latency_slots, None
            self._schedule, self._grant_history, self._rendezvous_end_slot = {}, {}, -1
            self.monitor.clear_rx_inactive()
            first_slot = header.slot - RX_INACTIVE_SLOTS
            self.monitor.mark_rx_inactive(range(first_slot, self._current_slot))

    def _process_probe(self, slot: int, grants: Sequence[SlotGrant]) -> None:
        if grants and slot not in self._schedule:
            end_slot = slot + 2 * self.settings.schedule_slots
            self._set_rendezvous(grants[0].channel_index, end_slot, is_confirmed=True)
        elif not grants and slot > self._response_due_slot:
            self._rendezvous_end_slot = -1  # The leader is still searching: it missed the reply.

    def _update_schedule(self, slot: int, grants: Sequence[SlotGrant]) -> None:
        self._schedule = _discard_grants_before(self._schedule, self._current_slot)
        for grant in grants:
            if grant.idle_slots:
                self._schedule |= dict.fromkeys(range(slot + 1, slot + 1 + grant.idle_slots))
            slot += grant.idle_slots + 1
            self._schedule[slot] = grant
        end_slot = slot + _SCHEDULE_GRACE_SLOTS
        self._set_rendezvous(grants[-1].channel_index, end_slot, is_confirmed=False)

    def _process_search_burst(self, slot: int) -> None:
        settings = self.settings
        self._schedule.clear()
        grant = self._grant_history.get(slot)
        if grant and not self._has_rendezvous(slot):
            end_slot = slot + len(settings.channels) + 2 * settings.schedule_slots
            self._set_rendezvous(grant.channel_index, end_slot, is_confirmed=True)
            self._response_due_slot = slot + settings.latency_slots

    def _set_rendezvous(self, channel_index: int, end_slot: int, is_confirmed: bool) -> None:
        self._rendezvous_channel, self._rendezvous_end_slot = channel_index, end_slot
        self._is_rendezvous_confirmed = is_confirmed

    def _has_rendezvous(self, slot: int) -> bool:
        return self._is_rendezvous_confirmed and slot <= self._rendezvous_end_slot


def _discard_grants_before(grants: dict[int, _Grant], first_slot: int) -> dict[int, _Grant]:
    return {slot: grant for slot, grant in grants.items() if slot >= first_slot}
