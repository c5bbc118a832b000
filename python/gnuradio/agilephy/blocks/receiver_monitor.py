# SPDX-License-Identifier: GPL-3.0-or-later
"""Frame loss and diagnostics from a receiver's messages."""

from collections import deque

from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_fields, get_pdu_bytes, make_float_pdu

from agilephy.wifi import Counters
from agilephy.wifi.loss import LossMeter

HISTORY_LENGTH = 100


class receiver_monitor(Guarded, gr.basic_block):
    """A receiver's ``psdu`` and ``counters`` in; the loss history in percent out on ``loss``.

    Each hint from `Counters.hints` is logged when it becomes active.

    Attributes:
        hints: The active hints, keyed by cause.
    """

    def __init__(self) -> None:
        super().__init__(name="agilephy_receiver_monitor", in_sig=None, out_sig=None)
        self.hints: dict[str, str] = {}
        self._meter = LossMeter()
        self._loss_percent: deque[float] = deque(maxlen=HISTORY_LENGTH)
        self._loss_port = self.register_output("loss")
        self.register_handler("psdu", lambda pdu: self._meter.add_frame(get_pdu_bytes(pdu)))
        self.register_handler("counters", self._handle_counters)

    def _handle_counters(self, message: object) -> None:
        hints = Counters(**get_fields(message)).hints()
        for cause in hints.keys() - self.hints.keys():
            gr.logger(self.alias()).warn(hints[cause])
        self.hints = hints
        self._loss_percent.append(100 * self._meter.read_and_reset())
        self._loss_port.publish(make_float_pdu(self._loss_percent))
