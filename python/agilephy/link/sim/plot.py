# SPDX-License-Identifier: GPL-3.0-or-later
"""Plots the channel, the rate and the goodput of simulated runs."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

_MAX_GOODPUT_POINTS = 50  # Averaging smooths the bursts that in-order delivery causes.
_CHANNEL_OFFSET, _RATE_OFFSET_MBPS = 0.12, 0.8  # Separate the markers of different runs.


def plot_runs(runs: Mapping[str, Sequence[Mapping[str, float]]], numbers: Sequence[int]) -> Figure:
    """Plot channel, rate and goodput against time, from each run's rows of counters."""
    figure = Figure(figsize=(9, 7), layout="constrained")
    channel_axes, rate_axes, goodput_axes = figure.subplots(3, sharex=True)
    for index, (name, rows) in enumerate(runs.items()):
        times_s, channels, rates, goodputs_mbps = (
            np.array([row[key] for row in rows])
            for key in ("time_s", "channel", "rate_mbps", "goodput_mbps")
        )
        color, z_order = f"C{index}", len(runs) - index
        if name in ("oracle", next(iter(runs))):
            heights = [numbers.index(number) + _CHANNEL_OFFSET * index for number in channels]
            rates_mbps = rates - _RATE_OFFSET_MBPS * index
            for axes, values in ((channel_axes, heights), (rate_axes, rates_mbps)):
                axes.plot(times_s, values, ".", color=color, markersize=4, zorder=z_order)
        bin_starts = np.arange(0, len(rows), len(rows) // _MAX_GOODPUT_POINTS + 1)
        means = (
            np.add.reduceat(goodputs_mbps, bin_starts) / np.diff(bin_starts, append=len(rows))
            if rows
            else []
        )
        goodput_axes.plot(times_s[bin_starts], means, color=color, label=name, zorder=z_order)
    channel_axes.set(
        ylabel="Channel", yticks=range(len(numbers)), yticklabels=list(map(str, numbers))
    )
    rate_axes.set(ylabel="Rate (Mb/s)", ylim=(-2, None))
    goodput_axes.set(ylabel="Goodput (Mb/s)", xlabel="Air time (s)", ylim=(0, None))
    for axes in (channel_axes, rate_axes, goodput_axes):
        axes.grid(alpha=0.3)
    figure.legend(loc="upper center", ncols=len(runs), bbox_to_anchor=(0.5, 1.0), frameon=False)
    channel_axes.set_title(" ")
    return figure
