# SPDX-License-Identifier: GPL-3.0-or-later
"""Placement and routing of one module with nextpnr, for its maximum clock frequency."""

import gzip
import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agilephy.offload.toolchain.cache import Files, build_cached, run_tool
from agilephy.offload.toolchain.dsp_timing import approximate_parameters
from agilephy.offload.toolchain.synthesis import synthesize_netlist
from agilephy.offload.toolchain.timing import TimingGraph, TimingPath
from agilephy.offload.toolchain.verilog import render_module, strip_comments

NEXTPNR = "nextpnr-himbaechel"
TOP = "timing_top"
TOP_PORTS = ("clk", "serial_in", "serial_out")
PLACERS = ("heap", "static")  # The second takes longer, and does better on large designs.
MAX_PATHS = 20  # Reported for each seed.
UNTIMED_PATHS = (
    "hold times, pulse widths and clock jitter",
    "paths between two registers of one DSP, and the maximum frequency of DSPs and block RAMs",
    "clock-domain crossings: all clocks are joined into one",
    "the rest of the image, and the congestion that it causes",
)
# Inverts its input: the smallest design whose delays show the chip database's speed grade.
_PROBE = "module probe (input wire a, input wire b, output wire x, output wire y);\n"
_PROBE += "assign {x, y} = ~{a, b};\nendmodule\n"
# The output port of each cell type by which a path names the cell, in order of preference.
_NAMING_PORTS = ("Q", "O", "P", "CO")


@dataclass(frozen=True)
class Die:
    """An FPGA that nextpnr's chip databases cover.

    Attributes:
        pins: A package pin for each of `TOP_PORTS`.
        dsp_delay_scales: By speed grade, the factor on the delays of `dsp_timing`.
        measured_grade: The speed grade of Project X-Ray's delays.
    """

    package: str
    pins: tuple[str, str, str]
    dsp_delay_scales: Mapping[int, float]
    measured_grade: int


DIES = {
    "xc7z020": Die("clg484", ("Y9", "F22", "T22"), {1: 1.0, 2: 0.83, 3: 0.75}, 1),
    "xc7k325t": Die("ffg900", ("AD23", "AB27", "AC27"), {1: 0.87, 2: 0.715, 3: 0.69}, 2),
}


@dataclass(frozen=True)
class Part:
    """A die of `DIES` and a speed grade. Raises ValueError for any other."""

    die: str
    speed_grade: int

    def __post_init__(self) -> None:
        if self.speed_grade not in self.find_die(self.die).dsp_delay_scales:
            raise ValueError(f"the speed grade must be 1, 2 or 3, got {self.speed_grade}")

    @staticmethod
    def find_die(name: str) -> Die:
        """Return the die ``name``, or raise ValueError."""
        if name not in DIES:
            raise ValueError(f"the part must be {' or '.join(DIES)}, got {name!r}")
        return DIES[name]

    def __str__(self) -> str:
        return f"{self.die}{DIES[self.die].package}-{self.speed_grade}"


@dataclass(frozen=True)
class RoutedTiming:
    """The result of one seed.

    Attributes:
        paths: The slowest paths, one for each pair of signals, with cells named by their signals.
        is_calibrated: False if the chip database has placeholder delays for LUTs and flip-flops.
    """

    seed: int
    paths: list[TimingPath]
    is_calibrated: bool

    @property
    def max_frequency_mhz(self) -> float:
        return 1000 / self.paths[0].period_ns


def find_nextpnr() -> Path:
    """Return the path of nextpnr, or raise OSError."""
    if path := shutil.which(NEXTPNR):
        return Path(path).resolve()
    raise OSError(
        f"routing requires {NEXTPNR} on PATH: openXC7's nextpnr, built for the xilinx architecture "
        "with the part's chip database (docs/fpga.md, Routed timing)"
    )


def _render_top(module: str, files: Files) -> dict[str, str]:
    """Return `TOP` around ``module``, whose ports have literal widths or the width CHDR_W."""
    header = strip_comments(files[f"{module}.sv" if f"{module}.sv" in files else f"{module}.v"])
    header = header.partition(");")[0].replace("CHDR_W-1", "63")
    bit_counts, connections = {"input": 0, "output": 0}, []
    pattern = r"(input|output) +(?:wire|reg) +(?:\[ *(\d+):0\] *)?(\w+)"
    for direction, msb, port in re.findall(pattern, header):
        if port.endswith("clk"):
            connections.append(f".{port}(clk)")
        else:
            bit_count = int(msb or 0) + 1
            connections.append(f".{port}({direction}s[{bit_counts[direction]}+:{bit_count}])")
            bit_counts[direction] += bit_count
    return render_module(
        "templates/timing_top",
        TOP,
        module=module,
        input_bits=bit_counts["input"],
        output_bits=bit_counts["output"],
        connections=",\n        ".join(connections),
    )


def _name_cells(netlist: dict[str, Any]) -> dict[str, str]:
    """Return, by cell name, the shortest Verilog name of the signal that the cell drives."""
    signals: dict[int, str] = {}
    public_nets = [name for name, net in netlist["netnames"].items() if not net["hide_name"]]
    for name in sorted(public_nets, key=lambda name: (not name.startswith("top."), len(name))):
        for bit in netlist["netnames"][name]["bits"]:
            signals.setdefault(bit, name.removeprefix("top."))
    names = {}
    for cell_name, cell in netlist["cells"].items():
        bits = [bit for port in _NAMING_PORTS for bit in cell["connections"].get(port, ())]
        signal = next((signals[bit] for bit in bits if bit in signals), "")
        if not signal and not cell["hide_name"]:
            signal = re.sub(r"(\.\d+)+$", "", cell_name.removeprefix("top."))
        is_flip_flop = cell["type"].startswith("FD")
        names[cell_name] = f"{signal} ({'FF' if is_flip_flop else cell['type']})".lstrip()
    return names


def _select_paths(graph: TimingGraph, cell_names: Mapping[str, str]) -> list[TimingPath]:
    def get_name(cell: str) -> str:
        # nextpnr splits a cell into parts whose names start with the cell's, and adds buffers.
        while cell and cell not in cell_names:
            cell = cell[: max(cell.rfind("/"), cell.rfind("$"), 0)]
        return cell_names.get(cell, "(buffer)")

    paths: dict[tuple[str, str], TimingPath] = {}
    for path in graph.list_paths():
        cells = [(get_name(cell), arrival_ns) for cell, arrival_ns in path.cells]
        paths.setdefault((cells[0][0], cells[-1][0]), TimingPath(path.period_ns, cells))
        if len(paths) == MAX_PATHS:
            break
    return list(paths.values())


class Design:
    """The synthesized netlist of ``module`` between flip-flops, to route for ``part``."""

    def __init__(self, module: str, files: Files, part: Part, target_mhz: float) -> None:
        self._nextpnr = find_nextpnr()
        self._module, self._part, self._target_mhz = module, part, target_mhz
        document = json.loads(synthesize_netlist(TOP, {**files, **_render_top(module, files)}))
        netlist = document["modules"][TOP]
        # `TimingGraph` drops the backslashes of names, along with SDF's escapes.
        netlist["cells"] = {name.replace("\\", ""): c for name, c in netlist["cells"].items()}
        self._cell_names = _name_cells(netlist)
        self._dsp_cells = {}
        for name, cell in netlist["cells"].items():
            if cell["type"] == "DSP48E1":
                self._dsp_cells[name] = cell["parameters"]
                cell["parameters"] = approximate_parameters(cell["parameters"])
        self._netlist_json = json.dumps(document)

    def _get_tool_key(self) -> list[tuple[Path, int]]:
        """Return the modification times of nextpnr and of the chip database that it may load."""
        database = f"himbaechel/xilinx/chipdb-{self._part.die}.bin"
        share_directories = ("share", "../share/nextpnr", "../share")
        paths = [self._nextpnr.parent / name / database for name in share_directories]
        return [(p, p.stat().st_mtime_ns) for p in (self._nextpnr, *paths) if p.exists()]

    def _run_nextpnr(self, seed: int, placer: str) -> str:
        """Return the SDF of the routed design."""
        constraints = "".join(
            f"set_property PACKAGE_PIN {pin} [get_ports {port}]\n"
            f"set_property IOSTANDARD LVCMOS33 [get_ports {port}]\n"
            for port, pin in zip(TOP_PORTS, DIES[self._part.die].pins, strict=True)
        )
        options = f"--device {self._part} --freq {self._target_mhz} --seed {seed}"
        options += f" --placer {placer} --threads 1 --json netlist.json"
        options += " -o xdc=pins.xdc --sdf routed.sdf --timing-allow-fail"

        def route_netlist(directory: Path) -> Path:
            run_tool([self._nextpnr, *options.split()], directory)
            compressed_path = directory / "routed.sdf.gz"
            compressed_path.write_bytes(gzip.compress((directory / "routed.sdf").read_bytes(), 1))
            return compressed_path

        files = {"netlist.json": self._netlist_json, "pins.xdc": constraints}
        cache_key = (options, self._get_tool_key())
        path = build_cached(f"{self._module}.sdf.gz", files, cache_key, route_netlist)
        return gzip.decompress(path.read_bytes()).decode()

    def route(self, seed: int, placer: str = "heap") -> RoutedTiming:
        """Place and route with ``seed``, or read the result from the cache, and analyze it."""
        scale = DIES[self._part.die].dsp_delay_scales[self._part.speed_grade]
        graph = TimingGraph(self._run_nextpnr(seed, placer), self._dsp_cells, scale)
        # A placeholder gives all inputs of a flip-flop the same setup time.
        setup_times = {check.setup_ns for check in graph.checks if check.clock.endswith("/CK")}
        return RoutedTiming(seed, _select_paths(graph, self._cell_names), len(setup_times) > 1)


def check_speed_grade(part: Part) -> None:
    """Raise ValueError if the chip database would time ``part`` as another speed grade."""
    measured_part = Part(part.die, DIES[part.die].measured_grade)
    if part == measured_part:
        return
    periods_ns = {
        Design("probe", {"probe.v": _PROBE}, candidate, 100).route(seed=1).paths[0].period_ns
        for candidate in (part, measured_part)
    }
    if len(periods_ns) == 1:
        raise ValueError(
            f"nextpnr's chip database has the same delays for {part} as for {measured_part}: a "
            f"calibrated database has one speed grade. Use the grade {measured_part.speed_grade}"
        )
