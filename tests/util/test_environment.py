import os
import subprocess
import sys

IMPORT_ALL_MODULES = """
import importlib, importlib.util, os, pkgutil
import gymnasium, numpy, sklearn  # These set PYGAME_* and KMP_* variables of their own.
before = dict(os.environ)
import agilephy
for module in pkgutil.walk_packages(agilephy.__path__, "agilephy."):
    if not module.name.endswith("__main__"):
        try:
            importlib.import_module(module.name)
        except (ImportError, OSError) as error:  # A wheel has neither torch nor the UHD modules.
            assert any(name in str(error) for name in ("torch", "UHD", "_usrp")), error
print(sorted(set(os.environ.items()) ^ set(before.items())))
"""


def test_importing_the_library_leaves_the_environment_unchanged():
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "ORT_"))}
    command = [sys.executable, "-c", IMPORT_ALL_MODULES]
    assert subprocess.check_output(command, env=environment, text=True, timeout=300) == "[]\n"
