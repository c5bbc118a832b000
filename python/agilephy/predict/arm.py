# SPDX-License-Identifier: GPL-3.0-or-later
"""A generated trace of the haptic device of Silva et al., the three-joint Phantom Omni."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The published dimensions, which are labelled mm but are in metres.
LINK_M = 0.135
DEPTH_M = 0.025
HEIGHT_M = LINK_M + 0.035

REST_RAD = np.array([0.6, 0.5, 0.6])
AMPLITUDE_RAD = np.array([0.5, 0.35, 0.45])
MOTION_BAND_HZ = (0.2, 1.5)
TONE_COUNT = 6
ENCODER_STEP_RAD = 4e-4  # 0.055 mm at the end of a link.
SURFACE_HEIGHT_M = -0.035
SURFACE_STIFFNESS_N_PER_M = 200.0


@dataclass(frozen=True)
class ArmTrace:
    """Joint angles, tip positions and tip forces, each float64 [samples, 3]."""

    angles_rad: NDArray[np.float64]
    positions_m: NDArray[np.float64]
    forces_n: NDArray[np.float64]


def arm_trace(seconds: float = 4.0, rate_hz: float = 1000.0, seed: int = 0) -> ArmTrace:
    """Return an encoder-quantized trajectory, with the contact force of a horizontal surface.

    Silva et al. only plot a trajectory. Here each joint follows a sum of low-frequency sinusoids.
    """
    rng = np.random.default_rng(seed)
    times_s = np.arange(round(seconds * rate_hz))[:, None] / rate_hz
    tones_hz = rng.uniform(*MOTION_BAND_HZ, (TONE_COUNT, 3))
    weights = 1 / tones_hz / (1 / tones_hz).sum(axis=0)
    excursion = sum(
        weight * np.sin(2 * np.pi * (hz * times_s + rng.random(3)))
        for weight, hz in zip(weights, tones_hz, strict=True)
    )
    angles = np.round((REST_RAD + AMPLITUDE_RAD * excursion) / ENCODER_STEP_RAD) * ENCODER_STEP_RAD
    azimuth, shoulder, elbow = angles.T
    radius = LINK_M * (np.cos(shoulder) + np.sin(elbow))
    height = LINK_M * (np.sin(shoulder) - np.cos(elbow)) + DEPTH_M
    positions = np.column_stack(
        [-radius * np.sin(azimuth), height, radius * np.cos(azimuth) - HEIGHT_M]
    )
    forces = np.zeros_like(positions)
    forces[:, 1] = SURFACE_STIFFNESS_N_PER_M * np.maximum(SURFACE_HEIGHT_M - height, 0)
    return ArmTrace(angles, positions, forces)
