# SPDX-License-Identifier: GPL-3.0-or-later
"""Verilator: lint, and cached builds of a design and the harness as a shared library."""

import os
import platform
import re
import sys
import tempfile
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from agilephy.offload.description import Core
from agilephy.offload.toolchain.cache import Files, build_cached, run_tool, write_files
from agilephy.offload.toolchain.verilog import FPGA_DIRECTORY, collect_unit_files, list_module_files

VERILATOR_OPTIONS = ("--cc", "--prefix", "Vtop", "-O3", "--x-assign", "fast", "--x-initial", "fast")
BUILD_OPTIONS = ("-Wno-fatal", "-Wno-lint", "-Wno-style", "--output-split", "0", "--Mdir", ".")
COMPILER_OPTIONS = ("-std=c++17", "-fPIC", "-fvisibility=hidden", "-w", "-pthread")
RUNTIME_SOURCES = ("verilated.cpp", "verilated_threads.cpp")


@cache
def _get_compiler_command() -> tuple[str, ...]:
    """Return the compiler's command, with Verilator's headers."""
    root = run_tool(["verilator", "--getenv", "VERILATOR_ROOT"]).splitlines()[-1]
    compiler = os.environ.get("CXX", "g++").split()
    return (*compiler, *COMPILER_OPTIONS, f"-I{root}/include", f"-I{root}/include/vltstd")


def _get_platform_key() -> tuple[str, ...]:
    return (platform.machine(), *platform.libc_ver(), *VERILATOR_OPTIONS, *COMPILER_OPTIONS)


def _compile_unit(path: Path, sources: Sequence[str], optimization_level: str) -> Path:
    """Compile ``sources`` as the one translation unit ``path``, and return its object file."""
    path.write_text("".join(f'#include "{source}"\n' for source in sources))
    run_tool([*_get_compiler_command(), optimization_level, "-c", path.name], path.parent)
    return path.with_suffix(".o")


def _build_runtime() -> Path:
    """Return Verilator's run-time library, which takes longer to compile than most cores."""

    def compile_runtime(directory: Path) -> Path:
        return _compile_unit(directory / "runtime.cc", RUNTIME_SOURCES, "-O1")

    cache_key = (_get_platform_key(), _get_compiler_command(), run_tool(["verilator", "--version"]))
    return build_cached("runtime.o", {}, (cache_key, RUNTIME_SOURCES), compile_runtime)


def build_library(top: str, files: Files, options: Sequence[str] = ()) -> Path:
    """Return a library that simulates ``top``, which has the ports of a core's unit module."""

    def compile_library(directory: Path) -> Path:
        if sys.stderr.isatty():
            print(f"Compiling {top} with Verilator (first use only)", file=sys.stderr)
        command = ["verilator", *VERILATOR_OPTIONS, *BUILD_OPTIONS, *options, "--top-module", top]
        run_tool([*command, *list_module_files(files)], directory)
        # One translation unit parses Verilator's headers once. Start-up code is not optimised.
        generated = sorted(path.name for path in directory.glob("Vtop*.cpp"))
        startup_sources = [name for name in generated if name.endswith("Slow.cpp")]
        hot_sources = [name for name in generated if name not in startup_sources] + ["harness.cc"]
        object_files = [
            _compile_unit(directory / "fast.cc", hot_sources, "-O2"),
            _compile_unit(directory / "slow.cc", startup_sources, "-O0"),
            _build_runtime(),
        ]
        run_tool([*_get_compiler_command(), "-shared", *object_files, "-o", "top.so"], directory)
        return directory / "top.so"

    files = {**files, "harness.cc": (FPGA_DIRECTORY / "sim/harness.cc").read_text()}
    return build_cached(f"{top}.so", files, (_get_platform_key(), tuple(options)), compile_library)


@lru_cache(maxsize=64)
def build_core(core: Core) -> Path:
    """Return a library that simulates a core and its control registers."""
    return build_library(core.unit_module, collect_unit_files(core))


def lint_files(top: str, files: Files, options: Sequence[str] = ()) -> None:
    """Raise OSError if ``verilator --lint-only -Wall`` fails or warns about an agilephy file.

    As in Vivado, only a ``.sv`` file may hold SystemVerilog.
    """
    command = ["verilator", "--lint-only", "-Wall", "-Wno-fatal", "+1364-2005ext+v", *options]
    with tempfile.TemporaryDirectory() as lint_directory:
        write_files(Path(lint_directory), files)
        log = run_tool(
            [*command, "--top-module", top, *list_module_files(files)], Path(lint_directory)
        )
    if warnings := re.findall(r"^%Warning-\w+: (?:rfnoc_block_)?agilephy_.*(?:\n .*)*", log, re.M):
        raise OSError("\n".join(warnings))


def lint_core(core: Core) -> None:
    """Lint a core and its control registers."""
    lint_files(core.unit_module, collect_unit_files(core))
