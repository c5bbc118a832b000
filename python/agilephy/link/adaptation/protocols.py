# SPDX-License-Identifier: GPL-3.0-or-later
"""The public protocols of channel selection and rate control, and their observations."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.rate_control import select_rate
from agilephy.link.adaptation.rates import Rate
from agilephy.link.mac.frames.schedule import SlotGrant
from agilephy.link.settings import Settings


class Observation(NamedTuple):
    """The outcome of the frames sent at one rate, on one channel, in one slot.

    It arrives a few slots after ``slot``, in the order of transmission. There is none for a burst
    that the radio sent late, or during which the peer was not listening.

    Attributes:
        time_s: The start time of the burst.
        channel_index: An index into `Settings.channels`, and ``channel`` its 802.11 number.
        rate_mbps: The `Rate.mbps` of the data frames; 0 for a probe or a burst without data.
        frames_sent: The number of data MPDUs or, if ``rate_mbps`` is 0, of other frames.
        frames_acked: How many of them the peer acknowledged.
        snr_db: The effective SNR that the peer measured, or NaN.
        pilot_power_db: The power that the peer received on the pilot subcarriers, or NaN.
        is_probe: Whether the burst was a probe frame.
        has_acked_frame: Whether any frame of the burst was acknowledged, control frames included.
        follows_retune: Whether a retune shortened the burst.
    """

    slot: int
    time_s: float
    channel_index: int
    channel: int
    rate_mbps: float
    frames_sent: int
    frames_acked: int
    snr_db: float
    pilot_power_db: float
    is_probe: bool
    has_acked_frame: bool
    follows_retune: bool


class Chooser:
    """The base class of channel selection. Channels are indices into `Settings.channels`.

    Attributes:
        name: The policy name in results.
        settings: The settings in effect. They are set before the first `choose`.
        rng: A generator that is seeded from the link's seed, likewise.
    """

    name = "custom"
    settings: Settings
    rng: random.Random

    def choose(
        self, slot: int, time_s: float, estimators: Sequence[ChannelQualityEstimator]
    ) -> SlotGrant:
        """Return the data channel and the probe channels of the future ``slot``."""
        raise NotImplementedError

    def rate(
        self, slot: int, time_s: float, channel_index: int, estimator: ChannelQualityEstimator
    ) -> float:
        """Return the `Rate.mbps`, of ``estimator.rates``, for the burst to be sent in ``slot``.

        Override it to select channel and rate jointly. It is not called if the link has a
        `RateController`.
        """
        return select_rate(estimator, slot).mbps

    def learn(self, observation: Observation, estimator: ChannelQualityEstimator) -> None:
        """Handle ``observation``, which its channel's ``estimator`` already includes."""

    def found(self, slot: int, channel_index: int) -> None:
        """Handle the end of a search: the endpoints resynchronize on ``channel_index``."""

    def apply_settings(self, settings: Settings) -> None:
        """Handle the initial ``settings``, and each change of the agreed timing or format."""


class RateController:
    """The base class of rate control. Each endpoint has one instance for each channel.

    A change of the PPDU format replaces the instances. A subclass's constructor may take further
    keyword arguments, which follow its name: ``module:Class,margin_db=2``.

    Attributes:
        rates: The link's rates, by descending `Rate.capacity_mbps`.
        rng: A generator that is seeded from the link's seed.
    """

    def __init__(self, rates: tuple[Rate, ...], rng: random.Random) -> None:
        self.rates, self.rng = rates, rng

    def select_rate(self, slot: int, time_s: float) -> float:
        """Return the `Rate.mbps`, of `rates`, for the data of the burst to be sent in ``slot``."""
        raise NotImplementedError

    def select_sample_rate(self, slot: int, time_s: float) -> float | None:
        """Return another rate at which to send one short MPDU of that burst, or None."""
        return None

    def observe(self, observation: Observation) -> None:
        """Handle the outcome of an earlier burst or probe on this instance's channel."""
