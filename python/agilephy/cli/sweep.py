# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy sweep``."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from agilephy.cli.options import JsonOption, make_plot_option
from agilephy.cli.output import print_json, print_table
from agilephy.experiments.sweep.grid import split_policies
from agilephy.experiments.sweep.runner import Sweep, run_sweep
from agilephy.experiments.sweep.summary import Estimate, Summary, select_baseline, summarize_sweep
from agilephy.util.atomic import atomic_write
from agilephy.util.file_guard import claim_output

command = typer.Typer(help="Run a grid of simulations in parallel. Run it again to resume it.")


def _claim_sweep_file(path: Path) -> Path:
    claim_output(path, is_resumable=True)
    return path


OutOption = Annotated[
    Path,
    typer.Option(
        help="The CSV file. Each finished point appends a row.", callback=_claim_sweep_file
    ),
]
VaryOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUES", help="Such as KEY=1,2,5, or KEY=FIRST:LAST:STEP."),
]
SeedsOption = Annotated[int, typer.Option(min=1, help="Repeat each point with seeds 1 to this.")]
JobsOption = Annotated[int | None, typer.Option(min=1, help="Processes. Default: one per core.")]
SchedulerOption = Annotated[str | None, typer.Option(help="Run on this Dask scheduler's workers.")]
PlotOption = Annotated[
    Path | None, make_plot_option(help="Plot the result against the first varied key.")
]

BaselineOption = Annotated[
    str | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="Report differences from this value, paired by seed. Default: the first category.",
    ),
]

MAX_FRAMES = 10_000_000
_TABLE_DIGITS = 4
_MAX_TABLE_ROWS = 60  # About one screen. A longer summary is available with --json.


@command.command("link")
def sweep_link(
    out: OutOption,
    scenario: Annotated[Path | None, typer.Argument(help="Default: the built-in scenario.")] = None,
    vary: VaryOption = None,
    policy: Annotated[
        str, typer.Option(help="Comma-separated policies, such as default,ucb,alpha=2.")
    ] = "default",
    rate_control: Annotated[
        str | None, typer.Option(help="Comma-separated rate controls, such as default,minstrel-ht.")
    ] = None,
    seeds: SeedsOption = 1,
    level: Annotated[str, typer.Option(help="samples, or frames: a faster model.")] = "samples",
    metric: Annotated[
        str, typer.Option(help="The column to summarise, such as longest_outage_ms.")
    ] = "goodput_mbps",
    baseline: BaselineOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Goodput and outage over scenario keys and link options.

    Vary a scenario key (channel.36.snr_db), an option of agilephy link (rates, reward, level), or a
    parameter of the policies (policy.alpha).
    """
    from agilephy import air
    from agilephy.experiments.sweep.link_sweep import make_link_sweep

    sweep = make_link_sweep(
        air.load_scenario(scenario) if scenario else air.load_scenario(),
        [*(vary or ()), *([f"rate_control={rate_control}"] if rate_control else ())],
        policies=split_policies(policy),
        seed_count=seeds,
        level=level,
        metric=metric,
    )
    reference = select_baseline(sweep.points, baseline)
    values = _run_with_progress(sweep, out, jobs, scheduler)
    _print_summary(summarize_sweep(sweep.points, metric, values, reference), plot, json)


@command.command("loss")
def sweep_loss(
    out: OutOption,
    vary: VaryOption = None,
    frames: Annotated[int, typer.Option(min=1, max=MAX_FRAMES, help="Frames per point.")] = 500,
    seeds: SeedsOption = 1,
    baseline: BaselineOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Packet error rate against SNR. Vary snr_db, rate_mbps, bytes, or any key of a channel.

    Any of format, mcs, bandwidth_mhz, coding, guard_interval_ns and spatial_streams selects HT or
    VHT in place of rate_mbps.
    """
    from agilephy.experiments.sweep.loss_sweep import make_loss_sweep

    sweep = make_loss_sweep(vary or (), frame_count=frames, seed_count=seeds)
    reference = select_baseline(sweep.points, baseline)
    values = _run_with_progress(sweep, out, jobs, scheduler)
    summary = summarize_sweep(sweep.points, sweep.metric, values, reference, trial_count=frames)
    _print_summary(summary, plot, json)


def _run_with_progress(
    sweep: Sweep, path: Path, jobs: int | None, scheduler: str | None
) -> list[float]:
    point_count = len(sweep.points)

    def print_progress(completed_count: int) -> None:
        if sys.stderr.isatty():
            print(f"{completed_count} of {point_count} points", end="\r", file=sys.stderr)

    def print_backup(outdated_count: int, backup_path: Path) -> None:
        print(
            f"{outdated_count} rows of {path} are outdated: the simulator, an input file or a "
            f"policy's code has changed. The previous file is saved as {backup_path}.",
            file=sys.stderr,
        )

    result = run_sweep(
        sweep,
        path,
        jobs=jobs,
        scheduler=scheduler,
        on_progress=print_progress,
        on_backup=print_backup,
    )
    print(
        f"{point_count} points are in {path}; {result.resumed_count} were there already.",
        file=sys.stderr,
    )
    return result.metric_values


def _print_summary(summary: Summary, plot_path: Path | None, json: bool) -> None:
    if plot_path:
        from agilephy.experiments.sweep.plots import plot_summary

        with atomic_write(plot_path) as temporary_path:
            plot_summary(summary).savefig(temporary_path, dpi=120)
    if json:
        print_json(summary.list_records())
    elif len(summary.means) <= _MAX_TABLE_ROWS:
        columns = {key: [s[index] for s in summary.means] for index, key in enumerate(summary.keys)}
        table = [*columns.items(), *_format_columns(summary.metric, summary.means.values())]
        if summary.baseline:
            differences = map(summary.differences.get, summary.means)
            table += _format_columns(f"minus {summary.baseline}", differences)
        headings, cells = zip(*table, strict=True)
        print_table(headings, zip(*cells, strict=True))


def _format_columns(
    heading: str, estimates: Iterable[Estimate | None]
) -> list[tuple[str, list[str]]]:
    """Return the column of the means and, unless it is empty, that of their intervals."""
    means, intervals = [], []
    for estimate in estimates:
        means.append(_format_number(estimate.mean) if estimate else "")
        bounds = estimate.interval if estimate else None
        intervals.append(" to ".join(map(_format_number, bounds or ())))
    return [(heading, means), *([("95% interval", intervals)] if any(intervals) else [])]


def _format_number(value: float) -> str:
    if math.isnan(value):
        return "missing"
    return f"{value:.0f}" if abs(value) >= 10**_TABLE_DIGITS else f"{value:.{_TABLE_DIGITS}g}"
