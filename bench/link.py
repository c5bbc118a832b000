# SPDX-License-Identifier: GPL-3.0-or-later
"""The link's speed by interface, its goodput beside the oracle's, and its outages.

With --full, the last two use more scenarios at the sample level, which takes about 15 minutes.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import timing
from agilephy import air, link
from agilephy.cli.output import print_table
from agilephy.experiments.link_scenarios import make_changing_scenario, measure_outage_ms

CLEAN_SCENARIO = air.make_scenario({"seconds": 2, "channel": [{"number": 36, "snr_db": 30}]})
FIRST_SEED = 1000  # No constant of the link was chosen on these.

Row = tuple[str, str]


def measure_library() -> Iterator[Row]:
    yield "goodput, one 30 dB channel", f"{link.simulate(CLEAN_SCENARIO).goodput_mbps:.1f} Mb/s"
    for name, scenario in (
        ("one clean channel", CLEAN_SCENARIO),
        ("fading", make_changing_scenario(1, 2, is_harsh=True)),
    ):
        for level in ("samples", "frames"):
            cpu_s = timing.measure_cpu_s(partial(link.simulate, scenario, level=level), 2)
            yield f"library, {name}, {level}", f"{scenario.seconds / cpu_s:.1f} x real time"


def measure_scaling() -> Iterator[Row]:
    """Run the frame level with a clean channel for each link, after the links have joined."""
    for link_count in (1, 4, 16):
        channels = [{"number": 36 + 4 * index, "snr_db": 30} for index in range(link_count)]
        scenario = air.make_scenario({"links": link_count, "channel": channels})
        simulation = link.Simulation(scenario, [link.Saturate()], [], "frames")
        simulation.run_until(1)
        start_s = time.process_time()
        simulation.run_until(2)
        cpu_ms = 1e3 * (time.process_time() - start_s) / link_count
        yield f"library, {link_count} links, frames", f"{cpu_ms:.0f} ms of CPU per link and second"


def measure_command(directory: Path) -> Iterator[Row]:
    for megabytes in (0.1, 30):
        (directory / "in").write_bytes(np.random.default_rng(0).bytes(int(megabytes * 1e6)))
        usage = timing.time_command("link", "--send", directory / "in", "--save", directory / "out")
        yield f"command, a {megabytes:g} MB file", f"{usage.cpu_s:.2f} s of CPU"


def measure_goodput(count: int, level: str) -> Iterator[Row]:
    for is_harsh in (False, True):
        seeds = range(FIRST_SEED, FIRST_SEED + count)
        scenarios = [make_changing_scenario(seed, is_harsh=is_harsh) for seed in seeds]
        shares = [
            link.simulate(scenario, level=level).goodput_mbps
            / link.simulate(scenario, level=level, policy="oracle").goodput_mbps
            for scenario in scenarios
        ]
        name = f"of the oracle, {count} {'harsh' if is_harsh else 'mixed'} scenarios, {level}"
        low_count = sum(share < 0.9 for share in shares)
        yield (
            name,
            f"mean {statistics.mean(shares):.1%}, worst {min(shares):.1%}; {low_count} under 90%",
        )


def measure_outages(count: int, level: str) -> Iterator[Row]:
    for name, fault, usable_channel_count, scenario_keys in (
        ("a jam, 7 channels left", "jam", 7, {}),
        ("a jam, 1 left", "jam", 1, {}),
        ("a jam, 7 weak, fading or busy ones left", "jam", 7, {"is_impaired": True}),
        ("a jam, 7 left, half of the feedback lost", "jam", 7, {"feedback_loss": 0.5}),
        ("a jam, 7 left, 3 ms retunes", "jam", 7, {"retune_ms": 3}),
        ("a jam, 1 left, 3 ms retunes", "jam", 1, {"retune_ms": 3}),
        (
            "a jam, 7 left, 105 ms retunes, once, frames",
            "jam",
            7,
            {"retune_ms": 105, "level": "frames"},
        ),
        ("the follower's restart, 1 of 8 works", "follower", 1, {}),
        ("the leader's restart, 1 of 8 works", "leader", 1, {}),
    ):
        seeds = range(FIRST_SEED, FIRST_SEED + (1 if "level" in scenario_keys else count))
        options: dict[str, Any] = {"level": level, **scenario_keys}
        times_ms = [
            measure_outage_ms(seed, fault, usable_channel_count, **options) for seed in seeds
        ]
        median_ms = statistics.median(times_ms)
        slow_count = sum(time_ms > 100 for time_ms in times_ms)
        yield (
            f"outage after {name}",
            f"median {median_ms:.0f} ms, worst {max(times_ms):.0f} ms; {slow_count} over 100 ms",
        )


def main() -> None:
    full = "--full" in sys.argv
    level = "samples" if full else "frames"
    with tempfile.TemporaryDirectory() as name:
        rows = [*measure_library(), *measure_scaling(), *measure_command(Path(name))]
    rows += [
        *measure_goodput(10 if full else 3, level),
        *measure_outages(100 if full else 5, level),
    ]
    print_table(("link", "measured"), rows)


if __name__ == "__main__":
    main()
