# SPDX-License-Identifier: GPL-3.0-or-later
import json
import shutil

import numpy as np
import pytest

from agilephy.predict import arm_trace, make_predictor
from agilephy.predict.trace import load_trace

X = arm_trace(0.5).angles_rad[:, :2].round(4)
ROWS = [f"{t},{a},{b}" for t, (a, b) in enumerate(X)]


@pytest.fixture
def table_path(tmp_path):
    (tmp_path / "arm.csv").write_text("\n".join(["time,a,b", *ROWS, ""]))
    return tmp_path / "arm.csv"


@pytest.mark.parametrize(
    "lines",
    [
        ["Run 4", "", "Time (ms);a;b", *(r.replace(",", ";").replace(".", ",") for r in ROWS)],
        ["t\ta\tb\tnote", *(row.replace(",", "\t") + "\tok" for row in ROWS)],
        ["timestamp,a,b", *reversed(ROWS)],
        ROWS,
    ],
    ids=["spreadsheet", "text column", "newest first", "no header"],
)
def test_table_variants_give_same_trace(tmp_path, lines):
    (tmp_path / "t.txt").write_text("\r\n".join(lines))
    assert np.array_equal(load_trace(tmp_path / "t.txt").values, X)


def test_timestamp_gaps_become_missing_values(tmp_path):
    (tmp_path / "t.csv").write_text("time_s,a\n0.001,1\n0.002,2\n0.005,5\n0.006,6\n")
    values = load_trace(tmp_path / "t.csv").values.ravel()
    assert np.array_equal(values, [1, 2, np.nan, np.nan, 5, 6], equal_nan=True)


def test_command_writes_scores_predictions_and_plot(cli, table_path, tmp_path):
    process = cli(
        "predict", table_path, "--horizon", "2,7", "--json", "--out", "y.csv", "--plot", "e.png"
    )
    report = json.loads(process.stdout)
    scores = {(score["name"], score["horizon"]): score for score in report["scores"]}
    y = make_predictor("default", 2, 7).process(X)
    assert (report["columns"], len(scores)) == (["a", "b"], 12)
    assert scores["hold", 2]["mse"] == pytest.approx(np.mean((X[2:] - X[:-2]) ** 2, axis=0))
    assert scores["default", 7]["mse"] == pytest.approx(np.mean((X[7:] - y[:-7]) ** 2, axis=0))
    assert load_trace(tmp_path / "y.csv", ["*+7"]).values == pytest.approx(y)
    assert (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")
def test_verilator_target_scores_nine_columns_like_host(cli, data):
    path = data / "haptic" / "sDB.txt"
    options = ("predict", path, "--method", "default", "--horizon", "10")
    assert "default (guarded)" in cli(*options, "--target", "verilator").stdout
    core, host = (
        json.loads(cli(*options[:3], name, *options[4:], "--json", "--target", target).stdout)
        for name, target in (("default", "verilator"), ("guarded", "host"))
    )
    assert core["scores"][1]["mse"] == pytest.approx(host["scores"][1]["mse"], rel=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--column", "c"], "no column 'c', only time, a, b"),
        (["--horizon", "500"], "more than 500 rows"),
        (["--set", "windw=3"], "setting 'windw'"),
        (["--set", "window=x"], "window must be"),
        (["--method", "rls", "--target", "verilator"], "cannot run rls"),
        (["--out", "arm.csv"], "also an input"),
    ],
)
def test_invalid_options_are_rejected_without_output(cli, table_path, options, cause):
    assert cause in cli("predict", table_path, "--plot", "e.png", *options, status=2).stderr
    assert list(table_path.parent.iterdir()) == [table_path]
