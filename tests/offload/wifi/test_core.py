# SPDX-License-Identifier: GPL-3.0-or-later
"""Port-level tests of the receiver core: real-time throughput and error recovery."""

import numpy as np
import pytest

from agilephy import wifi
from agilephy.offload import Stream, VerilatorDevice
from agilephy.offload.cores.wifi_formats import Outcome
from agilephy.offload.cores.wifi_rx import CLOCKS_PER_SAMPLE, CORE, COUNTERS
from agilephy.offload.wifi.packets import to_sc16, unpack_frames
from support.wifi_core_signals import (
    FASTEST_VECTOR,
    FRAME_RMS,
    HT_VECTORS,
    SIFS_SAMPLES,
    format_vector,
    join_with_noise,
    make_frame,
    make_noise,
    make_ppdu,
    make_psdus,
)

MAX_LATENCY_CYCLES = 1000  # 10 us at 100 MHz.
LONG_PSDU, SHORT_PSDU = make_psdus(0, 4095, 40)


@pytest.fixture
def core():
    with VerilatorDevice(CORE) as simulation:
        yield simulation
        counts = {name: simulation.read(name) for name in COUNTERS}
        assert counts["signal_ok"] == sum(counts[outcome.name.lower()] for outcome in Outcome)


@pytest.fixture
def ampdu_core():
    """A core whose counters have an outcome for each MPDU, so more than `signal_ok`."""
    with VerilatorDevice(CORE) as simulation:
        yield simulation


def run_samples(core, samples, time=None):
    core.send(Stream(to_sc16(samples), np.zeros(len(samples), bool), time))
    return core.receive()


def extract_psdus(stream):
    return [frame.psdu for frame in unpack_frames(stream)]


@pytest.mark.parametrize("rate", wifi.RATES_MBPS)
def test_sustains_real_time_with_sifs_spacing(core, rate):
    sent = make_psdus(rate, *range(5, 140, 11), 127, 128, 1500, 4095 if rate > 24 else 500, 14)
    frames = [make_frame(psdu, rate, 150e3) for psdu in sent]
    core.pace(CLOCKS_PER_SAMPLE)
    output = run_samples(core, join_with_noise(frames))
    assert extract_psdus(output) == sent
    assert core.max_input_delay_cycles == 0
    last_samples = np.cumsum([SIFS_SAMPLES + len(samples) for samples in frames]) - 1
    assert max(output.cycle[output.last] - core.sent_cycles[last_samples]) < MAX_LATENCY_CYCLES


@pytest.mark.parametrize("tx_vector", HT_VECTORS, ids=format_vector)
def test_ht_sustains_real_time_with_sifs_spacing(ampdu_core, tx_vector):
    lengths = [[5], [127], [128], [14] * 12, [61, 62, 63, 64, 120 * (1 + tx_vector.mcs)], [14]]
    sent = [make_psdus(index, *entry) for index, entry in enumerate(lengths)]
    frames = [make_ppdu(mpdus, tx_vector, -150e3) for mpdus in sent]
    ampdu_core.pace(CLOCKS_PER_SAMPLE)
    output = run_samples(ampdu_core, join_with_noise(frames))
    assert extract_psdus(output) == [mpdu for mpdus in sent for mpdu in mpdus]
    assert ampdu_core.max_input_delay_cycles == 0
    assert ampdu_core.read("detected") == len(frames)
    last_samples = np.cumsum([SIFS_SAMPLES + len(samples) for samples in frames]) - 1
    end_cycles = output.cycle[output.last][np.cumsum(list(map(len, sent))) - 1]
    assert max(end_cycles - ampdu_core.sent_cycles[last_samples]) < MAX_LATENCY_CYCLES


@pytest.mark.parametrize(("gaps", "stalls"), [(0, 0), (0.8, 0.8)])
def test_decodes_back_to_back_ampdus_at_any_input_rate(ampdu_core, gaps, stalls):
    mpdus = make_psdus(6, 4095, 14, 1500, 15, 4094)
    frames = [make_ppdu(mpdus, FASTEST_VECTOR), make_frame(SHORT_PSDU, 6)] * 2
    ampdu_core.shake(3, gaps, stalls)
    output = run_samples(ampdu_core, np.pad(join_with_noise(frames, gap=0), (0, SIFS_SAMPLES)))
    assert extract_psdus(output) == [*mpdus, SHORT_PSDU] * 2


def test_corrupt_symbols_lose_only_their_mpdus(ampdu_core):
    mpdus = make_psdus(7, *[200] * 6)
    samples = make_ppdu(mpdus, HT_VECTORS[3])
    for octet in (300, 4 * 204):  # Within the second MPDU, and on the fifth delimiter.
        samples[720 + (octet + 3) // 13 * 80 :][:80] *= -1j
    received = extract_psdus(run_samples(ampdu_core, join_with_noise([samples])))
    assert [mpdus.index(psdu) for psdu in received if psdu != mpdus[3]] == [0, 2, 5]


def test_ampdu_aborted_at_any_cycle_outputs_only_complete_packets(ampdu_core):
    mpdus = make_psdus(8, 14, 150, 30)
    frames = [make_ppdu(mpdus, FASTEST_VECTOR), make_frame(SHORT_PSDU, 54)]
    words, counts = to_sc16(join_with_noise(frames, gap=300)), set()
    for cycles in (*range(2600, 5200, 97), *range(5200, 6700, 11), 7000):
        ampdu_core.send([words])
        ampdu_core.run(cycles)
        ampdu_core.write("give_up", 1)
        output = ampdu_core.receive()
        *received, last = extract_psdus(output)
        assert (received, last) == (mpdus[: len(received)], SHORT_PSDU)
        assert np.count_nonzero(output.data[output.last] == Outcome.FCS_OK) == len(received) + 1
        counts.add(len(received))
    assert counts == {0, 1, 2, 3}


def test_truncated_ht_frame_does_not_affect_next_frame(core):
    full_frame = make_ppdu(make_psdus(4, 100), FASTEST_VECTOR)
    cuts = range(390, len(full_frame) - 80, 13)
    parts = [part for cut in cuts for part in (full_frame[:cut], make_frame(SHORT_PSDU, 54))]
    output = run_samples(core, np.pad(join_with_noise(parts, gap=8), (0, SIFS_SAMPLES)))
    assert extract_psdus(output) == [SHORT_PSDU] * len(cuts)


@pytest.mark.parametrize(
    ("tx_vector", "octets"),
    [
        (wifi.TxVector("ht", 3, coding="ldpc"), 100),
        (wifi.TxVector("ht", 8, coding="bcc"), 100),
        (wifi.TxVector("ht", 7, coding="bcc"), 4096),
        (wifi.TxVector("vht", 3, coding="bcc"), 100),
    ],
)
def test_unsupported_ppdu_is_counted_and_skipped(core, tx_vector, octets):
    core.write("keep_bad_fcs", 1)
    samples = np.atleast_2d(wifi.transmit_ppdu(make_psdus(9, octets), tx_vector))[0]
    output = run_samples(core, join_with_noise([samples, make_frame(SHORT_PSDU, 6)]))
    assert (extract_psdus(output), len(output.split_packets())) == ([SHORT_PSDU], 1)
    assert (core.read("high_throughput"), core.read("detected")) == (1, 2)


def test_decodes_back_to_back_frames_at_maximum_input_rate(core):
    sent = make_psdus(1, *[5, 24, 127, 1000] * 4)
    samples = np.pad(
        join_with_noise([make_frame(psdu, 54) for psdu in sent], gap=0), (0, SIFS_SAMPLES)
    )
    assert extract_psdus(run_samples(core, samples)) == sent
    assert set(np.diff(core.sent_cycles)) == {4}


def test_decodes_with_input_gaps_and_back_pressure(core):
    sent = make_psdus(2, 100, 2000, 14, 700)
    core.shake(2, gaps=0.8, stalls=0.8)
    assert (
        extract_psdus(run_samples(core, join_with_noise([make_frame(psdu, 48) for psdu in sent])))
        == sent
    )


def test_full_output_fifo_drops_whole_frames(core):
    sent = make_psdus(3, *[1000] * 8)
    core.shake(0, gaps=0, stalls=1)
    core.pace(CLOCKS_PER_SAMPLE)
    assert not extract_psdus(
        run_samples(core, join_with_noise([make_frame(psdu, 54) for psdu in sent]))
    )
    assert core.max_input_delay_cycles == 0
    core.shake(0, gaps=0, stalls=0)
    assert extract_psdus(run_samples(core, join_with_noise([make_frame(SHORT_PSDU, 54)]))) == [
        *sent[:4],
        SHORT_PSDU,
    ]
    assert (core.read("dropped"), core.read("fcs_ok")) == (4, 9)


def test_false_signal_field_does_not_mask_later_frames(core):
    output = run_samples(
        core,
        join_with_noise(
            [make_frame(LONG_PSDU, 6)[:400], make_frame(SHORT_PSDU, 54), make_frame(SHORT_PSDU, 6)]
        ),
    )
    assert extract_psdus(output) == [SHORT_PSDU, SHORT_PSDU]
    assert (len(output.split_packets()), core.read("truncated")) == (2, 1)


def test_truncated_frame_does_not_affect_next_frame(core):
    full_frame = make_frame(*make_psdus(4, 300), 54)
    cuts = range(1, len(full_frame) - 80, 9)
    parts = [part for cut in cuts for part in (full_frame[:cut], make_frame(SHORT_PSDU, 54))]
    assert extract_psdus(
        run_samples(core, np.pad(join_with_noise(parts, gap=8), (0, SIFS_SAMPLES)))
    ) == [SHORT_PSDU] * len(cuts)


def test_abort_at_any_cycle_outputs_only_complete_packets(core):
    (psdu,) = make_psdus(5, 140)
    words = to_sc16(join_with_noise([make_frame(psdu, 54), make_frame(SHORT_PSDU, 54)], gap=100))
    for cycles in range(1700, 4700, 7):
        core.send([words])
        core.run(cycles)
        core.write("give_up", 1)
        output = core.receive()
        assert extract_psdus(output) in ([SHORT_PSDU], [psdu, SHORT_PSDU])
        assert len(extract_psdus(output)) == np.count_nonzero(
            output.data[output.last] == Outcome.FCS_OK
        )


@pytest.mark.parametrize("resume_index", [3328, 8192])
def test_overrun_is_counted_and_timestamps_resynchronize(core, resume_index):
    core.write("ticks_per_sample", 10)
    samples = join_with_noise(
        [make_frame(SHORT_PSDU, 12), make_frame(LONG_PSDU, 54), make_frame(SHORT_PSDU, 12)]
    )
    sample_indices = np.r_[:3072, resume_index : len(samples)]
    output = run_samples(
        core,
        samples[sample_indices],
        np.where(sample_indices % 256, -1, 2**40 + 10 * sample_indices),
    )
    starts = [SIFS_SAMPLES, len(samples) - SIFS_SAMPLES - len(make_frame(SHORT_PSDU, 12))]
    assert [frame.ticks for frame in unpack_frames(output)] == [2**40 + 10 * s for s in starts]
    assert (core.read("overruns"), core.read("truncated")) == (1, 1)


@pytest.mark.parametrize(
    "interference",
    [
        make_noise(6, 100_000, FRAME_RMS),
        make_noise(7, 20_000, 10),
        np.zeros(20_000),
        np.full(20_000, 0.02),
        0.02 * np.exp(0.3j * np.arange(20_000)),
        np.tile(make_frame(SHORT_PSDU, 6)[16:160], 100),
    ],
    ids=["noise", "clipped", "silence", "dc", "tone", "short training"],
)
def test_interference_outputs_no_packet_and_next_frame_decodes(core, interference):
    output = run_samples(core, join_with_noise([interference, make_frame(SHORT_PSDU, 24)]))
    assert (extract_psdus(output), len(output.split_packets())) == ([SHORT_PSDU], 1)
    assert bool(core.read("clipped")) == (abs(interference).max() > 1)


@pytest.mark.parametrize("keep", [0, 1])
def test_bad_fcs_is_delivered_only_with_keep_bad_fcs(core, keep):
    core.write("keep_bad_fcs", keep)
    output = run_samples(core, join_with_noise([make_frame(bytes(40), 24)]))
    assert output.data[output.last].tolist() == [Outcome.FCS_BAD] * keep
    assert core.read("fcs_bad") == 1


@pytest.mark.parametrize(
    "frame", [make_frame(SHORT_PSDU, 54), make_ppdu([SHORT_PSDU], FASTEST_VECTOR)], ids=["a", "n"]
)
def test_reset_during_frame_clears_state(core, frame):
    samples = join_with_noise([frame])
    for cycles in range(100, 4 * len(samples), 173):
        core.send([to_sc16(samples)])
        core.run(cycles)
        core.reset()
        assert extract_psdus(run_samples(core, samples)) == [SHORT_PSDU]
        assert core.read("samples") == len(samples)


@pytest.mark.parametrize(
    ("name", "value"), [("keep_bad_fcs", 2), ("ticks_per_sample", 0), ("ticks_per_sample", 256)]
)
def test_invalid_register_value_is_flagged_and_ignored(core, name, value):
    register = CORE.get_register(name, "w")
    core.poke(register.address, value)
    assert (core.errors(), core.read(name)) == (("register",), register.default)
