# SPDX-License-Identifier: GPL-3.0-or-later
"""Times the receiver of whichever agilephy this interpreter has, for wifi_speed.py.

Arguments: an interface (library, command or flowgraph), how often to repeat the samples, and one
cf32 file for each antenna. Prints million samples per CPU-second.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import timing
from agilephy import wifi

CHUNK_SAMPLES = 65536


def time_library(paths: list[str], copy_count: int) -> float:
    samples = np.squeeze([np.fromfile(path, np.complex64) for path in paths])
    receiver, start = wifi.Receiver(), timing.get_cpu_time_s()
    for _ in range(copy_count):
        for offset in range(0, samples.shape[-1], CHUNK_SAMPLES):
            receiver.process(samples[..., offset : offset + CHUNK_SAMPLES])
    return timing.get_cpu_time_s() - start


def time_command(paths: list[str], copy_count: int) -> float:
    """Return the CPU time of ``rx --pcap``, start-up included."""
    (path,) = paths
    with tempfile.NamedTemporaryFile(suffix=".cf32") as file, tempfile.TemporaryDirectory() as name:
        file.writelines([Path(path).read_bytes()] * copy_count)
        file.flush()
        command = [sys.executable, "-m", "agilephy", "rx", file.name, "--pcap", f"{name}/out.pcap"]
        start = timing.get_cpu_time_s()
        result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if b"detected" not in result.stderr:  # The exit status is not 0 if there are no frames.
            raise RuntimeError(f"rx failed: {result.stderr!r}")
        return timing.get_cpu_time_s() - start


def time_flowgraph(paths: list[str], copy_count: int) -> float:
    from gnuradio import agilephy, blocks, gr

    graph, size = gr.top_block(), gr.sizeof_gr_complex
    receiver = agilephy.receiver(antennas=len(paths)) if paths[1:] else agilephy.receiver()
    for port, path in enumerate(paths):
        head = blocks.head(size, copy_count * Path(path).stat().st_size // size)
        graph.connect(blocks.file_source(size, path, True), head, (receiver, port))
    start = timing.get_cpu_time_s()
    graph.run()
    return timing.get_cpu_time_s() - start


def main(interface: str, copies: str, *paths: str) -> None:
    timers = {"library": time_library, "command": time_command, "flowgraph": time_flowgraph}
    sample_count = int(copies) * Path(paths[0]).stat().st_size / 8
    print(sample_count / timers[interface](list(paths), int(copies)) / 1e6)


if __name__ == "__main__":
    main(*sys.argv[1:])
