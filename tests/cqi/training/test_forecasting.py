# SPDX-License-Identifier: GPL-3.0-or-later
import functools
import json

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from agilephy import cqi
from agilephy.cqi.fpga.fixed_point import predict_fixed
from agilephy.cqi.model import CORE_METHODS, MIN_KERNEL_ROWS
from agilephy.cqi.training.dataset import build_dataset
from agilephy.cqi.training.methods import METHODS
from agilephy.cqi.training.trainer import build_model, tune_and_fit

HORIZON = 3


@pytest.fixture
def read_frames(tmp_path):
    def write_and_read(*frames, label=None):
        paths = [tmp_path / f"run{index}.csv" for index in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            pd.DataFrame(frame).to_csv(path, index=False)
        return cqi.read_logs(paths, label)

    return write_and_read


@pytest.fixture(scope="module")
def train_forecast(synthetic_ran_logs):
    @functools.cache
    def train_model(method):
        recipe = cqi.Recipe(method, boundaries=(4, 7, 11), search=False, horizon=HORIZON)
        recipe = recipe.resolve_defaults()
        dataset = build_dataset(synthetic_ran_logs, recipe)
        fitted = tune_and_fit(dataset, np.arange(len(dataset.labels)), recipe)
        return build_model(dataset, fitted, recipe), fitted.pipeline, dataset.rows

    return train_model


@pytest.mark.parametrize("method", METHODS)
def test_onnx_and_fixed_point_forecasts_match_scikit_learn(train_forecast, method):
    model, pipeline, rows = train_forecast(method)
    onnx.checker.check_model(model.content, full_check=True)
    expected = np.clip(rows[:, 0] + rows[:, 1] + 0.5 * pipeline.predict(rows.astype(float)), 0, 15)
    labels, _, forecasts = model.predict_outputs(rows)
    assert_allclose(forecasts, expected, atol=1e-5)
    assert_array_equal(labels, np.digitize(np.ceil(forecasts - 0.5), (4, 7, 11)))
    assert_allclose(predict_fixed(model, rows).forecasts, expected, atol=2e-3)


@pytest.mark.parametrize("method", ["tree", "boosted"])
def test_tree_kernel_matches_onnxruntime(train_forecast, method):
    model, _, rows = train_forecast(method)
    rows = rows.copy()
    rows[70, 2] = np.inf
    indices = np.arange(MIN_KERNEL_ROWS) % len(rows)
    for actual, expected in zip(
        model.predict_outputs(rows[indices]), model.predict_outputs(rows), strict=True
    ):
        assert_allclose(actual, expected[indices], atol=1e-6)


@pytest.mark.parametrize("method", CORE_METHODS)
def test_core_forecast_is_bit_exact(train_forecast, method):
    model, _, rows = train_forecast(method)
    core_model = cqi.CqiModel(model.content, method, "verilator")
    actual, expected = core_model.predict_outputs(rows), predict_fixed(model, rows)
    assert core_model.predict_row(rows[:1])[2] == expected.forecasts[0]
    core_model.close()
    assert np.ptp(expected.forecasts - rows[:, 0] - rows[:, 1]) > 0.5
    assert_array_equal(actual.forecasts, expected.forecasts)
    assert_array_equal(actual.labels, expected.labels)


def test_stream_matches_log_with_missing_fractional_and_invalid_cqi(
    train_forecast, make_ran_table, read_frames
):
    model, frame = train_forecast("boosted")[0], make_ran_table(7)
    for start, value in enumerate([np.nan, 0.1, 6.5, 99, -1], 10):
        frame.loc[start::23, "cqi"] = value
    frame.loc[:20, "rsrp"] = np.nan
    labels, _, forecasts = model.predict_log(read_frames(frame)[0])
    decisions = list(map(cqi.Classifier(model).push, frame.to_dict("records")))
    assert [decision.label for decision in decisions] == list(labels)
    assert_allclose([decision.forecast_cqi for decision in decisions], forecasts, atol=1e-9)


def test_forecast_ignores_later_reports_other_ues_and_other_runs(
    train_forecast, make_ran_table, read_frames
):
    frame = make_ran_table(7).assign(run=np.repeat([0, 1], 200))
    is_kept = (frame.rnti == 70) & (frame.run == 1) & (frame.index < 300)
    whole, part = map(train_forecast("mlp")[0].predict_log, read_frames(frame, frame[is_kept]))
    assert_allclose(whole.forecasts[is_kept], part.forecasts, atol=1e-9)


def test_last_value_error_pairs_reports_within_ue_and_run(synthetic_ran_logs, make_ran_table):
    result = cqi.evaluate(synthetic_ran_logs, cqi.Recipe("logistic", horizon=HORIZON))
    errors = pd.concat(make_ran_table(seed).groupby("rnti").cqi.diff(HORIZON) for seed in range(3))
    assert result.rows == errors.count()
    assert result.forecast["last_value_mse"] == pytest.approx((errors**2).mean())
    assert result.forecast["mse"] < 0.6 * result.forecast["last_value_mse"]


def test_time_split_purges_rows_within_horizon_of_test_block(read_frames):
    logs = read_frames({"rnti": np.tile([1, 2], 103), "cqi": np.arange(206) % 16})
    dataset = build_dataset(logs, cqi.Recipe(horizon=HORIZON).resolve_defaults())
    training_indices = dataset.select_training_rows(np.flatnonzero(dataset.time_block == 4))
    assert_array_equal(training_indices, [*range(80 - HORIZON), *range(100, 180 - HORIZON)])


def test_error_is_near_optimum_of_autoregressive_process(read_frames):
    rng, pole = np.random.default_rng(0), 0.8
    sequences = 8 + lfilter([1.5], [1, -pole], rng.normal(size=(2, 3000)))
    logs = read_frames(*({"cqi": values.round().clip(0, 15)} for values in sequences))
    forecast = cqi.evaluate(logs, cqi.Recipe(horizon=HORIZON)).forecast
    ratio = forecast["mse"] / forecast["last_value_mse"]
    assert ratio == pytest.approx((1 + pole**HORIZON) / 2, abs=0.03)


def test_unpredictable_steps_give_last_value(read_frames):
    rng = np.random.default_rng(1)
    sequences = (rng.choice([-1, 0, 1], (3, 1500), p=[0.01, 0.98, 0.01]).cumsum(axis=1) + 8).clip(
        0, 15
    )
    logs = read_frames(*({"cqi": values, "rsrp": rng.normal(size=1500)} for values in sequences))
    forecast = cqi.evaluate(logs, cqi.Recipe(horizon=1)).forecast
    assert forecast["mse"] == forecast["last_value_mse"] > 0


@pytest.mark.slow
def test_error_on_public_logs_is_below_boosted_tree_and_last_value(data):
    peer_ratios = {"gnettrack": 0.65, "elasticmon": 0.80, "colosseum": 0.86}
    ratios = []
    for name in peer_ratios:
        result = cqi.evaluate(cqi.read_logs([data / "cqi" / name]), cqi.Recipe(horizon=5))
        assert all(run["mse"] < run["last_value_mse"] for run in result.runs)
        ratios.append(result.forecast["mse"] / result.forecast["last_value_mse"])
    assert sum(ratios) < 0.97 * sum(peer_ratios.values())


@pytest.mark.parametrize(
    ("options", "split", "expected_message"),
    [
        ({"horizon": -1}, None, "horizon"),
        ({"horizon": 200}, None, "no UE has two CQIs"),
        ({"horizon": 1}, "random", "random split"),
        ({"horizon": 1, "features": "paper"}, None, "15 published features"),
        ({"horizon": 1, "features": "cqi,dl_mcs"}, None, "dl_mcs would leak"),
    ],
)
def test_invalid_options_are_rejected(synthetic_ran_logs, options, split, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        cqi.evaluate(synthetic_ran_logs, cqi.Recipe(**options), split)


def test_commands_train_and_apply_forecast_of_custom_label(cli, make_ran_table, tmp_path):
    frame = make_ran_table(0, 1000).rename(columns={"cqi": "grade"})
    frame.to_csv(tmp_path / "log.csv", index=False)
    options = ("--horizon", HORIZON, "--label", "grade", "--features", "all", "--model", "svm")
    output = cli("cqi", "train", "log.csv", "-o", "a.onnx", "--json", *options).stdout
    forecast = json.loads(output)["forecast"]
    assert list(forecast) == ["horizon", "mse", "last_value_mse"]
    cli("cqi", "classify", "log.csv", "--model", "a.onnx", "-o", "out.csv")
    errors = pd.read_csv(tmp_path / "out.csv").forecast_cqi - frame.grade.shift(-2 * HORIZON)
    assert (errors**2).mean() < forecast["mse"] < 0.6 * forecast["last_value_mse"]
