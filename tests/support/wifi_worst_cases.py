# SPDX-License-Identifier: GPL-3.0-or-later
"""The inputs that cost the receiver most, as complex64 [antennas, n] without noise."""

import numpy as np
from numpy.typing import NDArray

from agilephy import wifi
from agilephy.wifi.standard import FRAME_POWER
from support.he_reference import modulate_preamble
from support.ppdu_signals import Signal, draw_gaussian, make_ppdu_sequence, mix_chains
from support.wifi_reference import draw_rayleigh_taps

MPDU_OCTETS = 1500
_STF_PERIOD, _PREAMBLE_SAMPLES, _NON_HT_HEADER_SAMPLES = 16, 320, 400
_HT_HEADER_US = 44  # Up to the first data symbol of two VHT streams.
_HE_SIG_A_BITS = 1 | 11 << 3 | 1 << 21 | 1 << 33  # Single user, MCS 11, 2x HE-LTF, LDPC.


def repeat_samples(samples: NDArray[np.complexfloating], sample_count: int) -> Signal:
    samples = np.atleast_2d(samples).astype(np.complex64)
    return np.tile(samples, -(-sample_count // samples.shape[1]))[:, :sample_count]


def make_non_ht_header(rate_mbps: int) -> Signal:
    """Return the preamble and SIGNAL field of a frame of 4095 bytes."""
    return np.atleast_2d(wifi.transmit(bytes(4095), rate_mbps)[:_NON_HT_HEADER_SAMPLES])


def make_stf_period() -> Signal:
    return make_non_ht_header(6)[:, _STF_PERIOD : 2 * _STF_PERIOD]


def make_preamble() -> Signal:
    return make_non_ht_header(6)[:, :_PREAMBLE_SAMPLES]


def make_longest_ppdu(tx_vector: wifi.TxVector) -> Signal:
    mpdu_count = tx_vector.compute_max_psdu_octets(1) // (MPDU_OCTETS + 4)
    chains = wifi.transmit_ppdu([bytes(MPDU_OCTETS)] * mpdu_count, tx_vector)
    return mix_chains(np.atleast_2d(chains))


def make_ht_header(tx_vector: wifi.TxVector) -> Signal:
    """Return the first 44 us of the longest HT or VHT PPDU."""
    return make_longest_ppdu(tx_vector)[:, : _HT_HEADER_US * tx_vector.bandwidth_mhz]


def make_he_header() -> Signal:
    """Return the longest HE PPDU up to the end of HE-SIG-A."""
    return np.atleast_2d(modulate_preamble("he", 4093, _HE_SIG_A_BITS)).astype(np.complex64)


def make_falling_headers(tx_vector: wifi.TxVector) -> Signal:
    """Return 100 headers, each 1.5 dB below the last, so that none interrupts an earlier PPDU."""
    header = make_ht_header(tx_vector)
    return np.hstack([header * np.float32(10 ** (6 - 1.5 * index / 20)) for index in range(100)])


def make_header_with_noise_data(tx_vector: wifi.TxVector) -> Signal:
    """Return the longest HT or VHT PPDU, with noise of equal power in place of its DATA field."""
    samples, start = make_longest_ppdu(tx_vector), _HT_HEADER_US * tx_vector.bandwidth_mhz
    noise = draw_gaussian(np.random.default_rng(0), *samples[:, start:].shape)
    samples[:, start:] = FRAME_POWER**0.5 * noise
    return samples


def make_faded_ppdus(tx_vector: wifi.TxVector, mpdu_count: int, sample_count: int) -> Signal:
    """Return PPDUs 16 us apart, each through its own Rayleigh channel to an antenna per stream."""
    chains, _ = make_ppdu_sequence(tx_vector, 1, mpdu_count, MPDU_OCTETS)
    rng = np.random.RandomState(mpdu_count)
    ppdus = [
        [sum(np.convolve(chain, draw_rayleigh_taps(rng)) for chain in chains) for _ in chains]
        for _ in range(-(-sample_count // chains.shape[1]))
    ]
    return np.hstack(ppdus).astype(np.complex64)
