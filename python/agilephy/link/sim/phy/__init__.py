# SPDX-License-Identifier: GPL-3.0-or-later
"""The PHY of a simulated node, at the sample level and at the frame level."""
