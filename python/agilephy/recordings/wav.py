# SPDX-License-Identifier: GPL-3.0-or-later
"""Stereo WAV, RF64 and Wave64 recordings: I in the left channel and Q in the right."""

import io
import struct
from typing import IO

import numpy as np

from agilephy.recordings.extents import Extent
from agilephy.recordings.formats import SampleFormat
from agilephy.recordings.recording import Recording

COMPONENT_TYPES = {"PCM_U8": "u1", "PCM_16": "i2", "PCM_32": "i4", "FLOAT": "f4", "DOUBLE": "f8"}
UNKNOWN_SIZE = 0xFFFF_FFFF  # Written by RF64, and by programs that stream.
RIFF_SIZE_MODULUS = 1 << 32
CHUNK_HEADER_OCTETS = 8


def open_wav(name: str, file: IO[bytes]) -> list[Recording]:
    """Open a WAV file, also one whose 32-bit size field overflowed or was never updated."""
    import soundfile

    byte_order = ">" if file.read(4) == b"RIFX" else "<"
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        with soundfile.SoundFile(file) as wav:
            wav.seek(0)
            offset = file.tell()
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string) from None
    if wav.channels != 2 or wav.subtype not in COMPONENT_TYPES:
        raise ValueError(
            f"it has {wav.channels} channels of {wav.subtype}; "
            f"I and Q need two, of {', '.join(COMPONENT_TYPES)}"
        )
    sample_format = SampleFormat(np.dtype(byte_order + COMPONENT_TYPES[wav.subtype]))
    size = declared_size = wav.frames * sample_format.sample_octets
    if wav.format in ("WAV", "WAVEX"):
        file.seek(offset - 4)
        (declared_size,) = struct.unpack(byte_order + "I", file.read(4))
        data_ends = range(offset + declared_size, file_size, RIFF_SIZE_MODULUS)
        valid_ends = (
            end for end in data_ends if _has_only_chunks(file, end, file_size, byte_order)
        )
        size = next(valid_ends, file_size) - offset
    recording = Recording.from_extents(name, file, [Extent(offset, size)], sample_format)
    recording.sample_rate_hz = wav.samplerate
    if declared_size != UNKNOWN_SIZE:
        recording.check_declared_size(declared_size)
    return [recording]


def _has_only_chunks(file: IO[bytes], offset: int, file_size: int, byte_order: str) -> bool:
    """Return whether RIFF chunks, and not further samples, fill the file from ``offset`` on."""
    while offset + CHUNK_HEADER_OCTETS <= file_size:
        file.seek(offset)
        identifier, size = struct.unpack(byte_order + "4sI", file.read(CHUNK_HEADER_OCTETS))
        if not identifier.strip().replace(b"_", b"").isalnum():
            return False
        offset += CHUNK_HEADER_OCTETS + size + size % 2
    return file_size <= offset <= file_size + 1  # Some writers omit the last padding byte.
