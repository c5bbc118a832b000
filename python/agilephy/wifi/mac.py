# SPDX-License-Identifier: GPL-3.0-or-later
"""Minimal data frame encapsulation (IEEE 802.11-2020, clause 9)."""

import struct
import zlib
from typing import NamedTuple

from agilephy.wifi.standard import FCS_OCTETS, MAX_MPDU_OCTETS, MAX_PSDU_OCTETS

BROADCAST = b"\xff" * 6
DEFAULT_SOURCE = bytes.fromhex("02a9119f0001")  # Locally administered.
BSSID = bytes.fromhex("02a9119f0000")
SEQUENCE_MODULUS = 4096

_HEADER = struct.Struct("<HH6s6s6sH8s")
_QOS_HEADER = struct.Struct("<HH6s6s6sHH8s")
_DATA_FRAME, _QOS_DATA_FRAME = 0x0008, 0x0088
_FCS_RESIDUE = 0x2144DF1C  # The CRC-32 of any message with its own CRC.
_NO_ACK_POLICY = 0x0020  # In QoS Control, with TID 0.
_LLC_SNAP = bytes.fromhex("aaaa0300000088b5")  # IEEE 802's first local experimental EtherType.

OVERHEAD_OCTETS = _HEADER.size + FCS_OCTETS
MAX_PAYLOAD_OCTETS = MAX_PSDU_OCTETS - OVERHEAD_OCTETS
QOS_OVERHEAD_OCTETS = _QOS_HEADER.size + FCS_OCTETS
MAX_QOS_PAYLOAD_OCTETS = MAX_MPDU_OCTETS["vht"] - QOS_OVERHEAD_OCTETS


class DataFrame(NamedTuple):
    """The fields of a frame built by `data_frame` or `build_qos_data_frame`."""

    payload: bytes
    sequence: int
    source: bytes
    destination: bytes


def append_fcs(frame: bytes) -> bytes:
    """Return the frame with its frame check sequence appended (9.2.4.8)."""
    return frame + zlib.crc32(frame).to_bytes(FCS_OCTETS, "little")


def has_valid_fcs(psdu: bytes) -> bool:
    """Return whether ``psdu`` ends with the frame check sequence of its other octets."""
    return zlib.crc32(psdu) == _FCS_RESIDUE


def data_frame(
    payload: bytes, sequence: int, source: bytes = DEFAULT_SOURCE, destination: bytes = BROADCAST
) -> bytes:
    """Return the PSDU of a data frame (9.3.2.1) with an LLC/SNAP header. The sequence wraps."""
    if len(payload) > MAX_PAYLOAD_OCTETS:
        raise ValueError(f"a payload is at most {MAX_PAYLOAD_OCTETS} bytes, got {len(payload)}")
    sequence_control = sequence % SEQUENCE_MODULUS << 4
    header = _HEADER.pack(_DATA_FRAME, 0, destination, source, BSSID, sequence_control, _LLC_SNAP)
    return append_fcs(header + payload)


def build_qos_data_frame(
    payload: bytes, sequence: int, source: bytes = DEFAULT_SOURCE, destination: bytes = BROADCAST
) -> bytes:
    """Return what `data_frame` does as a QoS data frame, the subtype that an A-MPDU carries."""
    if len(payload) > MAX_QOS_PAYLOAD_OCTETS:
        raise ValueError(f"a payload is at most {MAX_QOS_PAYLOAD_OCTETS} bytes, got {len(payload)}")
    sequence_control = sequence % SEQUENCE_MODULUS << 4
    header = _QOS_HEADER.pack(
        _QOS_DATA_FRAME, 0, destination, source, BSSID, sequence_control, _NO_ACK_POLICY, _LLC_SNAP
    )
    return append_fcs(header + payload)


def parse_data_frame(psdu: bytes) -> DataFrame | None:
    """Return the fields of a frame built by this module, or None. The FCS is not checked."""
    header = _QOS_HEADER if psdu and psdu[0] == _QOS_DATA_FRAME else _HEADER
    if len(psdu) < header.size + FCS_OCTETS:
        return None
    fields = header.unpack_from(psdu)
    if fields[0] not in (_DATA_FRAME, _QOS_DATA_FRAME) or fields[-1] != _LLC_SNAP:
        return None
    destination, source, _, sequence_control = fields[2:6]
    return DataFrame(psdu[header.size : -FCS_OCTETS], sequence_control >> 4, source, destination)
