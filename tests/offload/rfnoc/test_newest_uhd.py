# SPDX-License-Identifier: GPL-3.0-or-later
"""The newest supported UHD of conda-forge: its shell template, image builder and graph."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from agilephy.offload.rfnoc.image import USRP_MODELS
from agilephy.offload.rfnoc.uhd_source import MAX_VERSION, UhdSource, UhdVersion
from support.image_core import (
    find_image_core,
    list_core_instances,
    run_image_builder,
    run_prepare,
)
from support.paths import ROOT
from support.uhd_source import write_version_file

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.xdist_group("newest_uhd")]

COMMAND_TIMEOUT_S = 800


def run_command(*command):
    return subprocess.check_output(command, text=True, timeout=COMMAND_TIMEOUT_S)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """A conda environment with UHD: $UHD_PREFIX, or else a new one."""
    if "UHD_PREFIX" in os.environ:
        return Path(os.environ["UHD_PREFIX"])
    conda = shutil.which("micromamba") or shutil.which("mamba")
    if not conda:
        pytest.skip("needs micromamba or mamba")
    path = tmp_path_factory.mktemp("uhd") / "conda"
    uhd = f"uhd>=4.9,<{MAX_VERSION.major}.{MAX_VERSION.api + 1}"
    packages = (uhd, "libboost-headers", "jsonschema")
    run_command(conda, "create", "-y", "-q", "-p", path, "-c", "conda-forge", *packages)
    return path


@pytest.fixture(scope="module")
def uhd(prefix, tmp_path_factory):
    """A source tree of the package's Python files. The package has no Verilog."""
    tree = tmp_path_factory.mktemp("uhd-source")
    version = UhdVersion.parse(run_command(prefix / "bin/uhd_config_info", "--version"))
    write_version_file(tree, *version)
    for directory in ("host/python", "fpga/usrp3/top/e31x", "fpga/usrp3/top/x300"):
        (tree / directory).mkdir(parents=True)
    (tree / "host/python/uhd").symlink_to(next(prefix.glob("lib/python*/site-packages/uhd")))
    return UhdSource(tree)


@pytest.mark.parametrize(
    ("device", "image"), [("e310", "link"), ("x310", "link"), ("x310", "learners")]
)
def test_image_builder_accepts_the_prepared_module(
    cli, tmp_path, monkeypatch, prefix, uhd, device, image
):
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    cores = json.loads(run_prepare(cli, device, image, uhd=uhd).stdout)["cores"]
    directory = tmp_path / "oot"
    generated = run_image_builder(directory, USRP_MODELS[device], uhd)
    assert sorted(list_core_instances(find_image_core(generated))) == sorted(cores)

    # Vivado is given the cores' Verilog through the makefile that the builder writes.
    [makefile] = directory.rglob("Makefile.inc")
    script = f"include {directory}/fpga/Makefile.srcs\n"
    script += makefile.read_text().replace("\ninclude $(LIB_DIR)", "\n-include $(LIB_DIR)")
    (tmp_path / "Makefile").write_text(script + "\nall: ; @echo $(RFNOC_IMAGE_CORE_SRCS)\n")
    listed_paths = set(map(Path, run_command("make", "-sC", tmp_path).split()))
    assert set(directory.glob("fpga/*.*v*")) <= listed_paths
    assert all(directory / f"fpga/noc_shell_agilephy_{core}.sv" in listed_paths for core in cores)


def test_controller_works_between_a_duc_and_a_ddc(prefix, tmp_path):
    sources = [Path(__file__).with_name("controller_graph.cc"), ROOT / "lib/rfnoc/controller.cc"]
    options = [f"-I{ROOT}/lib/rfnoc", f"-isystem{prefix}/include", f"-L{prefix}/lib"]
    options += [f"-Wl,-rpath,{prefix}/lib", "-luhd", "-pthread"]
    run_command("g++", "-std=c++20", *sources, *options, "-o", tmp_path / "graph")
    assert json.loads(run_command("env", "-u", "UHD_MODULE_PATH", tmp_path / "graph")) == {
        "rates_hz": [20e6, 20e6],
        "interpolation": 10,  # From the radio's 200 MS/s, whatever the rate of the host's streams.
        "decimation": 10,
        "radio_sample_count": 100 * 10,  # A stream command passes the core, then the DDC.
        "tx_event_count": 1,
        "rx_event_count": 1,
        "write_counts": [0, 1],  # Resolving the graph writes no register.
        "level": 42,
    }
