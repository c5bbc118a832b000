# SPDX-License-Identifier: GPL-3.0-or-later
"""The link's data rates: non-HT, and one stream of HT or VHT with A-MPDU in 20 MHz."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache

from agilephy import wifi
from agilephy.link.mac.frames.mpdu import FORMATS, MAX_PSDU_OCTETS
from agilephy.wifi import error_model, standard
from agilephy.wifi.standard import RATES_MBPS, SIFS_S

SHORT_PPDU_S = 720e-6  # Fits between interference bursts.
LONG_PPDU_S = 1800e-6  # For an A-MPDU on a static and idle channel; 3% of it is preamble and SIFS.
NON_HT_CLASS, LONG_GUARD_CLASS, SHORT_GUARD_CLASS = range(3)  # Of `Rate.sensitivity_class`.

_MIN_MPDU_LIMIT_OCTETS = 900  # Keeps the header overhead near 10% at the lowest rates.
_MAX_AGGREGATED_MPDU_OCTETS = 4092  # The limit in an HT A-MPDU, as a multiple of 4.
_DATA_OVERHEAD_OCTETS = 85  # The headers and a typical schedule.
# The format, coding and highest MCS of each phy above non-ht.
_MODES = {"ht-bcc": ("ht", "bcc", 7), "ht": ("ht", "ldpc", 7), "vht": ("vht", "ldpc", 8)}
_DELIMITER_OCTETS = 4
# A long PPDU at the highest rate, whose SNR usually has a margin, has fewer and longer MPDUs.
_FASTEST_VECTOR = wifi.TxVector("vht", _MODES["vht"][-1], guard_interval_ns=400)
_MAX_VHT_MPDU_OCTETS = standard.MAX_MPDU_OCTETS["vht"] // 4 * 4
_CURVE_STEP_DB = 0.1


class Rate:
    """One way to send data. `get_rate` returns the only instance for each ``parameters``.

    Attributes:
        parameters: A non-HT rate in Mb/s, or a `wifi.TxVector`.
        mbps: The bit rate, to one decimal. It is unique among the rates of a link.
        tx_vector: ``parameters``, or None for non-HT.
        threshold_db: The effective SNR for 50% loss.
        sensitivity_class: Its index in the order of sensitivity to echoes and fast fading.
        max_mpdu_octets: The length limit of a data frame.
        short_ppdu_s: The duration limit of a PPDU, unless it may last `LONG_PPDU_S`.
        capacity_mbps: The goodput of a burst of such PPDUs without loss.
        threshold_amplitude, amplitude_scale: A data frame succeeds with the probability
            (1 + tanh((10 ** (snr_db / 20) - threshold_amplitude) / amplitude_scale)) / 2.
    """

    def __init__(self, parameters: int | wifi.TxVector) -> None:
        self.parameters, self.mbps = parameters, get_rate_mbps(parameters)
        self.tx_vector = parameters if isinstance(parameters, wifi.TxVector) else None
        if self.tx_vector:
            is_short_guard = self.tx_vector.guard_interval_ns == 400
            self.sensitivity_class = SHORT_GUARD_CLASS if is_short_guard else LONG_GUARD_CLASS
            self.threshold_db = error_model.get_half_loss_snr_db(self.tx_vector)
        else:
            self.sensitivity_class = NON_HT_CLASS
            self.threshold_db = error_model.HALF_LOSS_SNR_DB[int(self.mbps)]
        self.max_mpdu_octets, self.short_ppdu_s, self.capacity_mbps = self._plan_ppdu(SHORT_PPDU_S)
        # Two points define the logistic curve in dB. Its scale becomes a ratio of amplitudes.
        low, high = (
            math.atanh(2 * self.compute_success_probability(snr_db, self.max_mpdu_octets) - 1)
            for snr_db in (self.threshold_db, self.threshold_db + _CURVE_STEP_DB)
        )
        scale_db = _CURVE_STEP_DB / (high - low)
        self.threshold_amplitude = 10 ** ((self.threshold_db - low * scale_db) / 20)
        self.amplitude_scale = self.threshold_amplitude * scale_db * math.log(10) / 20

    def __repr__(self) -> str:
        return f"Rate({self.parameters})"

    def plan_mpdus(self, duration_s: float) -> list[int]:
        """Return the lengths of the equal MPDUs that fill a PPDU of ``duration_s``."""
        if not self.tx_vector:
            octets = standard.compute_max_psdu_octets(duration_s, int(self.mbps))
            return [min(octets, self.max_mpdu_octets)]
        octets = self.tx_vector.compute_max_psdu_octets(duration_s) // 4 * 4
        is_long = self.parameters == _FASTEST_VECTOR and duration_s > self.short_ppdu_s
        limit_octets = _MAX_VHT_MPDU_OCTETS if is_long else self.max_mpdu_octets
        count = math.ceil(octets / (limit_octets + _DELIMITER_OCTETS))
        return [octets // count // 4 * 4 - _DELIMITER_OCTETS for _ in range(count)]

    def compute_success_probability(
        self, snr_db: float, mpdu_octets: int, snr_std_db: float = 0.0
    ) -> float:
        """Return 1 - PER of an MPDU, for an effective SNR with this mean and deviation."""
        if self.tx_vector:
            return error_model.compute_mpdu_success_probability(
                snr_db, self.tx_vector, mpdu_octets, snr_std_db
            )
        return error_model.compute_success_probability(
            snr_db, int(self.mbps), mpdu_octets, snr_std_db
        )

    def _plan_ppdu(self, data_s: float) -> tuple[int, float, float]:
        """Return the MPDU length, airtime and goodput of a PPDU with about ``data_s`` of data."""
        octets = max(round(data_s * 1e6 / 8 * self.mbps), _MIN_MPDU_LIMIT_OCTETS)
        if self.tx_vector:
            mpdu_count = math.ceil(octets / _MAX_AGGREGATED_MPDU_OCTETS)
            lengths = (octets // mpdu_count // 4 * 4,) * mpdu_count
        else:
            lengths = (min(octets, MAX_PSDU_OCTETS),)
        airtime_s = compute_ppdu_airtime_s(self.parameters, lengths)
        payload_octets = sum(lengths) - len(lengths) * _DATA_OVERHEAD_OCTETS
        return lengths[0], airtime_s, 8e-6 * payload_octets / (airtime_s + SIFS_S)


get_rate = cache(Rate)


def get_rate_mbps(parameters: int | wifi.TxVector) -> float:
    """Return the bit rate of ``parameters``, to one decimal."""
    return round(parameters.rate_mbps, 1) if isinstance(parameters, wifi.TxVector) else parameters


@lru_cache(maxsize=1024)  # Slots repeat their layout.
def compute_ppdu_airtime_s(parameters: int | wifi.TxVector, mpdu_octets: tuple[int, ...]) -> float:
    """Return the duration of a PPDU with MPDUs of these lengths."""
    if isinstance(parameters, wifi.TxVector):
        return parameters.compute_airtime_s(parameters.count_psdu_octets(mpdu_octets))
    return standard.compute_airtime_s(mpdu_octets[0], parameters)


def check_rates(rates_mbps: Iterable[int]) -> tuple[int, ...]:
    """Return ``rates_mbps`` in ascending order, or raise ValueError unless all are non-HT rates."""
    sorted_rates = sorted(set(rates_mbps))
    if not sorted_rates or not set(sorted_rates) <= set(RATES_MBPS):
        raise ValueError(f"rates must be among {RATES_MBPS}, got {sorted_rates}")
    return tuple(map(int, sorted_rates))


def check_phy(phy: str) -> str:
    """Return ``phy``, or raise ValueError unless it is one of `FORMATS`."""
    if phy not in FORMATS:
        raise ValueError(f"phy must be one of {', '.join(FORMATS)}, got {phy!r}")
    return phy


@cache
def list_rates(phy: str, non_ht_rates_mbps: tuple[int, ...] = RATES_MBPS) -> tuple[Rate, ...]:
    """Return the rates of a link whose best format is ``phy``, by descending capacity.

    The non-HT rates are always included: their shorter preamble and frames win on some channels.
    Only the highest MCS also has the short guard interval.
    """
    parameters: list[int | wifi.TxVector] = list(non_ht_rates_mbps)
    if phy in _MODES:
        ppdu_format, coding, max_mcs = _MODES[phy]
        parameters += (wifi.TxVector(ppdu_format, mcs, coding=coding) for mcs in range(max_mcs + 1))
        parameters.append(wifi.TxVector(ppdu_format, max_mcs, coding=coding, guard_interval_ns=400))
    return tuple(sorted(map(get_rate, parameters), key=lambda rate: -rate.capacity_mbps))
