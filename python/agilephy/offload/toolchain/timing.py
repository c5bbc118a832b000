# SPDX-License-Identifier: GPL-3.0-or-later
"""Setup timing analysis of a single-clock design, from the SDF that nextpnr writes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

from agilephy.offload.toolchain import dsp_timing as dsp

_MAX_DELAY = r"\([^:]*:[^:]*:([^)]*)\)"  # The last of (min:typical:max), in ps.
_INTERCONNECT = re.compile(rf"\(INTERCONNECT (\S+) (\S+) {_MAX_DELAY} {_MAX_DELAY}")
_IOPATH = re.compile(rf"\(IOPATH (\S+) (\S+) {_MAX_DELAY} {_MAX_DELAY}")
_SETUP = re.compile(rf"\(SETUPHOLD \(posedge (\S+)\) \(posedge (\S+)\) {_MAX_DELAY}")
_CONSTANT_DRIVERS = ("$PACKER_GND", "$PACKER_VCC")

Pin = str  # "cell/port".


class SetupCheck(NamedTuple):
    """``data`` must be stable ``setup_ns`` before the edge at ``clock``."""

    data: Pin
    clock: Pin
    setup_ns: float


@dataclass(frozen=True)
class TimingPath:
    """The slowest path into one pin.

    Attributes:
        period_ns: The shortest clock period that it allows, with setup time and clock skew.
        cells: Each cell from the launching register to the capturing one, with the arrival
            time in ns at its last pin on the path.
    """

    period_ns: float
    cells: list[tuple[str, float]]


def _get_cell(pin: Pin) -> str:
    return pin.rpartition("/")[0]


def _get_bus(pin: Pin) -> str:
    return pin.rpartition("/")[2].rstrip("0123456789")


class TimingGraph:
    """The delays between the pins of a routed design.

    Args:
        sdf: The output of ``nextpnr --sdf``.
        dsp_cells: The parameters of each DSP48E1, by cell name. `dsp_timing` replaces their arcs.
        dsp_delay_scale: The factor on the delays of `dsp_timing`, for the part and speed grade.
    """

    def __init__(
        self, sdf: str, dsp_cells: Mapping[str, Mapping[str, str]], dsp_delay_scale: float = 1.0
    ) -> None:
        self._arcs: dict[Pin, dict[Pin, float]] = defaultdict(dict)  # By sink, then by source.
        self.checks: list[SetupCheck] = []
        _, nets, *cells = sdf.replace("\\", "").split("(CELL\n")
        dsp_pins: dict[str, set[Pin]] = {name: set() for name in dsp_cells}
        for source, sink, *delays_ps in _INTERCONNECT.findall(nets):
            if not source.startswith(_CONSTANT_DRIVERS):
                self._add_arc(source, sink, max(map(float, delays_ps)) / 1000)
                for pin in (source, sink):
                    dsp_pins.get(_get_cell(pin), set()).add(pin)
        for text in cells:
            name = text.partition("(INSTANCE ")[2].partition(")\n")[0]
            if name not in dsp_cells:
                self._add_cell(name, text)
        for name, pins in dsp_pins.items():
            if not pins:
                raise ValueError(f"the DSP cell {name} is not in nextpnr's SDF")
            self._add_dsp(name, dsp_cells[name], pins, dsp_delay_scale)

    def _add_arc(self, source: Pin, sink: Pin, delay_ns: float) -> None:
        self._arcs[sink][source] = max(delay_ns, self._arcs[sink].get(source, delay_ns))

    def _add_cell(self, name: str, text: str) -> None:
        for source, sink, *delays_ps in _IOPATH.findall(text):
            self._add_arc(f"{name}/{source}", f"{name}/{sink}", max(map(float, delays_ps)) / 1000)
        self.checks += [
            SetupCheck(f"{name}/{data}", f"{name}/{clock}", float(setup_ps) / 1000)
            for data, clock, setup_ps in _SETUP.findall(text)
        ]

    def _add_dsp(
        self, name: str, parameters: Mapping[str, str], pins: set[Pin], scale: float
    ) -> None:
        clock, result = f"{name}/CLK", f"{name}/result"  # `result` stands for all bits of P.
        for pin in sorted(pins - {clock}):
            bus = _get_bus(pin)
            if pin in self._arcs:
                stages = dsp.list_stages(parameters, bus)
                enabled = [s for s in stages if dsp.is_enabled(parameters, s.parameter)]
                if enabled or not stages:
                    setup_ns = enabled[0].setup_ns if enabled else dsp.CONTROL_SETUP_NS
                    self.checks.append(SetupCheck(pin, clock, scale * setup_ns))
                if enabled:
                    self._add_arc(clock, result, scale * enabled[-1].clock_to_p_ns)
                elif stages:
                    self._add_arc(pin, result, scale * (stages[-1].setup_ns + dsp.BYPASS_TO_P_NS))
            elif bus in ("ACOUT", "BCOUT"):
                sources = [pin.replace("COUT", ""), pin.replace("COUT", "CIN")]
                for source in [clock] if dsp.is_enabled(parameters, f"{bus[0]}REG") else sources:
                    self._add_arc(source, pin, scale * dsp.OPERAND_CASCADE_NS)
            else:
                self._add_arc(result, pin, 0.0 if bus == "P" else scale * dsp.CASCADE_OUTPUT_NS)

    def list_paths(self) -> Iterator[TimingPath]:
        """Yield the slowest path into each register input, from the slowest of all."""
        clock_pins = {check.clock for check in self.checks}
        arrivals_ns = {source: 0.0 for pin in clock_pins for source in self._arcs.get(pin, ())}
        previous: dict[Pin, Pin] = {}
        for pin in TopologicalSorter(self._arcs).static_order():
            candidates = [
                (arrivals_ns[source] + delay_ns, source)
                for source, delay_ns in self._arcs.get(pin, {}).items()
                if source in arrivals_ns
            ]
            if candidates:
                arrivals_ns[pin], previous[pin] = max(candidates)
        periods = [
            (arrivals_ns[data] + setup_ns - arrivals_ns[clock], data)
            for data, clock, setup_ns in self.checks
            if data in arrivals_ns and clock in arrivals_ns
        ]
        for period_ns, endpoint in sorted(periods, reverse=True):
            pins = [endpoint]
            while previous[pins[-1]] in previous:  # Ends at the launching register's clock pin.
                pins.append(previous[pins[-1]])
            launch_ns = arrivals_ns[pins[-1]]
            cells = {_get_cell(pin): arrivals_ns[pin] - launch_ns for pin in pins[:0:-1]}
            capture = (_get_cell(endpoint), arrivals_ns[endpoint] - launch_ns)
            yield TimingPath(period_ns, [*cells.items(), capture])
