# SPDX-License-Identifier: GPL-3.0-or-later
"""Bit-exact models of single stages of the Wi-Fi cores. Complex arrays hold integer values."""

import numpy as np
from numpy.typing import NDArray

IntegerArray = NDArray[np.int64]
ComplexArray = NDArray[np.complex128]


def _floor_components(values: NDArray) -> ComplexArray:
    return np.floor(values.real) + 1j * np.floor(values.imag)


def compute_fft(values: ComplexArray) -> ComplexArray:
    """Model of agilephy_wifi_fft on complex128 [..., points], with the bins in natural order."""
    points = values.shape[-1]
    if points == 1:
        return values
    k, n = np.ogrid[:4, : points // 4]
    quarters = np.round((-1j) ** (k * k.T)) @ values.reshape(*values.shape[:-1], 4, -1)
    twiddles = np.round(2**14 * np.exp(-2j * np.pi * k * n / points))
    rotated = _floor_components(quarters * twiddles / 2**14 + 0.5 + 0.5j)
    return compute_fft(rotated).swapaxes(-1, -2).reshape(values.shape)


def compute_polar(
    re: IntegerArray, im: IntegerArray, stages: int, angle_bits: int
) -> tuple[IntegerArray, IntegerArray]:
    """Model of agilephy_wifi_polar: return the magnitude and the angle, each int64 [n]."""
    negative_re, full_turn = re < 0, 4 << angle_bits
    x, y = np.where(negative_re, ~(re << 2), re << 2), np.where(negative_re, ~(im << 2), im << 2)
    angle = negative_re * (full_turn // 2) + 2
    for i in range(stages):
        step = int(round(np.arctan(2.0**-i) / np.pi * 2**15) * full_turn / 2**16 + 0.5)
        sign = np.where(y < 0, -1, 1)
        x, y, angle = x + sign * (y >> i), y - sign * (x >> i), angle + sign * step
    return x >> 2, angle % full_turn >> 2


def compute_llrs(
    value: IntegerArray, weight: IntegerArray, bits_per_axis: int, scale: int
) -> IntegerArray:
    """Model of agilephy_wifi_demapper: return int64 [n, bits_per_axis] LLRs for [n] values."""
    llr0, point_spacing = value * scale >> 12, weight >> 3
    llr1 = (point_spacing << (bits_per_axis == 3)) - abs(llr0)
    bits = np.stack([llr0, llr1, point_spacing - abs(llr1)], axis=1)[:, :bits_per_axis]
    return np.clip(bits + 8 >> 4, -15, 15)


def smooth_gains(gains: ComplexArray, tap_count: int) -> ComplexArray:
    """Model of agilephy_wifi_estimator's filter of 1, 3, 7 or 15 taps, on [52 or 56] gains."""

    def apply_triangular_filter(values: ComplexArray, spacing: int) -> ComplexArray:
        sides = values[: -2 * spacing] + values[2 * spacing :]
        return _floor_components((sides + 2 * values[spacing:-spacing]) / 4)

    center = len(gains) // 2
    smoothed = np.pad(np.insert(gains, center, gains[center]), tap_count // 2, "symmetric")
    for stage in range(tap_count.bit_length() - 1):
        smoothed = apply_triangular_filter(smoothed, 2**stage)
    smoothed = np.delete(smoothed, center)
    if tap_count == 3:
        edges = [0, center - 1, center, -1]
        smoothed[edges] = gains[edges]
    return smoothed


def encode_bits(bits: IntegerArray) -> IntegerArray:
    """Encode [n] bits with the rate-1/2 convolutional code; return [n, 2] bits, A then B."""
    generators = ([1, 0, 1, 1, 0, 1, 1], [1, 1, 1, 1, 0, 0, 1])
    return np.stack([np.convolve(bits, g)[: len(bits)] % 2 for g in generators], axis=1)


def decode_viterbi(llrs: IntegerArray) -> IntegerArray:
    """Model of agilephy_wifi_trellis with a full-length traceback, from state 0 to state 0.

    Returns the int64 [n] maximum-likelihood bits for [n, 2] LLRs.
    """
    registers = np.arange(128)  # {oldest bit, next state}
    codes = np.array(
        [encode_bits(register >> np.arange(7)[::-1] & 1)[-1] for register in registers]
    )
    metrics = np.where(np.arange(64) == 0, 0, 64)
    decisions = []
    for pair in llrs:
        paths = metrics[registers >> 1] + np.maximum((1 - 2 * codes) * pair, 0).sum(axis=1)
        decisions.append(paths[64:] < paths[:64])
        metrics = np.minimum(paths[64:], paths[:64])
    state, bits = 0, []
    for decision in reversed(decisions):
        bits.append(state & 1)
        state = int(decision[state]) << 5 | state >> 1
    return np.array(bits[::-1])
