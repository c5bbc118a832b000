# SPDX-License-Identifier: GPL-3.0-or-later
"""The body of each frame type: a block ack, stream segments or datagrams."""

import struct
from functools import cache, lru_cache
from typing import Any, NamedTuple

from agilephy.link.mac.frames.mpdu import FrameType, compute_overhead_octets, read_field

MAX_MEASUREMENTS = 10  # In one block ack.
NO_CHANNEL = 255
RX_INACTIVE_SLOTS = 32  # The width of `BlockAck.rx_inactive_bitmap`.

_BLOCK_ACK = struct.Struct("<QQIBBB")  # The first five fields of `BlockAck`, measurement count.
_MEASUREMENT = struct.Struct("<H2s")  # Age in frames; SNR and pilot attenuation.
_SEGMENT = struct.Struct("<QH")  # Stream offset, length.
_DATAGRAM = struct.Struct("<IiH")  # Sequence number, age in microseconds, length.
_MIN_SNR_DB = -10
_SNR_STEPS_PER_DB = 4
_PILOT_STEPS_PER_DB = 2
_RECORD_HEADERS: dict[int, struct.Struct] = {
    FrameType.DATA: _SEGMENT,
    FrameType.REALTIME: _DATAGRAM,
}
_MEASUREMENT_CACHE_SIZE = 1024

SEGMENT_HEADER_OCTETS = _SEGMENT.size
DATAGRAM_HEADER_OCTETS = _DATAGRAM.size


class FrameMeasurement(NamedTuple):
    """The effective SNR of a received frame, and the received power on its pilot subcarriers."""

    snr_db: float
    pilot_power_db: float


class BlockAck(NamedTuple):
    """The receiver's state. It is cumulative, so the next block ack replaces a lost one.

    Attributes:
        delivered_offset: The stream offset up to which bytes have been delivered in order.
        highest_frame_number: The highest frame number received, or 0.
        rx_inactive_bitmap: Bit i is set if the receiver was inactive i slots before that frame.
        requested_airtime: The share of a slot that the sender has data for, out of `FULL_SHARE`.
        rendezvous_channel: The channel index on which the follower waits, or `NO_CHANNEL`.
        measurement_codes: `encode_measurement` of the first received frame of each recent burst.
            The key i is that of frame ``highest_frame_number - i``.
        missing_bitmap: Bit i is set if frame ``highest_frame_number - i`` was not received.
    """

    delivered_offset: int
    highest_frame_number: int
    rx_inactive_bitmap: int
    requested_airtime: int
    rendezvous_channel: int
    measurement_codes: dict[int, bytes]
    missing_bitmap: int


@cache
def count_max_measurements(flags: int) -> int:
    """Return how many measurements fit in a block ack whose header has ``flags``."""
    extra_octets = compute_overhead_octets(flags) - compute_overhead_octets(0)
    return MAX_MEASUREMENTS - extra_octets // _MEASUREMENT.size


def compute_max_block_ack_octets(window_frames: int, flags: int) -> int:
    """Return the maximum size of a block ack whose bitmap covers ``window_frames`` frames."""
    return _BLOCK_ACK.size + count_max_measurements(flags) * _MEASUREMENT.size + window_frames // 8


def encode_measurement(measurement: FrameMeasurement) -> bytes:
    """Return two octets: the SNR in steps of 0.25 dB, and the pilot power in steps of 0.5 dB."""
    snr_db, pilot_power_db = measurement
    snr_code = _quantize_to_octet(_SNR_STEPS_PER_DB * (snr_db - _MIN_SNR_DB))
    return bytes((snr_code, _quantize_to_octet(-_PILOT_STEPS_PER_DB * pilot_power_db)))


@lru_cache(maxsize=_MEASUREMENT_CACHE_SIZE)
def decode_measurement(code: bytes) -> FrameMeasurement:
    """Return the measurement that `encode_measurement` quantized."""
    snr_db = code[0] / _SNR_STEPS_PER_DB + _MIN_SNR_DB
    return FrameMeasurement(snr_db, -code[1] / _PILOT_STEPS_PER_DB)


def pack_block_ack(block_ack: BlockAck) -> bytes:
    """Serialize ``block_ack``."""
    codes, bitmap = block_ack.measurement_codes, block_ack.missing_bitmap
    return b"".join(
        (
            _BLOCK_ACK.pack(*block_ack[:5], len(codes)),
            *map(_MEASUREMENT.pack, codes, codes.values()),
            bitmap.to_bytes((bitmap.bit_length() + 7) // 8, "little"),
        )
    )


def unpack_block_ack(body: bytes) -> BlockAck:
    """Return the block ack that `pack_block_ack` serialized."""
    offset, highest_number, rx_inactive, airtime, channel, count = _BLOCK_ACK.unpack_from(body)
    measurements = read_field(body, _BLOCK_ACK.size, count * _MEASUREMENT.size)
    codes = dict(_MEASUREMENT.iter_unpack(measurements))
    missing = int.from_bytes(body[_BLOCK_ACK.size + len(measurements) :], "little")
    return BlockAck(offset, highest_number, rx_inactive, airtime, channel, codes, missing)


def pack_segment(offset: int, data: bytes | bytearray) -> bytes:
    """Serialize the segment of the reliable stream that starts at ``offset``."""
    return _SEGMENT.pack(offset, len(data)) + data


def pack_datagram(sequence: int, age_us: int, payload: bytes) -> bytes:
    """Serialize a datagram that was queued ``age_us`` before the start of its frame."""
    return _DATAGRAM.pack(sequence % 2**32, age_us, len(payload)) + payload


def unpack_body(frame_type: int, body: bytes) -> Any:
    """Return the `BlockAck` in ``body``, or a list of its records.

    A segment is its stream offset and data. A datagram is its sequence number, its age in
    microseconds and its payload.
    """
    if record_header := _RECORD_HEADERS.get(frame_type):
        return _unpack_records(body, record_header)
    if frame_type == FrameType.BLOCK_ACK:
        return unpack_block_ack(body)
    if frame_type != FrameType.PROBE:
        raise struct.error(f"unknown frame type {frame_type}")
    return []


def _unpack_records(body: bytes, record_header: struct.Struct) -> list[tuple]:
    """Return each record's fields, with its data in place of the last one, the data's length."""
    records, end, body_octets = [], 0, len(body)
    while end < body_octets:
        fields, start = record_header.unpack_from(body, end), end + record_header.size
        if (end := start + fields[-1]) > body_octets:
            raise struct.error(f"a record ends at octet {end}, after the {body_octets} received")
        records.append(fields[:-1] + (body[start:end],))  # noqa: RUF005
    return records


def _quantize_to_octet(value: float) -> int:
    return 0 if value < 0 else 255 if value > 255 else round(value)
