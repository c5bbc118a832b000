# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's message ports, and the link app that connects them to the MAC."""

import atexit
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pmt
from gnuradio import gr

from agilephy import link
from agilephy.link.apps.message_queue import (
    DATA_PORT,
    DEFAULT_CAPACITY_BYTES,
    Message,
    MessageQueue,
)
from agilephy.link.events import Event
from agilephy.link.mac.endpoint import Endpoint
from agilephy.link.mac.transmit.datagrams import MAX_DATAGRAM_BYTES, MAX_QUEUED_DATAGRAMS
from agilephy.wifi.standard import get_channel_frequency_hz

from .. import clock
from ..flowgraph import RunningFlowgraph
from ..guard import Guarded
from ..pdus import DONE_MESSAGE, get_pdu_bytes, make_pdu, symbol

INPUT_PORTS = "data_in", "realtime_in", "pattern", "command", "policy", "medium"
_PROBE_PORTS = "spectrum", "symbols", "power"  # Only a simulation publishes on these.
OUTPUT_PORTS = "data_out", "realtime_out", "counters", "undelivered", "frames", *_PROBE_PORTS
# Runs a function in the block's thread. It is connected to itself, because GNU Radio does not
# start a block that has no connection.
CONTROL_PORT = "control"

NO_KEY_MESSAGE = (
    "user data on a radio needs a key (key_file, --key-file), or an explicit open_link (--open), "
    "with which anyone in range can read and inject it"
)

_DATA_INPUT_PORTS = "data_in", "realtime_in"
_DATA_OUTPUT_PORTS = "data_out", "realtime_out"
_PDU_OUTPUT_PORTS = *_DATA_OUTPUT_PORTS, "undelivered", "frames"
# With `undelivered` unconnected, a full queue would lose data, so it holds as much as is safe.
_UNCONNECTED_CAPACITY_BYTES = 256 << 20
_STOP_TIMEOUT_S = 30.0  # Of wall time for each step of a graceful stop.
_SETTLE_POLL_S = 0.005

_INSTANCES: "weakref.WeakSet[TransceiverPorts]" = weakref.WeakSet()


class TransceiverPorts(Guarded, gr.basic_block):
    """The block that owns the message ports. Its `apps` run in the thread that drives the link.

    It finishes when all its sources have finished and their PDUs are delivered or returned.

    Attributes:
        apps: The apps that connect the ports to the MAC.
        queue: The one of them that holds the PDUs of ``data_in``.
        air_clock: Supplies the counter ``lag_s``.
        allows_user_data: If False, the link does not start with a data port connected.
        has_ended: Whether the block has finished or been stopped, rather than paused by lock().
        fatal_error: The error, if any, that has stopped the link.
        on_start, on_stop: Callbacks to run when the block's thread starts and stops.
        on_finish: Callbacks to run when the block finishes by itself.
        on_close: Callbacks that release the radio and the files.
        on_pattern: Called with each pattern for a simulated surface.
        on_command: Called with each tune command.
        on_policy: Called with each message of the port ``policy``.
        on_medium: Called with each message of the port ``medium``.
    """

    def __init__(self) -> None:
        super().__init__(name="transceiver", in_sig=None, out_sig=None)
        self.queue = MessageQueue(self._publish_undelivered, self._request_finish)
        self._adapter = _PortAdapter(self)
        self.apps: list[link.App] = [self.queue, self._adapter]
        self.allows_user_data = True
        self.air_clock = clock.AirClock()
        self.fatal_error: Exception | None = None
        self.on_start: list[Callable[[], None]] = []
        self.on_stop: list[Callable[[], None]] = []
        self.on_finish: list[Callable[[], None]] = []
        self.on_close: list[Callable[[], None]] = []
        self.on_pattern: Callable[[bytes], None] = _reject_pattern
        self.on_command: Callable[[Any], None] = _reject_command
        self.on_policy: Callable[[Any], None]
        self.on_medium: Callable[[Any], None] = _reject_medium_request
        self.flowgraph: RunningFlowgraph | None = None
        self._calls: deque[Callable[[], None]] = deque()
        self._is_running, self.has_ended = False, True
        self._source_count = self._done_count = 0
        self._has_data_source = False
        self.register_handler("data_in", self._handle_data)
        self.register_handler("realtime_in", self._handle_datagram)
        self.register_handler("pattern", lambda pdu: self.on_pattern(get_pdu_bytes(pdu)))
        self.register_handler("command", lambda message: self.on_command(message))
        self.register_handler("policy", lambda message: self.on_policy(message))
        self.register_handler("medium", lambda message: self.on_medium(message))
        self.register_handler(CONTROL_PORT, lambda message: self._calls.popleft()())
        self.set_msg_handler(symbol("system"), self._handle_source_done)
        for port in (*OUTPUT_PORTS, CONTROL_PORT):
            self.register_output(port)
        _INSTANCES.add(self)

    def start(self) -> bool:
        self._is_running = True
        self.flowgraph = flowgraph = RunningFlowgraph(self.alias())
        flowgraph.add_stop_listener(self)
        self._source_count = len(flowgraph.list_source_edges([b.alias() for b in _INSTANCES]))
        self._has_data_source = any(
            edge.sink == self.alias() and edge.sink_port in _DATA_INPUT_PORTS
            for edge in flowgraph.message_edges
        )
        self._done_count = 0  # A finished source finishes again after lock() and unlock().
        self.queue.capacity_bytes = (
            DEFAULT_CAPACITY_BYTES
            if self.outputs["undelivered"].is_connected
            else _UNCONNECTED_CAPACITY_BYTES
        )
        self._adapter.publishes_frames = self.outputs["frames"].is_connected
        if self.has_ended:
            self.has_ended, self.fatal_error = False, None
            self.queue.reopen()
        self._update_input_state()
        try:
            has_data_sink = any(self.outputs[port].is_connected for port in _DATA_OUTPUT_PORTS)
            if self._has_data_source or has_data_sink:
                self._check_user_data()
            for callback in self.on_start:
                callback()
        except Exception as error:  # It would leave top_block.start() waiting for this thread.
            self.report_fatal_error(error)
        return True

    def stop(self) -> bool:
        self._is_running = False
        self.handle_queued_messages(INPUT_PORTS)
        for callback in self.on_stop:
            callback()
        return True

    def release_resources(self) -> None:
        """Stop the link, return the PDUs that remain, and release the radio and the files."""
        for callback in self.on_stop:
            callback()
        self.queue.return_messages("stopped")
        self.on_start[:] = [_reject_start]
        while self.on_close:
            self.on_close.pop()()

    def begin_stop(self) -> None:
        """Give the MAC no more PDUs."""
        self.queue.suspend()

    def settle_work(self) -> None:
        """Wait for the acknowledgement of the PDUs that the MAC holds."""
        deadline_s = time.monotonic() + _STOP_TIMEOUT_S
        while self._is_running and not self.queue.is_settled and time.monotonic() < deadline_s:
            time.sleep(_SETTLE_POLL_S)

    def complete_stop(self) -> None:
        """Return the other PDUs while the blocks that receive them still run."""
        if not self._is_running:
            return
        self.has_ended = True
        self.queue.return_messages("stopped")
        is_handled = threading.Event()
        self._call_in_block_thread(is_handled.set)
        deadline_s = time.monotonic() + _STOP_TIMEOUT_S
        while self._is_running and time.monotonic() < deadline_s:
            if is_handled.wait(_SETTLE_POLL_S):
                self._wait_for_subscribers()
                return

    def report_fatal_error(self, error: Exception) -> None:
        """Record the error that has stopped the link, and finish when the sources have."""
        self.fatal_error = error
        self.report_error(error)
        self.queue.return_messages("link_failed")
        self._call_in_block_thread(self._update_input_state)

    def _check_user_data(self) -> None:
        if not self.allows_user_data:
            raise ValueError(NO_KEY_MESSAGE)

    def _handle_data(self, pdu: Any) -> None:
        if not self.allows_user_data:
            self.queue.return_messages("no_key")
        self.queue.put(Message(get_pdu_bytes(pdu), pmt.car(pdu)))

    def _handle_datagram(self, pdu: Any) -> None:
        self._check_user_data()
        if len(payload := get_pdu_bytes(pdu)) > MAX_DATAGRAM_BYTES:
            self._publish_undelivered(Message(payload, pmt.car(pdu)), "too_long")
        else:
            self._adapter.queue_datagram(payload)

    def _handle_source_done(self, message: Any) -> None:
        self._done_count += 1
        self._call_in_block_thread(self._update_input_state)

    def _update_input_state(self) -> None:
        if self._done_count >= self._source_count:
            self.queue.end_input(self._has_data_source and self._done_count > 0)
            if self.fatal_error:
                self._request_finish()

    def _request_finish(self) -> None:
        self._call_in_block_thread(self._finish)

    def _finish(self) -> None:
        self.has_ended = True
        for callback in self.on_finish:
            callback()
        # A subscriber that is told to finish may leave messages in its queue.
        self._wait_for_subscribers()
        self.system_handler(DONE_MESSAGE)

    def _wait_for_subscribers(self) -> None:
        if self.flowgraph:
            self.flowgraph.wait_for_subscribers(_PDU_OUTPUT_PORTS)

    def _call_in_block_thread(self, function: Callable[[], None]) -> None:
        """Call ``function`` after the PDUs that are in the block's input queues now."""

        def drain_and_call() -> None:
            self.handle_queued_messages(INPUT_PORTS)
            function()

        self._calls.append(drain_and_call)
        self.post_message(CONTROL_PORT, pmt.PMT_T)

    def _publish_undelivered(self, message: Message, reason: str) -> None:
        meta = message.context if pmt.is_dict(message.context) else pmt.make_dict()
        meta = pmt.dict_add(meta, symbol("reason"), symbol(reason))
        self.outputs["undelivered"].publish(make_pdu(message.payload, meta))
        size = len(message.payload)
        self.report_error(ValueError(f"a PDU of {size} bytes is returned on undelivered: {reason}"))


class _PortAdapter(link.App):
    """Queues datagrams from the block's thread for the MAC, and publishes the MAC's events."""

    def __init__(self, ports: TransceiverPorts) -> None:
        self._ports = ports
        self.publishes_frames = False
        self._datagrams: deque[tuple[bytes, float]] = deque(maxlen=MAX_QUEUED_DATAGRAMS)

    def queue_datagram(self, payload: bytes) -> None:
        self._datagrams.append((payload, clock.get_time_s()))

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        endpoint.is_capturing |= self.publishes_frames
        while self._datagrams:
            payload, queued_s = self._datagrams.popleft()
            age_s = min(max(clock.get_time_s() - queued_s, 0), endpoint.settings.slot_s)
            endpoint.send_realtime(payload, now_s - age_s)

    def take(self, event: Event) -> None:
        ports = self._ports
        match event:
            case link.Delivered(time_s, port, payload) if port == DATA_PORT:
                ports.outputs["data_out"].publish(make_pdu(payload, {"time_s": time_s}))
            case link.Datagram(sequence, sent_s, arrived_s, payload):
                meta = {"sequence": sequence, "sent_s": sent_s, "arrived_s": arrived_s}
                ports.outputs["realtime_out"].publish(make_pdu(payload, meta))
            case link.CapturedFrame() if self.publishes_frames:
                ports.outputs["frames"].publish(_make_frame_pdu(event))
            case link.CounterReport(row):
                queued_bytes = row["queued_bytes"] + ports.queue.backlog_bytes
                row = row | {"queued_bytes": queued_bytes, "lag_s": ports.air_clock.lag_s}
                with suppress(ValueError):  # A scenario may have a number that 802.11 lacks.
                    row["frequency_hz"] = get_channel_frequency_hz(int(row["channel"]))
                ports.outputs["counters"].publish(row)


def _make_frame_pdu(captured: link.CapturedFrame) -> Any:
    """Return a PDU with the receiver block's metadata, so that a Pcap Sink accepts it."""
    time_s, channel, is_sent, frame = captured
    meta: dict[str, Any] = {"time_s": time_s, "channel": channel, "is_sent": is_sent}
    meta |= {"fcs_ok": frame.fcs_ok, "rate_mbps": float(frame.rate_mbps)}
    meta["format"] = frame.format
    if frame.mcs is not None:
        meta |= {key: getattr(frame, key) for key in ("mcs", "coding", "guard_interval_ns")}
    if not is_sent:
        meta |= {"snr_db": float(frame.snr_db), "power_dbfs": float(frame.power_dbfs)}
    seconds, fraction = divmod(max(time_s, 0), 1)
    meta["rx_time"] = pmt.make_tuple(pmt.from_uint64(int(seconds)), pmt.from_double(fraction))
    return make_pdu(frame.psdu, meta)


def _reject_start() -> None:
    raise ValueError("the transceiver is closed")


def _reject_pattern(pattern: bytes) -> None:
    raise ValueError("the port pattern needs a simulated radio whose scenario has a [surface]")


def _reject_command(message: Any) -> None:
    raise ValueError("the port command needs a leader with the policy external")


def _reject_medium_request(message: Any) -> None:
    raise ValueError("the port medium needs a simulated radio")


@atexit.register
def _close_instances() -> None:
    for ports in list(_INSTANCES):
        ports.release_resources()
