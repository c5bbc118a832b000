# SPDX-License-Identifier: GPL-3.0-or-later
"""Description of the dense-layer CQI classifier core, driven by `agilephy.cqi.fpga`."""

from agilephy.offload.cores.cqi_tree import REGISTERS
from agilephy.offload.description import Core, Memory

FIRST_HIDDEN = 64
MAX_HIDDEN = 64
BANK_WORDS = 1024
HIDDEN_VALUE_LATENCY = 5  # Instructions from the store of a hidden value to its earliest read.
WEIGHT_BITS = 18
UNIT_OPERAND_ADDRESS = 1 << 7  # The operand address that selects the constant 1.
OPCODE_SHIFT = 26
CLOSE_NOTHING, CLOSE_HIDDEN, CLOSE_SCORE, CLOSE_LAST = range(4)


CORE = Core(
    name="cqi_dense",
    summary="CQI classifier: a loadable logistic regression, linear SVM or MLP.",
    input="One word per feature: its z-score, signed, with 16 fraction bits.",
    output="One signed score per class, or a forecast's correction; "
    "then the index of the first maximum.",
    registers=REGISTERS,
    memories=(
        Memory(
            "steps",
            0x800,
            2 * BANK_WORDS,
            "One multiply-accumulate per word: the Q2.16 weight [17:0] times the value at address "
            "[24:18] (features from 0, hidden values from 64), or times 1 if bit 25 is set. The "
            "opcode [27:26] ends the sum: 1 as a hidden value, 2 as a score, 3 as the last score.",
        ),
    ),
    errors=("length", "register"),
    constants={
        "CLOSE_NOTHING": CLOSE_NOTHING,
        "CLOSE_HIDDEN": CLOSE_HIDDEN,
        "CLOSE_LAST": CLOSE_LAST,
    },
    drain_cycles=BANK_WORDS + 64,
    paper="4,865 to 36,825 LUT, 75 to 439 DSP",
    limits={"lut": 1000, "dsp": 8, "bram36": 2, "logic_delay_ns": 5},
)
