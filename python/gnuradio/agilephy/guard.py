# SPDX-License-Identifier: GPL-3.0-or-later
"""Mixins that keep exceptions and garbage collection from breaking a Python block's flowgraph."""

import gc
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import pmt
from gnuradio import gr
from gnuradio.agilephy._runtime import OutputPort, count_owners, keep_thread_state

WORK_DONE = -1

_OLDEST_GENERATION = 2

# A flowgraph references only a Python block's C++ object, and crashes if the Python object is
# garbage-collected. Every block is therefore pinned, except that a block that is in no flowgraph
# is unpinned for the duration of each full collection.
_PINNED_BLOCKS: set["Pinned"] = set()
_UNPINNED_BLOCKS: "weakref.WeakSet[Pinned]" = weakref.WeakSet()


def _update_pins(phase: str, info: dict[str, int]) -> None:
    if info["generation"] != _OLDEST_GENERATION:
        return
    if phase == "start":
        unused_blocks = [b for b in _PINNED_BLOCKS.copy() if not b.is_in_flowgraph()]
        _UNPINNED_BLOCKS.update(unused_blocks)
        _PINNED_BLOCKS.difference_update(unused_blocks)
    else:
        _PINNED_BLOCKS.update(_UNPINNED_BLOCKS)
        _UNPINNED_BLOCKS.clear()


gc.callbacks.append(_update_pins)


def _collect_unreferenced_blocks() -> None:
    """Close and free the blocks that neither a flowgraph nor a variable references."""
    if any(hasattr(type(block), "close") for block in _PINNED_BLOCKS.copy()):
        gc.collect()  # Frees the flowgraphs that are in reference cycles,
        gc.collect()  # and then their blocks.


class Pinned:
    """A Python block that lives for as long as a flowgraph or a variable references it.

    A block that holds a device defines an idempotent ``close()``. It is called when the block is
    garbage-collected, which is at the latest before the next such block is constructed.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if hasattr(cls, "close"):
            _collect_unreferenced_blocks()
        return super().__new__(cls)

    def __del__(self) -> None:
        if hasattr(type(self), "close") and "_own_reference_count" in vars(self):
            with suppress(AttributeError):  # The constructor raised before it opened anything.
                self.close()

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name)  # type: ignore[misc]

    def pin_block(self) -> None:
        """Pin the block. A hierarchical one calls this after its internal connections."""
        self._own_reference_count = count_owners(self.to_basic_block())
        _PINNED_BLOCKS.add(self)

    def is_in_flowgraph(self) -> bool:
        """Return whether a flowgraph or a scheduler references the C++ object."""
        return count_owners(self.to_basic_block()) > self._own_reference_count


class Guarded(Pinned):
    """List it before the GNU Radio base class: ``class sink(Guarded, gr.basic_block)``.

    An exception in ``work`` would hang ``run()``; here it is logged and ends the stream. One in a
    message handler is logged, and only that message is dropped.

    Attributes:
        errors: The number of reported errors.
        last_error: The most recent one.
        outputs: The registered output message ports, by name.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.errors = 0
        self.last_error: Exception | None = None
        self.outputs: dict[str, OutputPort] = {}
        self._handlers: dict[str, Callable[[Any], None]] = {}
        self.pin_block()
        self.start = self._wrap_start(self.start)  # type: ignore[has-type]
        self.stop = self._wrap_stop(self.stop)  # type: ignore[has-type]
        for name in ("work", "general_work"):
            if hasattr(type(self), name):
                setattr(self, name, self._catch_errors(getattr(self, name), WORK_DONE))

    def register_handler(self, port: str, handler: Callable[[Any], None]) -> None:
        """Register the input message port ``port``, with ``handler`` for its messages."""
        wrapper = self._catch_errors(handler, None)
        wrapper.__name__ = f"_on_{port}_message"  # GNU Radio calls a handler by its name.
        setattr(self, wrapper.__name__, wrapper)
        self._handlers[port] = wrapper
        self.message_port_register_in(pmt.intern(port))
        self.set_msg_handler(pmt.intern(port), wrapper)

    def register_output(self, port: str) -> OutputPort:
        """Register and return the output message port ``port``."""
        self.outputs[port] = OutputPort(self.to_basic_block(), port)
        return self.outputs[port]

    def post_message(self, port: str, message: Any) -> None:
        """Queue the PMT ``message`` on the block's own input ``port``. Thread-safe."""
        self._post(pmt.intern(port), message)

    def report_error(self, error: Exception) -> None:
        """Count an error, and log it if the count is a power of two, which limits the log rate."""
        self.errors += 1
        self.last_error = error
        if self.errors.bit_count() == 1:
            gr.logger(self.alias()).error(f"{type(error).__name__}: {error} (error {self.errors})")

    def handle_queued_messages(self, ports: Iterable[str]) -> None:
        """Handle the messages that are queued on ``ports``. Call it in the block's own thread."""
        for port in ports:
            for _ in range(self.nmsgs(pmt.intern(port))):
                self._handlers[port](self.delete_head_nowait(pmt.intern(port)))

    def _wrap_start(self, start: Callable[[], bool]) -> Callable[[], bool]:
        # The scheduler calls start and stop in the block's own thread.
        def prepare_and_start() -> bool:
            keep_thread_state(True)
            return start()

        return prepare_and_start

    def _wrap_stop(self, stop: Callable[[], bool]) -> Callable[[], bool]:
        # The scheduler can stop a block whose upstream has finished while messages are still in
        # its queue.
        def drain_and_stop() -> bool:
            keep_thread_state(False)
            if self.finished():
                self.handle_queued_messages(self._handlers)
            return stop()

        return drain_and_stop

    def _catch_errors(
        self, function: Callable[..., Any], error_result: int | None
    ) -> Callable[..., Any]:
        def wrapper(*args: Any) -> Any:
            try:
                return function(*args)
            except Exception as error:
                self.report_error(error)
                return error_result

        return wrapper
