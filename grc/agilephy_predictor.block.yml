# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_predictor
label: Haptic Predictor
category: '[Agile PHY]/Haptics'

parameters:
- {id: n_axes, label: Axes, dtype: int, default: '3'}
- {id: horizon, label: Horizon (samples), dtype: int, default: '1'}
- id: method
  label: Method
  dtype: string
  default: default
  options: [default, hold, linear, guarded, rls, mlp, rmlp]
- {id: settings, label: Settings, dtype: raw, default: '{}', hide: part}
- id: target
  label: Target
  dtype: string
  default: host
  options: [host, verilator, 'rfnoc:addr=192.168.10.2']

inputs:
- {domain: stream, dtype: float, vlen: '${n_axes}'}

outputs:
- {domain: stream, dtype: float, vlen: '${n_axes}'}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.predictor(${n_axes}, ${horizon}, ${method}, ${settings}, ${target})
  callbacks:
  - switch(${method}, ${horizon}, ${settings})

documentation: |-
  Predicts each axis of a steady stream from its past.

  Axes: the number of floats per sample.
  Horizon (samples): the prediction horizon. Changing it, the method or the settings resets the predictor.
  Method: default needs no tuning. hold repeats the last sample; linear is sliding regression; rls is
    adaptive least squares; mlp and rmlp are small networks that learn online.
  Settings: the method's parameters, as in {'window': 3} or {'scale': 30, 'number_format': '18.14'}.
  Target: host; or the FPGA core, simulated (verilator) or in a USRP (rfnoc). The core runs guarded
    (the default there), linear, mlp and rmlp, on up to six axes within +-512 times the scale.

  in: the samples. NaN marks a missing value.
  out: for each sample, the prediction of the one that is a horizon later.

file_format: 1
