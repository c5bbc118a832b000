# SPDX-License-Identifier: GPL-3.0-or-later
"""The plot of a sweep's summary: curves over a numeric key, and bars over a categorical one."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from agilephy.experiments.sweep.summary import Estimate, Label, Setting, Summary, is_categorical

_UNITS = {
    "db": "dB",
    "mbps": "Mb/s",
    "s": "s",
    "ms": "ms",
    "us": "µs",
    "ns": "ns",
    "hz": "Hz",
    "mhz": "MHz",
    "ghz": "GHz",
    "mm": "mm",
}
_AXIS_LABELS = {
    "loss": "packet error rate",
    "seconds": "duration (s)",
    "bytes": "frame length (bytes)",
    "patterns_per_s": "patterns per second",
}
_SPELLINGS = {"snr": "SNR", "cfo": "CFO", "mcs": "MCS", "phy": "PHY", "doppler": "Doppler"}
_MAX_LOG_LOSS = 0.5  # A loss axis is logarithmic if it has a nonzero value up to this.
_BAR_GROUP_WIDTH = 0.8
_MAX_HORIZONTAL_TICK_CHARACTERS = 60  # More than this, for all categories together, would overlap.
_COLOR_COUNT = 10  # Matplotlib's default cycle. Further series change their marker or hatch.
_MARKERS, _HATCHES = "os^Dv", ("", "//", "..", "xx", "\\\\")


def plot_summary(summary: Summary) -> Figure:
    """Plot the metric against the first key, with a series for each combination of the others.

    With a baseline and several seeds, a second panel shows the paired differences.
    """
    has_differences = bool(summary.differences) and summary.seed_count > 1
    figure = Figure(figsize=(8, 7 if has_differences else 5), layout="constrained")
    panels = figure.subplots(1 + has_differences, sharex=True, squeeze=False)[:, 0]
    panels[0].set_ylabel(format_axis_label(summary.metric))
    if summary.metric == "loss" and any(
        0 < mean <= _MAX_LOG_LOSS for mean, _ in summary.means.values()
    ):
        panels[0].set_yscale("log")
    _draw_estimates(panels[0], summary, summary.means)
    if panels[0].get_ylim()[0] < 0:  # No metric is negative, but Student's interval can be.
        panels[0].set_ylim(bottom=0)
    if any(interval for _, interval in summary.means.values()):
        seeds = f" over {summary.seed_count} seeds" if summary.seed_count > 1 else ""
        panels[0].set_title(f"Mean{seeds}, with its 95% interval", fontsize="medium")
    if has_differences:
        _draw_estimates(panels[1], summary, summary.differences)
        panels[1].axhline(0, color="black", linewidth=0.8)
        panels[1].set_ylabel(f"difference in {format_axis_label(summary.metric)}")
        title = _escape_text(f"Difference from {summary.baseline}, paired by seed")
        panels[1].set_title(title, fontsize="medium")
    panels[-1].set_xlabel(format_axis_label(summary.keys[0]))
    if len(summary.keys) > 1:
        title = ", ".join(map(format_axis_label, summary.keys[1:]))
        panels[0].legend(title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def format_axis_label(key: str) -> str:
    """Return a key in words, with its unit: ``channel.snr_db`` is channel SNR (dB)."""
    *tables, name = key.split(".")
    *words, suffix = name.split("_")
    if name in _AXIS_LABELS:
        words = [_AXIS_LABELS[name]]
    else:
        words.append(f"({_UNITS[suffix]})" if words and suffix in _UNITS else suffix)
    return _escape_text(" ".join(_SPELLINGS.get(word, word) for word in (*tables, *words)))


def _draw_estimates(axes: Axes, summary: Summary, estimates: dict[Setting, Estimate]) -> None:
    """Draw ``estimates``. Each series has the same style and position in both panels."""
    x_values = list(dict.fromkeys(setting[0] for setting in summary.means))
    series = list(dict.fromkeys(setting[1:] for setting in summary.means))
    has_bars = is_categorical(x_values)
    x_values = x_values if has_bars else sorted(x_values)
    bar_width = _BAR_GROUP_WIDTH / len(series)
    if axes.get_yscale() == "log":
        estimates = {setting: estimate for setting, estimate in estimates.items() if estimate.mean}
    for index, others in enumerate(series):
        means, errors = _collect_series(estimates, x_values, others)
        cycle, color_index = divmod(index, _COLOR_COUNT)
        label = _escape_text(", ".join(map(str, others)))
        style = {"yerr": errors, "color": f"C{color_index}", "label": label, "capsize": 3}
        if has_bars:
            positions = np.arange(len(x_values)) + (index - (len(series) - 1) / 2) * bar_width
            axes.bar(positions, means, bar_width, hatch=_HATCHES[cycle % len(_HATCHES)], **style)
        else:
            marker = _MARKERS[cycle % len(_MARKERS)]
            axes.errorbar(x_values, means, marker=marker, markersize=4, **style)
    if has_bars:
        _label_categories(axes, [_escape_text(str(value)) for value in x_values])
    else:  # The axis also spans the values that have no estimate.
        axes.update_datalim([(x_values[0], 1), (x_values[-1], 1)], updatey=False)
        axes.autoscale_view()
        if all(isinstance(value, int) for value in x_values):
            axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.grid(alpha=0.3, axis="y" if has_bars else "both")
    axes.set_axisbelow(True)


def _collect_series(
    estimates: dict[Setting, Estimate], x_values: list[Label], others: Setting
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the means, float64 [x], and any error bars, float64 [2, x]; NaN where missing."""
    means, bounds = np.full(len(x_values), np.nan), np.full((2, len(x_values)), np.nan)
    for index, x_value in enumerate(x_values):
        if estimate := estimates.get((x_value, *others)):
            means[index], bounds[:, index] = estimate.mean, estimate.interval or np.nan
    return means, None if np.isnan(bounds).all() else np.abs(bounds - means)


def _label_categories(axes: Axes, labels: list[str]) -> None:
    if len(labels) * max(map(len, labels)) > _MAX_HORIZONTAL_TICK_CHARACTERS:
        axes.set_xticks(range(len(labels)), labels, rotation=25, horizontalalignment="right")
    else:
        axes.set_xticks(range(len(labels)), labels)


def _escape_text(text: str) -> str:
    """Keep Matplotlib from reading ``$`` as mathematics, and a leading ``_`` as a hidden label."""
    return re.sub("^_", " _", text.replace("$", r"\$"))
