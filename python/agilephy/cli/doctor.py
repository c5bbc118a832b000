# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy doctor``."""

from pathlib import Path
from typing import Annotated

import typer

from agilephy.cli.options import JsonOption
from agilephy.cli.output import print_json, print_table
from agilephy.offload.rfnoc.uhd_source import UhdSource
from agilephy.radio.diagnostics import InstallationCheck, check_installation, probe_device
from agilephy.util.device_address import DeviceAddress


def command(
    device: Annotated[
        str | None, typer.Option(help="Also probe this USRP, such as addr=192.168.10.2.")
    ] = None,
    uhd: Annotated[
        Path | None, typer.Option(help="Also compare the version of this source tree of UHD.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Check the installation, with a remedy for each fault. Probes a radio only with --device."""
    if device is not None and "=" not in device:
        raise ValueError(f"--device takes UHD's arguments, such as serial=30AD2C5; got {device!r}")
    checks = check_installation(UhdSource(uhd) if uhd else None)
    if device:
        checks.append(probe_device(DeviceAddress(device)))
    if json:
        print_json([check._asdict() for check in checks])
    else:
        print_table(InstallationCheck._fields, checks)
    if any(check.state == "fault" for check in checks):
        raise typer.Exit(1)
