# SPDX-License-Identifier: GPL-3.0-or-later
"""Writing a recording in chunks."""

import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from agilephy.recordings.formats import (
    FORMATS,
    SampleFormat,
    Samples,
    get_suffix_format,
    parse_format,
)
from agilephy.recordings.sigmf_reader import DATASET_SUFFIX, METADATA_SUFFIX
from agilephy.util.atomic import atomic_write
from agilephy.util.file_guard import STANDARD_STREAM

WAV_FORMATS = ("cf32", "ci16", "cu8", "cf64")
_WAVE_FORMAT_PCM, _WAVE_FORMAT_IEEE_FLOAT = 1, 3
_RF64_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHH 4sI")  # RF64, ds64, fmt and data.
_SIZE_IN_DS64 = 0xFFFF_FFFF
UNSUPPORTED_SUFFIXES = (".npy", ".npz", ".mat", ".gz", ".zip", ".xz", ".h5", ".csv")


@dataclass
class RecordingWriter:
    """Appends samples to an open recording."""

    file: BinaryIO
    format: SampleFormat
    sample_count: int = 0

    def write(self, samples: Samples) -> None:
        """Append complex64 [n] or [channels, n], or raise ValueError if a sample would clip."""
        self.file.write(self.format.encode(samples.T.ravel()).data)
        self.sample_count += samples.shape[-1]


@contextmanager
def create_recording(
    path: Path, sample_rate_hz: float, format_name: str | None = None, channel_count: int = 1
) -> Iterator[RecordingWriter]:
    """Yield the writer of a recording, which appears at ``path`` only if the block succeeds.

    The suffix selects SigMF (.sigmf-meta or .sigmf-data), RF64 (.wav) or raw samples; ``-`` is
    standard output. The format is ``format_name``, else that of the suffix, else cf32.
    """
    sample_format = (
        parse_format(format_name) if format_name else get_suffix_format(path) or FORMATS["cf32"]
    )
    suffix = path.suffix.lower()
    if suffix == ".sigmf":
        raise ValueError(f"SigMF is written as a pair of files: name {path}-meta")
    if suffix in UNSUPPORTED_SUFFIXES:
        raise ValueError(
            f"cannot write a {suffix} file: name a {METADATA_SUFFIX}, .wav or raw file"
        )
    if suffix == ".wav" and sample_format.name not in WAV_FORMATS:
        raise ValueError(f"a WAV file holds {', '.join(WAV_FORMATS)}, not {sample_format.name}")
    if channel_count > 1 and suffix not in (METADATA_SUFFIX, DATASET_SUFFIX):
        raise ValueError(
            f"only SigMF holds {channel_count} channels: name a {METADATA_SUFFIX} file"
        )
    with ExitStack() as stack:

        def create_file(file_path: Path) -> BinaryIO:
            return stack.enter_context(stack.enter_context(atomic_write(file_path)).open("wb"))

        if path == STANDARD_STREAM:
            file = sys.stdout.buffer
        elif suffix in (METADATA_SUFFIX, DATASET_SUFFIX):
            metadata_file = create_file(path.with_suffix(METADATA_SUFFIX))
            metadata_file.write(
                _format_sigmf_metadata(sample_format, sample_rate_hz, channel_count)
            )
            metadata_file.flush()  # A full disk must show before the dataset is replaced.
            file = create_file(path.with_suffix(DATASET_SUFFIX))
        else:
            file = create_file(path)
        writer = RecordingWriter(file, sample_format)
        if suffix == ".wav":
            if not file.seekable():
                raise ValueError(
                    f"{path} is a pipe, and a WAV file needs seeking: write raw samples"
                )
            file.write(_pack_rf64_header(sample_format, sample_rate_hz, 0))
        yield writer
        if suffix == ".wav":
            file.seek(0)
            file.write(_pack_rf64_header(sample_format, sample_rate_hz, writer.sample_count))


def _format_sigmf_metadata(
    sample_format: SampleFormat, sample_rate_hz: float, channel_count: int
) -> bytes:
    from sigmf import SigMFFile

    datatype = sample_format.name + ("_le" if sample_format.component.itemsize > 1 else "")
    metadata = SigMFFile(
        global_info={
            "core:datatype": datatype,
            "core:sample_rate": sample_rate_hz,
            "core:num_channels": channel_count,
        }
    )
    metadata.add_capture(0)
    return metadata.dumps().encode()


def _pack_rf64_header(
    sample_format: SampleFormat, sample_rate_hz: float, sample_count: int
) -> bytes:
    """Return the header of EBU Tech 3306. libsndfile's writer would hide the cause of an error."""
    sample_octets, rate_hz = sample_format.sample_octets, round(sample_rate_hz)
    data_size = sample_count * sample_octets
    encoding = _WAVE_FORMAT_IEEE_FLOAT if sample_format.component.kind == "f" else _WAVE_FORMAT_PCM
    return _RF64_HEADER.pack(
        *(b"RF64", _SIZE_IN_DS64, b"WAVE"),
        *(b"ds64", 28, _RF64_HEADER.size - 8 + data_size, data_size, sample_count, 0),
        *(
            b"fmt ",
            16,
            encoding,
            2,
            rate_hz,
            rate_hz * sample_octets,
            sample_octets,
            4 * sample_octets,
        ),
        *(b"data", _SIZE_IN_DS64),
    )
