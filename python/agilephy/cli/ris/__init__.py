# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy ris``: solve, search, codebook, train and evaluate."""

import typer

from agilephy.cli.ris import network, search, solve

command = typer.Typer(help="Configure a reconfigurable intelligent surface.")
for function in (solve.solve, search.search, solve.codebook, network.train, network.evaluate):
    command.command()(function)
