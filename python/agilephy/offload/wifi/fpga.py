# SPDX-License-Identifier: GPL-3.0-or-later
"""The drivers of the cores ``wifi_rx`` and ``wifi_tx``, in Verilator or in a USRP."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from agilephy.offload.cores import wifi_rx, wifi_tx
from agilephy.offload.cores.wifi_tables import LEVEL_PER_RMS
from agilephy.offload.device import Stream
from agilephy.offload.driver import CoreDriver
from agilephy.offload.wifi.packets import FULL_SCALE, CoreFrame, from_sc16, unpack_frames
from agilephy.util.target import TargetLike
from agilephy.util.validation import check_integer, check_range

ENERGY_MARGIN_DB = 10  # The default threshold of energy detection, over the noise floor.
NOISE_FLOOR_READS = 32


class WifiReceiverDriver(CoreDriver):
    """Configures the core ``wifi_rx``, and parses its output packets into frames."""

    def __init__(self, target: TargetLike) -> None:
        super().__init__(wifi_rx.CORE, target)
        self._bandwidth_mhz = 20.0
        self._keep_bad_fcs = False
        self._ticks_per_sample = 1

    def load(self, *, bandwidth_mhz: float, keep_bad_fcs: bool, ticks_per_sample: int = 1) -> None:
        """Configure the core. ``ticks_per_sample`` is the timestamp rate over the sample rate."""
        self.device.write("ticks_per_sample", ticks_per_sample)
        self.device.write("keep_bad_fcs", keep_bad_fcs)
        self._bandwidth_mhz = bandwidth_mhz
        self._keep_bad_fcs = keep_bad_fcs
        self._ticks_per_sample = ticks_per_sample

    def set_energy_threshold(self, power_dbfs: float) -> None:
        """Set the received power above which the channel is busy."""
        check_range("energy_threshold_dbfs", power_dbfs, -90, 10)
        level = LEVEL_PER_RMS * FULL_SCALE * 10 ** (power_dbfs / 20)
        self.device.write("energy_threshold", round(level))

    def measure_noise_floor_dbfs(self) -> float | None:
        """Return a low quantile of the received power, or None if no samples have arrived."""
        levels = sorted(filter(None, (self.device.read("level") for _ in range(NOISE_FLOOR_READS))))
        if not levels:
            return None
        rms = max(levels[len(levels) // 8] / LEVEL_PER_RMS, 1)
        return 20 * math.log10(rms / FULL_SCALE)

    def decode_samples(self, words: NDArray[np.uint32], full_scale: float) -> list[CoreFrame]:
        """Stream sc16 ``words`` [samples] into a simulated core, and return the frames so far."""
        self.device.send(Stream(words, np.zeros(len(words), bool)))
        return self.parse_frames(self.device.receive(0), full_scale)

    def parse_frames(self, packets: Stream, full_scale: float = 1.0) -> list[CoreFrame]:
        """Return the frames in the core's output. ``full_scale`` is the clipping amplitude."""
        frames = unpack_frames(packets, self._bandwidth_mhz, self._keep_bad_fcs, full_scale)
        for frame in frames:
            frame.start_sample = frame.ticks // self._ticks_per_sample
        return frames

    def read_counters(self, names: Iterable[str] = wifi_rx.COUNTERS) -> dict[str, int]:
        """Return the core's counters by name. They wrap at 2^32."""
        return {name: self.device.read(name) for name in names}


class WifiTransmitterDriver(CoreDriver):
    """Sends requests from `pack_request` and `pack_ht_request` to the core ``wifi_tx``."""

    def __init__(self, target: TargetLike) -> None:
        super().__init__(wifi_tx.CORE, target)

    def load(
        self,
        *,
        listen_before_talk: bool,
        max_deferral_ticks: int = 0,
        contention_window: int = 15,
        ticks_per_sample: int = 1,
    ) -> None:
        """Configure the channel access. Each request holds the parameters of its own frame."""
        check_integer("contention_window", contention_window, 0, 1023)
        if contention_window & contention_window + 1:
            raise ValueError(
                f"contention_window must be one less than a power of 2, got {contention_window}"
            )
        self.device.write("max_deferral", max_deferral_ticks)
        self.device.write("ticks_per_sample", ticks_per_sample)
        self.device.write("contention_window", contention_window)
        self.device.write("listen_before_talk", listen_before_talk)

    def send_request(self, request: NDArray[np.uint32]) -> None:
        """Queue a request, without waiting for its samples."""
        self.device.send([request])

    def modulate_request(self, request: NDArray[np.uint32]) -> NDArray[np.complex64]:
        """Return the PPDU [samples] that a simulated core generates for ``request``."""
        self.device.reset()  # The previous call may have been interrupted.
        (burst,) = self.device.exchange([request])
        return from_sc16(burst)

    def read_counters(self) -> dict[str, int]:
        """Return the core's counters by name. They wrap at 2^32."""
        return {name: self.device.read(name) for name in wifi_tx.COUNTERS}
