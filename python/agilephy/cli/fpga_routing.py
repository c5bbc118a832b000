# SPDX-License-Identifier: GPL-3.0-or-later
"""The output of ``agilephy fpga report --route``."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from agilephy.cli.output import print_table
from agilephy.experiments.core_routing import RoutingReport
from agilephy.offload.toolchain.routing import UNTIMED_PATHS

SUMMARY_PATH_COUNT = 5
UNCALIBRATED_WARNING = """\
These frequencies are too high: nextpnr's chip database has placeholder delays for LUTs and
flip-flops. Generate it with a timing calibration (docs/fpga.md, Routed timing)."""


def format_routing_json(report: RoutingReport) -> dict[str, Any]:
    """Return a report's fields, with the critical paths of its slowest seed."""
    return {
        "part": str(report.part),
        "mhz": [timing.max_frequency_mhz for timing in report.timings],
        "calibrated": report.slowest.is_calibrated,
        "paths": [asdict(path) for path in report.slowest.paths],
        "not_timed": UNTIMED_PATHS,
    }


def _print_paths(report: RoutingReport, include_cells: bool) -> None:
    paths = report.slowest.paths[: None if include_cells else SUMMARY_PATH_COUNT]
    rows = [
        [f"{path.period_ns:.2f}", len(path.cells) - 2, path.cells[0][0], path.cells[-1][0]]
        for path in paths
    ]
    title = f"Critical paths of {report.core.name}, seed {report.slowest.seed}"
    print_table(["period ns", "logic cells", "from", "to"], rows, title)
    for path in paths[:SUMMARY_PATH_COUNT] if include_cells else ():
        print(f"\n{path.period_ns:.2f} ns; arrival times:")
        print(*(f"{arrival_ns:7.2f}  {name}" for name, arrival_ns in path.cells), sep="\n")
    print()


def print_routing_reports(
    reports: Sequence[RoutingReport], has_shell: bool, include_cells: bool
) -> None:
    """Print the critical paths, the frequencies, and what the analysis leaves out."""
    for report in reports:
        _print_paths(report, include_cells)
    rows = [
        [report.core.name, report.part, *(f"{t.max_frequency_mhz:.1f}" for t in report.timings)]
        for report in reports
    ]
    headings = ["core", "part", *(f"seed {timing.seed}" for timing in reports[0].timings)]
    scope = "RFNoC shells" if has_shell else "control registers"
    print_table(headings, rows, f"Maximum clock in MHz, of the cores with their {scope}")
    print("\nThis is nextpnr's delay model, not Vivado's. It does not time:")
    print(*(f"- {description}" for description in UNTIMED_PATHS), sep="\n")
    if not all(report.slowest.is_calibrated for report in reports):
        print(f"\n{UNCALIBRATED_WARNING}")
