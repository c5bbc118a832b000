# SPDX-License-Identifier: GPL-3.0-or-later
"""Frame loss under Doppler fading, pulses and I/Q imbalance, through each interface.

The channel models are those of tests/support/wifi_impairments.py. The HE rows need the LDPC
matrices in ../shared/data.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gnuradio import agilephy, blocks, gr
from numpy.typing import NDArray

from agilephy import wifi
from agilephy.cli.output import print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import paths
from support import wifi_impairments as impairments
from support.wifi_impairments import Conditions

IMBALANCE = (2, 10)  # dB and degrees.
INTERFACES = ("library", "command", "block")
TIMEOUT_S = 600
NON_HT_FRAME_FACTOR = 4  # Non-HT rows, which are quick to generate, have this many times --frames.


class Case(NamedTuple):
    impairment: str
    conditions: Conditions
    octets: int
    mode_names: Sequence[str]


MODES = {
    "6 Mb/s": impairments.make_non_ht_mode(6),
    "6 Mb/s in 10 MHz": impairments.make_non_ht_mode(12, bandwidth_mhz=10),
    "54 Mb/s": impairments.make_non_ht_mode(54),
    "HT MCS 0, BCC": impairments.make_vector_mode("ht", 0, 20, "bcc"),
    "HT40 MCS 8, BCC": impairments.make_vector_mode("ht", 8, 40, "bcc"),
    "HT40 MCS 15, BCC": impairments.make_vector_mode("ht", 15, 40, "bcc"),
    "VHT MCS 0": impairments.make_vector_mode("vht", 0),
    "VHT MCS 8": impairments.make_vector_mode("vht", 8),
    "VHT80 MCS 0, 2 x 2": impairments.make_vector_mode("vht", 0, 80, spatial_streams=2),
    "VHT80 MCS 9, 2 x 2": impairments.make_vector_mode("vht", 9, 80, spatial_streams=2),
}
if (paths.SHARED / "data").is_dir():
    MODES |= {
        f"HE MCS {mcs}": impairments.make_he_mode(paths.SHARED / "data", mcs) for mcs in (0, 9)
    }

ROBUST = (
    "6 Mb/s",
    "6 Mb/s in 10 MHz",
    "HT MCS 0, BCC",
    "HT40 MCS 8, BCC",
    "VHT MCS 0",
    "VHT80 MCS 0, 2 x 2",
    "HE MCS 0",
)
FADING = (*ROBUST, "54 Mb/s")
FAST = ("54 Mb/s", "HT40 MCS 15, BCC", "VHT MCS 8", "VHT80 MCS 9, 2 x 2", "HE MCS 9")
CASES = (
    Case("Doppler, 1200 Hz", Conditions(doppler_hz=1200), 300, FADING),
    Case("Doppler, 500 Hz", Conditions(doppler_hz=500), 1500, FADING),
    Case("Doppler, 800 Hz", Conditions(doppler_hz=800), 700, ROBUST[:2]),
    Case("Pulse", Conditions(pulse_db=30), 230, ROBUST),
    Case("Pulse in fading, 1200 Hz", Conditions(doppler_hz=1200, pulse_db=30), 230, ROBUST[:1]),
    Case("Receiver imbalance", Conditions(rx_imbalance=IMBALANCE), 1300, FAST),
    Case("Transmitter imbalance", Conditions(tx_imbalance=IMBALANCE), 1300, FAST),
    Case("Both imbalances", Conditions(IMBALANCE, rx_imbalance=IMBALANCE), 1300, FAST),
)


def count_block_frames(samples: NDArray[np.complex64], bandwidth_mhz: int, directory: Path) -> int:
    graph, sink = gr.top_block(), blocks.message_debug()
    receiver = agilephy.receiver(bandwidth_mhz, antennas=len(samples))
    for port, row in enumerate(samples):
        path = directory / f"antenna{port}.cf32"
        row.tofile(path)
        graph.connect(blocks.file_source(gr.sizeof_gr_complex, str(path)), (receiver, port))
    graph.msg_connect(receiver, "psdu", sink, "store")
    graph.run()
    return int(sink.num_messages())


def count_command_frames(python: Path, recording: Path, bandwidth_mhz: int) -> int:
    options = ["--json", f"--bandwidth={bandwidth_mhz}", f"--sample-rate={bandwidth_mhz}e6"]
    command = [str(python), "-m", "agilephy", "rx", str(recording), *options]
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, cwd=recording.parent)
    if result.returncode:
        raise RuntimeError(f"{command} failed: {result.stderr.decode()}")
    return len(result.stdout.splitlines())


def measure_losses(
    case: Case, name: str, arguments: argparse.Namespace, directory: Path
) -> list[str]:
    """Return a cell for each interface, and one for the baseline."""
    mode, is_non_ht = MODES[name], "Mb/s" in name
    frame_count = arguments.frames * (NON_HT_FRAME_FACTOR if is_non_ht else 1)
    samples, mpdus = impairments.make_impaired_frames(
        mode, case.conditions, case.octets, frame_count, arguments.seed
    )
    counts = {}
    if "library" in arguments.interfaces:
        frames = wifi.receive(samples, bandwidth_mhz=mode.bandwidth_mhz)
        counts["library"] = len(set(mpdus) & {frame.psdu for frame in frames})
    if "command" in arguments.interfaces:
        np.save(path := directory / "samples.npy", samples)
        counts["command"] = count_command_frames(Path(sys.executable), path, mode.bandwidth_mhz)
    if "block" in arguments.interfaces:
        counts["block"] = count_block_frames(samples, mode.bandwidth_mhz, directory)
    if arguments.baseline and is_non_ht:
        samples.tofile(path := directory / "samples.cf32")
        python = arguments.baseline.absolute() / ".venv/bin/python"
        counts["baseline"] = count_command_frames(python, path, mode.bandwidth_mhz)
    return [
        f"{1 - counts[key] / frame_count:.1%}" if key in counts else ""
        for key in (*INTERFACES, "baseline")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--frames", type=int, default=50, help="per row; more for non-HT")
    parser.add_argument("--baseline", type=Path, help="a built checkout, for the non-HT rows")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--impairment", default="", help="only the rows that contain this text")
    parser.add_argument("--mode", default="", help="likewise")
    arguments = parser.parse_args()
    for case in CASES:
        names = [name for name in case.mode_names if name in MODES and arguments.mode in name]
        if arguments.impairment not in case.impairment or not names:
            continue
        with tempfile.TemporaryDirectory() as directory:
            rows = [
                [name, *measure_losses(case, name, arguments, Path(directory))] for name in names
            ]
        title = f"{case.impairment}: loss of {case.octets}-byte frames at 30 dB SNR"
        print_table(["mode", *INTERFACES, "baseline"], rows, title)


if __name__ == "__main__":
    main()
