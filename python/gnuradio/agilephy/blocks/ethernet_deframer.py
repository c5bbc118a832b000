# SPDX-License-Identifier: GPL-3.0-or-later
"""Converts 802.11 data frames to Ethernet frames."""

import pmt
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_pdu_bytes, make_pdu

from agilephy.wifi import mac
from agilephy.wifi.ethernet import EthernetDeframer, parse_address


class ethernet_deframer(Guarded, gr.basic_block):
    """PSDUs in on ``psdu``, and this station's own frames on ``sent``; out on ``ethernet``."""

    def __init__(self, bssid: str = mac.BSSID.hex(":")) -> None:
        super().__init__(name="agilephy_ethernet_deframer", in_sig=None, out_sig=None)
        self._deframer = EthernetDeframer(parse_address(bssid) if bssid.strip() else None)
        self._ethernet_port = self.register_output("ethernet")
        self.register_handler("psdu", self._handle_psdu)
        self.register_handler("sent", lambda pdu: self._deframer.record_sent(get_pdu_bytes(pdu)))

    def _handle_psdu(self, pdu: object) -> None:
        for frame in self._deframer.extract_frames(get_pdu_bytes(pdu)):
            self._ethernet_port.publish(make_pdu(frame, pmt.car(pdu)))
