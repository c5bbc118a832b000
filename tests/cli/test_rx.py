# SPDX-License-Identifier: GPL-3.0-or-later
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sigmf
import soundfile
from scipy.signal import resample_poly

from agilephy import wifi
from agilephy.recordings import open_recordings
from agilephy.wifi import mac
from support.tshark import read_pcap_fields
from support.wifi_signals import make_frame_sequence, make_noise

SAMPLES, PSDUS, STARTS = make_frame_sequence(wifi.RATES_MBPS)
SAMPLES = SAMPLES + make_noise(len(SAMPLES), 35)
CI16 = np.rint(SAMPLES.view(np.float32) * 32768).astype("<i2")


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def parse_psdus(result):
    return [bytes.fromhex(frame["psdu"]) for frame in parse_json_lines(result)]


@pytest.mark.parametrize(
    "name", ["a.cf32", "a.sc16", "a.ci8", "a.cu8", "a.WAV", "a.sigmf-meta", "a.sigmf-data"]
)
def test_tx_and_rx_round_trip(cli, tmp_path, name):
    sent = np.random.default_rng(0).bytes(10_000)
    (tmp_path / "in").write_bytes(sent)
    assert json.loads(cli("tx", "in", name, "--rate", 48, "--json").stdout)["frames"] == 7
    received = parse_psdus(cli("rx", name, "--json"))
    assert b"".join(mac.parse_data_frame(psdu).payload for psdu in received) == sent


def test_json_matches_library_frames(cli):
    lines = parse_json_lines(cli("rx", "-", "--json", stdin=SAMPLES.tobytes()))
    for line, frame in zip(lines, wifi.receive(SAMPLES), strict=True):
        assert np.array(line.pop("csi")) @ [1, 1j] == pytest.approx(frame.csi)
        assert line.pop("psdu") == frame.psdu.hex()
        assert [line.pop(key) for key in ("type", "frequency_hz", "ssid")] == ["data", None, None]
        addresses = [line.pop(key).replace(":", "") for key in ("receiver", "transmitter", "bssid")]
        assert "".join(addresses) == frame.psdu[4:22].hex()
        assert line == {name: getattr(frame, name) for name in line}
        assert len(line) == 13


def test_format_of_real_capture_is_detected(cli, data, tmp_path):
    (capture,) = (data / "wifi/captures").glob("dot11a_48mbps*")
    result = cli("rx", capture, "--pcap", "out.pcap", "--frequency", 5.18e9)
    assert "ci16" in result.stderr
    rows = read_pcap_fields(
        tmp_path / "out.pcap", "wlan.fcs.status", "wlan_radio.channel", "_ws.malformed"
    )
    assert rows == [["1", "36", ""]] * 17


def test_sigmf_rate_time_and_frequency_reach_the_pcap(cli, tmp_path):
    resample_poly(SAMPLES, 5, 4).astype(">c8").tofile(tmp_path / "a.sigmf-data")
    metadata = sigmf.SigMFFile(
        data_file=tmp_path / "a.sigmf-data",
        global_info={"core:datatype": "cf32_be", "core:sample_rate": 25e6},
    )
    metadata.add_capture(0, {"core:frequency": 2.437e9, "core:datetime": "2001-09-09T01:46:40Z"})
    metadata.archive(tmp_path / "packed.sigmf")
    result = cli("rx", "packed.sigmf", "--json", "--pcap", "out.pcap")
    assert parse_psdus(result) == PSDUS
    assert [f["start_sample"] for f in parse_json_lines(result)] == [
        round(1.25 * s) for s in STARTS
    ]
    fields = (
        "frame.time_epoch",
        "radiotap.datarate",
        "wlan_radio.channel",
        "llc.type",
        "_ws.expert",
    )
    for row, start, rate in zip(
        read_pcap_fields(tmp_path / "out.pcap", *fields), STARTS, wifi.RATES_MBPS, strict=True
    ):
        assert int(row[0].replace(".", "")) == pytest.approx(10**18 + 50 * start, abs=25, rel=0)
        assert row[1:] == [str(rate), "6", "0x88b5", ""]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_U8", "PCM_32", "FLOAT"])
def test_bandwidth_defaults_to_wav_sample_rate(cli, tmp_path, subtype):
    soundfile.write(
        tmp_path / "a.wav", SAMPLES.view(np.float32).reshape(-1, 2), 10_000_000, subtype
    )
    result = cli("rx", "a.wav", "--json")
    assert [(f["rate_mbps"], f["start_sample"]) for f in parse_json_lines(result)] == [
        (rate / 2, start) for rate, start in zip(wifi.RATES_MBPS, STARTS, strict=True)
    ]


def test_nan_does_not_propagate_through_resampler(cli):
    samples = resample_poly(SAMPLES, 2, 1).astype(np.complex64)
    samples[2 * STARTS[3] - 50] = np.nan
    assert (
        parse_psdus(cli("rx", "-", "--sample-rate", 40e6, "--json", stdin=samples.tobytes()))
        == PSDUS
    )


def test_swapped_iq_is_reported_and_corrected(cli):
    swapped = CI16.reshape(-1, 2)[:, ::-1].tobytes()
    assert "--swap-iq" in cli("rx", "-", "--format", "ci16", stdin=swapped).stderr
    assert (
        parse_psdus(cli("rx", "-", "--format", "CI16", "--swap-iq", "--json", stdin=swapped))
        == PSDUS
    )


def test_truncated_file_is_decoded_with_a_warning(cli, tmp_path):
    (tmp_path / "a.cf32").write_bytes(SAMPLES.tobytes()[:-3])
    soundfile.write(tmp_path / "a.wav", CI16.reshape(-1, 2), 20_000_000)
    os.truncate(tmp_path / "a.wav", CI16.nbytes)
    for name in ("a.cf32", "a.wav"):
        result = cli("rx", name, "--json")
        assert parse_psdus(result)[:7] == PSDUS[:7]
        assert "is truncated" in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.cf32", b"", [], "is empty"),
        ("a.cf32", CI16.tobytes(), [], "--format ci16"),
        ("a.ci16", SAMPLES.tobytes(), [], "--format cf32"),
        ("a.ci8", CI16.tobytes(), [], "--format ci16"),
        ("a.cf32", resample_poly(SAMPLES, 5, 4).astype("c8").tobytes(), [], "--sample-rate 25e6"),
        ("a.cf32", SAMPLES.tobytes(), ["--sample-rate", 40e6], "--sample-rate 20e6"),
        ("a.cf32", SAMPLES.tobytes(), ["--sample-rate", 20], "in Hz"),
        ("a.cf32", SAMPLES.tobytes(), ["--format", "mp3"], "must be one of"),
        ("a.cf32", SAMPLES.tobytes(), ["--pcap", "a.cf32"], "also an input"),
        ("a.cf32", SAMPLES.tobytes(), ["--frequency", 2412], "must be in Hz"),
        ("a.dat", np.random.default_rng(0).bytes(9999), [], "give its format"),
        ("a.wav", b"RIFF", [], "not a readable WAV"),
        ("a.sigmf-meta", b"{", [], "not a readable SigMF"),
        ("a.sigmf-meta", b'{"global": {"core:datatype": "ci8"}}', [], "no a.sigmf-data"),
        ("a.sigmf-data", SAMPLES.tobytes(), [], "no .sigmf-meta"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_is_rejected_and_files_are_unchanged(
    cli, tmp_path, name, content, options, cause
):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "old.pcap").write_bytes(b"previous")
    assert cause in cli("rx", name, "--pcap", "old.pcap", *options, status=2).stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        name: content,
        "old.pcap": b"previous",
    }


@pytest.mark.slow
def test_only_a_pipe_skips_retries_by_default(cli, tmp_path):
    samples = np.tile(make_frame_sequence([54] * 10, 1000, 16)[0], 70)
    clipped = (samples + make_noise(len(samples), 35)).view(np.float32).clip(-0.13, 0.13)
    clipped.tofile(tmp_path / "a.cf32")

    def count_frames(name, *options):
        stdin = clipped.tobytes() if name == "-" else b""
        return len(cli("rx", name, *options, stdin=stdin).stdout.splitlines()) - 1

    offline_count = len(wifi.receive(clipped.view(np.complex64)))
    assert count_frames("a.cf32") == count_frames("-", "--no-real-time") == offline_count
    assert count_frames("-") == count_frames("a.cf32", "--real-time") < 0.95 * offline_count


def test_redirected_standard_input_is_a_file_from_its_position(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(bytes(5) + SAMPLES.tobytes())
    with (tmp_path / "a").open() as stdin:
        stdin.seek(5)
        monkeypatch.setattr(sys, "stdin", stdin)
        with open_recordings(Path("-"), "cf32") as (recording,):
            assert not recording.is_live
            assert next(recording.read_chunks()).tobytes() == SAMPLES.tobytes()


def test_sample_rate_is_suggested_for_a_late_weak_frame(cli, tmp_path):
    frame = resample_poly(wifi.transmit(PSDUS[0], 6), 5, 2)
    samples = np.pad(frame, (300_000, 1000))
    (samples + make_noise(len(samples), 0)).astype("c8").tofile(tmp_path / "a.cf32")
    assert "--sample-rate 50e6" in cli("rx", "a.cf32", status=2).stderr


def test_verilator_target_matches_host(cli, tmp_path):
    (tmp_path / "in").write_bytes(PSDUS[0])
    cli("tx", "in", "a.ci16", "--psdu", "--rate", 36, "--target", "verilator")
    assert parse_psdus(cli("rx", "a.ci16", "--json", "--target", "verilator")) == PSDUS[:1]


def write_sigmf(path, samples, captures=(), datatype="cf32_le", sample_rate_hz=20e6):
    samples.tofile(path.with_suffix(".sigmf-data"))
    fields = {"core:datatype": datatype, "core:sample_rate": sample_rate_hz}
    path.write_text(json.dumps({"global": fields, "captures": captures}))


@pytest.mark.parametrize(
    ("datatype", "true_type", "oversampling", "is_swapped", "expected_options"),
    [
        ("cf64_le", "<f4", 1, False, "--format cf32"),
        ("cf32_le", "<f4", 2, False, "--bandwidth 10"),
        ("cf32_le", "<f4", 4, False, "--bandwidth 5"),
        ("cf32_le", "<i2", 2.5, False, "--format ci16 --sample-rate 50e6"),
        ("ci8", "<i2", 2, True, "--format ci16 --bandwidth 10 --swap-iq"),
    ],
)
def test_suggested_options_decode_the_recording(
    cli, tmp_path, datatype, true_type, oversampling, is_swapped, expected_options
):
    samples = resample_poly(SAMPLES, round(2 * oversampling), 2).astype(np.complex64)
    pairs = samples.view(np.float32).reshape(-1, 2)[:, :: -1 if is_swapped else 1]
    stored = (pairs * (32768 if true_type == "<i2" else 1)).astype(true_type)
    write_sigmf(tmp_path / "a.sigmf-meta", stored, datatype=datatype)
    options = cli("rx", "a.sigmf-meta", status=2).stderr.split("decodes with ")[-1].strip()
    assert options == expected_options
    assert parse_psdus(cli("rx", "a.sigmf-meta", "--json", *options.split())) == PSDUS


def test_wrong_swap_iq_option_is_reported(cli):
    assert "--no-swap-iq" in cli("rx", "-", "--swap-iq", stdin=SAMPLES.tobytes()).stderr


def test_format_is_detected_at_the_given_sample_rate(cli):
    stored = (resample_poly(SAMPLES, 2, 1).astype("c8").view("f4") * 32768).astype("<i2")
    result = cli("rx", "-", "--sample-rate", 40e6, "--json", stdin=stored.tobytes())
    assert parse_psdus(result) == PSDUS


def test_format_is_detected_after_leading_zeros(cli):
    zero_samples = 3_000_001
    result = cli("rx", "-", "--json", stdin=bytes(4 * zero_samples) + CI16.tobytes())
    assert [f["start_sample"] - zero_samples for f in parse_json_lines(result)] == list(STARTS)


def test_low_gain_is_not_reported_as_clipping(cli):
    stored = np.rint(SAMPLES.view(np.float32) * 4).astype(np.int8)
    stderr = cli("rx", "-", "--format", "ci8", stdin=stored.tobytes()).stderr
    assert "Raise the receive gain" in stderr
    assert "clipping" not in stderr


def test_pcap_times_include_lost_samples(cli, tmp_path):
    gap_start = int(STARTS[3]) - 20
    captures = [
        {"core:sample_start": 0, "core:datetime": "2001-09-09T01:46:40.123456789Z"},
        {"core:sample_start": gap_start, "core:global_index": gap_start + 20_000_000},
    ]
    write_sigmf(tmp_path / "a.sigmf-meta", SAMPLES.astype("c8"), captures)
    cli("rx", "a.sigmf-meta", "--pcap", "out.pcap")
    rows = read_pcap_fields(tmp_path / "out.pcap", "frame.time_epoch")
    assert [int(time.replace(".", "")) - 10**18 - 123456789 for (time,) in rows] == [
        50 * start + 10**9 * (start > gap_start) for start in map(int, STARTS)
    ]


def test_radiotap_fields_are_aligned_without_a_rate_field(cli, tmp_path):
    options = ("--bandwidth", 5, "--frequency", 5.9e9, "--json", "--pcap", "out.pcap")
    frames = parse_json_lines(cli("rx", "-", *options, stdin=SAMPLES.tobytes()))
    assert 2.25 in [frame["rate_mbps"] for frame in frames]
    fields = ("mactime", "channel.freq", "channel.flags.quarter", "db_antsignal")
    rows = read_pcap_fields(tmp_path / "out.pcap", *(f"radiotap.{name}" for name in fields))
    phy_header_us = 80
    for (tsft, frequency, is_quarter_rate, signal_db), frame in zip(rows, frames, strict=True):
        assert int(tsft) == frame["start_sample"] // 5 + phy_header_us
        assert (frequency, is_quarter_rate in ("1", "True")) == ("5900", True)
        assert int(signal_db) == round(128 + frame["power_dbfs"])


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_interrupt_or_closed_stdout_leaves_a_valid_pcap(tmp_path, signal_number):
    command = [sys.executable, "-m", "agilephy", "rx", "-", "--format", "ci16", "--pcap", "a.pcap"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes) as process:
        process.stdin.write(CI16.tobytes() + bytes(4000))
        for _ in range(1 + len(PSDUS)):
            assert select.select([process.stdout], [], [], 120)[0]
            assert process.stdout.readline()
        if signal_number:
            process.send_signal(signal_number)
            assert process.wait(120) == 128 + signal_number
        else:
            process.stdout.close()
            process.stdin.write(CI16[: 2 * STARTS[1]].tobytes() + bytes(4000))
            assert process.wait(120) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.pcap"]
    frame_count = len(PSDUS) + (signal_number is None)
    assert read_pcap_fields(tmp_path / "a.pcap", "wlan.fcs.status") == [["1"]] * frame_count


@pytest.mark.parametrize(
    "name",
    [
        "shortsize.wav",
        "unclosed.wav",
        "ncd_each4.sigmf-meta",
        "ncd_each4.dat",
        "two_quiet_first.sigmf",
        "filemeta_segments.dat",
        "m5.mat",
        "c64.npy",
        "date_utcoffset.sigmf-meta",
    ],
)
def test_recordings_from_other_programs(cli, data, name):
    frames = parse_json_lines(cli("rx", data.parent / "faults/recordings" / name, "--json"))
    assert [frame["start_sample"] for frame in frames] == [500, 2861, 5222, 7583, 9944]
