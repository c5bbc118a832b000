# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_bar_plot
label: Bar Plot
category: '[Agile PHY]/Channel Selection'
flags: [python, need_qt_gui]

parameters:
- {id: labels, label: Labels, dtype: raw, default: '[5180, 5200, 5220, 5240, 5260]'}
- {id: x_label, label: X label, dtype: string, default: Frequency (MHz)}
- {id: y_label, label: Y label, dtype: string, default: Mean reward}
- {id: y_max, label: Y maximum, dtype: real, default: '1'}
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {id: values, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: |-
    agilephy.bar_plot(${labels}, ${x_label}, ${y_label}, ${y_max})
    <% win = 'self.%s.qwidget()' % id %>\
    ${gui_hint() % win}

documentation: |-
  A bar chart of the latest PDU of floats, such as the Channel Selector's means.

  Labels: a list with the name of each bar.
  X label: what the bars stand for.
  Y label: the quantity and its unit.
  Y maximum: the top of the axis, which starts at 0.
  GUI Hint: the position in the window, as for the QT GUI blocks.

  values: a PDU with one float for each label.

file_format: 1
