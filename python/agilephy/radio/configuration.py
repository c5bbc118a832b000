# SPDX-License-Identifier: GPL-3.0-or-later
"""The configuration of a USRP front end, and its validation."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from agilephy.radio.interface import Direction, RadioTiming
from agilephy.radio.profiles import AD9361, AD9361_CALIBRATION_SPAN_HZ, Profile
from agilephy.wifi.standard import get_channel_frequency_hz

RATE_TOLERANCE_HZ = 1  # UHD coerces a sample rate; any larger difference is another rate.


def parse_channels(channels: str | Iterable[int]) -> tuple[int, ...]:
    """Return valid 802.11 channel numbers from an iterable, or from text such as ``36,40,44``."""
    tokens = channels.replace(",", " ").split() if isinstance(channels, str) else map(str, channels)
    numbers = []
    for token in tokens:
        if not token.isdecimal():
            raise ValueError(f"channels must be integers such as 36,40,44, got {token!r}")
        get_channel_frequency_hz(int(token))  # Raises for an undefined channel.
        numbers.append(int(token))
    if not numbers:
        raise ValueError("name the channels on which you may transmit, such as 36,40,44")
    return tuple(numbers)


def check_tuning_range(channels: Iterable[int], min_hz: float, max_hz: float) -> None:
    """Raise ValueError if a channel is out of range. UHD would silently clamp its frequency."""
    for channel in channels:
        frequency_hz = get_channel_frequency_hz(channel)
        if not min_hz <= frequency_hz <= max_hz:
            raise ValueError(
                f"channel {channel} ({frequency_hz / 1e6:g} MHz) is outside the radio's "
                f"range, {min_hz / 1e6:g} to {max_hz / 1e6:g} MHz"
            )


@dataclass(frozen=True)
class FrontEnd:
    """The user's overrides of a USRP's settings. For None or an empty name, the link chooses.

    Attributes:
        lo_offset_hz: Moves the LO leakage out of the channel, given enough analog bandwidth.
        timed_retunes: False makes the host time the retunes. True cannot make a radio do so.
        retune_ms: Ignored if the radio is measured to need longer.
    """

    tx_gain_db: float | None = None
    rx_gain_db: float | None = None
    tx_antenna: str = ""
    rx_antenna: str = ""
    lo_offset_hz: float = 0.0
    timed_retunes: bool | None = None
    retune_ms: float | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.lo_offset_hz):
            raise ValueError(f"lo_offset_hz must be finite, got {self.lo_offset_hz}")

    def get_gain_db(self, direction: Direction) -> float | None:
        """Return the gain override of ``direction``."""
        return self.tx_gain_db if direction == "tx" else self.rx_gain_db

    def get_antenna(self, direction: Direction) -> str:
        """Return the antenna override of ``direction``."""
        return self.tx_antenna if direction == "tx" else self.rx_antenna


def make_lost_radio_error(device: object, cause: OSError) -> OSError:
    """Return the error for a radio that has failed while it was running."""
    return OSError(f"lost the radio {device}: {cause}. Check its power and its cable")


def describe_radio(
    name: str,
    ports: Mapping[Direction, tuple[float, str]],
    channels: Sequence[int],
    profile: Profile,
    front_end: FrontEnd,
    timing: RadioTiming,
) -> str:
    """Return the settings in effect. ``ports`` holds the gain and antenna of each direction."""
    parts = [name]
    parts += (f"{d.upper()} {gain:g} dB on {antenna}" for d, (gain, antenna) in ports.items())
    if len(channels) > 1:
        parts.append("timed retunes" if timing.has_timed_retunes else "untimed retunes")
    if front_end.retune_ms is not None and timing.retune_s > front_end.retune_ms / 1e3:
        parts.append(f"retune_ms={front_end.retune_ms:g} is too short for this radio")
    frequencies_hz = [get_channel_frequency_hz(channel) for channel in channels]
    if profile is AD9361 and max(frequencies_hz) - min(frequencies_hz) > AD9361_CALIBRATION_SPAN_HZ:
        parts.append("channels over 200 MHz apart make it recalibrate, which slows every retune")
    return "; ".join(parts)
