# SPDX-License-Identifier: GPL-3.0-or-later
"""The 9,180 directions of Martín-Martín et al., their input images, labels and two splits."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.geometry import compute_direction_cosines
from agilephy.ris.surface import PAPER_PITCH_WAVELENGTHS
from agilephy.ris.surface import PAPER_SIDE as SIDE

MAX_THETA_DEG = 25
DIAGRAM_SHAPE = (343, 342)
IMAGE_SIDE = 360
IMAGE_SIDES = {"paper": IMAGE_SIDE, "compact": 45}  # The input of each architecture.
LABEL_SHARPNESS = 3  # The logistic slope of soft labels: they span 0.05 to 0.95.
SPLITS = ("random", "blocks")
HELD_OUT_FRACTION = 0.2
BLOCK_THETA_DEG, BLOCK_PHI_DEG = 3, 10

_CELL_RAD = 2 * np.pi * PAPER_PITCH_WAVELENGTHS * (np.arange(SIDE) - SIDE // 2)
# Level 0 is the black of the padding; the others run through blue, green and red.
_RAMPS = 1.5 - np.abs(4 * np.linspace(0, 1, 255)[:, None] - [3, 2, 1])
COLORMAP = np.round(255 * np.vstack([np.zeros(3), _RAMPS.clip(0, 1)])).astype(np.uint8)


def get_directions() -> NDArray[np.int64]:
    """Return int64 [9180, 2]: theta from -25 to 25 degrees, each with phi from -89 to 90."""
    return np.mgrid[-MAX_THETA_DEG : MAX_THETA_DEG + 1, -89:91].reshape(2, -1).T


def get_unique_directions() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the directions that are distinct for a one-bit surface, int64 [4501, 2].

    The second result, int64 [9180], is the index of each of `get_directions` among them.
    """
    theta, phi = get_directions().T
    folded = np.column_stack([abs(theta), np.where(theta == 0, 0, phi)])
    unique, inverse = np.unique(folded, axis=0, return_inverse=True)
    return unique, inverse.ravel()


def get_held_out_mask(split: str) -> NDArray[np.bool_]:
    """Return bool [9180]: True for the directions that ``split`` excludes from training.

    ``random`` draws single directions, so most have their mirror in training. ``blocks`` draws
    blocks of 3 degrees of theta by 10 of phi, together with their mirrors.
    """
    if split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, got {split!r}")
    theta, phi = get_directions().T
    group = np.arange(len(theta))
    if split == "blocks":
        theta_block = (abs(theta) + BLOCK_THETA_DEG - 1) // BLOCK_THETA_DEG
        group = 180 * theta_block + np.where(theta == 0, 0, (phi + 89) // BLOCK_PHI_DEG)
    groups = np.unique(group)
    # The legacy generator's stream is frozen, so a saved model's split holds on any NumPy.
    order = np.random.RandomState(1).permutation(groups)
    return np.isin(group, order[: round(HELD_OUT_FRACTION * len(groups))])


def compute_cascades(angles: NDArray) -> NDArray[np.complex128]:
    """Return the 15 x 15 surface's cascades at normal incidence, complex128 [n, 225]."""
    u, v = np.array([compute_direction_cosines(*pair) for pair in angles]).T
    v_factors, u_factors = np.exp(-1j * np.outer(v, _CELL_RAD)), np.exp(1j * np.outer(u, _CELL_RAD))
    return (v_factors[:, :, None] * u_factors[:, None, :]).reshape(len(u), -1)


def compute_labels(angles: NDArray) -> NDArray[np.float64]:
    """Return the probability that each cell is on, float64 [n, 225], for angles [n, 2].

    The hard label, ``probability > 0.5``, quantises the continuous solution whose centre cell
    has phase 0. Unlike the optimum or a greedy result, it varies smoothly with direction, so the
    network can generalise. A cell in quadrature to the beam has a probability near 0.5.
    """
    return 1 / (1 + np.exp(LABEL_SHARPNESS * compute_cascades(angles).real))


def compute_accuracy(expected: NDArray, predicted: NDArray) -> NDArray[np.float64]:
    """Return each pattern's cell accuracy, or its complement's if higher (equation 7)."""
    matching_fraction = np.mean(expected == predicted, axis=-1)
    return np.maximum(matching_fraction, 1 - matching_fraction)


@cache
def _get_steering_grid(side: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the steering vectors of the rows and the columns, and the mask of visible pixels."""
    step = IMAGE_SIDE // side
    v, u = (
        np.pad(
            np.linspace(-1, 1, size),
            ((IMAGE_SIDE - size) // 2, (IMAGE_SIDE - size + 1) // 2),
            constant_values=2,  # Outside the unit circle.
        )[step // 2 :: step]
        for size in DIAGRAM_SHAPE
    )
    visible = np.add.outer(v**2, u**2) <= 1
    return np.exp(1j * np.outer(v, _CELL_RAD)), np.exp(1j * np.outer(u, _CELL_RAD)), visible


def image(theta_deg: float, phi_deg: float, side: int = IMAGE_SIDE) -> NDArray[np.uint8]:
    """Return a network's input, uint8 [side, side, 3]: the padded RGB target u-v diagram.

    It depends only on the direction: it shows the amplitude of the ideal beam, and of the mirror
    lobe of a one-bit surface. Rows run from v = 1 down, and columns from u = -1. A ``side`` under
    360 subsamples the diagram, and must divide 360.
    """
    if side < 1 or IMAGE_SIDE % side:
        raise ValueError(f"side must divide {IMAGE_SIDE}, got {side}")
    u, v = compute_direction_cosines(theta_deg, phi_deg)
    rows, columns, visible = _get_steering_grid(side)
    v_factors = (rows @ np.exp(1j * np.outer(_CELL_RAD, [v, -v]))).real / SIDE
    u_factors = (columns @ np.exp(1j * np.outer(_CELL_RAD, [-u, u]))).real / SIDE
    power = np.square(v_factors, dtype=np.float32) @ np.square(u_factors.T, dtype=np.float32)
    level = (254 * np.sqrt(np.minimum(power, 1)) + 1.5).astype(np.uint8)
    return COLORMAP.take(level * visible, axis=0)
