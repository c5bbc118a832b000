# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_transceiver
label: Learning Transceiver
category: '[Agile PHY]/Link'
flags: [python, throttle]

parameters:
- {id: role, label: Role, dtype: enum, default: leader, options: [leader, follower], option_labels: [Leader, Follower]}
- {id: radio, label: Radio, dtype: string, default: simulated}
- id: scenario
  label: Scenario
  dtype: file_open
  default: ''
  hide: ${ 'part' if radio == 'simulated' else 'all' }
- id: channels
  label: Channels
  dtype: string
  default: ''
  hide: ${ 'part' if radio in ('simulated', 'ports') else 'none' }
- id: policy
  label: Policy
  dtype: string
  default: default
  options: [default, thompson, kl-ucb, ucb, ucb-v, ucb-t, random, fixed, oracle, external]
  hide: ${ 'none' if role == 'leader' else 'part' }
- {id: rate_control, label: Rate control, dtype: string, default: default, options: [default, minstrel-ht, thompson], hide: part}
- {id: rates, label: Rates, dtype: string, default: all, options: [all, paper], hide: part}
- {id: phy, label: PHY, dtype: string, default: '', hide: part}
- {id: reward, label: Reward, dtype: string, default: goodput, options: [goodput, pilot-power], hide: part}
- {id: target, label: Target, dtype: string, default: host, options: [host, verilator, rfnoc], hide: part}
- id: saturate
  label: Saturate
  dtype: bool
  default: 'False'
  hide: ${ 'none' if saturate else 'part' }
- id: send_path
  label: Send file
  dtype: file_open
  default: ''
  hide: ${ 'none' if send_path else 'part' }
- id: save_path
  label: Save file
  dtype: file_save
  default: ''
  hide: ${ 'none' if save_path else 'part' }
- id: tun
  label: TUN interface
  dtype: string
  default: ''
  hide: ${ 'none' if tun else 'part' }
- id: tap
  label: TAP interface
  dtype: string
  default: ''
  hide: ${ 'none' if tap else 'part' }
- id: key_file
  label: Key file
  dtype: file_open
  default: ''
  hide: ${ 'part' if radio == 'simulated' and not key_file else 'none' }
- id: open_link
  label: Open link
  dtype: bool
  default: 'False'
  hide: ${ 'none' if open_link else 'part' }
- {id: tx_gain_db, label: TX gain (dB), category: USRP, dtype: raw, default: None, hide: part}
- {id: rx_gain_db, label: RX gain (dB), category: USRP, dtype: raw, default: None, hide: part}
- {id: tx_antenna, label: TX antenna, category: USRP, dtype: string, default: '', hide: part}
- {id: rx_antenna, label: RX antenna, category: USRP, dtype: string, default: '', hide: part}
- {id: lo_offset_hz, label: LO offset (Hz), category: USRP, dtype: real, default: '0', hide: part}
- {id: host_latency_ms, label: Host latency (ms), category: USRP, dtype: raw, default: None, hide: part}
- {id: retune_ms, label: Retune (ms), category: USRP, dtype: raw, default: None, hide: part}
- {id: timed_retunes, label: Timed retunes, category: USRP, dtype: raw, default: None, hide: part}
- {id: link_id, label: Link ID, dtype: int, default: '0', hide: part}

inputs:
- {label: in, domain: stream, dtype: complex, hide: "${ radio != 'ports' }"}
- {id: data_in, domain: message, optional: true}
- {id: realtime_in, domain: message, optional: true}
- {id: pattern, domain: message, optional: true}
- {id: command, domain: message, optional: true, hide: "${ policy != 'external' }"}
- {id: policy, domain: message, optional: true}
- {id: medium, domain: message, optional: true, hide: "${ radio != 'simulated' }"}

outputs:
- {label: out, domain: stream, dtype: complex, hide: "${ radio != 'ports' }"}
- {id: data_out, domain: message, optional: true}
- {id: realtime_out, domain: message, optional: true}
- {id: counters, domain: message, optional: true}
- {id: undelivered, domain: message, optional: true}
- {id: frames, domain: message, optional: true}
- {id: spectrum, domain: message, optional: true, hide: "${ radio != 'simulated' }"}
- {id: symbols, domain: message, optional: true, hide: "${ radio != 'simulated' }"}
- {id: power, domain: message, optional: true, hide: "${ radio != 'simulated' or role == 'leader' }"}

asserts:
- ${ radio in ('simulated', 'ports') or len(channels) > 0 }
- ${ 0 <= link_id <= 255 }

templates:
  imports: from gnuradio import agilephy
  make: |-
    agilephy.transceiver(
        "${role}",
        ${radio},
        scenario=${scenario},
        channels=${channels},
        policy=${policy},
        rate_control=${rate_control},
        rates=${rates},
        phy=${phy},
        reward=${reward},
        target=${target},
        saturate=${saturate},
        send_path=${send_path},
        save_path=${save_path},
        tun=${tun},
        tap=${tap},
        key_file=${key_file},
        open_link=${open_link},
        tx_gain_db=${tx_gain_db},
        rx_gain_db=${rx_gain_db},
        tx_antenna=${tx_antenna},
        rx_antenna=${rx_antenna},
        lo_offset_hz=${lo_offset_hz},
        host_latency_ms=${host_latency_ms},
        retune_ms=${retune_ms},
        timed_retunes=${timed_retunes},
        link_id=${link_id},
    )
    if ${radio} != "ports":
        self.connect(self.${id})

documentation: |-
  One endpoint, with its radio, of a TDD 802.11 link that learns its channel and rate. A link has one leader and one follower. The connections are the same for simulated channels and for USRPs.

  Role: the leader selects the channel; data flows in both directions.
  Radio: simulated; ports, for a stream input and output at 20 MS/s on one fixed channel; or a USRP's device arguments such as addr=192.168.10.2. A USRP TRANSMITS as soon as the flowgraph runs.
  Scenario: the TOML file of the simulation; empty for the built-in one. Blocks with the same file share one simulation, in which their links interfere. It sets the channels, the host latency and the retune time.
  Channels: for a USRP, the 802.11 channels on which it may transmit, such as 36,40,44. Must be equal at both endpoints.
  Policy: the channel selection policy. Any name of the Channel Selector works, as does fixed:36 (set it at both endpoints of a USRP link). With external, the port command selects the channel.
  Rate control: default, minstrel-ht, thompson, fixed:MCS or module:Class, for the data that this endpoint sends. In simulation the leader's applies to both.
  Rates: all, paper (QPSK and 16-QAM), or a list such as 6,24.
  PHY: the PPDU format, vht, ht or non-ht; empty for the best that the target and the peer run. A list of rates implies non-ht.
  Reward: the reward of a bandit policy: goodput, or the pilot-power of Singh et al.
  Target: where the PHY and the bandit run. verilator simulates the Verilog, far slower than real time; rfnoc uses the USRP's FPGA, and only frames reach the host.
  Saturate: send test packets as fast as the link carries them.
  Send file: sent once, and again from its start if the peer restarts.
  Save file: the output path for the peer's file. It is created only when the transfer is complete.
  TUN interface, TAP interface: the name of a network interface to create, whose packets the link carries.
  Key file: the pre-shared key that encrypts and authenticates the link.
  Open link: carry data without a key. Except in simulation, files, interfaces and the data and realtime ports need one of the two.
  TX gain (dB), RX gain (dB): None chooses them from the USRP's range.
  TX antenna, RX antenna: the ports; empty for TX/RX and RX2.
  LO offset (Hz): moves the LO leakage out of the channel.
  Host latency (ms): the lead time of bursts and tune commands. None measures it, and raises it if bursts are late.
  Retune (ms): the duration of a retune; None measures it. The endpoints agree on the larger latency and retune time.
  Timed retunes: None or True uses them if the radio has them; False makes the host time the retunes.
  Link ID: 0 to 255; distinguishes links that share channels. In a simulation, a leader and a follower with the same ID form a link.

  data_in, data_out: PDUs of up to 65,535 bytes, delivered in order and exactly once.
  realtime_in, realtime_out: PDUs of up to 1,500 bytes, sent without queueing behind data or retransmission. Output metadata: sequence, sent_s, arrived_s.
  pattern: a PDU of state indices for the scenario's surface.
  command: a dictionary whose freq is the center frequency in Hz of one of the link's channels, as the Channel Selector sends it. If that channel is unusable, the link stays where its search ends until the next command.
  policy: a symbol that names a new policy (other than oracle and external), or a dictionary with the keys policy and rate_control. The link keeps running, and keeps its channel estimates.
  medium: for a simulation, a dictionary or pair. jam: the channel numbers to jam, True for the one in use, or False for none. jam_db: the jammer's power over the signal, 10 by default. block: whether the direct path beside the surface is blocked.
  counters: a dictionary every 50 ms: channel, frequency_hz, rate_mbps, goodput_mbps, cqi, snr_db, rssi_dbfs, queued_bytes, lag_s (how far simulated air is behind real time) and cumulative counters.
  undelivered: returns each PDU that is not acknowledged, with the metadata key reason. Never sent: too_long, queue_full (16 MB), stopped, timeout, link_failed, no_key. Possibly delivered: peer_restarted, unconfirmed.
  frames: the link's frames in both directions, for a Pcap Sink. Metadata as from the receiver, and channel and is_sent.
  spectrum: in a simulation, every 50 ms, a PDU of 32 floats for each channel, for a Band Waterfall. They are the periodogram of the last 0.8 ms at this antenna in dBFS per 20 MHz, without its own transmissions. Metadata: time_s, channels.
  symbols: in a simulation, every 50 ms, a PDU of up to 2,048 equalised data points of the peer's longest recent PPDU, if its header decodes. Metadata: time_s, channel.
  power: at the first follower of a simulation, one linear reading for each pattern, for the RIS Configurator with no reports to skip. It is the energy of the leader's next bursts without interference, over that of their channel without the surface or a blockage.
  in, out: the received and the transmitted samples, if Radio is ports.

  When its sources have finished, the block delivers what remains and finishes, as does a peer that has no running source.

file_format: 1
