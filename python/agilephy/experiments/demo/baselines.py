# SPDX-License-Identifier: GPL-3.0-or-later
"""The frame-level runs with which the demo compares its link."""

import math
from dataclasses import dataclass
from typing import Any

from agilephy import air, link
from agilephy.link.sim.evaluation import list_baseline_policies


@dataclass
class Baseline:
    """A saturated run of the demo's scenario.

    Attributes:
        label: The channel and rate selection, as the report names it.
        rows: The first leader's counter reports.
    """

    label: str
    result: link.Result
    rows: list[dict[str, float]]


def run_baselines(scenario: air.Scenario) -> dict[str, Baseline]:
    """Return the runs ``minstrel``, on the channel that is best in hindsight, and ``oracle``."""
    oracle_scenario = replace_surface_with_best_gain(scenario)
    fixed_policy = list_baseline_policies(oracle_scenario, link.Options(phy=scenario.phy))[-1]
    minstrel_label = f"Minstrel-HT on channel {fixed_policy.partition(':')[2]}"
    return {
        "minstrel": _run_baseline(
            minstrel_label, scenario, policy=fixed_policy, rate_control="minstrel-ht"
        ),
        "oracle": _run_baseline("Oracle", oracle_scenario, policy="oracle"),
    }


def replace_surface_with_best_gain(scenario: air.Scenario) -> air.Scenario:
    """Return ``scenario`` with a constant gain for its surface, which the oracle cannot read.

    That gain is of the best pattern, in phase with the direct path at its strongest.
    """
    if not (surface := scenario.surface):
        return scenario
    direct_db = max(surface.direct_db, 0) if surface.blocked_at_s else surface.direct_db
    amplitude = 10 ** (surface.peak_db / 20) + 10 ** (direct_db / 20)
    gain_db = 10 * math.log10(amplitude**2 * scenario.build_topology().gains[0][1])
    paths = [path.model_dump() for path in scenario.path]
    paths.append({"between": ("leader1", "follower1"), "gain_db": gain_db})
    return scenario.override({"surface": None, "path": paths})


def _run_baseline(label: str, scenario: air.Scenario, **options: Any) -> Baseline:
    rows: list[dict[str, float]] = []
    watch = link.Watch(link.CounterReport, lambda report: rows.append(report.row))
    result = link.simulate(scenario, [link.Saturate(), watch], level="frames", **options)
    return Baseline(label, result, rows)
