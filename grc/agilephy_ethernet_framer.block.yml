# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_ethernet_framer
label: Ethernet Framer
category: '[Agile PHY]/Transceiver'

parameters:
- {id: bssid, label: BSSID, dtype: string, default: '02:a9:11:9f:00:00'}

inputs:
- {id: ethernet, domain: message}

outputs:
- {id: psdu, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.ethernet_framer(${bssid})

documentation: |-
  Converts each Ethernet frame to an 802.11 data frame with the same addresses and EtherType. The frames are not encrypted, acknowledged or retransmitted.

  BSSID: the network's address, which the peer's Ethernet Deframer must accept.

  ethernet: Ethernet frames of up to 2310 bytes without an FCS, as TUNTAP PDU gives them in TAP mode.
  psdu: PDUs for the transmitter, with their metadata unchanged.

file_format: 1
