# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the PPDUs of one burst."""

import math
from collections.abc import Sequence
from functools import lru_cache

from agilephy.link.adaptation.rates import Rate, get_rate
from agilephy.link.events import Transmit
from agilephy.link.mac.arq.block_ack import BurstRecord, SentFrame
from agilephy.link.mac.arq.stream import SendBuffer
from agilephy.link.mac.frames.bodies import SEGMENT_HEADER_OCTETS, pack_segment
from agilephy.link.mac.frames.mpdu import (
    MAX_PSDU_OCTETS,
    Cipher,
    FrameHeader,
    FrameType,
    SessionFields,
    compute_overhead_octets,
    pack_frames,
)
from agilephy.link.mac.transmit.datagrams import DatagramQueue
from agilephy.link.settings import BASE_RATE_MBPS
from agilephy.wifi.standard import SIFS_S, compute_max_psdu_octets

_MIN_SEGMENT_OCTETS = 32  # A shorter segment would be mostly header.

_ByteRanges = list[tuple[int, int]]


@lru_cache(maxsize=1024)  # Slots repeat their layout.
def _plan_bodies(rate: Rate, ppdu_ns: int, flags: int, schedule_octets: int) -> list[int]:
    """Return the body length of each MPDU in a PPDU of at most ``ppdu_ns``."""
    overhead_octets = _count_overhead_octets(rate, flags, schedule_octets)
    return [octets - overhead_octets for octets in rate.plan_mpdus(ppdu_ns / 1e9)]


def _count_overhead_octets(rate: Rate, flags: int, schedule_octets: int) -> int:
    return compute_overhead_octets(flags, rate.tx_vector is not None) + schedule_octets


class BurstBuilder:
    """Appends PPDUs, separated by SIFS, from ``record.start_s`` on.

    Args:
        record: Receives an entry for each frame.
        session_fields: The start of every header.
        slot_start_s: The start time of the burst's slot.
        schedule: The packed schedule, which every frame repeats.
        cipher: Encrypts the frames, if the link has a key.

    Attributes:
        flags: The header flags of every frame.
        next_start_s: The start time of the next PPDU.
        transmits: The action for each PPDU.
        retry_count: The number of data frames that start with retransmitted bytes.
    """

    def __init__(
        self,
        record: BurstRecord,
        session_fields: SessionFields,
        slot_start_s: float,
        schedule: bytes,
        cipher: Cipher | None,
    ) -> None:
        self.record, self._session_fields, self._cipher = record, session_fields, cipher
        *_, self.flags, _ = session_fields
        self._slot_start_s, self._schedule = slot_start_s, schedule
        self.next_start_s = record.start_s
        self.transmits: list[Transmit] = []
        self.retry_count = 0

    def add_control_frame(self, frame_type: FrameType, body: bytes) -> None:
        """Append a frame at the base rate."""
        self._add_ppdu(frame_type, get_rate(BASE_RATE_MBPS), [body], [[]])

    def add_datagrams(self, queue: DatagramQueue, rate: Rate, end_s: float) -> None:
        """Append as many datagrams from ``queue`` as fit before ``end_s``, at a non-HT ``rate``."""
        while queue:
            available_octets = compute_max_psdu_octets(end_s - self.next_start_s, int(rate.mbps))
            overhead_octets = _count_overhead_octets(rate, self.flags, len(self._schedule))
            body_octets = min(available_octets, MAX_PSDU_OCTETS) - overhead_octets
            if not (body := queue.pop_frame_body(self.next_start_s, body_octets)):
                return
            self._add_ppdu(FrameType.REALTIME, rate, [body], [[]])

    def add_stream_data(
        self, send_buffer: SendBuffer, rate: Rate, max_ppdu_s: float, end_s: float
    ) -> None:
        """Fill the time until ``end_s`` with PPDUs of equal length, at most ``max_ppdu_s``."""
        ppdu_count = math.ceil((end_s + SIFS_S - self.next_start_s) / (max_ppdu_s + SIFS_S))
        for remaining_count in range(ppdu_count, 0, -1):
            ppdu_s = (end_s + SIFS_S - self.next_start_s) / remaining_count - SIFS_S
            plan = _plan_bodies(rate, round(1e9 * ppdu_s), self.flags, len(self._schedule))
            bodies, byte_ranges = self._pop_bodies(send_buffer, plan)
            if not bodies:
                return
            self._add_ppdu(FrameType.DATA, rate, bodies, byte_ranges)

    def _pop_bodies(
        self, send_buffer: SendBuffer, lengths: list[int]
    ) -> tuple[list[bytes], list[_ByteRanges]]:
        """Fill a body of each of ``lengths`` with segments. Return them and their stream ranges."""
        bodies, all_ranges, sent_offset = [], [], send_buffer.sent_offset
        for max_octets in lengths:
            body, byte_ranges, free_octets = b"", [], max_octets
            while free_octets >= _MIN_SEGMENT_OCTETS:
                offset, data = send_buffer.pop_segment(free_octets - SEGMENT_HEADER_OCTETS)
                if not data:
                    break
                body += pack_segment(offset, data)
                byte_ranges.append((offset, offset + len(data)))
                free_octets = max_octets - len(body)
            if not body:
                break
            self.retry_count += byte_ranges[0][0] < sent_offset
            bodies.append(body)
            all_ranges.append(byte_ranges)
        return bodies, all_ranges

    def _add_ppdu(
        self,
        frame_type: FrameType,
        rate: Rate,
        bodies: Sequence[bytes],
        byte_ranges: Sequence[_ByteRanges],
    ) -> None:
        record, start_s = self.record, self.next_start_s
        frame_number = record.first_frame_number + len(record.frames)
        offset_us = round((start_s - self._slot_start_s) * 1e6)
        header = FrameHeader._make(
            (*self._session_fields, frame_type, frame_number, record.slot, offset_us)
        )
        is_qos = rate.tx_vector is not None
        mpdus = pack_frames(header, self._schedule, bodies, self._cipher, is_qos)
        record.frames += [
            SentFrame(rate, len(mpdu), ranges)
            for mpdu, ranges in zip(mpdus, byte_ranges, strict=True)
        ]
        transmit = Transmit(start_s, rate.parameters, tuple(mpdus))
        self.transmits.append(transmit)
        record.end_s = transmit.end_s
        self.next_start_s = record.end_s + SIFS_S
