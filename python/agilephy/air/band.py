# SPDX-License-Identifier: GPL-3.0-or-later
"""The scenario tables of a shared band: jammers, Wi-Fi networks and path gains between nodes."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from agilephy.wifi.standard import RATES_MBPS

MAX_LINKS = 64
MAX_JAMMERS = MAX_WIFI_NETWORKS = 64
MAX_STATIONS = 100
MAX_JAMMER_DB = 100

_TIMING_KEYS = {
    "constant": None,
    "sweep": "dwell_ms",
    "reactive": "reaction_ms",
    "follower": "reaction_ms",
}
_NODE_NAME = re.compile(r"(leader|follower|link|wifi|jammer)([0-9]{1,9})")


class ScenarioTable(BaseModel):
    """An immutable table that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _TimedSource(ScenarioTable):
    start_s: float = Field(0, ge=0)
    stop_s: float | None = None

    @property
    def end_s(self) -> float:
        """``stop_s``, or infinity."""
        return math.inf if self.stop_s is None else self.stop_s

    @model_validator(mode="after")
    def _check_times(self) -> "_TimedSource":
        if self.end_s <= self.start_s:
            raise ValueError(f"stop_s = {self.stop_s:g} must be after start_s = {self.start_s:g}")
        return self


class JammerConfig(_TimedSource):
    """A ``[[jammer]]`` table: a source of Gaussian noise from ``start_s`` to ``stop_s``.

    Attributes:
        power_db: Its received power over the links' mean signal.
        channel: The channel numbers that it may jam, in the order of a sweep; None for all.
        dwell_ms: The time that a sweep spends on each channel.
        reaction_ms: The delay of a reactive or follower jammer.
    """

    type: Literal["constant", "sweep", "reactive", "follower"]
    power_db: float = Field(10, ge=-MAX_JAMMER_DB, le=MAX_JAMMER_DB)
    channel: tuple[int, ...] | None = Field(None, min_length=1)
    dwell_ms: float = Field(20, ge=0.05, le=1e6)
    reaction_ms: float = Field(20, ge=0, le=1e4)

    @field_validator("channel", mode="before")
    @classmethod
    def _wrap_single_channel(cls, channel: object) -> object:
        return [channel] if isinstance(channel, int) else channel

    @model_validator(mode="after")
    def _check_keys(self) -> "JammerConfig":
        for key in ("dwell_ms", "reaction_ms"):
            if key in self.model_fields_set and key != _TIMING_KEYS[self.type]:
                raise ValueError(f"a {self.type} jammer takes no {key}")
        return self


class WifiNetworkConfig(_TimedSource):
    """A ``[[wifi_network]]`` table: stations that send to their access point with CSMA/CA.

    Attributes:
        offered_mbps: The Poisson traffic of all stations together; None saturates them.
        rate_mbps: The non-HT rate of the data frames.
        snr_db: The SNR between a station and its access point.
        power_db: The gain between the network and the links, over the links' mean signal.
    """

    channel: int
    stations: int = Field(1, ge=1, le=MAX_STATIONS)
    offered_mbps: float | None = Field(None, ge=0, le=1e4)
    rate_mbps: int = 54
    packet_bytes: int = Field(1500, ge=1, le=2296)
    snr_db: float = Field(30, ge=-200, le=100)
    power_db: float = Field(0, ge=-200, le=100)

    @field_validator("rate_mbps")
    @classmethod
    def _check_rate(cls, rate_mbps: int) -> int:
        if rate_mbps not in RATES_MBPS:
            raise ValueError(f"must be one of {RATES_MBPS}, got {rate_mbps}")
        return rate_mbps


class PathConfig(ScenarioTable):
    """A ``[[path]]`` table: the gain between two nodes, both ways, over the channel's ``snr_db``.

    A name is ``leader``, ``follower``, ``link`` (both of those), ``wifi`` or ``jammer``, followed
    by an ordinal from 1.
    """

    between: tuple[str, str]
    gain_db: float = Field(ge=-200, le=100)


class Topology:
    """Numbers the nodes, and holds the mean gains between them.

    Link k, from 0, has the leader 2k and the follower 2k + 1. The networks and jammers follow.

    Attributes:
        gains: The linear power gain of each pair of nodes, over the channel's ``snr_db``.
    """

    def __init__(
        self,
        link_count: int,
        networks: Sequence[WifiNetworkConfig],
        jammer_count: int,
        paths: Sequence[PathConfig],
    ) -> None:
        self.endpoint_nodes = range(2 * link_count)
        self.network_nodes = range(2 * link_count, 2 * link_count + len(networks))
        node_count = self.network_nodes.stop + jammer_count
        self.jammer_nodes = range(self.network_nodes.stop, node_count)
        self.gains = [[1.0] * node_count for _ in range(node_count)]
        for node, network in zip(self.network_nodes, networks, strict=True):
            self._set_gains([node], self.endpoint_nodes, network.power_db)
        for path in paths:
            first_nodes, second_nodes = map(self._find_nodes, path.between)
            if len({*first_nodes, *second_nodes}) == 1:
                raise ValueError(f"a path needs two different nodes, got {path.between[0]} twice")
            self._set_gains(first_nodes, second_nodes, path.gain_db)

    def _set_gains(self, firsts: Sequence[int], seconds: Sequence[int], gain_db: float) -> None:
        for first in firsts:
            for second in seconds:
                self.gains[first][second] = self.gains[second][first] = 10 ** (gain_db / 10)

    def _find_nodes(self, name: str) -> list[int]:
        if not (match := _NODE_NAME.fullmatch(name)):
            raise ValueError(
                f"a path names the node {name!r}; a name is leader, follower, link, wifi or "
                "jammer with an ordinal, such as leader1"
            )
        leaders, followers = self.endpoint_nodes[::2], self.endpoint_nodes[1::2]
        groups = {
            "leader": [leaders],
            "follower": [followers],
            "link": [leaders, followers],
            "wifi": [self.network_nodes],
            "jammer": [self.jammer_nodes],
        }[match[1]]
        if not 1 <= int(match[2]) <= len(groups[0]):
            raise ValueError(
                f"a path names {name}, but the scenario has {len(groups[0])} of that kind, "
                "counted from 1"
            )
        return [nodes[int(match[2]) - 1] for nodes in groups]


def get_path_index(first_node: int, second_node: int) -> int:
    """Return the index of the fading between two nodes, in any order. The first link's is 0."""
    if first_node > second_node:
        first_node, second_node = second_node, first_node
    return second_node * (second_node - 1) // 2 + first_node
