# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_reward_source
label: Reward Source
category: '[Agile PHY]/Channel Selection'

parameters:
- {id: means, label: Means, dtype: real_vector, default: '[0.43, 0.92, 0.35, 0.87, 0.41]'}
- {id: variances, label: Variances, dtype: raw, default: None}
- {id: seed, label: Seed, dtype: raw, default: None, hide: part}

inputs:
- {id: choice, domain: message}

outputs:
- {id: reward, domain: message}

templates:
  imports: from gnuradio import agilephy
  make: agilephy.reward_source(${means}, ${variances}, ${seed})
  callbacks:
  - set_channels(${means}, ${variances})

documentation: |-
  Simulates the rewards of radio channels, to test a Channel Selector.

  Means: one for each channel, from 0 to 1. They can change while running.
  Variances: one for each channel makes the rewards Gaussian, clipped to 0..1. With None they are 0 or 1.
  Seed: makes the rewards reproducible.

  choice: from the Channel Selector.
  reward: a dictionary of `slot` and `reward` for each choice.

file_format: 1
