# SPDX-License-Identifier: GPL-3.0-or-later
"""The Channel Selector block: a bandit policy that tunes any radio."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pmt
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import (
    check_number,
    convert_value,
    get_fields,
    get_integer,
    get_number,
    make_float_pdu,
)

from agilephy.bandit import Selector
from agilephy.util.validation import check_range

HISTORY_SLOTS = 512
PLOT_INTERVAL_SLOTS = 32
MAX_COMMAND_TIME_S = 2.0**62  # The sum of two such parts fits in a uint64.


class channel_selector(Guarded, gr.basic_block):
    """Rewards in on ``reward``; a choice a slot out on ``choice``, and retunes on ``command``.

    A slot begins with each message on ``tick`` and, if ``choose_on_reward``, at the start and with
    each reward. ``means`` and ``history`` carry PDUs of floats, for plots.
    """

    def __init__(
        self,
        frequencies_hz: Sequence[float],
        policy: str = "default",
        choose_on_reward: bool = True,
        scale: Sequence[float] | None = None,
        patience: int = 20,
        lo_offset_hz: float = 0,
        state_path: str = "",
        seed: int | None = None,
        target: str = "host",
    ) -> None:
        super().__init__(name="agilephy_channel_selector", in_sig=None, out_sig=None)
        self.selector = Selector(frequencies_hz, policy, seed, target, scale, patience)
        self._choose_on_reward, self._state_path = choose_on_reward, state_path
        if state_path and Path(state_path).exists():
            self.selector.load(state_path)
        elif state_path:
            self.selector.save(state_path)  # Detect an unwritable path at start-up, not at stop.
        self._lo_offset_hz = float(lo_offset_hz)
        self._tuned_hz: float | None = None
        self._history_mhz: deque[float] = deque(maxlen=HISTORY_SLOTS)
        self._lock = threading.Lock()  # GRC's callbacks come from another thread.
        self._choice_port, self._command_port, self._means_port, self._history_port = map(
            self.register_output, ("choice", "command", "means", "history")
        )
        self.register_handler("reward", self._handle_reward)
        self.register_handler("tick", self._handle_tick)
        if policy == "default":
            gr.logger(self.alias()).info(f"default is {self.selector.policy.method} on {target}")

    def set_policy(self, policy: str) -> None:
        """Change the policy or its parameters, keeping the statistics."""
        self._call_locked(self.selector.policy.switch, policy)

    def set_frequencies_hz(self, frequencies_hz: Sequence[float]) -> None:
        """Change the channels. Retained frequencies keep their statistics."""
        self._call_locked(self.selector.set_frequencies, frequencies_hz)

    def start(self) -> bool:
        if self._choose_on_reward:
            self._call_locked(self._publish_choice, None)
        return True

    def stop(self) -> bool:
        if self._state_path:
            self._call_locked(self.selector.save, self._state_path)
        return True

    def close(self) -> None:
        """Release the core, if any. `stop` keeps it, so that the flowgraph can restart."""
        self.selector.close()

    def _call_locked(self, action: Callable[[Any], object], argument: Any) -> None:
        with self._lock:
            try:
                action(argument)
            except (ValueError, TypeError, OSError) as error:
                self.report_error(error)

    def _handle_reward(self, message: Any) -> None:
        self._call_locked(self._record_reward, message)
        if self._choose_on_reward:  # Also after an invalid reward, or the message loop would stall.
            self._call_locked(self._publish_choice, None)

    def _handle_tick(self, message: Any) -> None:
        time = (get_fields(message) or {}).get("time")
        self._call_locked(self._publish_choice, None if time is None else _to_command_time(time))

    def _record_reward(self, message: Any) -> None:
        fields = get_fields(message)
        if fields is None:
            self.selector.reward(_check_reward(convert_value(message)))
        elif "word" in fields:
            self.selector.feedback(get_integer(fields, "word"))
        elif "slot" in fields:
            self.selector.reward(_check_reward(fields.get("reward")), get_integer(fields, "slot"))
        elif "frequency_hz" in fields:
            frequency_hz = get_number(fields, "frequency_hz")
            self.selector.reward_frequency(_check_reward(fields.get("reward")), frequency_hz)
        else:
            self.selector.reward(_check_reward(fields.get("reward")))

    def _publish_choice(self, time: Any) -> None:
        slot, channel, frequency_hz = self.selector.choose()
        if frequency_hz != self._tuned_hz:
            self._tuned_hz = frequency_hz
            # Without `lo_offset`, gr-uhd would put the LO, and its DC, back on the carrier.
            command = {"freq": frequency_hz, "lo_offset": self._lo_offset_hz}
            self._command_port.publish(command if time is None else command | {"time": time})
        self._history_mhz.append(frequency_hz / 1e6)
        if slot % PLOT_INTERVAL_SLOTS == 0:
            self._publish_plots()
        # Last, because the subscriber that it wakes waits for this thread to release the GIL.
        self._choice_port.publish({"slot": slot, "channel": channel, "frequency_hz": frequency_hz})

    def _publish_plots(self) -> None:
        if self._means_port.is_connected:
            self._means_port.publish(make_float_pdu(self.selector.policy.means.tolist()))
        if self._history_port.is_connected:
            self._history_port.publish(make_float_pdu(self._history_mhz))


def _check_reward(value: Any) -> float:
    return float(value if isinstance(value, bool) else check_number("reward", value))


def _to_command_time(time: Any) -> Any:
    """Return gr-uhd's pair of whole and fractional seconds, from that, its tuple or a number."""
    if isinstance(time, pmt.pmt_base) and pmt.is_pair(time):
        time = convert_value(pmt.car(time)), convert_value(pmt.cdr(time))
    full_seconds, fraction = 0, 0.0
    for part in time if isinstance(time, tuple) and len(time) == 2 else [time]:
        check_range("time", check_number("time", part), 0, MAX_COMMAND_TIME_S)
        full_seconds, fraction = full_seconds + math.floor(part), fraction + part % 1
    return pmt.cons(pmt.from_uint64(full_seconds), pmt.from_double(fraction))
