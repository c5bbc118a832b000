# SPDX-License-Identifier: GPL-3.0-or-later
"""Reception under Doppler fading, pulses, noise bursts and I/Q imbalance."""

import numpy as np
import pytest

from agilephy import _kernels, wifi
from support.wifi_impairments import (
    Conditions,
    count_lost_frames,
    make_he_mode,
    make_impaired_frames,
    make_non_ht_mode,
    make_vector_mode,
)
from support.wifi_signals import decode_psdus, make_noise, make_psdu, serialize_frames

IMBALANCE = (2, 10)
ROBUST_MODES = {
    "non-ht": make_non_ht_mode(6),
    "802.11p": make_non_ht_mode(12, bandwidth_mhz=10),
    "ht": make_vector_mode("ht", 0, 20, "bcc"),
    "ht40-2x2": make_vector_mode("ht", 8, 40, "bcc"),
    "vht-short-gi": make_vector_mode("vht", 0, guard_interval_ns=400),
    "vht80-2x2": make_vector_mode("vht", 0, 80, spatial_streams=2),
}
FAST_MODES = {
    "non-ht": make_non_ht_mode(54),
    "ht40-2x2": make_vector_mode("ht", 15, 40, "bcc"),
    "vht": make_vector_mode("vht", 8),
    "vht80-2x2": make_vector_mode("vht", 9, 80, spatial_streams=2),
}
IMBALANCES = {
    "receiver": Conditions(rx_imbalance=IMBALANCE, snr_db=32),
    "transmitter": Conditions(tx_imbalance=IMBALANCE, snr_db=32),
}
HE_OPTIONS = [{}, {"n_ss": 2}, {"stbc": True}]


@pytest.mark.parametrize("name", ROBUST_MODES)
def test_loses_at_most_5_percent_of_300_bytes_at_1200_hz_doppler(name):
    assert count_lost_frames(ROBUST_MODES[name], Conditions(doppler_hz=1200), 300, 40, 11) <= 2


@pytest.mark.parametrize("name", ["non-ht", "802.11p", "vht-short-gi"])
def test_loses_at_most_10_percent_of_1500_bytes_at_500_hz_doppler(name):
    assert count_lost_frames(ROBUST_MODES[name], Conditions(doppler_hz=500), 1500, 20, 12) <= 2


@pytest.mark.parametrize("name", ROBUST_MODES)
@pytest.mark.parametrize("is_constant", [False, True])
def test_loses_at_most_5_percent_with_a_pulse(name, is_constant):
    conditions = Conditions(pulse_db=30, is_pulse_constant=is_constant)
    assert count_lost_frames(ROBUST_MODES[name], conditions, 60, 40, 13) <= 2


def test_decodes_with_a_pulse_at_every_offset():
    psdu = make_psdu(30)
    frame = wifi.transmit(psdu, 6, pad_before_us=20, pad_after_us=5)
    offsets = range(380, len(frame) - 100, 3)
    samples = np.tile(frame, (len(offsets), 1))
    for row, offset in zip(samples, offsets, strict=True):
        row[offset : offset + 20] += make_noise(20, -30, offset)
    assert decode_psdus(samples.ravel() + make_noise(samples.size, 30)) == [psdu] * len(offsets)


def test_soft_bits_are_weighted_by_symbol_noise():
    """A burst that is too long to blank covers five symbols, of which each LDPC codeword has 37."""
    mpdus = [make_psdu(300, seed) for seed in range(20)]
    vector = wifi.TxVector("vht", 0)
    samples = np.array([wifi.transmit_ppdu([mpdu], vector, pad_before_us=20) for mpdu in mpdus])
    for index, row in enumerate(samples):
        start = 2000 + 200 * index
        row[start : start + 400] += make_noise(400, -20, index)
    assert decode_psdus(samples.ravel() + make_noise(samples.size, 6)) == mpdus


@pytest.mark.parametrize("name", FAST_MODES)
@pytest.mark.parametrize("side", IMBALANCES)
def test_corrects_iq_imbalance(name, side):
    assert count_lost_frames(FAST_MODES[name], IMBALANCES[side], 1200, 20, 14) == 0


@pytest.mark.parametrize("max_cfo_hz", [0, 8e3, 200e3])
@pytest.mark.parametrize("doppler_hz", [None, 0])
def test_corrects_iq_imbalance_on_both_sides(max_cfo_hz, doppler_hz):
    conditions = Conditions(
        IMBALANCE, doppler_hz, max_cfo_hz=max_cfo_hz, snr_db=35, rx_imbalance=IMBALANCE
    )
    assert count_lost_frames(FAST_MODES["non-ht"], conditions, 1000, 40, 15) <= 1


@pytest.mark.parametrize("options", HE_OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("mcs", "conditions"),
    [
        (0, Conditions(doppler_hz=1200)),
        (0, Conditions(pulse_db=30)),
        *((7, conditions) for conditions in IMBALANCES.values()),
    ],
    ids=["doppler", "pulse", *IMBALANCES],
)
def test_he_survives_each_impairment(data, options, mcs, conditions):
    assert count_lost_frames(make_he_mode(data, mcs, **options), conditions, 500, 10, 16) == 0


def make_mixed_stream():
    """Return two antennas' samples, on which every correction runs and some fail."""
    modes = (make_non_ht_mode(6), make_non_ht_mode(48), make_vector_mode("ht", 12, 20, "ldpc"))
    impairments = (
        Conditions(doppler_hz=2500, snr_db=12),
        Conditions(pulse_db=30, snr_db=15),
        Conditions(pulse_db=10, pulse_us=10),
        Conditions(IMBALANCE, 500, snr_db=20, rx_imbalance=IMBALANCE),
    )
    parts = [
        make_impaired_frames(mode, conditions, 200, 8, 17)[0]
        for mode in modes
        for conditions in impairments
    ]
    return np.hstack([np.pad(part, ((0, 2 - len(part)), (0, 0))) for part in parts])


def receive_serialized(samples, chunk_size):
    receiver = wifi.Receiver(keep_bad_fcs=True)
    frames = [
        frame
        for offset in range(0, samples.shape[1], chunk_size)
        for frame in receiver.process(samples[:, offset : offset + chunk_size])
    ]
    return serialize_frames(frames + receiver.flush())


def test_corrections_are_independent_of_chunk_size_and_simd_target():
    samples = make_mixed_stream()
    expected = receive_serialized(samples, samples.shape[1])
    assert {frame.fcs_ok for frame, *_ in expected} == {False, True}
    assert receive_serialized(samples, 61) == expected
    targets = _kernels.list_simd_targets()
    try:
        for target in targets[1:]:
            _kernels.select_simd_target(target)
            assert receive_serialized(samples, samples.shape[1]) == expected, target
    finally:
        _kernels.select_simd_target(targets[0])
