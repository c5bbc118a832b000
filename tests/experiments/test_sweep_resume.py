# SPDX-License-Identifier: GPL-3.0-or-later
"""A resumed sweep gives the results of a new one, and its processes end with it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from agilephy.experiments.sweep.runner import Sweep, run_sweep
from support.waiting import wait_until

TIMEOUT_S = 120
SCENARIO = """seconds = 0.2
channel = [{number = 36, snr_db = 25}, {number = 40, snr_db = 8}]
"""
STATES = "freq_ghz,mag_0_db,phase_0_deg,mag_1_db,phase_1_deg\n5.53,0,0,0,{}\n"
POLICY = """from dataclasses import dataclass
from pathlib import Path

from agilephy import bandit


@dataclass
class Signed(bandit.Rule):
    def scores(self, arms):
        from user_constants import SIGN

        return +SIGN * int(Path("sign.txt").read_text()) * arms.means
"""
FORMAT_V1_FILE = """\
policy,seed,goodput_mbps,packets_delivered,longest_outage_ms,join_ms,failure,point
default,1,34.49999999999999,575,0.8560000000001067,29.546,,v1-02706d92-65af20ebc7f2dcc3
default,2,34.49999999999999,575,0.8560000000001067,29.546,,v1-02706d92-ddb76aab4d08d474
"""


@pytest.fixture
def sweep_link(cli, tmp_path):
    (tmp_path / "s.toml").write_text(SCENARIO)

    def run_link_sweep(*arguments, out="a.csv", scenario="s.toml", status=0):
        options = "--level", "frames", "--jobs", 1, "--json", "--out", out
        return cli("sweep", "link", scenario, *options, *arguments, status=status)

    return run_link_sweep


def make_sweep(values, **fields):
    points = [{"x": value} for value in values]
    return Sweep(points, lambda point: {"y": 2 * point["x"]}, "setup", "y", **fields)


def count_rows(path):
    return len(path.read_text().splitlines()[1:]) if path.exists() else 0


def list_session_processes(session_id):
    pids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session, *_ = path.read_text().rpartition(")")[2].split()
            if int(session) == session_id and state != "Z":
                pids.append(int(path.parent.name))
    return pids


def test_changed_states_file_is_recomputed_and_moved_directory_is_not(sweep_link, tmp_path):
    surface = '[surface]\nname = "4x4"\nsteering = "none"\npeak_db = 3\nstates_file = "states.csv"'
    (tmp_path / "one").mkdir()
    (tmp_path / "one/s.toml").write_text(SCENARIO + surface)
    (tmp_path / "one/states.csv").write_text(STATES.format(180))
    sweep_link("--seeds", 2, scenario="one/s.toml")
    shutil.move(tmp_path / "one", tmp_path / "two")
    assert "1 were there already" in sweep_link(scenario="two/s.toml").stderr
    previous_content = (tmp_path / "a.csv").read_bytes()
    (tmp_path / "two/states.csv").write_text(STATES.format(20))
    assert "2 rows of a.csv are outdated" in sweep_link(scenario="two/s.toml").stderr
    sweep_link(scenario="two/s.toml", out="new.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "new.csv").read_bytes()
    assert (tmp_path / "a.backup-1.csv").read_bytes() == previous_content


def test_change_to_policy_code_or_data_recomputes_only_its_rows(sweep_link, tmp_path):
    (tmp_path / "user_policy.py").write_text(POLICY)
    (tmp_path / "user_constants.py").write_text("SIGN = 1")
    (tmp_path / "sign.txt").write_text("1")
    arguments = "--policy", "ucb,alpha=2,user_policy:Signed"

    def measure_goodput(resumed_count):
        process = sweep_link(*arguments)
        assert f"{resumed_count} were there already" in process.stderr
        goodput = {row["policy"]: row["goodput_mbps"] for row in json.loads(process.stdout)}
        assert list(goodput) == ["ucb,alpha=2", "user_policy:Signed"]
        return goodput["user_policy:Signed"]

    best_goodput = measure_goodput(0)
    assert measure_goodput(2) == best_goodput
    (tmp_path / "user_policy.py").write_text(POLICY.replace("+SIGN", "-1 * SIGN"))
    assert measure_goodput(1) < best_goodput
    (tmp_path / "user_constants.py").write_text("SIGN = -1")
    assert measure_goodput(1) == best_goodput
    (tmp_path / "sign.txt").write_text("-1")
    assert measure_goodput(1) < best_goodput
    assert count_rows(tmp_path / "a.csv") == 2


def test_change_to_rate_controller_recomputes_only_its_rows(sweep_link, tmp_path):
    source = (
        "from agilephy import link\nclass Constant(link.RateController):\n"
        "    def select_rate(self, slot, time_s): return {}"
    )
    goodputs = []
    for resumed_count, rate_mbps in enumerate((6, 18)):
        (tmp_path / "user_rate.py").write_text(source.format(rate_mbps))
        process = sweep_link("--rate-control", "thompson,decay_hz=2,user_rate:Constant")
        assert f"{resumed_count} were there already" in process.stderr
        rows = {row["rate_control"]: row["goodput_mbps"] for row in json.loads(process.stdout)}
        assert list(rows) == ["thompson,decay_hz=2", "user_rate:Constant"]
        goodputs.append(rows["user_rate:Constant"])
    assert goodputs[1] > 2 * goodputs[0]


def test_summary_covers_only_the_requested_points(sweep_link):
    sweep_link("--vary", "channel.busy=0.2,0.4", "--seeds", 3)
    arguments = "--vary", "channel.busy=0.4"
    assert sweep_link(*arguments).stdout == sweep_link(*arguments, out="new.csv").stdout


def test_format_v1_link_file_is_saved_and_recomputed(sweep_link, tmp_path):
    (tmp_path / "a.csv").write_text(FORMAT_V1_FILE)
    assert sweep_link().stdout == sweep_link(out="new.csv").stdout
    assert (tmp_path / "a.backup-1.csv").read_text() == FORMAT_V1_FILE
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "new.csv").read_bytes()


def test_file_of_another_scenario_is_refused(sweep_link, tmp_path):
    sweep_link()
    (tmp_path / "s.toml").write_text(SCENARIO.replace("25", "26"))
    assert "other than this sweep" in sweep_link(status=2).stderr
    assert count_rows(tmp_path / "a.csv") == 1


def test_earlier_revision_is_recomputed_and_later_revision_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    run_sweep(make_sweep([1, 2, 3], revision=1), path, jobs=1)
    assert run_sweep(make_sweep([1], revision=2), path, jobs=1).resumed_count == 0
    assert (count_rows(path), count_rows(tmp_path / "a.backup-1.csv")) == (1, 3)
    with pytest.raises(ValueError, match="later release"):
        run_sweep(make_sweep([1], revision=1), path, jobs=1)


def test_input_that_changes_during_the_sweep_stops_it(tmp_path):
    input_path = tmp_path / "input.txt"
    input_path.write_text("1")
    sweep = replace(
        make_sweep([1], list_inputs=lambda point: [input_path]),
        measure=lambda point: {"y": input_path.write_text("22")},
    )
    with pytest.raises(ValueError, match=r"input\.txt changed"):
        run_sweep(sweep, tmp_path / "a.csv", jobs=1)
    assert not (tmp_path / "a.csv").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_running_sweep_locks_its_file_and_leaves_no_workers(cli, tmp_path, signal_number):
    arguments = "sweep link --level frames --jobs 2 --out a.csv --vary"
    command = [sys.executable, "-m", "agilephy", *arguments.split(), "seconds=0.1,1e5,2e5"]
    process = subprocess.Popen(command, cwd=tmp_path, start_new_session=True)
    try:
        wait_until(lambda: count_rows(tmp_path / "a.csv"), TIMEOUT_S)
        assert len(list_session_processes(process.pid)) >= 3
        assert "locked by another" in cli(*arguments.split(), "seconds=0.1", status=2).stderr
        process.send_signal(signal_number)
        process.wait(TIMEOUT_S)
        wait_until(lambda: not list_session_processes(process.pid), TIMEOUT_S)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert "1 were there already" in cli(*arguments.split(), "seconds=0.1").stderr
