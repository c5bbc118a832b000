# SPDX-License-Identifier: GPL-3.0-or-later
"""A scrolling plot of slow streams."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gnuradio import gr

from agilephy.util.validation import check_range

from ..guard import Guarded

MAX_POINTS = 100_000  # Of one curve. Each refresh draws all of them.
MAX_SKIP_S = 3600


class stream_plot(Guarded, gr.sync_block):
    """One float stream in for each of ``labels``; a plot of the last ``seconds`` in `qwidget`.

    Unlike a QT GUI Time Sink, it draws each sample as it arrives, and nothing before the first.

    Args:
        skip_s: The duration at the start that is not drawn, so that a transient does not set the
            scale.

    Attributes:
        curves: The pyqtgraph item of each input.
    """

    def __init__(
        self,
        labels: Sequence[str],
        rate_hz: float = 1000,
        seconds: float = 2,
        y_label: str = "",
        skip_s: float = 0,
    ) -> None:
        from ._display import COLORS, GRID_ALPHA, PlotDisplay  # Qt is slow to import.

        check_range("the number of labels", len(labels), 1, len(COLORS))
        check_range("rate_hz", rate_hz, 1e-3, 1e6)
        check_range("seconds * rate_hz", seconds * rate_hz, 2, MAX_POINTS)
        check_range("skip_s", skip_s, 0, MAX_SKIP_S)
        super().__init__(
            name="agilephy_stream_plot", in_sig=[np.float32] * len(labels), out_sig=None
        )
        self._rate_hz, self._length = rate_hz, round(seconds * rate_hz)
        self._skip_count = round(skip_s * rate_hz)
        self._history, self._sample_count = np.empty((len(labels), 0), np.float32), 0
        self._display = PlotDisplay("", "Time since the first sample (s)", y_label)
        plot = self._display.plot
        plot.addLegend(brush="w", colCount=len(labels))
        plot.showGrid(True, True, GRID_ALPHA)
        plot.getAxis("left").enableAutoSIPrefix(False)
        self.curves = [
            plot.plot(name=label, pen=color, connect="finite")
            for label, color in zip(labels, COLORS, strict=False)
        ]

    def qwidget(self) -> Any:
        """Return the QWidget."""
        return self._display.widget

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        self._sample_count += len(input_items[0])
        if (length := min(self._sample_count - self._skip_count, self._length)) > 0:
            self._history = np.hstack([self._history, input_items])[:, -length:]
            self._display.request_draw(partial(self._draw, self._history, self._sample_count))
        return len(input_items[0])

    def _draw(self, history: np.ndarray, sample_count: int) -> None:
        first_sample = sample_count - history.shape[1]
        times_s = np.arange(first_sample, sample_count) / self._rate_hz
        for curve, values in zip(self.curves, history, strict=True):
            curve.setData(times_s, values)
        self._display.plot.setXRange(times_s[0], times_s[0] + self._length / self._rate_hz, 0)
