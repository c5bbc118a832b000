# SPDX-License-Identifier: GPL-3.0-or-later
"""The simulator's speed, compared with clocking the same model from Python."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np

from agilephy.cli.output import print_table
from agilephy.offload import Core, Stream, VerilatorDevice
from agilephy.offload.cores import find_core, list_core_names
from timing import measure_cpu_s, measure_mean_s

Row = tuple[str, str, str]
CYCLE_COUNT = 200_000
OPEN_CORE_SCRIPT = """
from agilephy.offload import VerilatorDevice
from agilephy.offload.cores import find_core
VerilatorDevice(find_core({!r}))
"""


def measure_startup() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"AGILEPHY_CACHE": cache_directory}
        for case, name in (
            ("first use ever", "cqi_tree"),
            ("first use", "bandit"),
            ("later", "bandit"),
        ):
            command = [sys.executable, "-c", OPEN_CORE_SCRIPT.format(name)]
            elapsed_s = measure_cpu_s(
                partial(subprocess.run, command, env=environment, check=True), 1
            )
            yield f"open {name} in a new process", case, f"{elapsed_s:.2f} s"


def measure_calls() -> Iterator[Row]:
    simulation = VerilatorDevice(find_core("bandit"))
    for packet_count in (1, 10_000):
        elapsed_s = (
            measure_mean_s(
                simulation.exchange, np.zeros((10_000 // packet_count, packet_count, 1), int)
            )
            / packet_count
        )
        yield (
            "a packet through the bandit",
            f"{packet_count:,} per call",
            f"{elapsed_s * 1e6:.1f} us",
        )
    elapsed_s = measure_mean_s(simulation.read, ["n_arms"] * 1000)
    yield "a register of the bandit", "read", f"{elapsed_s * 1e6:.1f} us"
    for case, clocks in (("in the harness", 100_000), ("baseline: from Python", 1)):
        elapsed_s = measure_mean_s(simulation.run, [clocks] * (100_000 // clocks)) / clocks
        yield "clocks of the idle bandit", case, f"{1e-6 / elapsed_s:.2f} M/s"


def measure_clock_rate(core: Core) -> Row:
    """Measure the simulated clock rate of ``core`` with random input words."""
    simulation = VerilatorDevice(core)
    words = np.random.default_rng(0).integers(0, 2**core.input_bits, CYCLE_COUNT, dtype=np.uint64)
    simulation.send(Stream(words, np.ones(CYCLE_COUNT, bool)))
    return (
        f"clocks of {core.name}",
        "random input",
        f"{CYCLE_COUNT / measure_cpu_s(lambda: simulation.run(CYCLE_COUNT), 1) / 1e6:.2f} M/s",
    )


def main() -> None:
    rates = [measure_clock_rate(find_core(name)) for name in list_core_names()]
    print_table(["feature", "case", "CPU"], [*measure_startup(), *measure_calls(), *rates])


if __name__ == "__main__":
    main()
