# SPDX-License-Identifier: GPL-3.0-or-later
"""The statistics of a sweep's metric over its seeds: means, intervals and paired differences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from agilephy.experiments.sweep.grid import Row
from agilephy.util.intervals import compute_mean_interval, compute_wilson_interval
from agilephy.util.key_values import parse_value, split_assignment

Label = int | float | str
Setting = tuple[Label, ...]  # A value for each varied key.


class Baseline(NamedTuple):
    """The value of ``key`` with which its other values are compared."""

    key: str
    value: Label

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class Estimate(NamedTuple):
    """A mean, and its 95% confidence interval if the samples give one."""

    mean: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Summary:
    """The estimates of each setting, in the order in which the values were requested.

    Attributes:
        keys: The varied keys, other than ``seed``.
        differences: For each setting but the baseline's, its metric minus that of the setting that
            differs only by the baseline value, paired by seed.
    """

    keys: list[str]
    metric: str
    seed_count: int
    means: dict[Setting, Estimate]
    baseline: Baseline | None
    differences: dict[Setting, Estimate]

    def list_records(self) -> list[dict[str, Any]]:
        """Return the JSON object of each setting, sorted by its values."""
        records = []
        for setting in sorted(self.means, key=lambda s: [(type(v) is str, v) for v in s]):
            record: dict[str, Any] = dict(zip(self.keys, setting, strict=True))
            record[self.metric], record["interval"] = self.means[setting]
            record["seeds"] = self.seed_count
            if self.baseline:
                record["baseline"] = str(self.baseline)
                difference = self.differences.get(setting, (None, None))
                record["difference"], record["difference_interval"] = difference
            records.append(record)
        return records


def select_baseline(points: Sequence[Row], assignment: str | None) -> Baseline | None:
    """Return the baseline that ``KEY=VALUE`` names, or raise ValueError if the grid lacks it.

    The default is the first policy, or else the first value of the first categorical key.
    """
    axes = _find_varied_axes(points)
    if assignment is None:
        keys = [key for key, values in axes.items() if is_categorical(values)]
        key = "policy" if "policy" in keys else next(iter(keys), "")
        return Baseline(key, axes[key][0]) if key else None
    key, text = split_assignment(assignment)
    if key not in axes:
        raise ValueError(
            f"--baseline needs a varied key ({', '.join(axes) or 'none'}), got {key!r}"
        )
    for value in axes[key]:
        if value in (text, _make_label(parse_value(text))):
            return Baseline(key, value)
    raise ValueError(f"--baseline needs a value that {key} takes, got {text!r}")


def summarize_sweep(
    points: Sequence[Row],
    metric: str,
    metric_values: Sequence[float],
    baseline: Baseline | None = None,
    trial_count: int | None = None,
) -> Summary:
    """Return the statistics of ``metric_values``, which has one value for each of ``points``.

    Intervals are by Student's t over the seeds. With ``trial_count``, each value is a proportion of
    that many independent trials, and a mean has the Wilson interval of the trials of all seeds.
    """
    keys = list(_find_varied_axes(points)) or [next(key for key in points[0] if key != "seed")]
    samples: dict[Setting, dict[int, float]] = {}
    for point, value in zip(points, metric_values, strict=True):
        setting = tuple(_make_label(point[key]) for key in keys)
        samples.setdefault(setting, {})[point["seed"]] = value
    means, differences = {}, {}
    for setting, by_seed in samples.items():
        values = list(by_seed.values())
        means[setting] = (
            _estimate_proportion(values, trial_count) if trial_count else _estimate_mean(values)
        )
        if baseline and setting[index := keys.index(baseline.key)] != baseline.value:
            reference = samples[*setting[:index], baseline.value, *setting[index + 1 :]]
            differences[setting] = _estimate_mean([by_seed[s] - reference[s] for s in by_seed])
    return Summary(keys, metric, len(values), means, baseline, differences)


def is_categorical(values: Sequence[Label]) -> bool:
    """Return whether any of an axis's ``values`` is not a number."""
    return any(isinstance(value, str) for value in values)


def _make_label(value: Any) -> Label:
    return value if type(value) in (int, float) else str(value)


def _find_varied_axes(points: Sequence[Row]) -> dict[str, list[Label]]:
    axes = {
        key: list(dict.fromkeys(_make_label(point[key]) for point in points))
        for key in points[0]
        if key != "seed"
    }
    return {key: values for key, values in axes.items() if len(values) > 1}


def _estimate_mean(values: list[float]) -> Estimate:
    if len(values) == 1 or not all(map(math.isfinite, values)):
        return Estimate(fmean(values), None)
    return Estimate(*compute_mean_interval(values))


def _estimate_proportion(values: list[float], trial_count: int) -> Estimate:
    count = round(sum(values) * trial_count)
    return Estimate(fmean(values), compute_wilson_interval(count, trial_count * len(values)))
