# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's port ``medium``, which jams channels and blocks a path in a simulation."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from agilephy import air, link

from ..pdus import convert_request, describe_value


class MediumRequest(BaseModel):
    """The keys of a message. A missing key changes nothing.

    Attributes:
        jam: Replaces the channels that earlier messages jammed: a number, several numbers, True
            for the one that the block's link is using, or False or 0 for none.
        jam_db: That jammer's power over the links' signal.
        block: Whether the direct path beside the scenario's surface is blocked.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    jam: StrictBool | int | list[int] | None = None
    jam_db: float = Field(10, ge=-100, le=100)
    block: bool | None = None


def parse_request(
    message: Any, scenario: air.Scenario
) -> Callable[[link.Simulation, link.Endpoint], None]:
    """Return the function that applies a dictionary or a pair, or raise ValueError."""
    try:
        request = MediumRequest.model_validate(convert_request(message))
    except ValidationError:
        raise ValueError(
            "the port medium takes a dictionary or a pair with jam (channel numbers or a Boolean), "
            f"jam_db (-100 to 100) or block (a Boolean); got {describe_value(message)}"
        ) from None
    jam = request.jam
    numbers = jam if isinstance(jam, list) else [jam] if jam and jam is not True else []
    if not set(numbers) <= set(scenario.numbers):
        raise ValueError(f"jam must name channels of {scenario.numbers}, got {jam}")
    if request.block is not None and not scenario.surface:
        raise ValueError("block needs a scenario that has a [surface]")

    def apply_request(simulation: link.Simulation, endpoint: link.Endpoint) -> None:
        if jam is not None:
            current_number = endpoint.settings.channels[endpoint.scheduler.data_channel_index]
            simulation.jam_channels([current_number] if jam is True else numbers, request.jam_db)
        if request.block is not None and simulation.air.surface:
            simulation.air.surface.set_blocked(request.block)

    return apply_request
