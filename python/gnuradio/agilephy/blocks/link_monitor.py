# SPDX-License-Identifier: GPL-3.0-or-later
"""Converts a link's counter reports to vectors for scrolling plots."""

from collections import deque

from gnuradio import gr

from agilephy.link.counters import REPORT_INTERVAL_S
from agilephy.util.validation import check_range

from ..guard import Guarded
from ..pdus import get_fields, get_number, make_float_pdu

_COUNTER_KEYS = {"channel": "channel", "rate": "rate_mbps", "goodput": "goodput_mbps"}
_OUTPUT_PORTS = *_COUNTER_KEYS, "quality", "lag"


class link_monitor(Guarded, gr.basic_block):
    """Dictionaries in on ``counters``; the last ``seconds`` out as PDUs of 20 floats per second.

    The outputs ``channel``, ``rate`` and ``goodput`` suit a QT GUI Time Sink of type Float Message.
    So does ``quality``, the latest ``label`` received from a CQI classifier on ``classes``, and
    ``lag``, the seconds by which simulated air has fallen behind real time. A PDU holds
    only values that were reported, so it is shorter at first.
    """

    def __init__(self, seconds: float = 10) -> None:
        super().__init__(name="link_monitor", in_sig=None, out_sig=None)
        check_range("seconds", seconds, 0.1, 600)
        length = round(seconds / REPORT_INTERVAL_S)
        self._histories = {port: deque[float](maxlen=length) for port in _OUTPUT_PORTS}
        self._label: float | None = None
        self.register_handler("classes", self._handle_decision)
        self.register_handler("counters", self._handle_counters)
        for port in _OUTPUT_PORTS:
            self.register_output(port)

    def _handle_decision(self, decision: object) -> None:
        self._label = get_number(get_fields(decision), "label")

    def _handle_counters(self, counters: object) -> None:
        fields = get_fields(counters)
        latest = {port: get_number(fields, key) for port, key in _COUNTER_KEYS.items()}
        latest["lag"] = get_number(fields, "lag_s", 0)
        if self._label is not None:
            latest["quality"] = self._label
        for port, value in latest.items():
            history = self._histories[port]
            history.append(value)
            self.outputs[port].publish(make_float_pdu(history))
