# SPDX-License-Identifier: GPL-3.0-or-later
"""The Wi-Fi cores on recordings: `agilephy.wifi`'s receiver and transmitter, with a ``target``."""

import dataclasses
import math
from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy import wifi
from agilephy.offload.cores.wifi_tables import LEVEL_PER_RMS
from agilephy.offload.wifi.fpga import WifiReceiverDriver, WifiTransmitterDriver
from agilephy.offload.wifi.packets import (
    FULL_SCALE,
    CoreFrame,
    from_sc16,
    pack_ht_request,
    pack_request,
    to_sc16,
)
from agilephy.util.target import Target, TargetLike

MAX_PAD_US = 1e6
SLICE_SAMPLES = 1 << 18  # Samples per simulation call, which bounds the memory use.
FLUSH_SAMPLES = 336  # One symbol, which the stream's end may have truncated, plus the latency.
STAGE_COUNTERS = ("detected", "signal_ok", "fcs_ok", "fcs_bad", "high_throughput", "truncated")

# Automatic scaling moves the peak to TARGET_PEAK when it leaves the range. Fractions of full scale.
MIN_PEAK, TARGET_PEAK, MAX_PEAK = 2**-11, 2**-2, 2**-1
MAX_CLIPPED_VALUES = 8  # Outliers in a chunk that are excluded from its peak.
MIN_ESTIMATION_SAMPLES = 1024  # Enough to estimate the DC offset and to detect a low input level.
DC_BLOCK_SAMPLES = 128  # Two blocks fit in the shortest interframe space.
DC_MIN_SNR = 10  # A DC estimate is used if its power is this many times its variance.
BUSY_POLL_SAMPLES = 16  # The interval at which a pending rescale polls the register `busy`.
MAX_INPUT_VALUE = 1e15  # Larger and non-finite values are zeroed, as in the host's receiver.

_transmitter_lock = Lock()


def _check_simulated(target: TargetLike) -> None:
    if not Target.parse(target).is_verilator:
        raise ValueError(
            f"streaming samples through the Wi-Fi cores requires the target verilator, got "
            f"{str(target)!r}. In a USRP they are connected to the radio: use the transceiver "
            "block, or agilephy.offload.wifi_radio.Transceiver"
        )


def _estimate_dc(samples: NDArray[np.complex64]) -> complex:
    """Return the mean of the lowest-power blocks, or 0 if it is not significant."""
    block_count = len(samples) // DC_BLOCK_SAMPLES
    blocks = samples[: block_count * DC_BLOCK_SAMPLES].reshape(-1, DC_BLOCK_SAMPLES)
    powers = blocks.astype(complex).var(axis=1)
    idle_blocks = blocks[powers <= 2 * powers.min()].astype(complex)
    dc = complex(idle_blocks.mean())
    return dc if abs(dc) ** 2 * idle_blocks.size > DC_MIN_SNR * idle_blocks.var() else 0


class Receiver:
    """The receiver core in simulation, with the interface of `agilephy.wifi.Receiver`.

    Args:
        full_scale: The amplitude at which sc16 clips. By default it tracks the input's peaks, like
            an AGC, and changes only between frames.
    """

    def __init__(
        self,
        *,
        target: TargetLike = "verilator",
        bandwidth_mhz: float = 20,
        keep_bad_fcs: bool = False,
        full_scale: float | None = None,
    ) -> None:
        _check_simulated(target)
        if full_scale is not None and not 0 < full_scale < math.inf:
            raise ValueError(f"full_scale must be a positive amplitude, got {full_scale}")
        self._level_meter = wifi.Receiver(bandwidth_mhz=bandwidth_mhz)  # Measures input levels.
        self._driver = WifiReceiverDriver(target)
        self._driver.load(bandwidth_mhz=bandwidth_mhz, keep_bad_fcs=keep_bad_fcs)
        self._device = self._driver.device
        self._is_auto_scaled = full_scale is None
        self._full_scale = full_scale or 1.0
        self._is_scale_initialized = False
        self._padding_samples = 0  # Samples that `flush` has added.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the core. Further calls have no effect."""
        self._driver.close()

    def process(self, chunk: ArrayLike) -> list[wifi.Frame]:
        """Process the next complex samples [n], and return the frames decoded so far."""
        self._level_meter.process(chunk)
        samples = np.asarray(chunk)
        frames = []
        for start in range(0, samples.size, SLICE_SAMPLES):
            components = (
                samples[start : start + SLICE_SAMPLES].astype(np.complex64).view(np.float32)
            )
            components[~(np.abs(components) <= MAX_INPUT_VALUE)] = 0
            frames += self._scale_and_decode(components.view(np.complex64))
        return frames

    def flush(self) -> list[wifi.Frame]:
        """End the stream and return its last frames. Sample indices continue in the next one."""
        frames = self._decode_words(np.full(FLUSH_SAMPLES, self._device.read("dc"), np.uint32))
        self._device.write("give_up", 1)
        self._level_meter.flush()
        self._padding_samples += FLUSH_SAMPLES
        self._is_scale_initialized = False
        return frames

    @property
    def counters(self) -> wifi.Counters:
        """The core's stage counters, and the levels of the input before it was scaled."""
        stages = self._driver.read_counters(STAGE_COUNTERS)
        return dataclasses.replace(self._level_meter.counters, **stages)

    def _scale_and_decode(self, samples: NDArray[np.complex64]) -> list[wifi.Frame]:
        frames = []
        if self._is_auto_scaled and (full_scale := self._select_full_scale(samples)):
            while len(samples) and self._is_receiving_frame():
                frames += self._decode_words(to_sc16(samples[:BUSY_POLL_SAMPLES], self._full_scale))
                samples = samples[BUSY_POLL_SAMPLES:]
            if len(samples):
                frames += self._rescale(full_scale, samples)
        return frames + self._decode_words(to_sc16(samples, self._full_scale))

    def _is_receiving_frame(self) -> bool:
        """Return whether the core is receiving a frame that the current scale does not clip."""
        is_unclipped = self._device.read("level") < LEVEL_PER_RMS * FULL_SCALE / 2
        return bool(self._is_scale_initialized and is_unclipped and self._device.read("busy"))

    def _select_full_scale(self, samples: NDArray[np.complex64]) -> float | None:
        """Return a new full scale, if these samples need one."""
        is_long_chunk = len(samples) >= MIN_ESTIMATION_SAMPLES
        magnitudes = np.abs(samples.view(np.float32))
        rank = len(magnitudes) - 1 - MAX_CLIPPED_VALUES * is_long_chunk
        peak = float(np.partition(magnitudes, rank)[rank])
        is_too_low = is_long_chunk and peak < MIN_PEAK * self._full_scale
        if peak and (
            not self._is_scale_initialized or is_too_low or peak > MAX_PEAK * self._full_scale
        ):
            return 2.0 ** math.ceil(math.log2(peak / TARGET_PEAK))
        return None

    def _rescale(self, full_scale: float, samples: NDArray[np.complex64]) -> list[wifi.Frame]:
        """Set the full scale, and rescale the core's DC offset estimate."""
        frames = self._remove_padding(
            self._driver.parse_frames(self._device.receive(), self._full_scale)
        )
        dc = from_sc16(np.array([self._device.read("dc")], np.uint32)) * self._full_scale
        if len(samples) >= MIN_ESTIMATION_SAMPLES:
            dc[0] = _estimate_dc(samples)
        self._device.write("dc", int(to_sc16(dc, full_scale)[0]))
        self._full_scale, self._is_scale_initialized = full_scale, True
        return frames

    def _decode_words(self, words: NDArray[np.uint32]) -> list[wifi.Frame]:
        return self._remove_padding(self._driver.decode_samples(words, self._full_scale))

    def _remove_padding(self, frames: list[CoreFrame]) -> list[wifi.Frame]:
        for frame in frames:
            frame.start_sample = frame.ticks = frame.ticks - self._padding_samples
        return list(frames)


@cache
def _get_transmitter() -> WifiTransmitterDriver:
    """Return the simulated core that all calls of `transmit` share."""
    return WifiTransmitterDriver("verilator")


def transmit(
    psdu: bytes,
    rate_mbps: float,
    *,
    target: TargetLike = "verilator",
    bandwidth_mhz: float = 20,
    gain: float = 1.0,
    pad_before_us: float = 0.0,
    pad_after_us: float = 0.0,
    scrambler_state: int = 93,
) -> NDArray[np.complex64]:
    """Return a PPDU [samples] from the core, like `agilephy.wifi.transmit`, but clipped at 1."""
    _check_simulated(target)
    request = pack_request(
        psdu, rate_mbps, bandwidth_mhz=bandwidth_mhz, gain=gain, scrambler_state=scrambler_state
    )
    return _modulate_padded(request, (pad_before_us, pad_after_us), bandwidth_mhz)


def transmit_ppdu(
    mpdus: Sequence[bytes],
    tx_vector: wifi.TxVector,
    *,
    target: TargetLike = "verilator",
    gain: float = 1.0,
    pad_before_us: float = 0.0,
    pad_after_us: float = 0.0,
    scrambler_state: int = 93,
) -> NDArray[np.complex64]:
    """Return an HT PPDU [samples] from the core, like `agilephy.wifi.transmit_ppdu`.

    ``tx_vector`` must have MCS 0 to 7, BCC and 20 MHz. The samples are clipped at 1.
    """
    _check_simulated(target)
    request = pack_ht_request(mpdus, tx_vector, gain=gain, scrambler_state=scrambler_state)
    return _modulate_padded(request, (pad_before_us, pad_after_us), tx_vector.bandwidth_mhz)


def _modulate_padded(
    request: NDArray[np.uint32], pads_us: tuple[float, float], bandwidth_mhz: float
) -> NDArray[np.complex64]:
    if not all(0 <= pad_us <= MAX_PAD_US for pad_us in pads_us):
        raise ValueError(
            f"the padding must be 0 to {MAX_PAD_US:.0f} us on each side, got {pads_us}"
        )
    with _transmitter_lock:
        samples = _get_transmitter().modulate_request(request)
    return np.pad(samples, [round(pad_us * bandwidth_mhz) for pad_us in pads_us])
