# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_sample_packer
label: Haptic Sample Packer
category: '[Agile PHY]/Haptics'

parameters:
- {id: n_axes, label: Axes, dtype: int, default: '3'}
- {id: rate_hz, label: Rate (Hz), dtype: real, default: '1000'}
- {id: start_s, label: Start Time (s), dtype: raw, default: None, hide: part}

inputs:
- {domain: stream, dtype: float, vlen: '${n_axes}'}

outputs:
- {id: samples, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.sample_packer(${n_axes}, ${rate_hz}, ${start_s})

documentation: |-
  Timestamps each sample, for the link's realtime port and a Haptic Playout.

  Axes: the number of floats per sample.
  Rate (Hz): the sample rate.
  Start Time (s): the first sample's time, from which the others are counted. None follows the
    system's clock.

  in: the samples.
  samples: a PDU for each: its time as a float64, then one float32 per axis, little-endian.

file_format: 1
