# SPDX-License-Identifier: GPL-3.0-or-later
"""The back end that runs the transceiver blocks of one scenario in one real-time simulation."""

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gnuradio import gr

from agilephy import air, link
from agilephy.link.apps.message_queue import MessageQueue
from agilephy.link.sim.pacing import run_in_real_time
from agilephy.link.sim.simulation import STALL_TIMEOUT_S

from ..clock import AirClock
from .medium_control import parse_request
from .ports import TransceiverPorts
from .receiver_probe import PowerReporter, ReceiverProbe
from .worker import WorkerThread

_NOTICEABLE_LAG_S = 1.0

_SIMULATIONS: "weakref.WeakSet[SharedSimulation]" = weakref.WeakSet()


@dataclass(eq=False)
class SimulatedBlock:
    """What a transceiver block contributes to a simulation."""

    role: str
    link_id: int
    apps: Sequence[link.App]
    options: Mapping[str, Any]
    ports: TransceiverPorts


_Pair = tuple[SimulatedBlock | None, SimulatedBlock | None]  # A leader and a follower.


def _pair_blocks(blocks: Sequence[SimulatedBlock]) -> list[_Pair]:
    """Pair the n-th leader with the n-th follower of each link ID. A single pair needs no ID."""
    groups: dict[int, tuple[list[SimulatedBlock], list[SimulatedBlock]]] = {}
    is_single_pair = sorted(block.role for block in blocks) == ["follower", "leader"]
    for block in blocks:
        leaders, followers = groups.setdefault(0 if is_single_pair else block.link_id, ([], []))
        (leaders if block.role == "leader" else followers).append(block)
    return [pair for key in sorted(groups) for pair in itertools.zip_longest(*groups[key])]


class SharedSimulation:
    """A simulation with a link for each pair of blocks. A role without a block sends no data.

    If the scenario has more ``links``, the others are saturated and have the default options.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._scenario = path, air.load_scenario(path)
        self._blocks: list[SimulatedBlock] = []
        self._pairs: list[_Pair] = []
        self._air_clock = AirClock()
        self._worker = WorkerThread(self._run_simulation, self._report_fatal_error)
        self._running_blocks: set[SimulatedBlock] = set()
        self._is_being_built = True
        self._has_reported_lag = False
        self._idle_queues: list[MessageQueue] = []
        self._pending_requests: deque[Callable[[], None]] = deque()
        self._probes: list[ReceiverProbe] = []
        self._surface_lock = threading.Lock()

    @classmethod
    def attach_block(cls, path: Path, block: SimulatedBlock) -> "SharedSimulation":
        """Add a block to this scenario's simulation that has not started yet, or to a new one."""
        path = path.resolve()
        shared = next((s for s in _SIMULATIONS if s._path == path and s._is_being_built), None)
        shared = shared or cls(path)
        shared._build_simulation([*shared._blocks, block])
        shared._connect_ports(block)
        _SIMULATIONS.add(shared)
        return shared

    def get_station(self, block: SimulatedBlock) -> link.Station:
        """Return the station that runs the apps of ``block``."""
        index = next(index for index, pair in enumerate(self._pairs) if block in pair)
        return getattr(self.simulation.links[index], block.role)

    def _build_simulation(self, blocks: list[SimulatedBlock]) -> None:
        """Replace the simulation, or raise and change nothing. A leader's options apply."""
        pairs, setups, idle_queues = _pair_blocks(blocks), [], []
        for pair in pairs:
            idle_queues.append(queue := MessageQueue(lambda message, reason: None, lambda: None))
            leader_apps, follower_apps = (block.apps if block else [queue] for block in pair)
            options = next(block.options for block in pair if block)
            setups.append(link.LinkSetup(leader_apps, follower_apps, options))
        setups += [
            link.LinkSetup([link.Saturate()], options=vars(link.Options()))
            for _ in range(self._scenario.links - len(pairs))
        ]
        scenario, first = self._scenario.override({"links": len(setups)}), setups[0]
        self.simulation = link.Simulation(
            scenario, first.leader, first.follower, other_links=setups[1:], **first.options
        )
        self._blocks, self._pairs, self._idle_queues = blocks, pairs, idle_queues
        self._probes = [
            ReceiverProbe(self.simulation, node, block.ports, self._surface_lock)
            for node, block in enumerate(itertools.chain(*pairs))
            if block
        ]

    def _connect_ports(self, block: SimulatedBlock) -> None:
        ports = block.ports
        ports.air_clock = self._air_clock
        ports.queue.timeout_s = STALL_TIMEOUT_S
        ports.queue.timeout_start_s = self._scenario.last_change_s
        if self._scenario.surface:
            ports.on_pattern = self._set_pattern
        ports.on_medium = partial(self._queue_request, block)
        ports.on_start.append(partial(self._start_block, block))
        ports.on_stop.append(partial(self._stop_block, block))
        ports.on_finish.append(partial(self._notify_peer, block))
        ports.on_close.append(self._end_building)

    def _start_block(self, block: SimulatedBlock) -> None:
        self._end_building()
        flowgraph = block.ports.flowgraph
        assert flowgraph
        for other in list(_SIMULATIONS):
            if other is not self and other._path == self._path:
                aliases = [other_block.ports.alias() for other_block in other._blocks]
                if any(map(flowgraph.contains_block, aliases)):
                    raise ValueError(
                        f"the scenario {self._path} already has a link that has started, and a "
                        "later block cannot join it: make all its blocks before the first start()"
                    )
        for queue in self._idle_queues:
            queue.reopen()
            queue.end_input(is_end_requested=False)
        self._running_blocks.add(block)
        self._worker.start()

    def _stop_block(self, block: SimulatedBlock) -> None:
        self._running_blocks.discard(block)
        if not self._running_blocks:
            self._worker.stop()

    def _end_building(self) -> None:
        self._is_being_built = False

    def _notify_peer(self, block: SimulatedBlock) -> None:
        """End the peer's incoming stream, since no marker reaches it after a timeout."""
        for peer in next(pair for pair in self._pairs if block in pair):
            if peer and peer is not block:
                peer.ports.queue.record_peer_end()

    def _queue_request(self, block: SimulatedBlock, message: Any) -> None:
        apply_request = parse_request(message, self._scenario)
        self._pending_requests.append(
            lambda: apply_request(self.simulation, self.get_station(block).endpoint)
        )

    def _run_simulation(self, stop_event: threading.Event) -> None:
        self._air_clock.advance_to(self.simulation.time_s)
        try:
            run_in_real_time(self.simulation, stop_event, self._end_step)
        finally:
            self._air_clock.detach()

    def _end_step(self, time_s: float) -> None:
        while self._pending_requests:
            self._pending_requests.popleft()()
        for probe in self._probes:
            probe.publish_if_due()
        self._air_clock.advance_to(time_s)
        if self._air_clock.lag_s > _NOTICEABLE_LAG_S and not self._has_reported_lag:
            self._has_reported_lag = True
            gr.logger("transceiver").warn(
                f"the simulation is slower than real time: after {time_s:.1f} s of air, lag_s is "
                f"{self._air_clock.lag_s:.1f}. The paced blocks follow the simulation's clock"
            )

    def _report_fatal_error(self, error: Exception) -> None:
        for block in self._blocks:
            block.ports.report_fatal_error(error)

    def _set_pattern(self, pattern: bytes) -> None:
        simulation, config, follower = self.simulation, self._scenario.surface, self._pairs[0][1]
        surface = simulation.air.surface
        assert surface
        assert config
        with self._surface_lock:
            surface.set_pattern(pattern)
            if follower and follower.ports.outputs["power"].is_connected:
                due_s = simulation.time_s + 1 / config.patterns_per_s
                surface.controller = PowerReporter(simulation, surface, follower.ports, due_s)
