# SPDX-License-Identifier: GPL-3.0-or-later
"""``python -m agilephy``."""

from agilephy.cli import main

main()
