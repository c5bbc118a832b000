# SPDX-License-Identifier: GPL-3.0-or-later
"""The description of fpga/tb/agilephy_example.sv."""

from dataclasses import replace

from agilephy.offload import Core, Memory, Register, Table

EXAMPLE = Core(
    name="example",
    summary="Adds a register to each word.",
    input="Arbitrary words.",
    output="Each input word plus `offset`.",
    timed_input=True,
    timed_output=True,
    has_sideband_input=True,
    has_sideband_output=True,
    registers=(
        Register("offset", 0, "Added to each word.", default=1, minimum=-100, maximum=100),
        Register("square", 1, "The square of the offset's low four bits.", access="r"),
        Register("timed_words", 2, "Number of input words with a timestamp.", access="r"),
    ),
    memories=(Memory("scratch", 0x100, 16, "Reads back what was written."),),
    errors=("register",),
    tables=(Table("squares", 8, [value**2 for value in range(16)]),),
    drain_cycles=10,
)
WIDE_EXAMPLE = replace(EXAMPLE, input_bits=64, output_bits=64, parameters={"BITS": 64})
