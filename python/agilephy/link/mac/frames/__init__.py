# SPDX-License-Identifier: GPL-3.0-or-later
"""The link's frame formats, carried in the body of 802.11 data frames. All are little-endian.

`mpdu` has the header and the trailer. The payload between them holds a `schedule` (leader only)
and one of the `bodies`. Frame numbers, slot numbers and stream offsets are too wide to wrap.
`dissector.lua` mirrors these formats.

The ``unpack_`` functions raise `struct.error` for malformed input.
"""
