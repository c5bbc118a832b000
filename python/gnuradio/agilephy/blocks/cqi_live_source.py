# SPDX-License-Identifier: GPL-3.0-or-later
"""The RAN Live Source block."""

from pathlib import Path

from gnuradio import gr
from gnuradio.agilephy.blocks._live_reader import LiveReader
from gnuradio.agilephy.guard import Guarded

from agilephy.cqi.sources.reports import convert_to_numbers


class cqi_live_source(Guarded, gr.basic_block):
    """Publishes one dictionary on ``reports`` for each UE report of a `LiveSource`.

    Attributes:
        reader: Its ``status`` has the source's counters.
    """

    def __init__(self, address: str = "udp://127.0.0.1:55555", save_path: Path | str = "") -> None:
        super().__init__(name="agilephy_cqi_live_source", in_sig=None, out_sig=None)
        self.reader = LiveReader(self.alias(), address, save_path)
        self._reports_port = self.register_output("reports")

    def start(self) -> bool:
        self.reader.start(self, convert_to_numbers, self._reports_port.publish)
        return True

    def stop(self) -> bool:
        self.reader.stop()
        return True

    def close(self) -> None:
        """Release the socket and the log. Call it after the flowgraph has stopped."""
        self.reader.close()
