# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_playout
label: Haptic Playout
category: '[Agile PHY]/Haptics'

parameters:
- {id: n_axes, label: Axes, dtype: int, default: '3'}
- {id: rate_hz, label: Rate (Hz), dtype: real, default: '1000'}
- id: method
  label: Method
  dtype: string
  default: default
  options: [default, hold, linear, guarded, rls, mlp, rmlp]
- {id: settings, label: Settings, dtype: raw, default: '{}', hide: part}
- {id: reach_ms, label: Max Extrapolation (ms), dtype: real, default: '64'}
- {id: clock, label: Clock, dtype: enum, default: system, options: [system, messages], hide: part}
- {id: start_s, label: Start Time (s), dtype: raw, default: None, hide: part}
- id: target
  label: Target
  dtype: string
  default: host
  options: [host, verilator, 'rfnoc:addr=192.168.10.2']
- {id: min_delay_ms, label: Min One-Way Delay (ms), dtype: raw, default: None, hide: part}
- {id: synchronized, label: Clocks Synchronized, dtype: bool, default: 'False', hide: part}

inputs:
- {id: samples, domain: message}

outputs:
- {domain: stream, dtype: float, vlen: '${n_axes}'}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.playout(${n_axes}, ${rate_hz}, ${method}, ${settings}, ${reach_ms}, '${clock}', ${start_s}, ${target}, ${min_delay_ms}, ${synchronized})

documentation: |-
  Extrapolates late, reordered or lost samples to a fixed-rate stream at the current time.

  Axes: the number of floats per sample.
  Rate (Hz): the sample rate, at the sender and here.
  Method: default needs no tuning. hold repeats the last sample; linear is sliding regression; rls is
    adaptive least squares; mlp and rmlp are small networks that learn online.
  Settings: the method's parameters, as in {'window': 3} or {'scale': 30, 'number_format': '18.14'}.
  Target: host; or the FPGA core, simulated (verilator) or in a USRP (rfnoc). The core runs guarded
    (the default there), linear, mlp and rmlp, on up to six axes within +-512 times the scale.
  Max Extrapolation (ms): in a longer outage the output is held constant.
  Clock: system runs in real time, or with simulated air on its clock. messages takes each PDU's
    time_s as the current time, for recordings. The offset and drift of the sender's clock are estimated.
  Start Time (s): the time of the first output on that clock. None uses the clock's first reading.
  Min One-Way Delay (ms): the delay of the fastest samples, for PDUs that lack a Learning Transceiver's
    sent_s and arrived_s. None takes up to 12.5 ms of transit time as delay, and otherwise assumes 4 ms.
  Clocks Synchronized: the clocks agree (PTP or NTP), so all transit time is delay, however long.

  samples: PDUs from a Haptic Sample Packer.
  out: the values at the current time; zeros until a sample has arrived.

file_format: 1
