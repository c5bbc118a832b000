# SPDX-License-Identifier: GPL-3.0-or-later
"""Flow control for a block that publishes from a thread. GNU Radio's message queues have none."""

import time
from collections.abc import Callable

from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import DONE_MESSAGE

MAX_QUEUED_MESSAGES = 4096
CHECK_INTERVAL_MESSAGES = 256
POLL_INTERVAL_S = 0.002
# The delay before "done": a block that receives it may leave a simultaneous message unread.
DONE_DELAY_S = 0.2


class Backpressure:
    """Pauses the calling thread while a subscriber of ``block`` is behind, unless it stops."""

    def __init__(self, block: Guarded, is_stopping: Callable[[], bool]) -> None:
        self._block, self._is_stopping = block, is_stopping
        self._message_count = 0

    def count_message(self) -> None:
        """Count a published message, and wait while a queue exceeds `MAX_QUEUED_MESSAGES`."""
        self._message_count += 1
        if self._message_count % CHECK_INTERVAL_MESSAGES == 0:
            self._wait_while(lambda: self._get_max_queue_length() > MAX_QUEUED_MESSAGES)

    def finish_block(self) -> None:
        """Finish the block when its subscribers have handled their messages."""
        self._wait_while(lambda: self._get_max_queue_length() > 0)
        due_s = time.monotonic() + DONE_DELAY_S
        self._wait_while(lambda: time.monotonic() < due_s)
        if not self._is_stopping():
            self._block.post_message("system", DONE_MESSAGE)

    def _get_max_queue_length(self) -> int:
        return max(port.get_max_queue_length() for port in self._block.outputs.values())

    def _wait_while(self, condition: Callable[[], bool]) -> None:
        while not self._is_stopping() and condition():
            time.sleep(POLL_INTERVAL_S)
