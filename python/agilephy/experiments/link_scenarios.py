# SPDX-License-Identifier: GPL-3.0-or-later
"""Families of seeded scenarios on which the link is measured."""

import random
from itertools import pairwise
from typing import Any

from agilephy import air, link

_WARM_UP_SLOTS = 100  # Lets the estimates converge before the fault.
_FAULT_JITTER_SLOTS = 16  # Varies the phase of the fault in the search cycle.


def make_changing_scenario(seed: int, seconds: float = 10, is_harsh: bool = False) -> air.Scenario:
    """Return 5 to 16 fading channels with interferers; the best one changes every 2 to 4 s.

    Args:
        is_harsh: Every channel has Doppler, and even the best rarely supports 54 Mb/s.
    """
    rng = random.Random(seed)
    numbers = [36 + 4 * index for index in range(rng.randint(5, 16))]
    dopplers_hz = (1, 3, 5, 10, 20, 50) if is_harsh else (0, 0, 2, 5, 10, 30)
    channels = [
        {
            "number": number,
            "snr_db": rng.uniform(0, 15) if is_harsh else rng.uniform(2, 20),
            "busy": rng.choice((0, 0, rng.uniform(0.1, 0.7))),
            "delay_spread_ns": rng.choice((0, 30, 50, 100)),
            "doppler_hz": rng.choice(dopplers_hz),
        }
        for number in numbers
    ]
    events: list[dict[str, float]] = []
    at_s, best_channel = 0.0, None
    while at_s < seconds:
        if best_channel:
            degradations = (
                {"snr_db": -5},
                {"snr_db": rng.uniform(4, 18)},
                {"busy": rng.uniform(0.4, 1)},
            )
            events.append({"at_s": at_s, "channel": best_channel, **rng.choice(degradations)})
        best_channel = rng.choice([number for number in numbers if number != best_channel])
        snr_db = rng.uniform(17, 27) if is_harsh else rng.uniform(22, 32)
        events.append({"at_s": at_s, "channel": best_channel, "snr_db": snr_db, "busy": 0})
        at_s += rng.uniform(2, 4)
    return air.make_scenario(
        {"seconds": seconds, "seed": seed, "channel": channels, "event": events}
    )


def measure_outage_ms(
    seed: int,
    fault: str,
    usable_channel_count: int = 1,
    level: str = "frames",
    is_impaired: bool = False,
    **scenario_keys: Any,
) -> float:
    """Return the longest gap between deliveries after ``fault``, on 8 channels.

    Args:
        fault: ``jam`` jams the data channel permanently. ``leader`` or ``follower`` restarts
            that endpoint.
        usable_channel_count: The number of channels that can carry data after the fault.
        is_impaired: Whether those channels have 0 to 20 dB, and random fading and interference.
        scenario_keys: Additional scenario keys.
    """
    rng = random.Random(seed)
    numbers = [36 + 4 * index for index in range(8)]
    best_channel, *usable_channels = rng.sample(numbers, usable_channel_count + 1)
    settings = link.Settings(tuple(numbers), retune_ms=scenario_keys.get("retune_ms", 0.3))
    at_s = (
        settings.full_scan_s
        + (_WARM_UP_SLOTS + _FAULT_JITTER_SLOTS * rng.random()) * settings.slot_s
    )
    snrs_db = {number: rng.uniform(8, 16) for number in usable_channels}
    if fault == "jam":
        snrs_db[best_channel] = 28
        scenario_keys["event"] = [{"at_s": at_s, "channel": best_channel, "busy": 1}]
    else:
        scenario_keys["restart"] = [{"at_s": at_s, "end": fault}]
    channels = [{"number": number, "snr_db": snrs_db.get(number, -10)} for number in numbers]
    for channel in channels:
        if is_impaired and channel["number"] in usable_channels:
            channel.update(
                snr_db=rng.uniform(0, 20),
                delay_spread_ns=50,
                doppler_hz=rng.choice((0, 10)),
                busy=rng.choice((0, 0, 0.3, 0.6)),
            )
    scenario = air.make_scenario({"seed": seed, "channel": channels, **scenario_keys})
    times_s: list[float] = []
    watch = link.Watch(link.Delivered, lambda message: times_s.append(message.time_s))
    simulation = link.Simulation(scenario, [link.Saturate()], [watch], level)
    settled_s = at_s + 4 * settings.schedule_slots * settings.slot_s
    while simulation.time_s < 10 * at_s and not (times_s and times_s[-1] > settled_s):
        simulation.run_until(simulation.time_s + settings.slot_s)
    after_s = [at_s, *(time_s for time_s in times_s if time_s > at_s), simulation.time_s]
    return 1e3 * max(later - earlier for earlier, later in pairwise(after_s))
