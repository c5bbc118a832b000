# SPDX-License-Identifier: GPL-3.0-or-later
"""Trains the network, saving a checkpoint after each epoch, and exports it."""

import math
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from agilephy.ris.cnn import dataset
from agilephy.ris.cnn.export import export_models
from agilephy.ris.cnn.network import compute_complement_invariant_loss, make_network
from agilephy.util.atomic import atomic_write

CHECKPOINT_VERSION = 1
BATCH_SIZE = 32
LEARNING_RATE = 1e-3  # Adam's usual initial rate. It decays to 0 on a cosine schedule.
WEIGHT_DECAY = 0.1
CALIBRATION_BATCHES = 16  # The training batches that set the INT8 activation ranges.


@dataclass(frozen=True)
class TrainingRecipe:
    """The settings of a training run. The field names are keys in checkpoints and models.

    If ``batches`` is nonzero, it is the maximum number of batches in an epoch.
    """

    split: str = "random"
    epochs: int = 24
    batches: int = 0
    seed: int = 0
    architecture: str = "paper"


def train_network(
    output_directory: Path,
    recipe: TrainingRecipe,
    bfloat16: bool = False,
    on_epoch: Callable[[int, float], None] = lambda epoch, loss: None,
) -> dict[str, Path]:
    """Train, resuming from a checkpoint if any. Return the ``fp32`` and ``int8`` model paths.

    Args:
        output_directory: Receives the checkpoint and the two models.
        recipe: Must equal the recipe of an existing checkpoint.
        bfloat16: Compute in bfloat16, which is faster on a CPU that supports it.
        on_epoch: Called with the epoch number and the mean loss after each checkpoint.
    """
    if recipe.epochs < 1 or recipe.batches < 0 or recipe.seed < 0:
        raise ValueError(f"epochs must be above 0, and batches and seed 0 or more, got {recipe}")
    if recipe.architecture not in dataset.IMAGE_SIDES:
        raise ValueError(
            f"architecture must be {' or '.join(dataset.IMAGE_SIDES)}, got {recipe.architecture!r}"
        )
    image_side = dataset.IMAGE_SIDES[recipe.architecture]
    unique_angles, inverse = dataset.get_unique_directions()
    angles = unique_angles[np.unique(inverse[~dataset.get_held_out_mask(recipe.split)])]
    n_batches = min(recipe.batches or len(angles), len(angles) // BATCH_SIZE)

    def make_batches(epoch: int) -> NDArray:
        shuffled = np.random.default_rng([recipe.seed, epoch]).permutation(angles)
        return shuffled[: n_batches * BATCH_SIZE].reshape(n_batches, BATCH_SIZE, 2)

    torch.manual_seed(recipe.seed)
    network = make_network(recipe.architecture)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    output_directory.mkdir(parents=True, exist_ok=True)
    checkpoint = output_directory / "checkpoint.npz"
    completed_epochs = (
        _load_checkpoint(checkpoint, recipe, network, optimizer) if checkpoint.exists() else 0
    )
    for epoch in range(completed_epochs, recipe.epochs):
        losses = []
        for step, batch in enumerate(make_batches(epoch)):
            progress = (epoch + step / n_batches) / recipe.epochs
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * math.cos(progress * math.pi / 2) ** 2
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                logits = network(
                    _render_images(batch, image_side, torch.bfloat16 if bfloat16 else torch.float32)
                )
            labels = torch.tensor(dataset.compute_labels(batch), dtype=torch.float32)
            # Plain cross-entropy in the first epoch selects one polarity for all directions.
            loss_function = (
                compute_complement_invariant_loss if epoch else torch.nn.BCEWithLogitsLoss()
            )
            loss = loss_function(logits.float(), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        _save_checkpoint(checkpoint, recipe, epoch + 1, network, optimizer)
        on_epoch(epoch + 1, float(np.mean(losses)))

    calibration = (
        _render_images(batch, image_side, torch.float32)
        for batch in make_batches(0)[:CALIBRATION_BATCHES]
    )
    paths = {}
    metadata = {key: str(value) for key, value in asdict(recipe).items()}
    for precision, model in export_models(network, calibration, metadata).items():
        paths[precision] = output_directory / f"ris-cnn-{precision}.onnx"
        with atomic_write(paths[precision]) as partial:
            partial.write_bytes(model.SerializeToString())
    return paths


def _render_images(angles: NDArray, side: int, dtype: torch.dtype) -> torch.Tensor:
    pixels = torch.from_numpy(np.stack([dataset.image(theta, phi, side) for theta, phi in angles]))
    return pixels.to(dtype).div_(255).permute(0, 3, 1, 2)


def _save_checkpoint(
    path: Path,
    recipe: TrainingRecipe,
    completed_epochs: int,
    network: torch.nn.Module,
    optimizer: torch.optim.AdamW,
) -> None:
    arrays = {name: value.numpy() for name, value in network.state_dict().items()}
    for name, parameter in network.named_parameters():
        arrays |= {f"{name}/{key}": x.numpy() for key, x in optimizer.state[parameter].items()}
    with atomic_write(path) as partial:
        np.savez(
            partial, version=CHECKPOINT_VERSION, done=completed_epochs, **asdict(recipe), **arrays
        )


def _load_checkpoint(
    path: Path, recipe: TrainingRecipe, network: torch.nn.Module, optimizer: torch.optim.AdamW
) -> int:
    """Restore ``network`` and ``optimizer``, and return the number of completed epochs."""
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a checkpoint")
    with np.load(path) as saved:
        if saved.get("version") != CHECKPOINT_VERSION:
            raise ValueError(
                f"{path} has format {saved.get('version')}; this release reads {CHECKPOINT_VERSION}"
            )
        saved_recipe = TrainingRecipe(
            **{key: saved[key].item() for key in asdict(recipe) if key in saved}
        )
        if saved_recipe != recipe:
            raise ValueError(
                f"{path} belongs to another run, {saved_recipe}: "
                "use those settings or another output directory"
            )
        network.load_state_dict({name: torch.tensor(saved[name]) for name in network.state_dict()})
        for name, parameter in network.named_parameters():
            state = optimizer.state[parameter]
            state["step"] = torch.tensor(saved[f"{name}/step"])
            for key in ("exp_avg", "exp_avg_sq"):  # In the parameter's own memory layout.
                moment = torch.tensor(saved[f"{name}/{key}"])
                state[key] = torch.empty_like(parameter).copy_(moment)
        return int(saved["done"])
