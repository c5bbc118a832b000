# SPDX-License-Identifier: GPL-3.0-or-later
"""Selects the reader of a recording. A magic number takes precedence over the file's suffix."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from agilephy.recordings import arrays, gnuradio_meta, sigmf_reader, wav
from agilephy.recordings.extents import Extent
from agilephy.recordings.formats import get_suffix_format, parse_format
from agilephy.recordings.recording import Recording
from agilephy.util.file_guard import STANDARD_STREAM

MAGIC_OCTETS = 512
TAR_MAGIC_OFFSET = 257
PIPE_OCTETS = 1 << 20  # The default limit for an unprivileged user.

ContainerReader = Callable[[str, IO[bytes]], list[Recording]]

# Each container's magic number is long enough that no samples begin with it by chance.
UNSUPPORTED_CONTAINERS = {
    b"\x1f\x8b\x08\x00": "gzip file; decompress it",
    b"\x1f\x8b\x08\x08": "gzip file; decompress it",
    b"\xfd7zXZ\x00": "xz file; decompress it",
    b"\x28\xb5\x2f\xfd": "Zstandard file; decompress it",
    b"\x04\x22\x4d\x18": "LZ4 file; decompress it",
    b"BZh91AY&SY": "bzip2 file; decompress it",
    b"PK\x03\x04": "ZIP archive; unpack it",
    b"7z\xbc\xaf\x27\x1c": "7-Zip archive; unpack it",
    b"Rar!\x1a\x07": "RAR archive; unpack it",
    b"MATLAB 7.3": "MATLAB 7.3 (HDF5) file; save it with -v7",
    b"\x89HDF\r\n\x1a\n": "HDF5 file; export its samples",
    b"TDSm": "TDMS file; export its samples",
    b"BLUE": "MIDAS BLUE file; convert it with sigmf_convert",
    b"fLaC": "FLAC file; convert it to WAV",
    b"OggS": "Ogg file, not a recording of samples",
    b"PAR1": "Parquet file; export its samples",
    b"\x89PNG": "PNG image, not a recording of samples",
    b"%PDF": "PDF document, not a recording of samples",
    b"\x0a\x0d\x0d\x0a": "pcapng capture of frames, not of samples; open it in Wireshark",
    **dict.fromkeys(
        (b"\xd4\xc3\xb2\xa1", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\xa1\xb2\x3c\x4d"),
        "pcap capture of frames, not of samples; open it in Wireshark",
    ),
}


@contextmanager
def open_recordings(
    path: Path, format_name: str | None = None, *, allow_channels: bool = False
) -> Iterator[list[Recording]]:
    """Open a file, or ``-`` for standard input. Only a SigMF archive holds several recordings.

    Args:
        path: A SigMF, WAV, NumPy, MATLAB, GNU Radio File Meta Sink or raw file.
        format_name: The sample format, which replaces the one that the file states.
        allow_channels: Accept several channels, for which `Recording.read_chunks` yields matrices.
    """
    sample_format = parse_format(format_name) if format_name else None
    if not path.name:
        raise ValueError(f"{path} is a directory; name a recording in it")
    with ExitStack() as stack:
        metadata_path = None if path == STANDARD_STREAM else sigmf_reader.find_metadata_path(path)
        recordings = (
            _open_sigmf_pair(metadata_path, stack) if metadata_path else _open_file(path, stack)
        )
        for recording in recordings:
            if recording.channel_count > 1 and not allow_channels:
                raise ValueError(
                    f"{recording.name} has {recording.channel_count} channels; expected one"
                )
            # A matching name keeps the byte order that the file states.
            if sample_format and not (
                recording.format and recording.format.name == sample_format.name
            ):
                recording.format = sample_format
        yield recordings


def _open_sigmf_pair(metadata_path: Path, stack: ExitStack) -> list[Recording]:
    with _translate_errors(str(metadata_path), "SigMF"), metadata_path.open("rb") as file:
        metadata = sigmf_reader.read_metadata(file)
        dataset_path = metadata_path.with_name(
            sigmf_reader.get_dataset_name(metadata_path.name, metadata)
        )
    if not dataset_path.exists():
        raise ValueError(f"{metadata_path} has no {dataset_path.name} beside it")
    dataset = stack.enter_context(dataset_path.open("rb", buffering=0))
    with _translate_errors(str(metadata_path), "SigMF"):
        return [sigmf_reader.open_dataset(str(metadata_path), dataset, metadata)]


def _open_file(path: Path, stack: ExitStack) -> list[Recording]:
    if path == STANDARD_STREAM:
        name, file = "standard input", cast(io.BufferedReader, sys.stdin.buffer)
    else:
        name, file = str(path), stack.enter_context(path.open("rb"))
    if container := _identify_container(name, file.peek(MAGIC_OCTETS), path.suffix.lower()):
        container_name, read_container = container
        with _translate_errors(name, container_name):
            return read_container(name, file if file.seekable() else _spool(file, stack))
    header_path = Path(f"{path}.hdr")
    if header_path.is_file() and gnuradio_meta.is_file_meta_header(
        headers := header_path.read_bytes()
    ):
        with _translate_errors(name, "GNU Radio metadata"):
            return gnuradio_meta.open_file_meta(name, file, io.BytesIO(headers))
    sample_format, status = get_suffix_format(path), os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode):  # Also standard input that is redirected from a file.
        extent = Extent(file.tell(), max(status.st_size - file.tell(), 0))
        return [Recording.from_extents(name, file, [extent], sample_format)]
    _enlarge_pipe(file)
    return [Recording(name, file, sample_format)]


def _enlarge_pipe(file: IO[bytes]) -> None:
    """Let a read return more than Linux's default of 64 kB, which is 0.4 ms of cf32 at 20 MS/s."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # It is not a pipe, or the user's limit is lower.
            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, PIPE_OCTETS)


def _identify_container(name: str, head: bytes, suffix: str) -> tuple[str, ContainerReader] | None:
    if head.startswith((b"RIFF", b"RIFX", b"RF64", b"riff\x2e\x91")):
        return "WAV", wav.open_wav
    if head.startswith(b"\x93NUMPY"):
        return "NumPy", arrays.open_npy
    if head.startswith(b"PK\x03\x04") and b".npy" in head[:MAGIC_OCTETS]:
        return "NumPy", arrays.open_npz
    if head.startswith(b"MATLAB 5.0"):
        return "MATLAB", arrays.open_mat
    if head.startswith(b"ustar", TAR_MAGIC_OFFSET):
        return "SigMF", sigmf_reader.open_archive
    if gnuradio_meta.is_file_meta_header(head):
        if suffix == ".hdr":
            raise ValueError(f"{name} holds only headers; name the data file beside it")
        return "GNU Radio metadata", gnuradio_meta.open_file_meta
    for magic_number, description in UNSUPPORTED_CONTAINERS.items():
        if head.startswith(magic_number):
            raise ValueError(f"{name} is an unsupported container: {description}")
    if _is_text(head):
        raise ValueError(f"{name} is text, not binary samples; save it as NumPy or raw samples")
    return {
        ".wav": ("WAV", wav.open_wav),
        ".npy": ("NumPy", arrays.open_npy),
        ".mat": ("MATLAB", arrays.open_mat),
        ".sigmf": ("SigMF", sigmf_reader.open_archive),
    }.get(suffix)


def _is_text(head: bytes) -> bool:
    """Return whether ``head`` is lines of printable ASCII."""
    lines = head.removeprefix(b"\xef\xbb\xbf").expandtabs().splitlines()
    return len(lines) > 1 and all(line.isascii() and line.decode().isprintable() for line in lines)


def _spool(pipe: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """Copy a pipe to a temporary file, since the readers of containers seek."""
    import shutil
    import tempfile

    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(pipe, file)
    file.seek(0)
    return file


@contextmanager
def _translate_errors(name: str, container_name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # NumPy, SciPy and tarfile raise many types for a corrupt file.
        if isinstance(error, OSError) and error.errno:
            raise
        reason = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{name} is not a readable {container_name} recording: {reason}") from None
