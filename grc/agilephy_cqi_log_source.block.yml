# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_cqi_log_source
label: RAN Log Source
category: '[Agile PHY]/CQI'
flags: [python, throttle]

parameters:
- id: path
  label: Log File
  dtype: file_open
  default: ''
- id: speed
  label: Speed
  dtype: real
  default: '1'
- id: repeat
  label: Repeat
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']

outputs:
- domain: message
  id: reports

asserts:
- ${ speed > 0 }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.cqi_log_source(${path}, ${speed}, ${repeat})
  callbacks:
  - set_speed(${speed})

documentation: |-
  Replays a RAN log in time order, for the CQI Classifier Sink.

  Log File: any file that `agilephy cqi` reads. If empty, the shipped log of this module's simulated link.
  Speed: multiple of real time, limited to 5,000 reports/s. Gaps in the log are shortened to 2 s; a log without a clock is replayed at 20 reports/s.
  Repeat: loop the log. Otherwise the block finishes at the end of the log.

  reports: for each row, a dictionary of its measurements, with ue and, where the log has them, time_s and cqi.

file_format: 1
