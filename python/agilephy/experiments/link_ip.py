# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs real IP traffic over a simulated link, between two new Linux network namespaces.

Neither namespace has any other interface. Creating them needs CAP_SYS_ADMIN.
"""

import ctypes
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from agilephy import air, link

LEADER_ADDRESS, FOLLOWER_ADDRESS = "10.77.0.1", "10.77.0.2"

_INTERFACE = "agile0"
_CLONE_NEWNET = 0x40000000
_STEP_S = 1e-3
_TIMEOUT_S = 300  # Of wall time, for any one wait.
_JOIN_S = 0.3  # Until the link has found its channel and rate.
_PING_INTERVAL_S = 0.02
_FULL_PACKET_BYTES = 1500  # Only iperf3's data segments are this long.


class Namespace:
    """A network namespace with one `link.IpInterface`. It exists as long as its thread."""

    def __init__(self, stack: ExitStack, address: str, is_tap: bool) -> None:
        self._stack, self._thread = stack, stack.enter_context(ThreadPoolExecutor(1))
        self.call_function(_unshare_network)
        self.interface: link.IpInterface = self.call_function(link.IpInterface, _INTERFACE, is_tap)
        stack.callback(self.interface.close)
        command = "ip", "address", "add", f"{address}/24", "dev", _INTERFACE
        self.call_function(subprocess.run, command, check=True, timeout=_TIMEOUT_S)

    def call_function(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Return the result of ``function``, called inside the namespace."""
        return self._thread.submit(function, *args, **kwargs).result(_TIMEOUT_S)

    def start_process(self, *command: object) -> "subprocess.Popen[str]":
        """Start ``command`` with its output piped. It is killed when the namespace is closed."""
        process = self.call_function(
            subprocess.Popen, list(map(str, command)), stdout=subprocess.PIPE, text=True
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


def _unshare_network() -> None:
    # os.unshare needs Python 3.12, and GNU Radio's Python may be 3.11.
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        error_number = ctypes.get_errno()
        raise OSError(
            error_number, f"cannot create a network namespace: {os.strerror(error_number)}"
        )


class IpLink:
    """A simulation whose air time advances at most ``time_scale`` times as fast as wall time."""

    def __init__(
        self, leader: Namespace, follower: Namespace, simulation: link.Simulation, time_scale: float
    ) -> None:
        self.leader, self.follower, self.simulation = leader, follower, simulation
        self._time_scale = time_scale
        self._wall_times_s, self._air_times_s = [time.time()], [0.0]

    def run_until(self, condition: Callable[[], object]) -> None:
        """Run the simulation until ``condition`` holds, or raise TimeoutError."""
        deadline_s = time.monotonic() + _TIMEOUT_S
        while not condition():
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"the IP traffic did not finish within {_TIMEOUT_S} s")
            self.simulation.run_until(self.simulation.time_s + _STEP_S)
            time.sleep(max(self._wall_times_s[-1] + _STEP_S / self._time_scale - time.time(), 0))
            self._wall_times_s.append(time.time())
            self._air_times_s.append(self.simulation.time_s)

    def convert_to_air_time(self, wall_times_s: Any) -> Any:
        """Return the air time at each of the past Unix times ``wall_times_s``."""
        return np.interp(wall_times_s, self._wall_times_s, self._air_times_s)


@contextmanager
def open_ip_link(
    scenario: air.Scenario, time_scale: float, is_tap: bool = False, **options: Any
) -> Iterator[IpLink]:
    """Yield a link at the frames level, after it has joined. ``options`` are `link.Options`."""
    with ExitStack() as stack:
        leader = Namespace(stack, LEADER_ADDRESS, is_tap)
        follower = Namespace(stack, FOLLOWER_ADDRESS, is_tap)
        apps = [leader.interface], [follower.interface]
        simulation = link.Simulation(scenario, *apps, "frames", **options)
        simulation.run_until(_JOIN_S)
        yield IpLink(leader, follower, simulation, time_scale)


class TcpMeasurement(NamedTuple):
    """The goodput of iperf3, and the round-trip times of a concurrent ping, in air time."""

    goodput_mbps: float
    ping_times_ms: list[float]
    lost_ping_count: int


def measure_tcp(
    scenario: air.Scenario, time_scale: float, is_reverse: bool = False, **options: Any
) -> TcpMeasurement:
    """Run iperf3 with CUBIC for the scenario's ``seconds``, from the leader unless reversed."""
    wall_s = round(scenario.seconds / time_scale)
    with open_ip_link(scenario, time_scale, **options) as ip_link:
        sender, receiver, address = ip_link.leader, ip_link.follower, FOLLOWER_ADDRESS
        if is_reverse:
            sender, receiver, address = receiver, sender, LEADER_ADDRESS
        server = receiver.start_process("iperf3", "-s", "-1", "-B", address, "--forceflush")
        assert server.stdout
        server.stdout.readline()  # Its banner follows listen().
        delivery_times_s: list[float] = []
        station = ip_link.simulation.leader if is_reverse else ip_link.simulation.follower
        station.apps = [*station.apps, _watch_full_packets(delivery_times_s)]
        client = sender.start_process(
            "iperf3", "-c", address, "-t", wall_s, "-i", 0, "-C", "cubic", "--json"
        )
        ping_count = int(scenario.seconds / _PING_INTERVAL_S)
        ping = sender.start_process(
            "ping", "-nD", "-c", ping_count, "-i", _PING_INTERVAL_S / time_scale, address
        )
        ip_link.run_until(lambda: client.poll() is not None and ping.poll() is not None)
        received_bytes = json.loads(client.communicate()[0])["end"]["sum_received"]["bytes"]
        replies = np.array(
            re.findall(r"\[([\d.]+)\].* time=([\d.]+)", ping.communicate()[0]), float
        )
        arrivals_s = ip_link.convert_to_air_time(replies[:, 0])
        departures_s = ip_link.convert_to_air_time(replies[:, 0] - replies[:, 1] / 1e3)
    return TcpMeasurement(
        8e-6 * received_bytes / (delivery_times_s[-1] - delivery_times_s[0]),
        (1e3 * (arrivals_s - departures_s)).tolist(),
        ping_count - len(replies),
    )


def _watch_full_packets(times_s: list[float]) -> link.App:
    def record_time(message: link.Delivered) -> None:
        if len(message.payload) >= _FULL_PACKET_BYTES:
            times_s.append(message.time_s)

    return link.Watch(link.Delivered, record_time)
