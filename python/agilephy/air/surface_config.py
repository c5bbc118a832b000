# SPDX-License-Identifier: GPL-3.0-or-later
"""The ``[surface]`` table of a scenario."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from agilephy.air.band import ScenarioTable
from agilephy.ris.geometry import parse_location
from agilephy.ris.multipath import (
    DEFAULT_RICE_FACTOR_DB,
    Multipath,
)
from agilephy.ris.surface import DEFAULT_FREQUENCY_HZ, Surface, make_surface
from agilephy.wifi.standard import get_channel_frequency_hz

# A channel further than this fraction from the surface's frequency is simulated at that frequency.
MAX_RELATIVE_OFFSET = 0.15


class SurfaceConfig(ScenarioTable):
    """The ``[surface]`` table of a scenario.

    A location is [theta, phi] in degrees or [x, y, z] in metres. Gains are relative to a channel's
    ``snr_db``, and are the same in both directions.

    Attributes:
        name, frequency_ghz, pitch_mm, bits, states_file, dead: As for `make_surface`.
        moves_to, move_s: The receiver's final location, and the start and end time of its motion.
        delay_spread_ns, rice_factor_db: As for `Multipath`.
        peak_db: The mean gain of the reflected path with the optimal pattern for the initial
            location, at ``frequency_ghz``.
        direct_db: The gain of the direct path from ``blocked_at_s`` on. Before that it is 0 dB.
        steering: ``search`` for a blind search, ``exact`` for an oracle with the true
            channel, or ``none`` to keep all cells in state 0 until a pattern is set.
        feedback: What the search fits: ``csi`` where a preamble decodes, or only the ``power``.
        budget: The number of measurements of one search.
        patterns_per_s: The surface's maximum update rate.
    """

    name: str = "opensourceris"
    frequency_ghz: float = DEFAULT_FREQUENCY_HZ / 1e9
    pitch_mm: tuple[float, ...] = ()
    bits: int = 1
    states_file: Path | None = None
    dead: tuple[tuple[int, int], ...] = ()
    transmitter: tuple[float, ...] = (0, 0)
    receiver: tuple[float, ...] = (30, 0)
    moves_to: tuple[float, ...] | None = None
    move_s: tuple[float, float] = (0, 10)
    delay_spread_ns: float = 0
    rice_factor_db: float = DEFAULT_RICE_FACTOR_DB
    peak_db: float = Field(0, ge=-60, le=20)
    direct_db: float = Field(-40, ge=-200, le=20)
    blocked_at_s: float = Field(0, ge=0)
    steering: Literal["search", "exact", "none"] = "search"
    feedback: Literal["csi", "power"] = "csi"
    budget: int | None = Field(None, ge=1)
    patterns_per_s: float = Field(160, gt=0, le=1e5)

    @model_validator(mode="after")
    def _validate_geometry(self) -> "SurfaceConfig":
        Multipath(self.delay_spread_ns, self.rice_factor_db).check_surface(self.build_surface())
        for location in (self.transmitter, self.receiver, self.moves_to or self.receiver):
            parse_location(location)
        if len(self.moves_to or self.receiver) != len(self.receiver):
            raise ValueError("receiver and moves_to must both be directions, or both positions")
        if not 0 <= self.move_s[0] < self.move_s[1]:
            raise ValueError(
                f"move_s must be [start, end] with 0 <= start < end, got {self.move_s}"
            )
        return self

    def build_surface(self) -> Surface:
        """Return the `Surface` that this table describes."""
        return make_surface(
            self.name,
            self.frequency_ghz * 1e9,
            pitch_m=[pitch / 1e3 for pitch in self.pitch_mm],
            bits=self.bits,
            states_file=self.states_file,
            dead=self.dead,
        )

    def build_channel_surface(self, channel: int) -> Surface:
        """Return the same grid with the wavelength and the states of a channel number.

        A channel outside the surface's band or its measured states gets `build_surface`.
        """
        surface = self.build_surface()
        try:
            frequency_hz = get_channel_frequency_hz(channel)
            if abs(frequency_hz / surface.frequency_hz - 1) > MAX_RELATIVE_OFFSET:
                return surface
            retuned = self.model_copy(update={"frequency_ghz": frequency_hz / 1e9}).build_surface()
            return replace(retuned, pitch_m=surface.pitch_m)
        except ValueError:
            return surface
