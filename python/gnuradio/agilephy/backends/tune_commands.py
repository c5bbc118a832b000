# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's policy ``external``: tune commands from another block select the channel."""

from collections.abc import Sequence
from typing import Any

from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.protocols import Chooser, SlotGrant
from agilephy.link.settings import Settings
from agilephy.wifi.standard import get_channel_frequency_hz

from ..pdus import get_fields, get_number


class ExternalChooser(Chooser):
    """Grants the channel of the latest command.

    After a link timeout the command is retried once, since an earlier command may have caused the
    timeout. After a second one, the link stays where its search ends until the next command.
    """

    name = "external"

    def __init__(self) -> None:
        self._frequencies_hz: list[float] = []
        self._channel_index = 0
        self._can_retry = False

    def handle_command(self, message: Any) -> None:
        """Select the channel at ``freq`` of a gr-uhd command. Any thread may call this."""
        frequency_hz = get_number(get_fields(message), "freq")
        if frequency_hz not in self._frequencies_hz:
            raise ValueError(f"freq must be one of {self._frequencies_hz}, got {frequency_hz}")
        self._can_retry, self._channel_index = True, self._frequencies_hz.index(frequency_hz)

    def apply_settings(self, settings: Settings) -> None:
        self._frequencies_hz = list(map(get_channel_frequency_hz, settings.channels))

    def choose(
        self, slot: int, time_s: float, estimators: Sequence[ChannelQualityEstimator]
    ) -> SlotGrant:
        return SlotGrant(self._channel_index)

    def found(self, slot: int, channel_index: int) -> None:
        if not self._can_retry:
            self._channel_index = channel_index
        self._can_retry = False
