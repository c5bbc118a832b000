# SPDX-License-Identifier: GPL-3.0-or-later
"""Benchmark of the Wi-Fi cores in Verilator: cycle counts, simulation speed and sensitivity."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from agilephy import air, link, wifi
from agilephy.cli.output import print_table
from agilephy.offload import VerilatorDevice
from agilephy.offload import wifi as offloaded
from agilephy.offload.cores import wifi_rx, wifi_tx
from agilephy.offload.wifi.packets import from_sc16, pack_ht_request, pack_request, to_sc16
from agilephy.wifi.mac import append_fcs
from agilephy.wifi.standard import FRAME_POWER, SAMPLE_RATE_HZ, SIFS_S
from reference_waveforms import ppdu_signals, wifi_reference
from timing import measure_cpu_s

PSDU_LENGTHS = (*range(5, 170, 3), 1500, 4095)
SNR_STEP_DB = 0.5
SIFS_SAMPLES = round(SIFS_S * SAMPLE_RATE_HZ)
# The initial SNR of each threshold search, by channel and rate.
INITIAL_SNR_DB = {
    "awgn": {6: 0.5, 9: 3.0, 12: 3.5, 18: 6.0, 24: 9.0, 36: 12.0, 48: 16.5, 54: 18.0},
    "rayleigh": {6: 3.5, 24: 12.5, 54: 22.5},
}
HT_INITIAL_SNR_DB = (0.25, 3.25, 5.75, 8.5, 12.0, 16.0, 17.5, 19.0)  # The host's, by MCS.
HT_MPDU_OCTETS = 1458
HT_GAP_SAMPLES = 800
LINK_SCENARIOS = {
    "clean": {},
    "Wi-Fi network offering 10 Mb/s": {
        "wifi_network": [{"channel": 36, "stations": 2, "offered_mbps": 10}]
    },
}


def decode_psdus(samples: np.ndarray) -> list[bytes]:
    receiver = offloaded.Receiver()
    return [frame.psdu for frame in receiver.process(samples) + receiver.flush()]


def make_ht_vector(mcs: int, guard_interval_ns: int = 800) -> wifi.TxVector:
    return wifi.TxVector("ht", mcs, coding="bcc", guard_interval_ns=guard_interval_ns)


def measure_cycles(rate: int | wifi.TxVector) -> list[str]:
    """Run frames of PSDU_LENGTHS through both cores, and return a row of worst-case figures."""
    sent = [append_fcs(np.random.default_rng(n).bytes(n - 4)) for n in PSDU_LENGTHS]
    if isinstance(rate, wifi.TxVector):
        name, symbol_samples = f"MCS {rate.mcs}, {rate.guard_interval_ns} ns", 72
        requests = [pack_ht_request([psdu], rate) for psdu in sent]
        references = [wifi.transmit_ppdu([psdu], rate) for psdu in sent]
    else:
        name, symbol_samples = f"{rate} Mb/s", 80
        requests = [pack_request(psdu, rate) for psdu in sent]
        references = [wifi.transmit(psdu, rate) for psdu in sent]
    with VerilatorDevice(wifi_tx.CORE) as core:
        core.send(requests)
        output = core.receive(len(sent))
    assert output.cycle is not None
    symbol_cycles = output.cycle[-2] - output.cycle[-2 - symbol_samples]
    bursts = [from_sc16(burst) for burst in output.split_packets()]
    error = max(
        np.linalg.norm(burst - reference) / np.linalg.norm(burst)
        for burst, reference in zip(bursts, references, strict=True)
    )
    # A non-HT burst ends with one sample of its window.
    parts = [np.pad(burst, (0, SIFS_SAMPLES - len(burst) % 2)) for burst in bursts]
    with VerilatorDevice(wifi_rx.CORE) as core:
        core.pace(wifi_rx.CLOCKS_PER_SAMPLE)
        core.send([to_sc16(np.concatenate(parts))])
        output = core.receive(len(sent))
        assert output.cycle is not None
        end_cycles = core.sent_cycles[np.cumsum([len(part) for part in parts]) - SIFS_SAMPLES - 1]
        latency = max(output.cycle[output.last] - end_cycles)
        error_db = round(20 * np.log10(error))
        return list(map(str, (name, symbol_cycles, error_db, core.max_input_delay_cycles, latency)))


def measure_msps(job: Callable[[], object], sample_count: int) -> str:
    return f"{sample_count / measure_cpu_s(job, 2) / 1e6:.2f}"


def measure_speeds(rate: int, length: int) -> list[str]:
    samples, sent = wifi_reference.make_speed_waveform(rate, length, 200_000)
    receiver = offloaded.Receiver()
    chunks = np.array_split(samples, len(samples) // 512)
    return [
        f"{rate} Mb/s, {length} B" if rate else "noise",
        measure_msps(lambda: decode_psdus(samples), len(samples)),
        measure_msps(lambda: [receiver.process(chunk) for chunk in chunks], len(samples)),
        measure_msps(
            lambda: [offloaded.transmit(psdu, rate) for psdu in sent],
            len(sent) * wifi.count_frame_samples(length, rate),
        )
        if rate
        else "",
    ]


def search_threshold_db(
    measure_per: Callable[[float], float], snr_db: float, frame_count: int
) -> str:
    """Return the SNR at which the PER crosses the target, searching from ``snr_db``."""
    per_by_snr_db: dict[float, float] = {}
    while snr_db not in per_by_snr_db:
        per = per_by_snr_db[snr_db] = measure_per(snr_db)
        snr_db += SNR_STEP_DB if per > wifi_reference.TARGET_PER else -SNR_STEP_DB
    return f"{wifi_reference.interpolate_threshold_db(per_by_snr_db, frame_count):.1f}"


def measure_non_ht_per(channel: str, rate: int, frame_count: int, snr_db: float) -> float:
    case = wifi_reference.Case(channel, rate, snr_db, 1000, frame_count)
    return wifi_reference.measure_per(case, decode_psdus)


def measure_ht_thresholds(tx_vector: wifi.TxVector, frame_count: int) -> list[str]:
    """Return the thresholds in AWGN of the core and of the host, on the same waveforms."""
    rng = np.random.default_rng(tx_vector.mcs)
    sent = [append_fcs(rng.bytes(HT_MPDU_OCTETS - 4)) for _ in range(frame_count)]
    parts = []
    for index, mpdu in enumerate(sent):
        ppdu = wifi.transmit_ppdu([mpdu], tx_vector, scrambler_state=index % 127 + 1)
        cfo_turns = rng.uniform(-1, 1) * wifi_reference.MAX_CFO_HZ / SAMPLE_RATE_HZ
        ppdu *= np.exp(2j * np.pi * (cfo_turns * np.arange(len(ppdu)) + rng.random()))
        parts.append(np.pad(ppdu, HT_GAP_SAMPLES // 2))
    signal = np.concatenate(parts)
    noise = ppdu_signals.draw_gaussian(rng, len(signal))

    def measure_per(decode: Callable[[np.ndarray], list[bytes]], snr_db: float) -> float:
        samples = signal + noise * np.float32(np.sqrt(FRAME_POWER / 10 ** (snr_db / 10)))
        return len(set(sent) - set(decode(samples))) / frame_count

    snr_db = HT_INITIAL_SNR_DB[tx_vector.mcs]
    measure_host_per = partial(measure_per, lambda x: [frame.psdu for frame in wifi.receive(x)])
    return [
        search_threshold_db(partial(measure_per, decode_psdus), snr_db + SNR_STEP_DB, frame_count),
        search_threshold_db(measure_host_per, snr_db, frame_count),
    ]


def report_cycles(arguments: argparse.Namespace) -> None:
    rates: list[int | wifi.TxVector] = [*wifi.RATES_MBPS]
    rates += [make_ht_vector(mcs, 400) for mcs in arguments.mcs]
    print_table(
        ["rate", "tx clocks per symbol", "tx error, dB", "rx stall clocks", "rx latency clocks"],
        [measure_cycles(rate) for rate in rates],
        "Worst case over PSDU lengths, with frames 16 us apart; a symbol lasts 400 or 360 clocks",
    )


def report_speed(arguments: argparse.Namespace) -> None:
    print_table(
        ["input", "receive, one call", "receive, 512 samples per call", "transmit"],
        [measure_speeds(*case) for case in ((6, 1500), (54, 1500), (24, 100), (0, 0))],
        "VerilatorDevice, million samples per CPU second",
    )


def report_non_ht(arguments: argparse.Namespace) -> None:
    count = arguments.frames
    for channel, snrs_db in INITIAL_SNR_DB.items():
        row = [
            search_threshold_db(partial(measure_non_ht_per, channel, rate, count), snr_db, count)
            for rate, snr_db in snrs_db.items()
        ]
        title = "SNR in dB at 10% PER, 1000-byte frames"
        print_table(["Mb/s", *map(str, snrs_db)], [[channel, *row]], title)


def report_ht(arguments: argparse.Namespace) -> None:
    rows = [
        [str(mcs), *measure_ht_thresholds(make_ht_vector(mcs, arguments.guard), arguments.frames)]
        for mcs in arguments.mcs
    ]
    print_table(["MCS", "core", "host"], rows, "SNR in dB at 10% PER in AWGN, 1458-byte frames")


def report_link(arguments: argparse.Namespace) -> None:
    rows = []
    for name, keys in LINK_SCENARIOS.items():
        scenario = {"seconds": arguments.seconds, "channel": [{"number": 36, "snr_db": 30}], **keys}
        result = link.simulate(air.make_scenario(scenario), target="verilator")
        rows.append([name, result.phy, f"{result.goodput_mbps:.1f}"])
    print_table(["channel", "phy", "Mb/s"], rows, "The link's goodput at 30 dB, from a cold start")


TABLES = {
    "cycles": report_cycles,
    "speed": report_speed,
    "non-ht": report_non_ht,
    "ht": report_ht,
    "link": report_link,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--frames", type=int, default=50, help="frames per SNR point")
    parser.add_argument("--mcs", type=int, nargs="+", choices=range(8), default=range(8))
    parser.add_argument("--guard", type=int, choices=(800, 400), default=800, help="ns, for ht")
    parser.add_argument("--seconds", type=float, default=0.4, help="simulated time, for link")
    arguments = parser.parse_args()
    for name in arguments.table:
        TABLES[name](arguments)


if __name__ == "__main__":
    main()
