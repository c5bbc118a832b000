# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a file transfer, saturating traffic and a haptic stream on one simulated link."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agilephy import air, cqi, link
from agilephy.cqi.model import map_cqi_to_classes
from agilephy.experiments.demo.baselines import Baseline, run_baselines
from agilephy.predict.ride import Ride, RideResult
from agilephy.predict.trace import load_trace
from agilephy.ris.solvers.exact import Pattern
from agilephy.util.validation import check_range

# Flowgraphs find this file as files("agilephy.experiments") / "system.toml", so it must not move.
SCENARIO_PATH = Path(__file__).parents[1] / "system.toml"
MIN_SECONDS = 0.5  # Long enough for the link to connect and the plots to have data.
MAX_SECONDS = 600  # Every counter report and haptic sample is kept in memory for the plots.


@dataclass
class SystemRun:
    """The measurements of one demo run.

    Attributes:
        rows: The link's counter reports, extended with the true CQI class ``high``, the
            classifier's probability ``p_high``, and the path gain ``path_db``.
        file_s: The time at which the file's SHA-256 was verified; None if the transfer failed.
        packet_error_count: Test packets that were corrupted, duplicated or lost.
        haptic: None if no sample arrived.
        pattern: The surface's final pattern; None if the scenario has no surface.
        baselines: The result of `run_baselines` for the same duration.
    """

    scenario: air.Scenario
    result: link.Result
    rows: list[dict[str, float]]
    file_bytes: int
    file_s: float | None
    packet_error_count: int
    haptic: RideResult | None
    pattern: Pattern | None
    baselines: dict[str, Baseline]

    def get_column(self, name: str) -> np.ndarray:
        """Return the value of ``name`` in every row, float64 [rows]."""
        return np.array([row[name] for row in self.rows], float)

    def compute_haptic_errors_mm(self) -> dict[str, np.ndarray]:
        """Return each sample's distance error for ``predicted`` and ``held``, if any arrived."""
        if not self.haptic:
            return {}
        estimates = {"predicted": self.haptic.predicted, "held": self.haptic.held}
        return {
            method: 1e3 * np.linalg.norm(estimate - self.haptic.sent, axis=1)
            for method, estimate in estimates.items()
        }

    @property
    def cqi_accuracy(self) -> float:
        """The fraction of classified reports whose class, low or high, is correct."""
        p_high = self.get_column("p_high")
        is_correct = (p_high > 0.5) == self.get_column("high")
        return float(is_correct[np.isfinite(p_high)].mean())


def run_system(
    scenario: air.Scenario,
    send_path: Path,
    save_path: Path | None = None,
    on_report: Callable[[dict[str, float]], object] = lambda row: None,
) -> SystemRun:
    """Run for ``scenario.seconds``, then until the file transfer completes or times out.

    The baselines run afterwards. ``on_report`` is called with each row of `SystemRun.rows`.
    """
    check_range("the demo's seconds", scenario.seconds, MIN_SECONDS, MAX_SECONDS)
    classifier = cqi.Classifier("link")
    rows: list[dict[str, float]] = []

    def record_report(report: link.CounterReport) -> None:
        decision, surface = classifier.push(report.row), simulation.air.surface
        p_high = abs(1 - decision.label - decision.probability) if decision else np.nan
        path_db = 20 * np.log10(abs(surface.latest_gain)) if surface else 0.0
        high = float(map_cqi_to_classes(report.row["cqi"], classifier.model.metadata.boundaries))
        rows.append({**report.row, "high": high, "p_high": p_high, "path_db": path_db})
        if saver.done and not completion_times_s:
            completion_times_s.append(simulation.time_s)
        on_report(rows[-1])

    ride, audit = Ride(load_trace(seconds=scenario.seconds)), link.Audit()
    completion_times_s: list[float] = []
    with (
        closing(link.FileSender(send_path)) as sender,
        closing(link.FileSaver(save_path)) as saver,
    ):
        simulation = link.Simulation(
            scenario,
            [sender, link.Saturate(), ride.sender, link.Watch(link.CounterReport, record_report)],
            [saver, audit, ride.receiver],
        )
        simulation.run_until(scenario.seconds)
        result = simulation.run()
    datagram_count = result.follower["datagrams_received"]
    return SystemRun(
        scenario,
        result,
        rows,
        saver.received_bytes,
        next(iter(completion_times_s), result.seconds) if saver.done else None,
        audit.faults,
        ride.result(scenario.seconds) if datagram_count else None,
        simulation.air.surface.pattern if simulation.air.surface else None,
        run_baselines(scenario.override({"seconds": result.seconds})),
    )
