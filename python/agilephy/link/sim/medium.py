# SPDX-License-Identifier: GPL-3.0-or-later
"""The shared medium: the PPDUs and the noise sources on each channel, for any number of nodes."""

import bisect
import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from agilephy.air import Air, Scenario
from agilephy.air.band import MAX_JAMMER_DB, JammerConfig
from agilephy.air.jammers import Jammer, make_jammer
from agilephy.link.events import Transmit
from agilephy.util.validation import check_range
from agilephy.wifi.standard import MAX_PPDU_DURATION_S

PREAMBLE_DETECTION_SNR = 10 ** (4 / 10)
"""The mean SNR from which a Wi-Fi station or a jammer senses a PPDU."""

Interference = tuple[float, float, float]
"""A start time, an end time, and a linear power relative to the transmitted power."""

_get_end_s, _get_due_s = attrgetter("end_s"), attrgetter("due_s")


class Transmission:
    """A PPDU on the air.

    Attributes:
        node: The sender, as `agilephy.air.band.Topology` numbers it.
        overlaps: The start time, end time and node of each PPDU that overlaps it on its channel.
        waveform: The transmitted samples, once a receiver has needed them.
    """

    __slots__ = "channel_index", "command", "end_s", "node", "overlaps", "start_s", "waveform"

    def __init__(
        self, start_s: float, end_s: float, channel_index: int, node: int, command: Transmit
    ) -> None:
        self.start_s, self.end_s, self.channel_index = start_s, end_s, channel_index
        self.node, self.command = node, command
        self.overlaps: list[tuple[float, float, int]] = []
        self.waveform: NDArray[np.complex64] | None = None


class Contender(Protocol):
    """A node that the medium steps, because it reacts to a channel within microseconds."""

    node: int
    channel_index: int
    due_s: float

    def get_demand(self, time_s: float) -> float:
        """Return the share of the airtime, 0 to 1, that it needs at ``time_s``."""

    def run_step(self) -> None:
        """Run the step that is due at ``due_s``."""

    def sense_ppdu(self, ppdu: Transmission) -> None:
        """Observe the start of another node's PPDU on this node's channel."""


class Medium:
    """Starts the nodes' PPDUs in time order, and keeps each channel's recent history.

    Attributes:
        air: The channel model.
        topology: The nodes and the mean gains between them.
        contenders: The Wi-Fi networks.
        jammers: Each jammer, with its gain to each node.
        access_checks: By node, a function that is called as each of its PPDUs is about to start.
            If it returns False, that PPDU is not transmitted.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.air, self.topology = scenario, Air(scenario), scenario.build_topology()
        self.contenders: list[Contender] = []
        self.jammers: list[tuple[Jammer, list[float]]] = [
            (make_jammer(config, scenario.numbers), self.topology.gains[node])
            for node, config in zip(self.topology.jammer_nodes, scenario.jammer, strict=True)
        ]
        self.access_checks: dict[int, Callable[[Transmission], bool]] = {}
        self._sensing_jammers = [entry for entry in self.jammers if not entry[0].is_predictable]
        self._manual_jammer: Jammer | None = None
        self._histories: list[list[Transmission]] = [[] for _ in scenario.channel]  # By end time.
        self._pending: list[tuple[float, int, Transmission]] = []  # A heap.
        self._tiebreaker = itertools.count()

    def schedule_ppdu(self, ppdu: Transmission) -> None:
        """Queue a PPDU that starts no earlier than the time of the latest `advance`."""
        heapq.heappush(self._pending, (ppdu.start_s, next(self._tiebreaker), ppdu))

    def cancel_ppdus(self, node: int) -> None:
        """Discard the PPDUs of ``node`` that have not started."""
        self._pending[:] = sorted(entry for entry in self._pending if entry[2].node != node)

    def advance(self, now_s: float) -> None:
        """Start every PPDU, and run every step of a contender, that is due by ``now_s``."""
        pending, contenders = self._pending, self.contenders
        while True:
            start_s = pending[0][0] if pending else math.inf
            if contenders:
                contender = min(contenders, key=_get_due_s)
                if contender.due_s <= start_s and contender.due_s <= now_s:
                    contender.run_step()
                    continue
            if start_s > now_s:
                return
            ppdu = heapq.heappop(pending)[2]
            if ppdu.node not in self.access_checks or self.access_checks[ppdu.node](ppdu):
                self._start_ppdu(ppdu)

    def list_ended(self, channel_index: int, after_s: float, until_s: float) -> list[Transmission]:
        """Return a channel's PPDUs with ``after_s`` < end time <= ``until_s``, by end time."""
        history = self._histories[channel_index]
        first_index = bisect.bisect(history, after_s, key=_get_end_s)
        return history[first_index : bisect.bisect(history, until_s, first_index, key=_get_end_s)]

    def list_active(self, channel_index: int, start_s: float, end_s: float) -> list[Transmission]:
        """Return a channel's started PPDUs that overlap the time from ``start_s`` to ``end_s``."""
        candidates = self.list_ended(channel_index, start_s, end_s + MAX_PPDU_DURATION_S)
        return [ppdu for ppdu in candidates if ppdu.start_s < end_s]

    def list_jamming(
        self, node: int, channel_index: int, start_s: float, end_s: float
    ) -> list[Interference]:
        """Return the jammers' bursts at ``node`` within ``start_s`` to ``end_s``."""
        signal_power = self.air.get_period(channel_index, start_s).signal_power
        return [
            (first_s, last_s, signal_power * jammer.power * gains[node])
            for jammer, gains in self.jammers
            for first_s, last_s in jammer.find_intervals(channel_index, start_s, end_s)
        ]

    def list_noise_bursts(
        self, node: int, channel_index: int, start_s: float, end_s: float
    ) -> list[Interference]:
        """Return what `list_jamming` does, and the bursts of the channel's own interferer."""
        bursts = self.list_jamming(node, channel_index, start_s, end_s) if self.jammers else []
        period = self.air.get_period(channel_index, start_s)
        if period.conditions.busy:
            intervals_s = self.air.find_interference_intervals(channel_index, start_s, end_s)
            bursts += ((*interval_s, period.interference_power) for interval_s in intervals_s)
        return bursts

    def measure_power_db(
        self, node: int, channel_index: int, start_s: float, end_s: float
    ) -> float:
        """Return the mean power that ``node`` receives, over the noise and without fading.

        The interval must be recent, and end by the time of the latest `advance`.
        """
        period = self.air.get_period(channel_index, start_s)
        bursts = self.list_noise_bursts(node, channel_index, start_s, end_s)
        bursts += (
            (ppdu.start_s, ppdu.end_s, period.signal_power * self.topology.gains[node][ppdu.node])
            for ppdu in self.list_active(channel_index, start_s, end_s)
            if ppdu.node != node
        )
        energy = sum(
            power * (min(last_s, end_s) - max(first_s, start_s))
            for first_s, last_s, power in bursts
        )
        return 10 * math.log10(1 + energy / (end_s - start_s) / period.noise_power)

    def jam_channels(self, numbers: Sequence[int], power_db: float, time_s: float) -> None:
        """From ``time_s`` on, jam the channels ``numbers`` instead of those of the last call."""
        if not set(numbers) <= set(self.scenario.numbers):
            raise ValueError(f"cannot jam {numbers}: the channels are {self.scenario.numbers}")
        check_range("power_db", power_db, -MAX_JAMMER_DB, MAX_JAMMER_DB)
        keys = {"channel": tuple(numbers) or None, "power_db": power_db, "start_s": time_s}
        config = JammerConfig.model_validate({"type": "constant", **keys})
        if self._manual_jammer:
            self._manual_jammer.end_s = time_s
        self._manual_jammer = Jammer(config, self.scenario.numbers) if numbers else None
        if self._manual_jammer:
            self.jammers.append((self._manual_jammer, [1.0] * len(self.topology.gains)))

    def prune_history(self, time_s: float) -> None:
        """Discard what cannot overlap a PPDU that ends after ``time_s``."""
        time_s -= 2 * MAX_PPDU_DURATION_S
        for history in self._histories:
            del history[: bisect.bisect(history, time_s, key=_get_end_s)]
        self.jammers = [entry for entry in self.jammers if entry[0].end_s > time_s]
        for jammer, _ in self._sensing_jammers:
            jammer.prune_history(time_s)

    def _start_ppdu(self, ppdu: Transmission) -> None:
        history, start_s, node = self._histories[ppdu.channel_index], ppdu.start_s, ppdu.node
        if history and history[-1].end_s > start_s:
            for other in history[bisect.bisect(history, start_s, key=_get_end_s) :]:
                other.overlaps.append((start_s, ppdu.end_s, node))
                ppdu.overlaps.append((other.start_s, other.end_s, other.node))
            bisect.insort(history, ppdu, key=_get_end_s)
        else:
            history.append(ppdu)
        if not self.contenders and not self._sensing_jammers:
            return
        period = self.air.get_period(ppdu.channel_index, start_s)
        min_gain = PREAMBLE_DETECTION_SNR * period.noise_power / period.signal_power
        for contender in self.contenders:
            if (
                contender.channel_index == ppdu.channel_index
                and contender.node != node
                and self.topology.gains[node][contender.node] >= min_gain
            ):
                contender.sense_ppdu(ppdu)
        if node in self.topology.endpoint_nodes:
            for jammer, gains in self._sensing_jammers:
                if gains[node] >= min_gain:
                    jammer.sense_ppdu(node // 2, ppdu.channel_index, start_s, ppdu.end_s)


def find_peak_power(bursts: list[Interference], start_s: float, end_s: float) -> float:
    """Return the highest total power of ``bursts`` between ``start_s`` and ``end_s``."""
    active = [burst for burst in bursts if burst[0] < end_s and burst[1] > start_s]
    if len(active) < 2:
        return active[0][2] if active else 0.0
    edges = [(first_s, power) for first_s, _, power in active]
    edges += [(last_s, -power) for _, last_s, power in active]
    return max(itertools.accumulate(step for _, step in sorted(edges)))
