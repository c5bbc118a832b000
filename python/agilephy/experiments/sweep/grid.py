# SPDX-License-Identifier: GPL-3.0-or-later
"""The axes of a sweep, parsed from ``KEY=VALUES``, and the grid of points that they span."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from agilephy.util.key_values import parse_value, split_assignment

Row = dict[str, Any]
Axes = dict[str, Sequence[Any]]

MAX_POINTS = 1_000_000  # The grid and its keys are held in memory.
# FIRST:LAST:STEP tolerates binary rounding, so that 0:0.3:0.1 ends at exactly 0.3.
_RANGE_TOLERANCE_STEPS = 1e-9
_RANGE_DECIMALS = 12


def parse_axes(assignments: Iterable[str], defaults: Mapping[str, Sequence[Any]]) -> Axes:
    """Return the axes of ``KEY=1,2,5`` or ``KEY=FIRST:LAST:STEP``, then the other ``defaults``."""
    axes: Axes = {}
    for assignment in assignments:
        key, text = split_assignment(assignment)
        if not text or key in axes:
            raise ValueError(f"expected KEY=VALUES once for each key, got {assignment!r}")
        bounds = [parse_value(part) for part in text.split(":")]
        if key in ("policy", "rate_control") and not text.startswith(("[", '"', "'")):
            axes[key] = split_policies(text)
        elif len(bounds) > 1 and all(isinstance(bound, int | float) for bound in bounds):
            axes[key] = _expand_range(assignment, *bounds)
        else:
            axes[key] = [parse_value(part) for part in _split_values(assignment, text)]
    return axes | {key: values for key, values in defaults.items() if key not in axes}


def split_policies(text: str) -> list[str]:
    """Split ``default,ucb,alpha=2`` at each comma that does not start a ``KEY=VALUE`` parameter."""
    return [policy.strip() for policy in re.split(r",(?![^,]*=)", text)]


def make_grid(axes: Axes) -> list[Row]:
    """Return every combination of the axes' distinct values."""
    if (point_count := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise ValueError(f"a sweep has at most {MAX_POINTS} points, got {point_count}")
    distinct = ({repr(value): value for value in axis}.values() for axis in axes.values())
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*distinct)]


def vary_each_axis(axes: Axes, base_point: Row) -> Iterator[tuple[str, Row]]:
    """Yield each key with ``base_point`` set to each of its values, to validate a grid cheaply."""
    for key, values in axes.items():
        for value in values:
            yield key, base_point | {key: value}


def _split_values(assignment: str, text: str) -> list[str]:
    """Split ``text`` at each comma outside brackets and quotes."""
    parts, start, depth = [], 0, 0
    for token in re.finditer(r"""'[^']*'|"[^"]*"|.""", f"{text},"):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "," and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    if depth:
        raise ValueError(f"{assignment}: the brackets are not balanced")
    return parts


def _expand_range(
    assignment: str, first: float, last: float, step: float = 1, *extra: float
) -> list[float]:
    step_count = (last - first) / step if step else math.nan
    if extra or not 0 <= step_count < MAX_POINTS:
        raise ValueError(
            f"{assignment}: FIRST:LAST:STEP must give 1 to {MAX_POINTS} values, and a descending "
            "range needs a negative STEP"
        )
    value_count = int(step_count + _RANGE_TOLERANCE_STEPS) + 1
    return [round(first + index * step, _RANGE_DECIMALS) for index in range(value_count)]
