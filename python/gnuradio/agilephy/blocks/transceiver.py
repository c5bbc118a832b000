# SPDX-License-Identifier: GPL-3.0-or-later
"""One endpoint of the learning link, with its radio."""

import weakref
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gnuradio import gr

from agilephy import link
from agilephy.air.scenario import DEMO_PATH
from agilephy.link.mac.endpoint import Endpoint
from agilephy.link.options import parse_rates
from agilephy.radio import RadioDevice
from agilephy.radio.configuration import FrontEnd, parse_channels
from agilephy.util.device_address import DeviceAddress
from agilephy.util.target import Target

from ..backends.device import connect_device
from ..backends.policy_switch import PolicySwitch
from ..backends.ports import (
    CONTROL_PORT,
    INPUT_PORTS,
    NO_KEY_MESSAGE,
    OUTPUT_PORTS,
    TransceiverPorts,
)
from ..backends.sample_ports import SamplePortRadio
from ..backends.simulated import SharedSimulation, SimulatedBlock
from ..backends.tune_commands import ExternalChooser
from ..guard import Pinned

_PORTS_CHANNEL = 36  # Only a label in the counters, if sample ports are given no channel.


class transceiver(Pinned, gr.hier_block2):
    """Reliable PDUs on ``data_in`` and ``data_out``; low-latency ones on ``realtime_`` ports.

    ``counters`` publishes a dictionary every 50 ms. ``undelivered`` returns each PDU that the peer
    has not acknowledged and never will. ``frames`` has the link's frames in both directions.
    ``pattern`` sets a simulated RIS. With the policy ``external``, ``command`` sets the channel.
    ``policy`` replaces the policy or the rate control while the link runs. ``medium`` jams
    simulated channels, or blocks the direct path beside a simulated RIS. ``spectrum`` and
    ``symbols`` show what a simulated antenna receives, and ``power`` measures each ``pattern``.

    Args:
        radio: ``simulated``; ``ports``, for a stream input and output; or a USRP's arguments.
        scenario: The scenario file. Blocks with the same file share one simulation.
        channels: Only for a USRP, as are the arguments from ``host_latency_ms`` to
            ``lo_offset_hz``. The link measures or chooses each of those that is None or empty.
        link_id: Distinguishes links that share channels. In a simulation it pairs the blocks.
        target: ``rfnoc`` runs the PHY in the USRP that ``radio`` names.
        phy: ``vht``, ``ht`` or ``non-ht``; empty for the best that the target and the peer run.
        tun, tap: The name of a network interface whose packets the link carries.
        key_file: The pre-shared key. Except in simulation, user data needs it or ``open_link``.
        open_link: Carry user data without encryption or authentication.
        apps: Additional `agilephy.link.App` objects.

    Attributes:
        ports: The inner block, whose ``fatal_error`` is the error, if any, that stopped the link.
    """

    def __init__(
        self,
        role: str = "leader",
        radio: str = "simulated",
        *,
        scenario: str | Path = "",
        channels: str | Iterable[int] = "",
        policy: Any = "default",
        rate_control: Any = "default",
        rates: str = "all",
        phy: str = "",
        reward: str = "goodput",
        target: str = "host",
        send_path: str | Path = "",
        save_path: str | Path = "",
        saturate: bool = False,
        tun: str = "",
        tap: str = "",
        key_file: str | Path = "",
        open_link: bool = False,
        host_latency_ms: float | None = None,
        retune_ms: float | None = None,
        timed_retunes: bool | None = None,
        tx_gain_db: float | None = None,
        rx_gain_db: float | None = None,
        tx_antenna: str = "",
        rx_antenna: str = "",
        lo_offset_hz: float = 0,
        link_id: int = 0,
        apps: Iterable[link.App] = (),
    ) -> None:
        port_count = int(radio == "ports")
        signature = gr.io_signature(port_count, port_count, port_count * gr.sizeof_gr_complex)
        super().__init__("transceiver", signature, signature)
        if role not in ("leader", "follower"):
            raise ValueError(f"role must be leader or follower, got {role!r}")
        if key_file and open_link:
            raise ValueError("give either a key (key_file, --key-file) or open_link (--open)")
        if tun and tap:
            raise ValueError(f"give either tun or tap, got {tun!r} and {tap!r}")
        phy_target, key = (
            _parse_target(target, radio),
            link.load_key(key_file) if key_file else None,
        )
        if policy == ExternalChooser.name:
            policy = ExternalChooser()
        options = link.Options(
            policy,
            reward,
            parse_rates(rates),
            str(phy_target),
            key=key,
            phy=phy or None,
            rate_control=rate_control,
        )
        self.ports = TransceiverPorts()
        if isinstance(policy, ExternalChooser) and role == "leader":
            self.ports.on_command = policy.handle_command
        self.ports.allows_user_data = bool(radio == "simulated" or key or open_link)
        apps = list(apps)
        has_user_data = send_path or save_path or tun or tap or any(map(_is_sender, apps))
        if has_user_data and not self.ports.allows_user_data:
            raise ValueError(NO_KEY_MESSAGE)
        self._file_apps = self._open_files(send_path, save_path)
        if tun or tap:
            apps.append(interface := link.IpInterface(tun or tap, is_tap=bool(tap)))
            self.ports.on_close.append(interface.close)
        apps = [*self._file_apps, *apps, *([link.Saturate()] if saturate else [])]
        self.ports.queue.is_busy = lambda: any(map(_needs_link, apps))
        block = weakref.proxy(self)  # A reference from its own ports would keep the block alive.
        policy_switch = PolicySwitch(options, lambda: block.endpoint)
        self.ports.on_policy = policy_switch.handle_message
        all_apps = [*self.ports.apps, policy_switch, *apps]
        self._shared: SharedSimulation | None = None
        if radio == "simulated":
            member = SimulatedBlock(role, link_id, all_apps, vars(options), self.ports)
            self._shared = shared = SharedSimulation.attach_block(
                Path(scenario or DEMO_PATH), member
            )
            self._get_station = lambda: shared.get_station(member)
        else:
            numbers = parse_channels(channels or [_PORTS_CHANNEL] * port_count)
            numbers = options.select_usable_channels(numbers)
            # The radio applies retune_ms, since only it can tell whether that is long enough.
            settings = link.Settings.from_overrides(numbers, host_latency_ms, None, link_id)
            link.Settings.from_overrides(numbers, retune_ms=retune_ms)  # Checks its range.
            station = link.Station(options.make_endpoint(settings, role == "leader"), all_apps)
            self._get_station = lambda: station
            front_end = FrontEnd(
                tx_gain_db,
                rx_gain_db,
                tx_antenna,
                rx_antenna,
                lo_offset_hz,
                timed_retunes,
                retune_ms,
            )
            device = (
                SamplePortRadio(self, self.ports, numbers, host_latency_ms)
                if port_count
                else _open_usrp(DeviceAddress(radio), phy_target, numbers, front_end)
            )
            connect_device(self.ports, station, device)
        self._connect_message_ports()
        self.pin_block()

    def __del__(self) -> None:
        if "ports" in vars(self):
            self.close()
            self.disconnect_all()  # The connections to its own ports keep a hier block alive.

    @property
    def endpoint(self) -> Endpoint:
        """The MAC endpoint. Treat it as read-only: another thread drives it."""
        return self._get_station().endpoint

    @property
    def simulation(self) -> link.Simulation | None:
        """The simulation of a simulated radio. While it runs, use it only from one of ``apps``."""
        return self._shared.simulation if self._shared else None

    @property
    def done(self) -> bool:
        """Whether the block has file transfers, and all of them are complete."""
        return bool(self._file_apps) and all(app.done for app in self._file_apps)

    def counters(self) -> dict[str, int]:
        """Return the endpoint's cumulative counters by name."""
        return asdict(self.endpoint.counters)

    def close(self) -> None:
        """Stop the link, release its radio and files, and remove a partly received file.

        It also runs when the block is garbage-collected, and at exit.
        """
        self.ports.release_resources()

    def _open_files(self, send_path: str | Path, save_path: str | Path) -> list[link.App]:
        apps: list[link.App] = []
        self.ports.on_close.append(lambda: _close_apps(apps))
        if send_path:
            apps.append(link.FileSender(send_path))
        if save_path:
            if send_path and Path(save_path).exists() and Path(save_path).samefile(send_path):
                raise ValueError(f"{save_path} is also an input, and would be overwritten")
            apps.append(link.FileSaver(save_path))
        return apps

    def _connect_message_ports(self) -> None:
        self.msg_connect(self.ports, CONTROL_PORT, self.ports, CONTROL_PORT)
        for port in INPUT_PORTS:
            self.message_port_register_hier_in(port)
            self.msg_connect(self, port, self.ports, port)
        for port in OUTPUT_PORTS:
            self.message_port_register_hier_out(port)
            self.msg_connect(self.ports, port, self, port)


def _parse_target(target: str, radio: str) -> Target:
    """Return the target, for which ``rfnoc`` is short for the USRP that ``radio`` names."""
    if radio == "simulated":
        if target == "rfnoc":
            raise ValueError("a simulated radio needs the target host or verilator, got rfnoc")
        return Target.parse(target)
    if radio == "ports" and target != "host":
        raise ValueError(f"sample ports need the target host, got {target}")
    parsed = Target.parse(f"rfnoc:{radio}" if target == "rfnoc" else target)
    if parsed.is_verilator:
        raise ValueError(f"a USRP needs the target host or rfnoc, got {parsed}")
    return parsed


def _open_usrp(
    device: DeviceAddress, target: Target, channels: tuple[int, ...], front_end: FrontEnd
) -> RadioDevice:
    if target.is_rfnoc:
        from agilephy.radio.rfnoc import RfnocRadio  # Slow to import, and rarely needed.

        return RfnocRadio(target, channels, front_end)
    from agilephy.radio.usrp import UsrpRadio

    return UsrpRadio(device, channels, front_end)


def _close_apps(apps: list[link.App]) -> None:
    for app in apps:
        app.close()


def _is_sender(app: link.App) -> bool:
    return type(app).feed is not link.App.feed and not isinstance(app, link.FrameCapture)


def _needs_link(app: link.App) -> bool:
    """Return whether ``app`` is an unfinished transfer, or sends indefinitely."""
    return _is_sender(app) if app.done is None else not app.done
