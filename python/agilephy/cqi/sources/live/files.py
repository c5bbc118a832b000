# SPDX-License-Identifier: GPL-3.0-or-later
"""The transports that read a pipe, a file that grows or is rewritten, and a FlexRIC database."""

import os
import select
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from agilephy.cqi.sources.live.status import IDLE_TIMEOUT_S, READ_BYTES, Chunks, SourceStatus
from agilephy.cqi.sources.stacks import flexric

# Polling, unlike inotify, also works on network file systems and for a database's WAL.
POLL_INTERVAL_S = 0.0004
IDLE_POLL_COUNT = round(IDLE_TIMEOUT_S / POLL_INTERVAL_S)
HEAD_BYTES = 1 << 16  # Covers the whole of OpenAirInterface's file.
TAIL_BYTES = 256


def read_pipe(descriptor: int, status: SourceStatus) -> Chunks:
    """Yield the bytes of an open file, up to its end."""
    while True:
        if not select.select([descriptor], [], [], status.get_timeout_s())[0]:
            yield []
        elif data := os.read(descriptor, READ_BYTES):
            yield [data]
        else:
            return


def wait_for_content(path: Path, status: SourceStatus) -> bytes:
    """Return the first bytes of ``path`` once it has any; empty bytes after a stop request."""
    while True:
        with suppress(FileNotFoundError), path.open("rb") as file:
            if head := file.read(len(flexric.SQLITE_MAGIC)):
                return head
        if status.is_stopping:
            return b""
        status.report_state("waiting for the file to be written")
        time.sleep(IDLE_TIMEOUT_S / 10)


class FileFollower:
    """Reads a file from its start, then what is appended, and from its start after a rewrite.

    A rewrite is a change in the first `HEAD_BYTES` or in the last `TAIL_BYTES` that were read.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset, self._head, self._tail = 0, b"", b""

    def read_chunks(self, status: SourceStatus) -> Chunks:
        """Yield the file's bytes. A later call continues where this one was closed."""
        while True:
            try:
                file = self._path.open("rb", buffering=0)
            except FileNotFoundError:
                yield []
                time.sleep(POLL_INTERVAL_S)
                continue
            with file:
                yield from self._read_until_replaced(file.fileno(), status)

    def _read_until_replaced(self, descriptor: int, status: SourceStatus) -> Chunks:
        inode, poll_count = os.fstat(descriptor).st_ino, 0
        while True:
            is_replaced = _get_inode(self._path) not in (inode, None)
            data = os.pread(descriptor, READ_BYTES, self._offset)
            # Checked after the read, which could otherwise see the end of a new version.
            if self._is_rewritten(descriptor):
                data = b""
                if (head := self._read_new_head(descriptor)) is not None:
                    yield None
                    data = remove_stale_text(head, self._head)
                    self._offset, self._head, self._tail = 0, b"", b""
                    self._advance(head)
            elif data:
                self._advance(data)
            if data:
                poll_count = 0
                yield [data]
                continue
            if is_replaced:
                return
            poll_count += 1
            if poll_count % IDLE_POLL_COUNT == 0 or status.is_stopping:
                yield []
            time.sleep(POLL_INTERVAL_S)

    def _is_rewritten(self, descriptor: int) -> bool:
        if os.pread(descriptor, len(self._head), 0) != self._head:
            return True
        return os.pread(descriptor, len(self._tail), self._offset - len(self._tail)) != self._tail

    def _advance(self, data: bytes) -> None:
        self._offset += len(data)
        self._head += data[: HEAD_BYTES - len(self._head)]
        self._tail = (self._tail + data)[-TAIL_BYTES:]

    def _read_new_head(self, descriptor: int) -> bytes | None:
        """Return the start of the new version, or None while it only repeats the previous one."""
        data = os.pread(descriptor, HEAD_BYTES, 0)
        for _ in range(IDLE_POLL_COUNT):  # The writer may need several calls to overwrite it.
            time.sleep(POLL_INTERVAL_S / 4)
            earlier, data = data, os.pread(descriptor, HEAD_BYTES, 0)
            if data == earlier:
                break
        is_repetition = len(data) < HEAD_BYTES and self._head.startswith(data)
        return None if is_repetition or not self._is_rewritten(descriptor) else data


def remove_stale_text(data: bytes, previous: bytes) -> bytes:
    """Return OpenAirInterface's statistics without a UE that only ``previous`` wrote.

    Versions that do not truncate the file leave the end of a longer, earlier text. It follows the
    blank line that ends the current UEs, which is the first line if there is none.
    """
    start = data.find(b"UE RNTI ", (b"\n" + data + b"\n\n").find(b"\n\n"))
    is_stale = start >= 0 and data[start:] == previous[start:] and b"=== Cell" not in data
    return data[:start] if is_stale else data


class DatabaseFollower:
    """Reads FlexRIC's table from its first row, and again whenever an xApp creates it anew."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last_row: tuple[int, dict[str, Any]] | None = None

    def read_reports(self, status: SourceStatus) -> Iterator[list[dict[str, Any]]]:
        """Yield batches of reports, and an empty one when idle. A later call continues."""
        while True:
            try:
                inode = _get_inode(self._path)
                with closing(flexric.connect_database(self._path)) as database:
                    while _get_inode(self._path) == inode:
                        if not (reports := self._read_new_rows(database, status)):
                            time.sleep(POLL_INTERVAL_S)
                        yield reports
            except sqlite3.Error as error:
                status.report_state(f"{error}; retrying")
                yield []
                time.sleep(IDLE_TIMEOUT_S)

    def _read_new_rows(
        self, database: sqlite3.Connection, status: SourceStatus
    ) -> list[dict[str, Any]]:
        """Read from the previous last row on: if that row has changed, the table is a new one."""
        rows = flexric.read_rows(database, self._last_row[0] - 1) if self._last_row else []
        if rows and rows[0] == self._last_row:
            rows = rows[1:]
        else:
            status.restart_count += self._last_row is not None
            self._last_row, rows = None, flexric.read_rows(database, 0)
        if rows:
            self._last_row = rows[-1][0], dict(rows[-1][1])
        return [report for _, report in rows]


def _get_inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
