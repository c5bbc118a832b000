# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_transmitter
label: 802.11 Transmitter
category: '[Agile PHY]/Transceiver'

parameters:
- id: format
  label: Format
  dtype: enum
  default: non-ht
  options: [non-ht, ht, vht]
  option_labels: [Non-HT (802.11a/g/p), HT (802.11n), VHT (802.11ac)]
- id: rate_mbps
  label: Rate (Mb/s)
  dtype: real
  default: '6'
  hide: ${ 'none' if format == 'non-ht' else 'all' }
- id: mcs
  label: MCS
  dtype: int
  default: '0'
  hide: ${ 'all' if format == 'non-ht' else 'none' }
- id: coding
  label: Coding
  dtype: enum
  default: ldpc
  options: [ldpc, bcc]
  option_labels: [LDPC, BCC]
  hide: ${ 'all' if format == 'non-ht' else 'none' }
- id: guard_interval_ns
  label: Guard interval (ns)
  dtype: int
  default: '800'
  options: ['800', '400']
  hide: ${ 'all' if format == 'non-ht' else 'none' }
- id: spatial_streams
  label: Spatial streams
  dtype: int
  default: '1'
  options: ['1', '2']
  hide: ${ 'all' if format == 'non-ht' and spatial_streams == 1 else 'none' }
- id: bandwidth_mhz
  label: Bandwidth (MHz)
  dtype: real
  default: '20'
  options: ['20', '40', '80', '10', '5']
- {id: gain, label: Gain, dtype: real, default: '1'}
- {id: pad_before_us, label: Pad before (us), dtype: real, default: '10'}
- {id: pad_after_us, label: Pad after (us), dtype: real, default: '10'}
- {id: queue_mb, label: Queue limit (MB), dtype: real, default: '256', hide: part}

inputs:
- {id: psdu, domain: message}

outputs:
- {label: out, dtype: complex, multiplicity: '${ spatial_streams }'}

asserts:
- "${ bandwidth_mhz in ((20, 10, 5) if format == 'non-ht' else (20, 40) if format == 'ht' else (20, 40, 80)) }"
- ${ format != 'non-ht' or spatial_streams == 1 }
- ${ format != 'ht' or mcs // 8 + 1 == spatial_streams }
- ${ format != 'vht' or 0 <= mcs <= (8 if bandwidth_mhz == 20 else 9) }
- ${ format != 'non-ht' or rate_mbps * 20 / bandwidth_mhz in (6, 9, 12, 18, 24, 36, 48, 54) }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.transmitter(${rate_mbps}, ${bandwidth_mhz}, ${gain}, ${pad_before_us}, ${pad_after_us}, ${queue_mb}, '${format}', ${mcs}, '${coding}', ${guard_interval_ns}, ${spatial_streams})
  callbacks:
  - set_rate_mbps(${rate_mbps})
  - set_mcs(${mcs})
  - set_gain(${gain})

documentation: |-
  Generates one burst of samples from each PDU. The sample rate is the bandwidth.

  Format: non-HT takes a rate; HT and VHT take the next four parameters.
  MCS: 0 to 15 for HT, where 8 to 15 need two streams. 0 to 9 for VHT, but 0 to 8 in 20 MHz.
  Coding, Guard interval (ns): of the DATA field.
  Spatial streams: each has an output, for one transmit chain.
  Rate (Mb/s): 6, 9, 12, 18, 24, 36, 48 or 54 in a 20 MHz channel; half of that in 10 MHz, a quarter in 5.
  Bandwidth (MHz): 20 for 802.11a and g, 10 for 802.11p, or 5. HT has 20 and 40, and VHT also 80.
  Gain: 1 gives 0.113 rms, which a radio sends without clipping.
  Pad before (us), Pad after (us): zero samples inside the burst, while the radio's switch and filters settle.
  Queue limit (MB): PDUs that arrive at a full queue are dropped, logged and counted.

  psdu: PDUs of one frame each, FCS included: up to 4095 bytes for non-HT, and 11454 for VHT. The Data Framer builds them from payloads. The metadata may set format, rate_mbps, mcs, coding, guard_interval_ns, spatial_streams, pad_before_us and pad_after_us for one PPDU. With mpdu_octets, a vector of lengths, the PDU holds the concatenated frames of an A-MPDU. An invalid PDU is logged and skipped.
  out: bursts tagged tx_sob and tx_eob, so leave the USRP sink's length tag empty. The metadata's tx_time and tx_command become tags on the first sample.

file_format: 1
