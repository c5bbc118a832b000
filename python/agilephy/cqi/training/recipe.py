# SPDX-License-Identifier: GPL-3.0-or-later
"""The options of a training run."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from agilephy.cqi.model import CQI_LEVEL_COUNT, resolve_method
from agilephy.cqi.training.methods import BALANCING_MODES, METHODS
from agilephy.util.target import Target, TargetLike
from agilephy.util.validation import check_integer

MAX_SEED = 2**32 - 1  # scikit-learn's limit.
MAX_HORIZON = 1000  # A stream keeps 8 bytes per UE for each report of the horizon.


@dataclass(frozen=True)
class Recipe:
    """Training options.

    Attributes:
        method: A key of `METHODS`, or ``default`` for the best method that ``target`` runs.
        features: ``radio`` levels, ``all`` measurements, ``default`` for the better of those two,
            the ``paper``'s 15 columns, or comma-separated column names.
        boundaries: The lowest CQI of each class except the first.
        balance: One of `BALANCING_MODES`, or ``default``: the published mode with the published
            features, otherwise ``runs``.
        search: Whether to run a grid search. If false, use the parameters of Torres-Alvarado et al.
        parameters: scikit-learn parameters that override the grid's or the published ones.
        target: Where the model will run.
        seed: The seed of all random choices.
        shuffled: Tune for unseen rows of the same runs, as published, not for unseen runs.
        horizon: Forecast the CQI this many of the UE's reports ahead; 0 classifies each report.
    """

    method: str = "default"
    features: str = "default"
    boundaries: tuple[int, ...] = (7,)
    balance: str = "default"
    search: bool = True
    parameters: Mapping[str, Any] = field(default_factory=dict)
    target: TargetLike = "host"
    seed: int = 0
    shuffled: bool = False
    horizon: int = 0

    def resolve_defaults(self) -> Self:
        """Return a copy with a concrete method and balance and a parsed target.

        Raises ValueError if an option is invalid.
        """
        target = Target.parse(self.target)
        method = resolve_method(self.method, target)
        if method not in METHODS:
            raise ValueError(f"the model must be one of {', '.join(METHODS)}, got {method!r}")
        balance = self.balance.lower()
        check_integer("horizon", self.horizon, 0, MAX_HORIZON)
        if self.horizon:
            if self.features == "paper" or balance not in ("default", "none"):
                raise ValueError(
                    "a forecast accepts neither the 15 published features nor a balance"
                )
            if self.shuffled:
                raise ValueError("a random split would train a forecast on its own test targets")
            balance = "none"
        if balance == "default" and self.features == "paper":
            balance = METHODS[method].paper_balance
        elif balance == "default":
            balance = "weights" if self.shuffled else "runs"
        if balance not in BALANCING_MODES:
            raise ValueError(
                f"balance must be one of {', '.join(BALANCING_MODES)}, got {balance!r}"
            )
        edges = [0, *self.boundaries, CQI_LEVEL_COUNT]
        if not self.boundaries or any(low >= high for low, high in itertools.pairwise(edges)):
            raise ValueError(f"boundaries must increase within 1..15, got {list(self.boundaries)}")
        check_integer("seed", self.seed, 0, MAX_SEED)
        return replace(self, method=method, balance=balance, target=target)
