# SPDX-License-Identifier: GPL-3.0-or-later
"""``rx`` and ``tx`` with HT, VHT and HE, wide channels and two antennas."""

import json

import numpy as np
import pytest
import sigmf
from scipy.io import savemat
from scipy.signal import resample_poly

from agilephy import wifi
from agilephy.wifi import TxVector, mac
from support.tshark import read_pcap_fields

MPDUS = [mac.build_qos_data_frame(bytes([index]) * 300, index) for index in range(3)]


def transmit(tx_vector, mpdus=MPDUS):
    return wifi.transmit_ppdu(mpdus, tx_vector, pad_before_us=10, pad_after_us=10)


def receive(cli, *arguments, **options):
    return list(map(json.loads, cli("rx", *arguments, "--json", **options).stdout.splitlines()))


def get_psdus(lines):
    return [bytes.fromhex(line["psdu"]) for line in lines]


def oversample(samples, up, down=1, offset_turns=0.0):
    samples = resample_poly(
        samples,
        up,
        down,
        axis=-1,
        window=np.sinc(np.arange(-200 * up, 200 * up + 1) / up) * np.kaiser(400 * up + 1, 8) / up,
    )
    return (samples * np.exp(2j * np.pi * offset_turns * np.arange(samples.shape[-1]))).astype("c8")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--phy ht --mcs 5 --coding bcc", ("ht", 5, "bcc", 800, 1, 20)),
        ("--phy ht --mcs 12 --bandwidth 40 --format ci16", ("ht", 12, "ldpc", 800, 2, 40)),
        ("--phy vht", ("vht", 0, "ldpc", 800, 1, 20)),
        (
            "--bandwidth 80 --mcs 9 --guard-interval-ns 400 --spatial-streams 2",
            ("vht", 9, "ldpc", 400, 2, 80),
        ),
    ],
)
def test_tx_and_rx_round_trip(cli, tmp_path, options, expected):
    sent = np.random.default_rng(0).bytes(110_000)
    (tmp_path / "in").write_bytes(sent)
    assert (
        json.loads(cli("tx", "in", "a.sigmf-meta", "--json", *options.split()).stdout)["frames"]
        == 74
    )
    assert sigmf.fromfile(tmp_path / "a.sigmf-meta").read_samples().shape[1:] == (2,) * (
        expected[4] - 1
    )
    lines = receive(cli, "a.sigmf-meta")
    assert b"".join(mac.parse_data_frame(psdu).payload for psdu in get_psdus(lines)) == sent
    keys = ("format", "mcs", "coding", "guard_interval_ns", "spatial_streams", "bandwidth_mhz")
    assert {tuple(line[key] for key in keys) for line in lines} == {expected}
    assert len({line["start_sample"] for line in lines}) < 40


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--spatial-streams 2", "only SigMF holds 2 channels"),
        ("--phy he", "non-ht, ht or vht"),
        ("--phy non-ht --mcs 3", "--mcs 3 needs --phy"),
        ("--phy ht --rate 54", "give --mcs"),
        ("--mcs 9", "0 to 8"),
        ("--mcs 0 --payload-bytes 9000", "5484 us"),
        ("--payload-bytes 4060", "1 to 4059"),
        ("--phy vht --target verilator", "only non-ht, and ht MCS 0 to 7 with bcc"),
    ],
)
def test_invalid_tx_options_write_nothing(cli, tmp_path, options, cause):
    (tmp_path / "in").write_bytes(bytes(10_000))
    assert cause in cli("tx", "in", "a.cf32", *options.split(), status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("tx_vector", "sample_rate_mhz", "offset_mhz"),
    [
        (TxVector(mcs=8), 40, 0),
        (TxVector(mcs=8), 80, 0),
        (TxVector(mcs=8), 80, -30),
        (TxVector("ht", 7), 40, 10),
        (TxVector("ht", 15, 40), 80, 0),
        (TxVector("vht", 9, 40), 50, 0),
        (TxVector("vht", 9, 80), 100, 0),
    ],
)
def test_bandwidth_is_selected_by_the_frames(cli, tmp_path, tx_vector, sample_rate_mhz, offset_mhz):
    ratio = np.array([sample_rate_mhz, tx_vector.bandwidth_mhz])
    samples = oversample(
        transmit(tx_vector), *ratio // np.gcd(*ratio), offset_mhz / sample_rate_mhz
    )
    np.save(tmp_path / "a.npy", samples)
    lines = receive(cli, "a.npy", "--sample-rate", sample_rate_mhz * 1e6)
    assert get_psdus(lines) == MPDUS
    assert lines[0]["offset_hz"] == offset_mhz * 1e6
    assert lines[0]["start_sample"] == pytest.approx(10 * sample_rate_mhz, abs=sample_rate_mhz / 4)


def test_raw_wide_recording_gets_options_that_decode_it(cli, tmp_path):
    transmit(TxVector(bandwidth_mhz=80)).tofile(tmp_path / "a.cf32")
    options = cli("rx", "a.cf32", status=2).stderr.split("decodes with ")[-1].split()
    assert get_psdus(receive(cli, "a.cf32", *options)) == MPDUS


def test_antennas_are_rows_or_columns_of_an_array(cli, tmp_path):
    samples = transmit(TxVector(spatial_streams=2))
    np.save(tmp_path / "columns.npy", samples.T.copy())
    np.save(tmp_path / "transposed.npy", samples.T)
    savemat(tmp_path / "a.mat", {"rx": samples.T})
    three_antennas = np.pad([*samples, samples[0]], ((0, 0), (40_000, 0)))
    np.save(tmp_path / "three.npy", three_antennas)
    for path in tmp_path.iterdir():
        assert get_psdus(receive(cli, path)) == MPDUS


def test_undecoded_ppdu_is_counted_and_reported_on_request(cli, tmp_path):
    samples = transmit(TxVector(mcs=4, spatial_streams=2)).sum(axis=0).tobytes()
    result = cli("rx", "-", stdin=samples)
    assert (result.stdout, "not decoded: too_many_streams 1" in result.stderr) == ("", True)
    (line,) = receive(cli, "-", "--undecoded", "--pcap", "a.pcap", stdin=samples)
    assert (line["undecoded_reason"], line["mcs"], line["spatial_streams"]) == (
        "too_many_streams",
        4,
        2,
    )
    assert line["time_ns"] == pytest.approx(10_000, abs=250)
    assert np.shape(line["data_csi"]) == (1, 2, 56, 2)
    assert read_pcap_fields(tmp_path / "a.pcap", "frame.number") == []
    row = cli("rx", "-", "--undecoded", stdin=samples).stdout.splitlines()[1]
    assert row.split()[8:12] == ["too_many_streams", "-", "-", "vht"]


def read_radiotap(cli, tmp_path, source, fields, *options):
    cli("rx", source, "--pcap", "a.pcap", "--frequency", 5.21e9, *options)
    rows = read_pcap_fields(
        tmp_path / "a.pcap", "wlan.fcs.status", "_ws.malformed", *fields.split()
    )
    assert {tuple(row[:2]) for row in rows} == {("1", "")}
    names = {"True": "1", "False": "0", "": "nan"}
    values = [[names.get(value, value) for value in row[2:]] for row in rows]
    return np.array([[int(v, 16) if "x" in v else float(v) for v in row] for row in values])


def test_tshark_reads_ht_and_ampdu_fields(cli, tmp_path):
    first, second = TxVector("ht", 13, 40, "ldpc", 400), TxVector("ht", 8, 40, "bcc")
    np.save(
        tmp_path / "a.npy",
        np.hstack([transmit(first), transmit(second, MPDUS[:1]), transmit(second, MPDUS[:2])]),
    )
    fields = "radiotap.mcs.index radiotap.mcs.bw radiotap.mcs.fec"
    fields += " wlan_radio.data_rate radiotap.ampdu.reference"
    rows = read_radiotap(cli, tmp_path, "a.npy", fields, "--bandwidth", 40)
    expected = [[13, 1, 1, 240, 1]] * 3 + [[8, 1, 0, 27, np.nan]] + [[8, 1, 0, 27, 3]] * 2
    np.testing.assert_allclose(rows, expected)


def test_tshark_reads_vht_fields_and_subchannel_frequency(cli, tmp_path):
    wide, narrow = TxVector("vht", 9, 80, "ldpc", 400), TxVector("vht", 3, 20, "bcc", group_id=0)
    samples = [transmit(wide, MPDUS[:2]), oversample(transmit(narrow, MPDUS[:1]), 4, 1, -30 / 80)]
    np.save(tmp_path / "a.npy", np.hstack(samples))
    fields = " ".join(
        f"radiotap.vht.{name}" for name in ("bw", "mcs.0", "nss.0", "coding.0", "gid")
    )
    fields += " wlan_radio.data_rate radiotap.channel.freq radiotap.ampdu.flags.eof"
    rows = read_radiotap(cli, tmp_path, "a.npy", fields, "--bandwidth", 80)
    expected = [[4, 9, 1, 1, 63, 433.3, 5210, 0]] * 2 + [[0, 3, 1, 0, 0, 26, 5180, 1]]
    np.testing.assert_allclose(rows, expected, atol=0.1)


def test_tshark_reads_he_fields(cli, data, tmp_path):
    source = next((data / "wifi/libcrafter").glob("he-dcm-iq-mcs4-ldpc-ltf2-gi1600-pad[123].cs8"))
    names = "data_1.ppdu_format data_3.data_mcs data_3.data_dcm data_3.coding data_3.stbc"
    names += " data_5.gi data_5.ltf_symbol_size data_6.nsts"
    fields = " ".join(f"radiotap.he.{name}" for name in names.split())
    assert read_radiotap(cli, tmp_path, source, fields).tolist() == [[0, 4, 1, 1, 0, 1, 2, 1]] * 2


def test_he_decodes_after_resampling(cli, data):
    source = next((data / "wifi/libcrafter").glob("he-ampdu-iq-mcs9-*-multi.cs8"))
    samples = np.pad(np.fromfile(source, np.int8).astype("f4").view("c8") / 128, 500)
    expected = [frame.psdu for frame in wifi.receive(samples)]
    assert len(expected) == 2
    stored = oversample(samples, 5, 4).tobytes()
    assert get_psdus(receive(cli, "-", "--sample-rate", 25e6, stdin=stored)) == expected
