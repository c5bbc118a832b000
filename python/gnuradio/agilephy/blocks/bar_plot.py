# SPDX-License-Identifier: GPL-3.0-or-later
"""A bar chart of the latest PDU of floats."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gnuradio import gr

from ..guard import Guarded
from ..pdus import describe_value, get_vector


class bar_plot(Guarded, gr.basic_block):
    """PDUs with one float for each of ``labels`` in on ``values``; a bar chart in `qwidget`.

    Attributes:
        bars: The pyqtgraph item.
    """

    def __init__(
        self, labels: Sequence[object], x_label: str = "", y_label: str = "", y_max: float = 1
    ) -> None:
        from ._display import PlotDisplay  # Qt is slow to import.

        if not y_max > 0:
            raise ValueError(f"y_max must be above 0, got {y_max}")
        super().__init__(name="agilephy_bar_plot", in_sig=None, out_sig=None)
        self._bar_count = len(labels)
        self._display = PlotDisplay("", x_label, y_label)
        self.bars = self._display.add_bars(list(map(str, labels)))
        self._display.plot.setYRange(0, y_max, padding=0)
        self.register_handler("values", self._handle_values)

    def qwidget(self) -> Any:
        """Return the QWidget."""
        return self._display.widget

    def _handle_values(self, pdu: Any) -> None:
        values = get_vector(pdu)
        if not isinstance(values, list) or len(values) != self._bar_count:
            raise ValueError(
                f"expected a PDU of {self._bar_count} floats, got {describe_value(pdu)}"
            )
        self._display.request_draw(partial(self._draw, values))

    def _draw(self, values: list[float]) -> None:
        self.bars.setOpts(height=values)
        self.bars.show()
