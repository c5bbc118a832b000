# SPDX-License-Identifier: GPL-3.0-or-later
"""The radio whose PHY runs in a USRP's FPGA, so that only frames reach the host."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from agilephy import wifi
from agilephy.offload import wifi_radio
from agilephy.radio import profiles
from agilephy.radio.configuration import (
    FrontEnd,
    check_tuning_range,
    describe_radio,
    make_lost_radio_error,
)
from agilephy.radio.interface import (
    DIRECTIONS,
    Direction,
    Interval,
    RadioTiming,
    Reception,
    TransmitCommand,
    TuneCommand,
)
from agilephy.radio.retuning import Retuner, measure_timing
from agilephy.util.target import Target
from agilephy.wifi.standard import get_channel_frequency_hz

_WAIT_TIMEOUT_S = 0.1
# Keeps the drift of the host's clock within 20 us, and notices a radio that has vanished.
_CLOCK_SYNC_INTERVAL_S = 0.2
_CLOCK_QUERY_COUNT = 3
_MAX_TRACKED_BURSTS = 4096  # Of the bursts to which a late-burst error may refer.
_LATENCY_ROUND_TRIPS = 8  # Of a register read: a frame each way, with a margin of 4.
_LATE_BURST_HISTORY_S = 2e-3  # An error is reported within this time of the burst.
_OVERRUN_PAUSE_S = 0.05  # OVERRUN_RESTART_DELAY in UHD's radio_control_impl.cpp.

_ItemT = TypeVar("_ItemT")


class RfnocRadio:
    """A `RadioDevice` on the cores ``wifi_tx`` and ``wifi_rx`` of the USRP that ``target`` names.

    No samples reach the host, so its time is the host's, corrected by occasional queries.
    """

    is_real_time = True
    timing: RadioTiming

    def __init__(self, target: Target, channels: Sequence[int], front_end: FrontEnd) -> None:
        if front_end.lo_offset_hz:
            raise ValueError(
                f"the target rfnoc needs lo_offset_hz=0, got {front_end.lo_offset_hz:g}"
            )
        self._target, self._is_fixed_channel = target, len(channels) == 1
        frequencies_hz = [get_channel_frequency_hz(channel) for channel in channels]
        # An AD9361 calibrates at this first frequency, and not again within 100 MHz of it.
        center_hz = (min(frequencies_hz) + max(frequencies_hz)) / 2
        self._cores = wifi_radio.Transceiver(target, frequency_hz=center_hz, keep_bad_fcs=True)
        try:
            self._configure(channels, front_end)
        except BaseException:
            self._cores.close()
            raise
        self._retuner = Retuner(self, self.timing)
        self._frames: deque[tuple[wifi.Frame, float]] = deque()
        self._overruns: deque[Interval] = deque()
        self._late_bursts: deque[Interval] = deque()
        self._sent_times_s: deque[float] = deque(maxlen=_MAX_TRACKED_BURSTS)
        self._offset_s, self._is_running = 0.0, False
        self._error: Exception | None = None
        self._threads: list[threading.Thread] = []

    def start(self) -> float:
        """Start the threads and listen before talk, measure the latency, and return the time."""
        latency_s = _LATENCY_ROUND_TRIPS * self._synchronize_clock()
        self.timing = self.timing.replace_latency(latency_s)
        # The link's frames carry their times in the slot, so the ARQ does the deferring.
        self._cores.enable_listen_before_talk(max_deferral_s=0)
        self._is_running, self._error = True, None
        self._threads = [
            threading.Thread(target=self._repeat_step, args=[step], daemon=True)
            for step in (self._receive_frames, self._receive_errors)
        ]
        for thread in self._threads:
            thread.start()
        self._retuner.start()
        return self.wait_until(-math.inf)

    def stop(self) -> None:
        """Stop the threads."""
        self._is_running = False
        self._retuner.stop()
        for thread in self._threads:
            thread.join()

    def close(self) -> None:
        """Stop, and release the cores."""
        self.stop()
        self._cores.close()

    def receive(self, until_s: float) -> Reception:
        """See `Radio.receive`."""
        now_s = self.wait_until(until_s)
        try:
            if self._error:
                raise self._error
            retunes = self._retuner.pop_completed()
        except OSError as error:
            raise make_lost_radio_error(self._target.device, error) from None
        frames, overruns = _pop_all(self._frames), _pop_all(self._overruns)
        return Reception(now_s, frames, overruns, _pop_all(self._late_bursts), retunes)

    def submit_commands(
        self, tunes: Sequence[TuneCommand], transmits: Sequence[TransmitCommand]
    ) -> None:
        """See `Radio.submit_commands`."""
        if not self._is_fixed_channel:
            self._retuner.submit_commands(tunes)
        for command in transmits:
            self._sent_times_s.append(command.time_s)
            if isinstance(command.rate, wifi.TxVector):
                self._cores.send_ppdu(command.mpdus, command.rate, command.time_s)
            else:
                (psdu,) = command.mpdus
                self._cores.send(psdu, command.rate, command.time_s)

    def retune(
        self, frequency_hz: float, directions: Sequence[Direction], time_s: float | None
    ) -> None:
        """See `Tuner.retune`."""
        self._cores.radio.tune(frequency_hz, time_s, directions)

    def is_lo_locked(self) -> bool:
        """See `Tuner.is_lo_locked`."""
        return self._cores.radio.is_lo_locked()

    def read_time_s(self) -> float:
        """See `Tuner.read_time_s`."""
        return self._cores.now_s()

    def wait_until(self, time_s: float) -> float:
        """See `Tuner.wait_until`."""
        if (delay_s := time_s - time.monotonic() - self._offset_s) > 0:
            time.sleep(min(delay_s, _WAIT_TIMEOUT_S))
        return time.monotonic() + self._offset_s

    def _configure(self, channels: Sequence[int], front_end: FrontEnd) -> None:
        radio = self._cores.radio
        check_tuning_range(channels, radio.min_hz, radio.max_hz)
        radio.tune(get_channel_frequency_hz(channels[0]))
        ports = {
            direction: (
                profiles.select_gain_db(
                    direction, front_end.get_gain_db(direction), radio.get_gain_range_db(direction)
                ),
                radio.select_antenna(direction, front_end.get_antenna(direction)),
            )
            for direction in DIRECTIONS
        }
        radio.set_gains(ports["rx"][0], ports["tx"][0])
        profile = profiles.find_profile(name := radio.get_front_end_name())
        self.timing = measure_timing(self, channels, profile, front_end)
        name = f"{name.removesuffix(' RX')}, PHY in the FPGA"
        self.description = describe_radio(name, ports, channels, profile, front_end, self.timing)

    def _synchronize_clock(self) -> float:
        """Set the clock from the fastest of a few queries, and return that query's duration."""
        queries = []
        for _ in range(_CLOCK_QUERY_COUNT):
            start_s, radio_s, end_s = time.monotonic(), self.read_time_s(), time.monotonic()
            queries.append((end_s - start_s, radio_s - end_s))  # Errs late, never early.
        duration_s, self._offset_s = min(queries)
        self._next_sync_s = time.monotonic() + _CLOCK_SYNC_INTERVAL_S
        return duration_s

    def _repeat_step(self, step: Callable[[], None]) -> None:
        try:
            while self._is_running:
                step()
        except Exception as error:
            self._error = error

    def _receive_frames(self) -> None:
        error_count = self._cores.stream_errors
        frames = self._cores.receive_next(_WAIT_TIMEOUT_S)
        self._frames += [(frame, self._cores.get_frame_time_s(frame)) for frame in frames]
        if self._cores.stream_errors != error_count:
            now_s = self.wait_until(-math.inf)
            self._overruns.append((now_s - self.timing.host_latency_s, now_s + _OVERRUN_PAUSE_S))

    def _receive_errors(self) -> None:
        if self._cores.wait_for_late_burst(_WAIT_TIMEOUT_S):
            now_s = self.wait_until(-math.inf)
            started = []
            while self._sent_times_s and self._sent_times_s[0] <= now_s:
                started.append(self._sent_times_s.popleft())
            if started:
                self._late_bursts.append((min(started[-1], now_s - _LATE_BURST_HISTORY_S), now_s))
        if time.monotonic() > self._next_sync_s:
            self._synchronize_clock()


def _pop_all(items: deque[_ItemT]) -> list[_ItemT]:
    return [items.popleft() for _ in range(len(items))]
