# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the modules and data files that a custom policy depends on."""

import os
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

import agilephy
from agilephy import air, link
from agilephy.experiments.parallel import call_in_new_process

TRIAL_S = 0.5  # Simulated time, in which the policy selects channels and receives rewards.

_VIRTUAL_DIRECTORIES = ("/dev", "/proc", "/sys")


def find_policy_files(scenario: air.Scenario, option: str, policy: str) -> list[Path]:
    """Return the files that ``package.module:Class`` imports or reads in a trial run as ``option``.

    Installed libraries are omitted, except the policy's own package. A built-in policy has none.
    """
    module_name, separator, _ = policy.partition(",")[0].strip().partition(":")
    if not separator or module_name == "fixed":
        return []
    return call_in_new_process(
        _trace_policy, scenario, {option: policy}, module_name.partition(".")[0]
    )


def _trace_policy(scenario: air.Scenario, options: dict[str, Any], package_name: str) -> list[Path]:
    """Needs a new process: an audit hook cannot be removed, and a module is imported only once."""
    # A high SNR ensures that the link joins, and so that the policy runs.
    channels = [{"number": number, "snr_db": 30} for number in scenario.numbers]
    trial = air.make_scenario({"seconds": TRIAL_S, "channel": channels})
    file_names: set[str] = set()

    def record_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            file, _, flags = arguments
            if not isinstance(file, int) and flags & os.O_ACCMODE == os.O_RDONLY:
                file_names.add(os.fsdecode(file))

    loaded_modules = set(sys.modules)
    sys.addaudithook(record_open)
    link.simulate(trial, level="frames", **options)
    # A module that is loaded from its bytecode cache is never opened.
    for name in set(sys.modules) - loaded_modules:
        file_names.add(getattr(sys.modules[name], "__file__", None) or "")
    package = sys.modules[package_name]
    package_paths = getattr(package, "__path__", None) or [str(package.__file__)]
    library_directories = [
        *agilephy.__path__,
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
        *_VIRTUAL_DIRECTORIES,
    ]
    return sorted(
        path
        for path in {Path(name).absolute() for name in list(file_names)}
        if path.is_file()
        and path.suffix != ".pyc"
        and (_is_within(path, package_paths) or not _is_within(path, library_directories))
    )


def _is_within(path: Path, roots: list[str]) -> bool:
    return any(map(path.is_relative_to, roots))
