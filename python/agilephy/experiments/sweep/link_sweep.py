# SPDX-License-Identifier: GPL-3.0-or-later
"""The sweep of a saturated link over scenario keys, link options and policy parameters."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from agilephy import air, link
from agilephy.air.scenario import find_file_keys
from agilephy.experiments.sweep.grid import Row, make_grid, parse_axes, vary_each_axis
from agilephy.experiments.sweep.policy_files import find_policy_files
from agilephy.experiments.sweep.runner import Sweep
from agilephy.link.options import parse_rates

# Increment this whenever a change to the simulator, to a default or to the columns alters the
# results. Resuming a file then recomputes its rows of earlier revisions.
LINK_REVISION = 3

LINK_METRICS = (
    "goodput_mbps",
    "packets_delivered",
    "longest_outage_ms",
    "join_ms",
    "jain_index",
    "neighbor_goodput_mbps",
)
LINK_COLUMNS = (*LINK_METRICS, "failure")
# The options of `agilephy link`. A name that is also a scenario key is varied in the scenario.
OPTION_KEYS = frozenset(
    {field.name for field in dataclasses.fields(link.Options)} - {"key", *air.Scenario.model_fields}
) | {"level", "both_ways", "key_file"}
POLICY_PARAMETER_PREFIX = "policy."


def make_link_sweep(
    scenario: air.Scenario,
    assignments: Iterable[str],
    *,
    policies: Sequence[str],
    seed_count: int,
    level: str,
    metric: str = LINK_METRICS[0],
) -> Sweep:
    """Return a sweep of a saturated link, or raise ValueError if any axis value is invalid.

    ``assignments`` are ``KEY=VALUES`` texts. A key is one of `Scenario.override`, one of
    `OPTION_KEYS`, or ``policy.PARAMETER``.
    """
    if metric not in LINK_METRICS:
        raise ValueError(f"metric must be one of {', '.join(LINK_METRICS)}, got {metric!r}")
    axes = parse_axes(assignments, {"policy": policies, "seed": range(1, seed_count + 1)})
    points = make_grid(axes)
    for _, point in vary_each_axis(axes, points[0]):
        _apply_point(scenario, point)
    # Options constrain each other and depend on categorical keys, so each combination is checked.
    combined_axes = {
        key: values for key, values in axes.items() if _is_option(key) or isinstance(values[0], str)
    }
    for combination in make_grid(combined_axes):
        point = points[0] | combination
        link.Simulation(_apply_point(scenario, point), [], [], **_make_options(level, point))
    find_files = cache(partial(find_policy_files, _apply_point(scenario, points[0])))
    first_numbers = {key: value for key, value in points[0].items() if type(value) in (int, float)}

    def list_inputs(point: Row) -> list[Path]:
        # Numeric parameters name no file, so one trial run covers all of their values.
        numbers = {key: first_numbers[key] for key in first_numbers if type(point[key]) is not str}
        policy = _make_policy_text(point | numbers)
        return [
            *_apply_point(scenario, point).input_paths,
            *find_files("policy", policy),
            *find_files("rate_control", str(point.get("rate_control", "default"))),
        ]

    measure, setup = partial(measure_link, scenario, level), _serialize_scenario(scenario) + level
    return Sweep(points, measure, setup, metric, LINK_REVISION, list_inputs)


def measure_link(scenario: air.Scenario, level: str, point: Row) -> Row:
    """Simulate a saturated link. ``level`` applies unless ``point`` has its own."""
    result = link.simulate(
        _apply_point(scenario, point),
        follower=[link.Saturate()] if point.get("both_ways") else [],
        **_make_options(level, point),
    )
    return {name: getattr(result, name) for name in LINK_COLUMNS}


def _is_option(key: str) -> bool:
    return key in OPTION_KEYS or key.startswith(POLICY_PARAMETER_PREFIX)


def _apply_point(scenario: air.Scenario, point: Row) -> air.Scenario:
    return scenario.override({key: value for key, value in point.items() if not _is_option(key)})


def _make_options(level: str, point: Row) -> dict[str, Any]:
    """Return the keyword arguments of `link.Simulation` for ``point``."""
    options = {"level": level} | {key: point[key] for key in point if key in OPTION_KEYS}
    options["policy"] = _make_policy_text(point)
    if not isinstance(both_ways := options.pop("both_ways", False), bool):
        raise ValueError(f"both_ways must be true or false, got {both_ways!r}")
    if (key_file := options.pop("key_file", None)) is not None:
        options["key"] = link.load_key(Path(str(key_file)))
    if "rates" in options:
        rates = options["rates"]
        text = " ".join(map(str, rates)) if isinstance(rates, list | tuple) else str(rates)
        options["rates"] = parse_rates(text)
    return options


def _make_policy_text(point: Row) -> str:
    parameters = (
        f"{key.removeprefix(POLICY_PARAMETER_PREFIX)}={value!r}"
        for key, value in point.items()
        if key.startswith(POLICY_PARAMETER_PREFIX)
    )
    return ",".join([str(point["policy"]), *parameters])


def _serialize_scenario(scenario: air.Scenario) -> str:
    """Return a text that is independent of the files' directories and of unused scenario keys."""
    keys = scenario.model_dump(mode="json", exclude_defaults=True)
    for table, key in find_file_keys(keys):
        table[key] = Path(table[key]).name
    return json.dumps(keys, sort_keys=True)
