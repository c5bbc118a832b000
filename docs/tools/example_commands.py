# SPDX-License-Identifier: GPL-3.0-or-later
"""One small run of each subcommand, for the command reference and the installation tests."""

# Later lines read the outputs of earlier ones. Two more subcommands need what a wheel does not
# install: `ris train` needs PyTorch, and `fpga prepare` the source of UHD.
COMMAND_LINES = (
    "demo --report demo.html",
    "doctor",
    "tx payload.bin frames.sigmf-meta",
    "rx frames.sigmf-meta --pcap frames.pcap",
    "link --level frames --set seconds=3 --counters run1.csv --plot link.png",
    "link --level frames --set seconds=3 --set channel.snr_db=6 --counters run2.csv",
    "bandit --means 0.4,0.9 --slots 200 --plot bandit.png",
    "cqi train run1.csv run2.csv -o model.onnx",
    "cqi evaluate run1.csv run2.csv --model model.onnx --plot cqi.png",
    "cqi classify run1.csv -o classes.csv",
    "cqi rank run1.csv run2.csv",
    "ris solve --to 30,0 --target verilator --plot beam.png",
    "ris search --surface 8x8 --plot search.png",
    "ris codebook --max-theta-deg 4",
    "ris evaluate --limit 20",
    "predict --horizon 1 --plot predict.png",
    "fpga registers",
    "fpga report bandit",
    "sweep link --vary seconds=0.1,0.2 --out link.csv --plot sweep.png",
    "sweep loss --vary snr_db=6,9 --vary rate_mbps=24 --frames 10 --out loss.csv",
    "reproduce --quick",
)
INPUT_FILES = {"payload.bin": bytes(range(256))}
