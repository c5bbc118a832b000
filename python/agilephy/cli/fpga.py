# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy fpga``."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agilephy.cli.options import JsonOption
from agilephy.cli.output import print_json, print_table

if TYPE_CHECKING:
    from agilephy.experiments.core_report import CoreReport

NAMES_HELP = "Cores, or the images link, classifiers, control and learners."
IMAGES_TITLE = "Images, with shells and endpoints; on the E310, with UHD's radio and crossbars too"
DEFAULT_SEEDS = 3
HEADINGS = {"lut": "LUT", "ff": "FF", "dsp": "DSP", "bram36": "BRAM36"}
ESTIMATES_NOTE = """\
These are estimates: Yosys for 7-series, with no placement or routing, on fixed-point designs.
The published figures come from the vendors' tools, and from other number formats."""

command = typer.Typer(help="Report the cores' resource usage, and prepare a USRP image build.")


def _format_json(report: "CoreReport", include_yosys_report: bool) -> dict[str, Any]:
    fields = asdict(report.estimate) | {"cycles": report.cycles, "paper": report.core.paper}
    return fields | {"yosys": report.yosys_report} if include_yosys_report else fields


def _print_core_tables(reports: list["CoreReport"]) -> None:
    rows = [
        [
            report.core.name,
            *(f"{getattr(report.estimate, key):,g}" for key in HEADINGS),
            f"{report.estimate.logic_delay_ns:.2f}",
            report.core.paper,
        ]
        for report in reports
    ]
    print_table(["core", *HEADINGS.values(), "logic ns", "published design"], rows, "Bare cores")
    rows = [
        [report.core.name, workload, f"{cycle_count:,g}"]
        for report in reports
        for workload, cycle_count in report.cycles.items()
    ]
    print_table(["core", "workload", "cycles"], rows, "\nSimulated")


def _print_image_table(reports: list["CoreReport"]) -> None:
    from agilephy.offload.rfnoc.utilization import MAX_UTILIZATION, estimate_images

    rows = []
    for image in estimate_images({report.core: report.estimate for report in reports}):
        capacity = image.model.capacity
        cells = [f"{n:,.0f} ({n / capacity[key]:.0%})" for key, n in image.resources.items()]
        rows.append([image.model.name, image.image_name, *cells, "yes" if image.fits else "no"])
    headings = ["device", "image", *HEADINGS.values(), f"under {MAX_UTILIZATION:.0%}"]
    print_table(headings, rows, f"\n{IMAGES_TITLE}")


@command.command("report")
def print_report(
    names: Annotated[list[str] | None, typer.Argument(help=f"{NAMES_HELP} Default: all.")] = None,
    path: Annotated[bool, typer.Option("--path", help="Add cells and critical paths.")] = False,
    route: Annotated[
        bool, typer.Option("--route", help="Report the clock after routing with nextpnr.")
    ] = False,
    part: Annotated[
        str | None, typer.Option(help="With --route: xc7z020, or xc7k325t (ris_cnn's default).")
    ] = None,
    speed_grade: Annotated[
        int | None, typer.Option(help="With --route: 1 to 3. Default: 1, or 2 on xc7k325t.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="With --route: the number of seeds. Default: 3.")
    ] = None,
    placer: Annotated[
        str | None, typer.Option(help="With --route: heap (default), or static, which is slower.")
    ] = None,
    shell: Annotated[
        Path | None,
        typer.Option(help="With --route: add the RFNoC shell, from this source tree of UHD."),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Estimate each core's resources and logic delay with Yosys, and count its cycles.

    The first run takes minutes. Later runs synthesize only the cores whose Verilog has changed.
    """
    from agilephy.experiments.core_report import measure_cores
    from agilephy.offload.cores import list_core_names
    from agilephy.offload.rfnoc.image import resolve_cores

    cores = resolve_cores(names or list_core_names())
    if route:
        from agilephy.cli.fpga_routing import format_routing_json, print_routing_reports
        from agilephy.experiments.core_routing import route_core, select_part

        options = (seeds or DEFAULT_SEEDS, placer or "heap", shell)
        routed = [route_core(c, select_part(c, part, speed_grade), *options) for c in cores]
        if json:
            print_json({report.core.name: format_routing_json(report) for report in routed})
        else:
            print_routing_reports(routed, has_shell=shell is not None, include_cells=path)
        return
    if (part, speed_grade, seeds, placer, shell) != (None,) * 5:
        raise ValueError("--part, --speed-grade, --seeds, --placer and --shell require --route")
    reports = []
    for report in measure_cores(cores):
        if sys.stderr.isatty():
            print(f"measured {report.core.name}", file=sys.stderr)
        reports.append(report)
    if json:
        print_json({report.core.name: _format_json(report, path) for report in reports})
        return
    if path:
        print(*(report.yosys_report for report in reports), sep="", end="")
    _print_core_tables(reports)
    _print_image_table(reports)
    print(f"\n{ESTIMATES_NOTE}")


@command.command("prepare")
def prepare_image(
    device: Annotated[str, typer.Argument(help="e310 or x310.")],
    names: Annotated[list[str], typer.Argument(help=NAMES_HELP)],
    uhd: Annotated[Path, typer.Option(help="The source of UHD 4.3 to 4.11, with fpga/ and host/.")],
    out: Annotated[Path, typer.Option(help="The output directory, new or empty.")],
    speed_grade: Annotated[
        int | None, typer.Option(help="The speed grade of an E310's FPGA: 1, or 3 (default).")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write the sources for a Vivado build of an image, and print the build command."""
    from agilephy.offload.rfnoc.image import find_usrp_model, resolve_cores
    from agilephy.offload.rfnoc.oot_module import write_oot_module
    from agilephy.offload.rfnoc.uhd_source import UhdSource
    from agilephy.radio.diagnostics import check_uhd_versions

    model, cores = find_usrp_model(device), resolve_cores(names)
    source = UhdSource(uhd)
    module = write_oot_module(model, cores, source, out, speed_grade)
    versions = check_uhd_versions(source, include_bindings=False)
    if versions.state == "fault":
        print(f"warning: {versions.detail}. {versions.cure}", file=sys.stderr)
    if json:
        core_names = [core.name for core in cores]
        print_json({"cores": core_names, "files": module.file_names, "build": module.build_command})
    else:
        target = f"{model.get_build_target(speed_grade)} with UHD {source.version}"
        print(f"Wrote {len(module.file_names)} files for {target} to {out.resolve()}.")
        print(f"With Vivado installed, build the image with\n  {module.build_command}")


@command.command("registers")
def print_registers(
    names: Annotated[list[str] | None, typer.Argument(help=f"{NAMES_HELP} Default: all.")] = None,
    json: JsonOption = False,
) -> None:
    """Print the cores' registers, memories, packets and error flags, as Markdown."""
    from agilephy.offload.cores import list_core_names
    from agilephy.offload.rfnoc.image import resolve_cores
    from agilephy.offload.toolchain.register_map import render_register_map

    cores = resolve_cores(names or list_core_names())
    if json:
        print_json({c.name: {"registers": c.all_registers, "memories": c.memories} for c in cores})
    else:
        print(render_register_map(cores), end="")
