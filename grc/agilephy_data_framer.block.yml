# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_data_framer
label: Data Framer
category: '[Agile PHY]/Transceiver'

inputs:
- {id: payload, domain: message}

outputs:
- {id: psdu, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.data_framer()

documentation: |-
  Wraps each payload in a numbered broadcast data frame, with LLC/SNAP and an FCS.

  payload: PDUs of up to 4059 bytes.
  psdu: PDUs for the 802.11 Transmitter, with their metadata unchanged.

file_format: 1
