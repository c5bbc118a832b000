# SPDX-License-Identifier: GPL-3.0-or-later
import json
import shutil

import numpy as np
import pytest


def test_recorded_table_is_replayed(cli, tmp_path):
    rewards = np.random.default_rng(0).random((300, 2)) * [0.5, 1]
    np.savetxt(tmp_path / "t.csv", rewards, delimiter=",", header="=a,$b$", comments="")
    policies = ("--policy", "fixed,arm=0,oracle", "--policy", "default")
    process = cli("bandit", "t.csv", *policies, "--json", "--csv", "runs.csv", "--plot", "p.svg")
    [report] = json.loads(process.stdout)["problems"]
    fixed, oracle, default = report["policies"]
    assert fixed["mean_reward"] == pytest.approx(rewards[:, 0].mean())
    assert oracle["mean_reward"] == pytest.approx(rewards.max(1).mean())
    assert default["pulls"][1] > 250
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 1 + 3 * 60
    assert "<svg" in (tmp_path / "p.svg").read_text()


@pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")
def test_verilator_target_reports_default_and_rejects_thompson(cli):
    assert (
        "default (cusum-ucb-v)"
        in cli("bandit", "demo", "--slots", 100, "--target", "verilator").stdout
    )
    process = cli("bandit", "--policy", "thompson", "--target", "verilator", status=2)
    assert "cannot run thompson" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("mu9", "neither a file nor"),
        ("--means 0.5,nan", "from 0 to 1"),
        ("--runs 0", "runs must"),
        ("--policy thompson --word-length 11", "no parameter"),
        ("--csv nowhere/runs.csv", "nowhere"),
    ],
)
def test_invalid_options_are_rejected(cli, arguments, cause):
    assert cause in cli("bandit", *arguments.split(), status=2).stderr
