# SPDX-License-Identifier: GPL-3.0-or-later
"""Single stages against their bit-exact models, and the models against floating-point results."""

import runpy
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from agilephy import wifi
from agilephy.offload import VerilatorDevice
from agilephy.offload.cores import wifi_rx
from agilephy.offload.cores.wifi_tables import (
    CORDIC_GAIN,
    HT_USED_SUBCARRIERS,
    RX_RMS,
    RX_UNIT_GAIN,
)
from agilephy.offload.toolchain.verilog import FPGA_DIRECTORY
from agilephy.offload.wifi.packets import FULL_SCALE, to_sc16
from support.wifi_core_signals import (
    FRAME_RMS,
    SIFS_SAMPLES,
    join_with_noise,
    make_frame,
    make_ht_vector,
    make_noise,
    make_psdus,
)

models = SimpleNamespace(**runpy.run_path(str(FPGA_DIRECTORY / "tb/wifi_models.py")))


@cache
def make_testbench_core(stage):
    wide = {"input_bits": 64, "output_bits": 64, "timed_input": False}
    wide["has_sideband_output"] = False
    return replace(wifi_rx.CORE, name=f"wifi_{stage}_tb", header="wifi_rx", **wide)


def run_stage(stage, *packets):
    with VerilatorDevice(make_testbench_core(stage)) as simulation:
        simulation.send(packets)
        return simulation.receive().data.astype(np.int64)


def extract_signed(words, shift, bits):
    return ((words >> shift) + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def pack_complex(values, bits):
    return values.real.astype(int) % 2**bits << bits | values.imag.astype(int) % 2**bits


def unpack_complex(words, bits):
    return extract_signed(words, bits, bits) + 1j * extract_signed(words, 0, bits)


def test_fft_matches_model():
    tones = 2040 * np.exp(2j * np.pi * np.outer([0, 1, 21, 32, 63], range(64)) / 64)
    values = np.round(np.vstack([tones, make_noise(1, 64 * 20, 500).reshape(-1, 64)]))
    words = run_stage("fft", pack_complex(values, 12).ravel()).reshape(-1, 64)
    bins = np.take_along_axis(unpack_complex(words, 18), np.argsort(words >> 36), axis=1)
    np.testing.assert_array_equal(bins, models.compute_fft(values))
    np.testing.assert_allclose(bins, np.fft.fft(values), atol=8)


def test_polar_matches_model():
    corners = np.add.outer([-32768, 0, 32767], [-32768j, 32767j]).ravel()
    values = np.r_[corners, np.round(make_noise(2, 2000, 6000))]
    words = run_stage("polar", np.pad(pack_complex(values, 16), (0, 12)))[12:]
    magnitude, angle = models.compute_polar(
        values.real.astype(int), values.imag.astype(int), 11, 12
    )
    np.testing.assert_array_equal(words, magnitude << 12 | angle)
    reconstructed = magnitude / CORDIC_GAIN * np.exp(2j * np.pi * angle / 4096)
    np.testing.assert_allclose(reconstructed, values, rtol=0.003, atol=2)


@pytest.mark.parametrize(
    ("modulation", "power", "gray"),
    [
        (0, 1, "0 1"),
        (1, 2, "0 1"),
        (2, 10, "00 01 11 10"),
        (3, 42, "000 001 011 010 110 111 101 100"),
    ],
)
def test_demapper_matches_model(modulation, power, gray):
    labels = np.array([list(map(int, label)) for label in gray.split()])  # Tables 17-12 to 17-15.
    count, bits = labels.shape
    rng = np.random.default_rng(3)
    points = np.round(1547 * np.arange(1 - count, count, 2) / power**0.5).astype(int)
    values = np.r_[points, rng.integers(-3000, 3000, 1000), -60000, 60000]
    weights = np.r_[np.full(count, 1547), rng.integers(0, 3000, 1000), 0, 60000]
    inputs = np.pad(weights << 18 | values % 2**18, (1, 5)) | modulation << 36
    words = run_stage("demapper", inputs)[6:]
    llrs = extract_signed(words[:, None], 5 * np.arange(bits), 5)
    np.testing.assert_array_equal(
        llrs, models.compute_llrs(values, weights, bits, round(256 * power**0.5))
    )
    np.testing.assert_array_equal(llrs[:count] > 0, labels)
    assert abs(llrs[:count]).min() == 6


@pytest.mark.parametrize("is_ht", [False, True])
@pytest.mark.parametrize(
    ("echo_delay", "noise_rms", "width"), [(0, 200, 15), (2, 100, 7), (2, 20, 3), (9, 20, 1)]
)
def test_estimator_selects_filter_by_delay_spread(echo_delay, noise_rms, width, is_ht):
    used = np.array(HT_USED_SUBCARRIERS if is_ht else wifi.SUBCARRIERS) % 64
    preamble = wifi.transmit_ppdu([b"1"], make_ht_vector(0))
    legacy, ht = (np.round(np.fft.fft(preamble[start:][:64]).real) for start in (192, 656))
    channel = 600 + 300 * np.exp(-2j * np.pi * echo_delay * np.arange(64) / 64)
    noise = make_noise(4, 192, noise_rms).reshape(3, 64)
    first, second, third = symbols = np.round([legacy, legacy, ht] * channel + noise)
    inputs = np.arange(64) << 32 | pack_complex(symbols, 16)
    ht_inputs = np.r_[1 << 38, inputs[2]] if is_ht else inputs[2, :0]
    words = run_stage("estimator", np.r_[inputs[0], inputs[1], ht_inputs, used << 32])
    gains = unpack_complex(words, 16)
    mean = unpack_complex(pack_complex((first + second + 1 + 1j + 2**17 * (1 + 1j)) / 2, 16), 16)
    mean, training, variance = (third, ht, 1) if is_ht else (mean, legacy, 0.5)
    mean = np.where(training < 0, -mean - 1 - 1j, mean)[used]
    np.testing.assert_array_equal(gains, models.smooth_gains(mean, width))
    assert (
        np.mean(abs(gains - channel[used]) ** 2)
        < variance * noise_rms**2 * {15: 0.2, 7: 0.4, 3: 0.8, 1: 1.3}[width]
    )
    assert words[0] >> 32 == pytest.approx(52 * noise_rms**2 / 2, rel=0.3)


@pytest.mark.parametrize(
    ("amplitude", "noise_rms", "errors"), [(15, 0, 0), (6, 3.5, 0), (6, 5.2, 1)]
)
def test_viterbi_finds_maximum_likelihood_path(amplitude, noise_rms, errors):
    rng = np.random.default_rng(5)
    for octets in (3, 19, 20, 21, 64, 300):
        bits = np.pad(rng.integers(0, 2, 8 * octets - 6), (0, 6))
        noiseless = amplitude * (2 * models.encode_bits(bits) - 1)
        llrs = (
            np.round(noiseless + rng.normal(0, noise_rms, noiseless.shape))
            .clip(-15, 15)
            .astype(int)
        )
        decoded = run_stage("viterbi", octets << 10 | llrs[:, 1] % 32 << 5 | llrs[:, 0] % 32)
        expected_bits = models.decode_viterbi(llrs)
        decoded_bits = np.unpackbits(decoded.astype(np.uint8), bitorder="little")
        np.testing.assert_array_equal(decoded_bits[6:], expected_bits[:-6])
    assert np.any(expected_bits != bits) == errors


@pytest.mark.parametrize(("snr_db", "tolerance_hz"), [(35, 1e3), (2, 20e3)])
def test_synchronizer_estimates_timing_cfo_and_gain(snr_db, tolerance_hz):
    offsets_hz = np.linspace(-480e3, 480e3, 25)
    frames = [make_frame(*make_psdus(6, 20), 24, cfo_hz) for cfo_hz in offsets_hz]
    words = run_stage("synchronizer", to_sc16(join_with_noise(frames, snr_db=snr_db)))
    starts = SIFS_SAMPLES + (SIFS_SAMPLES + len(frames[0])) * np.arange(len(frames))
    is_final = np.diff(words >> 32, append=2**32) > 80  # Drops superseded detections.
    words = words[is_final]
    np.testing.assert_array_equal((words >> 32) - 1 - wifi_rx.FOUND_SAMPLES, starts)
    np.testing.assert_allclose(
        extract_signed(words, 0, 15) * 20e6 / 2**18, offsets_hz, atol=tolerance_hz
    )
    rms = FULL_SCALE * FRAME_RMS * np.sqrt(1 + 10 ** (-snr_db / 10))
    np.testing.assert_allclose((words >> 15) % 2**17 * rms / RX_UNIT_GAIN, RX_RMS, rtol=0.25)
