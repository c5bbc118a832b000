# SPDX-License-Identifier: GPL-3.0-or-later
"""File transfer, verified by SHA-256 and restarted if either endpoint restarts."""

import hashlib
from contextlib import ExitStack
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

from agilephy.link.apps.traffic import PACKET_BYTES, App, is_below_low_watermark
from agilephy.link.events import Delivered, Event, Restarted
from agilephy.link.mac.endpoint import Endpoint
from agilephy.util.atomic import atomic_write


class FilePort(IntEnum):
    """The ports reserved for file transfer."""

    START = 251
    DATA = 252
    END = 253  # Carries the digest.
    SAVED = 254  # The receiver's confirmation.


class FileSender(App):
    """Sends a file at the rate of the link. ``done`` is set when the peer has saved it."""

    def __init__(self, path: Path | str) -> None:
        self._file = Path(path).open("rb")  # noqa: SIM115
        self._digest = hashlib.sha256()
        self._next_message: tuple[bytes, int] | None = b"", FilePort.START
        self._has_read_data = self.done = False

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        while (
            self._next_message
            and is_below_low_watermark(endpoint)
            and endpoint.send(*self._next_message)
        ):
            if self._next_message[1] == FilePort.END:
                self._next_message = None
            elif data := self._file.read(PACKET_BYTES):
                self._digest.update(data)
                self._next_message, self._has_read_data = (data, FilePort.DATA), True
            else:
                self._next_message = self._digest.digest(), FilePort.END

    def take(self, event: Event) -> None:
        if isinstance(event, Restarted):
            self.restart()
        elif isinstance(event, Delivered) and event.port == FilePort.SAVED:
            self.done = self.done or event.payload == self._digest.digest()

    def restart(self) -> None:
        if self.done:
            return
        if self._has_read_data and not self._file.seekable():
            raise ValueError(f"the link restarted, and {self._file.name} cannot be read again")
        if self._has_read_data:
            self._file.seek(0)
        self._digest, self._next_message = hashlib.sha256(), (b"", FilePort.START)

    def close(self) -> None:
        self._file.close()


class FileSaver(App):
    """Writes the received file. It is renamed to ``path`` only when complete and verified.

    Args:
        path: The output file, or None to verify the data and discard it.

    Attributes:
        received_bytes: The number of bytes received so far.
    """

    def __init__(self, path: Path | str | None = None) -> None:
        self._path = None if path is None else Path(path)
        self._exit_stack = ExitStack()
        self._file: BinaryIO | None = None
        self._digest = hashlib.sha256()
        self._pending_confirmation: bytes | None = None
        self._is_receiving = self.done = False
        self.received_bytes = 0
        self._open_output()  # Report an unwritable path before the transfer starts.

    def feed(self, endpoint: Endpoint, now_s: float) -> None:
        if self._pending_confirmation and endpoint.send(self._pending_confirmation, FilePort.SAVED):
            self._pending_confirmation = None

    def take(self, event: Event) -> None:
        if isinstance(event, Restarted):
            self.restart()
        elif not isinstance(event, Delivered):
            return
        elif event.port == FilePort.START:
            self._start_transfer()
        elif self._is_receiving and event.port == FilePort.DATA:
            self._digest.update(event.payload)
            self.received_bytes += len(event.payload)
            if self._file:
                self._file.write(event.payload)
        elif self._is_receiving and event.port == FilePort.END:
            if event.payload != self._digest.digest():
                raise ValueError("the received file does not match its SHA-256")
            self._exit_stack.close()
            self._file, self._pending_confirmation = None, event.payload
            self._is_receiving, self.done = False, True

    def restart(self) -> None:
        self._is_receiving = False

    def close(self) -> None:
        # Exiting with an exception makes atomic_write delete an incomplete file.
        self._exit_stack.__exit__(EOFError, EOFError(), None)
        self._file = None

    def _open_output(self) -> None:
        if self._path:
            partial_path = self._exit_stack.enter_context(atomic_write(self._path))
            self._file = self._exit_stack.enter_context(partial_path.open("wb"))

    def _start_transfer(self) -> None:
        if not self._file:
            self._open_output()
        elif self.received_bytes:
            if not self._file.seekable():
                raise ValueError(f"the link restarted, and {self._path} cannot be written again")
            self._file.seek(0)
            self._file.truncate()
        self._digest, self._is_receiving, self.received_bytes = hashlib.sha256(), True, 0
