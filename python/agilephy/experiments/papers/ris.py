# SPDX-License-Identifier: GPL-3.0-or-later
"""Tables 5 and 6 and Figures 2 and 9 of Martín-Martín et al., and the blind search."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from agilephy import ris
from agilephy.experiments.papers.findings import Finding, Reproduction
from agilephy.ris.blind_search.evaluation import make_rayleigh_meter, search_greedy
from agilephy.ris.cnn import dataset
from agilephy.ris.cnn.evaluation import MethodScore, evaluate_method, sample_held_out_directions
from agilephy.ris.plots import draw_cells, draw_diagram

PAPER = "ris-cnn"
SEARCH_CELLS, SEARCH_BUDGET = 256, 1024
EXAMPLE_DIRECTIONS = ((6, 0), (15, 45), (24, -60))

_make_mean_finding = partial(Finding.from_samples, PAPER)


def reproduce(quick: bool, data_directory: Path | None) -> Reproduction:
    """Score the shipped network, and any in ris/random and ris/blocks of ``data_directory``."""
    limit = 400 if quick else None
    _, angles = sample_held_out_directions(limit=limit)
    scores = {name: evaluate_method(angles, name) for name in ("cnn", "greedy", "sweep", "exact")}
    network, speeds = scores["cnn"], {k: v.summarize()["frames_per_s"] for k, v in scores.items()}
    label_note = "Against our labels, which are a function of the direction; the paper's are not."
    findings = [
        Finding(PAPER, "Section 3.1: directions", 9180, len(dataset.get_directions())),
        _make_mean_finding(
            "Table 5: INT8 cell accuracy (%)", 98.56, 100 * network.accuracy, label_note
        ),
        *_evaluate_trained_models(data_directory, limit),
        _make_mean_finding(
            "INT8 cells equal to the exact pattern (%)", "not given", 100 * network.exact_accuracy
        ),
        *(
            _make_mean_finding(
                f"Loss against exact, {name} (dB)", "not given", scores[name].loss_db
            )
            for name in ("cnn", "greedy", "sweep")
        ),
        Finding(
            PAPER,
            "Table 6: INT8 network on a CPU (frames/s)",
            65.6,
            float(speeds["cnn"]),
            reason="One core of this machine, including input rendering; theirs is an ARM board.",
        ),
        Finding(
            PAPER,
            "Table 6: fastest method (frames/s)",
            971.14,
            float(speeds["exact"]),
            reason="The exact solver on one core; theirs is the network on an FPGA.",
        ),
    ]
    searches = _run_searches(6 if quick else 100)
    findings += [
        _make_mean_finding(f"Loss after 1,024 noisy readings, {name} (dB)", "not given", losses_db)
        for name, losses_db in searches.items()
    ]
    return Reproduction(
        findings, {"ris-examples": _plot_examples(), "ris-losses": _plot_losses(scores, searches)}
    )


def _evaluate_trained_models(data_directory: Path | None, limit: int | None) -> list[Finding]:
    """Return the findings that need a network which is too large to ship."""
    findings = []
    for split, precision, figure, published in (
        ("random", "fp32", "Table 5: FP32 cell accuracy (%)", 98.88),
        ("blocks", "int8", "INT8 cell accuracy, blocks held out (%)", "not given"),
    ):
        path = (data_directory or Path()) / "ris" / split / f"ris-cnn-{precision}.onnx"
        if data_directory and path.exists():
            accuracy = evaluate_method(
                sample_held_out_directions(path, limit)[1], "cnn", path
            ).accuracy
            findings.append(_make_mean_finding(figure, published, 100 * accuracy))
        else:
            instruction = (
                f"Train it first, in minutes: agilephy ris train DATA/ris/{split} --split {split}"
            )
            findings.append(Finding(PAPER, figure, published, None, reason=instruction))
    return findings


def _run_searches(trial_count: int) -> dict[str, NDArray]:
    results = {}
    for name, method in (("search", ris.search), ("greedy", search_greedy)):
        meters = [make_rayleigh_meter(SEARCH_CELLS, seed) for seed in range(trial_count)]
        losses_db = [
            meter.compute_loss_db(method(meter, SEARCH_CELLS, budget=SEARCH_BUDGET, seed=seed))
            for seed, meter in enumerate(meters)
        ]
        results[name] = np.array(losses_db)
    return results


def _plot_examples() -> Figure:
    surface = ris.make_surface("paper")
    network = ris.Steerer(surface, method="cnn")
    labels = dataset.compute_labels(np.array(EXAMPLE_DIRECTIONS)) > 0.5
    figure = Figure(figsize=(16, 10), layout="constrained")
    for row, angles, label in zip(figure.subplots(3, 4), EXAMPLE_DIRECTIONS, labels, strict=True):
        pattern = network.steer(*angles)
        row[0].imshow(dataset.image(*angles))
        row[0].set(title="Input for θ = {}°, φ = {}°".format(*angles), xticks=[], yticks=[])
        draw_cells(row[1], surface, label)
        draw_cells(row[2], surface, pattern)
        draw_diagram(row[3], surface, pattern)
        row[1].set_title("Label")
        row[2].set_title(f"Network: {dataset.compute_accuracy(label, pattern):.1%} of cells")
    return figure


def _plot_losses(scores: dict[str, MethodScore], searches: dict[str, NDArray]) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    direction_losses = {name: scores[name].loss_db for name in ("sweep", "greedy", "cnn")}
    panels = {"From a direction": direction_losses, "From 1,024 noisy readings": searches}
    for axes, (title, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, losses_db in curves.items():
            cumulative_fraction = np.arange(1, len(losses_db) + 1) / len(losses_db)
            axes.step(np.sort(losses_db).clip(1e-3), cumulative_fraction, where="post", label=name)
        axes.set(
            title=title,
            xscale="log",
            xlabel="Loss against exact (dB)",
            ylabel="Cumulative fraction",
        )
        axes.legend()
    return figure
