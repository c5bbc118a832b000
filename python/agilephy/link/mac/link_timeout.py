# SPDX-License-Identifier: GPL-3.0-or-later
"""The leader's detection of a link failure, from missing block acks."""

import math
from collections import deque

_FALSE_ALARM_PROBABILITY = 1e-3  # Of taking a run of lost block acks for a link failure.
MIN_TIMEOUT_SLOTS = 6  # Outlasts a short fade or interference burst.
_MAX_TIMEOUT_SLOTS = 48  # Bounds the outage before a search starts.
_INITIAL_ACK_LOSS = 0.3  # Pessimistic, so that a new link does not time out early.
_ACK_LOSS_DECAY = 0.98  # Per slot: an average over about 50 slots.
_MIN_ACK_LOSS, _MAX_ACK_LOSS = 0.01, 0.99  # Keep the logarithm finite and nonzero.


class LinkTimeout:
    """A deadline for the next block ack, derived from a moving average of their loss rate."""

    def __init__(self) -> None:
        self._loss_rate = _INITIAL_ACK_LOSS
        self._last_ack_slot = self._deadline_slot = 0
        self._idle_slots: deque[int] = deque()  # Those after ``_last_ack_slot``.

    def compute_timeout_slots(self) -> int:
        """Return the number of consecutive missed block acks that indicates a link failure."""
        slot_count = round(math.log(_FALSE_ALARM_PROBABILITY) / math.log(self._loss_rate))
        return min(max(slot_count, MIN_TIMEOUT_SLOTS), _MAX_TIMEOUT_SLOTS)

    def reset_deadline(self, first_slot: int, wait_slots: int) -> None:
        """Expect a block ack within ``wait_slots`` of ``first_slot``."""
        self._last_ack_slot, self._deadline_slot = first_slot, first_slot + wait_slots
        self._idle_slots.clear()

    def record_idle_slot(self, slot: int) -> None:
        """Extend the deadline by ``slot``, in which the follower does not transmit."""
        self._idle_slots.append(slot)

    def record_block_ack(self, slot: int) -> None:
        """Extend the deadline after a block ack that arrived in ``slot``."""
        self._deadline_slot = max(self._deadline_slot, slot + self.compute_timeout_slots() + 1)
        missed_count, self._last_ack_slot = slot - self._last_ack_slot - 1, slot
        while self._idle_slots and self._idle_slots[0] <= slot:
            self._idle_slots.popleft()
            missed_count -= 1
        self._update_loss_rate(max(missed_count, 0), received_count=1)

    def check_expiry(self, slot: int) -> bool:
        """Return whether the deadline has passed in ``slot``. If so, count the missed acks."""
        if slot < self._deadline_slot + len(self._idle_slots):
            return False
        self._update_loss_rate(self._deadline_slot - self._last_ack_slot, received_count=0)
        return True

    def _update_loss_rate(self, missed_count: int, received_count: int) -> None:
        """Add a run of missed block acks, followed by received ones."""
        loss_rate = 1 - (1 - self._loss_rate) * _ACK_LOSS_DECAY**missed_count
        loss_rate *= _ACK_LOSS_DECAY**received_count
        self._loss_rate = min(max(loss_rate, _MIN_ACK_LOSS), _MAX_ACK_LOSS)
