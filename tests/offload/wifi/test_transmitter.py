# SPDX-License-Identifier: GPL-3.0-or-later
"""The simulated transmitter core against the host transmitter and Annex G."""

from itertools import pairwise

import numpy as np
import pytest

from agilephy import wifi
from agilephy.offload import Stream, VerilatorDevice
from agilephy.offload.cores.wifi_tx import CORE, MAX_HT_PSDU_OCTETS
from agilephy.offload.wifi import transmit, transmit_ppdu
from agilephy.offload.wifi.packets import from_sc16, pack_ht_request, pack_request
from support.wifi_core_signals import (
    FASTEST_VECTOR,
    HT_VECTORS,
    SIFS_SAMPLES,
    format_vector,
    make_psdus,
)


def compute_error_db(samples, reference):
    return 20 * np.log10(np.linalg.norm(samples - reference) / np.linalg.norm(reference))


@pytest.mark.parametrize("rate", wifi.RATES_MBPS)
def test_waveform_matches_host_and_decodes(rate):
    rng = np.random.default_rng(rate)
    for length in (*range(1, 56), 1500, 4092, 4095):
        psdu, state = rng.bytes(length), int(rng.integers(1, 128))
        samples = transmit(psdu, rate, scrambler_state=state)
        assert compute_error_db(samples, wifi.transmit(psdu, rate, scrambler_state=state)) < -60
        assert [frame.psdu for frame in wifi.receive(samples, keep_bad_fcs=True)] == [psdu]


@pytest.mark.parametrize("tx_vector", HT_VECTORS, ids=format_vector)
def test_ht_waveform_matches_host(tx_vector):
    rng = np.random.default_rng(tx_vector.mcs)
    for lengths in (*([n] for n in range(1, 36)), [1500], [5, 6, 7, 8, 301], [14] * 9):
        mpdus, options = list(map(rng.bytes, lengths)), {"scrambler_state": rng.integers(1, 128)}
        expected = wifi.transmit_ppdu(mpdus, tx_vector, **options)
        assert compute_error_db(transmit_ppdu(mpdus, tx_vector, **options), expected) < -60


@pytest.mark.parametrize(
    ("mpdus", "fields", "message"),
    [
        ([b"1"], {"format": "vht"}, "got format vht"),
        ([b"1"], {"coding": "ldpc"}, "got coding ldpc"),
        ([b"1"], {"mcs": 8}, "got spatial_streams 2"),
        ([b"1"], {"bandwidth_mhz": 40}, "got bandwidth_mhz 40"),
        ([], {}, "at least one MPDU"),
        ([b"1", b""], {}, "1 to 4095"),
        ([bytes(4096)], {}, "1 to 4095"),
        ([bytes(4000)] * 2, {}, "5484"),
    ],
)
def test_unsupported_ppdu_is_rejected(mpdus, fields, message):
    with pytest.raises(ValueError, match=message):
        transmit_ppdu(mpdus, wifi.TxVector(**{"format": "ht", "mcs": 0, "coding": "bcc", **fields}))


@pytest.mark.slow
def test_every_psdu_length_decodes():
    for length in range(5, 4096):
        sent = make_psdus(length, length)
        samples = transmit(*sent, wifi.RATES_MBPS[length % 8])
        assert [frame.psdu for frame in wifi.receive(samples)] == sent


def test_waveform_matches_annex_g(data):
    message = bytes.fromhex((data / "wifi/vectors/annex_g_message.hex").read_text())
    table = np.genfromtxt(data / "wifi/vectors/annex_g_samples.csv", delimiter=",")
    expected = table[~np.isnan(table).any(axis=1), -2:] @ [1, 1j]
    np.testing.assert_allclose(transmit(message, 36), expected, atol=1e-3)


def test_options_match_host():
    options = {"bandwidth_mhz": 10, "gain": 2.5, "pad_before_us": 3, "pad_after_us": 7.5}
    assert (
        compute_error_db(
            transmit(b"hello", 4.5, **options), wifi.transmit(b"hello", 4.5, **options)
        )
        < -60
    )


def test_excessive_gain_saturates():
    expected = wifi.transmit(b"hello", 54, gain=15).view(np.float32).clip(-1, 1)
    np.testing.assert_allclose(
        transmit(b"hello", 54, gain=15).view(np.float32), expected, atol=0.01
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"psdu": b""}, "1 to 4095"),
        ({"psdu": bytes(4096)}, "1 to 4095"),
        ({"rate_mbps": 11}, "11"),
        ({"gain": 16}, "gain"),
        ({"gain": float("nan")}, "gain"),
        ({"scrambler_state": 0}, "scrambler"),
        ({"pad_after_us": -1}, "padding"),
        ({"target": "host"}, "verilator"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        transmit(**{"psdu": b"1", "rate_mbps": 6, **options})


def test_queued_bursts_keep_their_rate_time_and_gain_under_stalls():
    cases = [(54, 2**40 + 5, 1.0), (6, None, 0.5), (48, 0, 2.0), (9, 77, 1.0)]
    sent = list(zip(make_psdus(1, 300, 30, 1000, 5), cases, strict=True))
    with VerilatorDevice(CORE) as core:
        core.shake(1, gaps=0.5, stalls=0.85)
        core.send([pack_request(p, rate, ticks=t, gain=gain) for p, (rate, t, gain) in sent])
        output = core.receive(4)
        assert core.read("sent") == 4
    times = Stream(output.time, output.last).split_packets()
    for burst, time, (psdu, (rate, ticks, gain)) in zip(
        output.split_packets(), times, sent, strict=True
    ):
        assert compute_error_db(from_sc16(burst), wifi.transmit(psdu, rate, gain=gain)) < -60
        assert set(time) == {-1 if ticks is None else ticks}


def test_ht_and_non_ht_bursts_alternate_under_stalls():
    mpdus, vectors = make_psdus(3, 101, 30, 502), HT_VECTORS[1::3]
    with VerilatorDevice(CORE) as core:
        core.shake(2, gaps=0.5, stalls=0.85)
        for tx_vector in vectors:
            core.send([pack_ht_request(mpdus, tx_vector), pack_request(mpdus[0], 54)])
        bursts = list(map(from_sc16, core.receive(2 * len(vectors)).split_packets()))
    for tx_vector, ht_burst, non_ht_burst in zip(vectors, bursts[::2], bursts[1::2], strict=True):
        np.testing.assert_array_equal(ht_burst, transmit_ppdu(mpdus, tx_vector))
        np.testing.assert_array_equal(non_ht_burst, transmit(mpdus[0], 54))


def test_longest_ampdus_match_host_in_real_time():
    mpdus = make_psdus(4, *[4092] * 12)
    with VerilatorDevice(CORE) as core:
        core.send([pack_ht_request(mpdus, FASTEST_VECTOR)] * 3)
        output = core.receive(3)
    check_real_time(output)
    expected = wifi.transmit_ppdu(mpdus, FASTEST_VECTOR)
    assert all(compute_error_db(from_sc16(b), expected) < -60 for b in output.split_packets())


@pytest.mark.parametrize("rate", [6, 48, 54])
def test_sustains_real_time_with_sifs_spacing(rate):
    with VerilatorDevice(CORE) as core:
        core.send([pack_request(psdu, rate) for psdu in make_psdus(2, 4095, 4095, 14, 4095)])
        check_real_time(core.receive(4))


def check_real_time(output):
    bursts = Stream(output.cycle, output.last).split_packets()
    for cycles in bursts:
        assert np.all(cycles - cycles[0] <= 5 * np.arange(len(cycles)))
    assert max(b[0] - a[-1] for a, b in pairwise(bursts)) < 5 * SIFS_SAMPLES


VALID_REQUEST = pack_request(bytes(range(9)), 24)
HT_REQUEST = pack_ht_request([bytes(9), bytes(3)], FASTEST_VECTOR)


def replace_ht_length(octets):
    return np.r_[HT_REQUEST[:4], octets << 8, np.zeros(((octets - 1) % 2**16) // 4 + 1, int)]


@pytest.mark.parametrize(
    ("request_", "flag"),
    [
        *((HT_REQUEST[:words], "length") for words in (4, 5, 6)),
        (np.pad(HT_REQUEST, (0, 20_000)), "length"),
        (HT_REQUEST | np.uint32(8) * (np.arange(len(HT_REQUEST)) == 4), "header"),
        (np.r_[HT_REQUEST[0] ^ np.uint32(0x1000), HT_REQUEST[1:]], "header"),
        *((replace_ht_length(octets), "header") for octets in (0, MAX_HT_PSDU_OCTETS + 1, 65535)),
        *((VALID_REQUEST[:words], "length") for words in (1, 4, 6)),
        (np.pad(VALID_REQUEST, (0, 1)), "length"),
        (np.pad(VALID_REQUEST, (0, 4096)), "length"),
        (np.r_[VALID_REQUEST[0] & ~np.uint32(0x8000), VALID_REQUEST[1:]], "header"),
        (np.r_[VALID_REQUEST[0] & ~np.uint32(0x7F0000), VALID_REQUEST[1:]], "header"),
        (
            np.r_[VALID_REQUEST[0] & ~np.uint32(0xFFF), VALID_REQUEST[1:4], np.zeros(1024, int)],
            "header",
        ),
    ],
)
def test_invalid_request_is_flagged_and_next_request_is_sent(request_, flag):
    with VerilatorDevice(CORE) as core:
        core.send([request_, VALID_REQUEST])
        (burst,) = core.receive().split_packets()
        assert (core.errors(), core.read("refused")) == ((flag,), 1)
    np.testing.assert_array_equal(from_sc16(burst), transmit(bytes(range(9)), 24))


@pytest.mark.parametrize("request_", [pack_request(bytes(100), 54), HT_REQUEST])
def test_reset_during_burst_clears_state(request_):
    with VerilatorDevice(CORE) as core:
        for cycles in range(3, 1500, 61):
            core.send([request_])
            core.run(cycles)
            core.reset()
            (burst,) = core.exchange([VALID_REQUEST])
            np.testing.assert_array_equal(from_sc16(burst), transmit(bytes(range(9)), 24))


def test_zero_padding_surrounds_each_burst_under_stalls():
    paddings = [(0, 0), (30, 60), (1, 0), (0, 1), (255, 255)]
    device = VerilatorDevice(CORE)
    device.shake(1)
    device.send(
        [
            pack_request(b"hello", 54, leading_zeros=lead, trailing_zeros=trail)
            for lead, trail in paddings
        ]
    )
    bursts = device.receive(len(paddings)).split_packets()
    assert compute_error_db(from_sc16(bursts[0]), wifi.transmit(b"hello", 54)) < -60
    for burst, padding in zip(bursts, paddings, strict=True):
        np.testing.assert_array_equal(burst, np.pad(bursts[0], padding))
