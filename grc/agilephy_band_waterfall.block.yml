# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_band_waterfall
label: Band Waterfall
category: '[Agile PHY]/Link'
flags: [python, need_qt_gui]

parameters:
- {id: seconds, label: History (s), dtype: real, default: '10'}
- {id: min_db, label: Minimum (dBFS), dtype: real, default: '-56', hide: part}
- {id: max_db, label: Maximum (dBFS), dtype: real, default: '-14', hide: part}
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {id: spectrum, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: |-
    agilephy.band_waterfall(${seconds}, ${min_db}, ${max_db})
    <% win = 'self.%s.qwidget()' % id %>\
    ${gui_hint() % win}

documentation: |-
  A waterfall of all the channels of a simulation, side by side, against air time.

  History (s): the duration that the plot shows. The newest row is at the bottom.
  Minimum (dBFS), Maximum (dBFS): the ends of the colour scale.
  GUI Hint: the position in the window, as for the QT GUI blocks.

  spectrum: the Learning Transceiver's output of the same name.

file_format: 1
