# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy fpga``: argument errors and the register map."""

import os
import shutil

import pytest

from agilephy.offload.cores import find_core, list_core_names
from agilephy.offload.toolchain.routing import NEXTPNR
from support.image_core import run_prepare
from support.paths import ROOT
from support.uhd_source import write_version_file


def test_prepare_rejects_invalid_arguments_and_writes_nothing(cli, tmp_path):
    assert "e310 or x310" in run_prepare(cli, "b210", "link", status=2).stderr
    assert (
        "unknown image or core 'lnk'; choose from link"
        in run_prepare(cli, "e310", "lnk", status=2).stderr
    )
    assert "ris_cnn requires an X310" in run_prepare(cli, "E310", "ris_cnn", status=2).stderr
    assert "exceed the FPGA resources" in run_prepare(cli, "e310", "learners", status=2).stderr
    assert "spaces" in run_prepare(cli, "e310", "link", out="a b", status=2).stderr
    result = cli("fpga", "prepare", "e310", "link", "--uhd", ".", "--out", "oot", status=2)
    assert "expected the source tree of UHD" in result.stderr
    result = run_prepare(cli, "e310", "link", "--speed-grade", "2", status=2)
    assert "speed grade is 1 or 3, got 2" in result.stderr
    assert not list(tmp_path.iterdir())
    (tmp_path / "existing_file").write_text("")
    assert "not empty" in run_prepare(cli, "e310", "link", out=".", status=2).stderr


@pytest.mark.parametrize("api", [2, 12])
def test_prepare_rejects_an_unsupported_uhd_version(cli, tmp_path, api):
    write_version_file(tmp_path / "uhd", 4, api)
    result = cli("fpga", "prepare", "e310", "link", "--uhd", "uhd", "--out", "oot", status=2)
    assert f"source of UHD 4.{api}; expected UHD 4.3 to 4.11" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--route", "routing requires nextpnr-himbaechel on PATH"),
        ("--route --part xc7k410t", "must be xc7z020 or xc7k325t, got 'xc7k410t'"),
        ("--route --speed-grade 4", "must be 1, 2 or 3, got 4"),
        ("--route --placer sa", "must be heap or static"),
        ("--seeds 2", "require --route"),
    ],
)
def test_report_names_the_cause_of_a_routing_error(cli, monkeypatch, options, message):
    directories = [d for d in os.get_exec_path() if not shutil.which(NEXTPNR, path=d)]
    monkeypatch.setenv("PATH", os.pathsep.join(directories))
    assert message in cli("fpga", "report", "ris", *options.split(), status=2).stderr


def test_register_map_page_is_up_to_date(cli):
    page = (ROOT / "docs/registers.md").read_text()
    assert page == cli("fpga", "registers").stdout, "agilephy fpga registers > docs/registers.md"
    assert all(f"`{r.name}`" in page for n in list_core_names() for r in find_core(n).all_registers)
