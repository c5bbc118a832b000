# SPDX-License-Identifier: GPL-3.0-or-later
"""The measurements of ``agilephy fpga report --route``: each core's routed clock frequency."""

from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from os import cpu_count
from pathlib import Path

from agilephy.offload import Core
from agilephy.offload.rfnoc.block import generate_block_files
from agilephy.offload.rfnoc.image import USRP_MODELS
from agilephy.offload.rfnoc.uhd_source import UhdSource
from agilephy.offload.toolchain.routing import (
    PLACERS,
    Design,
    Part,
    RoutedTiming,
    check_speed_grade,
    find_nextpnr,
)
from agilephy.offload.toolchain.verilog import FPGA_DIRECTORY, collect_unit_files

# The clock that placement aims for, by die. In an image, the cores run at 100 or 107 MHz.
TARGET_MHZ = {"xc7z020": 125.0, "xc7k325t": 214.286}


@dataclass(frozen=True)
class RoutingReport:
    """A core's timing on ``part``, for each seed."""

    core: Core
    part: Part
    timings: list[RoutedTiming]

    @property
    def slowest(self) -> RoutedTiming:
        return min(self.timings, key=lambda timing: timing.max_frequency_mhz)


def select_part(core: Core, die: str | None = None, speed_grade: int | None = None) -> Part:
    """Return the part to route for. By default it is the slowest that the core must run on."""
    die = die or ("xc7k325t" if core.requires_x310 else "xc7z020")
    return Part(die, Part.find_die(die).measured_grade if speed_grade is None else speed_grade)


def _collect_block_files(core: Core, uhd: UhdSource) -> dict[str, str]:
    clock = USRP_MODELS["x310" if core.requires_x310 else "e310"].clock
    files = generate_block_files(core, clock, uhd)
    files["xilinx_fifos.sv"] = (FPGA_DIRECTORY / "sim/xilinx_fifos.sv").read_text()
    return uhd.add_library_files(files)


def route_core(
    core: Core, part: Part, seed_count: int, placer: str, uhd_source: Path | None = None
) -> RoutingReport:
    """Route a core and its control registers with the seeds 1 to ``seed_count``.

    With ``uhd_source``, route its whole RFNoC block, with the NoC shell of that UHD version.
    """
    if placer not in PLACERS:
        raise ValueError(f"the placer must be {' or '.join(PLACERS)}, got {placer!r}")
    find_nextpnr()
    check_speed_grade(part)
    if uhd_source:
        module = f"rfnoc_block_{core.module}"
        files = _collect_block_files(core, UhdSource(uhd_source))
    else:
        module, files = core.unit_module, collect_unit_files(core)
    design = Design(module, files, part, TARGET_MHZ[part.die])
    with ThreadPool(max(1, (cpu_count() or 1) // 2)) as pool:
        timings = pool.map(partial(design.route, placer=placer), range(1, seed_count + 1))
    return RoutingReport(core, part, timings)
