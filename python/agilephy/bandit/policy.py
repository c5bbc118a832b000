# SPDX-License-Identifier: GPL-3.0-or-later
"""The interface that all policies share."""

import copy
import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agilephy.bandit.algorithms.arithmetic import Values
from agilephy.bandit.algorithms.arms import STATISTICS, Arms
from agilephy.bandit.algorithms.registry import (
    DEFAULT_HOST_METHOD,
    add_checks,
    make_rule,
    parse_policy,
)
from agilephy.bandit.algorithms.rule import Rule
from agilephy.bandit.validation import check_arm
from agilephy.offload.cores.bandit_formats import RETRY_ROUNDS
from agilephy.util.target import Target, TargetLike
from agilephy.util.validation import check_integer, check_range

MAX_ARMS = 4096
MAX_RUNS = 100_000
STATE_VERSION = 1


class Policy:
    """Selects arms with a `Rule`, and learns from rewards that may be late, reordered or lost.

    With ``runs``, that many independent runs form a batch: arms are int [runs] and rewards are
    float64 [runs].

    Attributes:
        name: The requested policy name, and ``method`` the method that it resolves to.
        target: Where selections are computed.
        rule: The scoring rule, whose fields are the parameters.
        arms: The per-arm statistics.
        order: The pseudo-random round-robin order in which arms without a reward are tried.
        turn: The number of selections since the round robin was reset.
    """

    target = Target()
    max_arms = MAX_ARMS
    name: str
    method: str
    order: NDArray[np.intp]
    turn: int

    def __init__(
        self,
        name: str,
        n_arms: int,
        seed: int | None = None,
        runs: int | None = None,
        **parameters: Any,
    ) -> None:
        check_integer("n_arms", n_arms, 1, self.max_arms)
        if runs is not None:
            check_integer("runs", runs, 1, MAX_RUNS)
        shape = (n_arms,) if runs is None else (runs, n_arms)
        self._is_single_run = runs is None
        self.arms = Arms(np.zeros((len(STATISTICS), *shape)), (), np.random.default_rng(seed))
        self._reset_round_robin()
        self.switch(name, **parameters)

    @property
    def n_arms(self) -> int:
        return self.arms.shape[-1]

    @property
    def means(self) -> NDArray[np.float64]:
        """The mean reward of each arm, float64 [n_arms] or [runs, n_arms]; 0 without rewards."""
        return self.arms.means.copy()

    @property
    def pulls(self) -> NDArray[np.float64]:
        """The effective reward count of each arm, shaped like `means`."""
        return self.arms.pulls.copy()

    @property
    def parameters(self) -> dict[str, Any]:
        """All of the rule's parameters, defaults included."""
        return {f.name: getattr(self.rule, f.name) for f in dataclasses.fields(self.rule)}

    def select(self) -> Values:
        """Return the arm to play."""
        arm = self._select_arm()
        if self._is_single_run:
            arm = int(arm)
        self._checked_rule.record_selection(self.arms, arm)
        self.arms.slot += 1
        self.turn += 1
        return arm

    def update(self, arm: Values, reward: Values) -> None:
        """Record a ``reward`` in [0, 1] for ``arm``. A ValueError leaves the state unchanged."""
        if not self._is_single_run:
            arm, reward = self._validate_batch(arm, reward)
        elif not (type(arm) is int and 0 <= arm < self.n_arms and _is_unit_float(reward)):
            reward = reward.item() if isinstance(reward, np.generic) else reward
            check_arm(arm, self.n_arms)
            check_range("reward", reward, 0, 1)
            arm, reward = int(arm), float(reward)
        self._checked_rule.record_reward(self.arms, arm, reward)

    def switch(self, name: str | None = None, **parameters: Any) -> None:
        """Change the rule, or only its parameters if ``name`` is None. The statistics are kept."""
        if name is None:
            name, base_parameters = self.name, self.parameters
        else:
            name, base_parameters = parse_policy(name)
        method, defaults = self._resolve_method(name)
        rule = make_rule(method, defaults | base_parameters | parameters)
        self._install_rule(method, rule, _build_table(rule, self.arms))
        self.name, self.method = name, method
        self._invalidate_cache()

    def set_arms(self, source_indices: Sequence[int | None]) -> None:
        """Replace the arms. Each element is an existing arm's index, or None for a new arm."""
        check_integer("n_arms", len(source_indices), 1, self.max_arms)
        retained = [arm for arm in source_indices if arm is not None]
        for arm in retained:
            check_arm(arm, self.n_arms)
        if len(set(retained)) < len(retained):
            raise ValueError(f"duplicate arm index in {list(source_indices)}")
        table = np.zeros((*self.arms.table.shape[:-1], len(source_indices)))
        table[..., [arm is not None for arm in source_indices]] = self.arms.table[..., retained]
        self._install_rule(self.method, self.rule, table)
        self._reset_round_robin()
        self._invalidate_cache()

    def state(self) -> dict[str, Any]:
        """Return the JSON-serializable state from which `restore_policy` resumes exactly."""
        if not self._is_single_run or any(map(callable, self.parameters.values())):
            raise ValueError("only a single run without callable parameters can be saved")
        names = STATISTICS + self.rule.memory
        return {
            "version": STATE_VERSION,
            "policy": self.name,
            "method": self.method,
            "parameters": self.parameters,
            "slot": self.arms.slot,
            "turn": self.turn,
            "order": self.order.tolist(),
            "arms": dict(zip(names, self.arms.table.tolist(), strict=True)),
            "random": json.dumps(self.arms.rng.bit_generator.state),  # A string: it has 128 bits.
        }

    def resume(self, other: "Policy") -> None:
        """Copy the statistics, slot, round robin and generator of ``other``; keep the rule."""
        check_integer("n_arms", other.n_arms, 1, self.max_arms)
        self._install_rule(self.method, self.rule, _build_table(self.rule, other.arms))
        self.arms.rng, self.arms.slot = copy.deepcopy(other.arms.rng), other.arms.slot
        self.order, self.turn = other.order, other.turn
        self._invalidate_cache()

    def close(self) -> None:
        """Release the core, if the policy owns one."""

    def _resolve_method(self, name: str) -> tuple[str, dict[str, Any]]:
        """Return the method that ``name`` selects on this target, and its default parameters."""
        return DEFAULT_HOST_METHOD if name == "default" else name, {}

    def _invalidate_cache(self) -> None:
        """Discard derived state after a change of the rule or the arms."""
        self._all_arms_rewarded = not self.rule.requires_rewards

    def _install_rule(self, method: str, rule: Rule, table: Values) -> None:
        arms = Arms(table, rule.memory, self.arms.rng, self.arms.slot)
        checked_rule = add_checks(method, rule)
        checked_rule.initialize_arms(arms)
        self.rule, self._checked_rule, self.arms = rule, checked_rule, arms

    def _reset_round_robin(self) -> None:
        self.order = self.arms.rng.random(self.arms.shape).argsort()
        self.turn = 0

    def _select_arm(self) -> Values:
        arms = self.arms
        if self._all_arms_rewarded:
            return self._checked_rule.scores(arms).argmax(-1)
        has_reward = arms.pulls > 0
        self._all_arms_rewarded = bool(has_reward.all())
        with np.errstate(all="ignore"):
            best_arm = np.where(has_reward, self._checked_rule.scores(arms), -np.inf).argmax(-1)
        rounds, order_index = divmod(self.turn, self.n_arms)
        scheduled_arm = self.order[..., order_index]
        is_retry_round = rounds < RETRY_ROUNDS or rounds % RETRY_ROUNDS == 0
        use_scheduled_arm = (arms.get_arm_value(arms.pulls, scheduled_arm) == 0) & (
            is_retry_round | ~has_reward.any(-1)
        )
        return np.where(use_scheduled_arm, scheduled_arm, best_arm)

    def _validate_batch(self, arm: Values, reward: Values) -> tuple[Values, Values]:
        arm, reward = np.asarray(arm), np.asarray(reward, float)
        if not arm.shape == reward.shape == self.arms.shape[:1]:
            raise ValueError(f"each of {self.arms.shape[0]} runs needs an arm and a reward")
        # On a small batch, argmin and argmax take a third of the time of min and max.
        if not (
            arm.dtype.kind in "iu" and 0 <= arm[arm.argmin()] <= arm[arm.argmax()] < self.n_arms
        ):
            raise ValueError(f"each arm must be an integer from 0 to {self.n_arms - 1}")
        if not 0 <= reward[reward.argmin()] <= reward[reward.argmax()] <= 1:
            raise ValueError(f"a reward must be from 0 to 1, got {reward.min()} to {reward.max()}")
        return arm.astype(np.intp, copy=False), reward


def _build_table(rule: Rule, arms: Arms) -> list[Values]:
    """Return the statistics of ``arms``, then the memory of ``rule``; absent arrays are zero."""
    zeros = np.zeros(arms.shape)
    return [*arms.table[: len(STATISTICS)], *(arms.memory.get(key, zeros) for key in rule.memory)]


def _is_unit_float(value: object) -> bool:
    return type(value) is float and 0.0 <= value <= 1.0


def make_policy(
    name: str,
    n_arms: int,
    seed: int | None = None,
    *,
    target: TargetLike = "host",
    runs: int | None = None,
    **parameters: Any,
) -> Policy:
    """Return a policy.

    Args:
        name: One of `get_policy_names`, or ``package.module:Class`` for a custom `Rule`.
            Parameters may follow it, as in ``ucb,alpha=2``.
        n_arms: The number of arms (channels).
        seed: Seeds the random generator, for reproducible selections.
        target: ``host``, ``verilator``, or ``rfnoc:`` and a device's address.
        runs: The batch size, for independent runs on the host.
        parameters: The fields of the rule.
    """
    target = Target.parse(target)
    if not target.is_host:
        from agilephy.bandit.fpga import CorePolicy

        return CorePolicy(target, name, n_arms, seed, runs, **parameters)
    return Policy(name, n_arms, seed, runs, **parameters)
