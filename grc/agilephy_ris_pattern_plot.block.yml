# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_ris_pattern_plot
label: RIS Pattern Plot
category: '[Agile PHY]/RIS'
flags: [python, need_qt_gui]

parameters:
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {id: pattern, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: |-
    agilephy.ris_pattern_plot()
    <% win = 'self.%s.qwidget()' % id %>\
    ${gui_hint() % win}

documentation: |-
  Shows the state of each cell as seen from the front, and the phase of a search. State 0 is the darkest.

  GUI Hint: the position in the window, as for the QT GUI blocks.

  pattern: the RIS Configurator's output of the same name.

file_format: 1
