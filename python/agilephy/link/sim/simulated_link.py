# SPDX-License-Identifier: GPL-3.0-or-later
"""One link of a simulation: its two stations, their radios and their statistics."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from types import MappingProxyType
from typing import Any, NamedTuple

from agilephy.link.apps.meter import DeliveryMeter
from agilephy.link.apps.traffic import App, Station
from agilephy.link.mac.endpoint import Endpoint
from agilephy.link.mac.leader import Leader
from agilephy.link.options import Options
from agilephy.link.settings import Settings
from agilephy.link.sim.medium import Medium
from agilephy.link.sim.oracle import ScenarioView
from agilephy.link.sim.phy.frame_level import FramePhy
from agilephy.link.sim.phy.sample_level import SamplePhy
from agilephy.link.sim.radio import FeedbackFaults, SimulatedRadio
from agilephy.link.sim.result import LinkResult, count_slots
from agilephy.util.target import Target


class LinkSetup(NamedTuple):
    """The apps of a link after the first, and the fields of `Options` in which it differs."""

    leader: Sequence[App]
    follower: Sequence[App] = ()
    options: Mapping[str, Any] = MappingProxyType({})


class SimulatedLink:
    """The link with the index ``index``, which is also its link ID, on ``medium``.

    Attributes:
        leader, follower: The stations.
        radios, phys, meters: The leader's, and the follower's.
        start_s: When both endpoints are switched on. For all links but the first it is random
            within a search cycle, so that neither their slots nor their searches are aligned.
    """

    def __init__(
        self, medium: Medium, index: int, setup: LinkSetup, options: Options, level: str
    ) -> None:
        scenario, target = medium.scenario, Target.parse(options.target)
        if target.is_rfnoc:
            raise ValueError(
                f"simulated air needs the target host or verilator, not {str(target)!r}; "
                "for a USRP, use the transceiver block or agilephy_link.py"
            )
        self.options, self._view = options, ScenarioView(medium, index)
        self.settings = Settings(
            options.select_usable_channels(scenario.numbers),
            scenario.host_latency_ms,
            scenario.retune_ms,
            link_id=index,
        )
        # A string seeds through SHA-512, so that no two pairs of seed and index share a stream.
        self._seed_rng = random.Random(f"link {scenario.seed} {index}" if index else scenario.seed)
        rng = random.Random(f"radios {scenario.seed} {index}")
        search_cycle_s = len(scenario.channel) * self.settings.slot_s
        self.start_s = rng.uniform(0, search_cycle_s) if index else 0.0
        self.meters = DeliveryMeter(), DeliveryMeter()
        self.leader = Station(self._make_endpoint(True), [*setup.leader, self.meters[0]])
        self.follower = Station(self._make_endpoint(False), [*setup.follower, self.meters[1]])
        nodes = 2 * index, 2 * index + 1
        self.phys = [
            SamplePhy(medium, node, target)
            if level == "samples"
            else FramePhy(medium, node, rng.getrandbits(64))
            for node in nodes
        ]
        has_faults = scenario.feedback_loss + scenario.feedback_delay_ms + scenario.feedback_repeat
        fault_seed = rng.getrandbits(64) if index else scenario.seed
        faults = FeedbackFaults(scenario, fault_seed) if has_faults else None
        self.radios = (
            SimulatedRadio(medium, nodes[0], self.phys[0], faults),
            SimulatedRadio(medium, nodes[1], self.phys[1], None),
        )
        for node, phy, radio in zip(nodes, self.phys, self.radios, strict=True):
            if target.is_verilator and isinstance(phy, SamplePhy):
                from agilephy.link.sim.phy.carrier_sense import CoreCarrierSense  # Slow to import.

                medium.access_checks[node] = CoreCarrierSense(medium, node, phy, radio).check_access

    @property
    def has_delivered(self) -> bool:
        """Whether a message or a datagram has arrived, in either direction."""
        return any(meter.packet_count for meter in self.meters) or any(
            station.endpoint.counters.datagrams_received for station in (self.leader, self.follower)
        )

    def restart_endpoint(self, role: str, time_s: float) -> None:
        """Replace the ``leader`` or the ``follower`` by one without state."""
        is_leader = role == "leader"
        station = self.leader if is_leader else self.follower
        self.radios[not is_leader].cancel_actions(time_s)
        station.endpoint = self._make_endpoint(is_leader)
        for app in station.apps:
            app.restart()

    def get_result(self, time_s: float) -> LinkResult:
        """Return the statistics up to ``time_s``."""
        (leader_meter, follower_meter), leader = self.meters, self.leader.endpoint
        assert isinstance(leader, Leader)
        seconds = max(time_s, 1e-9)
        return LinkResult(
            goodput_mbps=8e-6 * follower_meter.byte_count / seconds,
            packets_delivered=follower_meter.packet_count,
            bytes_delivered=follower_meter.byte_count,
            longest_outage_ms=follower_meter.get_longest_outage_ms(time_s),
            join_ms=None if follower_meter.first_s is None else 1e3 * follower_meter.first_s,
            reverse_goodput_mbps=8e-6 * leader_meter.byte_count / seconds,
            policy=leader.chooser.name,
            phy=leader.settings.phy,
            slots=count_slots([leader_meter]),
            leader=asdict(leader.counters),
            follower=asdict(self.follower.endpoint.counters),
        )

    def _make_endpoint(self, is_leader: bool) -> Endpoint:
        return self.options.make_endpoint(
            self.settings, is_leader, self._seed_rng.getrandbits(32), self._view
        )
