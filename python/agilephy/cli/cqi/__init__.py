# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy cqi``: train, evaluate, classify and rank."""

import typer

from agilephy.cli.cqi import classify, training

command = typer.Typer(help="Train, evaluate and run CQI classifiers on RAN logs.")
for function in (training.train, training.evaluate, classify.classify, training.rank):
    command.command()(function)
