# SPDX-License-Identifier: GPL-3.0-or-later
"""A simulated half-duplex radio, and the faults of a link's feedback."""

import bisect
import heapq
import itertools
import math
import random
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, Protocol

from agilephy import wifi
from agilephy.air import Scenario
from agilephy.link.events import Action, Direction, Tune
from agilephy.link.sim.medium import Medium, Transmission
from agilephy.radio import Reception

Arrival = tuple[wifi.Frame, float]  # With the start time of its PPDU.

_PRUNE_THRESHOLD = 256  # Entries. Pruning in batches amortizes its cost.


class ReceiverModel(Protocol):
    """The PHY of one node's receiver."""

    def receive_ppdus(self, ppdus: Sequence[Transmission]) -> list[Arrival]:
        """Return the frames decoded from ``ppdus``, which are complete and on one channel."""


class FeedbackFaults:
    """Drops, delays and repeats frames, as the scenario's ``feedback_`` keys say."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self._scenario, self._rng = scenario, random.Random(seed)
        self._delayed_frames: list[tuple[float, int, Arrival]] = []  # A heap.
        self._tiebreaker = itertools.count()

    def filter_arrivals(self, arrivals: list[Arrival], now_s: float) -> list[Arrival]:
        """Take the new ``arrivals``, and return those that are due by ``now_s``."""
        scenario, rng, delayed_frames = self._scenario, self._rng, self._delayed_frames
        for arrival in arrivals:
            if rng.random() < scenario.feedback_loss:
                continue
            for _ in range(1 + (rng.random() < scenario.feedback_repeat)):
                due_s = arrival[1] + rng.random() * scenario.feedback_delay_ms / 1e3
                heapq.heappush(delayed_frames, (due_s, next(self._tiebreaker), arrival))
        arrivals = []
        while delayed_frames and delayed_frames[0][0] <= now_s:
            arrivals.append(heapq.heappop(delayed_frames)[2])
        return arrivals


class SimulatedRadio:
    """An `agilephy.radio.Radio` that is the node ``node`` of ``medium``.

    It receives every PPDU, whoever sent it, throughout which it is tuned and not transmitting.

    Attributes:
        retune_s: The time to retune one direction. The directions retune one after the other.
        received_until_s: The PPDUs that ended by this time have been received.
    """

    def __init__(
        self, medium: Medium, node: int, model: ReceiverModel, faults: FeedbackFaults | None
    ) -> None:
        self._medium, self._node, self._model, self._faults = medium, node, model, faults
        scenario = medium.scenario
        self._channel_indices = {number: index for index, number in enumerate(scenario.numbers)}
        self.retune_s = scenario.retune_ms / 1e3
        # The start, end and channel index of each retune.
        self._tunes: dict[Direction, list[tuple[float, float, int]]] = {
            direction: [(-math.inf, -math.inf, -1)] for direction in ("tx", "rx")
        }
        self._tx_intervals: list[tuple[float, float]] = [(-math.inf, -math.inf)]
        self.received_until_s = 0.0

    def receive(self, until_s: float) -> Reception:
        """Return the frames that have arrived by ``until_s``, without waiting."""
        medium, rx_tunes, tx_intervals = self._medium, self._tunes["rx"], self._tx_intervals
        medium.advance(until_s)
        after_s, self.received_until_s = self.received_until_s, until_s
        arrivals: list[Arrival] = []
        index = bisect.bisect(rx_tunes, (after_s,)) - 1
        while after_s < until_s:
            _, tuned_s, channel_index = rx_tunes[index]
            index += 1
            end_s = min(rx_tunes[index][0], until_s) if index < len(rx_tunes) else until_s
            if channel_index >= 0 and (
                ppdus := [
                    ppdu
                    for ppdu in medium.list_ended(channel_index, after_s, end_s)
                    if ppdu.node != self._node
                    and ppdu.start_s >= tuned_s
                    and ppdu.start_s
                    >= tx_intervals[bisect.bisect(tx_intervals, (ppdu.end_s,)) - 1][1]
                ]
            ):
                arrivals += self._model.receive_ppdus(ppdus)
            after_s = end_s
        if len(tx_intervals) + len(rx_tunes) + len(self._tunes["tx"]) > _PRUNE_THRESHOLD:
            self._prune_timeline(until_s)
        if self._faults:
            arrivals = self._faults.filter_arrivals(arrivals, until_s)
        return Reception(until_s, arrivals)

    def get_rx_tuning(self, time_s: float) -> tuple[float, int]:
        """Return the end time and channel index of the receiver's last retune before ``time_s``."""
        return self._tunes["rx"][bisect.bisect(self._tunes["rx"], (time_s,)) - 1][1:]

    def submit_commands(self, tunes: Sequence[Any], transmits: Sequence[Any]) -> None:
        """Queue the `Tune` and `Transmit` actions."""
        self.queue_actions(sorted((*tunes, *transmits), key=itemgetter(0)) if tunes else transmits)

    def queue_actions(self, actions: Iterable[Action]) -> None:
        """Queue actions, in time order. A frame sent during a retune is lost."""
        for action in actions:
            if isinstance(action, Tune):
                self._queue_retune(action)
                continue
            start_s, end_s = action.time_s, action.end_s
            self._tx_intervals.append((start_s, end_s))
            _, tuned_s, channel_index = self._tunes["tx"][-1]
            if start_s >= tuned_s:
                self._medium.schedule_ppdu(
                    Transmission(start_s, end_s, channel_index, self._node, action)
                )

    def cancel_actions(self, time_s: float) -> None:
        """Discard the actions at or after ``time_s``."""
        for tunes in self._tunes.values():
            del tunes[bisect.bisect(tunes, (time_s,)) :]
        self._tx_intervals = [interval for interval in self._tx_intervals if interval[0] < time_s]
        self._medium.cancel_ppdus(self._node)

    def _prune_timeline(self, time_s: float) -> None:
        """Discard the entries before the last one that started by ``time_s``."""
        timelines: list[list[Any]] = [*self._tunes.values(), self._tx_intervals]
        for timeline in timelines:
            del timeline[: max(bisect.bisect(timeline, (time_s,)) - 1, 0)]

    def _queue_retune(self, tune: Tune) -> None:
        tunes = self._tunes
        for direction in tune.directions:
            start_s = max(tune.time_s, tunes["tx"][-1][1], tunes["rx"][-1][1])
            retune = start_s, start_s + self.retune_s, self._channel_indices[tune.channel]
            tunes[direction].append(retune)
