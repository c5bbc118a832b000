# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_stream_plot
label: Stream Plot
category: '[Agile PHY]/Haptics'
flags: [python, need_qt_gui]

parameters:
- {id: labels, label: Labels, dtype: raw, default: "['x']"}
- {id: rate_hz, label: Rate (Hz), dtype: real, default: '1000'}
- {id: seconds, label: History (s), dtype: real, default: '2'}
- {id: y_label, label: Y label, dtype: string, default: ''}
- {id: skip_s, label: Skip (s), dtype: real, default: '0', hide: part}
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {label: in, domain: stream, dtype: float, multiplicity: '${ len(labels) }'}

templates:
  imports: from gnuradio import agilephy
  make: |-
    agilephy.stream_plot(${labels}, ${rate_hz}, ${seconds}, ${y_label}, ${skip_s})
    <% win = 'self.%s.qwidget()' % id %>\
    ${gui_hint() % win}

documentation: |-
  A scrolling plot of slow streams, such as haptic samples. Unlike a QT GUI Time Sink, it draws each sample as it arrives, and nothing before the first.

  Labels: a list with the name of each input, 1 to 6.
  Rate (Hz): the sample rate.
  History (s): the duration that the plot shows, up to 100,000 samples.
  Y label: the quantity and its unit.
  Skip (s): the duration at the start that is not drawn, so that a transient does not set the scale.
  GUI Hint: the position in the window, as for the QT GUI blocks.

  in: one stream for each label.

file_format: 1
