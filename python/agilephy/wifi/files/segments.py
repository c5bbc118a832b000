# SPDX-License-Identifier: GPL-3.0-or-later
"""Decodes a recording in overlapping segments, so that a file can use every core.

Each segment has a new receiver, which starts more than one longest PPDU early and continues until
the last PPDU that starts in the segment has ended. The segments depend only on the sample rate, and
a pipe is divided like a file, so the frames do not depend on the number of threads.
"""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass

from agilephy.recordings import Recording
from agilephy.recordings.formats import Samples
from agilephy.wifi.counters import Counters
from agilephy.wifi.receiver import Frame
from agilephy.wifi.sniffer.channel import StreamingReceiver
from agilephy.wifi.sniffer.counters import add_counters, subtract_counters

# In samples at the rate of a channel of up to 20 MHz.
OVERLAP_SAMPLES = 200 * 1024  # The longest PPDU, of 10 ms, has 200,000.
START_TOLERANCE_SAMPLES = 64  # Between two receivers' estimates of one PPDU's start.
# In start tolerances. A 40 or 80 MHz receiver returns PPDUs in order only to within 6 us.
ORDER_MARGIN = 4

# In samples of the recording.
SEGMENT_SAMPLES = 1 << 23
ALIGNMENT_SAMPLES = 1024  # Gives the receivers of all segments the same detector windows.
CHUNK_SAMPLES = 1 << 18  # A thread waits for the GIL twice for each chunk.
MIN_OVERLAPS_PER_SEGMENT = 24
UNBOUNDED = 1 << 62

Observer = Callable[[int, Samples, list[Frame]], None]
"""Takes the index of a chunk's first sample, the chunk, and new frames, on any thread."""


@dataclass(frozen=True)
class SegmentLayout:
    """The division of a recording, in its samples."""

    length: int = UNBOUNDED
    overlap: int = 0
    tolerance: int = 0

    @classmethod
    def from_oversampling(cls, oversampling: float) -> "SegmentLayout":
        """Return the layout for a sample rate of ``oversampling`` times a channel's rate."""
        overlap = -int(-OVERLAP_SAMPLES * oversampling // ALIGNMENT_SAMPLES) * ALIGNMENT_SAMPLES
        length = max(SEGMENT_SAMPLES, MIN_OVERLAPS_PER_SEGMENT * overlap)
        return cls(length, overlap, round(START_TOLERANCE_SAMPLES * oversampling))


def count_cores() -> int:
    """Return the number of cores on which this process may run."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Segment:
    """One segment's receiver.

    Attributes:
        position: The recording's index of the next sample that `process` expects.
        frames: Those that start in the segment, or within the tolerance before it.
        is_done: Whether no further frame can start in the segment.
    """

    def __init__(
        self,
        index: int,
        layout: SegmentLayout,
        open_receiver: Callable[[int], StreamingReceiver],
        observe: Observer | None,
    ) -> None:
        self.first, self.end = index * layout.length, (index + 1) * layout.length
        self.position = self._origin = max(self.first - layout.overlap, 0)
        self.frames: list[Frame] = []
        self.is_done = False
        self._layout, self._observe = layout, observe
        self._receiver = open_receiver(self._origin)
        self._snapshots: dict[int, Counters] = {}

    def process(self, chunk: Samples) -> None:
        """Process the samples from `position` on."""
        while chunk.shape[-1] and not self.is_done:
            if self.position in (self.first, self.end):
                self._snapshots[self.position] = self._receiver.counters
            limits = (self.first, self.end, self.end + self._layout.overlap)
            count = next(limit for limit in limits if limit > self.position) - self.position
            part, chunk = chunk[..., :count], chunk[..., count:]
            self._add_frames(self._receiver.process(part), part, self.end)
            self.position += part.shape[-1]
            self.is_done |= self.position == limits[-1]

    def flush(self, empty_chunk: Samples) -> None:
        """End the recording at `position`."""
        if self.position > self.first and not self.is_done:
            end = self.end if self.end in self._snapshots else UNBOUNDED
            self._add_frames(self._receiver.flush(), empty_chunk, end)
        self.is_done = True

    def get_counters(self) -> Counters:
        """Return what the receiver counted during the segment's own samples."""
        later = self._snapshots.get(self.end) or self._receiver.counters
        return subtract_counters(later, self._snapshots.get(self.first, later))

    def _add_frames(self, frames: list[Frame], chunk: Samples, end: int) -> None:
        for frame in frames if self._origin else ():
            frame.start_sample += self._origin
        if frames and frames[-1].start_sample >= end + ORDER_MARGIN * self._layout.tolerance:
            self.is_done = self.end in self._snapshots
        first = self.first - self._layout.tolerance if self.first else -UNBOUNDED
        frames = [frame for frame in frames if first <= frame.start_sample < end]
        if self._observe:
            is_inside = self.first <= self.position < self.end
            self._observe(self.position, chunk if is_inside else chunk[..., :0], frames)
        self.frames += frames


class SegmentedDecoder:
    """Decodes one recording.

    Args:
        open_receiver: Returns a receiver whose first sample has the given index in the recording.
        thread_count: The threads for a file. A pipe is decoded as its samples arrive, in one.
    """

    def __init__(
        self,
        recording: Recording,
        open_receiver: Callable[[int], StreamingReceiver],
        layout: SegmentLayout,
        thread_count: int = 1,
        observe: Observer | None = None,
    ) -> None:
        self._recording, self._layout, self._thread_count = recording, layout, thread_count
        self._open_segment = lambda index: _Segment(index, layout, open_receiver, observe)
        self._segments: deque[_Segment] = deque()
        self._total: Counters | None = None
        self._boundary_frames: list[Frame] = []

    def decode(self) -> Generator[list[Frame], None, None]:
        """Yield the frames in time order, and an empty list for progress without frames."""
        recording = self._recording
        sample_count = (recording.size_octets or 0) // recording.sample_octets
        if recording.extents and self._thread_count > 1 and sample_count > self._layout.length:
            return self._decode_in_threads(sample_count)
        return self._decode_in_order()

    @property
    def counters(self) -> Counters:
        """The counters of the samples that have been decoded."""
        parts = [segment.get_counters() for segment in self._segments]
        parts = [self._total, *parts] if self._total else parts
        return add_counters(parts or [self._open_segment(0).get_counters()])

    def _decode_in_order(self) -> Generator[list[Frame], None, None]:
        segments, layout = self._segments, self._layout
        position = next_index = 0
        for chunk in self._recording.read_chunks():
            end = position + chunk.shape[-1]
            while next_index * layout.length - layout.overlap < end:
                segments.append(self._open_segment(next_index))
                next_index += 1
            for segment in segments:
                segment.process(chunk[..., segment.position - position :])
            position, empty_chunk = end, chunk[..., :0]
            yield self._collect_frames()
        while segments and segments[-1].first >= position:
            segments.pop()
        for segment in segments:
            segment.flush(empty_chunk)
        yield self._collect_frames()

    def _decode_in_threads(self, sample_count: int) -> Generator[list[Frame], None, None]:
        from concurrent.futures import ThreadPoolExecutor

        recording, is_cancelled = self._recording, threading.Event()

        def decode_segment(index: int) -> _Segment:
            segment = self._open_segment(index)
            for chunk in recording.read_range(segment.position, sample_count, CHUNK_SAMPLES):
                segment.process(chunk)
                if segment.is_done or is_cancelled.is_set():
                    return segment
            segment.flush(chunk[..., :0])
            return segment

        with ThreadPoolExecutor(self._thread_count) as executor:
            indices = range(-(-sample_count // self._layout.length))
            futures = (executor.submit(decode_segment, index) for index in indices)
            try:
                # The window bounds the frames in memory when the consumer is slow.
                window = deque(itertools.islice(futures, self._thread_count + 1))
                while window:
                    segment = window.popleft().result()
                    window.extend(itertools.islice(futures, 1))
                    self._segments.append(segment)
                    recording.octets_read = min(segment.end, sample_count) * recording.sample_octets
                    yield self._collect_frames()
            finally:
                is_cancelled.set()
        recording.check_size(recording.size_octets or 0)

    def _collect_frames(self) -> list[Frame]:
        """Take the frames of the finished segments, and those so far of the first other one."""
        frames: list[Frame] = []
        margin = ORDER_MARGIN * self._layout.tolerance
        while self._segments:
            segment = self._segments[0]
            new_frames, segment.frames = segment.frames, []
            # The receivers on both sides of a boundary report the frames that start near it.
            if new_frames and new_frames[0].start_sample < segment.first + margin:
                new_frames = [f for f in new_frames if not self._is_reported(f, segment.first)]
            if new_frames and new_frames[-1].start_sample >= segment.end - margin:
                self._boundary_frames = [
                    frame
                    for frame in self._boundary_frames + new_frames
                    if frame.start_sample >= segment.end - margin
                ]
            frames += new_frames
            if not segment.is_done:
                break
            parts = [self._segments.popleft().get_counters()]
            self._total = add_counters([self._total, *parts] if self._total else parts)
        return frames

    def _is_reported(self, frame: Frame, boundary: int) -> bool:
        return any(
            other.start_sample < boundary
            and abs(other.start_sample - frame.start_sample) <= self._layout.tolerance
            and abs(other.offset_hz - frame.offset_hz) < 1e6 * frame.bandwidth_mhz / 2
            and (other.psdu == frame.psdu or not frame.fcs_ok)
            for other in self._boundary_frames
        )
