# SPDX-License-Identifier: GPL-3.0-or-later
"""The plot widget of the display blocks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PyQt5 import QtCore, QtWidgets  # Before pyqtgraph, which then uses the same binding.

# isort: split
import pyqtgraph

REFRESH_INTERVAL_MS = 100
GRID_ALPHA = 0.2
COLORS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b")


class PlotDisplay:
    """A plot that is empty until it has data, and that only the GUI thread draws."""

    def __init__(self, title: str, x_label: str, y_label: str) -> None:
        if QtWidgets.QApplication.instance() is None:
            raise ValueError("a display block needs a QApplication: set Generate Options to QT GUI")
        pyqtgraph.setConfigOptions(foreground="k", background="w", imageAxisOrder="row-major")
        self.widget = pyqtgraph.PlotWidget(title=title or None)
        self.widget.setMinimumSize(240, 180)
        self.plot = self.widget.getPlotItem()
        self.plot.setLabels(bottom=x_label, left=y_label)
        self._pending_draws: list[Callable[[], None]] = []
        self._timer = QtCore.QTimer(self.widget)
        self._timer.timeout.connect(self.draw_pending)
        self._timer.start(REFRESH_INTERVAL_MS)

    def request_draw(self, draw: Callable[[], None]) -> None:
        """Call ``draw`` at the next refresh, instead of any earlier request. Thread-safe."""
        self._pending_draws[:] = [draw]

    def draw_pending(self) -> None:
        """Run the latest request. Call it in the GUI thread."""
        if self._pending_draws:
            self._pending_draws.pop()()

    def add_image(self, colormap: str) -> Any:
        """Add an empty image, whose first row is at the top."""
        image = pyqtgraph.ImageItem()
        image.setColorMap(pyqtgraph.colormap.get(colormap))
        self.plot.addItem(image)
        self.plot.invertY()
        return image

    def add_bars(self, labels: list[str]) -> Any:
        """Add a hidden bar above each of ``labels``."""
        bars = pyqtgraph.BarGraphItem(
            x=np.arange(len(labels)), height=0, width=0.6, brush=COLORS[0]
        )
        bars.hide()
        self.plot.addItem(bars)
        self.plot.getAxis("bottom").setTicks([list(enumerate(labels))])
        self.plot.setXRange(-0.5, len(labels) - 0.5, padding=0)
        self.plot.showGrid(y=True, alpha=GRID_ALPHA)
        return bars

    def add_color_bar(self, image: Any, levels: tuple[float, float]) -> None:
        """Add the scale of ``image``."""
        bar = pyqtgraph.ColorBarItem(
            levels, width=12, colorMap=image.getColorMap(), interactive=False
        )
        bar.setImageItem(image, insert_in=self.plot)
