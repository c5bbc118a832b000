# SPDX-License-Identifier: GPL-3.0-or-later
"""`agilephy fpga prepare`, followed by UHD's image builder up to the point where Vivado starts."""

import json
import re
import subprocess
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import pytest
import yaml

from agilephy.offload.cores import find_core, list_core_names
from agilephy.offload.rfnoc.image import USRP_MODELS, render_image_yaml, resolve_cores
from agilephy.offload.rfnoc.oot_module import generate_oot_files
from agilephy.offload.rfnoc.uhd_source import MIN_VERSION
from agilephy.offload.toolchain.cache import write_files
from agilephy.offload.toolchain.verilator import lint_files
from support.chdr import XILINX_MODELS
from support.image_core import find_image_core, list_core_instances, run_image_builder, run_prepare
from support.paths import ROOT
from support.uhd_source import fetch_uhd_source


@pytest.mark.parametrize(
    ("device", "image"),
    [("e310", image) for image in ("link", "classifiers", "control")]
    + [("x310", image) for image in ("link", "learners", "ris_cnn")],
)
def test_image_builder_accepts_the_prepared_module(cli, tmp_path, device, image):
    cores = json.loads(run_prepare(cli, device, image).stdout)["cores"]
    generated = run_image_builder(tmp_path / "oot", USRP_MODELS[device])
    top = find_image_core(generated)
    assert list(list_core_instances(top)) == cores

    # Vivado is given the files that make finds.
    directory = tmp_path / "oot/fpga"
    variables = "$(RFNOC_OOT_SRCS) $(AGILEPHY_SRCS) $(SFP_SERDES_SRCS)"
    makefile = f"include {directory}/Makefile.srcs\nall: ; @echo {variables}"
    listed_paths = subprocess.check_output(
        ["make", "-sf", "-"], input=makefile, text=True, timeout=60
    ).split()
    assert {*map(Path, listed_paths), directory / "Makefile.srcs"} == set(directory.iterdir())

    # Each divided clock, and no other, is constrained.
    constraints = "".join(path.read_text() for path in directory.glob("*.xdc"))
    patterns = re.findall(r'NAME =~ "(.*)"', constraints)
    half_rate_instances = re.findall(r"HALF_RATE +\(1\)(?s:.*?)\) (b_\w+) \(", top)
    assert len(half_rate_instances) == (len(cores) if device == "x310" else 0)
    for pattern, instance in zip(patterns, half_rate_instances, strict=True):
        assert fnmatch(f"top/{instance}/half_rate.divider/agilephy_half_reg", pattern)

    if device == "e310":  # The X310's resamplers hold Xilinx IP.
        core_files = {path.name: path.read_text() for path in directory.glob("*.*v*")}
        options = ["--no-timing", "-Wno-TIMESCALEMOD"]
        lint_files(
            "rfnoc_image_core",
            fetch_uhd_source().add_library_files(generated | core_files | XILINX_MODELS),
            options,
        )


@pytest.mark.parametrize(
    ("device", "path"),
    [
        ("e310", ["wifi_tx0", "radio0", "wifi_rx0"]),
        ("x310", ["wifi_tx0", "duc0", "radio0", "ddc0", "wifi_rx0"]),
    ],
)
def test_link_image_connects_the_wifi_cores_to_the_radio(device, path):
    image = yaml.safe_load(
        render_image_yaml(USRP_MODELS[device], resolve_cores(["link"]), MIN_VERSION)
    )
    first_port_edges = [c for c in image["connections"] if c["srcport"] in ("out", "out0", "out_0")]
    next_block = {c["srcblk"]: c["dstblk"] for c in first_port_edges}
    assert [next_block[block] for block in ["ep0", *path]] == [*path, "ep0"]
    assert next_block[next_block["bandit0"]] == "bandit0"


@pytest.mark.parametrize(("speed_grade", "target"), [(1, "E310_SG1"), (3, "E310_SG3")])
def test_speed_grade_selects_a_target_of_uhds_makefile(cli, tmp_path, speed_grade, target):
    run_prepare(cli, "e310", "cqi_tree", "--speed-grade", speed_grade)
    image = yaml.safe_load((tmp_path / "oot/icores/e310_rfnoc_image_core.yml").read_text())
    makefile = (fetch_uhd_source().path / "fpga/usrp3/top/e31x/Makefile").read_text()
    assert image["default_target"] == target
    assert re.search(rf"^{target}( \w+)?:", makefile, re.M)


def test_image_connects_the_sideband_between_two_cores(tmp_path):
    source = replace(find_core("bandit"), has_sideband_output=True)
    sink = replace(find_core("cqi_tree"), has_sideband_input=True)
    usrp = USRP_MODELS["e310"]
    write_files(tmp_path, generate_oot_files(usrp, [sink, source], fetch_uhd_source()))
    image_core = find_image_core(run_image_builder(tmp_path, usrp))
    assert "assign cqi_tree0_sideband_in = bandit0_sideband_out;" in image_core


def test_grc_block_lists_every_core():
    block = yaml.safe_load((ROOT / "grc/agilephy_rfnoc_core.block.yml").read_text())
    assert block["parameters"][0]["options"] == list_core_names()
