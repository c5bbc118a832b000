# SPDX-License-Identifier: GPL-3.0-or-later
"""The discrete-event simulation of the links of a scenario."""

import heapq
import math
import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from agilephy.air import Air, Scenario
from agilephy.link.apps.traffic import App, Saturate
from agilephy.link.options import Options
from agilephy.link.runner import run_step
from agilephy.link.sim.dcf import WifiNetwork
from agilephy.link.sim.medium import Medium
from agilephy.link.sim.result import Result, compute_jain_index, count_slots
from agilephy.link.sim.simulated_link import LinkSetup, SimulatedLink
from agilephy.ris.blind_search.controller import SearchController
from agilephy.util.target import Target

LEVELS = ("samples", "frames")
PROGRESS_INTERVAL_S = 0.05
POWER_WINDOW_S = 8e-3  # Two slots. The medium keeps a slightly longer history.
STALL_TIMEOUT_S = 5
_STALL_TIMEOUT_SCANS = 3  # With slow retunes, the timeout covers this many full channel scans.
_PRUNE_INTERVAL_S = 0.02
_STATEFUL_OPTIONS = "policy", "rate_control"  # Each may be an object instead of a name or class.


class Simulation:
    """The links, neighbours, jammers and channels of a scenario, on one clock that starts at zero.

    Args:
        leader: The apps at the first link's leader.
        follower: The apps at its follower.
        level: ``samples`` runs the PHY; ``frames`` runs a faster model of its losses.
        other_links: The second link and those after it. A link without an entry is saturated.
        options: The fields of `Options`, for every link.

    Attributes:
        links: All links. ``leader``, ``follower``, ``radios`` and ``settings`` are the first's.
    """

    def __init__(
        self,
        scenario: Scenario,
        leader: Sequence[App],
        follower: Sequence[App],
        level: str = "samples",
        other_links: Sequence[LinkSetup] = (),
        **options: Any,
    ) -> None:
        options["phy"] = options.get("phy") or scenario.phy
        self.scenario, self.options, self.level = scenario, Options(**options), level
        self.target = Target.parse(self.options.target)
        if level not in LEVELS:
            raise ValueError(f"level must be one of {', '.join(LEVELS)}, got {level!r}")
        if len(other_links) >= scenario.links:
            raise ValueError(
                f"other_links has {len(other_links)} entries, so the scenario needs "
                f"links = {len(other_links) + 1}, not {scenario.links}"
            )
        medium = self.medium = Medium(scenario)
        self.air, self.time_s = medium.air, 0.0
        attach_surface_controller(self.air, scenario)
        rng = random.Random(f"wifi {scenario.seed}")
        self._networks = [
            WifiNetwork(config, medium, node, rng.getrandbits(64))
            for node, config in enumerate(scenario.wifi_network, 2 * scenario.links)
        ]
        medium.contenders += self._networks
        setups = [LinkSetup(leader, follower), *other_links]
        setups += [LinkSetup([Saturate()]) for _ in range(scenario.links - len(setups))]
        self.links = [
            SimulatedLink(medium, index, setup, self._get_link_options(index, setup), level)
            for index, setup in enumerate(setups)
        ]
        for link in self.links[len(scenario.channel) :]:
            if link.options.policy == "oracle":
                link.start_s = math.inf  # The central assignment has no channel left for it.
        first_link = self.links[0]
        self.leader, self.follower = first_link.leader, first_link.follower
        self.radios, self.settings = first_link.radios, first_link.settings
        self._nodes = [
            (station, radio, link.start_s)
            for link in self.links
            for station, radio in zip((link.leader, link.follower), link.radios, strict=True)
        ]
        self._restarts = sorted(scenario.restart, key=lambda restart: -restart.at_s)
        self._last_event_s = scenario.last_change_s
        self._prune_due_s = 0.0
        self._finite_apps = [app for app in follower if app.done is not None] or [
            app for app in leader if app.done is not None
        ]

    @property
    def done(self) -> bool:
        """Whether all finite apps of the follower, or else of the leader, exist and are done."""
        return bool(self._finite_apps) and all(app.done for app in self._finite_apps)

    def run_until(self, end_s: float, stop_when_done: bool = False) -> None:
        """Advance the simulated time to ``end_s``."""
        if math.isnan(end_s):
            raise ValueError("end_s must be a time in seconds, got nan")
        stop_when_done = stop_when_done and bool(self._finite_apps)
        while self._restarts and self._restarts[-1].at_s <= end_s:
            if not self._run_steps(self._restarts[-1].at_s, stop_when_done):
                return
            restart = self._restarts.pop()
            self.links[restart.link - 1].restart_endpoint(restart.end, self.time_s)
        self._run_steps(end_s, stop_when_done)

    def run(self, progress: Callable[["Simulation"], object] | None = None) -> Result:
        """Run until the finite apps are done or, if there are none, for the scenario's ``seconds``.

        A run with finite apps times out `STALL_TIMEOUT_S` after the last delivery or scenario
        event, or later if channel scans are slow. ``progress`` is called every
        `PROGRESS_INTERVAL_S`.
        """
        end_s = math.inf if self._finite_apps else self.scenario.seconds
        while self.time_s < end_s and not self.done and not self._is_stalled():
            self.run_until(min(self.time_s + PROGRESS_INTERVAL_S, end_s), stop_when_done=True)
            if progress:
                progress(self)
        return self.get_result()

    def jam_channels(self, numbers: Sequence[int], power_db: float = 10) -> None:
        """From now on, jam the channels ``numbers`` instead of those of the last call.

        ``power_db`` is over the links' signal. The scenario's own jammers continue.
        """
        self.medium.jam_channels(numbers, power_db, self.time_s)

    def measure_powers_db(self, link_index: int = 0) -> dict[int, float]:
        """Return each channel's mean power over the noise at a link's follower, by number.

        It covers the last `POWER_WINDOW_S`, and every source but that follower, without fading.
        """
        self.medium.advance(self.time_s)
        window_s = max(self.time_s - POWER_WINDOW_S, 0), max(self.time_s, 1e-9)
        return {
            number: self.medium.measure_power_db(2 * link_index + 1, index, *window_s)
            for index, number in enumerate(self.scenario.numbers)
        }

    def get_result(self) -> Result:
        """Return the statistics up to the current time."""
        seconds, first_meter = max(self.time_s, 1e-9), self.links[0].meters[1]
        failure = None
        if not any(link.has_delivered for link in self.links):
            failure = f"no channel worked: nothing was delivered in {seconds:.3g} s"
        elif self._finite_apps and not self.done:
            failure = (
                f"no channel works: nothing has been delivered since {first_meter.last_s:.3g} s"
            )
        links = [link.get_result(self.time_s) for link in self.links]
        neighbors = [network.get_result(seconds) for network in self._networks]
        joined = [link for link in links if link.join_ms is not None] or links
        return Result(
            seconds=self.time_s,
            goodput_mbps=sum(link.goodput_mbps for link in links),
            packets_delivered=sum(link.packets_delivered for link in links),
            bytes_delivered=sum(link.bytes_delivered for link in links),
            longest_outage_ms=max(link.longest_outage_ms for link in joined),
            join_ms=max(joined, key=lambda link: link.join_ms or 0).join_ms,
            reverse_goodput_mbps=sum(link.reverse_goodput_mbps for link in links),
            failure=failure,
            policy=links[0].policy,
            target=str(self.target),
            level=self.level,
            phy=links[0].phy,
            slots=count_slots(link.meters[0] for link in self.links),
            leader=links[0].leader,
            follower=links[0].follower,
            links=links,
            jain_index=compute_jain_index([link.goodput_mbps for link in links]),
            neighbors=neighbors,
            neighbor_goodput_mbps=math.fsum(neighbor.goodput_mbps for neighbor in neighbors),
        )

    def _get_link_options(self, index: int, setup: LinkSetup) -> Options:
        """Return a link's options, or raise ValueError if it would share a policy's state."""
        for name in _STATEFUL_OPTIONS if index else ():
            value = getattr(self.options, name)
            if not isinstance(value, str | type) and setup.options.get(name, value) is value:
                raise ValueError(
                    f"link {index + 1} would share the {name} object of link 1; give the {name} "
                    "by name or class, or one for each link in the options of other_links"
                )
        options = replace(self.options, **setup.options)
        return options if options.phy else replace(options, phy=self.scenario.phy)

    def _is_stalled(self) -> bool:
        meters = self.links[0].meters
        last_activity_s = max(self._last_event_s, *(meter.last_s for meter in meters))
        timeout_s = max(STALL_TIMEOUT_S, _STALL_TIMEOUT_SCANS * self.settings.full_scan_s)
        return bool(self._finite_apps) and self.time_s > last_activity_s + timeout_s

    def _run_steps(self, end_s: float, stop_when_done: bool) -> bool:
        """Run the steps that are due by ``end_s``. Return False if the apps were done earlier."""
        nodes = self._nodes
        # An endpoint's due time changes only in its own steps, and between calls of this method.
        queue = [
            (max(station.endpoint.due_s, start_s, self.time_s), index)
            for index, (station, _, start_s) in enumerate(nodes)
        ]
        heapq.heapify(queue)
        while not (stop_when_done and self.done):
            due_s, index = queue[0]
            if due_s > end_s:
                self.time_s = max(self.time_s, end_s)
                self._deliver_arrivals()
                return True
            station, radio, _ = nodes[index]
            self.time_s = due_s
            run_step(station, radio, due_s)
            heapq.heapreplace(queue, (max(station.endpoint.due_s, due_s), index))
            if due_s > self._prune_due_s:
                self._prune_due_s = due_s + _PRUNE_INTERVAL_S
                listeners = (nodes[i][1] for next_s, i in queue if next_s < math.inf)
                times_s = [radio.received_until_s for radio in listeners]
                self.medium.prune_history(min(times_s, default=due_s))
        return False

    def _deliver_arrivals(self) -> None:
        for station, radio, _ in self._nodes:
            for frame, start_s in radio.receive(self.time_s).frames:
                station.endpoint.hear(frame, start_s)
            station.dispatch_events()


def simulate(
    scenario: Scenario,
    leader: Sequence[App] | None = None,
    follower: Sequence[App] = (),
    *,
    progress: Callable[[Simulation], object] | None = None,
    **options: Any,
) -> Result:
    """Run a `Simulation` to completion and close its apps. By default the leader saturates."""
    leader, follower = [Saturate()] if leader is None else list(leader), list(follower)
    with ExitStack() as stack:
        setups = [LinkSetup(leader, follower), *options.get("other_links", ())]
        for app in (app for setup in setups for app in (*setup.leader, *setup.follower)):
            stack.callback(app.close)
        return Simulation(scenario, leader, follower, **options).run(progress)


def attach_surface_controller(air: Air, scenario: Scenario) -> None:
    """Attach the blind search to the scenario's surface, if its ``steering`` is ``search``."""
    config = scenario.surface
    if air.surface and config and config.steering == "search":
        air.surface.controller = SearchController(
            config.build_surface(),
            budget=config.budget,
            seed=scenario.seed,
            latency_s=scenario.host_latency_ms / 1e3,
            patterns_per_s=config.patterns_per_s,
            use_csi=config.feedback == "csi",
        )
