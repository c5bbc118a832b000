# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the manual into build/manual. Any warning is an error."""

from pathlib import Path
from typing import Annotated

import typer
from sphinx.cmd.build import build_main

from block_reference import generate_block_reference
from command_reference import generate_command_reference

ROOT = Path(__file__).parents[2]


def main(
    update: Annotated[bool, typer.Option(help="First regenerate the reference pages.")] = False,
    output_directory: Path = ROOT / "build/manual",
) -> None:
    """Build the manual as HTML."""
    if update:
        (ROOT / "docs/blocks.md").write_text(generate_block_reference(ROOT / "grc"))
        (ROOT / "docs/commands.md").write_text(generate_command_reference())
    options = ["--quiet", "--fail-on-warning", "--fresh-env", "--conf-dir", str(ROOT / "docs")]
    if status := build_main([*options, str(ROOT), str(output_directory)]):
        raise typer.Exit(status)
    print(output_directory / "README.html")


if __name__ == "__main__":
    typer.run(main)
