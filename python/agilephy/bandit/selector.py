# SPDX-License-Identifier: GPL-3.0-or-later
"""Channel selection by frequency, with rewards that are matched by slot number."""

import math
from collections import Counter, OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agilephy.bandit.feedback import unpack_feedback
from agilephy.bandit.policy import make_policy
from agilephy.bandit.state import read_state, restore_policy, write_state
from agilephy.bandit.validation import check_minimum, check_scale
from agilephy.util.target import TargetLike
from agilephy.util.validation import check_range

MAX_PENDING_SLOTS = 65_536  # Bounds the memory; an older slot's reward is rejected.


class Choice(NamedTuple):
    """The channel for a slot. ``channel`` is its index in the list of frequencies."""

    slot: int
    channel: int
    frequency_hz: float


class Selector:
    """Numbers each selection, so that a delayed reward updates the correct channel.

    Args:
        frequencies_hz: The center frequency of each channel.
        policy, seed, target: As for `make_policy`.
        scale: The measurements that map to rewards 0 and 1; values outside are clipped. With None,
            a reward must be in [0, 1].
        patience: The reward timeout. After this many selections of a channel without a reward,
            each further one records a reward of 0, because an outage produces no feedback.
            0 disables the timeout.
    """

    def __init__(
        self,
        frequencies_hz: Sequence[float],
        policy: str = "default",
        seed: int | None = None,
        target: TargetLike = "host",
        scale: Sequence[float] | None = None,
        patience: int = 20,
    ) -> None:
        check_minimum("patience", patience, 0)
        self._scale = None if scale is None else check_scale(scale)
        self._reward_timeout_slots = patience
        self._channel_indices = _index_frequencies(frequencies_hz)
        self.frequencies_hz = list(self._channel_indices)
        self.policy = make_policy(policy, len(self._channel_indices), seed, target=target)
        self._pending_slots: OrderedDict[int, float] = OrderedDict()
        self._selections_since_reward: Counter[float] = Counter()
        self.last_choice: Choice | None = None

    def choose(self) -> Choice:
        """Select the channel of the next slot."""
        slot = self.policy.arms.slot
        channel = self.policy.select()
        frequency_hz = self._pending_slots[slot] = self.frequencies_hz[channel]
        self._pending_slots.pop(slot - MAX_PENDING_SLOTS, None)
        self._selections_since_reward[frequency_hz] += 1
        if 0 < self._reward_timeout_slots < self._selections_since_reward[frequency_hz]:
            self.policy.update(channel, 0.0)
        self.last_choice = Choice(slot, channel, frequency_hz)
        return self.last_choice

    def reward(self, value: float, slot: int | None = None) -> None:
        """Record the one reward of ``slot``, or with no ``slot`` a reward of the current channel.

        Raises ValueError, and leaves the state unchanged, if ``value`` or ``slot`` is invalid.
        """
        value = self._scale_reward(value)
        if slot is None and self.last_choice:
            self._record_reward(self.last_choice.frequency_hz, value)
        elif slot is None:
            raise ValueError("received a reward before the first selection")
        elif slot in self._pending_slots:
            self._record_reward(self._pending_slots.pop(slot), value)
        else:
            raise ValueError(
                f"slot {slot} is not pending: already rewarded, expired or not started"
            )

    def reward_frequency(self, value: float, frequency_hz: float) -> None:
        """Record a reward that was measured at ``frequency_hz``, whichever slot selected it."""
        if frequency_hz not in self._channel_indices:
            expected = self.frequencies_hz
            raise ValueError(f"frequency_hz must be one of {expected}, got {frequency_hz}")
        self._record_reward(frequency_hz, self._scale_reward(value))

    def feedback(self, word: int) -> None:
        """Apply a 32-bit feedback ``word``, in the layout for the current channel count."""
        channel, reward, learn = unpack_feedback(word, len(self._channel_indices))
        if learn:
            self._record_reward(self.frequencies_hz[channel], reward)
        else:
            self.policy.set_arms([None] * len(self._channel_indices))
            self._selections_since_reward.clear()

    def set_frequencies(self, frequencies_hz: Sequence[float]) -> None:
        """Replace the channels. Retained frequencies keep their statistics and pending slots."""
        channels = _index_frequencies(frequencies_hz)
        self.policy.set_arms([self._channel_indices.get(frequency) for frequency in channels])
        self._channel_indices, self.frequencies_hz = channels, list(channels)
        self._selections_since_reward = Counter(
            {key: self._selections_since_reward[key] for key in channels}
        )

    def save(self, path: Path | str) -> None:
        """Write the policy's state, with the frequencies."""
        write_state(self.policy.state() | {"frequencies_hz": self.frequencies_hz}, path)

    def load(self, path: Path | str) -> None:
        """Load the saved statistics of the configured frequencies. The rule is unchanged."""
        state = read_state(path)
        saved_policy = restore_policy(state)
        frequencies_hz = state.get("frequencies_hz")
        if not isinstance(frequencies_hz, list) or len(frequencies_hz) != saved_policy.n_arms:
            raise ValueError(f"{path} does not give the frequency of each channel")
        channels = _index_frequencies(frequencies_hz)
        saved_policy.set_arms([channels.get(frequency) for frequency in self._channel_indices])
        self.policy.resume(saved_policy)
        self._pending_slots.clear()

    def close(self) -> None:
        """Release the policy's core, if it owns one."""
        self.policy.close()

    def _scale_reward(self, value: float) -> float:
        if self._scale is None:
            check_range("reward", value, 0, 1)
            return value
        if math.isnan(value):
            raise ValueError("a reward must be a number, got nan")
        low, high = self._scale
        return min(max((value - low) / (high - low), 0.0), 1.0)

    def _record_reward(self, frequency_hz: float, reward: float) -> None:
        if frequency_hz in self._channel_indices:
            self._selections_since_reward[frequency_hz] = 0
            self.policy.update(self._channel_indices[frequency_hz], reward)


def _index_frequencies(frequencies_hz: Sequence[float]) -> dict[float, int]:
    for frequency in frequencies_hz:
        check_minimum("frequency", frequency, 0)
    channels = {float(frequency): index for index, frequency in enumerate(frequencies_hz)}
    if len(channels) < len(frequencies_hz):
        raise ValueError(f"duplicate frequency in {list(frequencies_hz)}")
    return channels
