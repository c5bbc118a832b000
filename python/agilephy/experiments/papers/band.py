# SPDX-License-Identifier: GPL-3.0-or-later
"""The default adaptation beside its baselines, in the shared band that Singh et al. omit."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from agilephy.experiments import shared_band
from agilephy.experiments.papers.findings import PHY_PAPER, Finding, Reproduction

FIRST_SEED = 3000  # No constant of the link was chosen on these.
# Each comparison's function, and the duration of its one run in the quick mode.
COMPARISONS: dict[str, tuple[Callable[..., shared_band.Ratios], float]] = {
    "One link, changing channels": (shared_band.compare_with_oracle, 1),
    "Slow fading": (shared_band.compare_rate_controls, 1),
    "Four links, eight channels": (shared_band.compare_channel_assignment, 1.6),
    "Two links, one channel": (shared_band.compare_time_sharing, 1.5),
    "A Wi-Fi neighbour": (shared_band.compare_wifi_coexistence, 1),
    "A follower jammer": (shared_band.compare_under_jammer, 1.5),
}


def reproduce(quick: bool, data_directory: Path | None) -> Reproduction:
    """Return the mean of each ratio over the seeds, with its lowest value as the note."""
    result, seeds = Reproduction(), range(FIRST_SEED, FIRST_SEED + (1 if quick else 10))
    for title, (compare, quick_s) in COMPARISONS.items():
        runs = [compare(seed, quick_s) if quick else compare(seed) for seed in seeds]
        for name in runs[0]:
            ratios = [run[name] for run in runs]
            note = (
                f"one run of {quick_s:g} s, from a cold start"
                if quick
                else f"lowest {min(ratios):.3g}"
            )
            result.findings.append(
                Finding.from_samples(PHY_PAPER, f"{title}: {name}", "not tried", ratios, note)
            )
    result.plots["shared-band"] = _plot_ratios(result.findings)
    return result


def _plot_ratios(findings: list[Finding]) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    axes = figure.subplots()
    for finding in findings:
        assert finding.ours is not None
        error = finding.interval[1] - finding.ours if finding.interval else None
        axes.barh(finding.figure, finding.ours, xerr=error, color="C0")
    axes.axvline(1, color="gray", linewidth=0.8)
    label = "Mean ratio, with its 95% interval" if findings[0].interval else "Ratio in one run"
    axes.set(xlabel=label, xlim=(0, None))
    axes.invert_yaxis()
    return figure
