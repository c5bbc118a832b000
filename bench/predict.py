# SPDX-License-Identifier: GPL-3.0-or-later
"""CPU time of the predictors through each interface, beside padasip if it can be imported."""

import importlib.util
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from agilephy.cli.output import print_table
from agilephy.predict import Playout, arm_trace, make_predictor
from timing import measure_cpu_s, time_command

METHODS = ("default", "linear", "rls", "mlp", "rmlp")
HORIZON = 10
SMALL_ROW_COUNT, LARGE_ROW_COUNT = 2000, 1_000_000
X = np.resize(arm_trace(100, seed=9).positions_m, (LARGE_ROW_COUNT, 3))


def run_library(method: str, rows: int, target: str = "host") -> None:
    make_predictor(method, 3, HORIZON, target=target).process(X[:rows])


def run_per_sample(method: str, target: str = "host") -> None:
    predictor = make_predictor(method, 3, HORIZON, target=target)
    for index in range(SMALL_ROW_COUNT):
        predictor.process(X[index : index + 1])


def run_playout(method: str, target: str = "host") -> None:
    playout_buffer = Playout(3, method=method, target=target)
    for index in range(SMALL_ROW_COUNT):
        playout_buffer.push(index / 1e3, X[index])
        playout_buffer.pull(index / 1e3 + 0.005)


def run_block(method: str, rows: int, path: Path, target: str = "host") -> None:
    from gnuradio import agilephy, blocks, gr

    graph = gr.top_block()
    source = blocks.file_source(12, str(path), False, 0, rows)
    predictor = agilephy.predictor(3, HORIZON, method, target=target)
    graph.connect(source, predictor, blocks.null_sink(12))
    graph.run()


def run_padasip_rls() -> None:
    """The same filter as our rls, on each of three axes."""
    import padasip

    for axis in X[:SMALL_ROW_COUNT].T:
        rows = np.lib.stride_tricks.sliding_window_view(np.diff(axis), 4)[:-HORIZON]
        displacements = axis[4 + HORIZON :] - axis[4:-HORIZON]
        padasip.filters.FilterRLS(4, mu=0.999, w="zeros").run(displacements, rows)


def main(work_directory: Path) -> None:
    raw = work_directory / "x.f32"
    X.astype(np.float32).tofile(raw)
    rows = []
    for method, target in [
        *((m, "host") for m in METHODS),
        ("default", "verilator"),
        ("mlp", "verilator"),
    ]:
        sizes = (SMALL_ROW_COUNT, LARGE_ROW_COUNT if target == "host" else LARGE_ROW_COUNT // 50)
        rates = [n / measure_cpu_s(partial(run_library, method, n, target)) for n in sizes]
        rates += [n / measure_cpu_s(partial(run_block, method, n, raw, target), 2) for n in sizes]
        calls = [
            measure_cpu_s(partial(job, method, target)) / SMALL_ROW_COUNT
            for job in (run_per_sample, run_playout)
        ]
        rows.append(
            [method, target, *(f"{r / 1e6:.3g}" for r in rates), *(f"{c * 1e6:.3g}" for c in calls)]
        )
    headings = ["library, small", "large", "block, small", "large", "one sample, us", "playout, us"]
    print_table(["method", "target", *headings], rows, "Millions of three-axis samples per second")

    if importlib.util.find_spec("padasip"):
        each_s = measure_cpu_s(run_padasip_rls) / SMALL_ROW_COUNT
        print(f"padasip's RLS: {1e-6 / each_s:.3g} million per second, {each_s * 1e6:.3g} us each")
    else:
        print("padasip cannot be imported, so it was not timed.")
    for count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        np.savetxt(work_directory / "x.csv", X[:count], "%.6f", ",", header="x,y,z", comments="")
        usage = time_command("predict", work_directory / "x.csv", "--json")
        print(f"The command, all methods, {count} rows: {usage.cpu_s:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
