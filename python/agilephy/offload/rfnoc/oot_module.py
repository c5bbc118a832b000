# SPDX-License-Identifier: GPL-3.0-or-later
"""The out-of-tree module from which ``rfnoc_image_builder`` and Vivado build an image."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agilephy.offload.description import Core
from agilephy.offload.rfnoc.block import generate_block_files, render_block_yaml
from agilephy.offload.rfnoc.image import UsrpModel, get_instance_name, render_image_yaml
from agilephy.offload.rfnoc.uhd_source import UhdSource
from agilephy.offload.rfnoc.utilization import estimate_resources, fits_in_fpga
from agilephy.offload.toolchain.cache import write_files
from agilephy.offload.toolchain.verilog import render_template

CONSTRAINTS_FILE = "agilephy_clocks.xdc"


@dataclass(frozen=True)
class OotModule:
    """A written module: its files' relative paths, and the shell command that builds the image."""

    file_names: list[str]
    build_command: str


def get_image_yaml_path(model: UsrpModel) -> str:
    """Return the path of the image's YAML, relative to the module's directory."""
    return f"icores/{model.name}_rfnoc_image_core.yml"


def generate_oot_files(
    model: UsrpModel, cores: Sequence[Core], uhd: UhdSource, speed_grade: int | None = None
) -> dict[str, str]:
    """Return the text of each of the module's files, by relative path."""
    sources: dict[str, str] = {}
    for core in cores:
        for name, text in generate_block_files(core, model.clock, uhd).items():
            if sources.setdefault(name, text) != text:
                raise ValueError(f"{core.name} and another core generate conflicting files {name}")
    constraints = [
        render_template("rfnoc/half_clock.xdc.in", instance=get_instance_name(core))
        for core in cores
        if model.has_fast_clock
    ]
    sources["Makefile.srcs"] = render_template(
        "rfnoc/Makefile.srcs.in",
        source_variable="RFNOC_OOT_SRCS" if uhd.version < (4, 7) else "AGILEPHY_SRCS",
        sources="".join(f"    {name} \\\n" for name in sorted(sources)),
        constraints=CONSTRAINTS_FILE if constraints else "",
    )
    if constraints:
        sources[CONSTRAINTS_FILE] = "\n".join(constraints)
    files = {f"fpga/{name}": text for name, text in sources.items()}
    block_directory = "rfnoc/blocks" if uhd.version == (4, 8) else "blocks"
    for core in cores:
        files[f"{block_directory}/{core.module}.yml"] = render_block_yaml(core, model.clock)
    image_yaml = render_image_yaml(model, cores, uhd.version, speed_grade)
    return files | {get_image_yaml_path(model): image_yaml}


def write_oot_module(
    model: UsrpModel,
    cores: Sequence[Core],
    uhd: UhdSource,
    output_directory: Path,
    speed_grade: int | None = None,
) -> OotModule:
    """Write the module to ``output_directory``, which must be new or empty.

    Raises ValueError, and writes nothing, if the RFNoC overhead of ``cores`` exceeds the FPGA or
    a path is unusable.
    """
    for core in cores:
        if not model.supports_core(core):
            raise ValueError(f"the core {core.name} requires an X310")
    if not fits_in_fpga(model, estimate_resources(model, cores)):
        raise ValueError(
            f"these {len(cores)} cores exceed the FPGA resources of the {model.name}; "
            "see `agilephy fpga report`"
        )
    output_directory = output_directory.resolve()
    if output_directory.exists() and any(output_directory.iterdir()):
        raise ValueError(f"{output_directory} is not empty; specify a new or empty directory")
    for path in map(str, (output_directory, uhd.path)):
        if shlex.quote(path) != path:
            raise ValueError(
                f"UHD's makefiles do not support the spaces or special characters in {path!r}"
            )
    files = generate_oot_files(model, cores, uhd, speed_grade)
    write_files(output_directory, files)
    image_yaml_path = output_directory / get_image_yaml_path(model)
    return OotModule(
        sorted(files),
        f"rfnoc_image_builder -y {image_yaml_path} -I {output_directory} -F {uhd.path / 'fpga'}",
    )
