# SPDX-License-Identifier: GPL-3.0-or-later
"""The thread in which a block reads a live source of RAN reports."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from gnuradio import gr
from gnuradio.agilephy.backends.worker import WorkerThread
from gnuradio.agilephy.blocks._backpressure import Backpressure
from gnuradio.agilephy.guard import Guarded

from agilephy.cqi.sources.live.source import LiveSource

MAX_BATCH_REPORTS = 32  # Bounds the delay of the first of them to about 0.5 ms.

ResultT = TypeVar("ResultT")


class LiveReader:
    """Reads a `LiveSource` for a `Guarded` block, and finishes the block when the source ends.

    Attributes:
        status: The source's counters.
    """

    def __init__(self, alias: str, address: str, save_path: Path | str) -> None:
        logger = gr.logger(alias)
        self._source = LiveSource(
            address, save_path, lambda text: logger.warn(f"{address}: {text}")
        )
        self.status = self._source.status
        self._worker: WorkerThread | None = None

    def start(
        self,
        block: Guarded,
        process_report: Callable[[dict[str, Any]], ResultT],
        publish_result: Callable[[ResultT], None],
    ) -> None:
        """Process and publish each report. An exception drops only that report.

        Reports that arrive together are published together, which wakes a subscriber only once.
        """

        def read_reports(stop_event: threading.Event) -> None:
            backpressure = Backpressure(block, lambda: self.status.is_stopping)

            def publish_and_count(result: ResultT) -> None:
                publish_result(result)
                backpressure.count_message()

            try:
                for batch in self._read_batches():
                    _map_valid(publish_and_count, _map_valid(process_report, batch, block), block)
            finally:
                backpressure.finish_block()

        self.status.clear_stop_request()
        self._worker = WorkerThread(read_reports, block.report_error)
        self._worker.start()

    def stop(self) -> None:
        """Handle the input that is already queued, and end the thread."""
        self.status.request_stop()
        if self._worker:
            self._worker.stop()
        self._worker = None

    def close(self) -> None:
        """Release the socket and the log."""
        self._source.close()

    def _read_batches(self) -> Iterator[list[dict[str, Any]]]:
        for reports in self._source.read_batches():
            for start in range(0, len(reports), MAX_BATCH_REPORTS):
                yield reports[start : start + MAX_BATCH_REPORTS]


def _map_valid(
    function: Callable[[Any], ResultT], items: list[Any], block: Guarded
) -> list[ResultT]:
    """Return the result for each item for which ``function`` does not raise."""
    results = []
    for item in items:
        try:
            results.append(function(item))
        except Exception as error:
            block.report_error(error)
    return results
