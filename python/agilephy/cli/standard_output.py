# SPDX-License-Identifier: GPL-3.0-or-later
"""Detects a binary output that text on standard output would corrupt."""

import os
from contextlib import suppress
from pathlib import Path

from agilephy.util.file_guard import STANDARD_STREAM


def is_standard_output(path: Path | None) -> bool:
    """Return whether ``path`` is ``-``, or a name such as /dev/stdout of the same pipe or file."""
    if path is None or path == STANDARD_STREAM:
        return path is not None
    with suppress(OSError):  # The file does not exist yet.
        return not path.is_char_device() and os.path.samestat(path.stat(), os.fstat(1))
    return False
