# SPDX-License-Identifier: GPL-3.0-or-later
import csv
import json
import random
import signal
import subprocess
import sys

import pytest

from agilephy import air, link
from support.paths import EXAMPLES
from support.waiting import wait_until

SCENARIOS = EXAMPLES / "scenarios"


def read_csv_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("size", [0, 3_000_001])
def test_file_transfer_outlasts_scenario_duration(cli, tmp_path, size):
    sent = random.Random(1).randbytes(size)
    (tmp_path / "in").write_bytes(sent)
    overrides = "--set", "seconds=0.01", "--set", "feedback_loss=0.5"
    completed = cli(
        "link", SCENARIOS / "jammed.toml", "--send", "in", "--save", "out", *overrides, "--json"
    )
    assert (tmp_path / "out").read_bytes() == sent
    assert json.loads(completed.stdout)["failure"] is None


@pytest.mark.parametrize("override", ["channel.snr_db=-9", "event.at_s=0.1"])
def test_link_failure_exits_1_and_preserves_output_file(cli, tmp_path, override):
    (tmp_path / "s.toml").write_text(
        "[[channel]]\nnumber=1\nsnr_db=20\n[[event]]\nat_s=1\nchannel=1\nbusy=1"
    )
    (tmp_path / "in").write_bytes(bytes(2_000_000))
    (tmp_path / "out").write_text("old")
    completed = cli("link", "s.toml", "--send", "in", "--save", "out", "--set", override, status=1)
    assert "no channel work" in completed.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out", "s.toml"]
    assert (tmp_path / "out").read_text() == "old"


def test_compare_ranks_policies_and_writes_outputs(cli, tmp_path):
    files = "--csv", "slots.csv", "--counters", "counters.csv", "--plot", "plot.png"
    completed = cli(
        "link",
        SCENARIOS / "jammed.toml",
        "--compare",
        "--level",
        "frames",
        "--set",
        "seconds=2",
        *files,
        "--json",
    )
    result = json.loads(completed.stdout)
    goodputs_mbps = {name: run["goodput_mbps"] for name, run in result["compare"].items()}
    assert (
        goodputs_mbps["oracle"]
        >= goodputs_mbps["default"]
        > goodputs_mbps["fixed:48"]
        > goodputs_mbps["random"]
    )
    slots = read_csv_rows(tmp_path / "slots.csv")
    assert {row["channel"] for row in slots if row["policy"] == "fixed:48"} == {"48"}
    acked_bytes = sum(int(row["bytes_heard"]) for row in slots if row["policy"] == "default")
    assert acked_bytes == pytest.approx(result["bytes_delivered"], rel=0.02)
    assert len(read_csv_rows(tmp_path / "counters.csv")) == pytest.approx(40, abs=2)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--save", "out"], "--save needs --send"),
        (["--send", "in", "--save", "in"], "also an input"),
        (["--send", "absent"], "absent: No such file"),
        (["--policy", "best"], "best"),
        (["--policy", "fixed:7"], "channel 7 is not one of"),
        (["--rates", "11"], "must be among"),
        (["--set", "snr=3"], "snr: unknown key"),
    ],
)
def test_invalid_arguments_report_cause(cli, tmp_path, arguments, message):
    (tmp_path / "in").write_text("kept")
    assert message in cli("link", *arguments, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_sigint_keeps_log_and_removes_partial_file(tmp_path):
    options = ["--send", "/dev/zero", "--save", "out", "--csv", "slots.csv"]
    command = [sys.executable, "-m", "agilephy", "link", *options]
    with subprocess.Popen(
        command, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".*csv")))
            process.send_signal(signal.SIGINT)
            process.wait(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["slots.csv"]
    assert all(None not in row.values() for row in read_csv_rows(tmp_path / "slots.csv"))


@pytest.mark.parametrize("name", ["fading", "faults", "jammed", "wifi_neighbor", "follower_jammer"])
def test_example_scenarios_deliver_data(name):
    audit = link.Audit()
    result = link.simulate(
        air.load_scenario(SCENARIOS / f"{name}.toml"), None, [audit], level="frames"
    )
    assert result.goodput_mbps > 20
    assert audit.faults == 0


def test_json_reports_each_link_and_neighbor(cli):
    network = "wifi_network=[{channel=48, offered_mbps=6}]"
    arguments = "--level", "frames", "--set", "seconds=0.3", "--set", network
    summary = json.loads(cli("link", SCENARIOS / "four_links.toml", *arguments, "--json").stdout)
    goodputs_mbps = [each["goodput_mbps"] for each in summary["links"]]
    assert (len(goodputs_mbps), summary["goodput_mbps"]) == (4, sum(goodputs_mbps))
    assert summary["jain_index"] == pytest.approx(
        sum(goodputs_mbps) ** 2 / (4 * sum(mbps**2 for mbps in goodputs_mbps))
    )
    assert summary["neighbor_goodput_mbps"] == summary["neighbors"][0]["goodput_mbps"] > 1
