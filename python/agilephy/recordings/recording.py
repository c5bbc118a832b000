# SPDX-License-Identifier: GPL-3.0-or-later
"""An open recording, read in chunks so that memory stays constant."""

import bisect
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from agilephy.recordings.extents import Extent, ExtentReader
from agilephy.recordings.formats import SampleFormat, Samples

CHUNK_SAMPLES = 1 << 16  # Fits in a core's L2 cache.
ZERO_BLOCK_OCTETS = 1 << 16  # A multiple of every size of one channel's sample.
NS_PER_S = 1_000_000_000


class Capture(NamedTuple):
    """A run of consecutive samples, which lasts until the next capture.

    Attributes:
        start_sample: The index of its first sample in the recording.
        time_ns: The time of that sample, or None if the file does not state it.
        stream_index: The index of that sample in the radio's stream, lost samples included.
    """

    start_sample: int = 0
    frequency_hz: float | None = None
    time_ns: int | None = None
    stream_index: int = 0


@dataclass
class Recording:
    """One stream of samples, with one channel for each antenna.

    Attributes:
        name: The file's name, for messages.
        stream: The sample data, without any header.
        format: None for a raw file whose suffix names no format; set it before reading.
        sample_rate_hz: None unless the file states it.
        channel_count: The number of channels, whose samples alternate in ``stream``.
        extents: The same data as ``stream``, for random access; None for a pipe.
        warnings: Defects of the file that did not prevent reading it.
    """

    name: str
    stream: io.BufferedReader
    format: SampleFormat | None
    sample_rate_hz: float | None = None
    captures: list[Capture] = field(default_factory=lambda: [Capture()])
    warnings: list[str] = field(default_factory=list)
    channel_count: int = 1
    extents: ExtentReader | None = None
    octets_read: int = 0
    _leading_zero_octets: int = 0
    _head: bytes = b""

    @classmethod
    def from_extents(
        cls, name: str, file: IO[bytes], extents: Sequence[Extent], format: SampleFormat | None
    ) -> "Recording":
        """Return the recording whose samples are in ``extents`` of ``file``."""
        reader = ExtentReader(file, extents)
        return cls(name, io.BufferedReader(reader), format, extents=reader)

    def peek(self, octets: int) -> bytes:
        """Return at least ``octets`` bytes from the start of the signal, if there are that many.

        Leading blocks of zeros are skipped here. `read_chunks` still yields all samples.
        """
        while not self._head.strip(b"\0") and len(self._head) in (0, ZERO_BLOCK_OCTETS):
            self._leading_zero_octets += len(self._head)
            self._head = self.stream.read(ZERO_BLOCK_OCTETS)
            if not self._head:
                break
        self._head += self.stream.read(max(octets - len(self._head), 0))
        return self._head

    def read_chunks(self) -> Iterator[Samples]:
        """Yield the samples as complex64 [n] or [channels, n]. The next chunk overwrites each."""
        decode, sample_octets = self._decode, self.sample_octets
        zero_block_count, remainder = divmod(
            self._leading_zero_octets, ZERO_BLOCK_OCTETS * self.channel_count
        )
        for _ in range(zero_block_count):
            self.octets_read += ZERO_BLOCK_OCTETS * self.channel_count
            yield decode(bytearray(ZERO_BLOCK_OCTETS * self.channel_count))
        chunk_octets = CHUNK_SAMPLES * sample_octets
        filled = remainder + len(self._head)
        buffer = memoryview(bytearray(max(chunk_octets, filled)))
        buffer[remainder:filled] = self._head
        self.octets_read += filled
        while True:
            if complete := filled - filled % sample_octets:
                yield decode(buffer[:complete])
                buffer[: filled - complete] = bytes(buffer[complete:filled])
                filled -= complete
            if not (count := self.stream.readinto1(buffer[filled:chunk_octets])):
                break
            filled += count
            self.octets_read += count
        if not self.octets_read:
            raise ValueError(f"{self.name} is empty")
        self.check_size(self.octets_read)

    def read_range(self, first: int, end: int, chunk_samples: int) -> Iterator[Samples]:
        """Yield the samples ``first`` to ``end`` as `read_chunks` does, on any thread."""
        if self.extents is None:
            raise ValueError(f"{self.name} is a pipe, which has no random access")
        sample_octets = self.sample_octets
        buffer = memoryview(bytearray(chunk_samples * sample_octets))
        for start in range(first, end, chunk_samples):
            chunk, filled = buffer[: (end - start) * sample_octets], 0
            while filled < len(chunk):
                count = self.extents.read_at(chunk[filled:], start * sample_octets + filled)
                if not count:
                    raise ValueError(f"{self.name} became shorter while it was read")
                filled += count
            yield self._decode(chunk)

    def check_size(self, size_octets: int) -> None:
        """Add a warning if ``size_octets`` is not a whole number of samples."""
        if excess_octets := size_octets % self.sample_octets:
            self.warnings.append(
                f"{self.name} ends {excess_octets} bytes into a {self.sample_octets}-byte sample: "
                f"it is truncated, or is not {self._get_format().name}."
            )

    def check_declared_size(self, declared_octets: int) -> None:
        """Add a warning if the file's header declares more sample data than there is."""
        if declared_octets > (self.size_octets or 0):
            self.warnings.append(f"{self.name} is truncated: its header declares more samples.")

    def rewind(self) -> None:
        """Return to the first sample. A pipe keeps only the bytes that `peek` has returned."""
        if self.extents:
            self.stream.seek(0)
            self.octets_read, self._leading_zero_octets, self._head = 0, 0, b""

    @property
    def is_live(self) -> bool:
        """Whether the samples come from a pipe or a device, whose source may not wait."""
        return self.extents is None

    @property
    def size_octets(self) -> int | None:
        """The size of the sample data; None for a pipe."""
        return self.extents.size if self.extents else None

    @property
    def sample_octets(self) -> int:
        """The size of one sample of every channel."""
        return self._get_format().sample_octets * self.channel_count

    def _get_format(self) -> SampleFormat:
        if self.format is None:
            raise ValueError(f"the sample format of {self.name} is unknown")
        return self.format

    def _decode(self, data: bytearray | memoryview) -> Samples:
        return self._get_format().decode_channels(data, self.channel_count)

    def get_frequency_hz(self, sample_index: int, offset_hz: float = 0.0) -> float | None:
        """Return the centre frequency at a sample plus ``offset_hz``; None if it is not stated."""
        center_hz = self.get_capture(sample_index).frequency_hz
        return center_hz + offset_hz if center_hz else None

    def get_capture(self, sample_index: int) -> Capture:
        """Return the capture that holds the sample at ``sample_index``."""
        following = bisect.bisect(self.captures, sample_index, lo=1, key=lambda c: c.start_sample)
        return self.captures[following - 1]

    def get_time_ns(self, sample_index: int) -> int:
        """Return the time of the sample at ``sample_index``; 0 starts an undated recording."""
        if not (sample_rate_hz := self.sample_rate_hz):
            raise ValueError(f"the sample rate of {self.name} is unknown")
        if self.get_capture(sample_index).time_ns is None:
            self._fill_capture_times(sample_rate_hz)
        capture = self.get_capture(sample_index)
        elapsed_s = (sample_index - capture.start_sample) / sample_rate_hz
        return (capture.time_ns or 0) + round(elapsed_s * NS_PER_S)

    def _fill_capture_times(self, sample_rate_hz: float) -> None:
        """Date each undated capture from the preceding dated one, else from the first, else 0."""
        first = self.captures[0]
        origin = Capture(time_ns=0, stream_index=first.stream_index - first.start_sample)
        reference = next((c for c in self.captures if c.time_ns is not None), origin)
        for index, capture in enumerate(self.captures):
            if capture.time_ns is not None:
                reference = capture
                continue
            elapsed_s = (capture.stream_index - reference.stream_index) / sample_rate_hz
            time_ns = (reference.time_ns or 0) + round(elapsed_s * NS_PER_S)
            self.captures[index] = capture._replace(time_ns=time_ns)
