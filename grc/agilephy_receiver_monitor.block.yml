# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_receiver_monitor
label: Receiver Monitor
category: '[Agile PHY]/Transceiver'

inputs:
- {id: psdu, domain: message, optional: true}
- {id: counters, domain: message}

outputs:
- {id: loss, domain: message, optional: true}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.receiver_monitor()

documentation: |-
  Logs the likely cause when a receiver decodes no frames, and measures frame loss.

  psdu: the receiver's frames. Loss is measured from gaps in the Data Framer's sequence numbers.
  counters: the receiver's counters. Each message ends one measurement interval; an interval without frames has 100% loss.
  loss: a PDU of the loss in the last 100 intervals, in percent, for a time sink of type Float Message.

file_format: 1
