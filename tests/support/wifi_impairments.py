# SPDX-License-Identifier: GPL-3.0-or-later
"""Doppler fading, pulses and I/Q imbalance, modelled without any of the library's channel code."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from agilephy import wifi
from agilephy.wifi import mac
from support import he_reference, wifi_reference
from support.ppdu_signals import ORTHOGONAL_CHANNEL, draw_gaussian

SINUSOID_COUNT = 24
FADING_STEP = 16  # Taps are computed at this stride, in samples, and interpolated linearly.
GAP_US = 20


@dataclass(frozen=True)
class Mode:
    """A PPDU format. ``modulate(mpdu)`` returns its chains, [chains, n] or [n]."""

    modulate: Callable[[bytes], np.ndarray]
    bandwidth_mhz: int = 20
    antennas: int = 1


def make_non_ht_mode(rate_mbps, bandwidth_mhz=20):
    """Return the mode that has ``rate_mbps`` in 20 MHz."""
    return Mode(partial(wifi_reference.modulate_ppdu, rate_mbps=rate_mbps), bandwidth_mhz)


def make_vector_mode(*arguments, **options):
    """Return the mode of a `TxVector`."""
    vector = wifi.TxVector(*arguments, **options)
    return Mode(
        lambda mpdu: wifi.transmit_ppdu([mpdu], vector),
        vector.bandwidth_mhz,
        vector.spatial_streams,
    )


def make_he_mode(data_directory, mcs, **options):
    """Return an HE mode, with the LDPC matrices in the test data."""
    path = data_directory / "wifi/libcrafter/ldpc-codewords.json"
    codes = json.loads(path.read_text())["codes"]
    prototypes = {code["rate"][0]: np.array(code["matrix"]) for code in codes if code["n"] == 1944}
    return Mode(
        lambda mpdu: he_reference.modulate_he_ppdu(prototypes, [mpdu], mcs, **options),
        antennas=options.get("n_ss", 1),
    )


@dataclass(frozen=True)
class Conditions:
    """What happens to each frame, in the order of the fields.

    Attributes:
        tx_imbalance: The gain in dB and the phase in degrees of Q against I, with random signs.
        doppler_hz: Selects Rayleigh fading with Clarke's spectrum and four taps of equal power.
        tap_spacing_ns: The taps' spacing; at least one sample.
        pulse_db: The power, relative to the frame's, of one burst of noise at a random time in it.
        is_pulse_constant: The pulse is a rectangle of constant phase instead of noise.
        snr_db: The mean over the fading, in the full bandwidth at each antenna.
    """

    tx_imbalance: tuple[float, float] | None = None
    doppler_hz: float | None = None
    tap_spacing_ns: float = 50
    max_cfo_hz: float = 100e3
    pulse_db: float | None = None
    pulse_us: float = 1
    is_pulse_constant: bool = False
    snr_db: float = 30
    rx_imbalance: tuple[float, float] | None = None


def apply_imbalance(rng, samples, gain_db, phase_degrees):
    """Give the Q branch of each row a gain and a phase error, of random signs."""
    gain_sign, phase_sign = rng.choice([-1, 1], (2, len(samples), 1))
    gain, phase = 10 ** (gain_sign * gain_db / 20), phase_sign * np.radians(phase_degrees)
    quadrature = gain * (samples.imag * np.cos(phase) - samples.real * np.sin(phase))
    return samples.real + 1j * quadrature


def draw_fading(rng, doppler_turns, sample_count):
    """Return a tap of unit mean power: a sum of paths from random directions."""
    times = np.arange(0, sample_count + FADING_STEP, FADING_STEP)
    shifts = doppler_turns * np.cos(rng.uniform(0, 2 * np.pi, SINUSOID_COUNT))
    angles = (2 * np.pi * np.outer(times, shifts)).astype(np.float32)
    amplitudes = draw_gaussian(rng, SINUSOID_COUNT) / SINUSOID_COUNT**0.5
    values = np.cos(angles) @ amplitudes + 1j * (np.sin(angles) @ amplitudes)
    ramps = np.diff(values)[:, None] * (np.arange(FADING_STEP, dtype=np.float32) / FADING_STEP)
    return (values[:-1, None] + ramps).ravel()[:sample_count]


def apply_fading(rng, chains, antennas, doppler_turns, tap_spacing):
    """Return [antennas, n]. The chains must end with more zeros than the channel is long."""
    output = np.zeros((antennas, chains.shape[1]), np.complex64)
    for row in output:
        for chain in chains:
            for tap in range(4):
                row += np.roll(chain, tap * tap_spacing) * draw_fading(rng, doppler_turns, len(row))
    return output / 2


def impair_ppdu(rng, chains, mode, conditions):
    """Return a PPDU of unit power between two gaps, as received, [antennas, n]."""
    rate_hz, gap = mode.bandwidth_mhz * 1e6, GAP_US * max(mode.bandwidth_mhz, 20)
    length = chains.shape[1]
    if conditions.tx_imbalance:
        chains = apply_imbalance(rng, chains, *conditions.tx_imbalance)
    chains = chains * (length / np.sum(np.abs(chains) ** 2)) ** 0.5
    chains = np.pad(chains.astype(np.complex64), ((0, 0), (gap + rng.integers(64), gap)))
    if conditions.doppler_hz is None:
        samples = ORTHOGONAL_CHANNEL[: mode.antennas, : len(chains)] @ chains
    else:
        tap_spacing = max(round(conditions.tap_spacing_ns * 1e-9 * rate_hz), 1)
        doppler_turns = conditions.doppler_hz / rate_hz
        samples = apply_fading(rng, chains, mode.antennas, doppler_turns, tap_spacing)
    cfo_turns = rng.uniform(-1, 1) * conditions.max_cfo_hz / rate_hz
    angles = (2 * np.pi * (cfo_turns * np.arange(samples.shape[1]) + rng.random())).astype("f4")
    samples *= np.cos(angles) + 1j * np.sin(angles)
    if conditions.pulse_db is not None:
        width = round(conditions.pulse_us * mode.bandwidth_mhz)
        start = samples.shape[1] - gap - length + rng.integers(length - width + 1)
        pulse = draw_gaussian(rng, mode.antennas, 1 if conditions.is_pulse_constant else width)
        pulse /= np.mean(np.abs(pulse) ** 2, axis=1, keepdims=True) ** 0.5
        samples[:, start : start + width] += pulse * 10 ** (conditions.pulse_db / 20)
    samples += draw_gaussian(rng, *samples.shape) * 10 ** (-conditions.snr_db / 20)
    if conditions.rx_imbalance:
        samples = apply_imbalance(rng, samples, *conditions.rx_imbalance)
    return samples


def make_impaired_frames(mode, conditions, octets, frame_count, seed):
    """Return complex64 samples, [antennas, n], and the MPDU of each PPDU in them."""
    rng = np.random.default_rng(seed)
    mpdus = [mac.append_fcs(rng.bytes(octets - 4)) for _ in range(frame_count)]
    bursts = [
        impair_ppdu(rng, np.atleast_2d(mode.modulate(mpdu)), mode, conditions) for mpdu in mpdus
    ]
    return (np.hstack(bursts) * wifi_reference.FRAME_RMS).astype(np.complex64), mpdus


def count_lost_frames(mode, conditions, octets, frame_count, seed):
    samples, mpdus = make_impaired_frames(mode, conditions, octets, frame_count, seed)
    frames = wifi.receive(samples, bandwidth_mhz=mode.bandwidth_mhz)
    return len(set(mpdus) - {frame.psdu for frame in frames})
