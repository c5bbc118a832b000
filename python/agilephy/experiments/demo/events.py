# SPDX-License-Identifier: GPL-3.0-or-later
"""A scenario's timed changes, in words."""

from collections.abc import Iterator
from typing import NamedTuple

from agilephy.air import Scenario
from agilephy.air.band import JammerConfig, WifiNetworkConfig

CONDITION_LABELS = {
    "snr_db": "SNR (dB)",
    "delay_spread_ns": "delay spread (ns)",
    "doppler_hz": "Doppler spread (Hz)",
    "cfo_hz": "carrier frequency offset (Hz)",
    "busy": "interferer duty cycle",
    "interferer_db": "interferer power over the signal (dB)",
    "interferer_ms": "interferer burst length (ms)",
}


class Event(NamedTuple):
    """A change at ``time_s``, with a short label for plots and a full description."""

    time_s: float
    label: str
    description: str


def list_events(scenario: Scenario, end_s: float) -> list[Event]:
    """Return the changes before ``end_s``, in time order."""
    return sorted(event for event in _iterate_events(scenario) if event.time_s < end_s)


def _iterate_events(scenario: Scenario) -> Iterator[Event]:
    for network in scenario.wifi_network:
        load = f"offering {network.offered_mbps or 0:g} Mb/s"
        load = "saturated" if network.offered_mbps is None else load
        name = f"Wi-Fi network on channel {network.channel}"
        yield from _iterate_start_and_stop(
            network, "Wi-Fi", name, f"{network.stations} station(s), {load}"
        )
    for jammer in scenario.jammer:
        numbers = ", ".join(map(str, jammer.channel or scenario.numbers))
        name = f"{jammer.type} jammer on channel {numbers}"
        yield from _iterate_start_and_stop(
            jammer, "jammer", name, f"{jammer.power_db:g} dB over the link's signal"
        )
    for event in scenario.event:
        changes = event.model_dump(exclude_unset=True, exclude={"at_s", "channel"})
        text = "; ".join(f"{CONDITION_LABELS[key]} becomes {changes[key]:g}" for key in changes)
        label = "interferer stops" if changes == {"busy": 0} else f"{event.channel} changes"
        yield Event(event.at_s, label, f"On channel {event.channel}: {text}.")
    for restart in scenario.restart:
        text = f"The {restart.end} of link {restart.link} restarts and loses its state."
        yield Event(restart.at_s, "restart", text)
    if surface := scenario.surface:
        text = f"The direct path is blocked: its gain is {surface.direct_db:g} dB."
        yield Event(surface.blocked_at_s, "path blocked", text)
        if surface.moves_to:
            text = f"The receiver moves to {list(surface.moves_to)}, until {surface.move_s[1]:g} s."
            yield Event(surface.move_s[0], "receiver moves", text)


def _iterate_start_and_stop(
    source: JammerConfig | WifiNetworkConfig, label: str, name: str, details: str
) -> Iterator[Event]:
    yield Event(source.start_s, f"{label} starts", f"A {name} starts: {details}.")
    yield Event(source.end_s, f"{label} stops", f"The {name} stops.")
