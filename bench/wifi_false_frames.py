# SPDX-License-Identifier: GPL-3.0-or-later
"""False frames in noise, tones and pulses. Argument: minutes of signal at 20 MS/s (default 10).

Every 50 ms, the input changes to new noise with another mix of up to four tones and of pulses.
"""

import sys

import numpy as np

from agilephy import wifi
from agilephy.cli.output import print_table
from reference_waveforms import ppdu_signals

SAMPLE_RATE_HZ = 20e6
BLOCK_SAMPLES = 1_000_000
POOL_SAMPLES = 16 * BLOCK_SAMPLES
TONE_PERIOD_SAMPLES = 10_000  # Tones are on a grid of 2 kHz.
MAX_PULSE_SAMPLES = 200
COUNTER_NAMES = ("detected", "signal_ok", "fcs_ok", "fcs_bad", "high_throughput", "tones")


def make_block(rng: np.random.Generator, pool: np.ndarray) -> np.ndarray:
    """Return noise of unit power with tones of -10 to 30 dB and pulses of 10 to 40 dB."""
    # Two random stretches with a random phase between them are faster than new Gaussian values.
    first, second = (
        pool[i:][:BLOCK_SAMPLES] for i in rng.integers(len(pool) - BLOCK_SAMPLES, size=2)
    )
    samples = second * np.complex64(np.exp(2j * np.pi * rng.random()))
    samples += first
    periods = samples.reshape(-1, TONE_PERIOD_SAMPLES)
    tones = np.zeros(TONE_PERIOD_SAMPLES, np.complex64)
    for index in rng.integers(TONE_PERIOD_SAMPLES, size=rng.integers(5)):
        tones[index] = 10 ** (rng.uniform(-10, 30) / 20) * np.exp(2j * np.pi * rng.random())
    periods += np.fft.ifft(tones, norm="forward").astype(np.complex64)
    for start in rng.integers(BLOCK_SAMPLES - MAX_PULSE_SAMPLES, size=rng.choice([0, 20, 200])):
        count, amplitude = rng.integers(1, MAX_PULSE_SAMPLES), 10 ** (rng.uniform(10, 40) / 20)
        carrier = np.exp(2j * np.pi * rng.random() * np.arange(count))
        pulse = carrier if rng.random() < 0.5 else ppdu_signals.draw_gaussian(rng, count)
        samples[start : start + count] += amplitude * pulse
    return samples


def main(minutes: float = 10) -> None:
    rng, receiver = np.random.default_rng(), wifi.Receiver()
    pool = ppdu_signals.draw_gaussian(rng, POOL_SAMPLES) * np.float32(0.5**0.5)
    block_count = round(minutes * 60 * SAMPLE_RATE_HZ / BLOCK_SAMPLES)
    frame_count = sum(len(receiver.process(make_block(rng, pool))) for _ in range(block_count))
    frame_count += len(receiver.flush())
    counters = receiver.counters
    print_table(
        ["samples", "frames", *COUNTER_NAMES],
        [
            [
                f"{counters.samples:.3g}",
                str(frame_count),
                *(str(getattr(counters, name)) for name in COUNTER_NAMES),
            ]
        ],
        "False frames",
    )
    sys.exit(frame_count > 0)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
