# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's port ``policy``, which replaces the adaptation while the link runs."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from agilephy import link
from agilephy.link.adaptation.registry import make_rate_control

from ..pdus import convert_request, describe_value

_KEYS = ("policy", "rate_control")


class PolicySwitch(link.App):
    """Builds a requested policy in the block's thread, and installs it in the link's thread.

    Args:
        options: The link's options, whose reward and target also apply to a new policy.
    """

    def __init__(self, options: link.Options, get_endpoint: Callable[[], link.Endpoint]) -> None:
        self._options, self._get_endpoint = options, get_endpoint
        self._pending_changes: deque[Callable[[], None]] = deque()

    def handle_message(self, message: Any) -> None:
        """Take a policy's name, or a dictionary or pair with ``policy`` or ``rate_control``.

        An invalid message raises ValueError and changes nothing.
        """
        endpoint, request, changes = self._get_endpoint(), _parse_request(message), []
        seed = endpoint.counters.frames_sent
        if "policy" in request:
            if not isinstance(endpoint, link.Leader):
                raise ValueError("only the leader has a policy; a follower takes rate_control")
            options = replace(self._options, policy=request["policy"])
            chooser = options.make_chooser(endpoint.settings, seed)
            changes.append(partial(endpoint.set_chooser, chooser))
        if "rate_control" in request:
            rate_control = make_rate_control(
                request["rate_control"], len(endpoint.settings.channels), endpoint.rates, seed
            )
            changes.append(partial(endpoint.monitor.set_rate_control, rate_control))
        self._pending_changes.extend(changes)

    def feed(self, endpoint: link.Endpoint, now_s: float) -> None:
        while self._pending_changes:
            self._pending_changes.popleft()()


def _parse_request(message: Any) -> dict[str, str]:
    if isinstance(request := convert_request(message), str):
        return {"policy": request}
    if not isinstance(request, dict) or not all(
        key in _KEYS and isinstance(value, str) for key, value in request.items()
    ):
        raise ValueError(
            "the port policy takes a name, or a dictionary of names under policy and rate_control; "
            f"got {describe_value(message)}"
        )
    return request
