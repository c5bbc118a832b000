# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy demo``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from agilephy import air
from agilephy.cli.options import JsonOption, make_output_option
from agilephy.cli.output import print_json, print_table
from agilephy.experiments.demo.runner import SCENARIO_PATH, run_system
from agilephy.ris.cnn.model import SHIPPED_PATH


def command(
    scenario: Annotated[Path | None, typer.Argument(help="Default: the demo's scenario.")] = None,
    send: Annotated[
        Path | None, typer.Option(help="The file to transfer. Default: the RIS network's weights.")
    ] = None,
    save: Annotated[
        Path | None, make_output_option(help="Write the received file to this path.")
    ] = None,
    report: Annotated[Path, make_output_option(help="The HTML report.")] = Path(
        "agilephy-demo.html"
    ),
    json: JsonOption = False,
) -> None:
    """Run the whole system in simulation, and write a report with plots.

    The link learns its channel and rate during a file transfer, beside a Wi-Fi network and a jammer. An RIS restores a blocked path, the CQI classifier runs on the link's counters, and a haptic stream is sent with prediction. Goodput is compared with Minstrel-HT on a fixed channel and with the oracle.
    """  # noqa: E501
    scenario, send = scenario or SCENARIO_PATH, send or SHIPPED_PATH
    run = run_system(air.load_scenario(scenario), send, save, _DemoProgressPrinter())

    from agilephy.experiments.demo import report as system_report

    system_report.make_report(run, send.name).save(report)
    if json:
        print_json(system_report.compute_summary(run))
    else:
        print_table(("part", "result"), system_report.describe_subsystems(run, send.name))
    print(f"The report is {report}", file=sys.stderr)
    if run.file_s is None:
        print(f"agilephy: {run.result.failure}", file=sys.stderr)
        raise typer.Exit(1)


class _DemoProgressPrinter:
    """Prints a line for each simulated second. On a terminal, it also updates the current line."""

    def __init__(self) -> None:
        self._printed_s = 0

    def __call__(self, row: dict[str, float]) -> None:
        line = (
            f"{row['time_s']:5.1f} s   channel {row['channel']:3.0f}"
            f"   PHY rate {row['rate_mbps']:2.0f} Mb/s   goodput {row['goodput_mbps']:4.1f} Mb/s"
            f"   path gain {row['path_db']:3.0f} dB"
            f"   CQI {'high' if row['p_high'] > 0.5 else 'low '}"
        )
        if int(row["time_s"]) > self._printed_s:
            self._printed_s = int(row["time_s"])
            print(line, file=sys.stderr)
        elif sys.stderr.isatty():
            print(line, end="\r", file=sys.stderr)
