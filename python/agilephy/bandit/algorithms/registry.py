# SPDX-License-Identifier: GPL-3.0-or-later
"""The registry of rules, and the parser of policy specifications."""

import dataclasses
import pkgutil
from typing import Any

from agilephy.bandit.algorithms.custom import CheckedRule, PolicyError, call_custom_code
from agilephy.bandit.algorithms.exp3 import Exp3
from agilephy.bandit.algorithms.rule import FixedArmRule, OracleRule, RandomRule, Rule
from agilephy.bandit.algorithms.thompson import CusumThompson, Thompson
from agilephy.bandit.algorithms.ucb import (
    CusumUcbV,
    KlUcb,
    RandomizedSelfishKlUcb,
    Ucb,
    UcbTuned,
    UcbV,
)
from agilephy.util.key_values import parse_assignment

DEFAULT_HOST_METHOD = "cusum-thompson"
DEFAULT_CORE_METHOD = "cusum-ucb-v"
RULES: dict[str, type[Rule]] = {
    "ucb": Ucb,
    "ucb-v": UcbV,
    "ucb-t": UcbTuned,
    DEFAULT_CORE_METHOD: CusumUcbV,
    "kl-ucb": KlUcb,
    "randomized-selfish-kl-ucb": RandomizedSelfishKlUcb,
    "exp3": Exp3,
    "thompson": Thompson,
    DEFAULT_HOST_METHOD: CusumThompson,
    "random": RandomRule,
    "fixed": FixedArmRule,
    "oracle": OracleRule,
}
_BUILT_IN_METHODS = frozenset(RULES)


def get_policy_names() -> list[str]:
    """Return the names that `make_policy` accepts."""
    return ["default", *RULES]


def register_policy(name: str, rule: type[Rule]) -> None:
    """Register a custom ``rule`` under ``name``, for every function, command and block."""
    if not (isinstance(rule, type) and issubclass(rule, Rule)):
        raise ValueError(f"{name} must be a subclass of agilephy.bandit.Rule")
    if name == "default" or RULES.setdefault(name, rule) is not rule:
        raise ValueError(f"the name {name} is already registered for another policy")


def parse_policy(text: str, *, may_import: bool = True) -> tuple[str, dict[str, Any]]:
    """Return the name and parameters of ``ucb`` or ``ucb,alpha=2,word_length=11``.

    A name like ``package.module:Class`` is imported and registered, if ``may_import``.
    """
    name, *assignments = (part.strip() for part in text.split(","))
    if may_import and ":" in name and name not in RULES:
        try:
            rule = pkgutil.resolve_name(name)
        except Exception as error:  # The import runs the user's module.
            raise PolicyError(f"cannot import the policy {name}: {error}") from error
        register_policy(name, rule)
    if name not in RULES:
        name = name.lower().replace("_", "-")
    if name not in get_policy_names():
        raise ValueError(f"there is no policy {name!r}; choose {', '.join(get_policy_names())}")
    return name, {key.replace("-", "_"): value for key, value in map(parse_assignment, assignments)}


def make_rule(method: str, parameters: dict[str, Any]) -> Rule:
    """Return the rule of ``method``, or raise ValueError naming an unknown parameter."""
    parameter_names = [field.name for field in dataclasses.fields(RULES[method])]
    for key in parameters:
        if key not in parameter_names:
            raise ValueError(
                f"{method} has no parameter {key!r}; it has {parameter_names or 'none'}"
            )
    if method in _BUILT_IN_METHODS:
        return RULES[method](**parameters)
    return call_custom_code(method, RULES[method], **parameters)


def add_checks(method: str, rule: Rule) -> Rule:
    """Return a built-in ``rule`` itself, and a custom one wrapped in a `CheckedRule`."""
    return rule if method in _BUILT_IN_METHODS else CheckedRule(method, rule)
