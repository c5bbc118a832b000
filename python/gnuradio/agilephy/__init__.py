# SPDX-License-Identifier: GPL-3.0-or-later
"""GNU Radio blocks. Each is the class of the same name in ``blocks/``, imported on first use."""

import importlib
import pkgutil
from typing import Any

from . import blocks

__all__ = [m.name for m in pkgutil.iter_modules(blocks.__path__) if not m.name.startswith("_")]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"gnuradio.agilephy has no block {name!r}; it has {__all__}")
    return getattr(importlib.import_module(f"{blocks.__name__}.{name}"), name)


def __dir__() -> list[str]:
    return list(__all__)
