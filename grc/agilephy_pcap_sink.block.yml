# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_pcap_sink
label: Pcap Sink
category: '[Agile PHY]/Transceiver'

parameters:
- {id: path, label: File, dtype: file_save, default: frames.pcap}
- {id: frequency_hz, label: Frequency (Hz), dtype: real, default: '0'}
- id: bandwidth_mhz
  label: Bandwidth (MHz)
  dtype: real
  default: '20'
  options: ['20', '40', '80', '10', '5']

inputs:
- {id: psdu, domain: message}

asserts:
- ${ frequency_hz == 0 or 30e6 <= frequency_hz <= 65535e6 }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.pcap_sink(${path}, ${frequency_hz}, ${bandwidth_mhz})
  callbacks:
  - set_frequency_hz(${frequency_hz})

documentation: |-
  Writes frames with radiotap headers, for Wireshark. Each frame is written immediately.

  File: a file, which is replaced when the flowgraph starts, or a named pipe that Wireshark reads.
  Frequency (Hz): the centre frequency, such as 5.18e9; 0 omits it.
  Bandwidth (MHz): marks half- and quarter-rate channels.

  psdu: PDUs from the receiver. Signal and noise are relative: 128 dB is full scale.

file_format: 1
