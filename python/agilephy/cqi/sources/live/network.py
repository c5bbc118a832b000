# SPDX-License-Identifier: GPL-3.0-or-later
"""The two transports of srsRAN Project's JSON metrics. Each chunk is one whole message."""

import contextlib
import select
import socket
import sys
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

import orjson
from websockets.client import ClientProtocol
from websockets.exceptions import PayloadTooBig
from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import State
from websockets.uri import WebSocketURI

from agilephy.cqi.sources.live.status import (
    IDLE_TIMEOUT_S,
    MAX_RECORD_BYTES,
    READ_BYTES,
    TOO_LONG_REASON,
    Chunks,
    SourceStatus,
)

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORTS = {"udp": 55555, "ws": 8001}  # srsRAN Project's.
RECEIVE_BUFFER_BYTES = 1 << 23  # Linux limits it to net.core.rmem_max.
MAX_BATCH_DATAGRAMS = 16  # Queued datagrams share one write of the output.
CONNECT_TIMEOUT_S = 2.0
RECONNECT_DELAY_S = 0.2
PING_IDLE_COUNT = 100  # Idle timeouts before a ping, and as many again before a reconnection.
SUBSCRIBE_COMMAND = b'{"cmd": "metrics_subscribe"}'

_SO_RXQ_OVFL = 40  # Linux's socket(7): each datagram carries the socket's drop count, as uint32.
_DROP_COUNT_BYTES = 4


def parse_address(url: str) -> tuple[str, str, int]:
    """Return the scheme, host and port of ``url``, or raise ValueError."""
    with contextlib.suppress(ValueError, KeyError):
        parts = urlsplit(url)
        default_port = DEFAULT_PORTS[parts.scheme]
        if parts.port != 0:
            return parts.scheme, parts.hostname or DEFAULT_HOST, parts.port or default_port
    raise ValueError(f"expected udp://HOST:PORT or ws://HOST:PORT, got {url!r}")


def bind_udp_socket(host: str, port: int) -> socket.socket:
    """Return a socket that receives the datagrams sent to the local address ``host``."""
    receiver = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        receiver.bind((host, port))
    except OSError as error:
        receiver.close()
        raise ValueError(f"cannot listen on {host}, UDP port {port}: {error.strerror}") from None
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # Some sandboxed kernels lack it.
            receiver.setsockopt(socket.SOL_SOCKET, _SO_RXQ_OVFL, 1)
    receiver.setblocking(False)
    return receiver


def read_datagrams(receiver: socket.socket, status: SourceStatus) -> Chunks:
    """Yield the datagrams of a socket from `bind_udp_socket`."""
    status.report_state("listening")
    ancillary_bytes = socket.CMSG_SPACE(_DROP_COUNT_BYTES)
    while True:
        datagrams: list[bytes] = []
        try:
            while len(datagrams) < MAX_BATCH_DATAGRAMS:
                data, ancillary, _, _ = receiver.recvmsg(READ_BYTES, ancillary_bytes)
                datagrams.append(data)
                for _, _, drop_count in ancillary:
                    status.dropped_count = int.from_bytes(drop_count, sys.byteorder)
                    status.report_state("datagrams were dropped: the receive buffer was full")
        except BlockingIOError:
            if not datagrams and _wait_readable(receiver, status):
                continue
        yield datagrams


def read_websocket(host: str, port: int, status: SourceStatus) -> Chunks:
    """Yield the messages of a metrics subscription, and reconnect whenever it fails."""
    while True:
        is_subscribed = False
        try:
            with socket.create_connection((host, port), CONNECT_TIMEOUT_S) as connection:
                for messages in _read_subscription(
                    connection, WebSocketURI(False, host, port, "/", ""), status
                ):
                    if messages and not is_subscribed:
                        _check_reply(messages[0])
                        is_subscribed = True
                        status.report_state("subscribed")
                    yield messages
        except OSError as error:
            status.report_state(f"{error.strerror or error}; reconnecting")
        if is_subscribed:
            yield None
        for _ in range(round(RECONNECT_DELAY_S / IDLE_TIMEOUT_S)):
            yield []
            time.sleep(IDLE_TIMEOUT_S)


def _wait_readable(connection: socket.socket, status: SourceStatus) -> bool:
    return bool(select.select([connection], [], [], status.get_timeout_s())[0])


def _check_reply(message: bytes) -> None:
    """Raise ConnectionError if ``message`` is the server's error response."""
    with contextlib.suppress(orjson.JSONDecodeError, KeyError, TypeError):
        reason = orjson.loads(message)["error"]
        raise ConnectionError(f"the subscription was refused, with {str(reason)[:100]!r}")


def _read_subscription(
    connection: socket.socket, uri: WebSocketURI, status: SourceStatus
) -> Iterator[list[bytes]]:
    """Yield one connection's messages, as `Chunks` does. It ends with an OSError.

    This drives the Sans-I/O layer of websockets, whose threaded client would pass every message
    between two threads.
    """
    protocol = ClientProtocol(uri, max_size=MAX_RECORD_BYTES)
    protocol.send_request(protocol.connect())
    message, idle_count = b"", 0
    while protocol.state in (State.CONNECTING, State.OPEN) and not protocol.handshake_exc:
        if output := protocol.data_to_send():
            connection.sendall(b"".join(output))
        if not _wait_readable(connection, status):
            idle_count += 1
            if idle_count == 2 * PING_IDLE_COUNT:
                raise TimeoutError("the server does not respond")
            if idle_count == PING_IDLE_COUNT and protocol.state is State.OPEN:
                protocol.send_ping(b"")
            yield []
            continue
        idle_count = 0
        if not (data := connection.recv(READ_BYTES)):
            break
        protocol.receive_data(data)
        messages = []
        for event in protocol.events_received():
            if not isinstance(event, Frame):  # The response to the handshake.
                if protocol.state is State.OPEN:
                    protocol.send_text(SUBSCRIBE_COMMAND)
            elif event.opcode in DATA_OPCODES:
                message += event.data
                if event.fin:
                    messages.append(message)
                    message = b""
        if messages:
            yield messages
    if isinstance(protocol.parser_exc, PayloadTooBig):
        status.skip_record(TOO_LONG_REASON)
    connection.sendall(b"".join(protocol.data_to_send()))
    raise ConnectionError(
        protocol.handshake_exc or protocol.parser_exc or "the server closed the connection"
    )
