# SPDX-License-Identifier: GPL-3.0-or-later
"""Seeded comparisons of the link's adaptation: with other links, Wi-Fi, a jammer and in fading.

Each function draws one scenario from ``seed``, and returns ratios by name.
"""

import random
from collections.abc import Sequence
from typing import Any

from agilephy import air, link
from agilephy.experiments.link_scenarios import make_changing_scenario
from agilephy.link.sim.result import compute_jain_index

Ratios = dict[str, float]

RATE_BASELINES = ("minstrel-ht", "thompson", "minstrel-ht,update_ms=10", "thompson,decay_hz=10")
_SETTLED_SHARE = 0.75  # The goodput of settled links is that of the rest of the run.


def make_static_scenario(
    snrs_db: Sequence[float], seed: int, seconds: float, **scenario_keys: Any
) -> air.Scenario:
    """Return a scenario with a channel for each of ``snrs_db``, from channel 36 on."""
    channels = [{"number": 36 + 4 * index, "snr_db": snr} for index, snr in enumerate(snrs_db)]
    return air.make_scenario(
        {"seconds": seconds, "seed": seed, "channel": channels, **scenario_keys}
    )


def compare_with_oracle(seed: int, seconds: float = 10, level: str = "frames") -> Ratios:
    """One link on 5 to 16 channels, whose best changes."""
    scenario = make_changing_scenario(seed, seconds)
    default, oracle = (
        link.simulate(scenario, level=level, policy=policy) for policy in ("default", "oracle")
    )
    return {"goodput over the oracle's": default.goodput_mbps / oracle.goodput_mbps}


def compare_rate_controls(
    seed: int, seconds: float = 4, level: str = "frames", baselines: Sequence[str] = RATE_BASELINES
) -> Ratios:
    """One Rayleigh channel of 12 to 24 dB, with 1 to 5 Hz of Doppler."""
    rng = random.Random(seed)
    scenario = make_static_scenario([rng.uniform(12, 24)], seed, seconds).override(
        {"channel.doppler_hz": rng.uniform(1, 5), "channel.delay_spread_ns": rng.choice((0, 50))}
    )
    default, *results = (
        link.simulate(scenario, level=level, rate_control=name) for name in ("default", *baselines)
    )
    return {
        f"goodput over that of {name}": default.goodput_mbps / result.goodput_mbps
        for name, result in zip(baselines, results, strict=True)
    }


def compare_channel_assignment(
    seed: int, seconds: float = 2, level: str = "frames", link_count: int = 4
) -> Ratios:
    """Links on eight channels of 10 to 30 dB, in the last quarter of the run."""
    rng = random.Random(seed)
    snrs_db = [rng.uniform(10, 30) for _ in range(8)]
    scenario = make_static_scenario(snrs_db, seed, seconds, links=link_count)
    scenario = scenario.override({"channel.delay_spread_ns": rng.choice((0, 50))})
    goodputs, central = (
        _measure_settled_goodputs(scenario, level, policy) for policy in ("default", "oracle")
    )
    return {
        "total over the best central assignment's": sum(goodputs) / sum(central),
        "Jain's index": compute_jain_index(goodputs),
    }


def compare_time_sharing(seed: int, seconds: float = 2, level: str = "frames") -> Ratios:
    """Two links on one channel of 10 to 30 dB."""
    scenario = make_static_scenario([random.Random(seed).uniform(10, 30)], seed, seconds)
    single, shared = (link.simulate(scenario.override({"links": n}), level=level) for n in (1, 2))
    return {
        "total over one link's": shared.goodput_mbps / single.goodput_mbps,
        "Jain's index": shared.jain_index,
    }


def compare_wifi_coexistence(seed: int, seconds: float = 2, level: str = "frames") -> Ratios:
    """A saturated network of 1 to 10 stations, on one of two equal channels or on the only one."""
    rng = random.Random(seed)
    snr_db, network = rng.uniform(15, 30), {"channel": 36, "stations": rng.randint(1, 10)}

    def simulate_band(snrs_db: list[float]) -> link.Result:
        scenario = make_static_scenario(snrs_db, seed, seconds, wifi_network=[network])
        return link.simulate(scenario, level=level)

    avoiding, sharing = simulate_band([snr_db] * 2), simulate_band([snr_db])
    # The link is on another channel only.
    scenario = make_static_scenario([snr_db] * 2, seed, seconds, wifi_network=[network])
    apart = link.simulate(scenario, level=level, policy="fixed:40")
    return {
        "its goodput over that alone, two channels": (
            avoiding.neighbor_goodput_mbps / apart.neighbor_goodput_mbps
        ),
        "its airtime, one channel": sharing.neighbors[0].airtime,
        "our goodput over that alone, one channel": sharing.goodput_mbps / apart.goodput_mbps,
    }


def compare_under_jammer(
    seed: int, seconds: float = 3, level: str = "frames", reaction_ms: float = 30
) -> Ratios:
    """A follower jammer at +10 dB, on 4 to 8 channels of 15 to 30 dB."""
    rng = random.Random(seed)
    snrs_db = [rng.uniform(15, 30) for _ in range(rng.randint(4, 8))]
    jammer = {"type": "follower", "power_db": 10, "reaction_ms": reaction_ms}
    scenario = make_static_scenario(snrs_db, seed, seconds, jammer=[jammer])
    default, ucb = (link.simulate(scenario, level=level, policy=p) for p in ("default", "ucb"))
    unjammed = link.simulate(make_static_scenario(snrs_db, seed, seconds), level=level)
    return {
        "goodput over the unjammed": default.goodput_mbps / unjammed.goodput_mbps,
        "goodput over that of ucb": default.goodput_mbps / ucb.goodput_mbps,
    }


def _measure_settled_goodputs(scenario: air.Scenario, level: str, policy: str) -> list[float]:
    """Return each link's goodput in Mb/s after `_SETTLED_SHARE` of the run."""
    simulation = link.Simulation(scenario, [link.Saturate()], [], level, policy=policy)
    simulation.run_until(_SETTLED_SHARE * scenario.seconds)
    earlier, final = simulation.get_result(), simulation.run()
    duration_s = final.seconds - earlier.seconds
    return [
        8e-6 * (end.bytes_delivered - start.bytes_delivered) / duration_s
        for start, end in zip(earlier.links, final.links, strict=True)
    ]
