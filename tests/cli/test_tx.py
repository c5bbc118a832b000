import json
import re

import pytest


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.ci16", "--gain", 20], "would clip"),
        (["a.ci8", "--gain", 0.001], "gain must be at least"),
        (["a.cf32", "--gain", 0], "gain must be at least"),
        (["a.cf32", "--rate", "inf"], "must be one of"),
        (["a.npy"], "cannot write a .npy"),
        (["in"], "also an input"),
    ],
)
def test_invalid_arguments_write_nothing(cli, tmp_path, arguments, cause):
    (tmp_path / "in").write_bytes(b"data")
    assert cause in cli("tx", "in", *arguments, status=2).stderr
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("in", b"data")]


@pytest.mark.parametrize("rate_mbps", [6, 54])
def test_lowest_accepted_gain_decodes(cli, tmp_path, rate_mbps):
    (tmp_path / "in").write_bytes(bytes(range(256)) * 100)
    arguments = ("tx", "in", "a.ci8", "--rate", rate_mbps, "--json", "--gain")
    min_gain = re.search(r"at least (\S+)", cli(*arguments, 1e-4, status=2).stderr)[1]
    frame_count = json.loads(cli(*arguments, min_gain).stdout)["frames"]
    assert len(cli("rx", "a.ci8", "--json").stdout.splitlines()) == frame_count


def test_text_is_not_mixed_into_binary_output_on_dev_stdout(cli, tmp_path):
    (tmp_path / "in").write_bytes(b"data")
    cli("tx", "in", "a.cf32")
    for command in (("tx", "in"), ("rx", "a.cf32", "--pcap")):
        assert cli(*command, "/dev/stdout").stdout == cli(*command, "-").stdout


@pytest.mark.parametrize("name", ["a.wav", "a.cf32"])
def test_full_disk_is_reported_in_one_line(cli, tmp_path, name):
    (tmp_path / "in").write_bytes(bytes(10_000))
    (tmp_path / name).symlink_to("/dev/full")
    (line,) = cli("tx", "in", name, status=2).stderr.splitlines()
    assert "No space left" in line
