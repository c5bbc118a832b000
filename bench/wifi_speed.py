# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's speed through each interface, in million samples per CPU-second.

gr-ieee802-11 is timed in the same run if it and its ``wifi_phy_hier`` can be imported.
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import agilephy, blocks, gr
from gnuradio.agilephy.pdus import make_pdu, symbol

import timing
from agilephy import _kernels, wifi
from agilephy.cli.output import print_table
from reference_waveforms import ppdu_signals, wifi_reference
from reference_waveforms import wifi_worst_cases as worst

RECEIVE_CASES = ((6, 1500), (24, 1500), (54, 1500), (24, 100), (0, 0))
TRANSMIT_RATES_MBPS = (6, 54)
AGGREGATE_CASES = (
    *(wifi.TxVector("vht", mcs) for mcs in range(9)),
    wifi.TxVector("ht", 7),
    wifi.TxVector("vht", 8, guard_interval_ns=400),
    wifi.TxVector("ht", 15),
    wifi.TxVector("vht", 8, spatial_streams=2),
    wifi.TxVector("vht", 9, 40),
    wifi.TxVector("vht", 9, 80),
    wifi.TxVector("vht", 9, 80, spatial_streams=2),
    wifi.TxVector("ht", 7, coding="bcc"),
    wifi.TxVector("vht", 9, 80, "bcc"),
)
SINGLE_MPDU_HT_MCS = (0, 4, 7)
MPDU_OCTETS = 1500
MAX_MPDU_COUNT = 64  # One block ack.
AGGREGATE_SAMPLE_COUNT = 4_000_000
THRESHOLD_MARGIN_DB = 3
SAMPLE_COUNT = 20_000_000
PEER_SAMPLE_COUNT = 2_000_000
FLOWGRAPH_TIMEOUT_S = 600
REPEAT_COUNT = 3
INTERFACES = ("library", "command", "flowgraph")
BASELINE_CASES = ((54, 35), (54, 19), (54, 15), (24, 35), (6, 35))  # Mb/s and SNR in dB.
BASELINE_OCTETS = 1520
BASELINE_SAMPLE_COUNT = 8_000_000
WORST_CASE_SAMPLE_COUNT = 1_000_000
WORST_CASE_COPIES = 20  # Enough that the work budget's initial credit adds at most a tenth.
OFFLINE_COPIES = 5
COMMAND_COPIES = 10  # The command reads this many copies of the waveform, start-up included.


def measure_msps(prepare: Callable[[], Callable[[], int]]) -> float:
    """Return the best speed of the job that ``prepare`` builds; the job returns a sample count."""
    speeds = []
    for _ in range(REPEAT_COUNT):
        run = prepare()
        start = timing.get_cpu_time_s()
        sample_count = run()
        speeds.append(sample_count / (timing.get_cpu_time_s() - start) / 1e6)
    return max(speeds)


def run_library_receiver(
    waveform: np.ndarray, frame_count: int, chunk_size: int, bandwidth_mhz: int = 20
) -> int:
    receiver = wifi.Receiver(bandwidth_mhz=bandwidth_mhz)
    decoded_count = sum(
        len(receiver.process(waveform[..., offset : offset + chunk_size]))
        for offset in range(0, waveform.shape[-1], chunk_size)
    )
    assert decoded_count + len(receiver.flush()) == frame_count
    return waveform.shape[-1]


def run_command(arguments: list[Any], sample_count: int) -> int:
    timing.time_command(*arguments)
    return sample_count


def make_peer_phy(rate: int) -> Any:
    import ieee802_11
    from wifi_phy_hier import wifi_phy_hier

    encoding = ieee802_11.Encoding(wifi.RATES_MBPS.index(rate or 6))
    return wifi_phy_hier(bandwidth=20e6, encoding=encoding, frequency=5.18e9)


def connect_agilephy(graph: Any, sources: list[Any], sink: Any, bandwidth_mhz: int = 20) -> None:
    receiver = agilephy.receiver(bandwidth_mhz, antennas=len(sources))
    for port, source in enumerate(sources):
        graph.connect(source, (receiver, port))
    graph.msg_connect(receiver, "psdu", sink, "store")


def connect_ieee802_11(graph: Any, sources: list[Any], sink: Any) -> None:
    graph.peer_phy = make_peer_phy(6)  # A hierarchical block needs a reference from Python.
    graph.connect(sources[0], graph.peer_phy, blocks.null_sink(gr.sizeof_gr_complex))
    graph.msg_connect(graph.peer_phy, "mac_out", sink, "store")


def prepare_receive_flowgraph(
    paths: list[Path], sample_count: int, min_frame_count: int, connect: Callable[..., None]
) -> Callable[[], int]:
    graph, sink = gr.top_block(), blocks.message_debug()
    sources = [
        blocks.file_source(gr.sizeof_gr_complex, str(path), False, 0, sample_count)
        for path in paths
    ]
    connect(graph, sources, sink)

    def run() -> int:
        graph.start()
        previous_progress = None
        # A peer never finishes by itself, and may miss frames.
        while previous_progress != (
            progress := (sources[0].nitems_written(0), sink.num_messages())
        ):
            previous_progress = progress
            time.sleep(0.5)
        graph.stop()
        graph.wait()
        assert sink.num_messages() >= min_frame_count, sink.num_messages()
        return sample_count

    return run


def prepare_transmit_flowgraph(
    psdu: bytes, rate: int, sample_count: int, use_agilephy: bool
) -> Callable[[], int]:
    graph = gr.top_block()
    length = wifi.count_frame_samples(len(psdu), rate)
    count = min(sample_count // length, 4000)
    transmitter = agilephy.transmitter(rate) if use_agilephy else make_peer_phy(rate)
    sink = blocks.null_sink(gr.sizeof_gr_complex)
    graph.connect(transmitter, sink)
    if not use_agilephy:
        graph.connect(blocks.vector_source_c([0j]), transmitter)
    input_block = transmitter if use_agilephy else transmitter.ieee802_11_mapper_0
    pdu = make_pdu(psdu)
    for _ in range(count):
        input_block.to_basic_block()._post(symbol("psdu" if use_agilephy else "in"), pdu)

    def run() -> int:
        graph.start()
        deadline_s = time.monotonic() + FLOWGRAPH_TIMEOUT_S
        while sink.nitems_read(0) < count * length and time.monotonic() < deadline_s:
            time.sleep(0.01)
        graph.stop()
        graph.wait()
        if sink.nitems_read(0) < count * length:
            raise TimeoutError(f"the transmitter did not finish in {FLOWGRAPH_TIMEOUT_S} s")
        return count * length

    return run


def measure_receiver(rate: int, octets: int, work_directory: Path) -> dict[str, float]:
    waveform, psdus = wifi_reference.make_speed_waveform(rate, octets, SAMPLE_COUNT)
    column = {}
    for target in reversed(_kernels.list_simd_targets()[:-1]):
        _kernels.select_simd_target(target)
        column[f"library, {target}"] = measure_msps(
            lambda: partial(run_library_receiver, waveform, len(psdus), 65536)
        )
    column["library, chunks of 1024"] = measure_msps(
        lambda: partial(run_library_receiver, waveform, len(psdus), 1024)
    )
    path = work_directory / "samples.cf32"
    with path.open("wb") as file:
        for _ in range(COMMAND_COPIES):
            waveform.tofile(file)
    for name, options in (("", ["--pcap", work_directory / "out.pcap"]), (" --json", ["--json"])):
        run = partial(run_command, ["rx", path, *options], COMMAND_COPIES * len(waveform))
        column[f"command{name}"] = measure_msps(partial(partial, run))
    column["flowgraph"] = measure_msps(
        partial(prepare_receive_flowgraph, [path], len(waveform), len(psdus) - 1, connect_agilephy)
    )
    if importlib.util.find_spec("wifi_phy_hier"):
        frame_count = len(psdus) * PEER_SAMPLE_COUNT // len(waveform)
        column["gr-ieee802-11"] = measure_msps(
            partial(
                prepare_receive_flowgraph,
                [path],
                PEER_SAMPLE_COUNT,
                frame_count // 2,
                connect_ieee802_11,
            )
        )
    return column


def measure_transmitter(rate: int, work_directory: Path) -> dict[str, float]:
    psdu = wifi_reference.make_random_psdu(np.random.RandomState(rate), 1500)
    length = wifi.count_frame_samples(len(psdu), rate)

    def run_library_transmitter() -> int:
        return sum(len(wifi.transmit(psdu, rate)) for _ in range(SAMPLE_COUNT // length))

    column = {}
    for target in reversed(_kernels.list_simd_targets()[:-1]):
        _kernels.select_simd_target(target)
        column[f"library, {target}"] = measure_msps(lambda: run_library_transmitter)
    frame_count = COMMAND_COPIES * SAMPLE_COUNT // length
    (work_directory / "payload").write_bytes(np.random.default_rng(rate).bytes(frame_count * 1464))
    arguments = ["tx", work_directory / "payload", "-", "--rate", rate, "--payload-bytes", 1464]
    column["command"] = measure_msps(lambda: partial(run_command, arguments, frame_count * length))
    column["flowgraph"] = measure_msps(
        partial(prepare_transmit_flowgraph, psdu, rate, 5 * SAMPLE_COUNT, True)
    )
    if importlib.util.find_spec("wifi_phy_hier"):
        column["gr-ieee802-11"] = measure_msps(
            partial(prepare_transmit_flowgraph, psdu, rate, SAMPLE_COUNT, False)
        )
    return column


def measure_ppdus(
    tx_vector: wifi.TxVector, mpdu_count: int, snr_db: float, directory: Path
) -> list[str]:
    """Return a table row for PPDUs of ``mpdu_count`` MPDUs, 16 us apart in AWGN."""
    bandwidth_mhz = tx_vector.bandwidth_mhz
    airtime_s = tx_vector.compute_airtime_s(tx_vector.count_psdu_octets([MPDU_OCTETS] * mpdu_count))
    ppdu_count = round(AGGREGATE_SAMPLE_COUNT / (airtime_s * bandwidth_mhz * 1e6))
    chains, mpdus = ppdu_signals.make_ppdu_sequence(tx_vector, ppdu_count, mpdu_count, MPDU_OCTETS)
    waveform = ppdu_signals.add_noise(ppdu_signals.mix_chains(chains), snr_db)
    sample_count = waveform.shape[1]
    paths = [directory / f"antenna{index}.cf32" for index in range(len(waveform))]
    for samples, path in zip(waveform, paths, strict=True):
        samples.tofile(path)
    library_msps = measure_msps(
        lambda: partial(run_library_receiver, waveform, len(mpdus), 65536, bandwidth_mhz)
    )
    connect = partial(connect_agilephy, bandwidth_mhz=bandwidth_mhz)
    speeds = [
        library_msps * 8 * MPDU_OCTETS * len(mpdus) / sample_count,
        library_msps,
        measure_msps(partial(prepare_receive_flowgraph, paths, sample_count, len(mpdus), connect)),
    ]
    mode = (
        f"{tx_vector.format} MCS {tx_vector.mcs}, {bandwidth_mhz} MHz, {tx_vector.coding}, "
        f"{tx_vector.guard_interval_ns} ns, {tx_vector.spatial_streams} SS"
    )
    return [mode, str(mpdu_count), *(f"{value:.1f}" for value in (snr_db, *speeds))]


def print_ht_and_vht_speeds() -> None:
    header = ["mode", "MPDUs", "SNR dB", "library Mb/s", "library MS/s", "flowgraph MS/s"]
    with tempfile.TemporaryDirectory() as name:
        rows = []
        for tx_vector in AGGREGATE_CASES:
            max_count = tx_vector.compute_max_psdu_octets(1) // (MPDU_OCTETS + 4)
            snr_db = ppdu_signals.get_threshold_snr_db(tx_vector) + THRESHOLD_MARGIN_DB
            rows.append(
                measure_ppdus(tx_vector, min(max_count, MAX_MPDU_COUNT), snr_db, Path(name))
            )
        print_table(header, rows, f"A-MPDUs, {THRESHOLD_MARGIN_DB} dB above the SNR of 10% PER")
        rows = [
            measure_ppdus(wifi.TxVector("ht", mcs, coding="bcc"), 1, 35, Path(name))
            for mcs in SINGLE_MPDU_HT_MCS
        ]
    print_table(header, rows, "HT without aggregation")


def print_non_ht_speeds() -> None:
    columns = {}
    with tempfile.TemporaryDirectory() as work_directory:
        for rate, octets in RECEIVE_CASES:
            name = f"rx {rate}, {octets} B" if rate else "rx noise"
            columns[name] = measure_receiver(rate, octets, Path(work_directory))
        for rate in TRANSMIT_RATES_MBPS:
            columns[f"tx {rate}"] = measure_transmitter(rate, Path(work_directory))
    rows = [
        [
            interface,
            *(
                f"{column[interface]:.1f}" if interface in column else ""
                for column in columns.values()
            ),
        ]
        for interface in next(iter(columns.values()))
    ]
    print_table(["", *columns], rows, __doc__.splitlines()[0])
    if rows[-1][0] != "gr-ieee802-11":
        print("gr-ieee802-11 cannot be imported, and was not timed.")


def measure_interface(python: str, interface: str, copy_count: int, paths: list[Path]) -> float:
    script = Path(__file__).with_name("time_receiver.py")
    return float(subprocess.check_output([python, script, interface, str(copy_count), *paths]))


def print_baseline_comparison(baseline_python: str, interfaces: list[str]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "samples.cf32")
        for rate, snr_db in BASELINE_CASES:
            wifi_reference.make_speed_waveform(
                rate, BASELINE_OCTETS, BASELINE_SAMPLE_COUNT, snr_db
            )[0].tofile(path)
            for interface in interfaces:
                copy_count = COMMAND_COPIES if interface == "command" else 3
                runs = [
                    [
                        measure_interface(python, interface, copy_count, [path])
                        for python in (baseline_python, sys.executable)
                    ]
                    for _ in range(1 if interface == "command" else REPEAT_COUNT)
                ]
                baseline, current = np.max(runs, axis=0)
                rows.append(
                    [
                        f"{rate} Mb/s, {snr_db} dB",
                        interface,
                        f"{baseline:.0f}",
                        f"{current:.0f}",
                        f"{current / baseline:.2f}",
                    ]
                )
    print_table(
        ["input", "interface", "baseline", "this", "ratio"], rows, "MS/s against the baseline"
    )


def make_worst_cases() -> dict[str, tuple[np.ndarray, float]]:
    """Return the period of each input that is slow to decode, and its SNR in dB."""
    one_stream, two_streams = (wifi.TxVector("vht", 7, spatial_streams=n) for n in (1, 2))
    header = worst.repeat_samples(worst.make_non_ht_header(6), WORST_CASE_SAMPLE_COUNT)
    tones = sum(
        ppdu_signals.shift_frequency(np.full(header.shape, 0.07), turns)
        for turns in (0.07, -0.19, 0.31)
    )
    frame = wifi.transmit(bytes(BASELINE_OCTETS), 48)
    return {
        "6 Mb/s headers": (header, 35),
        "6 Mb/s headers at 2 dB": (header, 2),
        "6 Mb/s headers, three tones": (header + tones, 35),
        "48 Mb/s headers": (worst.make_non_ht_header(48), 35),
        "HT headers": (worst.make_ht_header(wifi.TxVector("ht", 1)), 35),
        "VHT headers": (worst.make_ht_header(one_stream), 35),
        "VHT headers, two streams": (worst.make_ht_header(two_streams), 35),
        "VHT headers of falling power": (worst.make_falling_headers(two_streams), 200),
        "HE headers": (worst.make_he_header(), 35),
        "preambles": (worst.make_preamble(), 35),
        "endless L-STF": (worst.make_stf_period(), 35),
        "endless L-STF at 0 dB": (worst.make_stf_period(), 0),
        "10-byte frames, bad FCS": (wifi.transmit(bytes(10), 48), 35),
        "clipped frames, bad FCS": (
            frame.view(np.float32).clip(-0.12, 0.12).view(np.complex64),
            60,
        ),
        "failing LDPC": (ppdu_signals.make_ppdu_sequence(one_stream, 50, 1, MPDU_OCTETS)[0], 16),
        "two streams, noise as data": (worst.make_header_with_noise_data(two_streams), 35),
        "two streams in fading": (
            worst.make_faded_ppdus(two_streams, 1, WORST_CASE_SAMPLE_COUNT),
            24,
        ),
    }


def measure_offline_msps(samples: np.ndarray) -> float:
    """Return the speed with the work budget of a recording, which `rx FILE` also has."""
    repeated = np.tile(samples, OFFLINE_COPIES)
    start_s = timing.get_cpu_time_s()
    wifi.receive(repeated)
    return repeated.shape[-1] / (timing.get_cpu_time_s() - start_s) / 1e6


def print_worst_cases(interfaces: list[str]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for case, (period, snr_db) in make_worst_cases().items():
            samples = ppdu_signals.add_noise(
                worst.repeat_samples(period, WORST_CASE_SAMPLE_COUNT), snr_db, seed=17
            )
            paths = [Path(name, f"antenna{index}.cf32") for index in range(len(samples))]
            for antenna, path in zip(samples, paths, strict=True):
                antenna.tofile(path)
            speeds = [
                ""  # A raw file has one antenna.
                if interface == "command" and len(paths) > 1
                else f"{measure_interface(sys.executable, interface, WORST_CASE_COPIES, paths):.0f}"
                for interface in interfaces
            ]
            rows.append([case, *speeds, f"{measure_offline_msps(samples):.1f}"])
    print_table(["input", *interfaces, "wifi.receive"], rows, "MS/s on the slowest inputs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", choices=("non-ht", "ht-vht", "worst"), help="print only this table"
    )
    parser.add_argument(
        "--baseline", metavar="PYTHON", help="only compare with the agilephy of this interpreter"
    )
    parser.add_argument(
        "--interfaces",
        nargs="+",
        choices=INTERFACES,
        default=list(INTERFACES),
        help="for the baseline and the slowest inputs",
    )
    arguments = parser.parse_args()
    if arguments.baseline:
        print_baseline_comparison(arguments.baseline, arguments.interfaces)
        return
    if arguments.only in (None, "non-ht"):
        print_non_ht_speeds()
    if arguments.only in (None, "ht-vht"):
        print_ht_and_vht_speeds()
    if arguments.only in (None, "worst"):
        print_worst_cases(arguments.interfaces)


if __name__ == "__main__":
    main()
