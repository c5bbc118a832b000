# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a sweep in parallel, and appends its rows to a CSV file from which it can resume."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from agilephy.experiments.parallel import map_in_processes
from agilephy.experiments.sweep.grid import Row
from agilephy.experiments.sweep.point_key import InputHasher, PointKey, make_point_keys
from agilephy.experiments.sweep.result_file import open_result_file

Measure = Callable[[Row], Row]

CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Sweep:
    """A validated grid and the measurement to run on it.

    Attributes:
        measure: Returns a point's results. It must be picklable.
        setup: The options that the results depend on. A file with another setup is rejected.
        metric: The result column to summarise.
        revision: The version of ``measure``'s results. Rows of an earlier one are recomputed.
        list_inputs: Returns the files that ``measure`` reads for a point, which must not depend on
            the point's numeric values. A row is recomputed when their content changes.
    """

    points: Sequence[Row]
    measure: Measure
    setup: str
    metric: str
    revision: int = 0
    list_inputs: Callable[[Row], Sequence[Path]] = lambda point: ()


@dataclass(frozen=True)
class SweepResult:
    """The metric of each of a sweep's points, or NaN, and the number of resumed points."""

    metric_values: list[float]
    resumed_count: int


def run_sweep(
    sweep: Sweep,
    path: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int], object] = lambda completed_count: None,
    on_backup: Callable[[int, Path], object] = lambda outdated_count, backup_path: None,
) -> SweepResult:
    """Append a row to ``path`` for each point that is missing or outdated.

    Args:
        jobs: The number of local processes; None is one per core.
        scheduler: The address of a Dask scheduler, whose workers replace the local processes.
        on_progress: Called with the number of completed points.
        on_backup: Called if rows are outdated, with their count and the copy of the previous file.
    """
    hasher = InputHasher(sweep.list_inputs)
    keys = make_point_keys(sweep.points, sweep.setup, sweep.revision, hasher)
    with open_result_file(path, list(sweep.points[0]), sweep.metric) as result_file:
        values = result_file.resume(keys, on_backup)
        pending = [item for item in zip(keys, sweep.points, strict=True) if item[0] not in values]
        resumed_count = len(keys) - len(pending)
        task = partial(_measure_row, sweep.measure)
        if scheduler and pending:
            rows = _map_on_cluster(task, pending, scheduler)
        else:  # A user's module, such as a PyTorch policy, may not survive a fork.
            use_fork = not hasher.has_modules
            rows = map_in_processes(task, pending, jobs, is_ordered=False, use_fork=use_fork)
        on_progress(resumed_count)
        with closing(rows):
            for completed_count, (key, row) in enumerate(rows, resumed_count + 1):
                hasher.check_unchanged()
                result_file.append_row(key, row)
                values[key] = math.nan if row[sweep.metric] is None else row[sweep.metric]
                on_progress(completed_count)
    return SweepResult([values[key] for key in keys], resumed_count)


def _measure_row(measure: Measure, keyed_point: tuple[PointKey, Row]) -> tuple[PointKey, Row]:
    key, point = keyed_point
    return key, {**point, **measure(point)}


def _map_on_cluster(
    task: Callable[[Any], Any], items: list[Any], address: str
) -> Generator[Any, None, None]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise ValueError('a scheduler needs Dask: pip install ".[cluster]"') from None
    with Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False) as client:
        futures = client.map(task, items, pure=False)
        for _, row in as_completed(futures, with_results=True, loop=client.loop):
            yield row
