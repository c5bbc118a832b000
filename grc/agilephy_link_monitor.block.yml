# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_link_monitor
label: Link Monitor
category: '[Agile PHY]/Link'

parameters:
- {id: seconds, label: History (s), dtype: real, default: '10'}

inputs:
- {id: counters, domain: message}
- {id: classes, domain: message, optional: true}

outputs:
- {id: channel, domain: message, optional: true}
- {id: rate, domain: message, optional: true}
- {id: goodput, domain: message, optional: true}
- {id: quality, domain: message, optional: true}
- {id: lag, domain: message, optional: true}

asserts:
- ${ 0.1 <= seconds <= 600 }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.link_monitor(${seconds})

documentation: |-
  Converts a Learning Transceiver's counter reports to vectors for scrolling plots. Connect each output to a QT GUI Time Sink of type Float Message, with a sample rate of 20.

  History (s): the duration that the plots show. The newest value is on the right. Until then, they show the time that has run.

  counters: the transceiver's output of the same name.
  classes: the decisions of a CQI classifier.
  quality: the latest label on classes, from the first decision on.
  channel: the number of the channel in use.
  rate: the rate of the data frames in Mb/s, or 0 while the endpoints are not synchronized.
  goodput: the delivered payload in Mb/s, summed over both directions.
  lag: the seconds by which simulated air has fallen behind real time. The time axis of every output is air time.

file_format: 1
