# SPDX-License-Identifier: GPL-3.0-or-later
"""The clock of the paced blocks in this process.

It is the system time, except while a link runs on air that need not keep up with real time: a
simulation, a slowed virtual USRP or sample ports. Then it advances with the air time.
`pause_until_start` can also delay it.
"""

import threading
import time
from dataclasses import dataclass

MAX_SLEEP_S = 0.2  # Bounds the latency of stopping a flowgraph.

_MAX_WAKE_WAIT_S = 1.0  # A sleeper that takes longer to wake no longer delays the air.


@dataclass
class _Pause:
    time_s: float | None = None  # The clock's reading while it is paused.
    total_s: float = 0.0

    def get_time_s(self) -> float:
        return time.time() - self.total_s if self.time_s is None else self.time_s

    def resume(self) -> None:
        if self.time_s is not None:
            self.total_s = time.time() - self.time_s
            self.time_s = None


_condition = threading.Condition()
_air_times_s: dict["AirClock", float] = {}  # On the scale of the system time.
_due_times_s: list[float] = []  # Of the threads in `sleep_until`.
_pause = _Pause()


def get_time_s() -> float:
    """Return the time in seconds since the Unix epoch. The slowest air determines it."""
    with _condition:
        return min(_air_times_s.values()) if _air_times_s else _pause.get_time_s()


def pause_until_start() -> float:
    """Stop the clock until a paced block or a link's air runs, and return its time.

    A start time that is derived from the result then cannot pass while blocks are constructed.
    """
    with _condition:
        _pause.time_s = _pause.get_time_s()
        return get_time_s()


def sleep_until(due_s: float) -> float:
    """Sleep until the clock reads ``due_s``, for at most `MAX_SLEEP_S`, and return the time.

    A paced source sleeps here because the scheduler delays a source that returns 0 items by 250 ms.
    """
    deadline_s = time.monotonic() + MAX_SLEEP_S
    with _condition:
        _pause.resume()
        _due_times_s.append(due_s)
        while (now_s := get_time_s()) < due_s and (timeout_s := deadline_s - time.monotonic()) > 0:
            _condition.wait(timeout_s if _air_times_s else min(timeout_s, due_s - now_s))
        _due_times_s.remove(due_s)
        _condition.notify_all()
    return now_s


class AirClock:
    """Drives the clock from the time of one link's air.

    Attributes:
        lag_s: How far the air has fallen behind real time since it began to drive the clock.
    """

    def __init__(self) -> None:
        self.lag_s = 0.0
        self._epoch_s = self._monotonic_origin_s = 0.0

    def advance_to(self, air_time_s: float) -> None:
        """Advance the clock, and wait until the sleepers that are due have woken.

        The first call, also after `detach`, maps ``air_time_s`` to the clock's present time.
        """
        with _condition:
            if self not in _air_times_s:
                _pause.resume()
                self._epoch_s = get_time_s() - air_time_s
                self._monotonic_origin_s = time.monotonic() - air_time_s
            self.lag_s = max(time.monotonic() - self._monotonic_origin_s - air_time_s, 0)
            _air_times_s[self] = self._epoch_s + air_time_s
            if _has_due_sleeper():
                _condition.notify_all()
                _condition.wait_for(lambda: not _has_due_sleeper(), _MAX_WAKE_WAIT_S)

    def detach(self) -> None:
        """Stop driving the clock."""
        with _condition:
            _air_times_s.pop(self, None)
            _condition.notify_all()


def _has_due_sleeper() -> bool:
    return bool(_due_times_s) and min(_due_times_s) <= get_time_s()
