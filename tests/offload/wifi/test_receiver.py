# SPDX-License-Identifier: GPL-3.0-or-later
"""The simulated receiver core on recordings and channel models."""

import hashlib
import json
import re
from collections import Counter

import numpy as np
import pytest

from agilephy import wifi
from agilephy.offload.wifi import Receiver, transmit
from support import wifi_reference
from support.wifi_core_signals import (
    FASTEST_VECTOR,
    FRAME_RMS,
    HT_VECTORS,
    SIFS_SAMPLES,
    join_with_noise,
    make_frame,
    make_ht_vector,
    make_ppdu,
    make_psdus,
)

TARGET_SNR_DB = dict(
    zip(wifi.RATES_MBPS, (2.7, 4.7, 5.3, 7.8, 10.6, 14.0, 18.1, 19.6), strict=True)
)
SENT_PSDUS = make_psdus(0, 300, 14, 700, 300)
FRAMES = [
    make_frame(psdu, 54, cfo) for psdu, cfo in zip(SENT_PSDUS, (2e5, -2e5, 1e5, 0), strict=True)
]


def receive_frames(samples, **options):
    receiver = Receiver(**options)
    return receiver.process(samples) + receiver.flush()


def decode_psdus(samples, **options):
    return [frame.psdu for frame in receive_frames(samples, **options)]


def test_decodes_all_known_frames_in_captures(data):
    directory = data / "wifi/captures"
    for name, expected_frames in json.loads((directory / "known_frames.json").read_text()).items():
        receiver = Receiver()
        samples = np.fromfile(directory / name, "<i2").astype(np.float32).view(np.complex64)
        frames = receiver.process(samples) + receiver.flush()
        received = Counter(hashlib.sha256(frame.psdu).hexdigest() for frame in frames)
        assert (
            not Counter({entry["sha256"]: entry["times"] for entry in expected_frames}) - received
        ), name
        assert any(frame.format == "ht" for frame in frames) == name.startswith("dot11n")
        assert receiver.counters.high_throughput == 0


def hash_mpdus(frames):
    return [hashlib.sha256(frame.psdu).hexdigest() for frame in frames]


def test_decodes_all_known_ht_frames_in_captures(data):
    directory, decoded_count = data / "wifi/captures", 0
    for name, known in json.loads((directory / "known_ht_frames.json").read_text()).items():
        samples = np.fromfile(directory / name, "<i2").astype(np.float32).view(np.complex64)
        frames = [frame for frame in receive_frames(samples) if frame.format == "ht"]
        decoded_count += (Counter(known) & Counter(hash_mpdus(frames))).total()
    assert decoded_count == 81


def test_decodes_independent_ht_vectors_with_bcc_and_without_stbc(data):
    directory = data / "wifi/libcrafter"
    entries = map(json.loads, (directory / "index.jsonl").read_text().splitlines())
    entries = [e for e in entries if re.match(r"ht-(bcc|ampdu.*bcc)", e["file"])]
    assert len(entries) == 71
    for entry in entries:
        samples = np.fromfile(directory / entry["file"], np.int8).astype(np.float32)
        frames = receive_frames(samples.view(np.complex64))
        assert hash_mpdus(frames) == entry["mpdu_sha256"], entry["file"]
        for frame in frames:
            assert (frame.mcs, frame.aggregated) == (entry["mcs"], "ampdu" in entry["file"])
            assert f"-gi{frame.guard_interval_ns}-" in entry["file"]


def test_ht_frame_fields_match_host():
    mpdus = make_psdus(2, 100, 33)
    samples = join_with_noise([make_ppdu(mpdus[: 1 + i % 2], v) for i, v in enumerate(HT_VECTORS)])
    names = ("psdu", "start_sample", "format", "mcs", "coding", "guard_interval_ns", "aggregated")
    for actual, expected in zip(receive_frames(samples), wifi.receive(samples), strict=True):
        for name in (*names, "beamformed", "rate_mbps", "duration_us"):
            assert getattr(actual, name) == pytest.approx(getattr(expected, name)), name


@pytest.mark.parametrize("ppm", [-40, 40])
def test_fft_window_follows_sample_clock_through_longest_ampdu(ppm):
    mpdus = make_psdus(3, *[4092] * 12)
    samples = np.pad(np.convolve(make_ppdu(mpdus, FASTEST_VECTOR), [1, 0, 0.3j]), 64)
    assert decode_psdus(join_with_noise([wifi_reference.apply_clock_offset(samples, ppm)])) == mpdus


@pytest.mark.parametrize(("mcs", "snr_db"), [(0, 1.8), (4, 13.7), (7, 20.5)])
def test_ht_awgn_per_meets_target(mcs, snr_db):
    sent = make_psdus(mcs, *[1458] * 10)
    frames = [make_ppdu([psdu], make_ht_vector(mcs), 4e4 * (i - 5)) for i, psdu in enumerate(sent)]
    assert len(set(sent) - set(decode_psdus(join_with_noise(frames, 800, snr_db)))) <= 1


def test_decodes_reference_vectors(data):
    directory = data / "wifi/vectors"
    for file in json.loads((directory / "vectors.json").read_text())["files"]:
        frames = receive_frames(np.fromfile(directory / file["file"], np.complex64))
        assert [(f.psdu.hex(), f.rate_mbps, f.start_sample) for f in frames] == [
            (f["psdu_hex"], f["rate_mbps"], f["start"]) for f in file["frames"]
        ]


@pytest.mark.parametrize("rate", wifi.RATES_MBPS)
def test_awgn_per_meets_target(rate):
    case = wifi_reference.Case("awgn", rate, TARGET_SNR_DB[rate], 1000, 20)
    assert wifi_reference.measure_per(case, decode_psdus) <= 0.1


@pytest.mark.parametrize(
    "case",
    [
        *((kind, rate, 35, 4000, 2) for kind in ("sco", "sco_unlocked") for rate in (6, 54)),
        *(("dc", rate, 35, 1000, 10) for rate in (24, 54)),
        ("rayleigh_locked", 54, 32, 1000, 20),
    ],
)
def test_impairments_cause_no_loss_at_fixed_full_scale(case):
    per = wifi_reference.measure_per(
        wifi_reference.Case(*case), lambda x: decode_psdus(x, full_scale=1)
    )
    assert per == 0


@pytest.mark.parametrize("level_dbfs", [-10, -25, -40, -55, -70])
def test_decodes_across_input_levels(level_dbfs):
    assert (
        decode_psdus(join_with_noise(FRAMES), full_scale=FRAME_RMS * 10 ** (-level_dbfs / 20))
        == SENT_PSDUS
    )


def test_decodes_weak_frame_after_strong_frame():
    frames = [samples * 0.01 ** (index % 2) for index, samples in enumerate(FRAMES * 3)]
    assert decode_psdus(join_with_noise(frames, snr_db=70)) == SENT_PSDUS * 3


def test_tolerates_corruption_of_first_2_us():
    assert (
        decode_psdus(join_with_noise([np.r_[8j * f[:20], np.zeros(20), f[40:]] for f in FRAMES]))
        == SENT_PSDUS
    )


def test_timing_locks_to_first_path_despite_stronger_later_path():
    (received,) = receive_frames(
        join_with_noise([np.convolve(FRAMES[0], np.r_[0.8, np.zeros(7), 1j])])
    )
    assert received.start_sample == SIFS_SAMPLES


def test_measurements_match_host():
    taps = 0.3 * np.array([1, 0.4j, -0.2])
    samples = join_with_noise([np.convolve(f, taps) for f in FRAMES], snr_db=40)
    for core_frame, host_frame in zip(receive_frames(samples), wifi.receive(samples), strict=True):
        assert (core_frame.psdu, core_frame.rate_mbps, core_frame.fcs_ok) == (
            host_frame.psdu,
            54,
            True,
        )
        assert core_frame.start_sample == host_frame.start_sample
        assert core_frame.snr_db == pytest.approx(host_frame.snr_db, abs=1.5)
        assert core_frame.cfo_hz == pytest.approx(host_frame.cfo_hz, abs=1000)
        assert core_frame.power_dbfs == pytest.approx(host_frame.power_dbfs, abs=0.2)
        np.testing.assert_allclose(abs(core_frame.csi), abs(host_frame.csi), atol=0.02)
        assert (
            np.std(
                np.angle(core_frame.csi / host_frame.csi * host_frame.csi[0] / core_frame.csi[0])
            )
            < 0.05
        )
        pilots = host_frame.csi[np.isin(wifi.SUBCARRIERS, (-21, -7, 7, 21))]
        expected_dbfs = 10 * np.log10(np.sum(abs(pilots / 64) ** 2))
        assert core_frame.pilot_power_dbfs == pytest.approx(expected_dbfs, abs=0.3)


@pytest.mark.parametrize("amplitude", [1e-4, 3e4])
@pytest.mark.parametrize("chunk_size", [1, 63, 4096, 10**6])
def test_decoding_is_independent_of_amplitude_and_chunk_size(amplitude, chunk_size):
    frames = [FRAMES[0] / 10, *FRAMES[1:]]
    samples, receiver = join_with_noise(frames, snr_db=55) * (amplitude / FRAME_RMS), Receiver()
    received = [
        f
        for offset in range(0, len(samples), chunk_size)
        for f in receiver.process(samples[offset:][:chunk_size])
    ]
    received += receiver.flush()
    assert [frame.psdu for frame in received] == SENT_PSDUS
    assert received[-1].power_dbfs == pytest.approx(20 * np.log10(amplitude), abs=0.5)


def test_scaling_adapts_to_frames_over_cw_tone():
    samples = np.pad(join_with_noise(FRAMES, snr_db=60), (2000, 0))
    samples += 0.02 * FRAME_RMS * np.exp(0.3j * np.arange(len(samples)))
    receiver = Receiver()
    received = [f for chunk in np.array_split(samples, 20) for f in receiver.process(chunk)]
    assert [frame.psdu for frame in received + receiver.flush()] == SENT_PSDUS


def test_tolerates_initial_dc_offset_and_non_finite_samples():
    samples = join_with_noise(FRAMES) + np.complex64(0.3 * FRAME_RMS)
    samples[[5, 6, -9]] = np.nan, np.inf, 1e6
    receiver = Receiver()
    assert [frame.psdu for frame in receiver.process(samples) + receiver.flush()] == SENT_PSDUS
    assert (receiver.counters.invalid, receiver.counters.samples) == (2, len(samples))


def test_flush_decodes_final_frame_and_sample_index_continues():
    receiver, samples = (
        Receiver(bandwidth_mhz=10),
        transmit(SENT_PSDUS[0], 27, bandwidth_mhz=10)[:-1],
    )
    assert receiver.process(samples[:500]) + receiver.flush() == []
    assert "truncated" in receiver.counters.hints()
    for start in (500, 500 + len(samples)):
        (received,) = receiver.process(samples) + receiver.flush()
        assert (received.psdu, received.rate_mbps, received.start_sample) == (
            SENT_PSDUS[0],
            27,
            start,
        )


@pytest.mark.parametrize("length", [1, 4, 40, 1000])
def test_bad_fcs_is_returned_only_with_keep_bad_fcs(length):
    psdu = b"\x55" * length
    assert receive_frames(join_with_noise([make_frame(psdu, 36)])) == []
    (received,) = receive_frames(join_with_noise([make_frame(psdu, 36)]), keep_bad_fcs=True)
    assert (received.psdu, received.fcs_ok) == (psdu, False)


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match="full_scale"):
        Receiver(full_scale=0)
    with pytest.raises(ValueError, match="Transceiver"):
        Receiver(target="host")
    with pytest.raises(ValueError, match="complex"):
        Receiver().process(np.zeros(10))


@pytest.mark.parametrize("bandwidth_mhz", [20, 5])
def test_frame_duration_matches_host(bandwidth_mhz):
    (psdu,) = make_psdus(1, 100)
    options = {"bandwidth_mhz": bandwidth_mhz}
    samples = wifi.transmit(psdu, 24 * bandwidth_mhz / 20, pad_before_us=100, **options)
    receiver = Receiver(**options)
    (frame,) = receiver.process(samples) + receiver.flush()
    (expected,) = wifi.receive(samples, **options)
    assert frame.duration_us == pytest.approx(expected.duration_us)
    assert frame.bandwidth_mhz == expected.bandwidth_mhz
