# SPDX-License-Identifier: GPL-3.0-or-later
"""The options and the log reading that the ``cqi`` commands share."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agilephy import cqi

if TYPE_CHECKING:
    from agilephy.cqi.sources.logs import RanLogList

LogsArgument = Annotated[
    list[Path],
    typer.Argument(metavar="LOG...", help="One file per run, or directories of such files."),
]
LabelOption = Annotated[
    str | None, typer.Option(help="The name of the CQI column, if it is nonstandard.")
]


def read_labelled_logs(paths: list[Path], label: str | None) -> RanLogList:
    """Return the logs that have a CQI, after printing their warnings."""
    logs = cqi.read_logs(paths, label).select_labelled()
    print_notes(logs)
    return logs


def print_notes(logs: RanLogList) -> None:
    """Print the skipped files and each log's warnings on stderr."""
    for message in logs.skipped:
        print(message, file=sys.stderr)
    for log in logs:
        for note in log.notes:
            print(f"{log.name}: {note}", file=sys.stderr)
