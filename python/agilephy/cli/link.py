# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy link``."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from agilephy import air, link
from agilephy.cli.options import JsonOption, TargetOption, make_output_option, make_plot_option
from agilephy.cli.output import print_json, print_table
from agilephy.link.apps.capture import DISSECTOR_PATH
from agilephy.link.options import parse_rates
from agilephy.link.sim.evaluation import (
    compare_policies,
    compute_share_of_oracle,
    summarize_results,
)
from agilephy.util.atomic import atomic_write
from agilephy.util.csv_writer import open_csv_log
from agilephy.util.key_values import parse_assignment

EXIT_LINK_FAILED = 1

_MIN_REVERSE_GOODPUT_MBPS = 0.01  # Less is only the confirmation of a file transfer.


def command(
    scenario: Annotated[
        Path | None, typer.Argument(help="A scenario file; by default, the demo's.")
    ] = None,
    send: Annotated[
        Path | None, typer.Option(help="Transfer this file, and stop when it is delivered.")
    ] = None,
    save: Annotated[
        Path | None, make_output_option(help="Write the received file to this path.")
    ] = None,
    policy: Annotated[
        str,
        typer.Option(
            help="default, oracle, random, fixed:NUMBER, a bandit policy, or module:Class."
        ),
    ] = "default",
    rate_control: Annotated[
        str, typer.Option(help="default, minstrel-ht, thompson, fixed:MCS or module:Class.")
    ] = "default",
    compare: Annotated[
        bool,
        typer.Option(
            "--compare", help="Also run the oracle, a random choice and the best fixed channel."
        ),
    ] = False,
    plot: Annotated[
        Path | None, make_plot_option(help="Plot channel, rate and goodput: PNG, PDF or SVG.")
    ] = None,
    csv: Annotated[
        Path | None, make_output_option(help="Write a row for each slot of each run.")
    ] = None,
    counters: Annotated[
        Path | None,
        make_output_option(help="Write the counters and the CQI of every 50 ms, as CSV."),
    ] = None,
    pcap: Annotated[
        Path | None,
        make_output_option(help="Write the frames that the leader sends and receives."),
    ] = None,
    dissector: Annotated[
        bool,
        typer.Option("--dissector", help="Print the Wireshark dissector for --pcap, and exit."),
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Override a scenario key: seconds=2, channel.36.snr_db=9.",
        ),
    ] = None,
    rates: Annotated[
        str, typer.Option(help="all, paper (QPSK and 16-QAM), or a non-HT list such as 6,24.")
    ] = "all",
    reward: Annotated[
        str, typer.Option(help="goodput, or the pilot-power of Singh et al.")
    ] = "goodput",
    both_ways: Annotated[
        bool, typer.Option("--both-ways", help="Also saturate the reverse direction.")
    ] = False,
    level: Annotated[
        str, typer.Option(help="samples, or frames: a faster model of the PHY's losses.")
    ] = "samples",
    key_file: Annotated[
        Path | None, typer.Option(help="Encrypt and authenticate frames with the key in this file.")
    ] = None,
    target: TargetOption = "host",
    json: JsonOption = False,
) -> None:
    """Simulate links with channel selection and rate control.

    Without --send they are saturated for the scenario's seconds.
    Files, logs and plots are those of the first link.
    If no channel works, the exit status is 1.
    """
    if dissector:
        print(DISSECTOR_PATH.read_text(), end="")
        return
    if save and not send:
        raise ValueError("--save needs --send")
    output_paths = [path.resolve() for path in (save, plot, csv, counters, pcap) if path]
    if len(set(output_paths)) < len(output_paths):
        raise ValueError("--save, --plot, --csv, --counters and --pcap must name different files")
    base_scenario = air.load_scenario(scenario) if scenario else air.load_scenario()
    overrides = dict(map(parse_assignment, assignments or ()))
    loaded_scenario, allowed_rates = base_scenario.override(overrides), parse_rates(rates)
    key = link.load_key(key_file) if key_file else None
    counter_rows: dict[str, list[dict[str, float]]] = {}
    with ExitStack() as stack:
        slot_log, counter_log = (
            stack.enter_context(open_csv_log(path)) if path else None for path in (csv, counters)
        )
        plot_path = stack.enter_context(atomic_write(plot)) if plot else None

        def make_observers(name: str) -> list[link.App]:
            def record_slot(slot: link.SlotRecord) -> None:
                if slot_log:
                    slot_log.write_record({"policy": name, **slot._asdict()})

            def record_counters(report: link.CounterReport) -> None:
                if counter_log and name == policy:
                    counter_log.write_record(report.row)
                if plot:
                    counter_rows[name].append(report.row)

            counter_rows[name] = []
            observers: list[link.App] = [link.Watch(link.CounterReport, record_counters)]
            if pcap and name == policy:
                observers.append(link.FrameCapture(pcap))
            return [*observers, link.Watch(link.SlotRecord, record_slot)] if csv else observers

        results = compare_policies(
            loaded_scenario,
            policy,
            send_path=send,
            save_path=save,
            run_baselines=compare,
            is_bidirectional=both_ways,
            make_observers=make_observers,
            on_progress=stack.enter_context(_open_progress_line()),
            rates=allowed_rates,
            reward=reward,
            rate_control=rate_control,
            level=level,
            target=target,
            key=key,
        )
        if plot_path:
            from agilephy.link.sim.plot import plot_runs  # Matplotlib is slow to import.

            plot_runs(counter_rows, loaded_scenario.numbers).savefig(plot_path, dpi=120)
    if json:
        print_json(summarize_results(results))
    else:
        _print_tables(results)
    result = results[policy]
    if result.failure:
        typer.echo(f"agilephy: {result.failure}{'; nothing was saved' if save else ''}", err=True)
        raise typer.Exit(EXIT_LINK_FAILED)


@contextmanager
def _open_progress_line() -> Iterator[Callable[[str, link.Simulation], None] | None]:
    """Yield a callback that updates one line on stderr, or None if stderr is not a terminal."""

    def print_progress(name: str, simulation: link.Simulation) -> None:
        result = simulation.get_result()
        line = f"{name}: {result.seconds:.2f} s of air, {result.bytes_delivered / 1e6:.1f} MB"
        print(f"\r{line}\033[K", end="", file=sys.stderr)

    if not sys.stderr.isatty():
        yield None
        return
    try:
        yield print_progress
    finally:
        print("\r\033[K", end="", file=sys.stderr)


def _print_tables(results: dict[str, link.Result]) -> None:
    result = next(iter(results.values()))
    slots_by_channel: dict[float, Counter[float]] = {}
    for entry in result.slots:
        rate_counts = slots_by_channel.setdefault(entry["channel"], Counter())
        rate_counts[entry["rate_mbps"]] = int(entry["slots"])
    total = sum(entry["slots"] for entry in result.slots)
    if total:
        print_table(
            ("channel", "slots", "share", "usual rate, Mb/s"),
            [
                (
                    number,
                    rate_counts.total(),
                    f"{rate_counts.total() / total:.1%}",
                    rate_counts.most_common(1)[0][0],
                )
                for number, rate_counts in slots_by_channel.items()
            ],
            f"{result.seconds:.3g} s of air "
            f"(phy {result.phy}, level {result.level}, target {result.target})",
        )
        print()
    columns = {
        "policy": [
            name if name.startswith(run.policy) else f"{name} ({run.policy})"
            for name, run in results.items()
        ],
        "goodput, Mb/s": [f"{run.goodput_mbps:.2f}" for run in results.values()],
        "packets": [str(run.packets_delivered) for run in results.values()],
        "longest outage, ms": [f"{run.longest_outage_ms:.0f}" for run in results.values()],
    }
    if result.reverse_goodput_mbps > _MIN_REVERSE_GOODPUT_MBPS:
        columns["reverse, Mb/s"] = [f"{run.reverse_goodput_mbps:.2f}" for run in results.values()]
    if len(results) > 1:
        columns["of the oracle"] = [
            f"{compute_share_of_oracle(run, results):.1%}" for run in results.values()
        ]
    print_table(list(columns), zip(*columns.values(), strict=True))
    if len(result.links) > 1:
        _print_links(result)
    if result.neighbors:
        _print_neighbors(result)


def _print_links(result: link.Result) -> None:
    rows = []
    for ordinal, each in enumerate(result.links, 1):
        counts: Counter[float] = Counter()
        for entry in each.slots:
            counts[entry["channel"]] += int(entry["slots"])
        channel = counts.most_common(1)[0][0] if counts else "none"
        rows.append((ordinal, f"{each.goodput_mbps:.2f}", channel, f"{each.longest_outage_ms:.0f}"))
    print()
    print_table(
        ("link", "goodput, Mb/s", "usual channel", "longest outage, ms"),
        rows,
        f"Jain's index {result.jain_index:.3f}",
    )


def _print_neighbors(result: link.Result) -> None:
    print()
    print_table(
        ("Wi-Fi network", "channel", "goodput, Mb/s", "airtime"),
        [
            (ordinal, each.channel, f"{each.goodput_mbps:.2f}", f"{each.airtime:.1%}")
            for ordinal, each in enumerate(result.neighbors, 1)
        ],
    )
