# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_rfnoc_core
label: RFNoC Core
category: '[Agile PHY]/FPGA'

parameters:
- id: core
  label: Core
  dtype: string
  default: bandit
  options: [bandit, cqi_dense, cqi_tree, predictor, ris, ris_cnn, wifi_rx, wifi_tx]
- id: settings
  label: Settings
  dtype: raw
  default: "{'packet_words': 1}"
- id: device_select
  label: Device Select
  dtype: int
  default: -1
  hide: part

inputs:
- domain: rfnoc
  label: in
  dtype: sc16

outputs:
- domain: rfnoc
  label: out
  dtype: sc16

templates:
  imports: |-
    from gnuradio import uhd
    from agilephy.offload.rfnoc import controller
  make: |-
    uhd.rfnoc_block_generic(self.rfnoc_graph, uhd.device_addr(""), controller.block_name(${core}), ${device_select}, -1)
    self.${id}.set_properties(uhd.device_addr(controller.properties(${core}, ${settings})))
  callbacks:
  - set_properties(uhd.device_addr(controller.properties(${core}, ${settings})))

documentation: |-
  One of the Verilog cores, as a block of a gr-uhd RFNoC flowgraph. It needs an RFNoC Graph block, and a USRP whose image holds the core (`agilephy fpga prepare`). To offload an algorithm without an RFNoC flowgraph, set the Target parameter of its own block instead.

  Core: the name of the core.
  Settings: a dictionary of its registers (integers) and memories (lists of integers); `agilephy fpga registers` lists them. They are rewritten on each change. gr-uhd's Tx Streamer cannot mark the end of a packet, so set `packet_words` to the core's input length.
  Device Select: the index of the USRP; -1 selects any.

  in: the core's input words, or for wifi_rx the radio's samples. Each sc16 item is a 32-bit word, with the high half in I.
  out: its output words, one burst per packet, or for wifi_tx samples for the radio.

file_format: 1
