# SPDX-License-Identifier: GPL-3.0-or-later
"""Description of the haptic predictor core, driven by `agilephy.predict.fpga`."""

from agilephy.offload.description import Core, Memory, Register
from agilephy.util.fixed_point import Fixed

FORMAT = Fixed(24, 14)
MAX_CORE_WORD_BITS = 25
LANES = 6
VARIABLES = 64
PROGRAM_WORDS = 128
MAX_HISTORY_LAG = 255
RESULT_DELAY = 5  # Instructions from the store of a variable to its earliest read.

# An instruction accumulates one product. FIELDS holds each field's bit offset.
FIELDS = {"A": 0, "SOURCE": 8, "B": 10, "C": 16, "TARGET": 22, "START": 28, "STORE": 30}
SOURCE = {"VARIABLE": 0, "SAMPLE": 1, "PREDICTION": 2}  # A is a variable index or a history lag.
START = {"NONE": 0, "FROM_C": 1, "GATED": 2}
STORE = {"NONE": 0, "PLAIN": 1, "RELU": 2}


def make_core_description(
    word_bits: int = FORMAT.bits, fraction_bits: int = FORMAT.fraction_bits
) -> Core:
    """Return the description of the core for one fixed-point format."""
    if word_bits > MAX_CORE_WORD_BITS or fraction_bits > 17 or word_bits - fraction_bits > 18:
        raise ValueError(
            "the predictor core supports up to 25 bits, with 18 integer and 17 fraction bits, "
            f"got {word_bits}.{fraction_bits}"
        )
    codes = {"SOURCE": SOURCE, "START": START, "STORE": STORE}
    return Core(
        name="predictor",
        summary="Predicts up to six axes by regression, MLP-BP or RMLP-BP, with online training.",
        input=f"Complete samples: one signed word per axis, with {fraction_bits} fraction bits.",
        output="One prediction per sample, in the same format.",
        input_bits=32,
        output_bits=32,
        registers=(
            Register("pause", 0, "1 stalls the input. All other writes require it.", maximum=1),
            Register("busy", 1, "1 while a sample is processed. Loading requires 0.", access="r"),
            Register("n_axes", 2, "Words per sample.", default=3, minimum=1, maximum=LANES),
            Register(
                "steps",
                3,
                "Number of instructions. A write clears the sample history.",
                maximum=PROGRAM_WORDS,
            ),
            Register(
                "guard_horizon",
                4,
                "The horizon of the fallback to hold-last; 0 disables it. Write it before `steps`.",
                maximum=MAX_HISTORY_LAG,
            ),
        ),
        memories=(
            Memory("program", 0x100, PROGRAM_WORDS, "Instructions, executed once per sample."),
            Memory("variables", 0x200, VARIABLES, "Constants and initial weights, for all axes."),
        ),
        errors=("length", "register", "range", "unloaded"),
        constants={
            "LANES": LANES,
            **{f"{field}_AT": bit for field, bit in FIELDS.items()},
            **{f"{field}_{name}": code for field in codes for name, code in codes[field].items()},
        },
        parameters={"WORD_BITS": word_bits, "FRACTION_BITS": fraction_bits},
        drain_cycles=2 * PROGRAM_WORDS,
        paper="6,575 LUT and 54 DSP an axis, 18.9 MS/s",
        limits={"lut": 4800, "dsp": 24, "bram36": 6, "logic_delay_ns": 5},
    )


CORE = make_core_description()
