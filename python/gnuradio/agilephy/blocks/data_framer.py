# SPDX-License-Identifier: GPL-3.0-or-later
"""Encapsulates payloads in 802.11 data frames."""

import itertools

import pmt
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_pdu_bytes, make_pdu

from agilephy.wifi import mac


class data_framer(Guarded, gr.basic_block):
    """PDUs in on ``payload``; numbered broadcast data frames, FCS included, out on ``psdu``."""

    def __init__(self) -> None:
        super().__init__(name="agilephy_data_framer", in_sig=None, out_sig=None)
        self._sequence = itertools.count()
        self._psdu_port = self.register_output("psdu")
        self.register_handler("payload", self._handle_payload)

    def _handle_payload(self, pdu: object) -> None:
        psdu = mac.data_frame(get_pdu_bytes(pdu), next(self._sequence))
        self._psdu_port.publish(make_pdu(psdu, pmt.car(pdu)))
