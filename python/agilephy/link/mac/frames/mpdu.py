# SPDX-License-Identifier: GPL-3.0-or-later
"""The MPDU of a link frame: the MAC header, the link header, the payload and the trailer.

The payload is followed by a checksum or, with a key, is encrypted.
"""

import struct
import zlib
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple, Protocol

from agilephy.wifi import mac
from agilephy.wifi.standard import FCS_OCTETS

PROTOCOL_VERSION = 2
MAX_PSDU_OCTETS = 2304 + 28  # The longest MSDU, with the MAC header and the FCS.
# An endpoint that supports one also supports those before it. "ht-bcc" is HT without LDPC.
FORMATS = ("non-ht", "ht-bcc", "ht", "vht")
# The bits of `FrameHeader.flags`.
ENCRYPTED_FLAG = 1
FULL_IDS_FLAG = 2  # The header is followed by the rest of both session IDs.
FORMAT_SHIFT = 2  # From this bit on, the index of the sender's best format.
UNLIMITED_QUEUE_DEPTH = 255
TIMING_STEPS_PER_MS = 100
SESSION_ID_OCTETS = 12  # With a key.
SHORT_ID_MASK = 2**32 - 1  # The part of a session ID that a MAC address holds.

# Version, link ID, fingerprint, the three fields of `Timing`, flags and frame type (a nibble each).
_SESSION_FIELDS = struct.Struct("<BBHHHBB")
# Those are followed by the frame number (48 bits), the slot (40) and the start offset (24).
_POSITION_OCTETS, _SLOT_SHIFT, _OFFSET_SHIFT = 14, 48, 88
_HEADER_OCTETS = _SESSION_FIELDS.size + _POSITION_OCTETS
# The MAC header's only field that changes within a session.
_SEQUENCE_CONTROL_START, _SEQUENCE_CONTROL_END = 22, 24
_SEQUENCE_CONTROLS = [(number << 4).to_bytes(2, "little") for number in range(mac.SEQUENCE_MODULUS)]
_MAC_HEADER_OCTETS = mac.OVERHEAD_OCTETS - FCS_OCTETS
_QOS_CONTROL_OCTETS = mac.QOS_OVERHEAD_OCTETS - mac.OVERHEAD_OCTETS
_QOS_SUBTYPE_BIT = 0x80  # In the first octet of Frame Control.
_HEADER_CACHE_SIZE = 1024  # The frame types and directions of 64 links.
_FULL_IDS = struct.Struct("<QQ")  # The rest of the sender's and of the receiver's session ID.
_ADDRESS = struct.Struct("<2sI")  # Role prefix, session ID.
_LEADER_PREFIX, _FOLLOWER_PREFIX = b"\x02\x4c", b"\x02\x46"  # Locally administered addresses.
_CHECKSUM_OCTETS = 2
_CHECKSUM_MULTIPLIER = 251  # An odd prime, which mixes the two halves of Adler-32 into 16 bits.
_TAG_OCTETS = 16

FULL_IDS_OCTETS = _FULL_IDS.size


class FrameType(IntEnum):
    """The type of the payload that follows the schedule."""

    PROBE = 0  # No payload. The schedule has at most one grant, for the frame's own slot.
    BLOCK_ACK = 1
    DATA = 2  # Segments of the reliable stream.
    REALTIME = 3  # Datagrams.


class Cipher(Protocol):
    """The interface of an AEAD that takes its nonce from the associated data."""

    def encrypt(self, data: bytes, associated_data: list[bytes], /) -> bytes: ...

    def decrypt(self, data: bytes, associated_data: list[bytes], /) -> bytes: ...


class Timing(NamedTuple):
    """What a radio requires of the slot timing. Durations are in `TIMING_STEPS_PER_MS` per ms.

    Attributes:
        queue_depth: How many timed retunes, of one direction each, may be outstanding.
    """

    latency_steps: int
    retune_steps: int
    queue_depth: int

    def merge(self, other: "Timing") -> "Timing":
        """Return the fastest timing that satisfies both."""
        if self == other:
            return self
        return Timing(
            max(self.latency_steps, other.latency_steps),
            max(self.retune_steps, other.retune_steps),
            min(self.queue_depth, other.queue_depth),
        )


class VersionError(struct.error):
    """A frame has another version of the link protocol."""


class FrameHeader(NamedTuple):
    """The sender and the timing of a frame.

    Attributes:
        peer_session_id: 0 while the peer is unknown.
        timing: From the leader, the timing in effect; from the follower, what its radio requires.
    """

    is_from_leader: bool
    session_id: int
    peer_session_id: int
    link_id: int
    fingerprint: int
    flags: int
    timing: Timing
    frame_type: int
    frame_number: int
    slot: int
    start_offset_us: int  # From the start of the slot.


SessionFields = tuple[bool, int, int, int, int, int, Timing]
"""The fields of `FrameHeader` from ``is_from_leader`` to ``timing``."""


@cache
def compute_overhead_octets(flags: int, is_qos: bool = False) -> int:
    """Return the length of a frame with ``flags``, an empty schedule and no content."""
    trailer_octets = _TAG_OCTETS if flags & ENCRYPTED_FLAG else _CHECKSUM_OCTETS
    id_octets = FULL_IDS_OCTETS if flags & FULL_IDS_FLAG else 0
    mac_octets = mac.QOS_OVERHEAD_OCTETS if is_qos else mac.OVERHEAD_OCTETS
    return mac_octets + _HEADER_OCTETS + id_octets + 1 + trailer_octets


def pack_frames(
    header: FrameHeader,
    schedule: bytes,
    bodies: Iterable[bytes],
    cipher: Cipher | None = None,
    is_qos: bool = False,
) -> list[bytes]:
    """Return an MPDU for each of ``bodies``, numbered from ``header.frame_number`` on.

    ``cipher`` is required if and only if ``header`` has `ENCRYPTED_FLAG`. An A-MPDU needs
    ``is_qos``, for the QoS data subtype.
    """
    mac_start, mac_end, session_fields, full_ids = _pack_session_fields(header[:8], is_qos)
    timing_bits = header.slot << _SLOT_SHIFT | header.start_offset_us << _OFFSET_SHIFT
    schedule_field, mpdus = bytes((len(schedule),)) + schedule, []
    for number, body in enumerate(bodies, header.frame_number):
        mac_header = mac_start + _SEQUENCE_CONTROLS[number % mac.SEQUENCE_MODULUS] + mac_end
        position = (timing_bits | number).to_bytes(_POSITION_OCTETS, "little")
        link_header = session_fields + position + full_ids
        if cipher:
            headers = mac_header + link_header
            frame = headers + cipher.encrypt(schedule_field + body, [headers])
        else:
            prefix = link_header + schedule_field
            checksum = _fold_checksum(zlib.adler32(body, zlib.adler32(prefix)))
            frame = b"".join((mac_header, prefix, body, checksum))
        mpdus.append(mac.append_fcs(frame))
    return mpdus


def unpack_frame(mpdu: bytes) -> tuple[FrameHeader, bytes, bytes] | None:
    """Return the header, the associated data and the payload, or None if not a link frame.

    An encrypted payload is returned as it is. Without `FULL_IDS_FLAG` the IDs are the short ones.
    """
    if len(mpdu) < mac.OVERHEAD_OCTETS:
        return None
    start = _MAC_HEADER_OCTETS + (_QOS_CONTROL_OCTETS if mpdu[0] & _QOS_SUBTYPE_BIT else 0)
    position_start, offset, end = start + _SESSION_FIELDS.size, start + _HEADER_OCTETS, -FCS_OCTETS
    fields = _unpack_session_fields(
        mpdu[:_SEQUENCE_CONTROL_START], mpdu[_SEQUENCE_CONTROL_END:position_start]
    )
    if fields is None:
        return None
    position = int.from_bytes(mpdu[position_start:offset], "little")
    flags = fields[5]
    if flags & FULL_IDS_FLAG:
        session_id_rest, peer_id_rest = _FULL_IDS.unpack_from(mpdu, offset)
        ids = fields[1] | session_id_rest << 32, fields[2] | peer_id_rest << 32
        fields, offset = (fields[0], *ids, *fields[3:]), offset + _FULL_IDS.size
    if not flags & ENCRYPTED_FLAG:
        end -= _CHECKSUM_OCTETS
        if _fold_checksum(zlib.adler32(mpdu[start:end])) != mpdu[end:-FCS_OCTETS]:
            raise struct.error("checksum mismatch")
    if offset > len(mpdu) + end:
        raise struct.error(f"a frame of {len(mpdu)} octets ends within its header")
    slot = position % (1 << _OFFSET_SHIFT) >> _SLOT_SHIFT
    header = FrameHeader._make(
        fields + (position % (1 << _SLOT_SHIFT), slot, position >> _OFFSET_SHIFT)  # noqa: RUF005
    )
    return header, mpdu[:offset], mpdu[offset:end]


def read_field(data: bytes, offset: int, length: int) -> bytes:
    """Return ``length`` octets from ``offset`` on, or raise `struct.error` if ``data`` is short."""
    if offset + length > len(data):
        raise struct.error(f"{length} octets at offset {offset} exceed the {len(data)} received")
    return data[offset : offset + length]


def split_payload(payload: bytes) -> tuple[bytes, bytes]:
    """Return the schedule and the body of a plaintext payload."""
    if not payload or (end := 1 + payload[0]) > len(payload):
        raise struct.error(f"a payload of {len(payload)} octets ends within its schedule")
    return payload[1:end], payload[end:]


def _fold_checksum(adler: int) -> bytes:
    """Return the checksum for an Adler-32. Being independent, it detects what the FCS misses."""
    checksum = (adler >> 16) + _CHECKSUM_MULTIPLIER * adler & 0xFFFF
    return checksum.to_bytes(_CHECKSUM_OCTETS, "little")


@lru_cache(maxsize=_HEADER_CACHE_SIZE)
def _pack_session_fields(fields: tuple, is_qos: bool) -> tuple[bytes, bytes, bytes, bytes]:
    """Return the parts of the headers that depend only on the first 8 fields of `FrameHeader`.

    Those are the MAC header before and after Sequence Control, `_SESSION_FIELDS` and `_FULL_IDS`.
    """
    is_from_leader, session_id, peer_id, link_id, fingerprint, flags, timing, frame_type = fields
    prefixes = _LEADER_PREFIX, _FOLLOWER_PREFIX
    source_prefix, destination_prefix = prefixes if is_from_leader else prefixes[::-1]
    empty_frame = (mac.build_qos_data_frame if is_qos else mac.data_frame)(
        b"",
        0,
        _ADDRESS.pack(source_prefix, session_id & SHORT_ID_MASK),
        _ADDRESS.pack(destination_prefix, peer_id & SHORT_ID_MASK) if peer_id else mac.BROADCAST,
    )
    control = flags << 4 | frame_type
    return (
        empty_frame[:_SEQUENCE_CONTROL_START],
        empty_frame[_SEQUENCE_CONTROL_END:-FCS_OCTETS],
        _SESSION_FIELDS.pack(PROTOCOL_VERSION, link_id, fingerprint, *timing, control),
        _FULL_IDS.pack(session_id >> 32, peer_id >> 32) if flags & FULL_IDS_FLAG else b"",
    )


@lru_cache(maxsize=_HEADER_CACHE_SIZE)
def _unpack_session_fields(mac_start: bytes, rest: bytes) -> tuple | None:
    """Return the first 8 fields of `FrameHeader`, with short IDs, or None for another frame.

    The arguments are the octets before Sequence Control, and from it through `_SESSION_FIELDS`.
    """
    frame = mac.parse_data_frame(mac_start + _SEQUENCE_CONTROLS[0] + rest + bytes(FCS_OCTETS))
    if frame is None or frame.source[:2] not in (_LEADER_PREFIX, _FOLLOWER_PREFIX):
        return None
    prefix, session_id = _ADDRESS.unpack(frame.source)
    peer_id = 0 if frame.destination == mac.BROADCAST else _ADDRESS.unpack(frame.destination)[1]
    version, link_id, fingerprint, *timing, control = _SESSION_FIELDS.unpack(frame.payload)
    if version != PROTOCOL_VERSION:
        raise VersionError(f"the peer's link protocol is not version {PROTOCOL_VERSION}")
    flags, frame_type = divmod(control, 16)
    ids = prefix == _LEADER_PREFIX, session_id, peer_id, link_id
    return *ids, fingerprint, flags, Timing(*timing), frame_type
