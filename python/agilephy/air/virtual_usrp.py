# SPDX-License-Identifier: GPL-3.0-or-later
"""Resolves a scenario for the virtual USRP, whose UHD module runs this one as a child process.

The output is `MAGIC` and native float64 values, which lib/virtual_usrp/scenario.cc reads. For an
invalid scenario it is the error message.
"""

import math
import sys
import zlib
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from agilephy.air.channel import INTERFERER_SEQUENCE_LENGTH, Air
from agilephy.air.scenario import Scenario, load_scenario
from agilephy.wifi.standard import FRAME_POWER, get_channel_frequency_hz

MAGIC = b"agilephy-channels-1\n"


def encode_scenario(scenario: Scenario) -> bytes:
    """Return each channel's periods, with the fading and interference that `Air` draws."""
    for table in ("[surface]", "[[jammer]]", "[[wifi_network]]", "[[path]]"):
        if getattr(scenario, table.strip("[]")):
            raise ValueError(f"a virtual USRP cannot simulate the scenario's {table}")
    if scenario.links > 1:
        raise ValueError(
            f"a virtual USRP cannot start the scenario's links = {scenario.links}; remove that "
            "key, and open two virtual USRPs with this scenario for each link"
        )
    for channel in scenario.channel:
        if channel.trace:
            raise ValueError(f"a virtual USRP cannot replay the trace of channel {channel.number}")
    air = Air(scenario)
    values: list[ArrayLike] = [
        zlib.crc32(scenario.model_dump_json().encode()),
        len(scenario.numbers),
    ]
    for channel_index, number in enumerate(scenario.numbers):
        starts_s = sorted({0, *(event.at_s for event in scenario.event if event.channel == number)})
        values += [get_channel_frequency_hz(number), len(starts_s)]
        for start_s, end_s in pairwise([*starts_s, math.inf]):
            values += _encode_period(air, channel_index, start_s, end_s)
    return MAGIC + np.concatenate(values, axis=None, dtype=np.float64).tobytes()


def _encode_period(
    air: Air, channel_index: int, start_s: float, end_s: float
) -> Iterator[ArrayLike]:
    period = air.get_period(channel_index, start_s)
    cycle_s = INTERFERER_SEQUENCE_LENGTH * period.conditions.interferer_ms / 1e3
    intervals_s = air.find_interference_intervals(
        channel_index, start_s, min(end_s, start_s + cycle_s)
    )
    fading = period.fading
    yield start_s, end_s
    yield period.noise_power * FRAME_POWER, period.interference_power * FRAME_POWER
    yield period.conditions.cfo_hz, cycle_s
    for array in (
        fading.amplitudes * period.signal_power**0.5,
        fading.phases_cycles,
        fading.doppler_shifts_hz,
        np.sort(list(intervals_s), axis=None) - start_s,
    ):
        yield array.size
        yield array


def main() -> None:
    """Write the encoding of the scenario file that the first argument names to standard output."""
    try:
        sys.stdout.buffer.write(encode_scenario(load_scenario(sys.argv[1])))
    except (OSError, ValueError) as error:
        print(error, end="")
        sys.exit(1)


if __name__ == "__main__":
    main()
