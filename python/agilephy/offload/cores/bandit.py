# SPDX-License-Identifier: GPL-3.0-or-later
"""Description of the bandit core. `agilephy.bandit.algorithms.ucb` is its fixed-point model."""

import math

from agilephy.offload.cores.bandit_formats import (
    ALPHA_RANGE,
    COUNT,
    DRIFT_RANGE,
    EXP_TABLE,
    FORGETTING_RANGE,
    INTEGER_BITS,
    LOG2_LN2,
    LOG_BITS,
    LOG_TABLE,
    MAX_CORE_ARMS,
    MOMENT_FRACTION_BITS,
    PARAMETER,
    RETRY_ROUNDS,
    THRESHOLD_RANGE,
)
from agilephy.offload.description import Core, Memory, Register, Table

METHODS = ("ucb", "ucb-v", "ucb-t", "cusum-ucb-v")  # Indexed by the `algorithm` register.
WORD_LENGTHS = range(INTEGER_BITS + 1, 28)
DEFAULT_WORD_LENGTH = 16
MAX_PACKET_WORDS = 256


def _make_factor_register(
    name: str, address: int, doc: str, default: float, limits: tuple[float, float]
) -> Register:
    """Return a register in the `PARAMETER` format, with ``limits`` as (minimum, maximum)."""
    encoded_values = PARAMETER.encode((default, *limits)).tolist()
    return Register(name, address, f"{doc}, times 65,536.", *encoded_values)


def make_core_description(word_length: int = DEFAULT_WORD_LENGTH) -> Core:
    """Return the description of the core with bounds of ``word_length`` bits."""
    if word_length not in WORD_LENGTHS:
        low, high = WORD_LENGTHS[0], WORD_LENGTHS[-1]
        raise ValueError(f"the core's word_length must be {low}..{high}, got {word_length}")
    return Core(
        name="bandit",
        summary="Selects one of up to 32 channels by UCB, UCB_V, UCB_T or CUSUM UCB_V.",
        input=f"1 to {MAX_PACKET_WORDS} feedback words: LEARN [31], reward [30:5] with 1.0 at bit "
        "30, channel [4:0]. A word without LEARN resets the statistics; 0xFFFFFFFF is a no-op.",
        output="One word: the maximum bound [31:5] and the selected channel [4:0].",
        registers=(
            Register(
                "n_arms", 0, "Number of channels.", default=8, minimum=1, maximum=MAX_CORE_ARMS
            ),
            Register(
                "algorithm", 1, "0 is UCB, 1 UCB_V, 2 UCB_T, 3 CUSUM UCB_V.", default=2, maximum=3
            ),
            _make_factor_register("alpha", 2, "Exploration factor", 1, ALPHA_RANGE),
            _make_factor_register("alpha2", 3, "Second factor of UCB_V and UCB_T", 2, ALPHA_RANGE),
            _make_factor_register(
                "forgetting", 4, "Pull count decay per reward", 1, FORGETTING_RANGE
            ),
            Register(
                "turn",
                5,
                "Index into `order` [4:0], and round counter [9:5], which wraps from 31 to 16.",
                maximum=2 * RETRY_ROUNDS * MAX_CORE_ARMS - 1,
            ),
            _make_factor_register("threshold", 6, "CUSUM threshold", 4, THRESHOLD_RANGE),
            _make_factor_register("drift", 7, "CUSUM drift", 0.25, DRIFT_RANGE),
        ),
        memories=(
            Memory("rise_sums", 0x40, MAX_CORE_ARMS, "CUSUM for a rising mean, times 65,536."),
            Memory("fall_sums", 0x60, MAX_CORE_ARMS, "CUSUM for a falling mean, times 65,536."),
            Memory(
                "pulls",
                0x80,
                MAX_CORE_ARMS,
                f"Pull count T per channel, times 2^{COUNT.fraction_bits}.",
            ),
            Memory("means", 0xA0, MAX_CORE_ARMS, f"Mean reward, times 2^{MOMENT_FRACTION_BITS}."),
            Memory(
                "variances",
                0xC0,
                MAX_CORE_ARMS,
                f"Reward variance, times 2^{MOMENT_FRACTION_BITS}.",
            ),
            Memory("order", 0xE0, MAX_CORE_ARMS, "Exploration order: a permutation of 0 to 31."),
        ),
        errors=("length", "register", "feedback", "busy"),
        constants={
            "ALGORITHM_UCB_V": METHODS.index("ucb-v"),
            "ALGORITHM_UCB_T": METHODS.index("ucb-t"),
            "ALGORITHM_CUSUM_UCB_V": METHODS.index("cusum-ucb-v"),
            "LOG2_LN2": math.floor(LOG2_LN2 * 2**LOG_BITS),
        },
        parameters={"WORD_BITS": word_length},
        tables=(
            Table("log_table", LOG_BITS, LOG_TABLE, registered=False),
            Table("exp_table", LOG_BITS, EXP_TABLE, registered=False),
        ),
        drain_cycles=200,
        paper="about 1,760 LUT for each channel",
        limits={"lut": 1800, "bram36": 2, "logic_delay_ns": 5},
    )


CORE = make_core_description()
