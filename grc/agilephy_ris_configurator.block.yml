# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_ris_configurator
label: RIS Configurator
category: '[Agile PHY]/RIS'

parameters:
- {id: surface, label: Surface, dtype: raw, default: '"paper"'}
- id: method
  label: Method
  dtype: enum
  default: default
  options: [default, exact, greedy, cnn, sweep, search, wideband]
- id: target
  label: Target
  dtype: string
  default: host
  options: [host, verilator, 'rfnoc:addr=192.168.10.2']
- id: source
  label: Transmitter
  dtype: real_vector
  default: '[0, 0]'
  hide: ${ 'all' if method in ('search', 'wideband') else 'none' }
- id: receiver
  label: Receiver
  dtype: real_vector
  default: '[]'
  hide: ${ 'all' if method in ('search', 'wideband') else 'none' }
- id: model
  label: Model
  dtype: file_open
  default: ''
  hide: ${ 'part' if method == 'cnn' else 'all' }
- id: channel
  label: Channel file
  dtype: file_open
  default: ''
  hide: ${ 'none' if method == 'wideband' else 'all' }
- id: objective
  label: Objective
  dtype: enum
  default: sum_rate
  options: [sum_rate, min_rate]
  hide: ${ 'none' if method == 'wideband' else 'all' }
- id: noise_power
  label: Noise power
  dtype: real
  default: '0'
  hide: ${ 'none' if method == 'wideband' else 'all' }
- id: feedback
  label: Feedback
  dtype: enum
  default: power
  options: [power, csi]
  hide: ${ 'none' if method == 'search' else 'all' }
- id: budget
  label: Budget (readings)
  dtype: int
  default: '0'
  hide: ${ 'none' if method == 'search' else 'all' }
- id: follow
  label: Beam tracking
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  hide: ${ 'none' if method == 'search' else 'all' }
- id: skip
  label: Reports to skip
  dtype: int
  default: '1'
  hide: ${ 'part' if method == 'search' else 'all' }
- id: average
  label: Reports to average
  dtype: int
  default: '1'
  hide: ${ 'part' if method == 'search' else 'all' }
- {id: board, label: Board, dtype: raw, default: '""', hide: part}
- {id: seed, label: Seed, dtype: raw, default: None, hide: part}

inputs:
- {id: aim, domain: message, optional: true, hide: "${ method in ('search', 'wideband') }"}
- {id: power, domain: message, optional: true, hide: "${ method != 'search' }"}
- {id: channel, domain: message, optional: true, hide: "${ method != 'wideband' }"}

outputs:
- {id: pattern, domain: message, optional: true}

asserts:
- ${ len(source) in (2, 3) }
- ${ len(receiver) in (0, 2, 3) }
- ${ budget >= 0 and skip >= 0 and average >= 1 and noise_power >= 0 }

templates:
  imports: from gnuradio import agilephy
  make: |-
    agilephy.ris_configurator(${surface}, "${method}", ${target}, source=${source}, receiver=${receiver},
        model=${model if method == 'cnn' else '""'}, budget=${budget}, follow=${follow}, skip=${skip}, average=${average}, board=${board}, seed=${seed},
        feedback="${feedback}", channel=${channel if method == 'wideband' else '""'}, objective="${objective}", noise_power=${noise_power})
  callbacks:
  - set_receiver(${receiver})

documentation: |-
  Chooses the patterns of a reflecting surface, from the receiver's location, from channel matrices, or from received power or CSI. A location is [theta, phi] in degrees from the surface's normal and x axis, or [x, y, z] in metres.

  Surface: an RIS Surface variable, or a layout's name in quotes.
  Method: exact is the optimum; greedy and cnn are those of Martín-Martín et al.; sweep is the FPGA core's; search needs only readings; wideband maximises the rate of a given channel. default is exact on the host and sweep elsewhere.
  Target: host, verilator (the Verilog, simulated) or rfnoc: and a USRP's address. The last two run sweep and cnn.
  Transmitter: its location.
  Receiver: the location to steer to, at start and whenever this value changes. It may be empty.
  Model: the shipped paper or compact, or an ONNX file from `agilephy ris train`. Empty means paper.
  Channel file: a .npy, .npz or .mat file as for `agilephy ris solve --channel`, solved at start. It may be empty.
  Objective: the sum of the users' rates, or the lowest.
  Noise power: linear, on one subcarrier. 0 means the file's, or else 1.
  Feedback: csi also fits the CSI of the frames on the port power, which takes half the readings or fewer in multipath.
  Budget (readings): the maximum number of readings in one search. 0 means 4 for each cell and bit, and more if the result fails verification.
  Beam tracking: after a search, track a moving receiver, and restart the search if tracking fails.
  Reports to skip: discarded after each new pattern. They must cover the latency of the radio's buffers.
  Reports to average: the following reports, whose mean is one reading.
  Board: an OpenSourceRIS board's serial port in quotes, or an object with set_pattern and close. Board errors are logged, and the latest pattern is retried until it is acknowledged.
  Seed: makes greedy and search repeatable.

  aim: a location, as a vector, a tuple, or a dictionary with theta_deg and phi_deg or with x_m, y_m and z_m.
  power: a report. It is a linear power, a PDU or dictionary with power_dbfs or rssi_dbfs, or the 802.11a Receiver's counters, which give the energy even when no frame decodes. For csi, connect the Receiver's psdu, and preferably its counters too: the frames then add only their CSI.
  channel: a PDU of complex gains, users x subcarriers x cells, flattened. Optional metadata: users (1), direct (users x subcarriers) and noise_power.
  pattern: a PDU of one state index per cell, row by row from the top left; with a board, after its acknowledgement. Metadata: rows, columns, method, for wideband sum_rate and min_rate in bit/s/Hz, and in a search phase, readings and quality (unverified, good, weak, or no-information, which is also logged as an error). A search publishes a pattern for every report, so each can trigger a sounding frame.

file_format: 1
