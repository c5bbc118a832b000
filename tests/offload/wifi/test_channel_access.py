# SPDX-License-Identifier: GPL-3.0-or-later
"""Listen before talk: both cores, connected by their sideband."""

import numpy as np
import pytest

from agilephy import wifi
from agilephy.offload.cores.wifi_formats import REPORT_SAMPLES
from agilephy.offload.cores.wifi_tx import TURNAROUND_SAMPLES
from agilephy.offload.wifi import transmit
from agilephy.offload.wifi.core_pair import CorePair
from agilephy.offload.wifi.packets import from_sc16, pack_ht_request, pack_request, to_sc16
from support.wifi_core_signals import (
    FASTEST_VECTOR,
    FRAME_RMS,
    SIFS_SAMPLES,
    make_frame,
    make_noise,
    make_ppdu,
    make_psdus,
)

NOISE_RMS = FRAME_RMS / 100
DIFS_SAMPLES, SLOT_SAMPLES = 680, 180  # Table 17-21.
LEADING_ZEROS = 40
PSDU, NEIGHBOR_PSDU = make_psdus(0, 40, 300)


def open_cores(**settings):
    cores = CorePair()
    cores.receiver.set_energy_threshold(20 * np.log10(NOISE_RMS) + 10)
    cores.transmitter.load(**{"listen_before_talk": True, "max_deferral_ticks": 10**6, **settings})
    return cores


def request_frame(cores, start_sample):
    ticks = None if start_sample is None else start_sample - LEADING_ZEROS
    options = {"ticks": ticks, "leading_zeros": LEADING_ZEROS, "trailing_zeros": 80}
    cores.transmitter.send_request(pack_request(PSDU, 54, **options))


def run_channel(cores, sample_count, *signals):
    """Receive noise and each (start, samples) of ``signals``; return the own frames' starts."""
    samples = make_noise(1, sample_count, NOISE_RMS)
    for start, signal in signals:
        samples[start : start + len(signal)] += signal
    output = cores.run_samples(to_sc16(samples))
    for burst in output.split_packets():
        np.testing.assert_array_equal(from_sc16(burst)[LEADING_ZEROS:-80], transmit(PSDU, 54))
    return (output.time[output.last] + LEADING_ZEROS).tolist()


def read_outcomes(cores):
    counters = cores.transmitter.read_counters()
    return counters["sent"], counters["deferred"], counters["expired"]


@pytest.mark.parametrize("echo_gain", [0.03, 0.3, 5, 30])
def test_frames_keep_their_times_on_idle_channel_despite_own_echo(echo_gain):
    cores, frame = open_cores(), make_frame(PSDU, 54)
    starts = [2000 + i * (len(frame) + SIFS_SAMPLES) for i in range(3)] + [5001, 7003]
    for start in starts:
        request_frame(cores, start)
    echoes = [(start + 30, echo_gain * frame) for start in starts]
    assert run_channel(cores, 8000, *echoes) == starts
    assert read_outcomes(cores) == (5, 0, 0)


@pytest.mark.parametrize(
    "signal",
    [
        make_noise(2, 3000, 6 * NOISE_RMS),
        make_frame(NEIGHBOR_PSDU, 9),
        *(make_frame(NEIGHBOR_PSDU, rate) / 50 for rate in wifi.RATES_MBPS),
        make_ppdu([NEIGHBOR_PSDU] * 3, FASTEST_VECTOR) / 50,
        make_ppdu([NEIGHBOR_PSDU], wifi.TxVector("vht", 1)) / 50,
    ],
    ids=["energy", "strong", *map(str, wifi.RATES_MBPS), "ht", "vht"],
)
def test_frame_is_deferred_until_difs_after_signal(signal):
    """The weak frames are 6 dB above the noise, so only their headers make the channel busy."""
    cores, end = open_cores(contention_window=0), 1000 + len(signal)
    request_frame(cores, 1400)
    (start,) = run_channel(cores, end + 1500, (1000, signal))
    assert DIFS_SAMPLES <= start - end < DIFS_SAMPLES + SLOT_SAMPLES
    assert read_outcomes(cores) == (1, 1, 0)


def test_frame_without_deferral_never_starts_within_weak_frame():
    signal = make_frame(NEIGHBOR_PSDU, 24) / 50
    for start in range(1000 + 340, 1000 + len(signal), 83):
        cores = open_cores(max_deferral_ticks=0)
        request_frame(cores, start)
        assert run_channel(cores, 3500, (1000, signal)) == []
        assert read_outcomes(cores) == (0, 0, 1)


def test_backoff_is_whole_random_slots_within_contention_window():
    cores, burst, slots = open_cores(contention_window=3), make_noise(3, 400, FRAME_RMS), []
    for index in range(24):
        origin = cores.sample_count
        request_frame(cores, origin + 400)
        (start,) = run_channel(cores, 2400 + index, (0, burst))
        slots.append((start - origin - len(burst) - DIFS_SAMPLES) / SLOT_SAMPLES)
    assert np.ptp(np.array(slots) % 1) <= 2 * REPORT_SAMPLES / SLOT_SAMPLES
    assert set(map(int, slots)) == {0, 1, 2, 3}


def test_backoff_freezes_while_channel_is_busy():
    burst, starts = make_noise(3, 400, FRAME_RMS), []
    for signals in ([(0, burst)], [(0, burst), (1150, burst)]):
        cores = open_cores(contention_window=15)
        request_frame(cores, 404)
        starts += run_channel(cores, 7000, *signals)
    assert starts[0] > 1500  # The second burst interrupts the backoff's second slot.
    assert starts[1] - 1550 == pytest.approx(starts[0] - 400 - SLOT_SAMPLES, abs=2 * REPORT_SAMPLES)


def test_expired_request_is_dropped_and_next_is_sent():
    cores = open_cores(max_deferral_ticks=500)
    cores.transmitter.send_request(pack_ht_request([NEIGHBOR_PSDU] * 5, FASTEST_VECTOR, ticks=900))
    request_frame(cores, 7000)
    assert run_channel(cores, 8000, (0, make_noise(4, 3000, FRAME_RMS))) == [7000]
    assert read_outcomes(cores) == (1, 0, 1)


def test_txop_ends_when_another_signal_outlasts_own_frame():
    cores = open_cores(max_deferral_ticks=0)
    request_frame(cores, 2000)
    request_frame(cores, 2000 + len(make_frame(PSDU, 54)) + SIFS_SAMPLES)
    assert run_channel(cores, 4500, (2100, make_noise(5, 2000, FRAME_RMS))) == [2000]


def test_untimed_frames_contend_one_after_another():
    cores = open_cores()
    for _ in range(4):
        request_frame(cores, None)
    starts = run_channel(cores, 18_000)
    assert len(starts) == 4
    assert starts[0] >= TURNAROUND_SAMPLES
    assert min(np.diff(starts)) >= len(make_frame(PSDU, 54)) + DIFS_SAMPLES


def test_steady_tone_below_energy_threshold_does_not_block():
    cores = open_cores()
    request_frame(cores, 3000)
    assert run_channel(cores, 4000, (0, 2 * NOISE_RMS * np.exp(0.3j * np.arange(4000)))) == [3000]


def test_register_switches_listening_off_even_for_waiting_request():
    cores, noise = open_cores(), make_noise(6, 2000, FRAME_RMS)
    request_frame(cores, 1000)
    assert run_channel(cores, 2000, (0, noise)) == []
    assert cores.receiver.device.read("channel_busy") == 1
    cores.transmitter.load(listen_before_talk=False)
    request_frame(cores, 3000)
    assert run_channel(cores, 2000, (0, noise)) == [1000, 3000]


def test_request_expires_with_error_when_receiver_is_silent():
    cores = open_cores()
    request_frame(cores, 1000)
    cores.transmitter.device.run(70_000)
    assert cores.transmitter.device.errors() == ("carrier_sense",)
    assert read_outcomes(cores) == (0, 0, 1)


def test_noise_floor_is_measured():
    cores = open_cores()
    assert cores.receiver.measure_noise_floor_dbfs() is None
    run_channel(cores, 500)
    expected_dbfs = 20 * np.log10(NOISE_RMS)
    assert cores.receiver.measure_noise_floor_dbfs() == pytest.approx(expected_dbfs, abs=1.5)


def test_invalid_contention_window_is_rejected():
    with pytest.raises(ValueError, match="power of 2, got 16"):
        open_cores(contention_window=16)
