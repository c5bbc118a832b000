# SPDX-License-Identifier: GPL-3.0-or-later
"""The statistics of a simulation: of each link, of each Wi-Fi network, and in total."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agilephy.link.apps.meter import DeliveryMeter


@dataclass
class LinkResult:
    """The statistics of one link, for the leader-to-follower direction unless named otherwise.

    Attributes:
        longest_outage_ms: The longest gap between deliveries, or after the last one.
        join_ms: The time of the first delivery, from a cold start.
        policy: The channel selection method.
        phy: The best PPDU format that the endpoints agreed on.
        slots: The number of slots that carried data, for each channel and rate.
        leader, follower: That endpoint's counters.
    """

    goodput_mbps: float
    packets_delivered: int
    bytes_delivered: int
    longest_outage_ms: float
    join_ms: float | None
    reverse_goodput_mbps: float
    policy: str
    phy: str
    slots: list[dict[str, float]]
    leader: dict[str, int]
    follower: dict[str, int]


@dataclass
class NeighborResult:
    """The statistics of one Wi-Fi network, over the whole run.

    Attributes:
        airtime: The share of the time, 0 to 1, in its successful exchanges.
        failed_attempts: The data frames that were not acknowledged.
    """

    channel: int
    goodput_mbps: float
    airtime: float
    packets_delivered: int
    failed_attempts: int


@dataclass
class Result(LinkResult):
    """The statistics of a run.

    Goodputs, packets, bytes and slots are sums over the links. The outage and the join time are
    the worst of those that delivered. The other fields of `LinkResult` are the first link's.

    Attributes:
        seconds: The simulated duration.
        failure: The reason why the run failed, or None.
        jain_index: The fairness of the links' goodputs: 1 if equal, 1/n if one of n has it all.
        neighbor_goodput_mbps: The sum over the Wi-Fi networks.
    """

    seconds: float
    failure: str | None
    target: str
    level: str
    links: list[LinkResult]
    jain_index: float
    neighbors: list[NeighborResult]
    neighbor_goodput_mbps: float


def compute_jain_index(values: Sequence[float]) -> float:
    """Return Jain's fairness index of ``values``; 1 if all are 0."""
    square_sum = sum(value**2 for value in values)
    return sum(values) ** 2 / (len(values) * square_sum) if square_sum else 1.0


def count_slots(meters: Iterable[DeliveryMeter]) -> list[dict[str, float]]:
    """Return `LinkResult.slots` for the leaders' ``meters`` together."""
    counts = sum((meter.slots for meter in meters), Counter())
    return [
        {"channel": channel, "rate_mbps": rate, "slots": count}
        for (channel, rate), count in sorted(counts.items())
    ]
