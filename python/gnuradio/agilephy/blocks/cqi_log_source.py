# SPDX-License-Identifier: GPL-3.0-or-later
"""The RAN Log Source block."""

import threading
from pathlib import Path

from gnuradio import gr
from gnuradio.agilephy.backends.worker import WorkerThread
from gnuradio.agilephy.blocks._backpressure import Backpressure
from gnuradio.agilephy.guard import Guarded

from agilephy.cqi.model import MODEL_DIRECTORY
from agilephy.cqi.sources.logs import read_log
from agilephy.cqi.sources.replay import FlatReport, LogReplayer


class cqi_log_source(Guarded, gr.basic_block):
    """Publishes one dictionary per log row on ``reports``, at ``speed`` times real time."""

    def __init__(self, path: Path | str = "", speed: float = 1.0, repeat: bool = False) -> None:
        super().__init__(name="agilephy_cqi_log_source", in_sig=None, out_sig=None)
        log = read_log(path or MODEL_DIRECTORY / "link-log.csv")
        for note in log.notes:
            gr.logger(self.alias()).warn(f"{log.name}: {note}")
        self._replayer = LogReplayer(log, speed, repeat)
        self._worker = WorkerThread(self._replay_log, self.report_error)
        self._reports_port = self.register_output("reports")

    def set_speed(self, speed: float) -> None:
        """Set the ratio of log time to wall-clock time."""
        self._replayer.set_speed(speed)

    def start(self) -> bool:
        self._worker.start()
        return True

    def stop(self) -> bool:
        self._worker.stop()
        return True

    def _replay_log(self, stop_event: threading.Event) -> None:
        backpressure = Backpressure(self, stop_event.is_set)

        def publish_report(report: FlatReport) -> None:
            self._reports_port.publish(report)
            backpressure.count_message()

        try:
            self._replayer.publish_reports(publish_report, stop_event)
        finally:
            backpressure.finish_block()
