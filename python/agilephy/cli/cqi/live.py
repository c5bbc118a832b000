# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy cqi classify`` on a live source."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import FrameType

from agilephy.cli.output import print_json
from agilephy.cqi.live import LiveClassifier
from agilephy.cqi.model import NO_CLASS
from agilephy.cqi.sources.live.source import STDIN_NAME, LiveSource
from agilephy.util.csv_writer import open_csv_log
from agilephy.util.signals import TERMINATION_SIGNALS


@contextmanager
def _defer_interrupt(request_stop: Callable[[], None]) -> Iterator[None]:
    """Turn a signal into ``request_stop``, and handle it on exit. A second Ctrl-C acts at once."""
    received: list[int] = []

    def record_signal(number: int, frame: FrameType | None) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        request_stop()

    numbers = [n for n in (signal.SIGINT, *TERMINATION_SIGNALS) if callable(signal.getsignal(n))]
    handlers = {number: signal.signal(number, record_signal) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])


def classify_live(
    address: str, model: str, target: str, output: Path | None, save: Path | None, json: bool
) -> None:
    """Classify the reports of ``address`` until it ends or a signal arrives."""
    name = "stdin" if address == STDIN_NAME else address

    def warn(message: str) -> None:
        print(f"{name}: {message}", file=sys.stderr)

    with ExitStack() as stack:
        live = LiveClassifier(model, target, warn)
        stack.callback(live.classifier.close)
        source = stack.enter_context(closing(LiveSource(address, save, warn)))
        writer = output and stack.enter_context(open_csv_log(output))
        stack.enter_context(_defer_interrupt(source.status.request_stop))
        for reports in source.read_batches():
            for row in filter(None, map(live.classify_report, reports)):
                if json:
                    print_json(row)
                elif row["changed"]:
                    ue = row["ue"] if row["ue"].isprintable() else repr(row["ue"])
                    print(f"report {row['report']}: UE {ue} is {row['class']}")
                if writer:
                    writer.write_record(row | {"label": None} if row["label"] == NO_CLASS else row)
            sys.stdout.flush()
        status = source.status
        warn(
            f"{status.report_count} reports, {live.unclassified_count} unclassified; "
            f"{status.skipped_count} records skipped, {status.dropped_count} datagrams dropped, "
            f"{status.restart_count} restarts"
        )
        if not status.is_stopping and not status.report_count:
            raise ValueError(f"{name} contains no complete UE report")
        if not (status.is_stopping or save) and live.unclassified_count == live.row_count:
            raise ValueError(f"no report was classified: {live.last_error or 'too few reports'}")
