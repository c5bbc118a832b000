# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_ris_surface
label: RIS Surface
category: '[Agile PHY]/RIS'
flags: [show_id, python]

parameters:
- id: layout
  label: Layout
  dtype: string
  default: paper
  options: [paper, opensourceris, 10x20]
- {id: frequency_hz, label: Frequency (Hz), dtype: real, default: '5.53e9'}
- {id: pitch_m, label: Pitch (m), dtype: real_vector, default: '[]', hide: part}
- {id: bits, label: Bits, dtype: int, default: '1', options: ['1', '2', '3', '4'], hide: part}
- {id: states_file, label: States file, dtype: file_open, default: '', hide: part}
- {id: dead, label: Dead cells, dtype: raw, default: '[]', hide: part}

value: ${ layout }

templates:
  imports: from agilephy import ris
  var_make: |-
    self.${id} = ${id} = ris.make_surface(${layout}, ${frequency_hz}, pitch_m=${pitch_m}, bits=${bits}, states_file=${states_file}, dead=${dead})

documentation: |-
  A variable that describes a reflecting surface, for the RIS Configurator and the RIS Channel.

  Layout: paper (15 x 15, 0.75 wavelengths apart), opensourceris (16 x 16, with its measured states), or ROWSxCOLUMNS.
  Frequency (Hz): the carrier frequency.
  Pitch (m): one pitch, or [horizontal, vertical]. Empty means the preset's, or half a wavelength.
  Bits: the phase resolution of ideal states.
  States file: a table with freq_ghz and, for each state, mag_NAME_db and phase_NAME_deg.
  Dead cells: [(row, column), ...], counted from 0 at the top left as seen from the front.

file_format: 1
