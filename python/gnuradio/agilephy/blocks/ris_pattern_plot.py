# SPDX-License-Identifier: GPL-3.0-or-later
"""A plot of a surface's pattern."""

from functools import partial
from typing import Any

import numpy as np
from gnuradio import gr

from ..guard import Guarded
from ..pdus import get_fields, get_integer, get_pdu_bytes


class ris_pattern_plot(Guarded, gr.basic_block):
    """An RIS Configurator's ``pattern`` in; its cells, seen from the front, in `qwidget`.

    Attributes:
        image: The pyqtgraph item, with the state index of each cell.
    """

    def __init__(self) -> None:
        from ._display import PlotDisplay  # Qt is slow to import.

        super().__init__(name="agilephy_ris_pattern_plot", in_sig=None, out_sig=None)
        self._display = PlotDisplay("RIS pattern", "Column", "Row")
        self._display.plot.setAspectLocked()
        self.image = self._display.add_image("cividis")
        self._max_state = 1
        self.register_handler("pattern", self._handle_pattern)

    def qwidget(self) -> Any:
        """Return the QWidget."""
        return self._display.widget

    def _handle_pattern(self, pdu: Any) -> None:
        fields, title = get_fields(pdu), "RIS pattern"
        shape = get_integer(fields, "rows"), get_integer(fields, "columns")
        cells = np.frombuffer(get_pdu_bytes(pdu), np.uint8).reshape(shape)
        if "phase" in fields:
            title += f": {fields['phase']}, reading {fields['readings']}"
        self._display.request_draw(partial(self._draw, cells, title))

    def _draw(self, cells: np.ndarray, title: str) -> None:
        self._max_state = max(self._max_state, int(cells.max()))
        self.image.setImage(cells, levels=(0, self._max_state))
        self._display.plot.setTitle(title)
