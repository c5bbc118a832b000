# SPDX-License-Identifier: GPL-3.0-or-later
"""A block's view of the flowgraph that is running it: its connections, and a graceful stop.

GNU Radio finishes a message block when the first of its sources finishes, and ``stop()`` interrupts
all blocks at once, discarding their queued messages. A block that must not lose a message therefore
has to know its sources, and has to act before ``stop()``.
"""

import gc
import time
import weakref
from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol

import pmt
from gnuradio import gr
from gnuradio.agilephy._runtime import count_pending_messages

_DRAIN_POLL_S = 0.01
_DRAIN_TIMEOUT_S = 5.0  # Without progress: the block is stuck, or its queue is being refilled.


class Edge(NamedTuple):
    """A connection between two blocks, which are named by their aliases."""

    source: str
    source_port: str
    sink: str
    sink_port: str


class StopListener(Protocol):
    """Each method is called for all listeners before the next one is, with all blocks running."""

    def begin_stop(self) -> None:
        """Stop taking on work."""

    def settle_work(self) -> None:
        """Wait for the work in progress."""

    def complete_stop(self) -> None:
        """Publish the last messages, and wait until they are handled."""


class RunningFlowgraph:
    """The flattened flowgraph that contains the block ``alias``. Construct it in ``start()``.

    Attributes:
        message_edges: Empty if the flowgraph is not a ``gr.top_block``.
    """

    def __init__(self, alias: str) -> None:
        self._alias = alias
        self.message_edges: list[Edge] = []
        self._stream_edges: list[Edge] = []
        self._top_block: weakref.ref[gr.top_block] | None = None
        # GNU Radio gives a block no reference to its flowgraph.
        for candidate in gc.get_objects():
            if issubclass(type(candidate), gr.top_block) and "_impl" in vars(candidate):
                edges = _parse_edges(candidate.msg_edge_list())
                if any(edge.sink == alias for edge in edges):
                    self.message_edges, self._top_block = edges, weakref.ref(candidate)
                    self._stream_edges = _parse_edges(candidate.edge_list())

    def contains_block(self, alias: str) -> bool:
        """Return whether the block ``alias`` receives messages in this flowgraph."""
        return any(edge.sink == alias for edge in self.message_edges)

    def list_source_edges(self, ignored_aliases: Collection[str] = ()) -> list[Edge]:
        """Return the message edges into the block whose sources can finish before it does.

        That excludes feedback: the blocks downstream of it, or of ``ignored_aliases``.
        """
        edges = self.message_edges + self._stream_edges
        downstream = _find_reachable({self._alias, *ignored_aliases}, edges)
        return [
            edge
            for edge in self.message_edges
            if edge.sink == self._alias and edge.source not in downstream
        ]

    def wait_for_subscribers(self, ports: Collection[str]) -> None:
        """Wait until the blocks downstream of ``ports`` have handled their queued messages."""
        edges = [
            edge
            for edge in self.message_edges
            if edge.sink != self._alias
            and (edge.source != self._alias or edge.source_port in ports)
        ]
        sources = _find_reachable({self._alias}, edges)
        queues = [
            (pmt.intern(edge.sink), pmt.intern(edge.sink_port))
            for edge in edges
            if edge.source in sources
        ]
        min_count, progress_s, empty_poll_count = float("inf"), time.monotonic(), 0
        # The second poll sees what a handler published after it had emptied its own queue.
        while queues and empty_poll_count < 2 and time.monotonic() < progress_s + _DRAIN_TIMEOUT_S:
            time.sleep(_DRAIN_POLL_S)
            count = sum(count_pending_messages(*queue) for queue in queues)
            empty_poll_count += not count
            if count < min_count:
                min_count, progress_s = count, time.monotonic()

    def add_stop_listener(self, listener: StopListener) -> None:
        """Call ``listener`` when ``stop()`` or Ctrl-C ends the flowgraph; not on ``lock()``."""
        if top_block := self._top_block and self._top_block():
            hooks = vars(top_block).setdefault("_agilephy_stop_hooks", _StopHooks(top_block))
            hooks.listeners.add(listener)
            top_block.stop, top_block.wait = hooks.stop, hooks.wait


class _StopHooks:
    """Wraps ``stop`` and ``wait`` of one top block, without creating a reference cycle."""

    def __init__(self, top_block: gr.top_block) -> None:
        self._top_block: gr.top_block = weakref.proxy(top_block)
        self._class = type(top_block)
        self.listeners: weakref.WeakSet[StopListener] = weakref.WeakSet()

    def stop(self) -> None:
        try:
            self._notify_listeners()
        finally:
            self._class.stop(self._top_block)

    def wait(self) -> None:
        # On Ctrl-C, GNU Radio's own wait() would stop the C++ object directly.
        handles_sigint, self._top_block.handle_sigint = self._top_block.handle_sigint, False
        try:
            self._class.wait(self._top_block)
        except KeyboardInterrupt:
            if not handles_sigint:
                raise
            self.stop()
            self._class.wait(self._top_block)
        finally:
            self._top_block.handle_sigint = handles_sigint

    def _notify_listeners(self) -> None:
        listeners = list(self.listeners)
        for listener in listeners:
            listener.begin_stop()
        for listener in listeners:
            listener.settle_work()
        for listener in listeners:
            listener.complete_stop()


def _parse_edges(text: str) -> list[Edge]:
    """Parse lines of the form ``source:port->sink:port``."""
    edges = []
    for line in text.splitlines():
        source, _, sink = line.partition("->")
        edges.append(Edge(*source.rsplit(":", 1), *sink.rsplit(":", 1)))
    return edges


def _find_reachable(aliases: set[str], edges: Iterable[Edge]) -> set[str]:
    while sinks := {edge.sink for edge in edges if edge.source in aliases} - aliases:
        aliases = aliases | sinks
    return aliases
