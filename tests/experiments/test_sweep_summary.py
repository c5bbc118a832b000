# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep's statistics against SciPy, its plots, and its link options against `agilephy link`."""

import csv
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.container import BarContainer
from scipy import stats

from agilephy.experiments.sweep.grid import make_grid
from agilephy.experiments.sweep.plots import format_axis_label, plot_summary
from agilephy.experiments.sweep.summary import select_baseline, summarize_sweep
from agilephy.util.intervals import compute_wilson_interval

SEEDS = range(1, 7)


def make_summary(axes, baseline=None):
    """Return a summary and its samples, which share a large offset for each seed."""
    points, rng = make_grid({**axes, "seed": SEEDS}), np.random.default_rng(0)
    samples = rng.normal(30, 1, [*map(len, axes.values()), len(SEEDS)]) + rng.normal(
        0, 5, len(SEEDS)
    )
    reference = select_baseline(points, baseline)
    return summarize_sweep(points, "goodput_mbps", samples.ravel().tolist(), reference), samples


@pytest.mark.parametrize(
    ("baseline", "index"), [(None, np.s_[1, 0]), ("snr_db=5.0", np.s_[0, 1])], ids=str
)
def test_intervals_and_paired_differences_match_scipy(baseline, index):
    summary, samples = make_summary({"snr_db": [5, 9], "policy": ["ucb", "exp3"]}, baseline)
    records = {(record["snr_db"], record["policy"]): record for record in summary.list_records()}
    record, values = records[9, "exp3"], samples[1, 1]
    assert record["goodput_mbps"] == pytest.approx(values.mean())
    assert record["interval"] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert record["difference"] == pytest.approx((values - samples[index]).mean())
    expected = stats.ttest_rel(values, samples[index]).confidence_interval()
    assert record["difference_interval"] == pytest.approx(expected)
    assert records[5, "ucb"]["difference"] is None
    assert list(records) == sorted(records)


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (0, 500), (7, 20), (30, 1000)])
def test_wilson_interval_matches_scipy(count, total):
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert compute_wilson_interval(count, total) == pytest.approx(expected, rel=1e-12, abs=0)


def test_loss_interval_pools_the_frames_of_all_seeds():
    points = make_grid({"snr_db": [5], "seed": [1, 2]})
    (record,) = summarize_sweep(points, "loss", [0.07, 0.29], trial_count=100).list_records()
    expected = stats.binomtest(36, 200).proportion_ci(method="wilson")
    assert record["interval"] == pytest.approx(expected)


@pytest.mark.parametrize("values", [[3.0], [3.0, math.nan]])
def test_one_seed_or_a_missing_value_gives_no_interval(values):
    points = make_grid({"policy": ["ucb"], "seed": range(len(values))})
    (record,) = summarize_sweep(points, "join_ms", values).list_records()
    assert record["interval"] is None
    assert record["join_ms"] == pytest.approx(np.mean(values), nan_ok=True)


def test_categories_are_bars_in_the_requested_order_with_their_intervals():
    summary, samples = make_summary({"policy": ["ucb", "$exp3$", "default"]})
    means, differences = plot_summary(summary).axes
    (bars,) = (container for container in means.containers if isinstance(container, BarContainer))
    assert [bar.get_height() for bar in bars] == pytest.approx(samples.mean(1))
    first_error_bar = bars.errorbar.lines[2][0].get_segments()[0][:, 1]
    assert first_error_bar == pytest.approx(stats.ttest_1samp(samples[0], 0).confidence_interval())
    labels = [label.get_text() for label in differences.get_xticklabels()]
    assert labels == ["ucb", r"\$exp3\$", "default"]
    assert means.get_ylabel() == "goodput (Mb/s)"
    assert "policy=ucb" in differences.get_title()


def test_numbers_are_curves_in_ascending_order():
    summary, samples = make_summary({"channel.snr_db": [9, 5], "seconds": [1, 2]})
    (axes,) = plot_summary(summary).axes
    x_values, y_values = axes.containers[1].lines[0].get_data()
    assert list(x_values) == [5, 9]
    assert list(y_values) == pytest.approx(samples[::-1, 1].mean(-1))
    assert axes.get_xlabel() == "channel SNR (dB)"
    assert axes.get_legend().get_title().get_text() == "duration (s)"


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_logarithmic_axis_omits_points_without_loss():
    points = make_grid({"snr_db": [1, 2], "rate_mbps": [6, 54], "seed": [1]})
    figure = plot_summary(summarize_sweep(points, "loss", [0, 0.5, 0, 0], trial_count=10))
    figure.draw_without_rendering()
    curves = [container.lines[0].get_ydata() for container in figure.axes[0].containers]
    np.testing.assert_array_equal(np.array(curves, float), [[np.nan] * 2, [0.5, np.nan]])
    assert not figure.axes[0].containers[0].has_yerr


@pytest.mark.parametrize(
    ("metric", "values", "expected_scale"),
    [
        ("loss", [0, 0, 0.1, 0.2], "log"),
        ("loss", [0, 0, 1, 1], "linear"),
        ("join_ms", [np.nan, np.nan, 10, 50], "linear"),
    ],
)
def test_axes_span_every_requested_integer_and_no_negative_value(metric, values, expected_scale):
    points = make_grid({"links": [1, 2], "seed": [1, 2]})
    trial_count = 10 if metric == "loss" else None
    (axes,) = plot_summary(summarize_sweep(points, metric, values, None, trial_count)).axes
    left, right = axes.get_xlim()
    assert [tick for tick in axes.get_xticks() if left < tick < right] == [1, 2]
    assert axes.get_ylim()[0] >= 0
    assert axes.get_yscale() == expected_scale


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("channel.36.doppler_hz", "channel 36 Doppler (Hz)"),
        ("longest_outage_ms", "longest outage (ms)"),
        ("feedback_loss", "feedback loss"),
        ("surface.patterns_per_s", "surface patterns per second"),
    ],
)
def test_axis_label_has_the_unit_of_the_key(key, expected):
    assert format_axis_label(key) == expected


def test_varied_link_options_give_the_results_of_the_link_command(cli, tmp_path):
    (tmp_path / "link.key").write_text(np.random.default_rng(0).bytes(32).hex())
    (tmp_path / "link.key").chmod(0o600)
    axes = ["rates=paper,[6,9]", "both_ways=true", "reward=pilot-power", "policy.alpha=0.1,4"]
    axes += ["level=frames", "key_file=link.key", "seconds=0.3"]
    arguments = [f"--vary={axis}" for axis in axes]
    arguments += ["--policy", "ucb", "--jobs", 1, "--out", "a.csv"]
    table = cli("sweep", "link", *arguments, "--plot", "a.svg").stdout
    assert "minus rates=paper" in table
    with (tmp_path / "a.csv").open() as file:
        rows = {(row["rates"], row["policy.alpha"]): row for row in csv.DictReader(file)}
    assert len({row["goodput_mbps"] for row in rows.values()}) == 4
    options = "--rates 6,9 --both-ways --reward pilot-power --policy ucb,alpha=4 --level frames"
    options += " --key-file link.key --set seconds=0.3 --set seed=1 --json"
    expected = json.loads(cli("link", *options.split()).stdout)
    assert float(rows["[6, 9]", "4"]["goodput_mbps"]) == expected["goodput_mbps"]

    process = cli("sweep", "link", *arguments, "--metric", "longest_outage_ms", "--json")
    assert "4 were there already" in process.stderr
    assert json.loads(process.stdout)[1]["longest_outage_ms"] == expected["longest_outage_ms"]


def test_link_that_never_joins_has_no_join_time_when_run_or_resumed(cli):
    arguments = "sweep link --vary channel.snr_db=-20 --vary seconds=0.1 --level frames --out a.csv"
    for _ in range(2):
        (record,) = json.loads(cli(*arguments.split(), "--metric", "join_ms", "--json").stdout)
        assert record["join_ms"] is None


def test_loss_sweep_imports_no_library_that_it_does_not_need(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "agilephy", "sweep", "loss"]
    command += ["--frames=1", "--vary=snr_db=9", "--jobs=1", "--out=a.csv"]
    process = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=120
    )
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "numpy" in modules
    assert not modules & {"pandas", "scipy.stats", "matplotlib", "joblib", "agilephy.link"}
