# SPDX-License-Identifier: GPL-3.0-or-later
"""Saving and restoring a policy's state as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from agilephy.bandit.algorithms.arms import STATISTICS
from agilephy.bandit.algorithms.registry import (
    DEFAULT_CORE_METHOD,
    DEFAULT_HOST_METHOD,
    parse_policy,
)
from agilephy.bandit.policy import STATE_VERSION, Policy, make_policy
from agilephy.util.atomic import atomic_write
from agilephy.util.target import Target, TargetLike

MAX_STATE_BYTES = 1 << 24
ROUNDING_TOLERANCE = 1e-12  # Permitted excursion of a mean or a variance outside [0, 1].


def restore_policy(state: Mapping[str, Any], target: TargetLike = "host") -> Policy:
    """Return the policy that `Policy.state` describes, or raise ValueError naming the fault.

    Restoring never imports a module, so a custom rule must be registered first.
    """
    try:
        if state["version"] != STATE_VERSION:
            raise ValueError(f"version is {state['version']}, expected {STATE_VERSION}")
        method, _ = parse_policy(state["method"], may_import=False)
        order, slot, turn = state["order"], state["slot"], state["turn"]
        saved_policy = Policy(method, len(order), **state["parameters"])
        table = np.array(
            [state["arms"][key] for key in STATISTICS + saved_policy.rule.memory], float
        )
        _validate_state(table, order, slot, turn)
        saved_policy.arms.table[:], saved_policy.arms.slot = table, slot
        saved_policy.order, saved_policy.turn = np.array(order), turn
        saved_policy.arms.rng.bit_generator.state = json.loads(state["random"])
        is_default = state["policy"] == "default"
    except KeyError as error:
        raise ValueError(f"not a policy's saved state: missing key {error}") from None
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"not a policy's saved state: {error}") from None
    parameters = {key: value for key, value in saved_policy.parameters.items() if value is not None}
    is_host = Target.parse(target).is_host
    if is_default and (method == DEFAULT_HOST_METHOD) != is_host:
        parameters = {}  # They belong to another target's default.
    elif not is_host and method != DEFAULT_CORE_METHOD:
        is_default = False  # The parameters belong to ``method``, an earlier release's default.
    policy = make_policy(
        "default" if is_default else method, len(order), target=target, **parameters
    )
    policy.resume(saved_policy)
    return policy


def _validate_state(table: np.ndarray, order: list[int], slot: int, turn: int) -> None:
    if not all(type(count) is int and count >= 0 for count in (slot, turn, *order)):
        raise ValueError("slot, turn and order must be non-negative integers")
    if sorted(order) != list(range(len(order))) or table.shape[1:] != (len(order),):
        raise ValueError("order and arms must each list every arm once")
    pulls, *moments = table[: len(STATISTICS)]
    is_in_range = np.abs(np.subtract(moments, 0.5)).max() <= 0.5 + ROUNDING_TOLERANCE
    if not (np.isfinite(table).all() and pulls.min() >= 0 and is_in_range):
        raise ValueError("a count, a mean or a variance is out of range")


def write_state(state: Mapping[str, Any], path: Path | str) -> None:
    """Write ``state`` as JSON, atomically: a failure leaves an existing file unchanged."""
    with atomic_write(Path(path)) as temporary_path:
        temporary_path.write_text(json.dumps(state, indent=1) + "\n")


def read_state(path: Path | str) -> dict[str, Any]:
    """Return the state in the JSON file at ``path``, or raise ValueError."""
    with Path(path).open("rb") as file:
        text = file.read(MAX_STATE_BYTES)
    try:
        state = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a policy's saved state: {error}") from None
    if not isinstance(state, dict):
        raise ValueError(f"{path} is not a policy's saved state: it holds no JSON object")
    return state
