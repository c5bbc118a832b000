# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy bandit``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from agilephy.bandit import BanditResult, Problem, make_problem
from agilephy.bandit.evaluation import comparison
from agilephy.bandit.evaluation.problems import PAPER_SLOTS
from agilephy.cli.options import JsonOption, TargetOption, make_output_option, make_plot_option
from agilephy.cli.output import print_json, print_table
from agilephy.util.atomic import atomic_write
from agilephy.util.intervals import compute_mean_interval
from agilephy.util.target import Target


def command(
    problems: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"{', '.join(comparison.PROBLEM_NAMES)}, a K7 trace, hackrf_sweep or rtl_power "
            "output, or a table with one column per channel and one row per slot. "
            "Default: paper.",
            show_default=False,
        ),
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(help="As in thompson, ucb,alpha=2 or module:Class; repeat it. Default: all."),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(
            help=f"Default: {comparison.DEFAULT_RUN_COUNT}, or one per K7 link; "
            f"{comparison.SLOW_RUN_COUNT} for a long problem or an FPGA target."
        ),
    ] = None,
    slots: Annotated[int | None, typer.Option(help="Scale each run to this slot count.")] = None,
    seed: Annotated[int, typer.Option(help="Random seed, for reproducible results.")] = 0,
    word_length: Annotated[
        int | None, typer.Option(help="Fixed-point width in bits, for ucb, ucb-v and ucb-t.")
    ] = None,
    means: Annotated[str | None, typer.Option(help="Custom arm means, as in 0.4,0.9.")] = None,
    variances: Annotated[
        str | None, typer.Option(help="Make --means Gaussian, clipped to 0..1, not Bernoulli.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="A channel of the table; repeat it. Default: all.")
    ] = None,
    scale: Annotated[
        str | None, typer.Option(help="The table's values for rewards 0 and 1, as in -90,-60.")
    ] = None,
    link: Annotated[str | None, typer.Option(help="One link of a K7 trace, as in 0,18.")] = None,
    csv: Annotated[Path | None, make_output_option(help="Write one CSV row per run.")] = None,
    plot: Annotated[
        Path | None, make_plot_option(help="Plot the regret: .png, .svg or .pdf.")
    ] = None,
    target: TargetOption = "host",
    json: JsonOption = False,
) -> None:
    """Compare channel-selection policies on distributions or recorded traces."""
    parsed_target = Target.parse(target)
    if variances and not means:
        raise ValueError("--variances needs --means")
    names = comparison.expand_problem_groups(problems or ([] if means else ["paper"]))
    paths = tuple(Path(name) for name in names if name.lower() not in comparison.BUILT_IN_PROBLEMS)
    if (column or scale or link) and not paths:
        raise ValueError("--column, --scale and --link need a recorded trace")
    trace_options = {
        "columns": column or (),
        "scale": _parse_numbers("--scale", scale),
        "link": _parse_numbers("--link", link),
    }
    selected = {name: comparison.load_problem(name, **trace_options) for name in names}
    for name, problem in selected.items():
        for note in problem.notes:
            typer.echo(f"{name}: {note}", err=True)
    if means:
        levels = _parse_numbers("--means", means) or []
        arm_variances = _parse_numbers("--variances", variances)
        selected["means"] = make_problem("means", [levels], [PAPER_SLOTS], arm_variances)
    if slots is not None:
        selected = {name: problem.resize(slots) for name, problem in selected.items()}

    parameters: dict[str, Any] = {} if word_length is None else {"word_length": word_length}
    policies = comparison.select_policies(policy or (), parsed_target, word_length is not None)

    with ExitStack() as files:
        csv, plot = (p and files.enter_context(atomic_write(p)) for p in (csv, plot))
        results = comparison.compare_policies(
            policies, selected, runs, seed, parsed_target, parameters
        )
        if csv:
            _write_runs(csv, results)
        if plot:
            from agilephy.bandit.evaluation.plots import plot_regret

            plot_regret(results).savefig(plot, dpi=120)
    _print_report(selected, results, target, json)


def _parse_numbers(option: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise ValueError(f"{option} must be comma-separated numbers, got {text!r}") from None


def _write_runs(path: Path, results: comparison.ComparisonResults) -> None:
    from agilephy.util.csv_writer import write_table

    rows = [
        (problem, policy, result.method, run, *metrics)
        for problem, by_policy in results.items()
        for policy, result in by_policy.items()
        for run, metrics in enumerate(
            zip(result.regret, result.mean_reward, result.best_share, strict=True)
        )
    ]
    headings = ("problem", "policy", "method", "run", "regret", "mean_reward", "best_share")
    write_table(path, dict(zip(headings, zip(*rows, strict=True), strict=True)))


def _summarize_result(policy: str, result: BanditResult) -> dict[str, Any]:
    interval = compute_mean_interval(result.regret)[1] if len(result.regret) > 1 else None
    return {
        "policy": policy,
        "method": result.method,
        "parameters": result.parameters,
        "regret": result.regret.mean(),
        "regret_interval": interval,
        "mean_reward": result.mean_reward.mean(),
        "best_share": result.best_share.mean(),
        "pulls": result.pulls.mean(0).tolist(),
    }


def _print_report(
    problems: dict[str, Problem], results: comparison.ComparisonResults, target: str, json: bool
) -> None:
    reports: list[dict[str, Any]] = []
    totals: dict[str, float] = {}
    for name, problem in problems.items():
        for policy, result in results[name].items():
            totals[policy] = totals.get(policy, 0.0) + result.regret.mean()
        runs = len(result.regret)
        reports.append(
            {
                "problem": name,
                "channels": list(problem.channels),
                "slots": problem.slots,
                "runs": runs,
                "best_fixed_regret": np.resize(problem.best_fixed_regret, runs).mean(),
                "policies": [_summarize_result(*item) for item in results[name].items()],
            }
        )
    if json:
        print_json({"target": target, "problems": reports, "total_regret": totals})
        return
    for report in reports:
        _print_problem(report)
    if len(reports) > 1:
        rows = [(policy, f"{total:.1f}") for policy, total in totals.items()]
        print_table(("policy", "regret"), rows, f"Summed over {len(reports)} problems")


def _print_problem(report: dict[str, Any]) -> None:
    rows = []
    for row in report["policies"]:
        label = row["policy"] + (
            f" ({row['method']})" if row["method"] not in row["policy"] else ""
        )
        interval = row["regret_interval"]
        error = f"{(interval[1] - interval[0]) / 2:.1f}" if interval else ""
        metrics = f"{row['regret']:.1f}", error, f"{row['mean_reward']:.3f}"
        most_selected = report["channels"][np.argmax(row["pulls"])]
        rows.append((label, *metrics, f"{row['best_share']:.1%}", most_selected))
    rows.append(("best fixed channel", f"{report['best_fixed_regret']:.1f}", "", "", "", ""))
    sizes = f"{len(report['channels'])} channels, {report['slots']:,} slots, {report['runs']} runs"
    headings = ("policy", "regret", "+-95%", "mean reward", "on the best", "most chosen")
    print_table(headings, rows, f"{report['problem']}: {sizes}")
    print()
