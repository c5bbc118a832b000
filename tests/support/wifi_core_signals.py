# SPDX-License-Identifier: GPL-3.0-or-later
"""Test signals for the Wi-Fi cores."""

import numpy as np

from agilephy import wifi
from agilephy.wifi.mac import append_fcs
from agilephy.wifi.standard import FRAME_POWER, SAMPLE_RATE_HZ, SIFS_S

FRAME_RMS = FRAME_POWER**0.5
SIFS_SAMPLES = round(SIFS_S * SAMPLE_RATE_HZ)


def make_psdus(seed, *lengths):
    rng = np.random.default_rng(seed)
    return [append_fcs(rng.bytes(length - 4)) for length in lengths]


def make_ht_vector(mcs, guard_interval_ns=800):
    return wifi.TxVector("ht", mcs, coding="bcc", guard_interval_ns=guard_interval_ns)


HT_VECTORS = [make_ht_vector(mcs, guard_ns) for guard_ns in (800, 400) for mcs in range(8)]
FASTEST_VECTOR = HT_VECTORS[-1]


def format_vector(tx_vector):
    return f"mcs{tx_vector.mcs}-gi{tx_vector.guard_interval_ns}"


def make_frame(psdu, rate, cfo_hz=0.0):
    return shift_frequency(wifi.transmit(psdu, rate)[:-1], cfo_hz)


def make_ppdu(mpdus, tx_vector, cfo_hz=0.0):
    return shift_frequency(wifi.transmit_ppdu(mpdus, tx_vector), cfo_hz)


def shift_frequency(samples, cfo_hz):
    return samples * np.exp(2j * np.pi * cfo_hz / SAMPLE_RATE_HZ * np.arange(len(samples)))


def make_noise(seed, sample_count, rms):
    return np.random.default_rng(seed).normal(0, rms / 2**0.5, 2 * sample_count).view(complex)


def join_with_noise(parts, gap=SIFS_SAMPLES, snr_db=35):
    """Return complex64 [n]: ``parts`` separated and enclosed by ``gap`` zeros, plus AWGN."""
    samples = np.concatenate([*(np.pad(part, (gap, 0)) for part in parts), np.zeros(gap)])
    return (samples + make_noise(0, len(samples), FRAME_RMS * 10 ** (-snr_db / 20))).astype(
        np.complex64
    )
