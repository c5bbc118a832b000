# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps GNU Radio's QT GUI sinks from drawing the zeros with which they fill their buffers."""

from typing import Any

from gnuradio import qtgui
from PyQt5 import QtCore, QtWidgets, sip

_UPDATE_EVENT_TYPE = 10005  # SpectrumUpdateEventType of gr-qtgui, which carries new data.


def hide_initial_zeros(flowgraph: object) -> None:
    """Hide the first curve of each float Time Sink and Constellation Sink until it has data.

    Call it in the GUI thread, before the start. It finds the sinks among the attributes of
    ``flowgraph``, where GRC stores them. A sink of a message type has only one curve.
    """
    for block in vars(flowgraph).values():
        if isinstance(block, qtgui.time_sink_f | qtgui.const_sink_c):
            _FirstUpdateFilter(block)


class _FirstUpdateFilter(QtCore.QObject):
    """Makes a sink's first curve transparent until its first update. The sink's widget owns it."""

    def __init__(self, sink: Any) -> None:
        widget: Any = sip.wrapinstance(sink.qwidget(), QtWidgets.QWidget)  # type: ignore[arg-type]
        super().__init__(widget)
        self._sink, self._alpha = sink, sink.line_alpha(0)
        sink.set_line_alpha(0, 0)
        widget.installEventFilter(self)

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() == _UPDATE_EVENT_TYPE:
            self._sink.set_line_alpha(0, self._alpha)
            widget.removeEventFilter(self)
        return False
