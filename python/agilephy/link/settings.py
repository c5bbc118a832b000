# SPDX-License-Identifier: GPL-3.0-or-later
"""The settings that both endpoints must share, and the slot timing derived from them."""

import math
import struct
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

from agilephy.link.adaptation.rates import check_phy, list_rates
from agilephy.link.mac.frames.bodies import compute_max_block_ack_octets
from agilephy.link.mac.frames.mpdu import (
    ENCRYPTED_FLAG,
    FULL_IDS_OCTETS,
    TIMING_STEPS_PER_MS,
    UNLIMITED_QUEUE_DEPTH,
    Timing,
    compute_overhead_octets,
)
from agilephy.link.mac.frames.schedule import FULL_SHARE, GRANT_OCTETS, SlotGrant
from agilephy.util.validation import check_range
from agilephy.wifi.standard import RATES_MBPS, compute_airtime_s

MAX_CHANNELS = 64
MAX_HOST_LATENCY_MS = 100
MAX_RETUNE_MS = 200
MAX_LINK_ID = 255
MIN_RETUNE_QUEUE_DEPTH = 6  # Two slots, each with one probe.
BASE_RATE_MBPS = min(RATES_MBPS)
GUARD_S = 30e-6  # Around a change of channel or direction, to absorb the clock offset.
# With listen before talk, a reply needs more than DIFS (34 us) after the leader's burst.
LISTENING_REPLY_DELAY_S = 15e-6

_MIN_SLOT_S = 4e-3  # Amortizes the two block acks of a slot.
_SLOT_RETUNES = 3  # One to a probe channel, and one for each direction to the data channel,
_SLOT_MARGIN_S = 1e-3  # plus this much for the probe and the block acks,
_SLOT_MARGIN_RETUNES = 0.06  # or this many retunes, since a longer slot has a longer block ack.
_DATA_RETUNES = 2  # Both directions.
_MIN_MEASURED_LATENCY_MS = 1
_SCHEDULE_REDUNDANCY_SLOTS = 2  # Each grant is announced in this many extra slots.
_ACK_WINDOW_OCTETS_PER_S = 6000  # Bitmap size for the slot length: 192 frames at 4 ms.
_MAX_ACK_WINDOW_FRAMES = 8192  # Keeps a block ack within one frame.
_WINDOW_SCHEDULES = 12  # The stream window lasts for several retransmission round trips.
_MAX_PROBES = 4
_MAX_PROBE_SHARE = 0.5  # Of a slot.


@dataclass(frozen=True)
class Settings:
    """The endpoints need equal ``channels`` and ``link_id``, and agree on the slower timing.

    Attributes:
        channels: 802.11 channel numbers.
        host_latency_ms: From a frame's arrival to the earliest action that can depend on it.
        retune_ms: How long one direction of the radio is unusable after a channel change.
        link_id: 0 to 255. Distinguishes links that share channels.
        retune_queue_depth: How many timed retunes, of one direction each, the radio can hold.
        is_latency_fixed: Whether ``host_latency_ms`` overrides the local radio's measurement.
        is_retune_fixed: The same for ``retune_ms``.
        has_key: Whether frames are encrypted, and so longer. The endpoint sets it.
        phy: The best PPDU format, of `FORMATS`. The endpoints agree on the lower one.
        has_paired_retunes: Whether the receiver follows every retune of the transmitter, as listen
            before talk requires. ``retune_ms`` then covers both directions.
        reply_delay_s: How much later than granted a follower replies, out of its slot's guard time.
    """

    channels: tuple[int, ...]
    host_latency_ms: float = 5
    retune_ms: float = 0.3
    link_id: int = 0
    retune_queue_depth: int = UNLIMITED_QUEUE_DEPTH
    is_latency_fixed: bool = False
    is_retune_fixed: bool = False
    has_key: bool = False
    phy: str = "vht"
    has_paired_retunes: bool = False
    reply_delay_s: float = 0.0

    def __post_init__(self) -> None:
        if not 1 <= len(set(self.channels)) == len(self.channels) <= MAX_CHANNELS:
            raise ValueError(
                f"channels must be 1 to {MAX_CHANNELS} different channels, got {self.channels}"
            )
        check_range("host_latency_ms", self.host_latency_ms, 0, MAX_HOST_LATENCY_MS)
        check_range("retune_ms", self.retune_ms, 0, MAX_RETUNE_MS)
        check_phy(self.phy)
        check_range("link_id", self.link_id, 0, MAX_LINK_ID)
        check_range(
            "retune_queue_depth",
            self.retune_queue_depth,
            MIN_RETUNE_QUEUE_DEPTH,
            UNLIMITED_QUEUE_DEPTH,
        )

    @classmethod
    def from_overrides(
        cls,
        channels: tuple[int, ...],
        host_latency_ms: float | None = None,
        retune_ms: float | None = None,
        link_id: int = 0,
    ) -> "Settings":
        """Return the settings for a radio that measures each duration that is None."""
        return cls(
            channels,
            _MIN_MEASURED_LATENCY_MS if host_latency_ms is None else host_latency_ms,
            retune_ms or 0,
            link_id,
            is_latency_fixed=host_latency_ms is not None,
            is_retune_fixed=retune_ms is not None,
        )

    @cached_property
    def timing(self) -> Timing:
        """The timing as frames carry it, with the durations rounded up."""
        latency_steps, retune_steps = (
            math.ceil(round(duration_ms * TIMING_STEPS_PER_MS, 6))
            for duration_ms in (self.host_latency_ms, self.retune_ms)
        )
        return Timing(latency_steps, retune_steps, self.retune_queue_depth)

    def replace_timing(self, timing: Timing) -> "Settings":
        """Return a copy with ``timing``, or raise ValueError if that is out of range."""
        return replace(
            self,
            host_latency_ms=timing.latency_steps / TIMING_STEPS_PER_MS,
            retune_ms=timing.retune_steps / TIMING_STEPS_PER_MS,
            retune_queue_depth=timing.queue_depth,
        )

    def parse_timing(self, timing: Timing) -> "Settings":
        """As `replace_timing` for a received ``timing``: an invalid one raises `struct.error`."""
        try:
            return self.replace_timing(timing)
        except ValueError as error:
            raise struct.error(str(error)) from None

    def merge_measurements(
        self, host_latency_s: float, retune_s: float, retune_queue_depth: int | None
    ) -> "Settings":
        """Return a copy that also satisfies a radio's measurements, except for fixed values."""
        latency_ms = 0 if self.is_latency_fixed else min(1e3 * host_latency_s, MAX_HOST_LATENCY_MS)
        retune_ms = 0 if self.is_retune_fixed else min(1e3 * retune_s, MAX_RETUNE_MS)
        depth = min(retune_queue_depth or self.retune_queue_depth, self.retune_queue_depth)
        measured = Settings(self.channels, latency_ms, retune_ms, retune_queue_depth=depth)
        if self.has_paired_retunes:
            measured = measured.pair_retunes()
        return self.replace_timing(self.timing.merge(measured.timing))

    def pair_retunes(self) -> "Settings":
        """Return a copy in which a retune is one of each direction of the same radio."""
        depth = self.retune_queue_depth
        if depth != UNLIMITED_QUEUE_DEPTH:
            depth = max(depth // 2, MIN_RETUNE_QUEUE_DEPTH)
        retune_ms = min(2 * self.retune_ms, MAX_RETUNE_MS)
        return replace(self, retune_ms=retune_ms, retune_queue_depth=depth, has_paired_retunes=True)

    @cached_property
    def latency_s(self) -> float:
        """``host_latency_ms`` in seconds."""
        return self.host_latency_ms / 1e3

    @cached_property
    def retune_s(self) -> float:
        """``retune_ms`` in seconds."""
        return self.retune_ms / 1e3

    @cached_property
    def slot_s(self) -> float:
        """The slot duration. It is long enough that the radio can queue one probe for each slot."""
        margin_s = max(_SLOT_MARGIN_S, _SLOT_MARGIN_RETUNES * self.retune_s)
        max_queued_slots = self.retune_queue_depth // (_DATA_RETUNES + 1)
        return max(
            _MIN_SLOT_S,
            _SLOT_RETUNES * self.retune_s + margin_s,
            self.latency_s / (max_queued_slots - 1),
        )

    @cached_property
    def latency_slots(self) -> int:
        """A frame received anywhere in slot n can affect actions from slot n + latency_slots."""
        return math.ceil(round(self.latency_s / self.slot_s, 9)) + 1

    @cached_property
    def schedule_slots(self) -> int:
        """The number of future slots that the leader announces."""
        return self.latency_slots + _SCHEDULE_REDUNDANCY_SLOTS

    @cached_property
    def ack_window_frames(self) -> int:
        """The number of frames that a block ack covers."""
        return min(8 * math.ceil(self.slot_s * _ACK_WINDOW_OCTETS_PER_S), _MAX_ACK_WINDOW_FRAMES)

    @cached_property
    def max_rate_mbps(self) -> float:
        """The highest bit rate of ``phy``."""
        return list_rates(self.phy)[0].mbps

    @cached_property
    def window_bytes(self) -> int:
        """The maximum distance between the sent and the acknowledged stream offsets."""
        window_s = _WINDOW_SCHEDULES * self.schedule_slots * self.slot_s
        return round(window_s * self.max_rate_mbps * 1e6 / 8)

    @cached_property
    def probe_s(self) -> float:
        """The duration of a probe, including its retune and guard times."""
        # A probe has a grant; a beacon has none, but with a key it has the full session IDs.
        octets = self._overhead_octets + (FULL_IDS_OCTETS if self.has_key else GRANT_OCTETS)
        return self.retune_s + 2 * GUARD_S + compute_airtime_s(octets, BASE_RATE_MBPS)

    @cached_property
    def max_probes(self) -> int:
        """The maximum number of probes in a slot."""
        queued_probes = self.retune_queue_depth // self.latency_slots - _DATA_RETUNES
        return min(_MAX_PROBES, int(_MAX_PROBE_SHARE * self.slot_s / self.probe_s), queued_probes)

    @cached_property
    def block_ack_s(self) -> float:
        """The duration of the longest block ack, including its guard times."""
        body_octets = compute_max_block_ack_octets(self.ack_window_frames, self._flags)
        return 2 * GUARD_S + compute_airtime_s(self._overhead_octets + body_octets, BASE_RATE_MBPS)

    @cached_property
    def dwell_slots(self) -> int:
        """The number of slots on one channel that is certain to include a beacon of the leader."""
        return math.ceil(len(self.channels) / self.max_probes) + 1

    @cached_property
    def full_scan_s(self) -> float:
        """The time that an unsynchronized follower needs to scan every channel."""
        return len(self.channels) * self.dwell_slots * self.slot_s

    @cached_property
    def fingerprint(self) -> int:
        """A 16-bit hash of ``channels``."""
        return zlib.crc32(repr(list(map(int, self.channels))).encode()) & 0xFFFF

    @cached_property
    def _flags(self) -> int:
        return ENCRYPTED_FLAG * self.has_key

    @cached_property
    def _overhead_octets(self) -> int:
        return compute_overhead_octets(self._flags)

    @cached_property
    def _max_schedule_s(self) -> float:
        grant_octets = GRANT_OCTETS + self.max_probes
        return 8e-6 * self.schedule_slots * grant_octets / BASE_RATE_MBPS

    def compute_reply_duration_s(self, grant: SlotGrant) -> float:
        """Return the duration of the follower's part at the end of a slot with ``grant``."""
        probes_s = len(grant.probe_channels) * self.probe_s
        overhead_s = probes_s + self.retune_s + self._max_schedule_s + 2 * self.block_ack_s
        data_s = max(self.slot_s - overhead_s, 0)
        return self.block_ack_s + grant.follower_share / FULL_SHARE * data_s

    def get_search_channel(self, slot: int) -> int:
        """Return the channel index that both endpoints use in ``slot`` during a search."""
        return slot % len(self.channels)

    def get_beacon_channels(self, slot: int) -> tuple[int, ...]:
        """Return the channel indices on which a searching leader sends beacons in ``slot``.

        A beacon is a probe without a schedule. It lets a scanning follower synchronize.
        """
        first_index, channel_count = slot * self.max_probes, len(self.channels)
        indices = {(first_index + offset) % channel_count for offset in range(self.max_probes)}
        return tuple(sorted(indices - {self.get_search_channel(slot)}))
