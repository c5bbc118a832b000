# SPDX-License-Identifier: GPL-3.0-or-later
"""The transmit path: what a burst carries, and its PPDUs."""
