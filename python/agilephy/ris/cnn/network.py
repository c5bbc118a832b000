# SPDX-License-Identifier: GPL-3.0-or-later
"""The network (table 1) and loss (equations 4 to 6) of Martín-Martín et al., and a compact one."""

import torch
from torch import nn
from torch.nn import functional

from agilephy.ris.cnn.dataset import SIDE


def make_network(architecture: str = "paper") -> nn.Sequential:
    """Return an untrained network: [n, 3, side, side] in 0..1 to [n, 225] logits."""
    network = {"paper": _make_paper_network, "compact": _make_compact_network}[architecture]()
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)  # As Keras does, which the authors used.
            nn.init.zeros_(layer.get_parameter("bias"))
    return network


def _make_compact_network() -> nn.Sequential:
    """Return a network for 45 x 45 images, whose weights fit the core's code memory."""
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.ReLU(inplace=True)),
        *(nn.Conv2d(8, 16, 3, stride=2, padding=1), nn.BatchNorm2d(16), nn.ReLU(inplace=True)),
        *(nn.Conv2d(16, 32, 3, stride=3), nn.BatchNorm2d(32), nn.ReLU(inplace=True)),
        *(nn.Flatten(), nn.Linear(4 * 4 * 32, 128), nn.ReLU(inplace=True)),
        nn.Linear(128, SIDE * SIDE),
    )


def _make_paper_network() -> nn.Sequential:
    """Return the published network: 2,516,849 parameters, with the batch norms' statistics."""
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.ReLU(inplace=True)),
        *(nn.Conv2d(8, 16, 3, stride=2, padding=1), nn.BatchNorm2d(16), nn.ReLU(inplace=True)),
        *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU(inplace=True)),
        *(nn.Conv2d(32, 64, 3, stride=3), nn.BatchNorm2d(64), nn.ReLU(inplace=True)),
        *(nn.Conv2d(64, 128, 3, stride=2, padding=1), nn.ReLU(inplace=True)),
        *(nn.Conv2d(128, 256, 2, stride=2), nn.ReLU(inplace=True)),
        # The published 4 x 4 convolution covers its whole input. A dense layer trains faster.
        *(nn.Flatten(), nn.Linear(4 * 4 * 256, 512), nn.ReLU(inplace=True)),
        *(nn.Linear(512, 256), nn.ReLU(inplace=True)),
        nn.Linear(256, SIDE * SIDE),
    )


def compute_complement_invariant_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the mean cross-entropy with each label or its complement, whichever is less."""
    direct_loss = functional.binary_cross_entropy_with_logits(
        logits, labels, reduction="none"
    ).mean(1)
    complement_loss = direct_loss + (logits * (2 * labels - 1)).mean(1)
    return torch.minimum(direct_loss, complement_loss).mean()
