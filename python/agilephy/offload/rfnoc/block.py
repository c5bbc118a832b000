# SPDX-License-Identifier: GPL-3.0-or-later
"""A core's RFNoC block: its YAML, its wrapper, and the NoC shell that UHD generates."""

import zlib

import yaml

from agilephy.offload.description import Core
from agilephy.offload.rfnoc.uhd_source import UhdSource
from agilephy.offload.toolchain.verilog import (
    collect_source_files,
    generate_core_files,
    render_module,
    render_template,
)

ITEM_BITS = 32
NOC_ID_PREFIX = 0xA61E_0000  # The low 16 bits are a hash of the core's name.


def compute_noc_id(core: Core) -> int:
    """Return the NoC ID, by which UHD selects the block's controller."""
    return NOC_ID_PREFIX | zlib.crc32(core.name.encode()) & 0xFFFF


def _describe_sideband_port(name: str, drive: str) -> dict[str, object]:
    # Before 4.7 a block cannot define an IO signature. UHD's `timekeeper` is one 64-bit wire.
    return {"type": "timekeeper", "drive": drive, "rename": {"pattern": ".+", "repl": name}}


def render_block_yaml(core: Core, clock: str) -> str:
    """Return the description that UHD's shell template and image builder read."""
    text = render_template(
        "rfnoc/block.yml.in",
        clock=clock,
        module=core.module,
        noc_id=f"0x{compute_noc_id(core):08X}",
        input_items=core.input_bits // ITEM_BITS,
        output_items=core.output_bits // ITEM_BITS,
    )
    io_ports = {}
    if core.has_sideband_input:
        io_ports["sideband_in"] = _describe_sideband_port("sideband_in", "listener")
    if core.has_sideband_output:
        io_ports["sideband_out"] = _describe_sideband_port("sideband_out", "broadcaster")
    return text + (yaml.safe_dump({"io_ports": io_ports}) if io_ports else "")


def _render_sideband_fields(core: Core) -> dict[str, str]:
    """Declare each sideband signal of the wrapper: a port if the core has it, or else a wire."""
    ports, wires = "", ""
    if core.has_sideband_input:
        ports += ",\n    input  wire [      63:0] sideband_in"
    else:
        wires += "wire [63:0] sideband_in = 0; "
    if core.has_sideband_output:
        ports += ",\n    output wire [      63:0] sideband_out"
    else:
        wires += "wire [63:0] sideband_out;"
    return {"sideband_ports": ports, "sideband_wires": wires}


def generate_block_files(core: Core, clock: str, uhd: UhdSource) -> dict[str, str]:
    """Return the Verilog of ``rfnoc_block_<module>`` by file name, excluding UHD's library."""
    top = f"rfnoc_block_{core.module}"
    widths = {"input_bits": core.input_bits, "output_bits": core.output_bits}
    fields = widths | _render_sideband_fields(core)
    wrapper = render_module("rfnoc/block", top, module=core.module, **fields)
    shell = uhd.render_shell(yaml.safe_load(render_block_yaml(core, clock)))
    return collect_source_files(top, generate_core_files(core) | wrapper) | shell
