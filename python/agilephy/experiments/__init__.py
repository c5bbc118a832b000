# SPDX-License-Identifier: GPL-3.0-or-later
"""The four papers' results, regenerated, and sweeps over the link's scenarios."""
