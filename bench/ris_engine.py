# SPDX-License-Identifier: GPL-3.0-or-later
"""The ris_cnn core's frame rate for each shipped network and batch, from simulated cycles."""

import argparse

import numpy as np

from agilephy.cli.output import print_table
from agilephy.offload import VerilatorDevice
from agilephy.offload.cores.ris_cnn import CORE
from agilephy.ris.engine import Engine
from agilephy.ris.engine.driver import run_schedule

PORT_MHZ = 187.5  # The X310's CHDR clock.
WORKLOADS = (("compact", 1), ("paper", 1), ("paper", 8), ("paper", 40))  # Network, frame count.


def count_cycles(network: str, frame_count: int, clock_mhz: float) -> int:
    """Return the cycles from the first word in to the last word out."""
    engine, simulation = Engine(network), VerilatorDevice(CORE)
    simulation.shake(0, gaps=max(0, 1 - PORT_MHZ / clock_mhz), stalls=0)
    images = np.zeros((frame_count, *engine.layers[0].input_size, 3), np.uint8)
    has_code = network == "compact"  # Its weights stay in the core after the first frame.
    if has_code:
        run_schedule(simulation, engine.schedule, images)
    start_cycle = simulation.cycle
    run_schedule(simulation, engine.schedule, images, has_code)
    return simulation.cycle - start_cycle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clock-mhz", type=float, default=107.143, help="the core's clock")
    clock_mhz = parser.parse_args().clock_mhz
    rows = []
    for network, frame_count in WORKLOADS:
        cycle_count = count_cycles(network, frame_count, clock_mhz)
        seconds = cycle_count / clock_mhz / 1e6
        rates = (f"{frame_count / seconds:.0f}", f"{seconds * 1e3:.3f}")
        rows.append((network, frame_count, cycle_count // frame_count, *rates))
    headings = ("network", "frames", "cycles per frame", "frames per second", "latency, ms")
    title = f"At {clock_mhz:g} MHz. Martín-Martín et al.: 971 frames per second, 1.03 ms"
    print_table(headings, rows, title)


if __name__ == "__main__":
    main()
