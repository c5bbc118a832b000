# SPDX-License-Identifier: GPL-3.0-or-later
"""Selective-repeat ARQ with block acks, and the reliable stream that it carries."""
