# SPDX-License-Identifier: GPL-3.0-or-later
"""Simulates an hour of links with keys and faults; fails if a packet is lost or memory grows."""

import argparse
import random
import resource
import sys
import time

from agilephy import air, link
from agilephy.cli.output import print_table
from agilephy.link.apps.traffic import PACKET_BYTES

CHANNELS = range(36, 68, 4)
ROLES = "leader", "follower"
CHECKPOINT_COUNT = 6
# Of the peak memory over the second half of the run. The bounded caches fill in the first.
MAX_GROWTH = 0.1


class PacedSource(link.Saturate):
    """Offers at most ``offered_mbps`` of test packets, averaged since the start."""

    def __init__(self, offered_mbps: float) -> None:
        super().__init__()
        self._packets_per_s = offered_mbps * 1e6 / 8 / PACKET_BYTES

    def feed(self, endpoint: link.Endpoint, now_s: float) -> None:
        if self._next_sequence <= self._packets_per_s * now_s:
            super().feed(endpoint, now_s)


def make_faulty_scenario(seconds: float, seed: int, link_count: int = 1) -> air.Scenario:
    """Return fading channels that change every 2 s, with outages, other sources and faults."""
    rng = random.Random(seed)

    def draw_conditions() -> dict[str, float]:
        return {"snr_db": rng.choice((-10, 8, 14, 20, 28)), "busy": rng.choice((0, 0, 0.3, 0.8))}

    events = [
        {"at_s": at_s, "channel": rng.choice(CHANNELS), **draw_conditions()}
        for at_s in range(1, int(seconds), 2)
    ]
    for at_s in range(40, int(seconds), 100):
        events += [{"at_s": at_s, "channel": number, "snr_db": -30} for number in CHANNELS]
        events += [{"at_s": at_s + 1.5, "channel": n, **draw_conditions()} for n in CHANNELS]
    fading = {"delay_spread_ns": 50, "doppler_hz": 5, "cfo_hz": 50e3}
    return air.make_scenario(
        {
            "seconds": seconds,
            "seed": seed,
            "links": link_count,
            "jammer": [
                {"type": "sweep", "channel": list(CHANNELS[:4]), "dwell_ms": 500},
                {"type": "follower", "channel": list(CHANNELS[4:6]), "reaction_ms": 200},
            ],
            "wifi_network": [{"channel": CHANNELS[-1], "stations": 3, "offered_mbps": 2}],
            "feedback_loss": 0.2,
            "feedback_delay_ms": 10,
            "feedback_repeat": 0.1,
            "channel": [{"number": number, **draw_conditions(), **fading} for number in CHANNELS],
            "event": events,
            "restart": [
                {"at_s": at_s + rng.random(), "end": rng.choice(ROLES), "link": ordinal}
                for ordinal in range(1, link_count + 1)
                for at_s in range(10 + 10 * ordinal, int(seconds), 60)
            ],
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--level", choices=("samples", "frames"), default="samples")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--links", type=int, default=3)
    parser.add_argument("--open", action="store_true", help="Use no keys.")
    parser.add_argument("--offered-mbps", type=float, default=1000, help="For each direction.")
    options = parser.parse_args()
    scenario = make_faulty_scenario(60 * options.minutes, options.seed, options.links)
    audits = [link.Audit() for _ in range(2 * options.links)]
    key_rng = random.Random(options.seed)
    first, *others = (
        link.LinkSetup(
            [PacedSource(options.offered_mbps), leader_audit],
            [PacedSource(options.offered_mbps), follower_audit],
            {"key": None if options.open else key_rng.randbytes(32)},
        )
        for leader_audit, follower_audit in zip(audits[::2], audits[1::2], strict=True)
    )
    simulation = link.Simulation(
        scenario, first.leader, first.follower, options.level, others, **first.options
    )
    rows, peaks_mb, failures = [], [], []
    for checkpoint in range(1, CHECKPOINT_COUNT + 1):
        previous_counts = [audit.packets for audit in audits]
        simulation.run_until(scenario.seconds * checkpoint / CHECKPOINT_COUNT)
        peaks_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        packets, faults = sum(a.packets for a in audits), sum(a.faults for a in audits)
        minutes, cpu_s = simulation.time_s / 60, time.process_time()
        rows.append((f"{minutes:.3g}", packets, faults, f"{peaks_mb[-1]:.1f}", f"{cpu_s:.0f}"))
        print(*rows[-1], file=sys.stderr)
        if any(a.packets == count for a, count in zip(audits, previous_counts, strict=True)):
            failures.append(f"a direction delivered nothing before minute {minutes:.3g}")
    print_table(("minutes", "packets, both ways", "lost or repeated", "peak MB", "CPU s"), rows)
    if faults:
        failures.append(f"{faults} packets were lost, repeated or corrupted")
    if peaks_mb[-1] > (1 + MAX_GROWTH) * peaks_mb[CHECKPOINT_COUNT // 2 - 1]:
        failures.append(f"the peak memory grew by over {MAX_GROWTH:.0%} in the second half")
    sys.exit("; ".join(failures) or 0)


if __name__ == "__main__":
    main()
