# SPDX-License-Identifier: GPL-3.0-or-later
"""Simulated channels for the channel selector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_fields, get_integer

from agilephy.bandit import make_problem
from agilephy.bandit.validation import check_arm


class reward_source(Guarded, gr.basic_block):
    """Answers each message on ``choice`` with a random reward for its slot on ``reward``."""

    def __init__(
        self,
        means: Sequence[float],
        variances: Sequence[float] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(name="agilephy_reward_source", in_sig=None, out_sig=None)
        self._rng = np.random.default_rng(seed)
        self.set_channels(means, variances)
        self._reward_port = self.register_output("reward")
        self.register_handler("choice", self._handle_choice)

    def set_channels(self, means: Sequence[float], variances: Sequence[float] | None) -> None:
        """Change the distributions: clipped Gaussian, or without variances, Bernoulli."""
        self._problem = make_problem("channels", [means], [1], variances)

    def _handle_choice(self, choice: Any) -> None:
        problem, fields = self._problem, get_fields(choice)
        slot, channel = get_integer(fields, "slot"), get_integer(fields, "channel")
        check_arm(channel, len(problem.channels))
        reward = problem.draw_rewards(problem.levels.item(channel), channel, self._rng)
        self._reward_port.publish({"slot": slot, "reward": reward})
