# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_cqi_live_source
label: RAN Live Source
category: '[Agile PHY]'
flags: [python, throttle]

parameters:
- {id: address, label: Address, dtype: string, default: 'udp://127.0.0.1:55555'}
- {id: save_path, label: Save Log, dtype: file_save, default: '', hide: part}

outputs:
- {id: reports, domain: message}

asserts:
- ${ len(address) > 0 }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.cqi_live_source(${address}, ${save_path})

documentation: |-
  Receives a base station's metrics as they arrive, for the CQI Classifier Sink. It reconnects by itself, and skips and logs bad records.

  Address: udp://HOST:PORT listens for srsRAN Project's datagrams; ws://HOST:PORT subscribes to its WebSocket; - reads standard input, and finishes at its end. Any other text is a file to follow as it grows or is rewritten, such as OpenAirInterface's nrMAC_stats.log or a FlexRIC database.
  Save Log: a file to which each report is appended as a line of JSON, for `agilephy cqi train`.

  reports: for each UE report, a dictionary of its identifiers and numbers, with time_s if it has a time. A blank value is NaN. The block stops reading while a subscriber has 4,096 reports queued.

file_format: 1
