# SPDX-License-Identifier: GPL-3.0-or-later
"""Options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from agilephy.cli.standard_output import is_standard_output
from agilephy.util.file_guard import STANDARD_STREAM, claim_output

JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
TargetOption = Annotated[
    str,
    typer.Option(
        "--target", help="host, verilator (the Verilog, simulated) or rfnoc:addr=192.168.10.2."
    ),
]

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".ps", ".tif", ".tiff", ".webp")


def claim_output_path(path: Path | None) -> Path | None:
    """The callback of a parameter that names an output file; see `claim_output`.

    If ``path`` is a name of standard output, the command's text goes to standard error.
    """
    if path is not None:
        claim_output(path)
        if path != STANDARD_STREAM and is_standard_output(path):
            sys.stdout = sys.stderr
    return path


def make_output_option(*declarations: str, help: str) -> Any:
    """Return an option that names an output file, which is checked before the command runs."""
    return typer.Option(*declarations, help=help, callback=claim_output_path)


def make_plot_option(*, help: str) -> Any:
    """Return an output option for an image, whose suffix selects the format."""
    return typer.Option(help=help, callback=_claim_plot_path)


def _claim_plot_path(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"--plot must end in {', '.join(PLOT_SUFFIXES)}, got {path.name}")
    return claim_output_path(path)
