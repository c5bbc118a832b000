# SPDX-License-Identifier: GPL-3.0-or-later
"""A session with a USRP, shared by all the cores that a process uses on it."""

import math
import re
import threading
import weakref
from collections.abc import Sequence
from functools import cached_property

from agilephy.offload.description import Core
from agilephy.offload.rfnoc.controller import _uhd
from agilephy.util.device_address import DeviceAddress

RADIO_BLOCK_ID = "0/Radio#0"  # The cores with a timed stream are connected to its first channel.
# A packet's duration delays each frame's end, and adds to the turnaround of listen before talk.
RADIO_PACKET_SAMPLES = 64


def _is_endpoint(block_id: str) -> bool:
    return "/SEP#" in block_id


class RadioChannel:
    """The radio channel that is connected to the cores ``wifi_tx`` and ``wifi_rx``."""

    def __init__(
        self, block: _uhd.RadioBlock, rx_streamers: "weakref.WeakSet[_uhd.RxStreamer]"
    ) -> None:
        self._block = block
        self._rx_streamers = rx_streamers
        self.min_hz, self.max_hz = block.get_frequency_range_hz()
        self.get_front_end_name, self.is_lo_locked = block.get_front_end_name, block.is_lo_locked
        self.get_gain_range_db, self.set_gains = block.get_gain_range_db, block.set_gains
        self.select_antenna = block.select_antenna

    @property
    def tick_rate_hz(self) -> float:
        """The rate of the timestamps. On an E310 it follows the sample rate."""
        return self._block.get_tick_rate_hz()

    def now_s(self) -> float:
        """Return the radio's time."""
        return self._block.get_time_s()

    def configure(
        self, sample_rate_hz: float, frequency_hz: float, rx_gain_db: float, tx_gain_db: float
    ) -> None:
        """Configure RX and TX. Raises ValueError for an unsupported sample rate or frequency."""
        for actual_hz in self._block.set_sample_rate(sample_rate_hz):
            if not math.isclose(actual_hz, sample_rate_hz, rel_tol=1e-6):
                raise ValueError(
                    f"the USRP does not support {sample_rate_hz:.0f} S/s; "
                    f"the nearest sample rate is {actual_hz:.0f}"
                )
        self.tune(frequency_hz)
        self.set_gains(rx_gain_db, tx_gain_db)
        self._block.drop_late_bursts()

    def tune(
        self,
        frequency_hz: float,
        at_s: float | None = None,
        directions: Sequence[str] = ("tx", "rx"),
    ) -> None:
        """Retune ``directions`` in order, now or at the time ``at_s``, which an E310 ignores."""
        if not self.min_hz <= frequency_hz <= self.max_hz:  # UHD would clip it.
            raise ValueError(
                f"the USRP tunes from {self.min_hz / 1e6:g} to {self.max_hz / 1e6:g} MHz, "
                f"not to {frequency_hz / 1e6:g}"
            )
        self._block.tune(frequency_hz, at_s, directions)

    def start(self) -> None:
        """Start streaming received samples into the connected core."""
        for streamer in self._rx_streamers:
            streamer.set_streaming(True)

    def stop(self) -> None:
        """Stop streaming received samples."""
        for streamer in self._rx_streamers:
            streamer.set_streaming(False)


class UsrpSession:
    """Allocates each block of an RFNoC graph to one owner at a time."""

    def __init__(self, graph: _uhd.Graph) -> None:
        self.graph = graph
        self.lock = threading.Lock()
        self.block_owners: weakref.WeakValueDictionary[str, object] = weakref.WeakValueDictionary()
        self.rx_streamers: weakref.WeakSet[_uhd.RxStreamer] = weakref.WeakSet()
        self._edges = graph.get_static_edges()

    def find_free_block(self, core: Core) -> str:
        """Return the ID of a block that holds the core and has no owner."""
        ids = sorted({edge[0] for edge in self._edges if f"/{core.module}#" in edge[0]})
        if not ids:
            available = sorted(set(re.findall(r"/agilephy_(\w+)#", str(self._edges))))
            core_names = ", ".join(available) or "none"
            raise ValueError(
                f"the USRP's image has no core {core.name} (it has {core_names}); "
                "see `agilephy fpga prepare`"
            )
        for block_id in ids:
            if block_id not in self.block_owners:
                return block_id
        raise ValueError(f"the USRP's core {core.name} is already in use")

    def _connect_chain(self, block_id: str, *, upstream: bool) -> list[str]:
        """Connect port 0 of each block from ``block_id`` to an endpoint; return the IDs."""
        for edge in self._edges:
            local_port, neighbor_id = (edge[2:], edge[0]) if upstream else (edge[:2], edge[2])
            if local_port == (block_id, 0) and not _is_endpoint(neighbor_id):
                self.graph.connect(*edge)
                return [neighbor_id, *self._connect_chain(neighbor_id, upstream=upstream)]
        return []

    @cached_property
    def radio(self) -> RadioChannel:
        """The radio, connected through the resamplers, if there are any, to the cores."""
        chain = self._connect_chain(RADIO_BLOCK_ID, upstream=True) + self._connect_chain(
            RADIO_BLOCK_ID, upstream=False
        )
        duc, ddc = (next((b for b in chain if kind in b), "") for kind in ("/DUC#", "/DDC#"))
        self.graph.commit()
        self.graph.get_block(RADIO_BLOCK_ID).set_properties(f"spp={RADIO_PACKET_SAMPLES}")
        return RadioChannel(self.graph.get_radio(RADIO_BLOCK_ID, duc, ddc), self.rx_streamers)


_SESSIONS: weakref.WeakValueDictionary[str, UsrpSession] = weakref.WeakValueDictionary()
_SESSIONS_LOCK = threading.Lock()


def open_usrp(device_address: DeviceAddress) -> UsrpSession:
    """Return the USRP's session. It is shared, because a second graph would reset the blocks."""
    with _SESSIONS_LOCK:
        session = _SESSIONS.get(device_address.address)
        if session is None:
            session = UsrpSession(_uhd.Graph(str(device_address)))
            _SESSIONS[device_address.address] = session
        return session
