# SPDX-License-Identifier: GPL-3.0-or-later
"""A core's Verilog: the source files in ``fpga/``, and those generated from its description."""

import re
from collections.abc import Iterable
from pathlib import Path
from string import Template

from agilephy.offload.description import WORD_MASK, Core, Table
from agilephy.offload.toolchain.cache import Files

_INSTALLED_DIRECTORY = Path(__file__).parents[1] / "fpga"
_SOURCE_TREE_DIRECTORY = Path(__file__).parents[4] / "fpga"
FPGA_DIRECTORY = _INSTALLED_DIRECTORY if _INSTALLED_DIRECTORY.is_dir() else _SOURCE_TREE_DIRECTORY
MODULE_SUFFIXES = (".v", ".sv")
HEADER_SUFFIXES = (".vh", ".svh")
GENERATED_NOTICE = "Generated from the core's description in agilephy.offload.cores."


def render_template(path: str | Path, **values: object) -> str:
    """Return the template at ``path``, relative to ``fpga/``, with each ``$name`` substituted."""
    return Template((FPGA_DIRECTORY / path).read_text()).substitute(values)


def render_module(template_stem: str, module_name: str, /, **values: object) -> dict[str, str]:
    """Return ``{file name: text}`` of a module from the template ``<template_stem>.<suffix>.in``.

    The file has the template's suffix, from which the tools infer its language.
    """
    for suffix in MODULE_SUFFIXES:
        path = FPGA_DIRECTORY / f"{template_stem}{suffix}.in"
        if path.is_file():
            return {module_name + suffix: render_template(path, **values)}
    raise OSError(f"there is no template {template_stem} in {FPGA_DIRECTORY}")


def strip_comments(verilog: str) -> str:
    """Return ``verilog`` without its line comments and block comments."""
    return re.sub(r"//.*|/\*(?s:.*?)\*/", "", verilog)


def _format_literal(value: int) -> str:
    """Return an unsized literal, or a sized one if ``value`` exceeds a signed 32-bit integer."""
    if abs(value) < 2**31:
        return str(value)
    if value < 0:
        return f"-{value.bit_length() + 1}'sh{-value:x}"
    return f"{value.bit_length()}'h{value:x}"


def _render_header(core: Core) -> str:
    lines = []
    for register in core.registers:
        name = f"REG_{register.name.upper()}"
        lines.append(f"[15:0] {name} = 16'h{register.address:x}")
        values = {"DEFAULT": register.default, "MIN": register.minimum, "MAX": register.maximum}
        lines += [f"[31:0] {name}_{key} = 32'h{v & WORD_MASK:x}" for key, v in values.items()]
    for memory in core.memories:
        name = f"MEM_{memory.name.upper()}"
        lines.append(f"[15:0] {name} = 16'h{memory.address:x}")
        lines.append(f"integer {name}_WORDS = {memory.words}")
    lines += [f"integer ERROR_{name.upper()} = {bit}" for bit, name in enumerate(core.errors)]
    lines += [f"{name} = {_format_literal(int(value))}" for name, value in core.constants.items()]
    body = "".join(f"localparam {line};\n" for line in lines)
    return (
        f"// {GENERATED_NOTICE}\n// verilator lint_off UNUSED\n{body}// verilator lint_on UNUSED\n"
    )


def _render_rom(module: str, table: Table) -> dict[str, str]:
    entries = table.encode_entries()
    address_bits = max(1, (len(entries) - 1).bit_length())
    entries += [0] * (2**address_bits - len(entries))
    return render_module(
        "templates/rom",
        module,
        module=module,
        clock_ports="input  wire clk,\n    input  wire en," if table.registered else "",
        address_bits=address_bits,
        bits=table.bits,
        entries="\n".join(
            f"        rom[{i}] = {table.bits}'h{v:x};" for i, v in enumerate(entries)
        ),
        read="@(posedge clk) if (en) data <=" if table.registered else "@* data =",
    )


def _render_unit(core: Core) -> dict[str, str]:
    def connect_time_ports(prefix: str) -> str:
        return f".{prefix}_ttime({prefix}_ttime), .{prefix}_thas_time({prefix}_thas_time),"

    overrides = ", ".join(f".{name}({int(value)})" for name, value in core.parameters.items())
    input_ports = connect_time_ports("s_axis") if core.timed_input else ""
    output_ports = connect_time_ports("m_axis") if core.timed_output else ""
    input_ports += " .sideband_in," if core.has_sideband_input else ""
    output_ports += " .sideband_out," if core.has_sideband_output else ""
    tie_offs = [] if core.timed_output else ["assign {m_axis_ttime, m_axis_thas_time} = 0;"]
    tie_offs += [] if core.has_sideband_output else ["assign sideband_out = 0;"]
    return render_module(
        "templates/unit",
        core.unit_module,
        module=core.module,
        parameters=f" #({overrides})" if overrides else "",
        identity=f"{core.identity:08x}",
        errors=len(core.errors),
        input_bits=core.input_bits,
        output_bits=core.output_bits,
        optional_ports=input_ports + output_ports,
        tie_offs=" ".join(tie_offs),
    )


def generate_core_files(core: Core) -> dict[str, str]:
    """Return the header, the ROMs and ``<module>_unit``: the core with its control registers."""
    files = {f"agilephy_{core.header or core.name}.vh": _render_header(core)} | _render_unit(core)
    for table in core.tables:
        files |= _render_rom(f"agilephy_{table.owner or core.name}_{table.name}", table)
    return files


def collect_source_files(top: str, generated: Files) -> dict[str, str]:
    """Return, by file name, the module ``top`` and the ``agilephy_*`` files that it depends on.

    A file in ``generated`` takes precedence over one with the same name in ``fpga/``.
    """
    suffixes = MODULE_SUFFIXES + HEADER_SUFFIXES
    paths = {path.name: path for path in FPGA_DIRECTORY.rglob("*") if path.suffix in suffixes}
    files: dict[str, str] = {}
    pending_names = [top + suffix for suffix in MODULE_SUFFIXES]
    while pending_names:
        name = pending_names.pop()
        if name in files or not (name in generated or name in paths):
            continue
        files[name] = generated[name] if name in generated else paths[name].read_text()
        references = re.findall(r"\b(agilephy_\w+)(\.s?vh)?", strip_comments(files[name]))
        for stem, header_suffix in references:
            candidate_suffixes = (header_suffix,) if header_suffix else MODULE_SUFFIXES
            pending_names += [stem + suffix for suffix in candidate_suffixes]
    if not files:
        raise OSError(f"there is no Verilog file for the module {top} in {FPGA_DIRECTORY}")
    return files


def collect_unit_files(core: Core) -> dict[str, str]:
    """Return the files of ``core.unit_module`` by name."""
    return collect_source_files(core.unit_module, generate_core_files(core))


def list_module_files(names: Iterable[str]) -> list[str]:
    """Return the file names for a tool's command line: packages first, and no headers."""
    modules = (name for name in names if name.endswith(MODULE_SUFFIXES))
    return sorted(modules, key=lambda name: (not name.endswith("_pkg.sv"), name))
