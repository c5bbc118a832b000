# SPDX-License-Identifier: GPL-3.0-or-later
"""What the parts of a live source share: its counters, its messages and its stop request."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

MAX_RECORD_BYTES = 1 << 22  # About 4,000 UEs in one of srsRAN's records.
TOO_LONG_REASON = f"it is longer than {MAX_RECORD_BYTES >> 20} MiB"
READ_BYTES = 1 << 16  # Also the largest UDP datagram.
IDLE_TIMEOUT_S = 0.1  # The longest wait for input, and so the latency of a stop request.
MAX_DRAIN_S = 2.0  # After a stop request, queued input is read for at most this long.

# A transport yields the chunks that arrived together; none when it is idle; and None where its
# input starts anew.
Chunks = Iterator[list[bytes] | None]


@dataclass
class SourceStatus:
    """The state of a live source.

    Attributes:
        warn: Receives each message for the user.
        report_count: The reports that were decoded.
        skipped_count: The records that were malformed, truncated or too long.
        dropped_count: The UDP datagrams that overflowed the socket's buffer; known only on Linux.
        restart_count: The lost connections, and the times that a file was rewritten or replaced.
    """

    warn: Callable[[str], None]
    report_count: int = 0
    skipped_count: int = 0
    dropped_count: int = 0
    restart_count: int = 0
    _stop_time_s: float | None = None
    _last_message: str = ""

    @property
    def is_stopping(self) -> bool:
        """Whether the source should end once it has read the input that is already queued."""
        return self._stop_time_s is not None

    @property
    def is_drain_expired(self) -> bool:
        """Whether the source should end although input is still queued."""
        return self._stop_time_s is not None and time.monotonic() > self._stop_time_s + MAX_DRAIN_S

    def request_stop(self) -> None:
        """End the source. Another thread or a signal handler may call this."""
        self._stop_time_s = time.monotonic()

    def clear_stop_request(self) -> None:
        """Allow the source to be read again."""
        self._stop_time_s = None

    def get_timeout_s(self) -> float:
        """Return how long a transport may wait for input."""
        return 0 if self.is_stopping else IDLE_TIMEOUT_S

    def report_state(self, message: str) -> None:
        """Pass on ``message``, unless it repeats the previous state."""
        if message != self._last_message:
            self._last_message = message
            self.warn(message)

    def skip_record(self, reason: str) -> None:
        """Count a bad record, and warn if the count is a power of two, which limits the rate."""
        self.skipped_count += 1
        if self.skipped_count.bit_count() == 1:
            self.warn(f"skipped a record: {reason} ({self.skipped_count} so far)")
