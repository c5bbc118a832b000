# SPDX-License-Identifier: GPL-3.0-or-later
"""Tracks a moving receiver from its received power.

To first order, a movement adds a phase ramp along the rows, one along the columns, and a common
phase relative to the direct path. Gradient ascent on these three parameters takes a fixed number
of readings per step, for any number of cells.
"""

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.blind_search.channel_fit import CascadeChannel
from agilephy.ris.surface import to_power_db

DITHER_RAD = 0.6  # The finite-difference step at the surface's edge. It costs 0.5 dB.
MAX_STEP_RAD = 1.5  # Keeps a step within the main lobe.
STEP_GAIN = 0.75  # Power falls as exp(-tilt^2 / 3), so this is the Newton step to the peak.
# Noisy steps would be a random walk out of the main lobe. At this noise, a step is halved.
STEP_NOISE_DB = 0.7
NOISE_WEIGHT = 0.1  # Of each hold in the mean variance of the readings.
MAX_HOLD_STD_DB = 2.0  # A larger spread is a change of the channel, or an outlier.
HOLD_READINGS = 3  # Their median rejects one outlier.
RANDOM_READINGS = 8  # The baseline against which the beam is verified.
DROP_THRESHOLD_DB = 0.5  # A larger drop starts gradient ascent.
VERIFY_THRESHOLD_DB = 4.0  # A larger drop after the ascent triggers a verification of the beam.
OUTAGE_THRESHOLD_DB = 12.0  # After a larger drop, the ascent is limited to one step.
GAIN_TOLERANCE_DB = 6.0  # The allowed shortfall of the measured beamforming gain from the model's.
MAX_ASCENT_STEPS = 12  # After these, the current level becomes the target.

_PROBE_OFFSETS_RAD = DITHER_RAD * np.vstack([np.zeros((HOLD_READINGS, 3)), np.eye(3), -np.eye(3)])


class BeamTracker:
    """Measure ``patterns`` and pass their amplitudes to `update`, until ``is_lost``.

    Attributes:
        patterns: The patterns to measure next, int64 [n, cells].
        ascent_steps: The gradient steps since the power dropped; 0 while a pattern is held.
        is_lost: Whether a new search is required.
    """

    def __init__(
        self, channel: CascadeChannel, shape: tuple[int, int], rng: np.random.Generator
    ) -> None:
        best_pattern = channel.best_pattern
        rows, columns = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")
        self._ramps = np.column_stack([rows.ravel(), columns.ravel(), np.ones(rows.size)])
        self._channel, self._tilt = channel, np.zeros(3)
        self._phase_reference = channel.compute_phase_reference(best_pattern)
        beam_field = channel.states[best_pattern] @ channel.cascade
        self._beamforming_gain_db = to_power_db(beam_field) - to_power_db(
            np.hypot(np.linalg.norm(channel.cascade), channel.floor)
        )
        self._rng, self._is_verifying = rng, False
        self._held_tilt, self._variance_db2 = self._tilt.copy(), 0.0
        self._reference_db = self._target_db = -np.inf
        self.ascent_steps, self.is_lost = 0, False
        self.patterns = np.tile(best_pattern, (HOLD_READINGS, 1))

    def update(self, amplitudes: NDArray) -> None:
        """Process the amplitudes of ``patterns``, float64 [n], and select the next patterns."""
        readings_db = 20 * np.log10(amplitudes + 1e-300)
        held_db, probes_db = np.split(readings_db, [HOLD_READINGS])
        level_db = float(np.median(held_db))
        variance_db2 = min(held_db.var(ddof=1), MAX_HOLD_STD_DB**2)
        self._variance_db2 += NOISE_WEIGHT * (variance_db2 - self._variance_db2)
        if self._is_verifying:
            # If the gain over random patterns remains, the change was in another path.
            self.is_lost = level_db - np.median(probes_db) < max(
                self._beamforming_gain_db - GAIN_TOLERANCE_DB, VERIFY_THRESHOLD_DB
            )
        elif self.ascent_steps:
            plus_db, minus_db = probes_db.reshape(2, 3)
            step = STEP_GAIN * np.log(10) / 10 * (plus_db - minus_db) / DITHER_RAD
            shrinkage = 1 + self._variance_db2 / STEP_NOISE_DB**2
            self._tilt += step.clip(-MAX_STEP_RAD, MAX_STEP_RAD) / shrinkage
        if self._is_verifying or self._reference_db == -np.inf:
            self._reference_db = self._target_db = level_db
        self._update_state(level_db)
        self._select_patterns()

    def reset_level(self, should_verify: bool) -> None:
        """Discard the readings since the latest hold, because the channel's gain has changed."""
        self._tilt, self._is_verifying = self._held_tilt.copy(), should_verify
        self._reference_db, self.ascent_steps = -np.inf, 0
        self._select_patterns()

    def _select_patterns(self) -> None:
        tilts = self._tilt + (
            _PROBE_OFFSETS_RAD if self.ascent_steps else _PROBE_OFFSETS_RAD[:HOLD_READINGS]
        )
        phase_shifts = np.exp(1j * tilts @ self._ramps.T)
        self.patterns = np.array(
            [self._channel.solve(self._phase_reference, shift) for shift in phase_shifts]
        )
        if self._is_verifying:
            size = RANDOM_READINGS, len(self._ramps)
            random_patterns = self._rng.integers(len(self._channel.states), size=size)
            self.patterns = np.vstack([self.patterns, random_patterns])

    def _update_state(self, level_db: float) -> None:
        """Select the next state: hold, gradient ascent, or verification."""
        change_db = level_db - self._reference_db
        if level_db >= self._target_db - DROP_THRESHOLD_DB:
            self._target_db = max(self._target_db, level_db - DROP_THRESHOLD_DB / 2)
            self.ascent_steps = 0
            self._held_tilt = self._tilt.copy()
            # A large rise suggests that the search fitted only noise.
            self._is_verifying = change_db > 2 * VERIFY_THRESHOLD_DB
        elif self.ascent_steps < (MAX_ASCENT_STEPS if change_db > -OUTAGE_THRESHOLD_DB else 1):
            self.ascent_steps += 1
        else:
            self._target_db, self.ascent_steps = level_db, 0
            self._is_verifying = change_db < -VERIFY_THRESHOLD_DB
