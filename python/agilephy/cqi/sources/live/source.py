# SPDX-License-Identifier: GPL-3.0-or-later
"""A live source of flat reports, which it can also append to a log."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO

import orjson

from agilephy.cqi.sources.live import files
from agilephy.cqi.sources.live.decoder import Reports, StreamDecoder
from agilephy.cqi.sources.live.status import Chunks, SourceStatus
from agilephy.cqi.sources.stacks.flexric import SQLITE_MAGIC

STDIN_NAME = "-"


class LiveSource:
    """Reports as they arrive, in the form that `Classifier.push` takes. Iterate in one thread.

    Args:
        address: ``udp://HOST:PORT`` to listen on, ``ws://HOST:PORT`` to subscribe to, ``-`` for
            stdin, or the path of a file to follow.
        save_path: A log to which each report is appended, as a line of JSON, before it is returned.
        warn: Receives each message about the connection and about skipped records.

    Attributes:
        status: The counters; ``status.request_stop()`` ends the iteration.
    """

    def __init__(
        self,
        address: Path | str,
        save_path: Path | str | None = None,
        warn: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.address, self.status = str(address), SourceStatus(warn)
        self._decoder = StreamDecoder(self.status, has_messages="://" in self.address)
        self._database: files.DatabaseFollower | None = None
        self._undetected_path: Path | None = None
        if save_path and os.path.realpath(save_path) == os.path.realpath(address):
            raise ValueError(f"{save_path} is also the source, and cannot be its log")
        with ExitStack() as stack:
            self._read_chunks = self._open_transport(stack)
            self._log = stack.enter_context(_open_log(Path(save_path))) if save_path else None
            self._resources = stack.pop_all()

    def __iter__(self) -> Iterator[dict[str, object]]:
        for reports in self.read_batches():
            yield from reports

    def close(self) -> None:
        """Release the socket and the log."""
        self._resources.close()

    def read_batches(self) -> Iterator[Reports]:
        """Yield the reports that arrive together, until the input ends or a stop is requested.

        After a stop request, the input that is already queued is still returned.
        """
        for reports in self._decode_input():
            if self._log and reports:
                reports = self._save_reports(reports, self._log)
            if reports:
                self.status.report_count += len(reports)
                yield reports

    def _open_transport(self, stack: ExitStack) -> Callable[[SourceStatus], Chunks]:
        if "://" in self.address:
            from agilephy.cqi.sources.live import network

            scheme, host, port = network.parse_address(self.address)
            if scheme == "ws":
                return partial(network.read_websocket, host, port)
            receiver = stack.enter_context(network.bind_udp_socket(host, port))
            return partial(network.read_datagrams, receiver)
        if self.address == STDIN_NAME:
            return partial(files.read_pipe, sys.stdin.fileno())
        path = Path(self.address)
        if path.is_dir() or path.suffix.lower() == ".gz":
            raise ValueError(f"cannot follow {path}: it is a directory or a gzip file")
        if path.exists() and not path.is_file():
            return partial(files.read_pipe, stack.enter_context(path.open("rb")).fileno())
        self._undetected_path = path
        return files.FileFollower(path).read_chunks

    def _decode_input(self) -> Iterator[Reports]:
        status, decoder = self.status, self._decoder
        if path := self._undetected_path:
            if not (head := files.wait_for_content(path, status)):
                return
            self._undetected_path = None
            self._database = files.DatabaseFollower(path) if head == SQLITE_MAGIC else None
        if self._database:
            for reports in self._database.read_reports(status):
                yield reports
                if status.is_stopping and (not reports or status.is_drain_expired):
                    return
        for chunks in self._read_chunks(status):
            if chunks is None:
                status.restart_count += 1
                yield decoder.end_input(is_last_line_complete=False)
                continue
            yield [report for data in chunks or [b""] for report in decoder.decode_chunk(data)]
            if status.is_stopping and (not chunks or status.is_drain_expired):
                return
        yield decoder.end_input(is_last_line_complete=True)

    def _save_reports(self, reports: Reports, log: BinaryIO) -> Reports:
        """Append ``reports`` to ``log``, and return those that JSON can represent."""
        saved = []
        for report in reports:
            try:
                log.write(orjson.dumps(report, option=orjson.OPT_APPEND_NEWLINE))
                saved.append(report)
            except orjson.JSONEncodeError as error:
                self.status.skip_record(str(error))
        log.flush()
        return saved


def _open_log(path: Path) -> BinaryIO:
    """Open a log for appending. Raises ValueError if the file has any other content."""
    if path.suffix.lower() == ".gz":
        raise ValueError(f"cannot append to {path}: a live log is not compressed")
    if path.is_file() and (size := path.stat().st_size):
        with path.open("r+b") as file:
            start, end = (os.pread(file.fileno(), 2, offset) for offset in (0, max(size - 2, 0)))
        if (start, end) != (b'{"', b"}\n"):
            raise ValueError(f"cannot append to {path}: it is not a complete log of JSON lines")
    return path.open("ab")
