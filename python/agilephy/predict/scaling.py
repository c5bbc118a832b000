# SPDX-License-Identifier: GPL-3.0-or-later
"""Conversion between the user's samples and a method's number format."""

from collections.abc import Callable

import numpy as np

from agilephy.predict._kernels_predict import MAX_MAGNITUDE
from agilephy.predict.methods import Guarded, Method, QuantizedMethod, Samples
from agilephy.util.fixed_point import Fixed

SampleProcessor = Callable[[Samples], Samples]


def add_conversions(process: SampleProcessor, settings: Method, n_axes: int) -> SampleProcessor:
    """Return ``process``, which works in the number format of ``settings``, for user samples."""
    if isinstance(settings, QuantizedMethod):
        process = _add_scaling(process, settings)
    if isinstance(settings, Guarded):
        process = _restore_precision(process, settings, n_axes)
    return process


def _add_scaling(process: SampleProcessor, settings: QuantizedMethod) -> SampleProcessor:
    """Return ``process`` for samples in the user's units, with a check of their range."""
    number_format, scale = settings.number_format, settings.scale
    if not isinstance(number_format, Fixed):
        return process if scale == 1 else lambda x: process(x / scale) * scale
    limit = -number_format.min_code * number_format.step * scale

    def process_in_range(x: Samples) -> Samples:
        magnitudes = np.abs(x)
        if (out_of_range := (magnitudes > limit) & (magnitudes <= MAX_MAGNITUDE)).any():
            raise ValueError(
                f"the sample {x[out_of_range][0]:g} is outside the +-{limit:g} that "
                f"{number_format.bits}.{number_format.fraction_bits} bits represent at "
                f"scale={scale:g}; raise the scale"
            )
        return process(x / scale) * scale

    return process_in_range


def _restore_precision(process: SampleProcessor, settings: Guarded, n_axes: int) -> SampleProcessor:
    """Return ``process`` with each sample's rounding error added back to its prediction.

    A held sample is then exact, even if the signal changes by less than the format's step.
    """
    last_prediction = np.zeros((1, n_axes))

    def process_precisely(x: Samples) -> Samples:
        y, is_present = process(x), np.abs(x) <= MAX_MAGNITUDE
        x = np.where(is_present, x, 0)
        y = x + (y - settings.number_format.quantize(x / settings.scale) * settings.scale)
        if not is_present.all():
            newest_rows = np.maximum.accumulate(is_present * np.arange(1, len(x) + 1)[:, None])
            y = np.take_along_axis(np.vstack([last_prediction, y]), newest_rows, axis=0)
        if len(y):
            last_prediction[:] = y[-1]
        return y

    return process_precisely
