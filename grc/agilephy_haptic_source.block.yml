# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_haptic_source
label: Haptic Source
category: '[Agile PHY]/Haptics'

parameters:
- {id: path, label: File, dtype: file_open, default: ''}
- {id: columns, label: Columns, dtype: raw, default: '[]'}
- {id: n_axes, label: Axes, dtype: int, default: '3'}
- {id: rate_hz, label: Rate (Hz), dtype: real, default: '1000'}
- {id: repeat, label: Repeat, dtype: bool, default: 'True'}
- {id: start_s, label: Start Time (s), dtype: raw, default: None, hide: part}

outputs:
- {domain: stream, dtype: float, vlen: '${n_axes}'}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.haptic_source(${path}, ${columns}, ${n_axes}, ${rate_hz}, ${repeat}, ${start_s})

documentation: |-
  Plays a haptic trace in real time.

  File: a table with one row per sample. Empty gives the tip of a generated three-joint arm, in metres.
  Columns: names or patterns, as in ['MP_*']. [] takes all numeric columns except time.
  Axes: the number of selected columns.
  Rate (Hz): the sample rate.
  Repeat: plays the trace forwards and backwards indefinitely.
  Start Time (s): when the first sample is due, as time.time() gives it. None starts immediately.

  out: the samples.

file_format: 1
