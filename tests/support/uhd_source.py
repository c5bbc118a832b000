# SPDX-License-Identifier: GPL-3.0-or-later
"""UHD's source, which no binary package has, fetched once into the build directory."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from agilephy.offload.rfnoc.uhd_source import VERSION_FILE, UhdSource
from agilephy.offload.toolchain.cache import write_files
from support.paths import ROOT

SOURCE_DIRECTORY = ROOT / "build" / "uhd-source"
COMMAND_TIMEOUT_S = 500
APT_SOURCES = ("sources.list", "sources.list.d/debian.sources", "sources.list.d/ubuntu.sources")


def _download_tarball(work_directory):
    """Run `apt-get source` on a private copy of the system's lists, which needs no root."""
    for directory in ("parts", "lists/partial", "cache/archives/partial"):
        (work_directory / directory).mkdir(parents=True)
    for path in (Path("/etc/apt", name) for name in APT_SOURCES):
        if path.exists():
            text = re.sub(
                r"^(Types:)? *deb(?![-\w])( deb-src)?", r"\1 deb-src", path.read_text(), flags=re.M
            )
            (work_directory / "parts" / path.name).write_text(text)
    settings = {
        "Dir::Etc::SourceList": os.devnull,
        "Dir::Etc::SourceParts": work_directory / "parts",
        "Dir::State::Lists": work_directory / "lists",
        "Dir::Cache": work_directory / "cache",
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    subprocess.run([*apt, "update"], check=True, timeout=COMMAND_TIMEOUT_S)
    subprocess.run(
        [*apt, "source", "--download-only", "uhd"],
        cwd=work_directory,
        check=True,
        timeout=COMMAND_TIMEOUT_S,
    )
    return next(work_directory.glob("uhd_*.orig.tar.*z"))


def fetch_uhd_source():
    """Return the source tree: $UHD_SOURCE if it is set, or else the downloaded copy."""
    if "UHD_SOURCE" in os.environ:
        return UhdSource(Path(os.environ["UHD_SOURCE"]))
    if not shutil.which("apt-get"):
        pytest.skip("without apt, set UHD_SOURCE to the source of the installed UHD")
    SOURCE_DIRECTORY.parent.mkdir(exist_ok=True)
    with SOURCE_DIRECTORY.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (SOURCE_DIRECTORY / VERSION_FILE).exists():
            shutil.rmtree(SOURCE_DIRECTORY, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=SOURCE_DIRECTORY.parent) as name:
                tree = Path(name, "tree")
                tree.mkdir()
                unpack = ["tar", "xf", _download_tarball(Path(name)), "--strip-components=1"]
                parts = [
                    "--wildcards",
                    "*/fpga/usrp3",
                    "*/host/utils",
                    "*/host/python",
                    "*/host/cmake",
                ]
                subprocess.run(unpack + parts, cwd=tree, check=True, timeout=COMMAND_TIMEOUT_S)
                tree.rename(SOURCE_DIRECTORY)
    return UhdSource(SOURCE_DIRECTORY)


def write_version_file(directory, major, api):
    """Give ``directory`` the version file of a source tree of UHD ``major``.``api``."""
    text = f"set(UHD_VERSION_MAJOR {major})\nset(UHD_VERSION_API   {api})\n"
    write_files(directory, {VERSION_FILE: text})
