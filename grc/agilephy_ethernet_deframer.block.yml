# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_ethernet_deframer
label: Ethernet Deframer
category: '[Agile PHY]/Transceiver'

parameters:
- {id: bssid, label: BSSID, dtype: string, default: '02:a9:11:9f:00:00'}

inputs:
- {id: psdu, domain: message}
- {id: sent, domain: message, optional: true}

outputs:
- {id: ethernet, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.ethernet_deframer(${bssid})

documentation: |-
  Converts 802.11 data frames, with or without QoS or an A-MSDU, to Ethernet frames. Other frames, encrypted frames, fragments, duplicates and frames with a bad FCS are dropped.

  BSSID: only this network's frames pass. Leave it empty to accept every network.

  psdu: PDUs from the receiver.
  sent: the input of this station's Ethernet Framer. Frames from its source addresses are then dropped as the radio's own echo.
  ethernet: Ethernet frames for TUNTAP PDU in TAP mode, with the receiver's metadata.

file_format: 1
