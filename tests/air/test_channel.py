# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from scipy import special, stats

from agilephy import air, wifi
from agilephy.air import _kernels_air
from agilephy.wifi import mac
from agilephy.wifi.error_model import (
    HALF_LOSS_SNR_DB,
    compute_effective_snr_db,
    compute_success_probability,
)


def make_air(seed=1, **keys):
    return air.Air(air.make_scenario({"seed": seed, "channel": [{"number": 36, **keys}]}))


def test_noise_is_white_and_gaussian():
    noise = np.zeros(200_003, np.complex64)
    _kernels_air.add_noise(noise, 2.0, 0x1234_5678_9ABC_DEF0)
    assert stats.kstest(noise.view(np.float32), "norm").pvalue > 0.001
    correlation = np.fft.ifft(np.abs(np.fft.fft(noise)) ** 2)
    assert np.abs(correlation[1:]).max() < 0.012 * correlation[0].real


@pytest.mark.parametrize("length", [1, 63, 1000])
def test_fade_kernel_matches_convolution_with_frequency_shift(length):
    rng = np.random.default_rng(length)
    burst = rng.standard_normal(2 * length, np.float32).view(np.complex64)
    amplitudes, phases_cycles = rng.random(64), rng.random((64, 16))
    taps = amplitudes * np.exp(2j * np.pi * phases_cycles).sum(axis=1)
    expected = np.convolve(burst, taps)[:length] * np.exp(2j * np.pi * 0.01 * np.arange(length))
    faded = _kernels_air.fade(burst, amplitudes, phases_cycles, np.zeros((64, 16)), 0.01)
    np.testing.assert_allclose(faded, expected, atol=2e-3)


def test_receiver_estimates_match_scenario_snr_and_cfo():
    channel = make_air(snr_db=17, cfo_hz=90e3)
    burst = wifi.transmit(mac.data_frame(bytes(50), 0), 6, pad_before_us=10)
    frames = [wifi.receive(channel.propagate_samples(0, 0.0, burst))[0] for _ in range(50)]
    assert np.mean([frame.snr_db for frame in frames]) == pytest.approx(17, abs=0.3)
    assert np.mean([frame.cfo_hz for frame in frames]) == pytest.approx(90e3, abs=1e3)


def test_autocorrelation_matches_clarke_model_and_samples_match_response():
    fading = make_air(snr_db=30, doppler_hz=20).get_period(0, 0).fading
    gains = fading.compute_response(np.arange(20_000) * 5e-3)[:, 0]
    for lag in (0, 2, 4, 6):
        measured = np.mean(gains[lag:] * gains[: len(gains) - lag].conj()).real
        assert measured == pytest.approx(special.j0(2 * np.pi * 20 * lag * 5e-3), abs=0.12)
    received = fading.filter_samples(np.ones(200_001, np.complex64), 1000.0, 1.0)
    np.testing.assert_allclose(
        received[[0, -1]], fading.compute_response([1000.0, 1000.01])[:, 0], atol=1e-3
    )


def test_rms_delay_spread_matches_scenario():
    fading = make_air(snr_db=30, delay_spread_ns=100, doppler_hz=50).get_period(0, 0).fading
    impulse = np.eye(1, 64, dtype=np.complex64)[0]
    profile = np.mean(
        [np.abs(fading.filter_samples(impulse, t, 1)) ** 2 for t in range(2000)], axis=0
    )
    spread_ns = np.sqrt(np.cov(50 * np.arange(64), aweights=profile, ddof=0))
    assert (profile.sum(), spread_ns) == pytest.approx((1, 100), rel=0.08)


def test_interferer_duty_cycle_matches_busy():
    intervals_s = make_air(snr_db=30, busy=0.3).find_interference_intervals(0, 0, 10)
    assert sum(end - start for start, end in intervals_s) == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("rate", wifi.RATES_MBPS)
@pytest.mark.parametrize("delay_spread_ns", [0, 60])
def test_error_model_is_within_2_db_of_receiver(rate, delay_spread_ns):
    burst = wifi.transmit(mac.data_frame(bytes(1464), 0), rate, pad_before_us=10, pad_after_us=10)
    for offset_db, low, high in ((2, 0.8, 1), (-2, 0, 0.2)):
        decoded_count = 0
        for seed in range(10):
            fading = (
                make_air(seed, snr_db=0, delay_spread_ns=delay_spread_ns).get_period(0, 0).fading
            )
            power_gains = np.abs(fading.compute_response(0.0)) ** 2
            candidates_db = np.arange(-5, 40, 0.1)
            effective_db = compute_effective_snr_db(
                10 ** (candidates_db[:, None] / 10) * power_gains
            )
            snr_db = np.interp(HALF_LOSS_SNR_DB[rate] + offset_db, effective_db, candidates_db)
            channel = make_air(seed, snr_db=snr_db, delay_spread_ns=delay_spread_ns)
            decoded_count += len(wifi.receive(channel.propagate_samples(0, 0.0, burst)))
        assert low <= decoded_count / 10 <= high
        probability = compute_success_probability(HALF_LOSS_SNR_DB[rate] + offset_db, rate, 1500)
        assert low <= probability <= high
