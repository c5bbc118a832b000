# SPDX-License-Identifier: GPL-3.0-or-later
"""One attempt of a search: calibration, random probes, rounds of fitting, and verification."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.blind_search import plane_wave
from agilephy.ris.blind_search.channel_fit import CascadeChannel
from agilephy.ris.blind_search.csi_estimator import CsiEstimator
from agilephy.ris.blind_search.phase_retrieval import PhaseRetrievalEstimator
from agilephy.ris.blind_search.probing import MAX_LAG, ProbeGenerator, Prober
from agilephy.ris.blind_search.verification import Verification, detect_blockage, verify_result

RANDOM_FRACTION = 0.2  # Of the budget: the random probes that initialise the estimate.
# Calibration takes at most 1/8 of the budget or 18 readings. A very small budget skips it.
CALIBRATION_DIVISOR, MIN_CALIBRATION_LIMIT, MIN_BUDGET_TO_CALIBRATE = 8, 18, 32
PLANE_WAVE_QUANTILE = 0.95  # A plane-wave pattern must exceed this quantile of random patterns.
MIN_PROBES_PER_LAG = 4  # Each round wastes ``lag`` readings; this bounds that overhead.
RESTART_DIVISOR = 3  # Without tracking, a blockage restarts only with 1/3 of the budget left.
# The search fits CSI once this many probes of the latest window have yielded it.
MIN_CSI_COUNT, CSI_WINDOW = 5, 12
# By default, a fit to CSI takes half the budget, but at least this many further probes.
CSI_BUDGET_DIVISOR, MIN_CSI_PROBES = 2, 240
REPEATED_PROBES = 8  # Of a result, to verify it against as many random patterns.
VERIFICATION_BUDGET = 2 * REPEATED_PROBES + MAX_LAG


class ChannelEstimate(NamedTuple):
    """A fitted channel, and the amplitudes, [n], of the random patterns that preceded the fit."""

    channel: CascadeChannel
    random_amplitudes: NDArray
    is_plane_wave: bool = False


@dataclass(frozen=True)
class ChannelAcquirer:
    """Estimates a channel through ``prober``, and verifies its optimal pattern.

    Attributes:
        hypotheses: The result of `make_state_hypotheses`.
        budget: That of a first attempt, in probes.
        is_default_budget: Whether a fit to CSI may end before the budget is spent.
        tracking_shape: The surface's (rows, columns) if a tracker follows, or None.
        noise_power: That of `CsiEstimator`.
    """

    prober: Prober
    hypotheses: list[NDArray]
    budget: int
    is_default_budget: bool
    tracking_shape: tuple[int, int] | None
    noise_power: float | None

    def estimate_channel(self, final_probe: int) -> ProbeGenerator[ChannelEstimate | None]:
        """Return the estimate after probe number ``final_probe``, or None on a blockage."""
        prober = self.prober
        budget = final_probe - prober.probe_count
        prober.csi_log.clear()
        max_probes = max(budget // CALIBRATION_DIVISOR, MIN_CALIBRATION_LIMIT)
        patterns, amplitudes, noise = yield from prober.calibrate_lag(
            max_probes if budget >= MIN_BUDGET_TO_CALIBRATE else 0
        )
        prober.lag = min(prober.lag, final_probe - prober.probe_count - 1)
        count = max(1, int(RANDOM_FRACTION * self._count_remaining_probes(final_probe)))
        if self.tracking_shape and budget >= 2 * plane_wave.READING_COUNT:
            probes = prober.make_random_patterns(plane_wave.READING_COUNT)
            probe_amplitudes = yield from prober.measure_patterns(probes)
            channel = plane_wave.find_plane_wave(
                probes, probe_amplitudes, self.hypotheses[0], self.tracking_shape
            )
            if channel and (yield from self._confirm_plane_wave(channel, probe_amplitudes)):
                return ChannelEstimate(channel, probe_amplitudes, is_plane_wave=True)
            patterns = np.vstack([patterns, probes])
            amplitudes = np.append(amplitudes, probe_amplitudes)
            count = max(1, count - len(probes))
        probes = prober.make_random_patterns(min(count, CSI_WINDOW) if self._has_csi else count)
        patterns = np.vstack([patterns, probes])
        amplitudes = np.append(amplitudes, (yield from prober.measure_patterns(probes)))
        channel = yield from self._run_rounds(patterns, amplitudes, noise, budget, final_probe)
        return ChannelEstimate(channel, amplitudes) if channel else None

    def verify_estimate(
        self, estimate: ChannelEstimate, fitted_count: int
    ) -> ProbeGenerator[Verification]:
        """Test the optimum of a fit to ``fitted_count`` probes, in `VERIFICATION_BUDGET` more."""
        prober, start = self.prober, REPEATED_PROBES // 2
        # Random probes surround the repeated ones, so that a drift of the meter is not a gain.
        probes = np.insert(
            prober.make_random_patterns(REPEATED_PROBES + MAX_LAG - prober.probe_lag),
            [start] * REPEATED_PROBES,
            estimate.channel.best_pattern,
            axis=0,
        )
        amplitudes = yield from prober.measure_patterns(probes)
        before, repeated, after = np.split(amplitudes, [start, start + REPEATED_PROBES])
        random = np.concatenate([estimate.random_amplitudes, before, after])
        return verify_result(repeated, random, prober.n_cells, prober.n_states, fitted_count)

    @property
    def _has_csi(self) -> bool:
        return self.prober.csi_log.count_recent_csi(CSI_WINDOW) >= MIN_CSI_COUNT

    def _count_remaining_probes(self, final_probe: int) -> int:
        return final_probe - self.prober.probe_count - self.prober.probe_lag

    def _confirm_plane_wave(
        self, channel: CascadeChannel, random_amplitudes: NDArray
    ) -> ProbeGenerator[bool]:
        """Measure the channel's optimal pattern, because an outlier can cause a false detection."""
        (amplitude,) = yield from self.prober.measure_patterns(channel.best_pattern[None])
        return bool(amplitude > np.quantile(random_amplitudes, PLANE_WAVE_QUANTILE))

    def _run_rounds(
        self,
        patterns: NDArray,
        amplitudes: NDArray,
        noise: float | None,
        budget: int,
        final_probe: int,
    ) -> ProbeGenerator[CascadeChannel | None]:
        """Alternate fits and probes: of the power, and of the CSI once frames are received."""
        prober = self.prober
        estimator: PhaseRetrievalEstimator | CsiEstimator | None = None
        while True:
            if not isinstance(estimator, CsiEstimator) and self._has_csi:
                estimator = self._make_csi_estimator(noise)
                if self.is_default_budget:
                    csi_budget = budget // CSI_BUDGET_DIVISOR - estimator.reading_count
                    csi_budget = max(csi_budget, MIN_CSI_PROBES)
                    final_probe = min(final_probe, prober.probe_count + csi_budget)
            estimator = estimator or PhaseRetrievalEstimator(
                patterns, amplitudes, noise, self.hypotheses, budget, prober.rng
            )
            remaining = self._count_remaining_probes(final_probe)
            if not estimator.remaining_rounds or remaining <= 0:
                return estimator.channel
            can_restart = self.tracking_shape or remaining > self.budget // RESTART_DIVISOR
            if can_restart and detect_blockage(amplitudes):
                return None
            count = max(
                remaining // estimator.remaining_rounds, MIN_PROBES_PER_LAG * prober.probe_lag, 1
            )
            probes = estimator.make_probes(min(remaining, count))
            probe_amplitudes = yield from prober.measure_patterns(probes)
            amplitudes = np.append(amplitudes, probe_amplitudes)
            if isinstance(estimator, CsiEstimator):
                estimator.add_readings(*prober.csi_log.pop_readings(prober.probe_lag))
            else:
                estimator.add_readings(probes, probe_amplitudes)

    def _make_csi_estimator(self, amplitude_noise: float | None) -> CsiEstimator:
        csi_log = self.prober.csi_log
        assert csi_log.aligner
        return CsiEstimator(
            *csi_log.pop_readings(self.prober.probe_lag),
            self.hypotheses[0],
            csi_log.aligner,
            amplitude_noise=amplitude_noise or 0,
            noise_power=self.noise_power,
            rng=self.prober.rng,
        )
