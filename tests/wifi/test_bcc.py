# SPDX-License-Identifier: GPL-3.0-or-later
"""The BCC decoder against a textbook Viterbi search, on every SIMD target."""

import numpy as np
import pytest

from agilephy import _kernels

MAX_LLR = 63
TAIL_BITS = 6
GENERATORS = ([1, 0, 1, 1, 0, 1, 1], [1, 1, 1, 1, 0, 0, 1])
PUNCTURING_MASKS = {1: "11", 2: "1110", 3: "111001", 5: "1110011001"}
# Around the boundaries of words, chunks, segments and passes.
BIT_COUNTS = (1, 18, 57, 58, 59, 64, 122, 250, 1000, 3833, 3834, 3840, 3841, 12500, 40001)

pytestmark = pytest.mark.parametrize("numerator", PUNCTURING_MASKS)


def encode(bits, numerator):
    """Return +1, -1, or 0 if punctured, for each coded bit of ``bits`` and the tail."""
    coded = np.stack([np.convolve(bits, taps) & 1 for taps in GENERATORS], 1).ravel()
    return (2 * coded - 1) * np.resize(list(map(int, PUNCTURING_MASKS[numerator])), len(coded))


def decode(llrs, numerator):
    """Return the bits and whether the signs are a codeword, on which all targets must agree."""
    llrs = np.rint(llrs).clip(-MAX_LLR, MAX_LLR).astype(np.int8)
    results = set()
    for target in reversed(_kernels.list_simd_targets()):
        _kernels.select_simd_target(target)
        results.add(_kernels.decode_bcc(llrs, numerator))
    ((octets, is_codeword),) = results
    bits = np.unpackbits(np.frombuffer(octets, np.uint8), bitorder="little").astype(int)
    bit_count = len(llrs) // 2 - TAIL_BITS
    assert not bits[bit_count:].any()
    return bits[:bit_count], is_codeword


def compute_max_correlation(llrs):
    registers = np.arange(128)[:, None] >> np.arange(7) & 1
    outputs = 2 * (registers @ np.transpose(GENERATORS) & 1) - 1
    metrics = np.r_[0, np.full(63, -np.inf)]
    for pair in llrs.reshape(-1, 2):
        metrics = (np.repeat(metrics, 2) + outputs @ pair).reshape(2, 64).max(0)
    return metrics[0]


def test_codeword_is_recognized_and_single_error_is_corrected(numerator):
    rng = np.random.default_rng(numerator)
    for bit_count in BIT_COUNTS:
        bits = rng.integers(0, 2, bit_count)
        llrs = encode(bits, numerator) * MAX_LLR
        actual, is_codeword = decode(llrs, numerator)
        assert is_codeword, bit_count
        np.testing.assert_array_equal(actual, bits)
        transmitted = np.flatnonzero(llrs)
        for index in (transmitted[0], rng.choice(transmitted), transmitted[-1]):
            actual, is_codeword = decode(
                np.where(np.arange(len(llrs)) == index, -llrs, llrs), numerator
            )
            assert not is_codeword, (bit_count, index)
            np.testing.assert_array_equal(actual, bits)


@pytest.mark.parametrize("amplitude", [12, 200], ids=["typical", "saturated"])
def test_output_is_maximum_likelihood_near_threshold(numerator, amplitude):
    rng = np.random.default_rng(numerator)
    deviation = {1: 0.7, 2: 0.56, 3: 0.5, 5: 0.44}[numerator] * (0.85 if amplitude > MAX_LLR else 1)
    for bit_count in (18, 1000, 13000):
        signs = encode(rng.integers(0, 2, bit_count), numerator)
        llrs = amplitude * (signs + abs(signs) * rng.normal(0, deviation, len(signs)))
        llrs = np.rint(llrs).clip(-MAX_LLR, MAX_LLR)
        actual, _ = decode(llrs, numerator)
        assert encode(actual, numerator) @ llrs == compute_max_correlation(llrs), bit_count
