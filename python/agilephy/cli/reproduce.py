# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy reproduce``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from agilephy.cli.options import JsonOption
from agilephy.cli.output import print_json, print_table
from agilephy.experiments.papers.runner import (
    PARTS,
    REPORT_NAME,
    TABLE_HEADINGS,
    TableRows,
    reproduce_papers,
)

_PART_NAMES = ", ".join(PARTS)


def command(
    quick: Annotated[bool, typer.Option("--quick", help="Fewer and shorter runs.")] = False,
    data: Annotated[
        Path | None, typer.Option(help="The directory of the recordings; see docs/papers.md.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help=f"Run only this part: {_PART_NAMES}.")
    ] = None,
    out: Annotated[
        Path, typer.Option(help=f"The output directory for {REPORT_NAME} and the plots.")
    ] = Path("agilephy-reproduction"),
    json: JsonOption = False,
) -> None:
    """Reproduce the four papers' results, and print each beside its published value."""
    if data and not data.is_dir():
        raise ValueError(f"--data {data} is not a directory")
    parts = list(dict.fromkeys(part.lower() for part in only or PARTS))
    if unknown := set(parts) - set(PARTS):
        raise ValueError(f"--only takes {_PART_NAMES}; got {', '.join(sorted(unknown))}")

    def print_part(title: str, rows: TableRows) -> None:
        if not json:
            print_table(TABLE_HEADINGS, rows, title)
            print()

    print(f"Reproducing {', '.join(parts)}...", file=sys.stderr)
    findings = reproduce_papers(parts, out, quick=quick, data_directory=data, on_table=print_part)
    print(f"The tables and plots are in {out / REPORT_NAME}", file=sys.stderr)
    if json:
        print_json(findings)
