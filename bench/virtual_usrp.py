# SPDX-License-Identifier: GPL-3.0-or-later
"""The CPU cost of a virtual USRP's streams at 20 MS/s, compared with drawing noise in NumPy.

UHD's discovery can broadcast, so the measurement runs in a network namespace of its own.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agilephy.cli.output import print_table
from timing import measure_cpu_s

RATE_HZ = 20e6
CHUNK_SAMPLES = 100_000
CHUNK_COUNT = 200
CHUNK_S = CHUNK_SAMPLES / RATE_HZ
TIME_SCALE = 0.5
SCENARIO = "channel = [{number = 36, snr_db = 25, delay_spread_ns = 50, doppler_hz = 20}]"


def open_device(serial: str, model: str, options: str, rate_hz: float = RATE_HZ) -> Any:
    import uhd

    usrp = uhd.usrp.MultiUSRP(
        f"type=agilephy_virtual,model={model},serial={serial},medium={os.getpid()},"
        f"time_scale={TIME_SCALE},recv_buff_size=1e8,num_recv_frames=1e4,num_send_frames=64{options}"
    )
    usrp.set_tx_rate(rate_hz)
    usrp.set_rx_rate(rate_hz)
    usrp.set_tx_freq(uhd.types.TuneRequest(5180e6))
    usrp.set_rx_freq(uhd.types.TuneRequest(5180e6))
    return usrp


def measure_streams(model: str, options: str, tx_rate_hz: float) -> tuple[float, float]:
    """Return the CPU seconds of recv() and of send() for each second of samples.

    A second device transmits without a pause at ``tx_rate_hz``, unless that is 0.
    """
    import uhd

    stream_arguments = uhd.usrp.StreamArgs("fc32", "sc16")
    transmitter = open_device("tx", model, options, tx_rate_hz or RATE_HZ)
    tx_stream = transmitter.get_tx_stream(stream_arguments)
    rx_stream = open_device("rx", model, options).get_rx_stream(stream_arguments)
    burst = np.full(round(tx_rate_hz * CHUNK_S), 0.1, np.complex64)
    samples = np.empty(CHUNK_SAMPLES, np.complex64)
    tx_metadata, rx_metadata = uhd.types.TXMetadata(), uhd.types.RXMetadata()
    command = uhd.types.StreamCMD(uhd.types.StreamMode.start_cont)
    command.stream_now = True
    rx_stream.issue_stream_cmd(command)
    # The first burst is extra, so that the transmitter stays ahead of the receiver.
    if burst.size:
        tx_stream.send(burst, tx_metadata, 10)
    receive_s = send_s = 0.0
    for _ in range(CHUNK_COUNT):
        start_s = time.thread_time()
        if burst.size:
            tx_stream.send(burst, tx_metadata, 10)
        middle_s = time.thread_time()
        if rx_stream.recv(samples, rx_metadata, 10) != CHUNK_SAMPLES:
            raise RuntimeError(f"recv() failed: {rx_metadata.strerror()}")
        receive_s += time.thread_time() - middle_s
        send_s += middle_s - start_s
    return receive_s / (CHUNK_COUNT * CHUNK_S), send_s / (CHUNK_COUNT * CHUNK_S)


def measure_cases(scenario_path: Path) -> Iterator[tuple[str, str, str]]:
    for case, model, options, tx_rate_hz in (
        ("X310, noise only", "x310", "", 0),
        ("X310, a peer that never pauses", "x310", "", RATE_HZ),
        ("B210, the same", "b210", "", RATE_HZ),
        ("X310, the same with fading", "x310", f",scenario={scenario_path}", RATE_HZ),
        ("X310, a peer at 5 MS/s", "x310", "", 5e6),
    ):
        receive_share, send_share = measure_streams(model, options, tx_rate_hz)
        yield case, f"{receive_share:.1%}", f"{send_share:.1%}" if tx_rate_hz else ""
    generator = np.random.default_rng(1)
    noise_s = measure_cpu_s(lambda: generator.standard_normal(2 * CHUNK_SAMPLES, np.float32), 20)
    yield "NumPy's Gaussian noise alone", f"{noise_s / CHUNK_S:.1%}", ""


def main() -> None:
    if sys.argv[1:] != ["--isolated"]:
        user_options = ["--map-root-user"] if os.geteuid() else []
        command = ["unshare", "--net", *user_options, sys.executable, __file__, "--isolated"]
        os.execvp(command[0], command)
    with tempfile.TemporaryDirectory() as directory:
        scenario_path = Path(directory, "scenario.toml")
        scenario_path.write_text(SCENARIO)
        rows = list(measure_cases(scenario_path))
    print_table(["Share of one core at 20 MS/s", "recv", "send"], rows)


if __name__ == "__main__":
    main()
