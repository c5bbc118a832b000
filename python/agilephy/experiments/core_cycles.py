# SPDX-License-Identifier: GPL-3.0-or-later
"""A representative workload for each core, and the clock cycles that it takes in simulation."""

import hashlib
import itertools
import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import agilephy
from agilephy import _kernels, wifi
from agilephy.bandit.feedback import pack_feedback
from agilephy.offload import Core, VerilatorDevice
from agilephy.offload.cores import bandit_formats, cqi_tree, predictor, wifi_rx
from agilephy.offload.toolchain.cache import build_cached
from agilephy.offload.toolchain.verilator import build_core
from agilephy.offload.wifi.packets import pack_request, to_sc16
from agilephy.wifi.mac import append_fcs
from agilephy.wifi.standard import SYMBOL_SAMPLES

CQI_FEATURE_COUNT = 15  # The paper's feature set, to compare with its latency.
PREDICTOR_SAMPLE_COUNT = 8  # Enough to reach the steady-state interval between outputs.
WIFI_RATE_MBPS = 54  # The highest rate has the most work per symbol.
WIFI_TAIL_SAMPLES = 32  # Zeros after a frame, which flush the receiver's input pipeline.


def _receive_cycles(simulation: VerilatorDevice, packet_count: int = 1) -> NDArray[np.int64]:
    """Wait for ``packet_count`` packets, and return the output cycle [words] of each word."""
    return np.asarray(simulation.receive(packet_count).cycle)


def _measure_cqi_latency(simulation: VerilatorDevice) -> int:
    """Return the cycles from a packet's last word to its reply's, with the model in bank 0."""
    simulation.write("features", CQI_FEATURE_COUNT)
    simulation.write("bank", 0)
    simulation.send([[0] * CQI_FEATURE_COUNT])
    return int(_receive_cycles(simulation)[-1] - simulation.sent_cycles[-1])


def _measure_bandit(simulation: VerilatorDevice) -> dict[str, float]:
    cycles: dict[str, float] = {}
    cases = {"a decision among 32": 1.0, "the same with forgetting": 0.99}
    simulation.write("n_arms", bandit_formats.MAX_CORE_ARMS)
    for name, forgetting in cases.items():
        simulation.write("forgetting", int(bandit_formats.PARAMETER.encode(forgetting)))
        simulation.send([[pack_feedback(0, 0.5)]])
        cycles[name] = int(_receive_cycles(simulation)[0] - simulation.sent_cycles[0])
    return cycles


def _measure_cqi_dense(simulation: VerilatorDevice) -> dict[str, int]:
    from agilephy.cqi.fpga.driver import compile_dense_layers

    counts = {}
    for name, hidden_sizes in {"linear": (), "MLP 15-5-5": (5, 5)}.items():
        sizes = (CQI_FEATURE_COUNT, *hidden_sizes, 2)
        layers = [np.ones((n + 1, m), np.int64) for n, m in itertools.pairwise(sizes)]
        layers[-1][:, 0] = 0  # Two classes share one score.
        simulation.load("steps", compile_dense_layers(layers))
        counts[f"after the last of 15 features, {name}"] = _measure_cqi_latency(simulation)
    return counts


def _measure_cqi_tree(simulation: VerilatorDevice) -> dict[str, int]:
    counts = {}
    for depth in (5, cqi_tree.MAX_DEPTH):
        simulation.load(
            "tests",
            [(node >= 1 << depth) << cqi_tree.LEAF_BIT for node in range(cqi_tree.BANK_WORDS)],
        )
        counts[f"after the last feature, depth {depth}"] = _measure_cqi_latency(simulation)
    return counts


def _measure_predictor(simulation: VerilatorDevice) -> dict[str, int]:
    from agilephy.predict.fpga.compiler import compile_method
    from agilephy.predict.fpga.driver import load_program
    from agilephy.predict.methods import Guarded, Linear, Mlp

    counts = {}
    methods = {"regression": Linear, "guarded regression": Guarded, "a network that learns": Mlp}
    for name, method_class in methods.items():
        load_program(
            simulation,
            compile_method(method_class(number_format=predictor.FORMAT), horizon=1),
            predictor.FORMAT,
            predictor.LANES,
        )
        simulation.send(np.zeros((PREDICTOR_SAMPLE_COUNT, predictor.LANES), np.int64))
        cycles = _receive_cycles(simulation, PREDICTOR_SAMPLE_COUNT)
        counts[f"a six-axis sample, {name}"] = int(cycles[-1] - cycles[-1 - predictor.LANES])
    return counts


def _measure_ris(simulation: VerilatorDevice) -> dict[str, int]:
    from agilephy.ris import make_surface
    from agilephy.ris.fpga import encode_directions, make_setup, write_setup

    write_setup(simulation, make_setup(make_surface("paper")))
    simulation.send(encode_directions([[20, 30]])[:, None])
    cycles = _receive_cycles(simulation)
    return {"a 15 x 15 pattern": int(cycles[-1] - simulation.sent_cycles[0])}


def _measure_ris_cnn(simulation: VerilatorDevice) -> dict[str, float]:
    """Return the shipped networks' cycles per frame, from first input to last output word."""
    from agilephy.ris.engine.driver import Engine, run_schedule

    def measure_cycles_per_frame(engine: Engine, frame_count: int, has_code: bool = False) -> int:
        start_cycle = simulation.cycle
        images = np.zeros((frame_count, *engine.layers[0].input_size, 3), np.uint8)
        run_schedule(simulation, engine.schedule, images, has_code)
        return round((simulation.cycle - start_cycle) / frame_count)

    paper, compact = Engine("paper"), Engine("compact")
    batch_size = paper.schedule.batch_size
    return {
        "a lone frame": measure_cycles_per_frame(paper, 1),
        f"a frame in a batch of {batch_size}": measure_cycles_per_frame(paper, batch_size),
        "compact, the first frame": measure_cycles_per_frame(compact, 1),
        "compact, a later lone frame": measure_cycles_per_frame(compact, 1, has_code=True),
    }


def _measure_wifi_rx(simulation: VerilatorDevice) -> dict[str, float]:
    frame = wifi.transmit(append_fcs(bytes(range(120))), WIFI_RATE_MBPS)[:-1]
    simulation.pace(wifi_rx.CLOCKS_PER_SAMPLE)
    simulation.send([to_sc16(np.pad(frame, (0, WIFI_TAIL_SAMPLES)))])
    cycles = _receive_cycles(simulation)
    return {"last sample to last byte": int(cycles[-1] - simulation.sent_cycles[len(frame) - 1])}


def _measure_wifi_tx(simulation: VerilatorDevice) -> dict[str, float]:
    simulation.send([pack_request(bytes(range(200)), WIFI_RATE_MBPS)])
    cycles = _receive_cycles(simulation)
    return {
        "request to first sample": int(cycles[0] - simulation.sent_cycles[-1]),
        "a symbol at 54 Mb/s": int(cycles[-2] - cycles[-2 - SYMBOL_SAMPLES]),
    }


WORKLOADS: dict[str, Callable[[VerilatorDevice], Mapping[str, float]]] = {
    "bandit": _measure_bandit,
    "cqi_dense": _measure_cqi_dense,
    "cqi_tree": _measure_cqi_tree,
    "predictor": _measure_predictor,
    "ris": _measure_ris,
    "ris_cnn": _measure_ris_cnn,
    "wifi_rx": _measure_wifi_rx,
    "wifi_tx": _measure_wifi_tx,
}


def measure_cycles(simulation: VerilatorDevice) -> Mapping[str, float]:
    """Run the workload of the simulated core, and return its named cycle counts."""
    workload = WORKLOADS.get(simulation.core.name)
    return workload(simulation) if workload else {}


def hash_workload_code(package_directory: Path) -> str:
    """Return a SHA-256 of the Python sources and ONNX models under ``package_directory``.

    The workloads call the compilers and drivers of most subpackages, so it covers all of them.
    """
    digest = hashlib.sha256()
    for path in sorted(package_directory.rglob("*")):
        if path.suffix in (".py", ".onnx"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _get_library_key() -> tuple[str, str]:
    kernels_digest = hashlib.sha256(Path(_kernels.__file__).read_bytes()).hexdigest()
    return hash_workload_code(Path(agilephy.__file__).parent), kernels_digest


def get_cached_cycles(core: Core) -> dict[str, float]:
    """Return `measure_cycles` of ``core``, cached until its Verilog or the library changes."""

    def write_cycles(directory: Path) -> Path:
        with VerilatorDevice(core) as simulation:
            counts = measure_cycles(simulation)
        (directory / "cycles.json").write_text(json.dumps(dict(counts), default=float))
        return directory / "cycles.json"

    cache_key = (build_core(core).name, _get_library_key())
    return json.loads(build_cached(f"{core.module}.json", {}, cache_key, write_cycles).read_text())
