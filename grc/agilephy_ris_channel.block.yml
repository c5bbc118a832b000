# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_ris_channel
label: RIS Channel
category: '[Agile PHY]/RIS'

parameters:
- {id: surface, label: Surface, dtype: raw, default: '"paper"'}
- {id: source, label: Transmitter, dtype: real_vector, default: '[0, 0]'}
- {id: receiver, label: Receiver, dtype: real_vector, default: '[20, 30]'}
- {id: peak_db, label: Peak gain (dB), dtype: real, default: '0'}
- {id: direct_db, label: Direct path (dB), dtype: real, default: '-40'}
- {id: delay_spread_ns, label: Delay spread (ns), dtype: real, default: '0'}
- id: rice_factor_db
  label: Rice factor (dB)
  dtype: real
  default: '-10'
  hide: ${ 'none' if delay_spread_ns else 'all' }
- {id: seed, label: Seed, dtype: int, default: '0', hide: "${ 'part' if delay_spread_ns else 'all' }"}

inputs:
- {label: in, dtype: complex}
- {id: pattern, domain: message, optional: true}

outputs:
- {label: out, dtype: complex}
- {id: shown, domain: message, optional: true}

asserts:
- ${ len(source) in (2, 3) and len(receiver) in (2, 3) }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.ris_channel(${surface}, ${source}, ${receiver}, ${peak_db}, ${direct_db}, ${delay_spread_ns}, ${rice_factor_db}, ${seed})
  callbacks:
  - set_receiver(${receiver})

documentation: |-
  Simulates the reflected path through a surface: one complex gain or, with a delay spread, a filter at 20 MS/s. It adds no noise.

  Surface: an RIS Surface variable, or a layout's name in quotes.
  Transmitter, Receiver: [theta, phi] in degrees or [x, y, z] in metres. The receiver can move.
  Peak gain (dB): the gain of the optimal pattern at the receiver's initial location.
  Direct path (dB): the gain of the path that bypasses the surface.
  Delay spread (ns): of the scattered paths from the surface to the receiver, up to 150. 0 leaves only the line of sight.
  Rice factor (dB): the power of the line of sight over that of the scattered paths.
  Seed: selects the scattered paths.

  in, out: samples.
  pattern: PDUs from the RIS Configurator. Until the first, every cell is in state 0.
  shown: each pattern after it is applied, with gain_db in its metadata. A Function Probe can also call gain_db().

file_format: 1
