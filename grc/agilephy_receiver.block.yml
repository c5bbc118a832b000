# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_receiver
label: 802.11 Receiver
category: '[Agile PHY]/Transceiver'

parameters:
- id: bandwidth_mhz
  label: Bandwidth (MHz)
  dtype: real
  default: '20'
  options: ['20', '40', '80', '10', '5']
- {id: keep_bad_fcs, label: Keep bad FCS, dtype: bool, default: 'False', options: ['False', 'True']}
- {id: report_ms, label: Report interval (ms), dtype: real, default: '500'}
- {id: antennas, label: Antennas, dtype: int, default: '1', options: ['1', '2']}

inputs:
- {label: in, dtype: complex, multiplicity: '${ antennas }'}

outputs:
- {id: psdu, domain: message, optional: true}
- {id: symbols, domain: message, optional: true}
- {id: counters, domain: message, optional: true}
- {id: undecoded, domain: message, optional: true}

asserts:
- ${ bandwidth_mhz in (20, 40, 80, 10, 5) }
- ${ 1 <= antennas <= 4 }
- ${ report_ms >= 1 }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.receiver(${bandwidth_mhz}, ${keep_bad_fcs}, ${report_ms}, ${antennas})

documentation: |-
  Decodes 802.11a, g, p, n, ac and single-user ax frames. It needs no gain control, DC blocker or threshold.

  Bandwidth (MHz): the channel's width, which must also be the sample rate. At 40 and 80, narrower frames on any 20 MHz subchannel decode too.
  Keep bad FCS: also output frames whose FCS fails, with fcs_ok false.
  Report interval (ms): the time between counters messages, measured in input samples.
  Antennas: the number of input ports. They must share one clock and one oscillator. Two spatial streams need two antennas.

  in: samples at any level. An rx_time tag on the first port sets the time, and a jump in it counts as an overrun.
  psdu: one PDU per MPDU, FCS included. Metadata: fcs_ok, rate_mbps, start_sample, snr_db, cfo_hz, power_dbfs, csi (52 gains), format, bandwidth_mhz, offset_hz, and the time of its first sample as time_s and as an rx_time tuple. HT, VHT and HE frames add mcs, coding, guard_interval_ns, spatial_streams, data_csi (antennas x streams x subcarriers, flattened) and the other fields of agilephy.wifi.Frame.
  symbols: each PPDU's equalised data points, for a constellation sink. They are computed only when this port is connected.
  undecoded: an empty PDU for each PPDU that cannot be decoded, with undecoded_reason, its time, header fields and CSI as metadata.
  counters: a dictionary of totals for each stage, and of levels. The Receiver Monitor derives diagnostics from it.

file_format: 1
