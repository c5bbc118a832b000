# SPDX-License-Identifier: GPL-3.0-or-later
"""The CNN of Martín-Martín et al., which maps a radiation diagram to a 15 x 15 pattern."""
