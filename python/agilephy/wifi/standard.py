# SPDX-License-Identifier: GPL-3.0-or-later
"""Constants, airtime and channel numbers of the OFDM PHY (IEEE 802.11-2020, clause 17)."""

SAMPLE_RATE_HZ = 20e6
"""The sample rate of a 20 MHz channel. The durations below apply to that width (Table 17-5)."""

FFT_SIZE = 64
SYMBOL_SAMPLES = 80
PREAMBLE_SAMPLES = 320
SYMBOL_US = 4
PREAMBLE_US = 16
SIGNAL_US = 4
SIFS_S = 16e-6  # Table 17-21.
SERVICE_BITS = 16
TAIL_BITS = 6
MAX_PSDU_OCTETS = 4095
FCS_OCTETS = 4  # 9.2.4.8.
MAX_SSID_OCTETS = 32  # 9.4.2.2.

BANDWIDTHS_MHZ = (20, 10, 5)
"""The widths of a non-HT channel."""

WIDE_BANDWIDTHS_MHZ = (40, 80)

RATES_MBPS = (6, 9, 12, 18, 24, 36, 48, 54)
"""In a 20 MHz channel. A 10 MHz channel has half of each, and a 5 MHz channel a quarter."""

RATE_FIELDS = dict(zip(RATES_MBPS, (11, 15, 10, 14, 9, 13, 8, 12), strict=True))
"""The RATE field of SIGNAL for each rate, with R1 in the lowest bit (Table 17-6)."""

SUBCARRIERS = (*range(-26, 0), *range(1, 27))
"""The occupied subcarriers, in the order of `Frame.csi`."""

PILOT_SUBCARRIERS = (-21, -7, 7, 21)

FRAME_POWER = len(SUBCARRIERS) / FFT_SIZE**2
"""The mean power of a frame's samples at a gain of 1, on the scale of Annex G."""

MAX_PPDU_DURATION_S = 5484e-6
"""The longest HT mixed-format, VHT or HE PPDU, which is the longest that L-SIG can announce."""

MAX_MPDU_OCTETS = {"non-ht": MAX_PSDU_OCTETS, "ht": 4095, "vht": 11454, "he": 11454}
"""The longest MPDU of each format; for HT, inside an A-MPDU (Table 9-25)."""


def check_bandwidth(bandwidth_mhz: float) -> None:
    """Raise ValueError unless a channel has this width."""
    if bandwidth_mhz not in BANDWIDTHS_MHZ + WIDE_BANDWIDTHS_MHZ:
        raise ValueError(f"the bandwidth must be 80, 40, 20, 10 or 5 MHz, got {bandwidth_mhz}")


def count_subframe_octets(mpdu_octets: int) -> int:
    """Return the length of an A-MPDU subframe: delimiter, MPDU and padding (9.7.1)."""
    return 4 + (mpdu_octets + 3) // 4 * 4


def compute_airtime_s(psdu_octets: int, rate_mbps: int) -> float:
    """Return the duration of a 20 MHz PPDU (17.4.3)."""
    symbol_count = -(-(SERVICE_BITS + 8 * psdu_octets + TAIL_BITS) // (SYMBOL_US * rate_mbps))
    return (PREAMBLE_SAMPLES + (1 + symbol_count) * SYMBOL_SAMPLES) / SAMPLE_RATE_HZ


def compute_max_psdu_octets(duration_s: float, rate_mbps: int) -> int:
    """Return the longest PSDU whose 20 MHz PPDU fits in ``duration_s``; below 1 if none does."""
    symbol_count = int((duration_s * 1e6 - (PREAMBLE_US + SIGNAL_US)) // SYMBOL_US)
    return (symbol_count * SYMBOL_US * rate_mbps - SERVICE_BITS - TAIL_BITS) // 8


def get_channel_frequency_hz(channel: int) -> float:
    """Return the centre frequency of a 2.4 or 5 GHz channel (Annex E), or raise ValueError."""
    if channel == 14:
        return 2484e6
    if 1 <= channel <= 13:
        return 2407e6 + 5e6 * channel
    if 32 <= channel <= 184:
        return 5000e6 + 5e6 * channel
    raise ValueError(f"there is no channel {channel}: they are 1 to 14 and 32 to 184")
