# SPDX-License-Identifier: GPL-3.0-or-later
"""``rx`` on wide recordings, and its rows, summary, CSI file and plot."""

import json
import select
import signal
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest

from agilephy import wifi
from agilephy.recordings import Recording
from agilephy.wifi.beacon import build_beacon
from agilephy.wifi.files.segments import SEGMENT_SAMPLES
from agilephy.wifi.mac import append_fcs
from agilephy.wifi.sniffer import summary
from agilephy.wifi.sniffer.csi_file import BATCH_FRAMES, CsiWriter
from agilephy.wifi.standard import compute_airtime_s
from support.tshark import read_pcap_fields
from support.wifi_signals import make_psdu
from support.wifi_wideband import Burst, render_bursts

HOME, GUEST, PHONE = "02:00:00:00:00:01", "02:00:00:00:00:02", "04:00:00:00:00:03"
UNSAFE_SSID, ESCAPED_SSID = "$\\x{$[red]\x1b[2J\u202e网", r"$\\x{$[red]\x1b[2J\u202e网"


def pack_addresses(*addresses):
    return bytes.fromhex("".join(addresses).replace(":", ""))


UPLINK = append_fcs(b"\x88\x01\0\0" + pack_addresses(HOME, PHONE, HOME) + bytes(300))
BURSTS = [
    Burst(20, -25, [build_beacon("home", 1, pack_addresses(HOME))], 6),
    Burst(60, 25, [build_beacon(UNSAFE_SSID, 11, pack_addresses(GUEST))], 6, -10),
    Burst(300, -25, [UPLINK, UPLINK], wifi.TxVector("ht", 4), -5),
    Burst(600, -25, [append_fcs(b"\xd4\0\0\0" + pack_addresses(PHONE))], 24),
]
SAMPLES = render_bursts(BURSTS, 80, 1000)


@pytest.fixture
def recording(tmp_path):
    SAMPLES.tofile(tmp_path / "a.sigmf-data")
    metadata = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 80e6},
        "captures": [{"core:frequency": 2437e6, "core:datetime": "2001-09-09T01:46:40Z"}],
    }
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(metadata))
    return "a.sigmf-meta"


def parse_lines(result):
    return list(map(json.loads, result.stdout.splitlines()))


def test_off_centre_recording_decodes_by_default(cli, data):
    lines = parse_lines(cli("rx", data.parent / "faults/recordings/off5.sigmf-meta", "--json"))
    assert [(line["frequency_hz"], line["offset_hz"]) for line in lines] == [(2437e6, 5e6)] * 5


def test_rows_and_pcap_have_each_frames_frequency(cli, recording, tmp_path):
    rows = cli("rx", recording, "--pcap", "a.pcap").stdout.splitlines()[1:]
    assert [row.split()[7:11] for row in rows] == [
        ["2412", "beacon", HOME, "ff:ff:ff:ff:ff:ff"],
        ["2462", "beacon", GUEST, "ff:ff:ff:ff:ff:ff"],
        *[["2412", "qos-data", PHONE, HOME]] * 2,
        ["2412", "ack", "-", PHONE],
    ]
    assert rows[1].endswith(f'SSID "{ESCAPED_SSID}"')
    channels = read_pcap_fields(tmp_path / "a.pcap", "wlan_radio.channel")
    assert channels == [["1"], ["11"], ["1"], ["1"], ["1"]]


def test_offset_selects_one_channel_of_a_pipe_in_a_detected_format(cli):
    stored = np.rint(SAMPLES.view("f4") * 20000).astype("<i2").tobytes()
    options = ("rx", "-", "--sample-rate", 80e6, "--offset-hz")
    (line,) = parse_lines(cli(*options, 25e6, "--json", stdin=stored))
    assert (line["offset_hz"], line["frequency_hz"], line["ssid"]) == (25e6, None, ESCAPED_SSID)
    assert "relative to" in cli(*options, 2462e6, stdin=stored, status=2).stderr


@pytest.mark.parametrize(
    ("options", "expected"), [((), "--offset-hz 1500000"), (("--offset-hz", -1e6), "--offset-hz")]
)
def test_offset_is_suggested_at_the_channels_own_rate(cli, options, expected):
    stored = render_bursts([BURSTS[0]._replace(offset_mhz=1.5)], 20, 300).tobytes()
    suggestion = cli("rx", "-", *options, stdin=stored).stderr.split("decodes with ")[-1]
    assert suggestion.startswith(expected)
    assert len(parse_lines(cli("rx", "-", "--json", *suggestion.split(), stdin=stored))) == 1


def test_summary_has_airtime_and_levels(cli, recording):
    (report,) = parse_lines(cli("rx", recording, "--summary", "--json"))
    home, guest = report["networks"]
    stations = {station["address"]: station for station in report["stations"]}
    airtimes_s = [compute_airtime_s(len(burst.mpdus[0]), 6) for burst in BURSTS[:2]]
    airtimes_s += [len(wifi.transmit_ppdu(BURSTS[2].mpdus, BURSTS[2].mode)) / 20e6, 28e-6]
    assert (home["ssid"], home["frequency_hz"], home["frames"]) == ("home", 2412e6, 4)
    assert (guest["ssid"], guest["stations"], home["stations"]) == (ESCAPED_SSID, 0, 1)
    assert home["airtime_s"] == pytest.approx(sum(airtimes_s) - airtimes_s[1])
    assert guest["airtime_fraction"] == pytest.approx(airtimes_s[1] / 1e-3)
    assert (stations[PHONE]["bssid"], stations[PHONE]["frames"]) == (HOME, 2)
    assert stations[PHONE]["airtime_s"] == pytest.approx(airtimes_s[2])
    levels_dbfs = [row["power_dbfs"] for row in (home, guest, stations[PHONE])]
    assert levels_dbfs == pytest.approx([-19, -29, -24], abs=0.5)
    assert ESCAPED_SSID in cli("rx", recording, "--summary").stdout


def test_summary_evicts_the_oldest_stations(monkeypatch):
    monkeypatch.setattr(summary, "MAX_ENTRIES", 5)
    (frame,) = wifi.receive(wifi.transmit(make_psdu(100), 6))
    totals = summary.TrafficSummary()
    for index in range(20):
        frame.psdu = wifi.mac.data_frame(b"", 0, source=bytes((2, 0, 0, 0, 0, index)))
        totals.add_frames([frame], Recording("a", None, None))
    report = totals.describe(1.0)
    assert [int(row["address"][-2:], 16) for row in report["stations"]] == list(range(15, 20))
    assert (report["evicted"], report["networks"][0]["frames"]) == (15, 20)


def test_csi_file_loads_without_pickle(cli, recording, tmp_path):
    lines = parse_lines(cli("rx", recording, "--csi", "csi.npz", "--json"))
    with np.load(tmp_path / "csi.npz", allow_pickle=False) as archive:
        arrays = dict(archive)
    assert arrays["time_s"] == pytest.approx([20e-6, 60e-6, 300e-6, 300e-6, 600e-6], abs=1e-7)
    assert arrays["time_ns"][0] == 10**18 + 20_000
    assert arrays["transmitter"].tolist() == [HOME, GUEST, PHONE, PHONE, ""]
    assert arrays["channel"].tolist() == [1, 11, 1, 1, 1]
    assert arrays["subcarriers"].tolist() == list(wifi.SUBCARRIERS)
    assert arrays["csi"] == pytest.approx(np.array([line["csi"] for line in lines]) @ [1, 1j])
    start, shape = arrays["data_csi_start"][2], arrays["data_csi_shape"][2]
    assert shape.tolist() == [1, 1, 56]
    gains = arrays["data_csi"][start : start + shape.prod()]
    assert np.abs(gains) == pytest.approx(10 ** (-5 / 20), abs=0.06)


def test_interrupted_batch_leaves_csi_arrays_of_one_length(tmp_path):
    frames = wifi.receive(wifi.transmit(make_psdu(100), 6))
    recording = Recording("a", None, None, sample_rate_hz=20e6)
    with CsiWriter(tmp_path) as writer, (tmp_path / "a.npz").open("wb") as file:
        writer.add_frames(frames, recording)
        writer.add_frames(frames * BATCH_FRAMES, recording)
        interrupt = patch.object(recording, "get_time_ns", side_effect=KeyboardInterrupt)
        with interrupt, pytest.raises(KeyboardInterrupt):
            writer.add_frames(frames, recording)
        writer.write_archive(file)
    arrays = np.load(tmp_path / "a.npz")
    assert [len(arrays[name]) for name in ("csi", "transmitter", "time_s")] == [
        1 + BATCH_FRAMES
    ] * 3


def test_raw_csi_is_not_smoothed(cli, recording, tmp_path):
    roughness = []
    for options in ((), ("--raw-csi",)):
        cli("rx", recording, "--csi", "csi.npz", *options)
        roughness.append(np.diff(np.load(tmp_path / "csi.npz")["csi"], 2).std())
    # Noise at 30 dB SNR, averaged over two symbols, in a second difference.
    assert roughness[1] == pytest.approx((6 * 1e-3 * 52 / 64 / 2) ** 0.5, rel=0.2)
    assert roughness[0] < roughness[1] / 3


def test_plot_shows_an_ssid_as_text(cli, recording, tmp_path):
    assert "Warning" not in cli("rx", recording, "--plot", "a.svg").stderr
    image = (tmp_path / "a.svg").read_text()
    assert ESCAPED_SSID in image
    assert f"qos-data frame from {PHONE}" in image


def test_outputs_are_written_for_a_recording_without_frames(cli, tmp_path):
    options = ("--format", "ci8", "--csi", "a.npz", "--plot", "a.png", "--summary")
    assert "Networks" in cli("rx", "-", *options, stdin=bytes(200)).stdout
    assert np.load(tmp_path / "a.npz")["csi"].shape == (0, 52)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_threads_and_pipe_print_the_same(cli, tmp_path):
    period = np.rint(render_bursts([Burst(9, 0, [UPLINK], 6)], 20, 503).view("f4") * 100)
    count = SEGMENT_SAMPLES // (len(period) // 2) + 20
    stored = np.tile(period.astype("i1"), count).tobytes()
    (tmp_path / "a.ci8").write_bytes(stored)
    expected = cli("rx", "-", "--format", "ci8", stdin=stored).stdout
    assert expected.count("qos-data") == count
    assert cli("rx", "a.ci8", "--threads", 2).stdout == expected


def test_wide_pipe_is_live_and_an_interrupt_keeps_the_csi(tmp_path):
    command = [sys.executable, "-m", "agilephy", "rx", "-", "--sample-rate", "80e6", "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--csi", "a.npz"], cwd=tmp_path, **pipes) as process:
        process.stdin.write(np.pad(SAMPLES[:20_000], (0, 80 * 10_200 - 20_000)).tobytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 120)[0]
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 128 + signal.SIGINT
    assert np.load(tmp_path / "a.npz")["transmitter"][0] == HOME
