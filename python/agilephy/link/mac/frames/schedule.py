# SPDX-License-Identifier: GPL-3.0-or-later
"""The slot schedule that the leader repeats in each frame."""

import struct
from functools import lru_cache
from typing import NamedTuple

from agilephy.link.mac.frames.mpdu import read_field

FULL_SHARE = 255  # The one-octet encoding of an airtime share of 1.
MAX_IDLE_SLOTS = 31  # They share an octet with the probe count, from this bit on:
_IDLE_SLOTS_SHIFT = 3
GRANT_OCTETS = 3  # A packed `SlotGrant`, plus one octet for each probe.
_SCHEDULE_CACHE_SIZE = 256  # A link that stays on its channel repeats a few schedules.


class SlotGrant(NamedTuple):
    """The schedule entry of one slot. Channels are indices into `Settings.channels`.

    Attributes:
        channel_index: The data channel.
        follower_share: The follower's share of the data airtime, out of `FULL_SHARE`.
        probe_channels: The channels that each get one probe frame at the start of the slot.
        idle_slots: The number of slots before this one in which neither endpoint transmits.
    """

    channel_index: int
    follower_share: int = 0
    probe_channels: tuple[int, ...] = ()
    idle_slots: int = 0


@lru_cache(maxsize=_SCHEDULE_CACHE_SIZE)
def pack_schedule(grants: tuple[SlotGrant, ...]) -> bytes:
    """Serialize the grants of the slots that follow a frame's slot."""
    return b"".join(
        bytes((channel_index, share, idle_slots << _IDLE_SLOTS_SHIFT | len(probes), *probes))
        for channel_index, share, probes, idle_slots in grants
    )


@lru_cache(maxsize=_SCHEDULE_CACHE_SIZE)
def unpack_schedule(schedule: bytes, channel_count: int, max_probes: int) -> tuple[SlotGrant, ...]:
    """Return the grants that `pack_schedule` serialized, which must be within these limits."""
    grants, offset = [], 0
    while offset < len(schedule):
        channel_index, share, counts = read_field(schedule, offset, GRANT_OCTETS)
        idle_slots, probe_count = divmod(counts, 1 << _IDLE_SLOTS_SHIFT)
        probe_channels = tuple(read_field(schedule, offset + GRANT_OCTETS, probe_count))
        grants.append(SlotGrant(channel_index, share, probe_channels, idle_slots))
        if max((channel_index, *probe_channels)) >= channel_count or probe_count > max_probes:
            raise struct.error(f"{grants[-1]} has an unknown channel or too many probes")
        offset += GRANT_OCTETS + probe_count
    return tuple(grants)
