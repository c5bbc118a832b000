# SPDX-License-Identifier: GPL-3.0-or-later
"""Live sources. `network` and `files` read bytes, `decoder` turns them into flat reports, and
`source` joins the two.
"""
