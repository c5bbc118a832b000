# SPDX-License-Identifier: GPL-3.0-or-later
"""A waterfall of all the channels of a simulated band."""

from collections import deque
from functools import partial
from typing import Any

import numpy as np
from gnuradio import gr

from agilephy.link.counters import REPORT_INTERVAL_S
from agilephy.util.validation import check_range

from ..guard import Guarded
from ..pdus import describe_value, get_fields, get_number, get_vector


class band_waterfall(Guarded, gr.basic_block):
    """A transceiver's ``spectrum`` in; a plot of the last ``seconds`` in `qwidget`.

    Attributes:
        image: The pyqtgraph item, with one row for each spectrum, the oldest first.
    """

    def __init__(self, seconds: float = 10, min_db: float = -56, max_db: float = -14) -> None:
        from ._display import PlotDisplay  # Qt is slow to import.

        super().__init__(name="agilephy_band_waterfall", in_sig=None, out_sig=None)
        check_range("seconds", seconds, 0.1, 600)
        if not min_db < max_db:
            raise ValueError(f"min_db must be below max_db, got {min_db} and {max_db}")
        self._seconds = seconds
        self._rows: deque[list[float]] = deque(maxlen=round(seconds / REPORT_INTERVAL_S))
        self._display = PlotDisplay("Band (dBFS per 20 MHz)", "Channel", "Air time (s)")
        self.image = self._display.add_image("viridis")
        self._display.add_color_bar(self.image, (min_db, max_db))
        self._display.plot.setYRange(0, seconds, padding=0)
        self._display.plot.getAxis("bottom").setTicks([[]])
        self.register_handler("spectrum", self._handle_spectrum)

    def qwidget(self) -> Any:
        """Return the QWidget."""
        return self._display.widget

    def _handle_spectrum(self, pdu: Any) -> None:
        metadata, row = get_fields(pdu) or {}, get_vector(pdu)
        time_s, channels = get_number(metadata, "time_s"), metadata.get("channels")
        if not (isinstance(row, list) and isinstance(channels, list)):
            raise ValueError(f"expected a PDU of floats with channels, got {describe_value(pdu)}")
        if self._rows and len(row) != len(self._rows[0]):
            raise ValueError(f"a spectrum has {len(row)} bins, but others {len(self._rows[0])}")
        self._rows.append(row)
        self._display.request_draw(partial(self._draw, list(self._rows), channels, time_s))

    def _draw(self, rows: list[list[float]], channels: list[int], time_s: float) -> None:
        duration_s, plot = len(rows) * REPORT_INTERVAL_S, self._display.plot
        self.image.setImage(np.array(rows, np.float32), autoLevels=False)
        self.image.setRect(-0.5, time_s - duration_s, len(channels), duration_s)
        plot.getAxis("bottom").setTicks([list(enumerate(map(str, channels)))])
        start_s = max(time_s - self._seconds, 0)
        plot.setRange(
            xRange=(-0.5, len(channels) - 0.5), yRange=(start_s, start_s + self._seconds), padding=0
        )
