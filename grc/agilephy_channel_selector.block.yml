# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_channel_selector
label: Channel Selector
category: '[Agile PHY]/Channel Selection'

parameters:
- id: frequencies_hz
  label: Frequencies (Hz)
  dtype: real_vector
  default: '[5180e6, 5200e6, 5220e6, 5240e6, 5260e6]'
- id: policy
  label: Policy
  dtype: string
  default: default
  options: [default, thompson, ucb, ucb-v, ucb-t, cusum-ucb-v, kl-ucb, randomized-selfish-kl-ucb, exp3, random, fixed]
- id: choose_on_reward
  label: Choose On
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: [Rewards and ticks, Ticks only]
- {id: scale, label: Reward Scale, dtype: raw, default: None, hide: part}
- {id: patience, label: Reward Timeout (slots), dtype: int, default: '20', hide: part}
- {id: lo_offset_hz, label: LO Offset (Hz), dtype: real, default: '0', hide: part}
- {id: state_path, label: State File, dtype: file_save, default: '', hide: part}
- {id: seed, label: Seed, dtype: raw, default: None, hide: part}
- id: target
  label: Target
  dtype: string
  default: host
  options: [host, verilator, 'rfnoc:addr=192.168.10.2']

inputs:
- {id: reward, domain: message}
- {id: tick, domain: message, optional: true}

outputs:
- {id: choice, domain: message, optional: true}
- {id: command, domain: message, optional: true}
- {id: means, domain: message, optional: true}
- {id: history, domain: message, optional: true}

templates:
  imports: from gnuradio import agilephy
  make: |-
    agilephy.channel_selector(
        ${frequencies_hz}, policy=${policy}, choose_on_reward=${choose_on_reward}, scale=${scale},
        patience=${patience}, lo_offset_hz=${lo_offset_hz}, state_path=${state_path},
        seed=${seed}, target=${target})
  callbacks:
  - set_frequencies_hz(${frequencies_hz})
  - set_policy(${policy})

documentation: |-
  Selects the channel with the highest reward, for any radio, with a multi-armed bandit. Invalid messages are counted, logged and ignored.

  Frequencies (Hz): the channels. They can change while running; retained frequencies keep their statistics.
  Policy: a name, with any parameters, as in ucb,alpha=2,word_length=11, or module:Class for a custom rule. It can change while running. default also tracks non-stationary channels.
  Choose On: what begins a slot. With rewards, the first choice comes at the start. If rewards can be late or lost, use ticks only.
  Reward Scale: the measurements that map to 0 and 1, as in (0, 30) for an SNR in dB; values outside are clipped. With None, rewards must lie from 0 to 1.
  Reward Timeout (slots): after this many selections of a channel without a reward, each further one records a reward of 0, because an outage produces no feedback. Set it above the reward delay; 0 disables it.
  LO Offset (Hz): goes into every tune command, to keep DC out of the signal.
  State File: JSON that is loaded at the start, if it exists, and saved at the stop.
  Seed: makes the selections reproducible.
  Target: host, verilator (the Verilog core, simulated) or rfnoc: and a USRP's address. The core runs ucb, ucb-v, ucb-t and cusum-ucb-v (its default) on up to 32 channels.

  reward: a dictionary or a PDU with `reward` and the `slot` that it belongs to, in any order and at any delay. Without a slot, a reward goes to the channel at its `frequency_hz`, as from the CQI Classifier Sink; without either, and as a plain number, it goes to the channel in use. A dictionary with `word` holds the 32-bit feedback word of Singh et al.
  tick: any message begins a slot. If it has a `time` (seconds, or gr-uhd's pair or tuple), the retune is timed.
  choice: for each slot, a dictionary of `slot`, `channel` (from 0) and `frequency_hz`.
  command: when the channel changes, `freq` and `lo_offset` for the command port of a USRP Source or Sink.
  means: every 32 slots, a PDU of each channel's mean reward, for a Bar Plot.
  history: likewise, the last 512 choices in MHz, for a Time Sink of type Float Message.

file_format: 1
