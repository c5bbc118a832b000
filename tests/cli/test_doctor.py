import json
import os

import pytest

from agilephy.radio.diagnostics import probe_device
from agilephy.util.device_address import DeviceAddress
from support.uhd_source import write_version_file


def test_doctor_probes_only_the_given_device(cli, tmp_path, monkeypatch):
    pytest.importorskip("gnuradio.gr")
    probe = tmp_path / "uhd_usrp_probe"
    probe.write_text('#!/bin/sh\necho "$1" > arguments; echo X310\n')
    probe.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    states = {check["part"]: check["state"] for check in json.loads(cli("doctor", "--json").stdout)}
    assert states["transceiver"] == states["blocks"] == states["GRC blocks"] == "ok"
    assert not (tmp_path / "arguments").exists()

    assert "X310" in cli("doctor", "--device", "serial=ABC").stdout
    assert (tmp_path / "arguments").read_text() == "--args=serial=ABC\n"
    probe.write_text("#!/bin/sh\necho No devices found >&2; exit 1\n")
    radio = json.loads(cli("doctor", "--device", "serial=ABC", "--json", status=1).stdout)[-1]
    assert (radio["detail"], "cable" in radio["cure"]) == ("No devices found", True)


def test_doctor_names_a_source_tree_of_another_uhd_version(cli, tmp_path):
    installed_version = pytest.importorskip("gnuradio.uhd").get_version_string()
    api = 10 if installed_version.startswith("4.11") else 11
    write_version_file(tmp_path / "uhd", 4, api)
    checks = json.loads(cli("doctor", "--uhd", "uhd", "--json", status=1).stdout)
    [fault] = (check for check in checks if check["state"] == "fault")
    assert fault["detail"].startswith("version mismatch")
    assert f"4.{api} in the source tree" in fault["detail"]
    assert f"{'.'.join(installed_version.split('.')[:2])} in gr-uhd" in fault["detail"]


@pytest.mark.parametrize(
    "message",  # As UHD's source formats them.
    [
        "FPGA component `0/Radio#0' is revision 0 and UHD supports revision 1.",
        "RFNoC protocol mismatch between SW and HW",
        "MPM major compat number mismatch. Expected: 6.1 Actual: 4.2.",
        "Expected FPGA compatibility number 39.0, but got 38.0:",
    ],
)
def test_probe_names_an_image_of_another_uhd_version(tmp_path, monkeypatch, message):
    (tmp_path / "log").write_text(f"Error: RuntimeError: {message}\nFailure to create rfnoc_graph.")
    probe = tmp_path / "uhd_usrp_probe"
    probe.write_text(f"#!/bin/sh\ncat {tmp_path}/log >&2; exit 1\n")
    probe.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    check = probe_device(DeviceAddress("serial=ABC"))
    assert (check.state, check.detail) == ("fault", f"version mismatch: {message}")
    assert "fpga prepare" in check.cure
