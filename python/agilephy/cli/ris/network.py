# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy ris train`` and ``evaluate``: the network of Martín-Martín et al."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from agilephy.cli.options import JsonOption, TargetOption
from agilephy.cli.output import print_json, print_table
from agilephy.cli.ris.common import SeedOption


def train(
    output_directory: Annotated[Path, Argument(help="Receives the checkpoint and ONNX models.")],
    split: Annotated[str, Option(help="The held-out set: random or blocks.")] = "random",
    architecture: Annotated[str, Option(help="paper, or the smaller compact.")] = "paper",
    epochs: int = 24,
    batches: Annotated[int, Option(help="Maximum batches per epoch; 0 for all.")] = 0,
    bfloat16: Annotated[bool, Option(help="Faster on a processor with AVX512-BF16.")] = False,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Train a network for the method cnn. An interrupted run resumes from its checkpoint."""
    try:
        from agilephy.ris.cnn import train as training
    except ModuleNotFoundError as error:
        raise ValueError(f"training needs {error.name}: pip install 'agilephy[train]'") from None

    def print_epoch(epoch: int, loss: float) -> None:
        print(f"epoch {epoch} of {epochs}: loss {loss:.4f}", file=sys.stderr)

    paths = training.train_network(
        output_directory,
        training.TrainingRecipe(split, epochs, batches, seed, architecture),
        bfloat16,
        print_epoch,
    )
    if json:
        print_json({precision: str(path) for precision, path in paths.items()})
    else:
        rows = [(key, path, f"{path.stat().st_size / 1e6:.2f}") for key, path in paths.items()]
        print_table(("Precision", "File", "MB"), rows)


def evaluate(
    models: Annotated[
        list[Path] | None, Argument(help="Files, or the shipped paper (the default) or compact.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Maximum number of directions.")] = None,
    target: TargetOption = "host",
    json: JsonOption = False,
) -> None:
    """Evaluate networks and the other methods on held-out directions."""
    from agilephy.ris.cnn.evaluation import compare_methods

    results = compare_methods(models or (), limit, target)
    if json:
        print_json(results)
        return
    rows = [
        (
            f"{result['method']} {result['model'] or ''}",
            f"{result['directions']}, {result['split']}",
            f"{result['cell_accuracy']:.2%}" if result["model"] else "",
            f"{result['cell_accuracy_to_exact']:.2%}",
            *(f"{result[key]:.3f}" for key in ("mean_loss_db", "worst_loss_db")),
            f"{result['frames_per_s']:,.0f}",
        )
        for result in results
    ]
    headings = "Method", "Held out", "Label match", "Exact match", "Loss (dB)", "Worst", "Frames/s"
    print_table(headings, rows, f"15 x 15 surface on {target}; loss is against exact")
