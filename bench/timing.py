# SPDX-License-Identifier: GPL-3.0-or-later
"""The benchmarks' clock: CPU time, of all threads and of child processes that have ended."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple


class Usage(NamedTuple):
    """What a process took, start-up included."""

    wall_s: float
    cpu_s: float
    peak_mb: float


def get_cpu_time_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure_cpu_s(job: Callable[[], object], repeats: int = 3) -> float:
    """Return the least of a few runs."""
    times = []
    for _ in range(repeats):
        start = get_cpu_time_s()
        job()
        times.append(get_cpu_time_s() - start)
    return min(times)


def measure_mean_s(function: Callable[[Any], object], items: Collection[Any]) -> float:
    """Return the mean time of a call on one of the items."""
    return measure_cpu_s(lambda: list(map(function, items))) / len(items)


def time_python(*arguments: object) -> Usage:
    """Run Python under GNU time, since a child's peak memory starts from its parent's."""
    with tempfile.NamedTemporaryFile("r") as report:
        words = ["time", "-f%e %M", f"-o{report.name}", sys.executable, *map(str, arguments)]
        start = get_cpu_time_s()
        done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            raise RuntimeError(f"{arguments} failed: {done.stderr}")
        wall_s, peak_kb = map(float, report.read().split())
    return Usage(wall_s, get_cpu_time_s() - start, peak_kb / 1024)


def time_command(*arguments: object) -> Usage:
    """Run ``agilephy``."""
    return time_python("-m", "agilephy", *arguments)
