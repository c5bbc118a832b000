# SPDX-License-Identifier: GPL-3.0-or-later
"""Tables 9 and 10 of Silva et al., and a comparison on recorded data, which they omit."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from agilephy.experiments.papers.findings import Finding, Reproduction
from agilephy.predict import arm_trace, make_predictor
from agilephy.predict.evaluation import score_method
from agilephy.predict.methods import Samples
from agilephy.predict.trace import load_trace

PAPER = "tactile-prediction"
TABLE_9 = {1: 3.52e-12, 3: 4.52e-11, 6: 7.22e-10, 9: 3.99e-10}
TABLE_10 = {"18.14": 5.36e-7, "16.12": 4.97e-6, "14.10": 2.93e-4}
HORIZONS = (1, 2, 5, 10, 20, 50)

FLOAT32_REASON = (
    "ours is float32's rounding alone; the paper's circuit also carries absolute time and replaces "
    "its division by constants found by trial"
)
FIXED_REASON = (
    "learning stops once an update is under half a bit, which leaves an error near "
    "(bit / learning rate)^2 / 10; the factor depends on the trajectory and first weights, which "
    "the paper does not give"
)
MISSING_DATA_REASON = "needs haptic/sDB.txt, from github.com/zubair1811/IoTactileSim_V1a"


def reproduce(quick: bool, data_directory: Path | None) -> Reproduction:
    """Return the errors against double precision on the arm's first joint, and a recording's."""
    joints = [arm_trace(seed=seed).angles_rad[:, 0] for seed in range(10 if quick else 100)]
    result = Reproduction()

    def add_quantization_finding(
        figure: str, published: float, reason: str, name: str, number_format: str, **settings: Any
    ) -> None:
        errors = []
        for seed, joint in enumerate(joints):
            options = settings if name == "linear" else {"seed": seed, "output_relu": True}
            quantized = make_predictor(name, 1, number_format=number_format, **options)
            reference = make_predictor(name, 1, **options)
            errors.append(
                float(np.mean((quantized.process(joint) - reference.process(joint)) ** 2))
            )
        result.findings.append(Finding.from_samples(PAPER, figure, published, errors, reason))

    for window, published in TABLE_9.items():
        figure = f"Table 9: regression, M = {window}, float32 against double, rad^2"
        add_quantization_finding(
            figure, published, FLOAT32_REASON, "linear", "float32", window=window
        )
    for name in ("mlp", "rmlp"):
        for number_format, published in TABLE_10.items():
            figure = f"Table 10: {name.upper()}-BP, {number_format} bits against double, rad^2"
            add_quantization_finding(figure, published, FIXED_REASON, name, number_format)
    result.plots["predict-word-lengths"] = _plot_traces(joints[0])
    _add_recording_findings(result, data_directory)
    return result


def _plot_traces(joint: Samples) -> Figure:
    """Return the equivalent of Figures 27 to 34."""
    figure = Figure(figsize=(11, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, title in ((left, "Regression in float32"), (right, "MLP-BP from random weights")):
        axes.plot(joint, color="lightgray", linewidth=5, label="first joint")
        axes.set(title=title, xlabel="sample", ylabel="rad")
    for window in TABLE_9:
        predictor = make_predictor("linear", 1, window=window, number_format="float32")
        left.plot(predictor.process(joint), linewidth=0.8, label=f"M = {window}")
    for number_format in ("float64", *TABLE_10):
        predictor = make_predictor("mlp", 1, number_format=number_format, seed=0, output_relu=True)
        right.plot(predictor.process(joint), linewidth=0.8, label=number_format)
    left.legend()
    right.legend()
    return figure


def _add_recording_findings(result: Reproduction, data_directory: Path | None) -> None:
    path = data_directory / "haptic" / "sDB.txt" if data_directory else None
    figure_name = "Recorded positions: default's squared error over the best regression's"
    if not (path and path.is_file()):
        result.findings.append(
            Finding(PAPER, figure_name, "not compared", None, reason=MISSING_DATA_REASON)
        )
        return
    positions = load_trace(path, ["MP_*"]).values

    def compute_mse_curve(name: str, **settings: Any) -> Samples:
        return np.array(
            [score_method(positions, name, h, **settings)[0].mse.mean() for h in HORIZONS]
        )

    curves = {name: compute_mse_curve(name) for name in ("hold", "mlp", "rmlp", "rls", "default")}
    best = curves["regression, best window"] = np.min(
        [compute_mse_curve("linear", window=w) for w in range(1, 21)], axis=0
    )
    for horizon in (1, 10):
        ratio = float((curves["default"] / best)[HORIZONS.index(horizon)])
        result.findings.append(
            Finding(PAPER, f"{figure_name}, horizon {horizon}", "not compared", ratio)
        )
    figure = result.plots["predict-horizons"] = Figure(layout="constrained")
    axes = figure.subplots()
    for label, curve in curves.items():
        axes.loglog(HORIZONS, curve, marker="o", label=label)
    axes.set(xlabel="horizon, samples", ylabel="mean squared error", title="Recorded positions")
    axes.legend()
