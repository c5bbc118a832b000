# SPDX-License-Identifier: GPL-3.0-or-later
"""Real frames among forged headers, under the work budget, and with most of their L-STF lost."""

import numpy as np
import pytest

from agilephy import _kernels, wifi
from agilephy.wifi import TxVector
from support import wifi_worst_cases as worst
from support.ppdu_signals import (
    add_noise,
    draw_gaussian,
    make_ppdu_sequence,
    mix_chains,
    shift_frequency,
)
from support.wifi_signals import (
    decode_psdus,
    make_psdu,
    make_tone,
    receive_with_counters,
    serialize_frames,
)

HEADERS = {
    "6 Mb/s": lambda: worst.make_non_ht_header(6),
    "54 Mb/s": lambda: worst.make_non_ht_header(54),
    "ht": lambda: worst.make_ht_header(TxVector("ht", 0)),
    "vht": lambda: worst.make_ht_header(TxVector("vht", 8)),
    "he": worst.make_he_header,
}
MAX_PPDU_SAMPLES = 200_000
LOST_STF_SAMPLES = 120  # Of 160, so 2 us remain.
WEAK_GAIN = 10 ** (-10 / 20)


def assert_deterministic(samples, **options):
    """Check that chunk sizes and SIMD targets change neither the frames nor their counts."""
    expected, counters = receive_with_counters(samples, keep_bad_fcs=True, **options)
    for index, target in reversed(list(enumerate(_kernels.list_simd_targets()))):
        _kernels.select_simd_target(target)
        receiver, frames = wifi.Receiver(keep_bad_fcs=True, **options), []
        for chunk in np.array_split(samples, 997 // (index + 1), axis=-1):
            frames += receiver.process(chunk)
        assert serialize_frames(frames + receiver.flush()) == serialize_frames(expected), target
        assert receiver.counters.truncated == counters.truncated


@pytest.mark.parametrize("kind", HEADERS)
def test_frames_that_follow_or_interrupt_forged_headers_decode(kind):
    header, psdus = HEADERS[kind]()[0], [make_psdu(300, seed) for seed in range(6)]
    flood = np.tile(header, 40)
    bursts = []
    for psdu, gain in zip(psdus[:3], (1, WEAK_GAIN, 3), strict=True):
        bursts += [flood, gain * wifi.transmit(psdu, 24)]
    for psdu, offset in zip(psdus[3:], (5000, 5100, 5250), strict=True):
        frame = 2 * wifi.transmit(psdu, 6)  # The headers continue 6 dB below it.
        bursts.append(flood.copy())
        bursts[-1][offset : offset + len(frame)] += frame
    samples = add_noise(np.concatenate([*bursts, np.zeros(MAX_PPDU_SAMPLES)]), 30)
    frames, counters = receive_with_counters(samples)
    assert [frame.psdu for frame in frames] == psdus
    assert counters.truncated > 50
    assert counters.fcs_bad < 30
    assert_deterministic(samples)


@pytest.mark.parametrize("coding", ["bcc", "ldpc"])
@pytest.mark.parametrize("bandwidth_mhz", [20, 80])
def test_aggregate_between_forged_headers_keeps_its_whole_mpdus(coding, bandwidth_mhz):
    tx_vector = TxVector("vht", 5, bandwidth_mhz, coding)
    flood = np.tile(worst.make_ht_header(tx_vector), 10)
    aggregate, mpdus = make_ppdu_sequence(tx_vector, 1, 20, 1500)
    silence = np.zeros((1, MAX_PPDU_SAMPLES * bandwidth_mhz // 20))
    samples = np.hstack([flood, aggregate[:, : aggregate.shape[1] // 2], flood, silence])
    assert decode_psdus(add_noise(samples, 30), bandwidth_mhz=bandwidth_mhz) == mpdus[:9]


@pytest.mark.slow
def test_frames_decode_after_forged_headers_and_tones_exhaust_the_budget():
    header, psdus = worst.make_non_ht_header(6)[0], [make_psdu(1000, seed) for seed in range(20)]
    bursts = [np.r_[np.tile(header, 500), wifi.transmit(psdu, 12)] for psdu in psdus]
    samples = np.concatenate([*bursts, np.zeros(MAX_PPDU_SAMPLES)])
    samples += sum(
        make_tone(len(samples), frequency_hz, -8) for frequency_hz in (1.4e6, -3.8e6, 6.2e6)
    )
    assert decode_psdus(add_noise(samples, 30), real_time=True) == psdus


def test_frame_after_endless_stf_decodes():
    psdus = [make_psdu(100, seed) for seed in range(24)]
    bursts = [
        np.r_[np.tile(worst.make_stf_period()[0], 100 + index), wifi.transmit(psdu, 12)]
        for index, psdu in enumerate(psdus)
    ]
    assert decode_psdus(add_noise(np.concatenate(bursts), 25)) == psdus


@pytest.mark.slow
def test_budget_stops_retries_deterministically_and_recovers():
    tx_vector = TxVector("vht", 8, spatial_streams=2)
    faded = add_noise(worst.make_faded_ppdus(tx_vector, 1, 100_000), 27)
    overload = add_noise(np.tile(worst.make_header_with_noise_data(tx_vector), 14), 30)
    expected_count = len(wifi.receive(faded))
    samples = np.hstack([overload, faded])
    assert 0 < len(wifi.receive(samples, real_time=True)) < expected_count
    # The offline budget starts at a good frame.
    assert len(wifi.receive(np.hstack([faded, samples]))) == 2 * expected_count
    idle = np.zeros((2, 2_000_000), np.complex64)
    assert len(wifi.receive(np.hstack([overload, idle, faded]), real_time=True)) == expected_count
    assert_deterministic(samples)


@pytest.mark.parametrize("real_time", [True, False])
def test_weak_mpdus_after_an_interference_burst_decode(real_time):
    chains, mpdus = make_ppdu_sequence(TxVector("vht", 1), 1, 16, 400)
    samples = add_noise(chains, 1.3)
    samples[:, 6000:22_000] += 0.2 * draw_gaussian(np.random.default_rng(0), 1, 16_000)
    assert decode_psdus(samples, real_time=real_time)[-8:] == mpdus[-8:]


def test_clean_aggregates_decode_during_overload():
    tx_vector = TxVector("vht", 8, spatial_streams=2)
    chains, mpdus = make_ppdu_sequence(tx_vector, 1, 4, 1500)
    pair = np.hstack([worst.make_header_with_noise_data(tx_vector), mix_chains(chains)])
    assert decode_psdus(add_noise(np.tile(pair, 20), 24), real_time=True) == mpdus * 20


@pytest.mark.parametrize("is_first_intact", [True, False])
@pytest.mark.parametrize(("rate", "snr_db"), [(6, 8), (24, 14), (54, 23)])
def test_decodes_with_2_us_of_stf_after_stronger_frame(rate, snr_db, is_first_intact):
    rng, bursts, psdus = np.random.default_rng(rate), [], []
    for seed in range(40):
        first = wifi.transmit(make_psdu(100, seed), 24, pad_before_us=20)[seed:]
        psdus.append(make_psdu(200, seed))
        second = shift_frequency(wifi.transmit(psdus[-1], rate), rng.uniform(-0.012, 0.012))
        bursts += [
            first[: None if is_first_intact else -300] / WEAK_GAIN,
            second[LOST_STF_SAMPLES:],
        ]
    samples = add_noise(np.concatenate(bursts), snr_db) + np.complex64(0.03)
    assert [psdu for psdu in decode_psdus(samples) if len(psdu) == 200] == psdus
    assert_deterministic(samples)


def test_decodes_captured_frames_with_2_us_of_stf_after_stronger_frame(data):
    decoded_count = 0
    for path in sorted((data / "wifi/captures").glob("*.dat")):
        samples = np.fromfile(path, "<i2").astype(np.float32).view(np.complex64)
        frames = [frame for frame in wifi.receive(samples) if frame.start_sample >= 0]
        bursts = [samples[f.start_sample :][: round(20 * f.duration_us)] for f in frames]
        for index in range(1, len(frames)):
            gain = 10 ** ((frames[index].power_dbfs - frames[index - 1].power_dbfs + 10) / 20)
            pair = np.r_[gain * bursts[index - 1], bursts[index][LOST_STF_SAMPLES:]]
            assert decode_psdus(pair) == [frames[index - 1].psdu, frames[index].psdu], path.name
            decoded_count += 1
    assert decoded_count > 270
