# SPDX-License-Identifier: GPL-3.0-or-later
"""Converts Ethernet frames to 802.11 data frames."""

import pmt
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_pdu_bytes, make_pdu

from agilephy.wifi import mac
from agilephy.wifi.ethernet import EthernetFramer, parse_address


class ethernet_framer(Guarded, gr.basic_block):
    """Ethernet frames in on ``ethernet``; data frames, FCS included, out on ``psdu``."""

    def __init__(self, bssid: str = mac.BSSID.hex(":")) -> None:
        super().__init__(name="agilephy_ethernet_framer", in_sig=None, out_sig=None)
        self._framer = EthernetFramer(parse_address(bssid))
        self._psdu_port = self.register_output("psdu")
        self.register_handler("ethernet", self._handle_frame)

    def _handle_frame(self, pdu: object) -> None:
        psdu = self._framer.build_psdu(get_pdu_bytes(pdu))
        self._psdu_port.publish(make_pdu(psdu, pmt.car(pdu)))
