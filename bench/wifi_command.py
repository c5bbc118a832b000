# SPDX-License-Identifier: GPL-3.0-or-later
"""`agilephy rx`: one core against all, wide recordings, and peak memory on a long pipe.

Times are by the wall clock and include start-up, so the machine must be otherwise idle. The input
files are in the page cache. Arguments: the sizes in GB of the file and the pipe (default 4 and 40).
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import resample_poly

from agilephy import wifi
from agilephy.cli.output import print_table
from agilephy.wifi import mac
from agilephy.wifi.standard import FRAME_POWER

PERIOD_SAMPLES = 2_000_000  # At 20 MS/s. Each input repeats one random period.
PSDU_OCTETS, GAP_US, SNR_DB = 1463, 16, 35
START_UP_SAMPLES = 10_000  # Holds a frame, so that no diagnosis runs.
REPEATS = 3
RNG = np.random.default_rng()


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def make_channel(rate_mbps: int) -> np.ndarray:
    """Return one period of a saturated channel, with a new transmitter address in each frame."""
    bursts: list[np.ndarray] = []
    while not bursts or (len(bursts) + 1) * len(bursts[0]) < PERIOD_SAMPLES:
        payload = RNG.bytes(PSDU_OCTETS - mac.OVERHEAD_OCTETS)
        psdu = mac.data_frame(payload, len(bursts), source=b"\2" + RNG.bytes(5))
        bursts.append(wifi.transmit(psdu, rate_mbps, pad_before_us=GAP_US))
    samples = np.concatenate(bursts)
    return np.pad(samples, (0, PERIOD_SAMPLES - len(samples)))


def make_period(rate_mbps: int, oversampling: int = 1, offsets_mhz: Iterable[int] = (0,)) -> bytes:
    """Return one period as cf32, with a saturated channel at each offset."""
    count = PERIOD_SAMPLES * oversampling
    noise_rms = np.sqrt(FRAME_POWER * oversampling / 2 * 10 ** (-SNR_DB / 10))
    samples = (noise_rms * RNG.standard_normal(2 * count)).view(complex)
    for index, offset_mhz in enumerate(offsets_mhz):
        channel = resample_poly(make_channel(rate_mbps), oversampling, 1)
        turns = offset_mhz / (20 * oversampling) * np.arange(count)
        samples += np.roll(channel, 100 * index) * np.exp(2j * np.pi * turns)
    return samples.astype(np.complex64).tobytes()


def write_file(period: bytes, size_gb: float) -> int:
    """Repeat ``period`` in a.cf32, and return the sample count."""
    count = max(round(size_gb * 1e9 / len(period)), 1)
    with Path("a.cf32").open("wb") as file:
        file.writelines([period] * count)
        os.fsync(file.fileno())
    return count * len(period) // 8


def run_rx(
    arguments: str, cores: Iterable[int], output: str = os.devnull, piped: Sequence[bytes] = ()
) -> Usage:
    """Run the command under GNU time, since a child's peak memory starts from its parent's."""
    command = ["taskset", "-c", ",".join(map(str, cores)), "time", "-f%U %S %M", "-ousage"]
    command += [sys.executable, "-m", "agilephy", "rx", *arguments.split()]
    with Path(output).open("wb") as stdout, Path("stderr").open("wb") as stderr:
        start_s = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr)
        assert process.stdin
        with process:
            process.stdin.writelines(piped)
        wall_s = time.perf_counter() - start_s
    if process.returncode:
        raise RuntimeError(f"rx {arguments} failed: {Path('stderr').read_text()}")
    user_s, system_s, peak_kb = map(float, Path("usage").read_text().split())
    return Usage(wall_s, user_s + system_s, peak_kb / 1024)


def compare_cores(name: str, arguments: str, sample_count: int) -> list[object]:
    """Return a row with the best rate on one core and on all, whose outputs must be equal."""
    cores = sorted(os.sched_getaffinity(0))
    usages, digests = [], set()
    for selected in (cores[:1], cores):
        usages.append(min(run_rx(arguments, selected, "output") for _ in range(REPEATS)))
        output = Path("output").read_bytes()
        digests.add(hashlib.sha256(output).digest())
    if len(digests) != 1:
        raise RuntimeError(f"rx {arguments} prints other frames on {len(cores)} cores than on one")
    one, every = usages
    return [
        name,
        output.count(b"\n") - ("--json" not in arguments),
        *(f"{sample_count / usage.wall_s / 1e6:.0f}" for usage in usages),
        f"{one.wall_s / every.wall_s:.2f}",
        f"{one.cpu_s:.2f}, {every.cpu_s:.2f}",
        f"{every.peak_mb:.0f}",
    ]


def measure_files(size_gb: float) -> None:
    count = write_file(make_period(54), size_gb)
    rows = [
        compare_cores("20 MS/s, 54 Mb/s", "a.cf32", count),
        compare_cores("  with --json", "a.cf32 --json", count),
        compare_cores("  with --pcap", "a.cf32 --pcap /dev/null", count),
    ]
    for name, oversampling, offsets_mhz in (
        ("40 MS/s, one channel", 2, (5,)),
        ("100 MS/s, four channels", 5, (-37, -12, 13, 38)),
    ):
        count = write_file(make_period(24, oversampling, offsets_mhz), size_gb / 2)
        rows.append(compare_cores(name, f"a.cf32 --sample-rate {20e6 * oversampling}", count))
    Path("a.cf32").write_bytes(make_period(54)[: 8 * START_UP_SAMPLES])
    start_up = min(run_rx("a.cf32", os.sched_getaffinity(0)) for _ in range(REPEATS))
    Path("a.cf32").unlink()
    headings = ("file", "frames", "MS/s, one core", "all cores", "speed-up", "CPU s", "peak MB")
    title = f"{len(os.sched_getaffinity(0))} cores; start-up takes {start_up.wall_s:.2f} s on one"
    print_table(headings, rows, title)


def measure_pipe(size_gb: float) -> None:
    period, rows = make_period(54), []
    arguments = "- --summary --csi a.npz --plot a.png --pcap /dev/null"
    for fraction in (0.01, 0.1, 1):
        count = max(round(fraction * size_gb * 1e9 / len(period)), 1)
        usage = run_rx(arguments, os.sched_getaffinity(0), piped=[period] * count)
        with np.load("a.npz") as archive:
            frame_count = len(archive["fcs_ok"])
        size, rate = count * len(period) / 1e9, count * PERIOD_SAMPLES / usage.cpu_s / 1e6
        rows.append([f"{size:.1f}", frame_count, f"{rate:.0f}", f"{usage.peak_mb:.0f}"])
    print_table(("GB", "frames", "MS per CPU s", "peak MB"), rows, f"rx {arguments}")


def main(file_gb: float = 4, pipe_gb: float = 40) -> None:
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        if file_gb:
            measure_files(file_gb)
        if pipe_gb:
            measure_pipe(pipe_gb)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
