# SPDX-License-Identifier: GPL-3.0-or-later
"""The driver of the bandit core, and the policy that uses it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agilephy.bandit.algorithms.arithmetic import Values
from agilephy.bandit.algorithms.registry import DEFAULT_CORE_METHOD
from agilephy.bandit.algorithms.rule import Rule
from agilephy.bandit.feedback import NO_REWARD, pack_feedback
from agilephy.bandit.policy import Policy
from agilephy.offload import Device
from agilephy.offload.cores.bandit import (
    DEFAULT_WORD_LENGTH,
    MAX_PACKET_WORDS,
    METHODS,
    make_core_description,
)
from agilephy.offload.cores.bandit_formats import (
    COUNT,
    MAX_CORE_ARMS,
    MOMENT_FRACTION_BITS,
    PARAMETER,
    RETRY_ROUNDS,
)
from agilephy.offload.driver import CoreDriver
from agilephy.util.target import Target, TargetLike


def write_parameters(device: Device, policy: Policy) -> None:
    """Write the arm count, method and parameters of ``policy`` to the core's registers."""
    device.write("n_arms", policy.n_arms)
    device.write("algorithm", METHODS.index(policy.method))
    for name, value in policy.parameters.items():
        if name != "word_length":
            device.write(name, int(PARAMETER.encode(value)))


def encode_memories(policy: Policy) -> dict[str, Values]:
    """Return the statistics of a fixed-point ``policy`` as integer words, by core memory name."""
    moments = np.ldexp([policy.arms.means, policy.arms.variances], MOMENT_FRACTION_BITS)
    means, variances = moments.astype(np.int64)
    order = [*policy.order, *range(policy.n_arms, MAX_CORE_ARMS)]
    return {
        "pulls": COUNT.encode(policy.pulls),
        "means": means,
        "variances": variances,
        "order": order,
        **{name: PARAMETER.encode(sums) for name, sums in policy.arms.memory.items()},
    }


def load_policy(device: Device, policy: Policy) -> None:
    """Write the parameters and the complete state of ``policy`` to the core."""
    write_parameters(device, policy)
    for name, words in encode_memories(policy).items():
        device.load(name, words)
    rounds, order_index = divmod(policy.turn, policy.n_arms)
    rounds = min(rounds, RETRY_ROUNDS + rounds % RETRY_ROUNDS)
    device.write("turn", rounds * MAX_CORE_ARMS + order_index)


class BanditDriver(CoreDriver):
    """Owns a bandit core that is built for ``word_length`` bits."""

    def __init__(self, word_length: int, target: TargetLike) -> None:
        super().__init__(make_core_description(word_length), target)

    def load(self, policy: Policy) -> None:
        """Copy the parameters and state of a fixed-point ``policy`` into the core."""
        load_policy(self.device, policy)

    def select_arm(self, feedback_words: Sequence[int]) -> int:
        """Send ``feedback_words``, which may be empty, and return the arm that the core selects."""
        reply = self.device.exchange(np.array([feedback_words or [NO_REWARD]], np.uint32))
        return int(reply[0, 0]) % MAX_CORE_ARMS


class CorePolicy(Policy):
    """A policy whose selections are computed by the core.

    Pending rewards are sent in one packet with each selection request. The host mirrors the core's
    statistics, so that reading or saving them needs no round trip; it never scores an arm.
    """

    max_arms = MAX_CORE_ARMS

    def __init__(
        self,
        target: Target,
        name: str,
        n_arms: int,
        seed: int | None = None,
        runs: int | None = None,
        **parameters: Any,
    ) -> None:
        if runs is not None:
            raise ValueError(f"the target {target} does not support batches, got runs={runs}")
        self.target = target
        self._word_length: int | None = None
        self._pending_words: list[int] | None = None  # None if the core must be reloaded.
        super().__init__(name, n_arms, seed, **parameters)
        self._word_length = self.parameters["word_length"]
        self.driver = BanditDriver(self.parameters["word_length"], target)

    def update(self, arm: Values, reward: Values) -> None:
        super().update(arm, reward)
        if self._pending_words is not None and len(self._pending_words) < MAX_PACKET_WORDS:
            self._pending_words.append(pack_feedback(arm, float(reward)))
        else:
            self._pending_words = None

    def close(self) -> None:
        self.driver.close()

    def _resolve_method(self, name: str) -> tuple[str, dict[str, Any]]:
        on_core = sorted(METHODS, key=lambda method: method != DEFAULT_CORE_METHOD)
        method = self.target.select_method(name, on_host=name, on_core=on_core)
        return method, {"word_length": self._word_length or DEFAULT_WORD_LENGTH}

    def _install_rule(self, method: str, rule: Rule, table: Values) -> None:
        if self._word_length not in (None, vars(rule)["word_length"]):
            raise ValueError(f"this core was built with word_length={self._word_length}")
        super()._install_rule(method, rule, table)

    def _invalidate_cache(self) -> None:
        self._pending_words = None

    def _select_arm(self) -> int:
        # If the exchange raises, the core's state is unknown and None forces a reload.
        words, self._pending_words = self._pending_words, None
        if words is None:
            self.driver.load(self)
        arm = self.driver.select_arm(words or ())
        self._pending_words = []
        return arm
