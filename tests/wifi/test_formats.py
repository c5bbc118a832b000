# SPDX-License-Identifier: GPL-3.0-or-later
"""The HT, VHT and HE receiver under RF impairments, on several antennas, and on odd headers."""

import json

import numpy as np
import pytest

from agilephy import _kernels, wifi
from agilephy.wifi import TxVector
from agilephy.wifi.counters import UNDECODED_REASONS
from support.he_reference import modulate_he_ppdu, modulate_preamble
from support.ppdu_signals import (
    THRESHOLD_SNR_DB,
    add_noise,
    draw_gaussian,
    get_threshold_snr_db,
    make_ppdu_sequence,
    mix_chains,
    shift_frequency,
)
from support.wifi_reference import apply_clock_offset, draw_rayleigh_taps
from support.wifi_signals import (
    FRAME_RMS,
    decode_psdus,
    make_frame_sequence,
    make_psdu,
    make_tone,
    receive_with_counters,
    serialize_frames,
)


def list_tx_vectors(ppdu_format, bandwidth_mhz):
    streams = (1,) if ppdu_format == "ht" else (1, 2)
    mcs_count = 16 if ppdu_format == "ht" else 9 if bandwidth_mhz == 20 else 10
    return [
        TxVector(ppdu_format, mcs, bandwidth_mhz, coding, guard_interval_ns, stream_count)
        for mcs in range(mcs_count)
        for coding in ("bcc", "ldpc")
        for guard_interval_ns in (800, 400)
        for stream_count in streams
    ]


def apply_rayleigh_channel(chains, antenna_count, seed, delay_spread_s=50e-9):
    rng = np.random.RandomState(seed)
    return np.array(
        [
            sum(np.convolve(chain, draw_rayleigh_taps(rng, delay_spread_s)) for chain in chains)
            for _ in range(antenna_count)
        ]
    )


@pytest.fixture
def transmit_he(data):
    """A function of MPDUs, MCS and options that returns a padded HE PPDU as [chains, n]."""
    codes = json.loads((data / "wifi/libcrafter/ldpc-codewords.json").read_text())["codes"]
    prototypes = {code["rate"][0]: np.array(code["matrix"]) for code in codes if code["n"] == 1944}

    def transmit(mpdus, mcs, **options):
        return np.pad(modulate_he_ppdu(prototypes, mpdus, mcs, **options), ((0, 0), (200, 200)))

    return transmit


@pytest.mark.parametrize(
    ("ppdu_format", "bandwidth_mhz"),
    [("ht", 20), ("ht", 40), ("vht", 20), ("vht", 40), ("vht", 80)],
)
def test_decodes_and_describes_every_mode(ppdu_format, bandwidth_mhz):
    for seed, tx_vector in enumerate(list_tx_vectors(ppdu_format, bandwidth_mhz)):
        chains, mpdus = make_ppdu_sequence(tx_vector, 1, 3, 100 + 7 * seed, seed)
        samples = shift_frequency(mix_chains(chains), 0.2 / bandwidth_mhz)
        samples = add_noise(samples, get_threshold_snr_db(tx_vector) + 4, seed)
        frames, counters = receive_with_counters(samples, bandwidth_mhz=bandwidth_mhz)
        assert [frame.psdu for frame in frames] == mpdus, tx_vector
        assert (counters.signal_ok, counters.fcs_ok) == (1, 3), tx_vector
        frame = frames[-1]
        assert tx_vector == TxVector(
            frame.format,
            frame.mcs,
            frame.bandwidth_mhz,
            frame.coding,
            frame.guard_interval_ns,
            frame.spatial_streams,
        )
        assert frame.rate_mbps == pytest.approx(tx_vector.rate_mbps)
        assert frame.duration_us == pytest.approx(chains.shape[1] / bandwidth_mhz - 16, abs=4)
        assert frame.cfo_hz == pytest.approx(200e3, abs=15e3)


@pytest.mark.parametrize(
    ("tx_vector", "carrier_count"),
    [
        (TxVector("ht", 7), 56),
        (TxVector("ht", 12, 40), 114),
        (TxVector("vht", 4, 20, spatial_streams=2), 56),
        (TxVector("vht", 4, 80, guard_interval_ns=400), 242),
    ],
)
def test_measurements_match_the_channel(tx_vector, carrier_count):
    chains, _ = make_ppdu_sequence(tx_vector)
    matrix = np.array([[1, 0.2j], [-0.3, 0.9]])[:, : len(chains)]
    bandwidth_mhz = tx_vector.bandwidth_mhz
    frame = wifi.receive(add_noise(matrix @ chains, 35), bandwidth_mhz=bandwidth_mhz)[0]
    assert frame.data_csi.shape == (2, len(chains), carrier_count)
    gain = np.sum(np.abs(matrix) ** 2) / len(chains)
    assert frame.snr_db == pytest.approx(35 + 10 * np.log10(gain), abs=1.5)
    assert frame.power_dbfs == pytest.approx(10 * np.log10(FRAME_RMS**2 * gain / 2), abs=0.5)
    # The legacy cyclic shift of a second chain is an early path, which can define the start.
    early_samples = 8 * bandwidth_mhz - frame.start_sample
    assert early_samples in (0, (len(chains) - 1) * bandwidth_mhz // 5)
    edge = carrier_count // 2 + (bandwidth_mhz > 20)
    subcarriers = np.r_[
        -edge : -edge + carrier_count // 2, edge + 1 - carrier_count // 2 : edge + 1
    ]
    delay = np.exp(-2j * np.pi * subcarriers * early_samples / (3.2 * bandwidth_mhz))
    expected = matrix[..., None] * delay
    expected *= np.exp(1j * np.angle(np.vdot(expected, frame.data_csi)))
    assert np.abs(frame.data_csi - expected).max() < 0.06


def test_unsmoothed_csi_has_the_noise_of_the_training_symbols():
    legacy, psdus, _ = make_frame_sequence([12] * 20)
    chains, mpdus = make_ppdu_sequence(TxVector("vht", 1), 20, 1)
    samples = add_noise(np.r_[legacy, chains[0]], 20)

    def measure_variance(arrays):
        return np.mean([np.var(array) for array in arrays])

    frames, smoothed = wifi.receive(samples, smooth_csi=False), wifi.receive(samples)
    assert frames == smoothed
    assert [frame.psdu for frame in frames] == psdus + mpdus
    assert measure_variance(f.csi for f in frames) == pytest.approx(0.01 * 52 / 64 / 2, rel=0.1)
    assert measure_variance(f.data_csi for f in frames[20:]) == pytest.approx(
        0.01 * 56 / 64, rel=0.1
    )
    assert measure_variance(f.data_csi for f in smoothed) < 0.001


@pytest.mark.parametrize("coding", ["bcc", "ldpc"])
@pytest.mark.parametrize("mcs", range(10))
def test_per_is_at_most_10_percent_at_ns3_threshold(mcs, coding):
    tx_vector = TxVector("vht", mcs, 40 if mcs == 9 else 20, coding)
    chains, mpdus = make_ppdu_sequence(tx_vector, 60, 1, 1458)
    samples = add_noise(shift_frequency(chains, 0.004), get_threshold_snr_db(tx_vector))
    assert len(wifi.receive(samples, bandwidth_mhz=tx_vector.bandwidth_mhz)) >= 0.9 * len(mpdus)


@pytest.mark.parametrize("mcs", range(12))
def test_he_per_is_at_most_10_percent_at_ns3_threshold(transmit_he, mcs):
    samples = shift_frequency(np.tile(transmit_he([make_psdu(1458)], mcs), 60), 0.004)
    assert len(wifi.receive(add_noise(samples, THRESHOLD_SNR_DB["ldpc"][mcs]))) >= 54


@pytest.mark.parametrize(
    "options",
    [
        {"ltf_size": 1},
        {"ltf_size": 2, "guard_interval_ns": 1600},
        {"ltf_size": 4, "guard_interval_ns": 3200},
        {"ltf_size": 2, "stbc": True},
        {"ltf_size": 1, "n_ss": 2},
        {"ltf_size": 4, "guard_interval_ns": 3200, "n_ss": 2},
    ],
    ids=str,
)
def test_he_decodes_in_multipath_with_cfo_and_dc(transmit_he, options):
    for mcs in range(12):
        mpdus = [make_psdu(500 + 41 * mcs, seed) for seed in range(2)]
        samples = apply_rayleigh_channel(transmit_he(mpdus, mcs, **options), 2, mcs)
        samples = shift_frequency(samples, (mcs - 6) / 600) + FRAME_RMS / 3
        frames = wifi.receive(add_noise(samples, THRESHOLD_SNR_DB["ldpc"][mcs] + 12))
        assert [frame.psdu for frame in frames] == mpdus, mcs
        assert frames[0].data_csi.shape == (2, options.get("n_ss", 1 + frames[0].stbc), 242)


@pytest.mark.parametrize("ppm", [-40, 40])
@pytest.mark.parametrize("bandwidth_mhz", [20, 80])
def test_longest_aggregate_decodes_with_clock_offset(bandwidth_mhz, ppm):
    tx_vector = TxVector("vht", 7, bandwidth_mhz, guard_interval_ns=400)
    chains, mpdus = make_ppdu_sequence(
        tx_vector, 1, tx_vector.compute_max_psdu_octets(1) // 4004, 4000
    )
    samples = shift_frequency(apply_clock_offset(chains[0], ppm), -ppm * 5.18e-3 / bandwidth_mhz)
    assert decode_psdus(add_noise(samples, 27), bandwidth_mhz=bandwidth_mhz) == mpdus


@pytest.mark.parametrize("ppm", [-40, 40])
def test_he_1024_qam_decodes_with_clock_offset(transmit_he, ppm):
    mpdus = [make_psdu(4000, seed) for seed in range(10)]
    samples = apply_clock_offset(transmit_he(mpdus, 11)[0], ppm)
    assert decode_psdus(add_noise(shift_frequency(samples, -ppm * 2.6e-4), 40)) == mpdus


def test_he_1024_qam_decodes_after_a_frequency_step(transmit_he):
    mpdus = [make_psdu(4000)]
    samples = transmit_he(mpdus, 11)[0]
    samples[600:] = shift_frequency(samples[600:], 2e3 / 20e6)
    assert decode_psdus(add_noise(samples, 36)) == mpdus


@pytest.mark.parametrize("stream_count", [1, 2])
@pytest.mark.parametrize("ppdu_format", ["ht", "vht"])
def test_beamformed_channel_is_not_smoothed(ppdu_format, stream_count):
    mcs = 7 + 8 * (stream_count - 1) * (ppdu_format == "ht")
    chains, mpdus = make_ppdu_sequence(TxVector(ppdu_format, mcs, spatial_streams=stream_count))
    # A random phase on each subcarrier of each stream, from the second STF on.
    steering = np.exp(2j * np.pi * np.random.default_rng(1).random((stream_count, 1, 64)))
    symbols = chains[:, 160 + 560 : -160].reshape(stream_count, -1, 80)
    symbols[:] = np.fft.ifft(np.fft.fft(symbols[..., 16:]) * steering)[..., np.arange(-16, 64)]
    assert decode_psdus(add_noise(mix_chains(chains), 25)) == mpdus


@pytest.mark.parametrize("guard_interval_ns", [400, 800])
def test_one_stream_decodes_through_cyclic_shifts_and_multipath(guard_interval_ns):
    tx_vector = TxVector("vht", 7, guard_interval_ns=guard_interval_ns)
    chains, mpdus = make_ppdu_sequence(tx_vector)
    shifted = chains[0].copy()  # Spatial expansion: a second chain with a cyclic shift of -200 ns.
    shifted[160:480] = np.r_[np.roll(shifted[160:320], -4), np.tile(shifted[356:420], 3)[32:]]
    data_start, data_guard = 160 + 800, guard_interval_ns // 50
    data_samples = (len(shifted) - data_start - 160) // (64 + data_guard) * (64 + data_guard)
    for start, count, guard in ((480, 480, 16), (data_start, data_samples, data_guard)):
        symbols = shifted[start : start + count].reshape(-1, 64 + guard)
        symbols[:] = symbols[:, guard:][:, (np.arange(-guard, 64) + 4) % 64]
    for seed in range(20):
        samples = apply_rayleigh_channel([chains[0], shifted], 1, seed)
        assert decode_psdus(add_noise(samples, 30, seed)) == mpdus, seed


@pytest.mark.parametrize("bandwidth_mhz", [20, 80])
def test_two_streams_with_short_guard_interval_decode_in_multipath(bandwidth_mhz):
    tx_vector = TxVector("vht", 8, bandwidth_mhz, guard_interval_ns=400, spatial_streams=2)
    chains, mpdus = make_ppdu_sequence(tx_vector, 1, 2, 1500)
    # The taps are one sample apart, so 80 MHz needs four times the nominal spread for 35 ns.
    spread_s = 35e-9 * bandwidth_mhz / 20
    samples = np.hstack([apply_rayleigh_channel(chains, 2, seed, spread_s) for seed in range(30)])
    assert decode_psdus(add_noise(samples, 42), bandwidth_mhz=bandwidth_mhz) == mpdus * 30


@pytest.mark.parametrize(
    ("mcs", "bandwidth_mhz", "coding", "snr_db"),
    [(2, 20, "ldpc", 9), (4, 40, "bcc", 18), (7, 80, "bcc", 26), (8, 20, "ldpc", 28)],
)
def test_ml_detection_lowers_two_stream_per_in_multipath(mcs, bandwidth_mhz, coding, snr_db):
    tx_vector = TxVector("vht", mcs, bandwidth_mhz, coding, spatial_streams=2)
    chains, mpdus = make_ppdu_sequence(tx_vector, 1, 1, 1458)
    samples = np.hstack([apply_rayleigh_channel(chains, 2, seed) for seed in range(100)])
    samples = add_noise(samples, snr_db)
    # MMSE detection alone decodes 61 to 70 of these frames.
    assert decode_psdus(samples, bandwidth_mhz=bandwidth_mhz).count(mpdus[0]) >= 80
    options = {"bandwidth_mhz": bandwidth_mhz, "keep_bad_fcs": True}
    expected = serialize_frames(wifi.receive(samples, **options))
    try:
        for target in _kernels.list_simd_targets()[1:]:
            _kernels.select_simd_target(target)
            assert serialize_frames(wifi.receive(samples, **options)) == expected
    finally:
        _kernels.select_simd_target(_kernels.list_simd_targets()[0])


@pytest.mark.parametrize("bandwidth_mhz", [20, 40, 80])
def test_ppdu_is_delivered_with_its_last_sample(bandwidth_mhz):
    chains, mpdus = make_ppdu_sequence(TxVector("vht", 3, bandwidth_mhz), 1, 10, 1500)
    frames = wifi.Receiver(bandwidth_mhz=bandwidth_mhz).process(chains[0, : -8 * bandwidth_mhz])
    assert [frame.psdu for frame in frames] == mpdus


@pytest.mark.parametrize("antenna_count", [2, 4])
@pytest.mark.parametrize("mcs", [0, 5])
def test_each_doubling_of_antennas_gains_2_8_db(mcs, antenna_count):
    tx_vector = TxVector("vht", mcs, coding="bcc")
    chains, mpdus = make_ppdu_sequence(tx_vector, 40, 1, 1458)
    samples = np.exp(1j * np.arange(antenna_count))[:, None] * shift_frequency(chains, 0.003)
    samples = add_noise(samples, get_threshold_snr_db(tx_vector) - 2.8 * np.log2(antenna_count))
    assert len(wifi.receive(samples)) >= 0.9 * len(mpdus)


@pytest.mark.parametrize("noise_snr_db", [np.inf, 20, 3])
def test_antenna_without_signal_does_no_harm(noise_snr_db):
    samples, psdus, _ = make_frame_sequence(wifi.RATES_MBPS)
    chains, mpdus = make_ppdu_sequence(TxVector("vht", 7))
    samples = add_noise(np.r_[samples, chains[0]], 23)
    unused = add_noise(np.zeros_like(samples), noise_snr_db, 1)
    assert decode_psdus([unused, samples]) == decode_psdus([samples, unused]) == psdus + mpdus


def test_antenna_count_cannot_change():
    receiver = wifi.Receiver()
    receiver.process(np.zeros((2, 10), complex))
    with pytest.raises(ValueError, match="has 1 antennas, but the first had 2"):
        receiver.process(np.zeros(10, complex))


@pytest.mark.parametrize("coding", ["bcc", "ldpc"])
def test_interference_burst_loses_only_the_mpdus_that_it_hits(coding):
    chains, mpdus = make_ppdu_sequence(TxVector("vht", 4, coding=coding), 1, 20, 1000)
    samples, mpdu_samples = add_noise(chains[0], 20), 1004 * 8 * 80 // 156
    start = 960 + round(8.5 * mpdu_samples)
    samples[start : start + 3 * mpdu_samples] += draw_gaussian(
        np.random.default_rng(0), 3 * mpdu_samples
    )
    assert decode_psdus(samples) == mpdus[:8] + mpdus[12:]


def test_frame_that_interrupts_an_aggregate_decodes():
    chains, mpdus = make_ppdu_sequence(TxVector("vht", 4), 1, 10, 1000)
    samples, burst = add_noise(chains[0], 20), wifi.transmit(make_psdu(100), 12, gain=10)
    samples[-2500 : -2500 + len(burst)] += burst
    assert decode_psdus(samples) == [*mpdus[:9], make_psdu(100)]


@pytest.mark.parametrize("coding", ["bcc", "ldpc"])
def test_decodes_with_clipping_or_tone(coding):
    chains, mpdus = make_ppdu_sequence(TxVector("ht", 7, coding=coding), 5, 2, 1000)
    samples = add_noise(shift_frequency(chains[0], 0.003), 35)
    values = samples.view(np.float32)
    clip_level = np.quantile(np.abs(values), 0.98)
    assert decode_psdus(values.clip(-clip_level, clip_level).view(np.complex64)) == mpdus
    assert decode_psdus(samples + make_tone(len(samples), 3.3e6, -10)) == mpdus


@pytest.mark.parametrize(
    ("ppdu_format", "lsig_length", "sig_bits", "reason"),
    [
        ("ht", 300, 23 | 100 << 8, "too_many_streams"),
        ("ht", 300, 1 << 7 | 100 << 8, "too_wide"),
        ("ht", 300, 33 | 100 << 8, "unsupported"),
        ("ht", 300, 127 | 100 << 8, "bad_header"),
        ("ht", 300, 65535 << 8, "bad_header"),  # 81 ms.
        ("ht", 12, 8, "no_data"),
        ("vht", 300, 3, "too_wide"),
        ("vht", 300, 5 << 4, "multi_user"),
        ("vht", 300, 7 << 10, "too_many_streams"),
        ("vht", 300, 15 << 28, "bad_header"),
        ("he", 301, 1 | 1 << 19, "too_wide"),
        ("he", 301, 0, "multi_user"),
        ("he", 302, 0, "multi_user"),
        ("he", 302, 1, "unsupported"),  # Extended range.
    ],
)
def test_undecodable_ppdu_is_counted_and_reported(ppdu_format, lsig_length, sig_bits, reason):
    preamble = modulate_preamble(ppdu_format, lsig_length, sig_bits, reason == "unsupported")
    following, psdus, _ = make_frame_sequence([24])
    samples = add_noise(np.r_[np.zeros(500), preamble, following], 20)
    frames, counters = receive_with_counters(samples, keep_undecoded=True)
    report, frame = frames
    assert (report.undecoded_reason, report.format, report.psdu) == (reason, ppdu_format, b"")
    assert (report.start_sample, report.fcs_ok) == (500, False)
    assert report.duration_us == 20 + (lsig_length + 5) // 3 * 4
    assert np.abs(report.csi).mean() == pytest.approx(1, abs=0.1)
    assert {name for name in UNDECODED_REASONS if getattr(counters, name)} == {reason}
    assert (counters.high_throughput, counters.signal_ok) == (1, 2)
    assert decode_psdus(samples, keep_bad_fcs=True) == [frame.psdu] == psdus


@pytest.mark.parametrize("ppdu_format", ["ht", "vht", "he"])
def test_random_header_with_valid_crc_does_not_mask_the_next_frame(ppdu_format):
    rng = np.random.default_rng(len(ppdu_format))
    following, psdus, _ = make_frame_sequence([24])
    # These masks make most headers valid: few streams, one user, 20 MHz and a low MCS.
    mask = {"ht": 0x3_DF07_FF0F, "vht": 0x3_7FFF_E40C, "he": 0x3FF_FEE7_FFBF}[ppdu_format]
    is_he, bursts = ppdu_format == "he", []
    for _ in range(100):
        lsig_length = 3 * int(rng.integers(1, 1365)) + is_he
        sig_bits = int(rng.integers(1 << 42)) & mask | is_he
        bursts += [modulate_preamble(ppdu_format, lsig_length, sig_bits), following]
    samples = add_noise(np.tile(np.r_[*bursts, np.zeros(200_000)], (2, 1)), 25)
    assert decode_psdus(samples) == psdus * 100
    # Most of those headers count as truncated. Two at a time, each valid one is decoded in full.
    receiver, noise = wifi.Receiver(), samples[:, -200_000:]
    for first in range(0, len(bursts), 4):
        pair = add_noise(np.tile(np.concatenate(bursts[first : first + 4]), (2, 1)), 25)
        assert [
            frame.psdu for frame in receiver.process(pair) + receiver.process(noise)
        ] == psdus * 2
    assert receiver.counters.fcs_bad >= 30


def make_impaired_stream(bandwidth_mhz):
    """Return two antennas' samples of mixed PPDUs, many of which need retries or fail."""
    bursts = []
    for seed, tx_vector in enumerate(list_tx_vectors("vht", bandwidth_mhz)[::3]):
        chains, _ = make_ppdu_sequence(tx_vector, 1, 3, 200, seed)
        samples = shift_frequency(apply_rayleigh_channel(chains, 2, seed), 0.002)
        bursts.append(add_noise(samples, get_threshold_snr_db(tx_vector) + 1, seed))
    return np.hstack(bursts)[:, :-1000]


@pytest.mark.parametrize("bandwidth_mhz", [20, 40, 80])
def test_frames_are_independent_of_chunk_size_and_simd_target(bandwidth_mhz):
    samples, rng = make_impaired_stream(bandwidth_mhz), np.random.default_rng(0)
    options = {"bandwidth_mhz": bandwidth_mhz, "keep_bad_fcs": True, "keep_undecoded": True}
    expected, counters = receive_with_counters(samples, **options)
    assert min(counters.fcs_ok, counters.fcs_bad) > 5
    for max_chunk_size in (40, 5000):
        receiver, frames, offset = wifi.Receiver(**options), [], 0
        while offset < samples.shape[1]:
            count = int(rng.integers(max_chunk_size))
            frames += receiver.process(samples[:, offset : offset + count])
            offset += count
        assert serialize_frames(frames + receiver.flush()) == serialize_frames(expected)
    try:
        for target in _kernels.list_simd_targets()[1:]:
            _kernels.select_simd_target(target)
            assert serialize_frames(wifi.receive(samples, **options)) == serialize_frames(expected)
    finally:
        _kernels.select_simd_target(_kernels.list_simd_targets()[0])
