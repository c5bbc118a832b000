# SPDX-License-Identifier: GPL-3.0-or-later
"""The CQI classifier's speed and memory, by interface, beside scikit-learn and pandas.

Arguments select among the parts library, block, command and live. Any other argument is a directory
of logs, on which the forecasts' errors are measured.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from agilephy import cqi
from agilephy.cli.output import print_table
from agilephy.cqi.training.dataset import build_dataset
from agilephy.cqi.training.trainer import build_model, tune_and_fit
from cqi_live import ResultRow, measure_live
from timing import measure_cpu_s, measure_mean_s, time_python

LARGE_ROW_COUNT = 1_000_000
SMALL_ROW_COUNT = 2000
LIVE_ROW_COUNT = 10_000
HORIZONS = (1, 5, 20)


def make_log(row_count: int) -> pd.DataFrame:
    """Return a log of four UEs, with as many columns as ElasticMon's."""
    rng = np.random.default_rng(0)
    step, ue = np.divmod(np.arange(row_count), 4)
    quality = np.sin(step / 50 + ue)
    levels = {"rsrp": (-110, 15), "rsrq": (-9, 4), "phr": (10, 15), "cqi": (7, 5)}
    columns = {"time_s": step / 20, "rnti": 70 + ue}
    for name, (mean, amplitude) in levels.items():
        noisy = mean + amplitude * (quality + rng.normal(0, 0.15, row_count))
        columns[name] = noisy.round().astype(np.int32)
    counters = {f"c{n}_total": (step * n // 9).astype(np.int32) for n in range(1, 13)}
    gauges = {f"g{n}": rng.integers(0, 100, row_count, np.int8) for n in range(25)}
    return pd.DataFrame(columns | counters | gauges)


def measure_process(*arguments: object) -> str:
    usage = time_python(*arguments)
    return f"{usage.cpu_s:.1f} s, {usage.peak_mb:.0f} MB"


def measure_library(path: Path, reports: list[dict]) -> Iterator[ResultRow]:
    logs = cqi.read_logs([path])
    for method, features, horizon in (
        ("tree", "radio", 0),
        ("tree", "all", 0),
        ("boosted", "all", 0),
        ("mlp", "all", 0),
        ("tree", "radio", 5),
        ("boosted", "radio", 5),
    ):
        recipe = cqi.Recipe(method, features, search=False, horizon=horizon).resolve_defaults()
        dataset = build_dataset(logs, recipe)
        fitted = tune_and_fit(dataset, np.arange(len(dataset.labels)), recipe)
        model = build_model(dataset, fitted, recipe)
        peer = fitted.pipeline.predict if horizon else fitted.pipeline.predict_proba
        name = f"{method}{' forecast' if horizon else ''}, {len(fitted.columns)} features"
        rows = np.resize(dataset.rows[4:, fitted.columns], (100_000, len(fitted.columns)))
        classifier = cqi.Classifier(model)
        measured = measure_mean_s(classifier.push, reports)
        reference = measure_mean_s(peer, rows[:50, None])
        baseline = f"{reference * 1e6:.0f} us: scikit-learn, without features"
        yield "library", f"a report, {name}", f"{measured * 1e6:.1f} us", baseline
        measured = len(rows) / measure_cpu_s(partial(model.predict, rows))
        reference = len(rows) / measure_cpu_s(partial(peer, rows), 2)
        baseline = f"{reference / 1e6:.1f} M rows/s: scikit-learn"
        yield "library", f"a batch, {name}", f"{measured / 1e6:.1f} M rows/s", baseline
    for name in ("elasticmon-tree", "elasticmon-mlp"):
        model = cqi.load_model(name, "verilator")
        rate = SMALL_ROW_COUNT / measure_cpu_s(partial(model.classify, logs[0]))
        yield "library", f"{name} in Verilator", f"{rate / 1e3:.0f} k rows/s", ""


def measure_block() -> Iterator[ResultRow]:
    try:
        from gnuradio import agilephy, blocks, gr
    except ImportError:
        yield "block", "GNU Radio is not installed", "", ""
        return
    graph = gr.top_block()
    source = blocks.vector_source_f([10, -110, -9] * 20_000, vlen=3)
    graph.connect(source, agilephy.cqi_sink(vector_length=3))
    yield (
        "block",
        "a vector of a stream",
        f"{measure_cpu_s(graph.run, 1) / 20_000 * 1e6:.0f} us",
        "",
    )


def measure_command(directory: Path, frame: pd.DataFrame) -> Iterator[ResultRow]:
    small_csv, large_csv, large_json = (
        directory / "small.csv",
        directory / "large.csv",
        directory / "large.json",
    )
    frame.to_csv(large_csv, index=False)
    with large_json.open("w") as file:  # As srsRAN Project writes it.
        for time_s, ues in enumerate(
            np.split(frame.iloc[:, 1:16].to_numpy(), LARGE_ROW_COUNT // 4)
        ):
            reports = [dict(zip(frame.columns[1:16], ue, strict=True)) for ue in ues.tolist()]
            file.write(json.dumps({"timestamp": time_s, "cells": [{"ue_list": reports}]}) + "\n")
    classify = ("-m", "agilephy", "cqi", "classify", "-o", os.devnull)
    pandas_usage = measure_process("-c", f"import pandas; pandas.read_csv({str(large_csv)!r})")
    yield "command", f"classify {SMALL_ROW_COUNT} rows", measure_process(*classify, small_csv), ""
    yield (
        "command",
        "classify 1M rows of 43 columns",
        measure_process(*classify, large_csv),
        f"{pandas_usage}: read_csv",
    )
    yield "command", "classify 1M reports in JSON", measure_process(*classify, large_json), ""
    for options in ((), ("--horizon", "5")):
        usage = measure_process("-m", "agilephy", "cqi", "evaluate", small_csv, *options)
        yield "command", " ".join([f"evaluate {SMALL_ROW_COUNT} rows", *options]), usage, ""


def measure_forecast_errors(directory: str) -> Iterator[ResultRow]:
    """Yield the held-out MSE over that of the last value, and both classes' balanced accuracy."""
    logs = cqi.read_logs([directory])
    for horizon in HORIZONS:
        result = cqi.evaluate(logs, cqi.Recipe(horizon=horizon))
        assert result.forecast
        ratio = result.forecast["mse"] / result.forecast["last_value_mse"]
        case = f"{Path(directory).name}, horizon {horizon}"
        baseline = f"1, {result.baselines['last_value']:.1%}: the last value"
        yield "library", case, f"{ratio:.3f}, {result.balanced_accuracy:.1%}", baseline


def main() -> None:
    parts = sys.argv[1:] or ["library", "block", "command", "live"]
    frame = make_log(LARGE_ROW_COUNT if "command" in parts else LIVE_ROW_COUNT)
    reports = frame.head(SMALL_ROW_COUNT).to_dict("records")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        frame.head(SMALL_ROW_COUNT).to_csv(directory / "small.csv", index=False)
        measurements = {
            "library": measure_library(directory / "small.csv", reports),
            "block": measure_block(),
            "command": measure_command(directory, frame),
            "live": measure_live(directory, frame.head(LIVE_ROW_COUNT)),
        }
        rows = [
            row for part in parts for row in measurements.get(part) or measure_forecast_errors(part)
        ]
    print_table(["interface", "case", "agilephy", "baseline"], rows)


if __name__ == "__main__":
    main()
