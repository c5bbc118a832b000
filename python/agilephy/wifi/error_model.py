# SPDX-License-Identifier: GPL-3.0-or-later
"""Frame success probability as a function of SNR, fitted to the `agilephy.wifi` receiver."""

import math

import numpy as np
from numpy.typing import NDArray

from agilephy.wifi import _kernels_error_model
from agilephy.wifi.standard import PILOT_SUBCARRIERS, RATES_MBPS, SUBCARRIERS
from agilephy.wifi.transmitter import TxVector

HALF_LOSS_SNR_DB = dict(zip(RATES_MBPS, (-0.9, 1.7, 2.2, 4.7, 7.6, 11.0, 15.0, 16.2), strict=True))
"""The SNR for 50% PER with 1500-byte frames in AWGN."""

MCS_HALF_LOSS_SNR_DB = {
    "bcc": (-0.5, 2.5, 5.1, 7.7, 11.3, 15.1, 16.7, 18.0, 21.8, 23.5),
    "ldpc": (-2.2, 0.8, 3.8, 6.1, 9.9, 13.6, 15.2, 16.8, 20.2, 22.3),
}
"""The same for one stream of HT or VHT, by coding and MCS."""

_REFERENCE_OCTETS = 1500
_THRESHOLD_DB_PER_LOG_LENGTH = 0.33  # The threshold's increase per factor of e in PSDU length.
_LDPC_THRESHOLD_DB_PER_LOG_LENGTH, _LDPC_SLOPE_DB = 0.15, 0.12
_SLOPE_DB = 0.3  # The scale of the logistic PER curve.
_PILOT_INDICES = tuple(map(SUBCARRIERS.index, PILOT_SUBCARRIERS))
_LOGISTIC_PER_NORMAL = 0.59  # The scale of the logistic curve nearest to a unit normal's.


def compute_effective_snr_db(snrs: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the AWGN-equivalent SNR in dB, shape [...], of linear ``snrs`` [..., subcarriers]."""
    return _kernels_error_model.compute_row_snrs_db(snrs)


def measure_csi(csi: NDArray[np.complex64], snr: float) -> tuple[float, float] | None:
    """Return the effective SNR in dB, and the pilots' relative power; None if ``csi`` is 0.

    Args:
        csi: complex64 [52], at any scale.
        snr: The linear mean SNR.
    """
    return _kernels_error_model.measure_csi(csi, snr, _PILOT_INDICES)


def compute_success_probability(
    snr_db: float, rate_mbps: int, psdu_octets: int, snr_std_db: float = 0.0
) -> float:
    """Return 1 - PER for an effective SNR with mean ``snr_db`` and deviation ``snr_std_db``."""
    margin_db = snr_db - HALF_LOSS_SNR_DB[rate_mbps]
    return _evaluate_logistic(margin_db, psdu_octets, snr_std_db, is_ldpc=False)


def get_half_loss_snr_db(tx_vector: TxVector) -> float:
    """Return the SNR of each stream for 50% loss of 1500-byte MPDUs in AWGN."""
    mcs = tx_vector.mcs % 8 if tx_vector.format == "ht" else tx_vector.mcs
    return MCS_HALF_LOSS_SNR_DB[tx_vector.coding][mcs]


def compute_mpdu_success_probability(
    snr_db: float, tx_vector: TxVector, mpdu_octets: int, snr_std_db: float = 0.0
) -> float:
    """Return what `compute_success_probability` does for one MPDU of an HT or VHT PPDU."""
    margin_db = snr_db - get_half_loss_snr_db(tx_vector)
    return _evaluate_logistic(margin_db, mpdu_octets, snr_std_db, tx_vector.coding == "ldpc")


def _evaluate_logistic(margin_db: float, octets: int, snr_std_db: float, is_ldpc: bool) -> float:
    db_per_log_length, slope_db = (
        (_LDPC_THRESHOLD_DB_PER_LOG_LENGTH, _LDPC_SLOPE_DB)
        if is_ldpc
        else (_THRESHOLD_DB_PER_LOG_LENGTH, _SLOPE_DB)
    )
    margin_db -= db_per_log_length * math.log(octets / _REFERENCE_OCTETS)
    scale_db = math.hypot(slope_db, _LOGISTIC_PER_NORMAL * snr_std_db)
    return 0.5 + 0.5 * math.tanh(margin_db / (2 * scale_db))
