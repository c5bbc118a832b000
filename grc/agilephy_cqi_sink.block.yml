# SPDX-License-Identifier: GPL-3.0-or-later
id: agilephy_cqi_sink
label: CQI Classifier Sink
category: '[Agile PHY]/CQI'
flags: [python]

parameters:
- id: model
  label: Model
  dtype: file_open
  default: elasticmon
- id: target
  label: Target
  dtype: string
  default: host
  options: [host, verilator, 'rfnoc:addr=192.168.10.2']
- id: vector_length
  label: Vector Length
  dtype: int
  default: '0'
  hide: part
- id: interval_s
  label: Vector Interval (s)
  dtype: real
  default: '0.05'
  hide: ${ 'none' if vector_length else 'all' }
- {id: address, label: Live Address, dtype: string, default: '', hide: part}
- {id: save_path, label: Save Log, dtype: file_save, default: '', hide: part}

inputs:
- label: vectors
  domain: stream
  dtype: float
  vlen: ${ max(vector_length, 1) }
  hide: ${ vector_length == 0 }
- domain: message
  id: reports
  optional: true
- domain: message
  id: model
  optional: true

outputs:
- domain: message
  id: classes
  optional: true
- domain: message
  id: changes
  optional: true
- domain: message
  id: rewards
  optional: true

asserts:
- ${ vector_length >= 0 }
- ${ interval_s > 0 }

templates:
  imports: from gnuradio import agilephy
  make: agilephy.cqi_sink(${model}, ${target}, ${vector_length}, ${interval_s}, ${address}, ${save_path})
  callbacks:
  - set_model(${model})

documentation: |-
  Classifies each UE's channel quality as low or high, from MAC, PDCP and radio measurements. It uses no CQI and no MCS, unless the model was trained with --horizon: that one forecasts the CQI and its class from the past CQI.

  Model: a file from `agilephy cqi train`, or a shipped one: elasticmon (ElasticMon and FlexRAN reports) or link (this module's link, at any load). It can be changed at run time.
  Target: host, verilator (the Verilog core, simulated) or rfnoc:addr=... (the core in a USRP). elasticmon and link select boosted trees on the host and one tree on a core; link-mlp and elasticmon-mlp use the dense core.
  Vector Length: a value above 0 enables the stream input. It must equal the number of the model's columns.
  Vector Interval (s): the time between the stream's vectors, for the rates of counters.
  Live Address, Save Log: as in the RAN Live Source. The block then reads that source itself, at a higher rate than through messages.

  vectors: one UE's measurements, in the order of the model's columns.
  reports: a dictionary of measurements by name, flat or nested as FlexRAN nests them, with the UE (imsi; or rnti, with pci or another cell or base station ID if there are several; or ue) and, for counters, time_s. Or a vector of floats, alone or in a PDU with those keys. A value that a RAN stack writes for no report counts as missing. A report with a missing feature is not classified, and the feature's name is logged.
  model: a symbol, or a pair whose cdr is a symbol, that names a new model. If it cannot be loaded, the current model stays active.
  classes: for each report, a dictionary of ue (CELL/RNTI for any cell but the first), class (a name), label (its index, from 0 for the lowest) and probability. A forecast adds forecast_cqi.
  changes: the same, only when a UE's class differs from its previous class.
  rewards: for the Channel Selector, if the reports have frequency_hz: that key, and reward, the label or the forecast scaled from 0 to 1. The first report after a retune gives none, since it spans two channels.

file_format: 1
