# SPDX-License-Identifier: GPL-3.0-or-later
"""UHD's source tree: its version, its NoC shell template and its Verilog library."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, Self

from agilephy.offload.toolchain.cache import Files
from agilephy.offload.toolchain.verilog import HEADER_SUFFIXES, MODULE_SUFFIXES, strip_comments

VERSION_FILE = "host/cmake/Modules/UHDVersion.cmake"
LIBRARY_DIRECTORIES = (
    *("rfnoc/core", "rfnoc/crossbar", "rfnoc/utils", "rfnoc/blocks/rfnoc_block_radio"),
    *("rfnoc", "control", "control/map", "fifo", "axi", "timing"),
)


class UhdVersion(NamedTuple):
    """The first two numbers of a UHD version, which a host and an FPGA image should share."""

    major: int
    api: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the version in ``text``, such as ``UHD 4.3.0.0+ds1-5``, or raise ValueError."""
        if not (match := re.search(r"(\d+)\.(\d+)", text)):
            raise ValueError(f"expected a UHD version such as 4.3.0.0, got {text!r}")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.major}.{self.api}"


MIN_VERSION, MAX_VERSION = UhdVersion(4, 3), UhdVersion(4, 11)


class UhdSource:
    """The source tree at ``path``. Raises ValueError unless it is of a supported version."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        supported = f"UHD {MIN_VERSION} to {MAX_VERSION}"
        version_text = self._read_file(VERSION_FILE, supported)
        numbers = re.findall(r"set\(UHD_VERSION_(?:MAJOR|API) +(\d+)\)", version_text)
        self.version = UhdVersion.parse(".".join(numbers))
        if not MIN_VERSION <= self.version <= MAX_VERSION:
            raise ValueError(f"{path} is the source of UHD {self.version}; expected {supported}")

    def _read_file(self, name: str, release: str) -> str:
        if not (self.path / name).is_file():
            raise ValueError(f"{self.path} has no {name}; expected the source tree of {release}")
        return (self.path / name).read_text()

    def render_shell(self, block: Mapping[str, Any]) -> dict[str, str]:
        """Return ``{file name: text}`` of the NoC shell for the parsed YAML of a ``block``."""
        try:
            from mako.lookup import TemplateLookup
            from mako.template import Template
        except ImportError as error:
            raise OSError("UHD's shell template requires Mako: pip install mako") from error
        if self.version < (4, 8):
            directory, suffix = "host/utils/rfnoc_blocktool/templates", ".v"
        else:
            directory, suffix = "host/python/uhd/rfnoc_utils/templates/blocktool", ".sv"
        template = Template(
            self._read_file(f"{directory}/noc_shell_template{suffix}.mako", f"UHD {self.version}"),
            lookup=TemplateLookup([str(self.path / directory)]),
            strict_undefined=True,
        )
        text = template.render(config=block, year=date.today().year)
        return {f"noc_shell_{block['module_name']}{suffix}": text}

    def add_library_files(self, files: Files) -> dict[str, str]:
        """Return ``files`` plus their transitive dependencies from UHD's Verilog library."""
        library = self.path / "fpga/usrp3/lib"
        paths = {
            path.name: path
            for directory in LIBRARY_DIRECTORIES
            for path in (library / directory).glob("*")
            if path.suffix in MODULE_SUFFIXES + HEADER_SUFFIXES
        }
        files = dict(files)
        pending_texts = list(files.values())
        defined_modules = set(re.findall(r"^module (\w+)", "\n".join(pending_texts), re.M))
        while pending_texts:
            code = strip_comments(pending_texts.pop())
            modules = set(re.findall(r"(\w+)(?:\s+#|\s+\w+\s*\(|::)", code)) - defined_modules
            names = [module + suffix for module in modules for suffix in MODULE_SUFFIXES]
            for name in names + re.findall(r"\w+\.s?vh", code):
                if name in paths and name not in files:
                    files[name] = re.sub(r'(`include ")[./\w]*/', r"\1", paths[name].read_text())
                    pending_texts.append(files[name])
        return files
