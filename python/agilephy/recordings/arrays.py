# SPDX-License-Identifier: GPL-3.0-or-later
"""Recordings stored as NumPy arrays (.npy, .npz) or MATLAB variables (.mat)."""

import io
from collections.abc import Mapping, Sequence
from typing import IO

import numpy as np

from agilephy.recordings.extents import Extent
from agilephy.recordings.formats import MAX_CHANNELS, SampleFormat
from agilephy.recordings.recording import Recording

MIN_RECORDING_VALUES = 64  # A smaller variable beside the samples is a parameter.
SAMPLE_RATE_NAMES = ("fs", "samplerate", "sampleratehz", "samprate")


def open_npy(name: str, file: IO[bytes]) -> list[Recording]:
    """Open a .npy file. An array in row-major order is streamed, and any other is loaded."""
    version = np.lib.format.read_magic(file)
    read_header = {1: np.lib.format.read_array_header_1_0}.get(
        version[0], np.lib.format.read_array_header_2_0
    )
    shape, is_column_major, dtype = read_header(file)
    sample_format = _get_format(dtype, shape)
    dimensions = _squeeze_shape(shape)
    if len(dimensions) == 2 and is_column_major == _is_interleaved(dimensions):
        file.seek(0)
        return [_convert_array(name, np.load(file))]
    offset = file.tell()
    declared_size = int(np.prod(shape)) * dtype.itemsize
    size = min(declared_size, file.seek(0, io.SEEK_END) - offset)
    recording = Recording.from_extents(name, file, [Extent(offset, size)], sample_format)
    recording.channel_count = _count_channels(dtype, shape)
    recording.check_declared_size(declared_size)
    return [recording]


def open_npz(name: str, file: IO[bytes]) -> list[Recording]:
    """Open the one array of samples in a .npz archive."""
    with np.load(file) as archive:
        return [_select_variable(name, dict(archive))]


def open_mat(name: str, file: IO[bytes]) -> list[Recording]:
    """Open the one array of samples in a MATLAB file of version 5 to 7."""
    from scipy.io import loadmat

    variables = {key: value for key, value in loadmat(file).items() if not key.startswith("__")}
    return [_select_variable(name, variables)]


def _select_variable(name: str, variables: Mapping[str, object]) -> Recording:
    arrays = {
        key: value
        for key, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "cfiu"
    }
    long_keys = [key for key, array in arrays.items() if array.size >= MIN_RECORDING_VALUES]
    keys = [key for key in long_keys if arrays[key].dtype.kind == "c"] or long_keys
    if len(keys) != 1:
        raise ValueError(
            f"expected one array of samples, found {len(keys)} among the variables "
            f"{', '.join(variables)}; save that array alone"
        )
    recording = _convert_array(name, arrays[keys[0]])
    for key, array in arrays.items():
        if key.lower().replace("_", "") in SAMPLE_RATE_NAMES and array.size == 1:
            recording.sample_rate_hz = float(array.real.item())
    return recording


def _convert_array(name: str, array: np.ndarray) -> Recording:
    sample_format = _get_format(array.dtype, array.shape)
    array = np.squeeze(array)
    data = (array.T if array.ndim == 2 and not _is_interleaved(array.shape) else array).tobytes()
    recording = Recording.from_extents(
        name, io.BytesIO(data), [Extent(0, len(data))], sample_format
    )
    recording.channel_count = _count_channels(array.dtype, array.shape)
    return recording


def _squeeze_shape(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length != 1]


def _is_interleaved(shape: Sequence[int]) -> bool:
    """Return whether a matrix has a row for each sample, with I and Q or the channels in it."""
    return shape[1] <= shape[0]


def _count_channels(dtype: np.dtype, shape: tuple[int, ...]) -> int:
    dimensions = _squeeze_shape(shape)
    return min(dimensions) if dtype.kind == "c" and len(dimensions) == 2 else 1


def _get_format(dtype: np.dtype, shape: tuple[int, ...]) -> SampleFormat:
    dimensions = _squeeze_shape(shape)
    if (
        dtype.kind == "c"
        and len(dimensions) <= 2
        and 1 <= _count_channels(dtype, shape) <= MAX_CHANNELS
    ):
        return SampleFormat(np.dtype(f"{dtype.str[0]}f{dtype.itemsize // 2}"))
    if dtype.kind in "fiu" and (len(dimensions) == 1 or (len(dimensions) == 2 and 2 in dimensions)):
        return SampleFormat(dtype)
    raise ValueError(
        f"it holds {dtype} of shape {shape}; expected a complex vector, up to "
        f"{MAX_CHANNELS} complex rows or columns, interleaved I and Q, or two columns of I and Q"
    )
