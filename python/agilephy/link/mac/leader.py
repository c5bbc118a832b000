# SPDX-License-Identifier: GPL-3.0-or-later
"""The leader: the endpoint that defines the slot timing and the schedule."""

import math
import random
import struct
from collections import deque
from contextlib import suppress
from typing import Any

from agilephy import wifi
from agilephy.link.adaptation.protocols import Chooser
from agilephy.link.adaptation.rates import Rate
from agilephy.link.adaptation.registry import check_grant, find_rate, make_chooser
from agilephy.link.mac.arq.block_ack import BurstRecord
from agilephy.link.mac.coexistence import Coexistence
from agilephy.link.mac.frames.bodies import RX_INACTIVE_SLOTS, BlockAck
from agilephy.link.mac.frames.mpdu import (
    SHORT_ID_MASK,
    FrameHeader,
    FrameType,
    Timing,
    unpack_frame,
)
from agilephy.link.mac.frames.schedule import FULL_SHARE, SlotGrant, pack_schedule
from agilephy.link.mac.link_timeout import MIN_TIMEOUT_SLOTS, LinkTimeout
from agilephy.link.mac.role import Role
from agilephy.link.settings import GUARD_S, Settings

_MAX_LISTENING_SHARE = FULL_SHARE // 4  # Leaves the follower room for its datagrams.
_ADDRESSES_END_OCTET = 22  # Of a MAC header. The addresses contain the session IDs.
_CHANNEL_HISTORY_SLOTS = 4 * RX_INACTIVE_SLOTS  # Covers a block ack as late as the ARQ accepts.


class Leader(Role):
    """Defines the slot timing and the schedule, and transmits first in each slot.

    When block acks time out, it searches: it cycles through the channels, one in each slot, and
    resynchronizes on the channel where the follower replies.

    Args:
        chooser: The channel selection; None for the default policy.
        options: The keyword arguments of `Endpoint`.
    """

    is_leader = True

    def __init__(self, settings: Settings, chooser: Chooser | None = None, **options: Any) -> None:
        super().__init__(settings, **options)
        self._chooser_rng = random.Random(options.get("seed"))
        self._next_slot = -1  # -1 until the first step sets the clock's origin.
        self._schedule: dict[int, SlotGrant] = {}  # By slot. Empty during a search.
        # The slot and data channel index of the latest bursts.
        self._channel_history: deque[tuple[int, int]] = deque(maxlen=_CHANNEL_HISTORY_SLOTS)
        self._rendezvous_channel = self._rendezvous_slot = 0
        self._listening_slots: set[int] = set()
        self._coexistence = Coexistence(self.clock, self.monitor.estimators, self._chooser_rng)
        self._follower_requested_airtime = 0
        self._follower_timing = self.settings.timing
        self._timeout = LinkTimeout()
        self.set_chooser(chooser or make_chooser("default", settings))

    def set_chooser(self, chooser: Chooser) -> None:
        """Replace the channel selection, from the first slot that is not yet scheduled."""
        chooser.rng, chooser.settings = self._chooser_rng, self.settings
        chooser.apply_settings(self.settings)
        if self._schedule:
            chooser.found(self._next_slot, self._schedule[max(self._schedule)].channel_index)
        self.chooser = chooser

    def hear(self, frame: wifi.Frame, start_s: float) -> None:
        counters = self.counters
        rejected_count = counters.foreign_frames + counters.mismatched_frames
        super().hear(frame, start_s)
        if counters.foreign_frames + counters.mismatched_frames > rejected_count:
            with suppress(struct.error, ValueError):  # Another version, or an invalid timing.
                self._record_foreign_frame(frame, start_s)

    def _record_foreign_frame(self, frame: wifi.Frame, start_s: float) -> None:
        addresses = frame.psdu[:_ADDRESSES_END_OCTET]
        for session_id in filter(None, (self.session.local_id, self.session.peer_id)):
            if (session_id & SHORT_ID_MASK).to_bytes(4, "little") in addresses:
                return  # A copy of a frame of this link.
        settings = self.settings
        channel_index = settings.channels.index(self.tuner.get_rx_channel(start_s))
        if (unpacked := unpack_frame(frame.psdu)) is None:
            self._coexistence.record_wifi_frame(channel_index, start_s, frame.duration_us / 1e6)
            return
        header = unpacked[0]
        # With a key, a frame with this link's ID may be a replay, which must have no effect.
        if header.is_from_leader and not (settings.has_key and header.link_id == settings.link_id):
            self._coexistence.record_link_frame(channel_index, start_s, header)

    def _compute_due_s(self) -> float:
        if self._next_slot < 0:
            return -math.inf
        return self.clock.get_start_s(self._next_slot) - self.settings.latency_s

    def _run_step(self, now_s: float) -> None:
        timing = self._radio_settings.timing.merge(self._follower_timing)
        if timing != self.settings.timing:
            self._change_timing(timing, now_s)
            return
        settings, clock = self.settings, self.clock
        if self._next_slot < 0:
            self._next_slot = 0
            clock.set_origin(now_s + settings.latency_s)
        slot = self._next_slot
        if self._is_deadline_missed(clock.get_start_s(slot), now_s):
            self._skip_to_slot(max(clock.get_slot(now_s + settings.latency_s), slot + 1))
            return
        self._next_slot += 1
        self._coexistence.update_shares(
            now_s, self.scheduler.data_channel_index, self.session.local_id
        )
        if self._schedule and slot not in self._schedule:
            self._timeout.record_idle_slot(slot)
            self._coexistence.record_quiet_slot(slot, self.scheduler.data_channel_index)
            return
        if self._schedule and self._timeout.check_expiry(clock.get_slot(now_s)):
            self.counters.searches += 1
            self._schedule.clear()
        if self._schedule:
            self._extend_schedule()
            grant = self._schedule.pop(slot)
        else:
            beacon_channels = settings.get_beacon_channels(slot)
            grant = SlotGrant(settings.get_search_channel(slot), probe_channels=beacon_channels)
        self.scheduler.is_listening = slot in self._listening_slots
        if self.scheduler.is_listening or not self._schedule:
            self._listening_slots = {other for other in self._listening_slots if other > slot}
            self._coexistence.record_quiet_slot(slot, grant.channel_index)
        self._transmit_slot(slot, grant)

    def _change_timing(self, timing: Timing, now_s: float) -> None:
        """Start a new schedule with ``timing``. The follower adopts it from the next frame."""
        clock, next_start_s = self.clock, self.clock.get_start_s(self._next_slot)
        self._apply_timing(timing)
        if self._next_slot < 0:
            return
        clock.set_origin(next_start_s - self._next_slot * clock.slot_s)
        earliest_slot = clock.get_slot(now_s + self.settings.latency_s - GUARD_S) + 1
        self._next_slot = max(self._next_slot, earliest_slot)
        if self._schedule:
            channel_index = self._schedule[max(self._schedule)].channel_index
            self._resynchronize_on(channel_index, 2 * MIN_TIMEOUT_SLOTS)

    def _apply_settings(self, settings: Settings) -> None:
        super()._apply_settings(settings)
        self.chooser.settings = settings
        self.chooser.apply_settings(settings)

    def _skip_to_slot(self, next_slot: int) -> None:
        self.counters.late_slots += next_slot - self._next_slot
        self._next_slot = next_slot
        self._schedule = {
            slot: grant for slot, grant in self._schedule.items() if slot >= next_slot
        }

    def _extend_schedule(self) -> None:
        # The follower may use what the leader does not need, and always at least half.
        max_share = max(FULL_SHARE // 2, round(FULL_SHARE * (1 - self.scheduler.airtime_demand)))
        share = min(self._follower_requested_airtime, max_share)
        demand = self.scheduler.airtime_demand + self._follower_requested_airtime / FULL_SHARE
        schedule, coexistence = self._schedule, self._coexistence
        while len(schedule) <= self.settings.schedule_slots:
            slot = next(reversed(schedule))
            channel_index, idle_slots = schedule[slot].channel_index, 0
            # A policy that changes the channel in every slot takes no part in time sharing.
            if schedule[slot].idle_slots or schedule.get(slot - 1, (-1,))[0] == channel_index:
                idle_slots = coexistence.count_idle_slots(
                    slot + 1, channel_index, self.session.local_id, demand
                )
            slot += 1 + idle_slots
            grant = self.chooser.choose(slot, self.clock.get_start_s(slot), self.monitor.estimators)
            next_index, _, probe_channels, _ = check_grant(grant, self.chooser.name, self.settings)
            slot_share = share
            if (
                next_index == channel_index
                and slot > self._rendezvous_slot + 2 * self.settings.schedule_slots
                and coexistence.select_listening(slot, channel_index)
            ):
                self._listening_slots.add(slot)
                slot_share = min(share, _MAX_LISTENING_SHARE)
            schedule[slot] = SlotGrant(next_index, slot_share, probe_channels, idle_slots)

    def _transmit_slot(self, slot: int, grant: SlotGrant) -> None:
        settings, channel_index = self.settings, grant.channel_index
        time_s = self.clock.get_start_s(slot)
        end_s = time_s + settings.slot_s - settings.compute_reply_duration_s(grant)
        is_searching = not self._schedule
        for probe_channel in grant.probe_channels:
            # A probe names the slot's data channel, for a follower that has no schedule.
            probe_schedule = b"" if is_searching else pack_schedule((SlotGrant(channel_index),))
            self._transmit_probe(slot, time_s, probe_channel, probe_schedule)
            time_s += settings.probe_s
        self._tune_radio(time_s, channel_index, "tx", "rx")
        retune_end_s = self.tuner.retune_end_s["tx"]
        # During a search the follower may be retuning even if the leader is not.
        ready_s = time_s + settings.retune_s if is_searching else max(time_s, retune_end_s)
        if is_searching and self._coexistence.is_shared(channel_index):
            # At a fixed offset, the burst could always coincide with another link's block ack.
            ready_s += self.rng.random() * max(end_s - ready_s - settings.block_ack_s, 0)
        schedule = pack_schedule(tuple(self._schedule.values()))
        burst = self._begin_burst(slot, ready_s + GUARD_S, channel_index, schedule, is_searching)
        burst.record.probe_count = len(grant.probe_channels)
        burst.record.is_searching = is_searching
        burst.record.follows_retune = retune_end_s > time_s
        self.scheduler.add_block_ack(burst)
        if is_searching:
            self.scheduler.clear_data_rate()
        else:
            self.scheduler.add_data(burst, end_s, *self._select_rates(slot, time_s, channel_index))
        self._transmit_burst(burst)
        self._channel_history.append((slot, channel_index))

    def _select_rates(
        self, slot: int, time_s: float, channel_index: int
    ) -> tuple[Rate, Rate | None]:
        if rate_control := self.monitor.rate_control:
            return rate_control.select_rates(slot, time_s, channel_index)
        estimator = self.monitor.estimators[channel_index]
        rate_mbps = self.chooser.rate(slot, time_s, channel_index, estimator)
        return find_rate(rate_mbps, self.chooser.name, self.rates), None

    def _transmit_probe(
        self, slot: int, time_s: float, channel_index: int, schedule: bytes
    ) -> None:
        self._tune_radio(time_s, channel_index, "tx")
        start_s = time_s + self.settings.retune_s + GUARD_S
        burst = self._begin_burst(slot, start_s, channel_index, schedule, not schedule)
        burst.record.is_probe, burst.record.is_searching = True, not schedule
        burst.add_control_frame(FrameType.PROBE, b"")
        self._transmit_burst(burst)

    def _admit_frame(self, header: FrameHeader, start_s: float) -> bool:
        session = self.session
        if header.peer_session_id != session.local_id:
            return False
        if not session.is_established:
            session.bind_peer(header.session_id)
            session.mark_established()
        elif header.session_id != session.peer_id:
            # An earlier slot means a delayed or replayed reply of a previous follower.
            if header.slot > self.arq.scoreboard.highest_frame_slot:
                self._report_restart(start_s)
                self._start_session()
                self._follower_timing = self._radio_settings.timing
                self._schedule.clear()
            return False
        if header.timing.merge(self._follower_timing) != self._follower_timing:
            self.settings.parse_timing(header.timing)  # Rejects an invalid one.
            self._follower_timing = header.timing.merge(self._follower_timing)
        return True

    def _on_burst_start(self, header: FrameHeader, schedule: bytes, start_s: float) -> None:
        for slot, channel_index in reversed(self._channel_history):
            if slot <= header.slot:
                self.monitor.locate_burst(slot, channel_index if slot == header.slot else None)
                return

    def _on_block_ack(self, header: FrameHeader, block_ack: BlockAck, start_s: float) -> None:
        self._follower_requested_airtime = block_ack.requested_airtime
        if self._schedule and header.slot >= self._rendezvous_slot:
            min_slot = self._next_slot - self.settings.latency_slots - 1
            self._timeout.record_block_ack(max(self.clock.get_slot(start_s), min_slot))
            return
        timeout_slots = self._timeout.compute_timeout_slots()
        if block_ack.rendezvous_channel < len(self.settings.channels):
            if not self._schedule or block_ack.rendezvous_channel != self._rendezvous_channel:
                self._resynchronize_on(block_ack.rendezvous_channel, timeout_slots)
        elif not self._schedule:
            channel_index = dict(self._channel_history).get(header.slot)
            if channel_index is not None:
                self._resynchronize_on(channel_index, timeout_slots)

    def _resynchronize_on(self, channel_index: int, timeout_slots: int) -> None:
        """Schedule ``channel_index``, where the follower probably waits, with a short timeout.

        The follower may instead wait on another recent channel, or still be searching. Probes on
        those channels direct it to ``channel_index``.
        """
        settings, first_slot = self.settings, self._next_slot
        newest_first = [channel for _, channel in reversed(self._channel_history)]
        recent_channels = newest_first[: settings.latency_slots + 1]
        self._schedule = {}
        for slot in range(first_slot, first_slot + settings.latency_slots):
            candidates = dict.fromkeys((settings.get_search_channel(slot), *recent_channels))
            candidates.pop(channel_index, None)
            probe_channels = tuple(candidates)[: settings.max_probes]
            self._schedule[slot] = SlotGrant(channel_index, probe_channels=probe_channels)
        self.chooser.found(first_slot, channel_index)
        self._rendezvous_channel, self._rendezvous_slot = channel_index, first_slot
        # Without jitter, a channel that works only in reverse could capture every search cycle.
        wait_slots = settings.latency_slots - 1 + timeout_slots // 2 + self.rng.randrange(2)
        self._timeout.reset_deadline(first_slot, wait_slots)

    def _on_channel_sample(self, burst: BurstRecord) -> None:
        # A rate controller's sample precedes the burst's own rate, and is no reward for a channel.
        observation = self.monitor.list_observations(burst)[-1]
        estimator = self.monitor.estimators[burst.channel_index]
        if estimator.has_unexplained_loss and not observation.is_probe:
            self._coexistence.record_unexplained_loss(burst.slot, burst.channel_index)
        self.chooser.learn(observation, estimator)
