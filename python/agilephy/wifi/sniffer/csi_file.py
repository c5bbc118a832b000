# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes each frame's time, addresses and CSI to a NumPy archive, in constant memory."""

import math
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from agilephy.recordings import Recording
from agilephy.wifi.receiver import Frame
from agilephy.wifi.sniffer.headers import parse_header
from agilephy.wifi.standard import SUBCARRIERS, get_channel_frequency_hz

BATCH_FRAMES = 256  # A pipe delivers frames singly, and each array costs a NumPy call per batch.
ADDRESS_TYPE = "<U17"
# The type of one element along each array's first axis.
FRAME_ARRAYS = {
    "start_sample": "<i8",
    "offset_hz": "<f8",
    "bandwidth_mhz": "<i2",
    "format": "<U6",
    "fcs_ok": "?",
    "snr_db": "<f4",
    "power_dbfs": "<f4",
    "cfo_hz": "<f4",
    "csi": f"({len(SUBCARRIERS)},)<c8",
}
HEADER_ARRAYS = {"transmitter": ADDRESS_TYPE, "receiver": ADDRESS_TYPE, "bssid": ADDRESS_TYPE}
OTHER_ARRAYS = {
    "time_s": "<f8",
    "time_ns": "<i8",
    "frequency_hz": "<f8",
    "channel": "<i2",
    "data_csi": "<c8",
    "data_csi_start": "<i8",
    "data_csi_shape": "(3,)<i2",
    "subcarriers": "<i2",
}
ARRAY_TYPES = {
    name: np.dtype(code) for name, code in (FRAME_ARRAYS | HEADER_ARRAYS | OTHER_ARRAYS).items()
}
CHANNEL_NUMBERS = {get_channel_frequency_hz(n): n for n in (*range(1, 15), *range(32, 185))}
NO_CSI = np.empty((0, 0, 0), np.complex64)


class CsiWriter(ExitStack):
    """Spools each array to an unnamed file in ``spool_directory``, until `write_archive`."""

    _pending: list[Frame]
    _sizes: dict[str, int]  # Of each spool's complete rows, in bytes.

    def __init__(self, spool_directory: Path | None) -> None:
        super().__init__()
        self._spools = {
            name: self.enter_context(tempfile.TemporaryFile(dir=spool_directory))  # noqa: SIM115
            for name in ARRAY_TYPES
        }
        self._recording: Recording | None = None
        self._append("subcarriers", SUBCARRIERS)
        self._commit_rows()

    def add_frames(self, frames: list[Frame], recording: Recording) -> None:
        """Append a row for each frame. The recording must have a sample rate."""
        if recording is not self._recording or len(self._pending) >= BATCH_FRAMES:
            self._write_pending()
        self._recording = recording
        self._pending += frames

    def _write_pending(self) -> None:
        """Spool the pending rows. A call that was interrupted can be repeated."""
        frames, recording = self._pending, self._recording
        if not frames or not recording:
            return
        for name, spool in self._spools.items():
            spool.seek(self._sizes[name])
        for name in FRAME_ARRAYS:
            self._append(name, [getattr(frame, name) for frame in frames])
        headers = [parse_header(frame.psdu) for frame in frames]
        for name in HEADER_ARRAYS:
            self._append(name, [getattr(header, name) or "" for header in headers])

        times_ns = np.array([recording.get_time_ns(f.start_sample) for f in frames])
        self._append("time_ns", times_ns)
        self._append("time_s", (times_ns - recording.get_time_ns(0)) / 1e9)
        frequencies_hz = [
            recording.get_frequency_hz(frame.start_sample, frame.offset_hz) or math.nan
            for frame in frames
        ]
        self._append("frequency_hz", frequencies_hz)
        self._append("channel", [CHANNEL_NUMBERS.get(hertz, 0) for hertz in frequencies_hz])

        matrices = [NO_CSI if frame.data_csi is None else frame.data_csi for frame in frames]
        first = self._sizes["data_csi"] // ARRAY_TYPES["data_csi"].itemsize
        bounds = np.cumsum([first, *(matrix.size for matrix in matrices)])
        self._append("data_csi", np.concatenate(matrices, axis=None))
        self._append("data_csi_start", bounds[:-1])
        self._append("data_csi_shape", [matrix.shape for matrix in matrices])
        self._commit_rows()

    def write_archive(self, file: BinaryIO) -> None:
        """Write all rows as an uncompressed .npz archive."""
        self._write_pending()
        with zipfile.ZipFile(file, "w") as archive:
            for name, spool in self._spools.items():
                dtype = ARRAY_TYPES[name]
                shape = (self._sizes[name] // dtype.itemsize, *dtype.shape)
                header = {"descr": dtype.base.str, "fortran_order": False, "shape": shape}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    spool.seek(0)
                    shutil.copyfileobj(spool, member)
                spool.truncate(0)  # Frees the disk space before the next array is copied.

    def _commit_rows(self) -> None:
        sizes = {name: spool.tell() for name, spool in self._spools.items()}
        self._sizes, self._pending = sizes, []

    def _append(self, name: str, values: object) -> None:
        self._spools[name].write(np.asarray(values, ARRAY_TYPES[name].base).tobytes())
