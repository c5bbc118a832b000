# SPDX-License-Identifier: GPL-3.0-or-later
"""The driver of the predictor core."""

import numpy as np

from agilephy.offload import Device
from agilephy.offload.cores.predictor import make_core_description
from agilephy.offload.driver import CoreDriver
from agilephy.predict._kernels_predict import MAX_INTERPOLATED_SAMPLES, MAX_MAGNITUDE
from agilephy.predict.fpga.compiler import Program
from agilephy.predict.methods import Samples
from agilephy.util.fixed_point import Fixed
from agilephy.util.target import TargetLike

PACKET_SAMPLES = 4096


class PredictorDriver(CoreDriver):
    """Owns a predictor core that is built for ``number_format``. Call `load` before `process`."""

    def __init__(self, number_format: Fixed, target: TargetLike) -> None:
        super().__init__(
            make_core_description(number_format.bits, number_format.fraction_bits), target
        )
        self._number_format = number_format

    def load(self, program: Program, number_format: Fixed, n_axes: int) -> None:
        """Load ``program``, compiled for ``number_format``, and reset the stream's state."""
        if number_format != self._number_format:
            raise ValueError("the number format is built into the core, and cannot change")
        load_program(self.device, program, number_format, n_axes)
        self._last_sample: Samples | None = None
        self._missing_count = 0
        self._prediction = np.zeros(n_axes)

    def process(self, x: Samples) -> Samples:
        """Return the predictions, float64 [T, n_axes], for ``x`` of the same shape.

        The core's axes advance together, so only gaps of complete samples are interpolated as on
        the host. A value that is missing from a partial sample repeats the previous one.
        """
        present = np.abs(x) <= MAX_MAGNITUDE
        if len(x) and present.all() and not self._missing_count:
            y = self._exchange_samples(x)
            self._last_sample, self._prediction = x[-1].copy(), y[-1].copy()
            return y
        rows: list[Samples] = []
        output_indices = np.zeros(len(x), int)
        for index, (row, is_present) in enumerate(zip(x, present, strict=True)):
            if is_present.any():
                rows += self._interpolate_gap(
                    np.where(is_present, row, 0 if self._last_sample is None else self._last_sample)
                )
            else:
                self._missing_count += 1
            output_indices[index] = len(rows)
        y = np.vstack(
            [self._prediction, *([self._exchange_samples(np.array(rows))] if rows else [])]
        )
        self._prediction = y[-1].copy()
        return y[output_indices]

    def _interpolate_gap(self, row: Samples) -> list[Samples]:
        last, missing_count = self._last_sample, self._missing_count
        self._last_sample, self._missing_count = row, 0
        if last is None:
            return [row]
        slope = (row - last) / (missing_count + 1)
        return [
            row - slope * age for age in range(min(missing_count, MAX_INTERPOLATED_SAMPLES), -1, -1)
        ]

    def _exchange_samples(self, x: Samples) -> Samples:
        codes = self._number_format.encode(x)
        replies = [
            self.device.exchange(codes[index : index + PACKET_SAMPLES].reshape(1, -1))[0]
            for index in range(0, len(x), PACKET_SAMPLES)
        ]
        return self._number_format.decode(np.concatenate(replies).view(np.int32)).reshape(x.shape)


def load_program(device: Device, program: Program, number_format: Fixed, n_axes: int) -> None:
    """Load ``program`` into an idle or running core. Its history resets at the next sample."""
    device.write("pause", 1)
    for _ in range(device.core.drain_cycles):
        if not device.read("busy"):
            break
    device.load("program", program.instructions)
    device.load("variables", number_format.encode(program.values))
    device.write("n_axes", n_axes)
    device.write("guard_horizon", program.guard_horizon)
    device.write("steps", len(program.instructions))
    device.write("pause", 0)
    device.raise_on_errors()
