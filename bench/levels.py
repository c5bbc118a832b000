# SPDX-License-Identifier: GPL-3.0-or-later
"""Compares the goodput of the frame level with the sample level's, on the same fading."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from agilephy import air, link
from agilephy.cli.output import print_table

FIRST_SEED = 3000  # No constant of the link abstraction was fitted on these.
LEVELS = "samples", "frames"

# Each case has a name, the keys of every channel, the number of channels, and top-level keys.
Case = tuple[str, dict[str, Any], int, dict[str, Any]]


def write_csi_trace(path: Path, snr_db: float) -> Path:
    """Write a second of fading with 80 ns of delay spread, as ``rx --csi`` records it."""
    channel = {"number": 36, "snr_db": snr_db, "delay_spread_ns": 80, "doppler_hz": 5}
    model = air.Air(air.make_scenario({"seed": FIRST_SEED, "channel": [channel]}))
    times_s = np.arange(0, 1, 0.01)
    csi = model.get_period(0, 0).fading.compute_response(times_s)
    snrs_db = snr_db + 10 * np.log10(np.mean(np.abs(csi) ** 2, axis=1))
    transmitters = ["02:00:00:00:00:01"] * len(times_s)
    np.savez(path, time_s=times_s, snr_db=snrs_db, csi=csi, transmitter=transmitters)
    return path


def list_cases(directory: Path) -> list[Case]:
    cases: list[Case] = [
        (
            f"{snr_db} dB, {spread_ns} ns, {doppler_hz} Hz",
            {"snr_db": snr_db, "delay_spread_ns": spread_ns, "doppler_hz": doppler_hz},
            1,
            {},
        )
        for snr_db in (10, 25)
        for spread_ns, doppler_hz in (
            (0, 50),
            (100, 0),
            (50, 10),
            (50, 200),
            (0, 500),
            (100, 500),
            (300, 20),
            (600, 20),
        )
    ]
    clean, fading = {"snr_db": 25.0}, {"snr_db": 20.0, "delay_spread_ns": 50, "doppler_hz": 10}
    weak_path = [{"between": ["link1", "link2"], "gain_db": -12}]
    return [
        *cases,
        ("non-HT, 10 dB, 50 Hz", {"snr_db": 10, "doppler_hz": 50}, 1, {"phy": "non-ht"}),
        *(
            (
                f"replayed CSI at {snr_db} dB",
                {"trace": write_csi_trace(directory / f"{snr_db}.npz", snr_db)},
                1,
                {},
            )
            for snr_db in (10, 25)
        ),
        ("30% interferer", {**fading, "busy": 0.3}, 1, {}),
        ("two links, one channel", clean, 1, {"links": 2}),
        ("two links 12 dB apart, fading", fading, 1, {"links": 2, "path": weak_path}),
        ("three links, two channels", fading, 2, {"links": 3}),
        ("Wi-Fi neighbour", clean, 1, {"wifi_network": [{"channel": 36, "stations": 3}]}),
        ("sweep jammer", fading, 3, {"jammer": [{"type": "sweep", "power_db": -5}]}),
        ("follower jammer", clean, 4, {"jammer": [{"type": "follower", "reaction_ms": 30}]}),
    ]


def measure_goodput_mbps(case: Case, level: str, seconds: float, seed_count: int) -> float:
    _, conditions, channel_count, keys = case
    channels = [{"number": 36 + 4 * index, **conditions} for index in range(channel_count)]
    scenario = air.make_scenario({"seconds": seconds, "channel": channels, **keys})
    return statistics.mean(
        link.simulate(scenario.override({"seed": seed}), level=level).goodput_mbps
        for seed in range(FIRST_SEED, FIRST_SEED + seed_count)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--match", default="", help="Run the cases whose name contains this.")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for case in list_cases(Path(directory)):
            if options.match not in case[0]:
                continue
            samples, frames = (
                measure_goodput_mbps(case, level, options.seconds, options.seeds)
                for level in LEVELS
            )
            rows.append(
                (case[0], f"{samples:.1f}", f"{frames:.1f}", f"{frames / samples - 1:+.0%}")
            )
            print(*rows[-1], file=sys.stderr)
    print_table(("scenario", "samples, Mb/s", "frames, Mb/s", "difference"), rows)


if __name__ == "__main__":
    main()
