# SPDX-License-Identifier: GPL-3.0-or-later
"""Plots of results, which are keyed by problem name and then by policy name."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agilephy.bandit.evaluation.runner import BanditResult

BanditResults = Mapping[str, Mapping[str, BanditResult]]
Z_95 = 1.96


def _escape_mathtext(text: str) -> str:
    return text.replace("$", r"\$")


def _create_panels(
    figure: Figure, results: BanditResults
) -> Iterator[tuple[Axes, Mapping[str, BanditResult]]]:
    columns = min(len(results), math.ceil(len(results) / 2) if len(results) > 3 else 3, 4)
    rows = math.ceil(len(results) / columns)
    figure.set_size_inches(4 * columns + 2, 3.2 * rows)
    for index, (problem, by_policy) in enumerate(results.items()):
        axes = figure.add_subplot(rows, columns, index + 1, title=_escape_mathtext(problem))
        yield axes, by_policy
    figure.axes[columns - 1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot_regret(results: BanditResults) -> Figure:
    """Plot mean regret against time, with its 95% interval. ``random`` may exceed the y limit."""
    figure = Figure(layout="constrained")
    for axes, by_policy in _create_panels(figure, results):
        for name, result in by_policy.items():
            curves = result.regret_curves
            mean, half_width = curves.mean(0), Z_95 * curves.std(0) / math.sqrt(len(curves))
            axes.plot(result.slots, mean, label=_escape_mathtext(name))
            axes.fill_between(
                result.slots, mean - half_width, mean + half_width, alpha=0.2, linewidth=0
            )
        final_regrets = [o.regret.mean() for o in by_policy.values() if o.method != "random"]
        axes.set(
            xlabel="slot", ylabel="regret", ylim=(0, 1.15 * max(final_regrets, default=0) or None)
        )
    return figure


def plot_pulls(results: BanditResults) -> Figure:
    """Plot how often each channel was chosen, as in Figs. 11 and 12 of Singh et al."""
    figure = Figure(layout="constrained")
    for axes, by_policy in _create_panels(figure, results):
        width = 0.8 / len(by_policy)
        for index, (name, result) in enumerate(by_policy.items()):
            pulls = result.pulls.mean(0)
            channels = np.arange(1, len(pulls) + 1)
            axes.bar(
                channels - 0.4 + (index + 0.5) * width, pulls, width, label=_escape_mathtext(name)
            )
        axes.set(xlabel="channel", ylabel="slots", yscale="log", xticks=channels)
    return figure
