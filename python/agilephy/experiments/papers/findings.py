# SPDX-License-Identifier: GPL-3.0-or-later
"""The result types of a paper's reproduction."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agilephy.util.intervals import compute_mean_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PHY_PAPER = "reconfigurable-phy"  # Singh et al., whose results are in three parts.


@dataclass(frozen=True)
class Finding:
    """One published value and its reproduction. The field names are JSON keys.

    Attributes:
        paper: The paper's short name.
        figure: The table or figure in the paper, the quantity and its unit.
        published: The paper's value, or its claim in words if it gives no number.
        ours: The reproduced value, or None if it could not be computed.
        interval: The 95% confidence interval of ``ours``, if that is a sample mean.
        reason: Why ``ours`` is None and where to get the data, or why the two values differ.
    """

    paper: str
    figure: str
    published: float | str
    ours: float | None
    interval: tuple[float, float] | None = None
    reason: str | None = None

    @classmethod
    def from_samples(
        cls,
        paper: str,
        figure: str,
        published: float | str,
        samples: Collection[float],
        reason: str | None = None,
    ) -> Finding:
        """Return the finding for the mean of ``samples``, with an interval if there are several."""
        if len(samples) < 2:
            return cls(paper, figure, published, next(map(float, samples), None), None, reason)
        return cls(paper, figure, published, *compute_mean_interval(samples), reason)


@dataclass
class Reproduction:
    """A paper's findings, and its plots by file name without a suffix."""

    findings: list[Finding] = field(default_factory=list)
    plots: dict[str, Figure] = field(default_factory=dict)
