# SPDX-License-Identifier: GPL-3.0-or-later
"""The ROMs and constants of the two Wi-Fi cores, from IEEE 802.11-2020, clauses 17 and 19."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.offload.description import Table
from agilephy.wifi.standard import FFT_SIZE, PILOT_SUBCARRIERS, SUBCARRIERS

BITS_PER_SUBCARRIER = (1, 2, 4, 6)  # N_BPSC, indexed by the cores' modulation code.
# In this order, pilot n % 4 is negative in HT DATA symbol n (19.3.11.10), and otherwise pilot 0.
PILOT_ORDER = sorted(PILOT_SUBCARRIERS, reverse=True)
USED_SUBCARRIERS = list(SUBCARRIERS)
HT_USED_SUBCARRIERS = [-28, -27, *USED_SUBCARRIERS, 27, 28]
LAYOUTS = (USED_SUBCARRIERS, HT_USED_SUBCARRIERS)  # Tables are indexed by the cores' flag is_ht.
BIN_SUBCARRIERS = [*range(32), *range(-32, 0)]


def _list_data_subcarriers(used: list[int]) -> list[int]:
    return [k for k in used if k not in PILOT_ORDER]


RX_SUBCARRIER_ORDER = PILOT_ORDER + _list_data_subcarriers(USED_SUBCARRIERS)
"""The order in which the receiver processes the non-HT subcarriers."""

# Equations 17-8 and 17-6, as the sign on each subcarrier.
L_LTF_SIGNS = dict(
    zip(USED_SUBCARRIERS, "++--++-+-++++++--++-+-++++" + "+--++-+-+-----++--+-+-++++", strict=True)
)
LTF_SIGNS = L_LTF_SIGNS | {-28: "+", -27: "+", 27: "-", 28: "-"}  # With those of Equation 19-23.
L_STF_SIGNS = dict(zip([k for k in USED_SUBCARRIERS if k % 4 == 0], "+-+--+--++++", strict=True))

# The amplitude of a unit constellation point in each layout, for equal total power.
TX_UNITS = [1024 * np.sqrt(len(USED_SUBCARRIERS) / len(used)) for used in LAYOUTS]
RX_RMS = 400  # The target rms of the receiver's AGC.
RX_UNIT_GAIN = 1024
CORDIC_GAIN = 1.6468
LEVEL_PER_RMS = 96  # The sum of 64 CORDIC magnitudes, whose mean is 0.91 of their rms.


def _make_bit_mask(positions: ArrayLike) -> int:
    return sum(1 << int(position) % FFT_SIZE for position in np.ravel(positions))


def _make_phasor_table(points: int, radius: int, bits: int) -> NDArray[np.int64]:
    """Return {real, imaginary} of radius * exp(2j pi n / points); clockwise if points < 0."""
    values = np.round(radius * np.exp(2j * np.pi * np.arange(abs(points)) / points))
    real, imaginary = (part.astype(np.int64) % 2**bits for part in (values.real, values.imag))
    return real << bits | imaginary


def _make_interleaver_table(used: list[int], n_col: int) -> NDArray[np.int64]:
    """Return int64 [4, 512] of {subcarrier, bit index} by modulation and coded bit.

    It follows 17.3.5.7 and 19.3.11.8.3. The bit indices of I start at 0, and those of Q at 3.
    """
    table = np.zeros((len(BITS_PER_SUBCARRIER), 512), np.int64)
    for row, n_bpsc in zip(table, BITS_PER_SUBCARRIER, strict=True):
        n_cbps, s = len(_list_data_subcarriers(used)) * n_bpsc, max(n_bpsc // 2, 1)
        k = np.arange(n_cbps)
        i = n_cbps // n_col * (k % n_col) + k // n_col
        j = s * (i // s) + (i + n_cbps - n_col * i // n_cbps) % s
        row[:n_cbps] = j // n_bpsc << 3 | 3 * (j % n_bpsc // s) + j % s
    return table


def _make_constellation_levels(tx_unit: float) -> list[int]:
    """Return one axis of the constellations (17.3.5.8) by {modulation, bits}, first bit lowest."""
    levels = []
    for n_bpsc in BITS_PER_SUBCARRIER:
        s = max(n_bpsc // 2, 1)
        unit = tx_unit / np.sqrt(min(n_bpsc, 2) * (4**s - 1) / 3)
        for bits in range(8):
            binary = np.bitwise_xor.accumulate(bits >> np.arange(s) & 1)
            levels.append(round(unit * (2 * (binary @ 2 ** np.arange(s)[::-1]) - (2**s - 1))))
    return levels


def _encode_bin_entry(k: int, used: list[int]) -> int:
    """Return the flags and the pilot or data index of subcarrier ``k`` for agilephy_wifi_mapper."""
    flags = [k in used, k in PILOT_ORDER, LTF_SIGNS.get(k) == "-"]
    flags += [k in L_STF_SIGNS, L_STF_SIGNS.get(k) == "-"]
    group = PILOT_ORDER if k in PILOT_ORDER else _list_data_subcarriers(used)
    return _make_bit_mask(np.flatnonzero(flags[::-1])) << 6 | (group.index(k) if k in used else 0)


def _mirror_subcarrier(k: int, edge: int) -> int:
    """Return the bin of the subcarrier within +-``edge`` that replaces ``k`` in smoothing."""
    return ((k or 1) if abs(k) <= edge else int(np.sign(k)) * (2 * edge + 1) - k) % FFT_SIZE


def _make_ltf_template() -> NDArray[np.int64]:
    """Return the L-LTF symbol's phases in quarter turns: int64 [64], last sample first."""
    spectrum = np.zeros(FFT_SIZE)
    spectrum[USED_SUBCARRIERS] = [int(f"{sign}1") for sign in L_LTF_SIGNS.values()]
    return np.round(np.angle(np.fft.ifft(spectrum))[::-1] / (np.pi / 2)).astype(np.int64) % 4


def _make_table(name: str, bits: int, values: ArrayLike, *, registered: bool = True) -> Table:
    return Table(name, bits, values, registered, owner="wifi")


_SHARED_TABLES = (
    _make_table("twiddles", 32, _make_phasor_table(-64, 2**14, 16)),
    _make_table("interleaver", 9, list(map(_make_interleaver_table, LAYOUTS, (16, 13)))),
)

TX_TABLES = (
    *_SHARED_TABLES,
    _make_table("bins", 11, [_encode_bin_entry(k, u) for u in LAYOUTS for k in BIN_SUBCARRIERS]),
    _make_table("levels", 12, list(map(_make_constellation_levels, TX_UNITS)), registered=False),
)
TX_CONSTANTS = {"NON_HT_UNIT": round(TX_UNITS[0]), "HT_UNIT": round(TX_UNITS[1])}

_MANTISSA_LEVELS = 2**9 * (1 + (np.arange(8) + 0.5) / 8)
RX_TABLES = (
    *_SHARED_TABLES,
    _make_table("phasors", 32, _make_phasor_table(-512, 2**14, 16)),
    _make_table("units", 12, _make_phasor_table(64, 31, 6)),
    _make_table(
        "mirror",
        6,
        [_mirror_subcarrier(k, u[-1]) for u in LAYOUTS for k in (*range(64), *range(-64, 0))],
    ),
    _make_table(
        "slots",
        6,
        [np.resize(PILOT_ORDER + _list_data_subcarriers(used), FFT_SIZE) for used in LAYOUTS],
    ),
    _make_table("reciprocals", 17, RX_RMS * RX_UNIT_GAIN * LEVEL_PER_RMS // _MANTISSA_LEVELS),
)

RX_CONSTANTS = {
    "LONG_NEGATIVE_BINS": _make_bit_mask([k for k, sign in LTF_SIGNS.items() if sign == "-"]),
    "TEMPLATE_ODD": _make_bit_mask(np.flatnonzero(_make_ltf_template() % 2)),
    "TEMPLATE_OPPOSITE": _make_bit_mask(np.flatnonzero(_make_ltf_template() // 2)),
    # atan(2^-i) for i = 0..11, packed as 16-bit fractions of a turn.
    "ARCTANGENTS": sum(round(np.arctan(2.0**-i) / np.pi * 2**15) << 16 * i for i in range(12)),
}
