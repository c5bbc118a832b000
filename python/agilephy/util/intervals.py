# SPDX-License-Identifier: GPL-3.0-or-later
"""Confidence intervals of a proportion and a mean, without the start-up time of `scipy.stats`."""

import math
import statistics
from collections.abc import Iterable

Z_95 = 1.959963984540054  # The 97.5th percentile of the standard normal distribution.


def compute_wilson_interval(count: int, total: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of ``count`` events in ``total`` independent trials."""
    center = count + Z_95**2 / 2
    half_width = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4)
    low, high = ((center + sign * half_width) / (total + Z_95**2) for sign in (-1, 1))
    return low if count else 0.0, high if count < total else 1.0


def compute_mean_interval(samples: Iterable[float]) -> tuple[float, tuple[float, float]]:
    """Return the mean of two or more samples, and its 95% interval by Student's t."""
    from scipy.special import stdtrit

    values = [float(value) for value in samples]
    mean = statistics.fmean(values)
    standard_error = statistics.stdev(values) / math.sqrt(len(values))
    half_width = float(stdtrit(len(values) - 1, 0.975)) * standard_error
    return mean, (mean - half_width, mean + half_width)
