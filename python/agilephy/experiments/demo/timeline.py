# SPDX-License-Identifier: GPL-3.0-or-later
"""The plot of a demo run against air time."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agilephy.air import Air
from agilephy.experiments.demo.events import list_events
from agilephy.experiments.demo.runner import SystemRun
from agilephy.predict.ride import STARTUP_DELAY_S

ERROR_WINDOW_SAMPLES = 100  # Haptic samples per plotted RMS value: 0.1 s at 1 kHz.
GOODPUT_WINDOW_REPORTS = 4  # Smooths the bursts that in-order delivery causes.
MAX_ANNOTATED_TIMES = 6  # More labels would overlap.

_BAND_HEIGHT = 0.7  # Of a source's bar, in channels.
_BASELINE_STYLES: dict[str, dict[str, object]] = {
    "minstrel": {"color": "C1"},
    "oracle": {"color": "0.25", "linestyle": "--", "linewidth": 1},
}


def plot_timeline(run: SystemRun) -> Figure:
    """Plot goodput, channel, rate, path gain, CQI and haptic error on a shared time axis."""
    figure = Figure(figsize=(9.6, 8.6), layout="constrained")
    panels = figure.subplots(6, sharex=True, height_ratios=(2.2, 1.7, 1, 1, 1, 1))
    goodput, channel, rate, path, quality, haptic = panels
    _draw_goodput(goodput, run.rows, label="Learning link", linewidth=2, zorder=3)
    for name, style in _BASELINE_STYLES.items():
        _draw_goodput(goodput, run.baselines[name].rows, label=run.baselines[name].label, **style)
    goodput.set(ylabel="Goodput (Mb/s)", ylim=(0, None))
    _draw_channels(channel, run)
    time_s = run.get_column("time_s")
    rate.plot(time_s, run.get_column("rate_mbps"), ".", markersize=3)
    rate.set(ylabel="PHY rate\n(Mb/s)")
    path.plot(time_s, run.get_column("path_db"))
    path.set(ylabel="Path gain\n(dB)")
    quality.fill_between(
        time_s, run.get_column("high"), step="mid", color="0.88", label="CQI is high"
    )
    quality.plot(time_s, run.get_column("p_high"), label="Classifier")
    quality.set(ylabel="P(high CQI)")
    _draw_haptic_errors(haptic, run)
    haptic.set(xlabel="Air time (s)", xlim=(0, run.result.seconds))
    _mark_events(panels, run)
    for panel in panels:
        panel.grid(alpha=0.3)
        if panel.get_legend_handles_labels()[0]:
            panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.align_ylabels()
    return figure


def _split_windows(values: Sequence[float] | np.ndarray, length: int) -> np.ndarray:
    """Return the complete windows of ``values``, [windows, length]."""
    return np.reshape(values[: len(values) // length * length], (-1, length))


def _draw_goodput(axes: Axes, rows: list[dict[str, float]], **style: object) -> None:
    times_s, goodputs_mbps = (
        _split_windows([row[key] for row in rows], GOODPUT_WINDOW_REPORTS).mean(axis=1)
        for key in ("time_s", "goodput_mbps")
    )
    axes.plot(times_s, goodputs_mbps, **style)


def _draw_channels(axes: Axes, run: SystemRun) -> None:
    """Draw the link's channel, over a bar for each other source while it is active."""
    scenario, time_s, air = run.scenario, run.get_column("time_s"), Air(run.scenario)
    numbers = scenario.numbers
    rows = [numbers.index(number) for number in run.get_column("channel")]
    axes.plot(time_s, rows, ".", markersize=4, label="Learning link")
    labels = set()
    for index, number in enumerate(numbers):
        networks = [source for source in scenario.wifi_network if source.channel == number]
        jammers = [source for source in scenario.jammer if number in (source.channel or numbers)]
        activity = {
            ("Wi-Fi network", "C2"): [
                any(s.start_s <= t < s.end_s for s in networks) for t in time_s
            ],
            ("Jammer", "C3"): [any(s.start_s <= t < s.end_s for s in jammers) for t in time_s],
            ("Interferer", "C7"): [air.get_period(index, t).conditions.busy > 0 for t in time_s],
        }
        for (label, color), is_active in activity.items():
            if any(is_active):
                edges = index - _BAND_HEIGHT / 2, index + _BAND_HEIGHT / 2
                bar = axes.fill_between(time_s, *edges, is_active, color=color, alpha=0.3, lw=0)
                bar.set_label(None if label in labels else label)
                labels.add(label)
    axes.set(ylabel="Channel", yticks=range(len(numbers)), yticklabels=list(map(str, numbers)))
    axes.set_ylim(-0.5, len(numbers) - 0.5)


def _draw_haptic_errors(axes: Axes, run: SystemRun) -> None:
    labels = {"predicted": "With prediction", "held": "Holding the last sample"}
    for method, errors_mm in run.compute_haptic_errors_mm().items():
        windows = _split_windows(errors_mm, ERROR_WINDOW_SAMPLES)
        centers_s = STARTUP_DELAY_S + (np.arange(len(windows)) + 0.5) * ERROR_WINDOW_SAMPLES / 1e3
        color = "C0" if method == "predicted" else "C4"
        axes.semilogy(centers_s, np.sqrt(np.mean(windows**2, axis=1)), color, label=labels[method])
    axes.set(ylabel="RMS haptic\nerror (mm)")


def _mark_events(panels: Sequence[Axes], run: SystemRun) -> None:
    groups = groupby(list_events(run.scenario, run.result.seconds), lambda event: event.time_s)
    for index, (time_s, (first_event, *other_events)) in enumerate(groups):
        if index == MAX_ANNOTATED_TIMES:
            return
        label = first_event.label + (f" (+{len(other_events)})" if other_events else "")
        panels[0].annotate(label, (time_s, 1.03), xycoords=("data", "axes fraction"))
        for panel in panels:
            panel.axvline(time_s, color="0.4", linestyle=":")
