# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs an INT8 RIS network on the ``ris_cnn`` core, or on its bit-exact model."""

from agilephy.ris.engine.driver import Engine

__all__ = ["Engine"]
