# SPDX-License-Identifier: GPL-3.0-or-later
"""Timing analysis of SDF in nextpnr's layout, and of a design that nextpnr routes."""

import json
import shutil

import pytest

from agilephy.offload.toolchain.routing import NEXTPNR
from agilephy.offload.toolchain.timing import TimingGraph

NO_REGISTERS = {f"{name}REG": "0" for name in ("A", "B", "C", "D", "AD", "M", "P")}


def format_delay(delay_ps):
    return f"(1:2:{delay_ps}) (1:2:{delay_ps})"


def render_cell(name, arcs=(), setup_ps=None):
    lines = ['    (CELLTYPE "X")', f"    (INSTANCE {name})"]
    lines += [f"(IOPATH {source} {sink} {format_delay(ps)})" for source, sink, ps in arcs]
    if setup_ps is not None:
        lines.append(f"(SETUPHOLD (posedge D) (posedge CK) (1:2:{setup_ps}) (7:8:9))")
    return "  (CELL\n" + "\n".join(lines) + "\n  )\n"


def render_sdf(nets, cells):
    """Connect ``nets`` between the flip-flops `a` and `b`, whose clock arrives 0.1 ns later."""
    nets = [("clock/O", "a/CK", 1000), ("clock/O", "b/CK", 1100), *nets]
    interconnects = "".join(f"(INTERCONNECT {a} {b} {format_delay(ps)})\n" for a, b, ps in nets)
    flip_flops = [render_cell(name, [("CK", "Q", 400)], setup_ps=150) for name in "ab"]
    return "".join(["(DELAYFILE\n  (CELL\n", interconnects, *flip_flops, *cells, ")\n"])


def test_period_sums_the_slowest_path_its_setup_time_and_the_skew():
    nets = [
        ("a/Q", r"\$lut/A1", 500),
        ("a/Q", r"\$lut/A2", 900),
        (r"\$PACKER_VCC_DRV/Y", r"\$lut/A3", 9000),
        (r"\$lut/O6", "b/D", 300),
        ("b/Q", "a/D", 200),
    ]
    lut = render_cell(r"\$lut", [("A1", "O6", 600), ("A2", "O6", 100), ("A3", "O6", 100)])
    slowest, second = TimingGraph(render_sdf(nets, [lut]), {}).list_paths()
    assert slowest.period_ns == pytest.approx(0.4 + 0.5 + 0.6 + 0.3 + 0.15 - 0.1)
    assert dict(slowest.cells) == pytest.approx({"a": 0.4, "$lut": 1.5, "b": 1.8})
    assert second.period_ns == pytest.approx(0.4 + 0.2 + 0.15 + 0.1)


@pytest.mark.parametrize(
    ("parameters", "expected_ns"),  # Delays from Project X-Ray's zynq7/timings/DSP_L.sdf.
    [
        ({}, [0.4 + 3.841 + 0.15 - 0.1]),
        ({"PREG": "1"}, [0.4 + 3.722, 0.434 + 0.15 - 0.1]),
        ({"MREG": "1"}, [2.305 + 0.15 - 0.1, 0.4 + 1.928]),
        ({"AREG": "10"}, [4.009 + 0.15 - 0.1, 0.4 + 0.362]),
        ({"AREG": "1", "PREG": "1"}, [0.4 + 0.362, 0.434 + 0.15 - 0.1]),
        ({"USE_DPORT": "TRUE", "PREG": "1"}, [0.4 + 5.081, 0.434 + 0.15 - 0.1]),
        ({"USE_MULT": "NONE"}, [0.4 + 2.077 + 0.15 - 0.1]),
    ],
)
def test_dsp_paths_end_at_its_enabled_registers(parameters, expected_ns):
    nets = [("clock/O", "dsp/CLK", 1000), ("a/Q", "dsp/A3", 0), ("dsp/P17", "b/D", 0)]
    sdf = render_sdf(nets, [render_cell("dsp", [("A3", "P17", 99_000)])])
    paths = TimingGraph(sdf, {"dsp": NO_REGISTERS | parameters}).list_paths()
    assert [path.period_ns for path in paths] == pytest.approx(expected_ns, abs=0.011)


def test_dsp_that_is_missing_from_the_sdf_is_an_error():
    with pytest.raises(ValueError, match="DSP cell dsp is not in"):
        TimingGraph(render_sdf([], []), {"dsp": NO_REGISTERS})


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.skipif(not shutil.which(NEXTPNR), reason=f"needs {NEXTPNR}")
def test_report_routes_a_core_at_115_mhz(cli):
    result = cli("fpga", "report", "ris", "--route", "--seeds", "1", "--json")
    report = json.loads(result.stdout)["ris"]
    assert report["part"] == "xc7z020clg484-1"
    assert report["mhz"] == [1000 / report["paths"][0]["period_ns"]]
    assert report["mhz"][0] >= 115
