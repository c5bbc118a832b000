# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy cqi classify``."""

from pathlib import Path
from typing import Annotated

import typer

from agilephy.cli.cqi.common import print_notes
from agilephy.cli.options import JsonOption, TargetOption, make_output_option
from agilephy.cli.output import print_json, print_table
from agilephy.util.atomic import atomic_write


def classify(
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="Files or directories; or one live source: -, udp://HOST:PORT or ws://HOST:PORT.",
        ),
    ],
    model: Annotated[
        str, typer.Option(help="A file, elasticmon or link; default selects by the log's columns.")
    ] = "default",
    output: Annotated[
        Path | None, make_output_option("--output", "-o", help="Write each report's class, as CSV.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep reading one file as it grows or is rewritten.")
    ] = False,
    save: Annotated[
        Path | None, make_output_option(help="Append a live source's reports to this JSON log.")
    ] = None,
    target: TargetOption = "host",
    json: JsonOption = False,
) -> None:
    """Classify each report, and count the classes per UE. Only a forecast uses the past CQI.

    A live source prints each change of class, or with --json one line for each report.
    """
    if follow or any(name == "-" or "://" in name for name in logs):
        from agilephy.cli.cqi.live import classify_live

        if len(logs) > 1:
            raise ValueError(f"a live source must be the only input, got {', '.join(logs)}")
        return classify_live(logs[0], model, target, output, save, json)
    if save:
        raise ValueError("--save requires a live source: -, --follow, udp:// or ws://")
    from agilephy.cqi.batch import classify_logs

    result = classify_logs(logs, model, target)
    print_notes(result.logs)
    if output:
        with atomic_write(output) as temporary_path:
            result.write_csv(temporary_path)
    summary = result.build_summary()
    if json:
        return print_json(summary | {"reports": result.get_report_columns()})
    classes = result.model.class_names
    print_table(
        ["log", "UE", *classes, "unclassified", "latest"],
        [
            (ue["log"], ue["ue"], *ue["counts"].values(), ue["unclassified"], ue["latest"] or "")
            for ue in summary["ues"]
        ],
        f"{summary['rows']} reports; {summary['model']} ({summary['method']}) on {target}",
    )
    return None
