# SPDX-License-Identifier: GPL-3.0-or-later
"""Compares a policy with the oracle, random selection and the best fixed channel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from agilephy.air import Scenario
from agilephy.link.apps.file_transfer import FileSaver, FileSender
from agilephy.link.apps.traffic import App, Saturate
from agilephy.link.options import Options
from agilephy.link.sim.medium import Medium
from agilephy.link.sim.oracle import ScenarioView
from agilephy.link.sim.result import Result
from agilephy.link.sim.simulation import Simulation, simulate

_HINDSIGHT_SAMPLES = 200  # The times at which each channel is evaluated.
_COMPARED_FIELDS = (
    "goodput_mbps",
    "packets_delivered",
    "longest_outage_ms",
    "jain_index",
    "neighbor_goodput_mbps",
)


def list_baseline_policies(scenario: Scenario, options: Options) -> list[str]:
    """Return the policies to compare with. The fixed channel is the best in hindsight."""
    oracle = options.make_oracle(ScenarioView(Medium(scenario), 0))
    times_s = np.linspace(0, scenario.seconds, _HINDSIGHT_SAMPLES).tolist()
    best_index = max(
        range(len(scenario.channel)),
        key=lambda index: sum(oracle.get_mean_goodput_mbps(index, time_s) for time_s in times_s),
    )
    return ["oracle", "random", f"fixed:{scenario.numbers[best_index]}"]


def compute_share_of_oracle(result: Result, results: Mapping[str, Result]) -> float:
    """Return the goodput of ``result`` relative to ``results["oracle"]``; NaN if that is 0."""
    return result.goodput_mbps / (results["oracle"].goodput_mbps or float("nan"))


def summarize_results(results: Mapping[str, Result]) -> dict[str, Any]:
    """Return the fields of the first result and, if there are more, a comparison by policy."""
    first_result = next(iter(results.values()))
    summary = asdict(first_result)
    if len(results) > 1:
        summary["share_of_oracle"] = compute_share_of_oracle(first_result, results)
        summary["compare"] = {
            policy: {field: getattr(result, field) for field in _COMPARED_FIELDS}
            for policy, result in results.items()
        }
    return summary


def compare_policies(
    scenario: Scenario,
    policy: str,
    *,
    send_path: Path | None = None,
    save_path: Path | None = None,
    run_baselines: bool = False,
    is_bidirectional: bool = False,
    make_observers: Callable[[str], Sequence[App]] = lambda policy: (),
    on_progress: Callable[[str, Simulation], object] | None = None,
    **options: Any,
) -> dict[str, Result]:
    """Simulate ``policy`` and, with ``run_baselines``, each baseline for the same duration.

    Args:
        send_path: A file for ``policy`` to transfer. Otherwise the leader saturates the link.
        save_path: Where the follower saves that file.
        is_bidirectional: Whether the follower saturates the reverse direction.
        make_observers: Returns additional leader apps for the run of a policy.
        on_progress: Called periodically with the policy and its simulation.
        options: Further arguments of `Simulation`.

    Returns:
        The results by policy, with ``policy`` first.
    """

    def run_policy(name: str, scenario: Scenario, source: App, sinks: list[App]) -> Result:
        # As a baseline, the oracle is the reference for the rate too.
        overrides = {"rate_control": "default"} if name == "oracle" and name != policy else {}
        return simulate(
            scenario,
            [source, *make_observers(name)],
            [*sinks, Saturate()] if is_bidirectional else sinks,
            progress=partial(on_progress, name) if on_progress else None,
            policy=name,
            **options | overrides,
        )

    source = FileSender(send_path) if send_path else Saturate()
    sinks: list[App] = [FileSaver(save_path)] if send_path else []
    results = {policy: run_policy(policy, scenario, source, sinks)}
    if run_baselines:
        baseline_scenario = scenario.override({"seconds": results[policy].seconds})
        rate_options = Options(rates=options.get("rates"), phy=results[policy].phy)
        for name in list_baseline_policies(baseline_scenario, rate_options):
            if name not in results:
                results[name] = run_policy(name, baseline_scenario, Saturate(), [])
    return results
