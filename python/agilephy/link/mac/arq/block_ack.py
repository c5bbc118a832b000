# SPDX-License-Identifier: GPL-3.0-or-later
"""Block ack state: the receiver's scoreboard, and the sender's unacknowledged bursts."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from agilephy.link.adaptation.rates import Rate
from agilephy.link.events import SlotRecord
from agilephy.link.mac.frames.bodies import (
    MAX_MEASUREMENTS,
    RX_INACTIVE_SLOTS,
    BlockAck,
    FrameMeasurement,
    decode_measurement,
    encode_measurement,
)
from agilephy.link.mac.frames.mpdu import FrameHeader
from agilephy.link.settings import GUARD_S

# A measurement is repeated in the block acks of this many slots, to tolerate their loss.
_MEASUREMENT_REPEAT_SLOTS = 6


class ReceiveScoreboard:
    """Records which of the peer's last ``window_frames`` frames were received.

    Attributes:
        highest_frame_number: The highest frame number received, or 0.
        highest_frame_slot: The slot of that frame.
        missing_bitmap: Bit i is set if frame ``highest_frame_number - i`` was not received.
    """

    def __init__(self, window_frames: int) -> None:
        self._window_frames = window_frames
        # The slot, the frame number and the code of each.
        self._measurements: deque[tuple[int, int, bytes]] = deque(maxlen=MAX_MEASUREMENTS)
        self.highest_frame_number = self.highest_frame_slot = self.missing_bitmap = 0

    def resize_window(self, window_frames: int) -> None:
        """Set the window. Frames that enter it are not known to be missing."""
        self._window_frames = window_frames
        self.missing_bitmap &= (1 << window_frames) - 1

    def record_frame(self, header: FrameHeader) -> bool:
        """Mark a frame as received. Return False if it is a duplicate or precedes the window."""
        age = self.highest_frame_number - header.frame_number
        if age >= 0:
            is_new = bool(self.missing_bitmap >> age & 1)
            if is_new:
                self.missing_bitmap ^= 1 << age
            return is_new
        if age < -1 or self.missing_bitmap:
            # Shift in a set bit for each skipped frame, and a clear bit for this one.
            shift = min(-age, self._window_frames)
            window_mask = (1 << self._window_frames) - 1
            self.missing_bitmap = (((self.missing_bitmap + 1) << shift) - 2) & window_mask
        self.highest_frame_number, self.highest_frame_slot = header.frame_number, header.slot
        return True

    def record_measurement(self, measurement: FrameMeasurement) -> None:
        """Store the measurement of frame ``highest_frame_number``."""
        code = encode_measurement(measurement)
        self._measurements.append((self.highest_frame_slot, self.highest_frame_number, code))

    def get_measurement_codes(self, max_count: int) -> dict[int, bytes]:
        """Return `BlockAck.measurement_codes` for the next block ack."""
        expired_slot = self.highest_frame_slot - _MEASUREMENT_REPEAT_SLOTS
        highest_number, window_frames = self.highest_frame_number, self._window_frames
        return {
            highest_number - frame_number: code
            for slot, frame_number, code in list(self._measurements)[-max_count:]
            if slot > expired_slot and highest_number - frame_number < window_frames
        }


@dataclass(slots=True)
class SentFrame:
    """A transmitted frame. ``byte_ranges`` holds the start and end offsets of its segments."""

    rate: Rate
    mpdu_octets: int
    byte_ranges: list[tuple[int, int]]
    is_acked: bool = False


@dataclass(slots=True)
class BurstRecord:
    """The frames that an endpoint sent on one channel in one slot, and their outcome.

    Attributes:
        start_s: The start time of the first frame.
        end_s: The end time of the last frame.
        is_probe: Whether the burst is a single probe frame.
        is_late: Whether the radio reported that it missed the start time.
        probe_count: The number of probes that preceded the burst in its slot.
        is_searching: Whether the burst was sent without a schedule, during a search for the peer.
        follows_retune: Whether a retune shortened the burst.
        measurement: The peer's measurement of the first frame that it received.
        is_valid_sample: Whether the outcome is a sample of the channel's quality: a block ack
            covered the burst, which was not late, and the peer's receiver was active.
    """

    slot: int
    start_s: float
    channel_index: int
    first_frame_number: int
    end_s: float = 0.0
    is_probe: bool = False
    is_late: bool = False
    probe_count: int = 0
    is_searching: bool = False
    follows_retune: bool = False
    frames: list[SentFrame] = field(default_factory=list)
    measurement: FrameMeasurement | None = None
    is_valid_sample: bool = False

    @property
    def has_acked_frame(self) -> bool:
        """Whether the peer acknowledged at least one frame."""
        return any(frame.is_acked for frame in self.frames)

    @property
    def data_frames(self) -> list[SentFrame]:
        """The frames that carried segments of the reliable stream."""
        return [frame for frame in self.frames if frame.byte_ranges]

    def make_slot_record(self, channel_number: int) -> SlotRecord:
        """Return the outcome as an event for the applications."""
        acked_frames = acked_bytes = 0
        for frame in self.frames:
            if frame.is_acked:
                acked_frames += 1
                for start, end in frame.byte_ranges:
                    acked_bytes += end - start
        last_frame = self.frames[-1]  # Stream data ends a burst.
        return SlotRecord(
            self.slot,
            self.start_s,
            channel_number,
            last_frame.rate.mbps if last_frame.byte_ranges else 0,
            self.probe_count,
            self.is_searching,
            len(self.frames),
            acked_frames,
            acked_bytes,
            self.measurement.snr_db if self.measurement else math.nan,
        )


class UnackedBursts:
    """The transmitted bursts that no block ack has covered yet.

    Attributes:
        highest_acked_number: The highest frame number in any block ack so far.
    """

    def __init__(self, window_frames: int, timeout_slots: int) -> None:
        self._window_frames, self._timeout_slots = window_frames, timeout_slots
        self._bursts: deque[BurstRecord] = deque()
        self.highest_acked_number = 0

    def add_burst(self, burst: BurstRecord) -> Iterator[BurstRecord]:
        """Append ``burst``, then remove and yield the bursts older than ``timeout_slots``."""
        self._bursts.append(burst)
        while self._bursts[0].slot < burst.slot - self._timeout_slots:
            yield self._bursts.popleft()

    def reconfigure(self, window_frames: int, timeout_slots: int) -> Iterator[BurstRecord]:
        """Set the limits. If the window changes, remove and yield all bursts, as timed out.

        A block ack does not give its window, so it is ambiguous for frames from before the change.
        """
        while self._bursts and window_frames != self._window_frames:
            yield self._bursts.popleft()
        self._window_frames, self._timeout_slots = window_frames, timeout_slots

    def mark_late(self, start_s: float, end_s: float) -> None:
        """Set `BurstRecord.is_late` of each burst that overlaps ``start_s`` to ``end_s``."""
        for burst in self._bursts:
            burst.is_late |= burst.start_s - GUARD_S <= end_s and start_s <= burst.end_s

    def apply_block_ack(self, block_ack: BlockAck) -> Iterator[BurstRecord]:
        """Remove and yield the bursts that ``block_ack`` covers, with their outcomes set."""
        highest_number = self.highest_acked_number = block_ack.highest_frame_number
        window_frames, missing_bitmap = self._window_frames, block_ack.missing_bitmap
        codes = block_ack.measurement_codes
        started = [burst for burst in self._bursts if burst.first_frame_number <= highest_number]
        for burst in started:
            if burst.first_frame_number + len(burst.frames) - 1 > highest_number:
                break
            for frame_number, frame in enumerate(burst.frames, burst.first_frame_number):
                age = highest_number - frame_number
                frame.is_acked = age < window_frames and not missing_bitmap >> age & 1
                if age in codes and not burst.measurement:
                    burst.measurement = decode_measurement(codes[age])
            age_slots = started[-1].slot - burst.slot
            is_covered = (
                highest_number - burst.first_frame_number < window_frames
                and age_slots < RX_INACTIVE_SLOTS
            )
            was_rx_inactive = block_ack.rx_inactive_bitmap >> age_slots & 1
            burst.is_valid_sample = is_covered and (
                not (was_rx_inactive or burst.is_late)
                or all(frame.is_acked for frame in burst.frames)
            )
            yield self._bursts.popleft()
