# SPDX-License-Identifier: GPL-3.0-or-later
"""Description of the CQI decision tree core, driven by `agilephy.cqi.fpga`."""

from agilephy.offload.description import Core, Memory, Register

MAX_FEATURES = 64
MAX_DEPTH = 8
BANK_WORDS = 2 << MAX_DEPTH
LEAF_BIT = 6
CLASS_SHIFT = 16
PROBABILITY_BITS = 15

REGISTERS = (  # Shared with cqi_dense.
    Register(
        "features",
        0,
        "Words per packet. Takes effect at the next write of `bank`.",
        default=1,
        minimum=1,
        maximum=MAX_FEATURES,
    ),
    Register("bank", 1, "Active half of the memories. Takes effect at the next packet.", maximum=1),
)


CORE = Core(
    name="cqi_tree",
    summary="CQI classifier: a loadable decision tree of depth up to 8.",
    input="One word per feature: its float32, mapped to an order-preserving signed integer.",
    output="One word: the class index [19:16] and its Q1.15 probability [15:0]; or "
    "a forecast's correction, signed, with 16 fraction bits.",
    registers=REGISTERS,
    memories=(
        Memory(
            "values",
            0x400,
            2 * BANK_WORDS,
            "Each node's threshold, or a leaf's output word. The root is word 1 of a bank. Node n "
            "branches to 2n if the feature is at most the threshold, and otherwise to 2n + 1.",
        ),
        Memory(
            "tests", 0x800, 2 * BANK_WORDS, "Each node's feature index [5:0] and leaf flag [6]."
        ),
    ),
    errors=("length", "register"),
    constants={"LEAF_BIT": LEAF_BIT},
    drain_cycles=64,
    paper="320 LUT, 23 cycles, for one fixed tree of depth 5",
    limits={"lut": 160, "bram36": 2, "logic_delay_ns": 5},
)
