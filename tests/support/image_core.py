# SPDX-License-Identifier: GPL-3.0-or-later
"""UHD's image builder, and the Verilog that it generates."""

import re
import shutil
import subprocess

import pytest

from agilephy.offload.rfnoc.oot_module import get_image_yaml_path
from support.uhd_source import fetch_uhd_source

BUILDER_TIMEOUT_S = 300


def run_image_builder(directory, usrp, uhd=None):
    """Run the builder on an out-of-tree module; return the image core and its header by name."""
    if not shutil.which("rfnoc_image_builder"):
        pytest.skip("rfnoc_image_builder is not installed (apt install uhd-host)")
    fpga_directory = (uhd or fetch_uhd_source()).path / "fpga"
    command = [
        "rfnoc_image_builder",
        "--generate-only",
        "--log-level",
        "warning",
        "-F",
        fpga_directory,
    ]
    command += ["-y", directory / get_image_yaml_path(usrp), "-I", directory]
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=BUILDER_TIMEOUT_S
    )
    assert (process.returncode, process.stderr) == (0, "")  # Some of its errors are only logged.
    # From UHD 4.7 the output is in build-<image>, and the image core is SystemVerilog.
    paths = [*directory.glob("icores/*.v*"), *directory.rglob("build-*/rfnoc_image_core.*v*")]
    return {path.name: path.read_text() for path in paths}


def find_image_core(generated):
    """Return the text of the image core among the results of `run_image_builder`."""
    [text] = (text for name, text in generated.items() if name.endswith("v"))
    return text


def list_core_instances(image_core):
    """Return the instance name of each core's block in the Verilog ``image_core``."""
    return dict(re.findall(r"rfnoc_block_agilephy_(\w+) #(?s:.*?)\) (b_\w+) \(", image_core))


def run_prepare(cli, device, *names, status=0, out="oot", uhd=None):
    """Run ``agilephy fpga prepare --json`` through the fixture ``cli``."""
    arguments = ["--uhd", (uhd or fetch_uhd_source()).path, "--out", out, "--json"]
    return cli("fpga", "prepare", device, *names, *arguments, status=status)
