# SPDX-License-Identifier: GPL-3.0-or-later
"""Cell accuracy, gain loss and speed of each method on the directions of `dataset`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agilephy.ris.cnn import dataset
from agilephy.ris.cnn.model import SHIPPED_PATH, CnnModel
from agilephy.ris.steering import Steerer
from agilephy.ris.surface import make_surface, to_power_db
from agilephy.util.target import Target, TargetLike


@dataclass(frozen=True)
class MethodScore:
    """A method's results. Each array is float64 [directions].

    Attributes:
        accuracy: The fraction of cells equal to the network's label, or to its complement.
        exact_accuracy: The same against the exact solver's pattern, which is not unique.
        loss_db: The gain loss relative to the exact solver.
        cpu_s: The CPU time for all directions, including the rendering of the network's input.
    """

    method: str
    accuracy: NDArray
    exact_accuracy: NDArray
    loss_db: NDArray
    cpu_s: float

    def summarize(self) -> dict[str, float | str]:
        """Return the means, the worst loss and the speed."""
        return {
            "method": self.method,
            "cell_accuracy": float(self.accuracy.mean()),
            "cell_accuracy_to_exact": float(self.exact_accuracy.mean()),
            "mean_loss_db": float(self.loss_db.mean()),
            "worst_loss_db": float(self.loss_db.max()),
            "frames_per_s": len(self.loss_db) / max(self.cpu_s, 1e-9),
        }


def sample_held_out_directions(
    model: Path | None = None, limit: int | None = None
) -> tuple[str, NDArray]:
    """Return a model's split, and at most ``limit`` held-out directions, int64 [n, 2]."""
    split = CnnModel(model or SHIPPED_PATH).split
    angles = dataset.get_directions()[dataset.get_held_out_mask(split)]
    return split, np.random.default_rng(0).permutation(angles)[:limit]


def evaluate_method(
    angles: NDArray, method: str, model: Path | None = None, target: TargetLike = "host"
) -> MethodScore:
    """Run a method of `Steerer` on the 15 x 15 surface, for [n, 2] directions."""
    surface = make_surface("paper")
    with Steerer(surface, method=method, target=target, model=model, seed=0) as steerer:
        start_s = time.process_time()
        patterns = steerer.steer_many(angles)
        cpu_s = time.process_time() - start_s
    exact = Steerer(surface).steer_many(angles)
    fields = ((1 - 2.0 * np.array([exact, patterns])) * dataset.compute_cascades(angles)).sum(
        axis=-1
    )
    best_db, gain_db = to_power_db(fields)
    expected = dataset.compute_labels(angles) > 0.5, exact
    label_accuracy, exact_accuracy = (
        dataset.compute_accuracy(cells, patterns) for cells in expected
    )
    return MethodScore(steerer.method, label_accuracy, exact_accuracy, best_db - gain_db, cpu_s)


def compare_methods(
    models: Sequence[Path] = (), limit: int | None = None, target: TargetLike = "host"
) -> list[dict[str, Any]]:
    """Return a summary for each of ``models`` (by default the shipped one) and each other method.

    The other methods run on the held-out directions of the last model.
    """
    target = Target.parse(target)
    results: list[dict[str, Any]] = []
    paths: Sequence[Path | None] = models or [None]
    for model in paths:
        split, angles = sample_held_out_directions(model, limit)
        test_set = {"split": split, "directions": len(angles)}
        summary = evaluate_method(angles, "cnn", model, target).summarize()
        results.append({**summary, **test_set, "model": str(model or "shipped")})
    for method in ("greedy", "sweep", "exact") if target.is_host else ("sweep",):
        summary = evaluate_method(angles, method, target=target).summarize()
        results.append({**summary, **test_set, "model": None})
    return results
