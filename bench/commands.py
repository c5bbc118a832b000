# SPDX-License-Identifier: GPL-3.0-or-later
"""Every command on a small, a large and a ten times larger input: seconds, peak memory and Ctrl-C.

Times are by the wall clock and include start-up. Each run generates new random inputs.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from agilephy import cqi
from agilephy.cli.output import print_table
from timing import time_command

LINK_LOG = Path(cqi.__file__).with_name("models") / "link-log.csv"
EXIT_TIMEOUT_S = 120
RNG = np.random.default_rng()


def start_command(arguments: str) -> subprocess.Popen[bytes]:
    argv = [sys.executable, "-m", "agilephy", *arguments.split()]
    return subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def measure_interrupt_latency(arguments: str, after_s: float) -> float:
    """Return the seconds from SIGINT until the command exits."""
    with start_command(arguments) as process:
        time.sleep(after_s)
        assert process.poll() is None, f"{arguments} ended before the Ctrl-C"
        start_s = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.wait(EXIT_TIMEOUT_S)
    return time.perf_counter() - start_s


def prepare_tx(samples: int, output: str = os.devnull) -> str:
    Path("payload").write_bytes(RNG.bytes(samples * 1500 // 5281))
    return f"tx payload {output} --rate 54"


def prepare_rx(samples: int) -> str:
    time_command(*prepare_tx(samples, "samples.cf32").split())
    return "rx samples.cf32 --pcap out.pcap"


def prepare_classify(rows: int) -> str:
    log = pd.read_csv(LINK_LOG)
    resampled = log.sample(rows, replace=True, random_state=RNG).assign(time_s=np.arange(rows) / 20)
    for name in log.filter(like="_total"):
        resampled[name] = (
            log[name].diff().fillna(0).loc[resampled.index].cumsum().astype(int).to_numpy()
        )
    resampled.to_csv("log.csv", index=False)
    return "cqi classify log.csv --model link --json"


def prepare_predict(rows: int) -> str:
    np.savetxt("trace.csv", RNG.normal(size=(rows, 3)).cumsum(0).cumsum(0), "%.4f", ",")
    return "predict trace.csv"


def prepare_sweep(frames: int) -> str:
    return (
        f"sweep loss --vary rate_mbps=24 --frames {frames // 25} --out {RNG.integers(1 << 30)}.csv"
    )


CASES: list[tuple[str, Callable[[int], str], int, int]] = [
    ("tx, samples", prepare_tx, 50_000, 50_000_000),
    ("rx, samples", prepare_rx, 50_000, 50_000_000),
    ("link, ms of air", lambda n: f"link --set seconds={n / 1e3} --set seed=77", 100, 3000),
    ("bandit, slots", lambda n: f"bandit demo --policy default --slots {n} --runs 10", 100, 5000),
    ("cqi classify, rows", prepare_classify, 100, 100_000),
    ("ris solve, rows of 100 cells", lambda n: f"ris solve --to 31,7 --surface {n}x100", 1, 100),
    ("ris search, readings", lambda n: f"ris search --budget {n}", 100, 1000),
    ("predict, samples", prepare_predict, 1000, 100_000),
    ("sweep loss, frames", prepare_sweep, 25, 5000),
]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name, prepare, small, large in CASES:
            cells = [name]
            for size in (small, large, 10 * large):
                arguments = prepare(size)
                os.sync()  # Or the command shares the machine with the writing of its input.
                seconds, _, peak_mb = time_command(*arguments.split())
                cells.append(f"{size:,}: {seconds:.2f} s, {peak_mb:.0f} MB")
            interrupted_arguments = prepare(size) if prepare is prepare_sweep else arguments
            rows.append(
                [*cells, f"{measure_interrupt_latency(interrupted_arguments, seconds / 3):.2f} s"]
            )
        for arguments in ("--help", "doctor", "demo", "reproduce --quick"):
            seconds, _, peak_mb = time_command(*arguments.split())
            stop_s = measure_interrupt_latency(arguments, seconds / 3)
            rows.append(
                [arguments, f"{seconds:.2f} s, {peak_mb:.0f} MB", "", "", f"{stop_s:.2f} s"]
            )
    print_table(("command", "small", "large", "ten times that", "Ctrl-C"), rows)


if __name__ == "__main__":
    main()
