# SPDX-License-Identifier: GPL-3.0-or-later
"""Shares a channel by time with other links and with Wi-Fi networks, from overheard frames.

The host's latency rules out carrier sense. Instead the leader leaves an occasional slot without
data to listen, and then schedules idle slots, in which neither endpoint transmits.
"""

import math
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from agilephy.link.adaptation.channel_quality import CROWDED_SLOTS, ChannelQualityEstimator
from agilephy.link.mac.frames.mpdu import SHORT_ID_MASK, FrameHeader, FrameType, Timing
from agilephy.link.mac.frames.schedule import MAX_IDLE_SLOTS
from agilephy.link.mac.timing import SlotClock
from agilephy.link.settings import Settings

# The interval between listening slots grows while no other network is received.
_MIN_LISTEN_INTERVAL_SLOTS, _MAX_LISTEN_INTERVAL_SLOTS = 64, 256
_MIN_LOSS_INTERVAL_SLOTS, _MAX_LOSS_INTERVAL_SLOTS = 4, 96  # After an unexplained loss.
_LISTEN_JITTER_SLOTS = 4
_CONFIRMATION_SLOTS = 2  # Consecutive listening slots, after a block ack of an unknown link.

# Links take turns. One slot of each turn is a guard, since their slots are not aligned.
_MAX_TURN_SLOTS, _MIN_TURN_SLOTS = 6, 2
_CONTENDER_TIMEOUT_CYCLES = 2.2
_MAX_CONTENDERS = 63
_TURN_MARGIN_SLOTS = 0.01  # Keeps rounding from moving a slot of the reference link.
_INCUMBENT_HOLD_SLOTS = 100  # How long the first link in turn waits for the others to leave.

_MAX_WIFI_SHARE = 0.6  # Of the slots. A saturated network uses about 80% of them successfully.
_MIN_WIFI_SHARE = 0.02  # Below it, as for beacons alone, no slots are reserved.
_TARGET_UTILIZATION = 0.5  # Of the idle slots. A higher one indicates a backlog.
_MIN_WIFI_SHARE_RATIO = 0.5  # Limits the decrease in one update.
_WIFI_ACCESS_S = 60e-6  # Half of the DIFS, mean backoff and SIFS of a frame and its Ack.
_WIFI_WINDOW_SLOTS = 8  # The idle slots over which the utilization is measured.
_MIN_RUN_SLOTS = 4  # Consecutive slots of the link. A run's first frames meet a collision.
_WIFI_PENALTY = 0.85  # Makes an equal channel without a network preferable.

# How long a channel counts as shared after the link has left it. Another link may soon leave too,
# so its duration starts short and doubles each time that it expires. A Wi-Fi network stays.
_MIN_MEMORY_SLOTS, _MAX_MEMORY_SLOTS = 50, 1250


@dataclass(slots=True)
class _Contender:
    """Another link's leader. It is confirmed if it stays on the channel, unlike one that scans."""

    origin_s: float
    slot_s: float
    slot: int
    last_frame_s: float
    is_confirmed: bool


@dataclass(slots=True)
class _ChannelState:
    """What the leader has overheard on one channel.

    Attributes:
        contenders: By session ID.
        wifi_share: The share of the slots that is left to Wi-Fi networks.
        wifi_airtime_s: Their airtime during the last ``quiet_slot_count`` quiet slots.
    """

    contenders: dict[int, _Contender] = field(default_factory=dict)
    contended_slot_count: int = 0
    wifi_share: float = 0.0
    wifi_airtime_s: float = 0.0
    quiet_slot_count: int = 0
    last_shared_slot: int = 0
    memory_slots: int = _MIN_MEMORY_SLOTS
    listen_slot: int = 0
    listen_interval_slots: int = _MIN_LISTEN_INTERVAL_SLOTS
    loss_interval_slots: int = _MIN_LOSS_INTERVAL_SLOTS
    last_loss_slot: int = -_MAX_LISTEN_INTERVAL_SLOTS
    confirmation_slot_count: int = 0

    @property
    def confirmed_contenders(self) -> dict[int, _Contender]:
        return {key: other for key, other in self.contenders.items() if other.is_confirmed}

    def update_contenders(self, now_s: float) -> None:
        """Remove the contenders that have missed their turns, and count one slot with the rest."""
        turn_count = (len(self.contenders) + 1) * (1 + bool(self.wifi_share))
        timeout_slots = _CONTENDER_TIMEOUT_CYCLES * (turn_count * _get_turn_slots(turn_count))
        for key, other in list(self.contenders.items()):
            if now_s > other.last_frame_s + timeout_slots * other.slot_s:
                del self.contenders[key]
        is_contended = bool(self.confirmed_contenders)
        self.contended_slot_count = self.contended_slot_count + 1 if is_contended else 0

    def compute_airtime_share(self, session_id: int, is_in_use: bool) -> float:
        """Return the share of the time at which the link with ``session_id`` values the channel."""
        share = _WIFI_PENALTY * (1 - self.wifi_share) if self.wifi_share else 1.0
        if not (contenders := self.confirmed_contenders):
            return share
        is_incumbent = is_in_use and session_id & SHORT_ID_MASK < min(contenders)
        if is_incumbent and self.contended_slot_count < _INCUMBENT_HOLD_SLOTS:
            return share
        link_count = len(contenders) + 1
        return share * ((1 - 1 / _get_turn_slots(link_count)) / link_count)


class Coexistence:
    """Decides in which slots the leader listens, and which slots the link leaves idle.

    It sets each channel's `ChannelQualityEstimator.airtime_share`.
    """

    def __init__(
        self, clock: SlotClock, estimators: Sequence[ChannelQualityEstimator], rng: random.Random
    ) -> None:
        self._clock, self._estimators, self._rng = clock, estimators, rng
        self._states = [_ChannelState() for _ in estimators]
        self._shared_indices: set[int] = set()
        self._quiet_slots: deque[tuple[int, int]] = deque()  # Slot and channel index.
        self._last_wifi_start_s = self._overheard_slot = -math.inf
        self._channel_index, self._run_slot_count, self._idle_credit = -1, 0, 0.0

    def record_wifi_frame(self, channel_index: int, start_s: float, duration_s: float) -> None:
        """Record an MPDU of another network. Those of one A-MPDU have the same ``start_s``."""
        is_quiet = (self._clock.get_slot(start_s), channel_index) in self._quiet_slots
        if is_quiet and start_s != self._last_wifi_start_s:
            self._states[channel_index].wifi_airtime_s += duration_s + _WIFI_ACCESS_S
        self._last_wifi_start_s = start_s

    def record_link_frame(self, channel_index: int, start_s: float, header: FrameHeader) -> None:
        """Record a frame of another link's leader, or raise ValueError if its timing is invalid."""
        slot_s = _compute_slot_s(header.timing)
        self._overheard_slot = self._clock.get_slot(start_s)
        self._estimators[channel_index].last_overheard_slot = self._overheard_slot
        if header.frame_type == FrameType.PROBE:
            return
        state, session_id = self._states[channel_index], header.session_id & SHORT_ID_MASK
        known = state.contenders.get(session_id)
        if not known and len(state.contenders) >= _MAX_CONTENDERS:
            return
        is_confirmed = header.frame_type != FrameType.BLOCK_ACK or bool(
            known and (known.is_confirmed or header.slot == known.slot + 1)
        )
        if not (known or is_confirmed):
            state.confirmation_slot_count = _CONFIRMATION_SLOTS
        elif is_confirmed and not (known and known.is_confirmed):
            state.confirmation_slot_count = 0
            state.listen_interval_slots = _MIN_LISTEN_INTERVAL_SLOTS
        origin_s = start_s - header.start_offset_us / 1e6 - header.slot * slot_s
        state.contenders[session_id] = _Contender(
            origin_s, slot_s, header.slot, start_s, is_confirmed
        )
        self._shared_indices.add(channel_index)

    def record_unexplained_loss(self, slot: int, channel_index: int) -> None:
        """Record that frames were lost although their SNR sufficed."""
        state = self._states[channel_index]
        if slot > state.last_loss_slot + _MAX_LISTEN_INTERVAL_SLOTS:
            state.loss_interval_slots = _MIN_LOSS_INTERVAL_SLOTS
        state.last_loss_slot = slot

    def record_quiet_slot(self, slot: int, channel_index: int) -> None:
        """Record that the link sends no stream data in the future ``slot``."""
        self._quiet_slots.append((slot, channel_index))

    def update_shares(self, now_s: float, data_channel_index: int, session_id: int) -> None:
        """Evaluate the quiet slots that have ended, and expire the inactive contenders."""
        if not (self._quiet_slots or self._shared_indices):
            return
        slot = self._clock.get_slot(now_s)
        while self._quiet_slots and self._quiet_slots[0][0] < slot:
            self._update_wifi_share(self._quiet_slots.popleft()[1], slot)
        for index in list(self._shared_indices):
            state, estimator = self._states[index], self._estimators[index]
            state.update_contenders(now_s)
            estimator.has_contender = bool(state.contended_slot_count)
            is_in_use = index == data_channel_index
            share = state.compute_airtime_share(session_id, is_in_use)
            memory_slots = _MAX_MEMORY_SLOTS if state.wifi_share else state.memory_slots
            if is_in_use or share < estimator.airtime_share:
                estimator.airtime_share, state.last_shared_slot = share, slot
            elif estimator.airtime_share < 1 and slot > state.last_shared_slot + memory_slots:
                state.memory_slots = min(2 * state.memory_slots, _MAX_MEMORY_SLOTS)
                estimator.airtime_share, state.wifi_share = 1.0, 0.0
                state.contenders.clear()
            if estimator.airtime_share == 1 and not state.contenders:
                self._shared_indices.remove(index)

    def count_idle_slots(
        self, slot: int, channel_index: int, session_id: int, airtime_demand: float
    ) -> int:
        """Return how many slots to leave idle from ``slot`` on, before the link's next slot."""
        if channel_index not in self._shared_indices:
            return 0
        state = self._states[channel_index]
        if contenders := state.confirmed_contenders:
            has_wifi = state.wifi_share > _MAX_WIFI_SHARE / 2
            return self._count_slots_to_turn(slot, contenders, session_id & SHORT_ID_MASK, has_wifi)
        if airtime_demand < 1 - state.wifi_share:
            return 0
        self._run_slot_count += 1
        self._idle_credit += state.wifi_share / (1 - state.wifi_share)
        if self._run_slot_count < _MIN_RUN_SLOTS or self._idle_credit < 1:
            return 0
        idle_count, self._idle_credit = divmod(self._idle_credit + 1e-9, 1)
        self._run_slot_count, state.listen_slot = 0, slot  # Idle slots also serve for listening.
        return int(idle_count)

    def select_listening(self, slot: int, channel_index: int) -> bool:
        """Return whether the leader should listen in ``slot`` in place of sending stream data."""
        state = self._states[channel_index]
        if channel_index != self._channel_index and slot < self._overheard_slot + CROWDED_SLOTS:
            # Another link may be there already, or arrive at the same time.
            state.loss_interval_slots, state.last_loss_slot = _MIN_LOSS_INTERVAL_SLOTS, slot
            state.listen_slot = slot - self._rng.randrange(1, _MIN_LOSS_INTERVAL_SLOTS + 2)
        self._channel_index, elapsed_slots = channel_index, slot - state.listen_slot
        if state.confirmation_slot_count:
            state.confirmation_slot_count -= 1
        elif state.last_loss_slot > state.listen_slot and elapsed_slots > state.loss_interval_slots:
            state.loss_interval_slots = min(2 * state.loss_interval_slots, _MAX_LOSS_INTERVAL_SLOTS)
        elif elapsed_slots > state.listen_interval_slots:
            state.listen_interval_slots = min(
                4 * state.listen_interval_slots, _MAX_LISTEN_INTERVAL_SLOTS
            )
        else:
            return False
        # Without jitter, two links could always listen in the same slots.
        state.listen_slot = slot + self._rng.randrange(_LISTEN_JITTER_SLOTS)
        return True

    def is_shared(self, channel_index: int) -> bool:
        """Return whether another link or network has recently been heard on the channel."""
        return channel_index in self._shared_indices

    def _update_wifi_share(self, channel_index: int, slot: int) -> None:
        state = self._states[channel_index]
        state.quiet_slot_count += 1
        if state.quiet_slot_count < _WIFI_WINDOW_SLOTS * state.wifi_share / _MAX_WIFI_SHARE:
            return
        utilization = state.wifi_airtime_s / (state.quiet_slot_count * self._clock.slot_s)
        state.wifi_airtime_s, state.quiet_slot_count = 0.0, 0
        load_ratio = utilization / _TARGET_UTILIZATION
        if not state.wifi_share:
            share = load_ratio * _MAX_WIFI_SHARE
        else:
            share = state.wifi_share * max(load_ratio, _MIN_WIFI_SHARE_RATIO)
        state.wifi_share = min(share, _MAX_WIFI_SHARE) if share > _MIN_WIFI_SHARE else 0.0
        if state.wifi_share:
            state.last_shared_slot = slot
            self._shared_indices.add(channel_index)

    def _count_slots_to_turn(
        self, slot: int, contenders: dict[int, _Contender], session_id: int, has_wifi: bool
    ) -> int:
        """Return the number of slots from ``slot`` to the link's next slot in its turn.

        The turns are in ascending order of session ID, on the slot clock of the lowest. With
        ``has_wifi``, every second cycle of turns is left to Wi-Fi.
        """
        clock, session_ids = self._clock, sorted([session_id, *contenders])
        reference = contenders.get(session_ids[0], clock)
        unit_s = max(clock.slot_s, *(other.slot_s for other in contenders.values()))
        turn_slots = _get_turn_slots(len(session_ids) * (1 + has_wifi))
        cycle_slots = turn_slots * len(session_ids) * (1 + has_wifi)
        offset_slots = turn_slots * session_ids.index(session_id) - _TURN_MARGIN_SLOTS
        for idle_count in range(MAX_IDLE_SLOTS):
            elapsed_s = clock.get_start_s(slot + idle_count) - reference.origin_s
            if (elapsed_s / unit_s - offset_slots) % cycle_slots < turn_slots - 1:
                return idle_count
        return MAX_IDLE_SLOTS


def _get_turn_slots(link_count: int) -> int:
    return min(max((MAX_IDLE_SLOTS + 1) // link_count, _MIN_TURN_SLOTS), _MAX_TURN_SLOTS)


@lru_cache(maxsize=64)
def _compute_slot_s(timing: Timing) -> float:
    """Return the slot duration of a link with ``timing``, or raise ValueError."""
    return Settings((0,)).replace_timing(timing).slot_s
