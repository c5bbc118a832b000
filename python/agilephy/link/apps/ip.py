# SPDX-License-Identifier: GPL-3.0-or-later
"""IP over the link, through a Linux TUN or TAP interface."""

import errno
import os
import re
import socket
import struct
from collections import OrderedDict, deque
from contextlib import suppress

from agilephy.link.apps.traffic import App
from agilephy.link.events import Delivered, Event
from agilephy.link.mac.arq.stream import MAX_MESSAGE_BYTES
from agilephy.link.mac.endpoint import Endpoint

TUN_PORT, TAP_PORT = 248, 249

# From linux/if_tun.h, linux/if.h and linux/sockios.h.
_TUNSETIFF, _SIOCGIFFLAGS, _SIOCSIFFLAGS = 0x400454CA, 0x8913, 0x8914
_IFF_TUN, _IFF_TAP, _IFF_NO_PI, _IFF_UP = 0x0001, 0x0002, 0x1000, 0x0001
_IFREQ = struct.Struct("16sH22x")  # Name, flags.

_ETHERNET_HEADER_OCTETS = 14
_IPV6_HEADER_OCTETS = 40
_PROTOCOLS_WITH_PORTS = bytes((socket.IPPROTO_TCP,)), bytes((socket.IPPROTO_UDP,))

# A flow may queue for about a round trip of the link, which TCP needs to keep it saturated.
_MAX_DELAY_SCHEDULES = 1
_EXPIRY_S = 1.0  # Packets outlast a search for the peer, but not a long outage.
_MAX_QUEUED_PACKETS = 4096
_MAX_READS_PER_FEED = 1024  # Bounds the time that a flood takes from the MAC.
_BURST_HEADROOM = 1.15  # The endpoint holds this many bursts, so that a faster rate can fill one.


def get_flow_key(packet: bytes) -> bytes:
    """Return the addresses, protocol and ports of an IP packet; b"" for anything else."""
    version = packet[0] >> 4 if packet else 0
    if version == 4:
        is_fragment = int.from_bytes(packet[6:8], "big") & 0x3FFF
        protocol, addresses, offset = packet[9:10], packet[12:20], 4 * (packet[0] & 0xF)
    elif version == 6:
        is_fragment = False  # A fragment has its own protocol number.
        protocol, addresses, offset = packet[6:7], packet[8:40], _IPV6_HEADER_OCTETS
    else:
        return b""
    has_ports = protocol in _PROTOCOLS_WITH_PORTS and not is_fragment
    return protocol + addresses + (packet[offset : offset + 4] if has_ports else b"")


class FlowQueue:
    """A FIFO for each flow, bounded by delay. The flows take turns, one packet each.

    Attributes:
        dropped_count: Packets that were refused or that expired.
    """

    def __init__(self) -> None:
        self._flows: OrderedDict[bytes, deque[tuple[float, bytes]]] = OrderedDict()
        self._packet_count = self.dropped_count = 0

    def enqueue_packet(self, key: bytes, packet: bytes, now_s: float, max_delay_s: float) -> None:
        """Queue ``packet``, unless the oldest of its flow has waited over ``max_delay_s``."""
        flow = self._flows.get(key)
        if (flow and now_s - flow[0][0] > max_delay_s) or self._packet_count >= _MAX_QUEUED_PACKETS:
            self.dropped_count += 1
            return
        self._flows.setdefault(key, deque()).append((now_s, packet))
        self._packet_count += 1

    def pop_packet(self, oldest_s: float) -> bytes | None:
        """Return the next packet that was queued at or after ``oldest_s``, or None."""
        while self._flows:
            key, flow = self._flows.popitem(last=False)
            queued_s, packet = flow.popleft()
            self._packet_count -= 1
            if flow:
                self._flows[key] = flow
            if queued_s >= oldest_s:
                return packet
            self.dropped_count += 1
        return None


class IpInterface(App):
    """Carries the packets of a network interface as reliable messages.

    The interface is created, or attached to if it is persistent, and brought up. Its addresses are
    left to the user. A new interface has an MTU of 1500 bytes, and is removed by `close`.

    Args:
        name: The interface's name.
        is_tap: Whether it carries Ethernet frames (TAP) instead of IP packets (TUN).

    Attributes:
        queue: The packets that wait for the link.
    """

    def __init__(self, name: str, is_tap: bool = False) -> None:
        self._port = TAP_PORT if is_tap else TUN_PORT
        self._ip_offset = _ETHERNET_HEADER_OCTETS if is_tap else 0
        self.queue = FlowQueue()
        self._device = open(_open_interface(name, is_tap), "r+b", buffering=0)  # noqa: SIM115

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        settings = endpoint.settings
        max_delay_s = _MAX_DELAY_SCHEDULES * settings.schedule_slots * settings.slot_s
        for _ in range(_MAX_READS_PER_FEED):
            if not (packet := self._device.read(MAX_MESSAGE_BYTES)):
                break
            key = get_flow_key(packet[self._ip_offset :])
            self.queue.enqueue_packet(key, packet, now_s, max_delay_s)
        capacity_mbps = (endpoint.scheduler.data_rate or endpoint.rates[-1]).capacity_mbps
        watermark_bytes = _BURST_HEADROOM * settings.slot_s * capacity_mbps * 1e6 / 8
        oldest_s = now_s - max(_EXPIRY_S, 2 * max_delay_s)
        while endpoint.unsent_bytes < watermark_bytes and (
            packet := self.queue.pop_packet(oldest_s)
        ):
            endpoint.send(packet, self._port)

    def take(self, event: Event) -> None:
        if not isinstance(event, Delivered) or event.port not in (TUN_PORT, TAP_PORT):
            return
        if event.port != self._port:
            raise ValueError("one endpoint has a TUN interface and the other a TAP interface")
        try:
            self._device.write(event.payload)
        except OSError as error:
            # The kernel refuses a packet if the interface is down, or if it is malformed.
            if error.errno not in (errno.EIO, errno.EINVAL):
                raise

    def restart(self) -> None:
        self.queue = FlowQueue()

    def close(self) -> None:
        self._device.close()


def _open_interface(name: str, is_tap: bool) -> int:
    """Return the non-blocking file descriptor of the interface ``name``."""
    import fcntl

    if not re.fullmatch(r"[\w-][\w.-]{0,14}", name, re.ASCII):
        raise ValueError(f"an interface name has 1 to 15 letters, digits or _.-; got {name!r}")
    mode, descriptor = "tap" if is_tap else "tun", None
    try:
        descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        flags = (_IFF_TAP if is_tap else _IFF_TUN) | _IFF_NO_PI
        fcntl.ioctl(descriptor, _TUNSETIFF, _IFREQ.pack(name.encode(), flags))
        # Without CAP_NET_ADMIN, whoever sets the addresses also brings the interface up.
        with socket.socket(type=socket.SOCK_DGRAM) as control, suppress(PermissionError):
            reply = fcntl.ioctl(control, _SIOCGIFFLAGS, _IFREQ.pack(name.encode(), 0))
            flags = _IFREQ.unpack(reply)[1] | _IFF_UP
            fcntl.ioctl(control, _SIOCSIFFLAGS, _IFREQ.pack(name.encode(), flags))
    except OSError as error:
        if descriptor is not None:
            os.close(descriptor)
        remedies = {
            errno.ENOENT: "/dev/net/tun is missing; load the kernel module tun",
            errno.EACCES: "no access to /dev/net/tun",
            errno.EPERM: "this needs CAP_NET_ADMIN, or an interface made with "
            f"sudo ip tuntap add {name} mode {mode} user $USER",
            errno.EBUSY: "another program has it open",
            errno.EINVAL: "an interface of another type has that name",
        }
        cause = remedies.get(error.errno or 0, error.strerror)
        raise type(error)(f"cannot open the {mode.upper()} interface {name}: {cause}") from None
    return descriptor
