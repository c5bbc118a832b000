# SPDX-License-Identifier: GPL-3.0-or-later
import json
import shlex
import shutil
import sys

import numpy as np
import pytest
from scipy.io import savemat

from agilephy import ris
from agilephy.ris.text_formats import to_hex
from support.ris_channels import compute_rates, make_multipath_channel

NEEDS_VERILATOR = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")


def test_solve_writes_plot_and_sets_board(cli, ris_board, tmp_path):
    options = "--surface", "opensourceris", "--from", "0,0,1", "--board", ris_board.port
    output = json.loads(
        cli("ris", "solve", "--to", "-20,30", *options, "--plot", "a.png", "--json").stdout
    )
    expected = ris.Steerer(ris.make_surface("opensourceris"), ris.Position(0, 0, 1)).steer(-20, 30)
    assert (output["method"], output["pattern"]) == ("exact", expected.tolist())
    assert ris_board.applied_patterns == [output["hex"]]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_solve_with_null(cli):
    output = json.loads(cli("ris", "solve", "--to", "20,10", "--null", "12,10", "--json").stdout)
    assert output["nulls"][0]["gain_db"] < output["gain_db"] - 35


@pytest.mark.parametrize(
    ("target", "method"),
    [("host", "exact"), pytest.param("verilator", "sweep", marks=NEEDS_VERILATOR)],
)
def test_output_names_method_and_target(cli, target, method):
    assert (
        f"{method} on {target}" in cli("ris", "solve", "--to", "20,30", "--target", target).stdout
    )


@pytest.mark.slow
@NEEDS_VERILATOR
def test_cnn_verilator_target_matches_host(cli):
    arguments = "ris", "solve", "--to", "20,30", "--method", "cnn", "--json", "--target"
    host, core = (json.loads(cli(*arguments, target).stdout) for target in ("host", "verilator"))
    assert (core["method"], core["pattern"]) == ("cnn", host["pattern"])


def test_simulated_search_with_lag_has_small_loss_and_writes_plot(cli, tmp_path):
    options = "--surface", "8x8", "--budget", 300, "--lag", 2, "--plot", "search.jpg", "--json"
    output = json.loads(cli("ris", "search", *options).stdout)
    assert (tmp_path / "search.jpg").read_bytes().startswith(b"\xff\xd8")
    assert output["readings"] <= 300
    assert output["loss_db"] < 0.5


def test_solve_channel_files_match_the_library(cli, tmp_path):
    cascade, direct = make_multipath_channel(np.random.default_rng(0), 2, 16, 12, 4)
    states = np.array([1, 0.8j, -1])
    savemat(tmp_path / "a.mat", {"V": cascade, "direct": direct, "states": states, "N0": 0.1})
    options = "--variable", "noise_power=N0", "--objective", "min_rate", "--json"
    output = json.loads(cli("ris", "solve", "--channel", "a.mat", *options).stdout)
    expected = ris.solve_wideband(cascade, states, direct, 0.1, "min_rate")
    assert output["pattern"] == expected.tolist()
    rates = compute_rates(cascade, states[expected, None], direct, 0.1)[:, 0]
    assert output["rates"] == pytest.approx(rates)
    np.save(tmp_path / "cascade.npy", cascade[0].T)
    np.save(tmp_path / "direct.npy", direct[0])
    options = "--direct-channel", "direct.npy", "--surface", "3x4", "--plot", "a.png"
    text = cli("ris", "solve", "--channel", "cascade.npy", *options).stdout
    assert "12 cells, 16 subcarriers" in text
    assert f"0x{to_hex(ris.solve_wideband(cascade[0], direct=direct[0]))}" in text


def test_simulated_search_with_csi_in_multipath(cli):
    options = "--feedback", "csi", "--delay-spread-ns", 50, "--json"
    output = json.loads(cli("ris", "search", *options).stdout)
    assert output["readings"] < 500  # The power's first attempt takes 900.
    assert output["loss_db"] < 0.5


def test_search_on_pure_noise_prints_no_pattern(cli):
    process = cli("ris", "search", "--snr-db", -100, "--budget", 300, "--json", status=1)
    assert "no information" in process.stderr
    assert not process.stdout


def test_bench_search_applies_result_to_board(cli, ris_board):
    meter = shlex.join([sys.executable, "-S", "-c", "print(-60.5)"])
    process = cli(
        "ris", "search", "--board", ris_board.port, "--meter", meter, "--budget", 5, "--json"
    )
    assert ris_board.applied_patterns[5:] == [json.loads(process.stdout)["hex"]]


def test_evaluate_and_codebook_json(cli):
    results = json.loads(cli("ris", "evaluate", "--limit", 20, "--json").stdout)
    assert [result["method"] for result in results] == ["cnn", "greedy", "sweep", "exact"]
    assert results[0]["cell_accuracy"] > 0.98
    assert len(json.loads(cli("ris", "codebook", "--max-theta-deg", 4, "--json").stdout)) == 9


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("solve", "give --to"),
        ("solve --channel a.npy --to 1,1", "--channel excludes"),
        ("solve --to 1,1 --objective min_rate", "need --channel"),
        ("solve --to 95,0", "theta must be"),
        ("solve --to 1,1 --pitch-mm wide", "a pitch"),
        ("solve --to 1,1 --method greedy --target verilator", "cannot run greedy"),
        ("solve --to 1,1 --null 9,9 --method greedy", "several beams or nulls"),
        ("search --plot search.txt", "--plot must end in"),
        ("solve --to 1,1 --board absent", "16 x 16"),
        ("solve --to 1,1 --surface opensourceris --board absent", "unplugged"),
        ("search --board absent", "both --board and --meter"),
    ],
)
def test_invalid_input_error_names_cause(cli, arguments, expected_message):
    assert expected_message in cli("ris", *arguments.split(), status=2).stderr
