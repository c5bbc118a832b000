# SPDX-License-Identifier: GPL-3.0-or-later
"""The 32-bit feedback word of Singh et al. (section IV-A).

From the MSB: the mode bit, 1 for LEARN; the reward, with one integer bit; and the arm, in
ceil(log2(n_arms)) bits. The FPGA core always uses the layout for 32 arms.
"""

from typing import NamedTuple

from agilephy.bandit.validation import check_arm
from agilephy.offload.cores.bandit_formats import MAX_CORE_ARMS
from agilephy.util.validation import check_integer, check_range

LEARN = 1 << 31
REWARD_ONE = 1 << 30
INIT = 0  # Resets all statistics, as does any word without LEARN.
NO_REWARD = 0xFFFF_FFFF  # Requests a selection without updating the statistics.


class Feedback(NamedTuple):
    """The fields of a feedback word. ``learn`` is False for an INIT word."""

    arm: int
    reward: float
    learn: bool = True


def _compute_arm_mask(n_arms: int) -> int:
    return (1 << (n_arms - 1).bit_length()) - 1


def pack_feedback(arm: int, reward: float, n_arms: int = MAX_CORE_ARMS) -> int:
    """Return the LEARN word for a reward, which is rounded down."""
    check_arm(arm, n_arms)
    check_range("reward", reward, 0, 1)
    return LEARN | int(reward * REWARD_ONE) & ~_compute_arm_mask(n_arms) | int(arm)


def unpack_feedback(word: int, n_arms: int = MAX_CORE_ARMS) -> Feedback:
    """Return the fields of ``word``, or raise ValueError if its arm or reward is out of range."""
    check_integer("feedback word", word, 0, NO_REWARD)
    if not word & LEARN:
        return Feedback(0, 0.0, learn=False)
    mask = _compute_arm_mask(n_arms)
    feedback = Feedback(word & mask, (word & ~LEARN & ~mask) / REWARD_ONE)
    check_arm(feedback.arm, n_arms)
    check_range("reward", feedback.reward, 0, 1)
    return feedback
