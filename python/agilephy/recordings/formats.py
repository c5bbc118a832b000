# SPDX-License-Identifier: GPL-3.0-or-later
"""Sample formats: how one complex sample is stored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complex64]

MAX_CHANNELS = 4
MAX_SAMPLE_VALUE = 1e15  # The receiver takes a larger value as zero.
MIN_SAMPLE_VALUE = 1e-20
FLOAT_TEST_VALUES = 1 << 16
MAX_IMPLAUSIBLE_FRACTION = 0.2  # Integers read as float32 give 0.5 or more.


@dataclass(frozen=True)
class SampleFormat:
    """Interleaved I and Q of the type ``component``. An integer's range represents -1 to 1."""

    component: np.dtype

    @property
    def sample_octets(self) -> int:
        return 2 * self.component.itemsize

    @property
    def name(self) -> str:
        """The SigMF datatype, without its byte order."""
        return f"c{self.component.kind}{8 * self.component.itemsize}"

    @property
    def quantization_step(self) -> float:
        """The value of an integer's lowest bit; 0 for floating point."""
        return 0.0 if self.component.kind == "f" else 1 / self._full_scale

    def decode(self, data: bytes | bytearray | memoryview) -> Samples:
        """Return the complete samples in ``data``, complex64 [n], without a copy if possible."""
        values = np.frombuffer(data, self.component, len(data) // self.sample_octets * 2)
        if self.component == np.float32:
            return values.view(np.complex64)
        if self.component.kind == "f":
            with np.errstate(over="ignore", invalid="ignore"):  # The receiver counts such values.
                return values.astype(np.float32).view(np.complex64)
        scaled = values.astype(np.float32)
        scaled *= self.quantization_step
        if self.component.kind == "u":
            scaled -= 1
        return scaled.view(np.complex64)

    def decode_channels(self, data: bytes | bytearray | memoryview, channel_count: int) -> Samples:
        """Return interleaved channels as complex64 [channel_count, n], or one channel as [n]."""
        samples = self.decode(data)
        if channel_count == 1:
            return samples
        return samples[: len(samples) // channel_count * channel_count].reshape(-1, channel_count).T

    def encode(self, samples: Samples) -> NDArray:
        """Return complex64 [n] as components [2 * n], or raise ValueError if one would clip."""
        values = samples.view(np.float32)
        if self.component.kind == "f":
            return values.astype(self.component, copy=False)
        scaled = values * np.float32(self._full_scale)
        np.rint(scaled, out=scaled)
        if len(scaled) and not -self._full_scale <= scaled.min() <= scaled.max() < self._full_scale:
            peak = np.abs(values).max()
            raise ValueError(f"a peak of {peak:.3g} would clip in {self.name}: lower the gain")
        if self.component.kind == "u":
            scaled += self._full_scale
        return scaled.astype(self.component)

    @property
    def _full_scale(self) -> int:
        return 1 << 8 * self.component.itemsize - 1


FORMATS = {
    sample_format.name: sample_format
    for sample_format in map(SampleFormat, map(np.dtype, ("<f4", "<i2", "i1", "u1", "<f8")))
}

# The names that UHD, SoapySDR and GNU Radio use.
_SYNONYMS = {"cf32": "fc32 cfile", "ci16": "sc16 cs16", "ci8": "sc8 cs8", "cf64": "fc64"}
_FORMATS_BY_NAME = FORMATS | {
    synonym: FORMATS[name] for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split()
}


def parse_format(name: str) -> SampleFormat:
    """Return the format called ``name``, or raise ValueError."""
    if (sample_format := _FORMATS_BY_NAME.get(name.lower().removesuffix("_le"))) is None:
        raise ValueError(f"the format must be one of {', '.join(FORMATS)}, got {name!r}")
    return sample_format


def get_suffix_format(path: Path) -> SampleFormat | None:
    """Return the format that the suffix of ``path`` names, or None."""
    return _FORMATS_BY_NAME.get(path.suffix[1:].lower())


def is_plausible_float32(data: bytes) -> bool:
    """Return whether ``data`` can be float32 samples. Integers read so are mostly tiny or huge."""
    words = np.frombuffer(data, "<u4", len(data) // 4)
    magnitudes = np.abs(words[words != 0][:FLOAT_TEST_VALUES].view("<f4"))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes != 0)]
    is_implausible = (magnitudes < MIN_SAMPLE_VALUE) | (magnitudes > MAX_SAMPLE_VALUE)
    return bool(np.count_nonzero(is_implausible) <= MAX_IMPLAUSIBLE_FRACTION * len(magnitudes))
