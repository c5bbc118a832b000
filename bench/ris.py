# SPDX-License-Identifier: GPL-3.0-or-later
"""The RIS solvers' speed by interface, beside the same sweep in NumPy and the paper's figures.

The arguments select groups: narrowband, wideband, csi and link.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import product, starmap
from pathlib import Path
from typing import Any

import numpy as np

from agilephy import ris
from agilephy.cli.output import print_table
from agilephy.ris.blind_search.evaluation import WidebandMeter, make_rayleigh_meter, search_greedy
from agilephy.ris.multipath import Multipath, split_cascade
from timing import measure_cpu_s, measure_mean_s, time_command

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.ris_channels import (
    CupModel,
    compute_optimality_ratio,
    compute_rates,
    make_multipath_channel,
)
from support.waiting import wait_until

PAPER_LATENCY = "1.03 ms, the paper's FPGA"
TRIAL_COUNT, CSI_TRIAL_COUNT = 40, 8
CUP_USER_COUNT, CUP_OBSTRUCTED_COUNT = 50, 14
BLOCK_TIMEOUT_S = 120
Row = tuple[str, str, str, str]


def format_duration(seconds: float) -> str:
    unit, scale = next(
        pair for pair in (("s", 1), ("ms", 1e3), ("us", 1e6)) if seconds * pair[1] >= 1
    )
    return f"{seconds * scale:.3g} {unit}"


def measure_steer_s(steerer: ris.Steerer, pairs: list[list[float]]) -> float:
    return measure_cpu_s(lambda: list(starmap(steerer.steer, pairs))) / len(pairs)


def solve_with_numpy(cascade: np.ndarray) -> np.ndarray:
    flipped = cascade.imag < 0
    upper = np.where(flipped, -cascade, cascade)
    order = np.argsort(np.angle(upper))
    count = np.abs(upper.sum() - 2 * np.cumsum(upper[order])).argmax() + 1
    flipped[order[:count]] ^= True
    return flipped


def measure_library() -> Iterator[Row]:
    rng = np.random.default_rng(7)
    angles = rng.uniform([-25, -180], [25, 180], (5000, 2))
    for name, method, target, count in (
        ("paper", "exact", "host", 5000),
        ("paper", "greedy", "host", 300),
        ("paper", "cnn", "host", 200),
        ("paper", "sweep", "verilator", 500),
        ("opensourceris", "exact", "host", 5000),
        ("64x64", "exact", "host", 300),
    ):
        with ris.Steerer(ris.make_surface(name), method=method, target=target) as steerer:
            duration = format_duration(measure_steer_s(steerer, angles[:count].tolist()))
        yield (
            f"steer, {name}, {method} on {target}",
            "library",
            duration,
            PAPER_LATENCY * (name == "paper"),
        )
    for n_cells, count in ((225, 2000), (100_000, 3), (1_000_000, 1)):
        rows = rng.standard_normal((count, 2 * n_cells)).view(complex)
        kernel_duration, numpy_duration = (
            format_duration(measure_mean_s(solver, rows))
            for solver in (ris.solve, solve_with_numpy)
        )
        yield f"solve, {n_cells:,} cells", "library", kernel_duration, f"{numpy_duration} in NumPy"
    states = np.exp(2j * np.pi * np.arange(16) / 16)
    duration = format_duration(measure_cpu_s(partial(ris.solve, rows[0, :100_000], states)))
    yield "solve, 100,000 cells of 4 bits", "library", duration, ""
    beams, nulls = [ris.Direction(20, 10), ris.Direction(33, 120)], [ris.Direction(28, 0)]
    for name in ("paper", "100x100"):
        surface = ris.make_surface(name)
        duration = format_duration(measure_cpu_s(partial(ris.solve_beams, surface, beams, nulls)))
        yield f"two beams and a null, {name}", "library", duration, ""


def measure_searches() -> Iterator[Row]:
    for n_cells, trials in ((256, TRIAL_COUNT), (1024, 1)):
        results = []
        for method in (ris.search, search_greedy):
            meters, start = (
                [make_rayleigh_meter(n_cells, 1000 + n) for n in range(trials)],
                time.process_time(),
            )
            losses_db = [
                meter.compute_loss_db(method(meter, n_cells, budget=4 * n_cells, seed=0))
                for meter in meters
            ]
            median_db, tail_db = np.percentile(losses_db, [50, 95])
            duration = format_duration((time.process_time() - start) / trials)
            results.append(f"{duration}; loss {median_db:.2f} dB, 95% under {tail_db:.2f}")
        yield f"search, {n_cells} cells", "library", results[0], f"greedy {results[1]}"


def measure_commands() -> Iterator[Row]:
    for arguments in (
        "solve --to 20,30",
        "solve --to 20,30 --surface 1000x1000",
        "solve --to 20,30 --method cnn",
        "solve --to 20,30 --target verilator",
        "search",
        "codebook",
    ):
        yield (
            arguments,
            "command",
            format_duration(time_command("ris", *arguments.split(), "--json").cpu_s),
            "",
        )


def measure_messages_s(configurator: Any, port: str, messages: list) -> float:
    """Return the block's CPU time for each message, every one of which publishes a pattern."""
    import pmt
    from gnuradio import blocks, gr

    graph, store = gr.top_block(), blocks.message_debug()
    graph.msg_connect(configurator, "pattern", store, "store")
    for message in messages:
        configurator.to_basic_block()._post(pmt.intern(port), message)
    start = time.process_time()
    graph.start()
    wait_until(lambda: store.num_messages() >= len(messages), BLOCK_TIMEOUT_S)
    duration_s = time.process_time() - start
    graph.stop()
    graph.wait()
    return duration_s / len(messages)


def measure_block() -> Iterator[Row]:
    """Time the block with the FPGA core. bench/blocks.py times it on the host."""
    import pmt
    from gnuradio import agilephy

    messages = [pmt.init_f32vector(2, [theta, 30]) for theta in np.linspace(-60, 60, 500)]
    configurator = agilephy.ris_configurator("paper", target="verilator")
    duration = format_duration(measure_messages_s(configurator, "aim", messages))
    yield "aim, paper on verilator", "block", duration, ""


def measure_wideband_optimality() -> Iterator[Row]:
    rng = np.random.default_rng(1000)
    for objective in ("sum_rate", "min_rate"):
        ratios, duration_s = [], 0.0
        for user_count, snr_db, _ in product((1, 2, 4), (-10, 10, 30), range(3)):
            cascade, direct = make_multipath_channel(rng, user_count, 16, 14, 16)
            arguments = cascade, (1, -1), direct, 10 ** (-snr_db / 10), objective
            duration_s += measure_cpu_s(partial(ris.solve_wideband, *arguments), 1)
            ratios.append(compute_optimality_ratio(ris.solve_wideband(*arguments), *arguments))
        duration = format_duration(duration_s / len(ratios))
        result = f"{np.mean(ratios):.2%} of exhaustive search, {min(ratios):.2%} at worst"
        yield f"{objective}, 14 cells", "library", duration, result


def measure_cup() -> Iterator[Row]:
    model, rates, durations_s = CupModel(seed=1000), [], []
    for user in range(CUP_USER_COUNT):
        cascade, direct = model.draw_user(has_line_of_sight=user >= CUP_OBSTRUCTED_COUNT)
        start = time.process_time()
        pattern = ris.solve_wideband(cascade, model.states, direct, model.NOISE_POWER)
        durations_s.append(time.process_time() - start)
        patterns = pattern, model.solve_by_power_iteration(cascade, direct)
        reflections = [
            *model.states[list(patterns)],
            *map(model.compute_coupled_reflections, patterns),
        ]
        rates.append(compute_rates(cascade, np.transpose(reflections), direct, model.NOISE_POWER))
    mean_s, max_s = sum(durations_s) / len(durations_s), max(durations_s)
    duration = f"{format_duration(mean_s)}, {format_duration(max_s)} at most"
    for name, (ours, theirs) in zip(
        ("", ", coupled"), np.transpose(rates).reshape(2, 2, -1), strict=True
    ):
        result = (
            f"{ours.mean():.2f} bit/s/Hz against the organiser's {theirs.mean():.2f}; "
            f"lowest ratio {min(ours / theirs):.4f}"
        )
        yield f"SP Cup user{name}", "library", duration, result


def measure_wideband_interfaces() -> Iterator[Row]:
    import pmt
    from gnuradio import agilephy

    rng = np.random.default_rng(0)
    for side, subcarrier_count in ((16, 52), (64, 500)):
        cascade = make_multipath_channel(rng, 1, subcarrier_count, side**2, 8)[0][0]
        name = f"wideband, {side**2:,} cells x {subcarrier_count} subcarriers"
        yield (
            name,
            "library",
            format_duration(measure_cpu_s(partial(ris.solve_wideband, cascade))),
            "",
        )
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, cascade)
            usage = time_command("ris", "solve", "--channel", file.name, "--json")
        yield name, "command", format_duration(usage.cpu_s), ""
        pdu = pmt.cons(pmt.make_dict(), pmt.init_c32vector(cascade.size, cascade.ravel().tolist()))
        configurator = agilephy.ris_configurator(f"{side}x{side}", "wideband")
        yield (
            name,
            "block",
            format_duration(measure_messages_s(configurator, "channel", [pdu] * 2)),
            "",
        )


def measure_csi_searches() -> Iterator[Row]:
    surface, ends = ris.make_surface("16x16"), (ris.Direction(20, 30), ris.Direction(0, 0))
    for feedback, budget in (("csi", 384), ("csi", 512), ("power", 1024), ("power", 2048)):
        losses_db, duration_s = [], 0.0
        for seed in range(1000, 1000 + CSI_TRIAL_COUNT):
            cascade, _ = split_cascade(
                surface, Multipath(50, seed=seed).compute_taps(surface, *ends)
            )
            meter, start = WidebandMeter(cascade, seed=seed), time.process_time()
            pattern = ris.search(
                getattr(meter, f"measure_{feedback}"), 256, budget=budget, seed=seed
            )
            duration_s += time.process_time() - start
            losses_db.append(meter.compute_loss_db(pattern))
        result = f"loss {np.median(losses_db):.2f} dB, {max(losses_db):.2f} at worst"
        name = f"search in multipath, {budget} readings of {feedback}"
        yield name, "library", format_duration(duration_s / CSI_TRIAL_COUNT), result


def measure_csi_interfaces() -> Iterator[Row]:
    from gnuradio import agilephy, blocks, gr

    options = "--surface 16x16 --feedback csi --delay-spread-ns 50 --budget 512 --json"
    name = "search in multipath, 512 readings of csi"
    yield (
        name,
        "command",
        format_duration(time_command("ris", "search", *options.split()).cpu_s),
        "",
    )
    configurator = agilephy.ris_configurator(
        "16x16", "search", budget=512, follow=False, skip=0, seed=0, feedback="csi"
    )
    path = agilephy.ris_channel("16x16", delay_spread_ns=50)
    graph, framer, receiver = gr.top_block(), agilephy.data_framer(), agilephy.receiver(report_ms=1)
    transmitter = agilephy.transmitter(36, pad_before_us=20, pad_after_us=891.95)  # To 1 ms.
    graph.connect(transmitter, path, blocks.multiply_const_cc(10), receiver)
    graph.msg_connect(configurator, "pattern", path, "pattern")
    graph.msg_connect(path, "shown", framer, "payload")
    graph.msg_connect(framer, "psdu", transmitter, "psdu")
    for port in ("psdu", "counters"):
        graph.msg_connect(receiver, port, configurator, "power")
    start = time.process_time()
    graph.start()
    wait_until(lambda: configurator.searcher.done, BLOCK_TIMEOUT_S)
    yield (
        name,
        "block",
        format_duration(time.process_time() - start),
        "with transmitter and receiver",
    )
    graph.stop()
    graph.wait()


def measure_link() -> Iterator[Row]:
    from agilephy import air, link

    scenario = air.load_scenario(Path(__file__).parents[1] / "examples" / "ris_multipath.toml")
    for seed, snr_db in ((1001, 22), (1002, 25), (1003, 28)):
        goodputs_mbps, start = [], time.process_time()
        for steering, start_s in (("search", 6), ("exact", 0.5)):
            changes = {"seed": seed, "channel.108.snr_db": snr_db, "surface.steering": steering}
            simulation = link.Simulation(
                scenario.override(changes), [link.Saturate()], [], level="frames"
            )
            simulation.run_until(start_s)
            bytes_before = simulation.get_result().bytes_delivered
            simulation.run_until(start_s + 1)
            goodputs_mbps.append((simulation.get_result().bytes_delivered - bytes_before) * 8e-6)
        result = "{:.1f} Mb/s; {:.1f} with the true channel's pattern".format(*goodputs_mbps)
        yield (
            f"link in multipath, {snr_db} dB",
            "library",
            format_duration(time.process_time() - start),
            result,
        )


GROUPS = {
    "narrowband": (measure_library, measure_searches, measure_commands, measure_block),
    "wideband": (measure_wideband_optimality, measure_cup, measure_wideband_interfaces),
    "csi": (measure_csi_searches, measure_csi_interfaces),
    "link": (measure_link,),
}

if __name__ == "__main__":
    rows = [row for name in sys.argv[1:] or GROUPS for measure in GROUPS[name] for row in measure()]
    print_table(("Feature", "Interface", "CPU time", "Baseline or result"), rows)
