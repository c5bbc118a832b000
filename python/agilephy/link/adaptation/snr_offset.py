# SPDX-License-Identifier: GPL-3.0-or-later
"""Outer-loop link adaptation: the SNR that data frames lose beyond what the preamble shows.

Long echoes and fast fading degrade the data symbols, but hardly the SNR measured on the L-LTF.
Unlike interference, they spare the more robust rates. A posterior over both causes separates them,
so one failed rate rules out all less robust ones.
"""

import numpy as np

from agilephy.link.adaptation.rates import Rate

_OFFSETS_DB = np.array([0, 1, 2, 3, 4, 5, 6.5, 8, 9.5, 11, 13, 15, 17, 19, 21, 24, 27, 30])
_IDLE_PROBABILITIES = np.array([[0.98], [0.85], [0.6], [0.35], [0.12]])
_LOG_PRIOR = np.where(_OFFSETS_DB == 0, 2.0, -0.08 * _OFFSETS_DB)  # Most channels lose nothing.
_SCALE_DB = 0.9  # Of the logistic PER curve.
_FAST_FADING_SCALE_DB = 2.5  # The SNR then also changes within a burst.
_MIN_SUCCESS_PROBABILITY = 0.01  # Bounds the weight of one outlier.
_QUANTILE = 0.3  # Optimistic, because only a rate that is too fast reveals a smaller offset.
_FAST_FADING_QUANTILE = 0.6
_EVIDENCE_DECAY = 0.99  # Per burst.
_MAX_SKIPPED_BURSTS = 8  # Without a loss or an offset, one update stands for this many bursts.


class SnrOffsetEstimator:
    """Estimates an offset for each of non-HT, HT or VHT, and the short guard interval.

    Each of these is at least as sensitive as the one before it, so its offset is no smaller.

    Attributes:
        gains: The offsets as factors of the amplitude, by `Rate.sensitivity_class`.
    """

    def __init__(self) -> None:
        self._log_likelihoods = np.zeros((3, len(_IDLE_PROBABILITIES), len(_OFFSETS_DB)))
        self._offsets_db = [0.0] * 3
        self.gains = [1.0] * 3
        self._has_evidence, self._skipped_count = False, 0

    def get_offset_db(self, rate: Rate) -> float:
        """Return how much to subtract from the measured SNR to predict the PER of ``rate``."""
        return self._offsets_db[rate.sensitivity_class]

    def add_outcome(
        self, rate: Rate, snr_db: float, acked_share: float, trials: float, is_fading_fast: bool
    ) -> None:
        """Add the outcome of a burst's data frames, which counts as ``trials`` frames."""
        margin_db = snr_db - rate.threshold_db
        if acked_share == 1 and not (self._has_evidence and self._offsets_db[-1]):
            self._skipped_count += 1
            if not self._has_evidence or self._skipped_count < _MAX_SKIPPED_BURSTS:
                return  # Saves time while there is no offset to reduce.
            trials *= self._skipped_count
        self._has_evidence, skipped_count, self._skipped_count = True, self._skipped_count, 0
        scale_db = _FAST_FADING_SCALE_DB if is_fading_fast else _SCALE_DB
        decodable = 0.5 + 0.5 * np.tanh((margin_db - _OFFSETS_DB) / (2 * scale_db))
        success = np.maximum(_IDLE_PROBABILITIES * decodable, _MIN_SUCCESS_PROBABILITY)
        self._log_likelihoods *= _EVIDENCE_DECAY ** (1 + skipped_count)
        self._log_likelihoods[rate.sensitivity_class] += trials * (
            acked_share * np.log(success) + (1 - acked_share) * np.log1p(-success)
        )
        log_posteriors = self._log_likelihoods + _LOG_PRIOR
        log_posteriors -= log_posteriors.max(axis=(1, 2), keepdims=True)
        cumulative = np.exp(log_posteriors).sum(axis=1).cumsum(axis=1)
        quantile = _FAST_FADING_QUANTILE if is_fading_fast else _QUANTILE
        indices = (cumulative < quantile * cumulative[:, -1:]).sum(axis=1)
        self._offsets_db = np.maximum.accumulate(_OFFSETS_DB[indices]).tolist()
        self.gains = [10 ** (-offset_db / 20) for offset_db in self._offsets_db]
