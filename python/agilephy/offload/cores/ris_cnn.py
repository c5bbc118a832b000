# SPDX-License-Identifier: GPL-3.0-or-later
"""Description of the INT8 CNN engine, driven by `agilephy.ris.engine`."""

from agilephy.offload.description import Core, Register

LANES = 8
WORD_BYTES = 8
IMAGE_WORDS = 7 * 1024  # The input region of each lane's memory; the remainder holds results.
LANE_WORDS = 19 * 1024
CODE_ENTRIES = 2048  # An entry has 8 words.
SUM_BITS, MULTIPLIER_BITS = 30, 34
CLAMP_BITS = 24  # A sum is clamped to this width before requantization.
MIN_SUM_STEPS, MIN_GATHER_STEPS = 4, 8  # Minimum steps per sum, without and with GATHERS.
RUN_OVERHEAD_CYCLES = 40  # Clocks per run to fetch its descriptor and drain the pipeline.
MAX_CALL_CYCLES = 200_000  # Maximum clocks per call.

COMMAND = {"IMAGE": 1, "CODE": 2, "CALL": 3}
# Bit offsets of the header fields. In a CALL, LANE and COUNT are the gather lane and offset.
HEADER = {"COMMAND": 0, "LANE": 8, "ALONE": 12, "ADDRESS": 16, "COUNT": 32}
# The fields of a run descriptor, 16 bits each. Addresses and strides are in words of lane memory.
RUN = (
    *("ROWS", "COLUMNS", "TAPS", "WORDS"),  # The iteration counts of the four loops, minus 2.
    *("SOURCE", "ROW_WORDS", "STRIPE_WORDS"),  # The layout of a lane's input stripe.
    "STRIPED",  # Whether the tensor continues in the adjacent lanes.
    *("FULL_LANES", "USED_LANES", "PARTIAL_WORDS"),  # Lane masks, and the last stripe's size.
    *("TOP", "TOP_STEP", "LEFT", "LEFT_STEP"),  # The first window's position, and the strides.
    "SCALES",  # The address of the scales entry, which precedes the weights.
    *("TARGET", "TARGET_ROW_STEP", "TARGET_COLUMN_STEP", "TARGET_LANE_STEP"),
    *("GATHERS", "EMITS", "ENDS_REPLY", "RETURNS"),
)


CORE = Core(
    name="ris_cnn",
    summary="Runs an INT8 convolutional network on images, and outputs thresholded cell states.",
    input="A header word (IMAGE, CODE or CALL), followed for IMAGE and CODE by the payload.",
    output="One byte per cell of a batch, ordered by group of 8 cells, then by frame.",
    input_bits=64,
    output_bits=64,
    requires_x310=True,
    registers=(Register("busy", 0, "1 while a call runs.", access="r"),),
    errors=("length", "register", "command"),
    constants={
        "IMAGE_WORDS": IMAGE_WORDS,
        "LANE_WORDS": LANE_WORDS,
        "CODE_ENTRIES": CODE_ENTRIES,
        "SUM_BITS": SUM_BITS,
        "MULTIPLIER_BITS": MULTIPLIER_BITS,
        **{f"COMMAND_{name}": code for name, code in COMMAND.items()},
        **{f"HEADER_{name}": bit for name, bit in HEADER.items()},
        **{f"RUN_{name}": 16 * index for index, name in enumerate(RUN)},
    },
    drain_cycles=2 * MAX_CALL_CYCLES,
    paper="68,624 ALM and 606 DSP, 971 frames a second",
    limits={"lut": 35_000, "dsp": 600, "bram36": 350, "logic_delay_ns": 3},
)
