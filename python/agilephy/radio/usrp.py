# SPDX-License-Identifier: GPL-3.0-or-later
"""A USRP through libuhd, with the PHY on the host."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from agilephy.radio import profiles
from agilephy.radio.configuration import (
    RATE_TOLERANCE_HZ,
    FrontEnd,
    check_tuning_range,
    describe_radio,
    make_lost_radio_error,
)
from agilephy.radio.host_phy import HostPhy
from agilephy.radio.interface import (
    DIRECTIONS,
    Direction,
    Reception,
    TransmitCommand,
    TuneCommand,
)
from agilephy.radio.retuning import Retuner, measure_timing
from agilephy.util.device_address import DeviceAddress
from agilephy.wifi.standard import SAMPLE_RATE_HZ, get_channel_frequency_hz

_WAIT_TIMEOUT_S = 0.1  # Of wall time, which bounds the time of stop().
_SILENCE_TIMEOUT_S = 3.0  # Of wall time without a sample, after which the radio is lost,
_OVERFLOW_PAUSE_S = 0.1  # plus this much radio time: an X310 pauses for 50 ms after an overflow.
_LATENCY_TRIAL_COUNT, _LATENCY_TRIAL_S = 30, 1e-3
# The MAC skips a slot once half of the latency has passed, and the measurement has no MAC load.
_LATENCY_MARGIN_FACTOR = 4
_OCCUPIED_HALF_BANDWIDTH_HZ = 8.5e6  # 26.5 subcarriers, rounded up.
_AD9361_PASSBAND = 0.9  # Of the master clock.
_AD9361_MASTER_CLOCKS_HZ = 40e6, 60e6


class UsrpRadio:
    """A `RadioDevice` that configures channel 0 of the USRP ``device`` for ``channels``.

    Raises ValueError for a setting that the radio cannot meet, and OSError if it cannot be opened.
    """

    def __init__(self, device: DeviceAddress, channels: Sequence[int], front_end: FrontEnd) -> None:
        device.check_identified()
        self._device, self._lo_offset_hz = device, front_end.lo_offset_hz
        self._is_fixed_channel = len(channels) == 1
        self._usrp = _open_usrp(device, front_end.lo_offset_hz)
        self._chains = {direction: self._usrp.get_chain(direction) for direction in DIRECTIONS}
        front_end_name = self._chains["rx"].get_name()
        profile = profiles.find_profile(front_end_name)
        ports = {d: self._configure_chain(d, channels, front_end, profile) for d in DIRECTIONS}
        time_scale = self._usrp.read_sensor("time_scale") or 1  # Only a virtual USRP has it.
        self.is_real_time = time_scale == 1
        self._stream = self._usrp.open_stream(_SILENCE_TIMEOUT_S + _OVERFLOW_PAUSE_S / time_scale)
        self._phy = HostPhy(self._stream)
        self.timing = measure_timing(self, channels, profile, front_end)
        self._retuner = Retuner(self, self.timing)
        self.description = describe_radio(
            f"{self._usrp.get_name()} with {front_end_name.removesuffix(' RX')}, "
            f"master clock {self._usrp.get_master_clock_hz() / 1e6:g} MHz",
            ports,
            channels,
            profile,
            front_end,
            self.timing,
        )

    def start(self) -> float:
        """Start the streams, measure the host's latency, and return the time."""
        self._phy.restart()
        self._stream.start()
        now_s, delays_s = -math.inf, list[float]()
        while len(delays_s) < _LATENCY_TRIAL_COUNT:
            due_s = now_s + _LATENCY_TRIAL_S if now_s > -math.inf else 0
            if (now_s := self.receive(due_s).now_s) >= due_s > 0:
                delays_s.append(self.read_time_s() - due_s)
        latency_s = _LATENCY_MARGIN_FACTOR * statistics.quantiles(delays_s, n=10)[-1]
        self.timing = self.timing.replace_latency(latency_s)
        self._retuner.start()
        return now_s

    def stop(self) -> None:
        """Stop the threads."""
        self._retuner.stop()
        self._stream.stop()

    def close(self) -> None:
        """Stop, and drop every reference to UHD's objects, which closes the device."""
        if self._chains:
            self.stop()
            self._chains = {}
            del self._usrp, self._stream, self._phy

    def receive(self, until_s: float) -> Reception:
        """See `Radio.receive`."""
        try:
            self.wait_until(until_s)
            frames, overruns = self._phy.decode()
            late_bursts, retunes = self._stream.pop_late_bursts(), self._retuner.pop_completed()
            return Reception(self.wait_until(-math.inf), frames, overruns, late_bursts, retunes)
        except OSError as error:
            raise make_lost_radio_error(self._device, error) from None

    def submit_commands(
        self, tunes: Sequence[TuneCommand], transmits: Sequence[TransmitCommand]
    ) -> None:
        """See `Radio.submit_commands`."""
        if not self._is_fixed_channel:
            self._retuner.submit_commands(tunes)
        self._phy.transmit(transmits)

    def retune(
        self, frequency_hz: float, directions: Sequence[Direction], time_s: float | None
    ) -> None:
        """See `Tuner.retune`."""
        self._usrp.retune(frequency_hz, self._lo_offset_hz, directions, time_s)

    def is_lo_locked(self) -> bool:
        """See `Tuner.is_lo_locked`."""
        return all(chain.is_lo_locked() for chain in self._chains.values())

    def read_time_s(self) -> float:
        """See `Tuner.read_time_s`."""
        return self._usrp.get_time_s()

    def wait_until(self, time_s: float) -> float:
        """See `Tuner.wait_until`. The time is that of the latest received sample."""
        return self._stream.wait_until(time_s, _WAIT_TIMEOUT_S)

    def _configure_chain(
        self,
        direction: Direction,
        channels: Sequence[int],
        front_end: FrontEnd,
        profile: profiles.Profile,
    ) -> tuple[float, str]:
        """Configure one direction, and return its gain and its antenna port."""
        chain, offset_hz = self._chains[direction], front_end.lo_offset_hz
        low_hz, high_hz = chain.get_frequency_range_hz()
        check_tuning_range(channels, low_hz - offset_hz, high_hz - offset_hz)
        if abs((rate_hz := chain.set_rate(SAMPLE_RATE_HZ)) - SAMPLE_RATE_HZ) > RATE_TOLERANCE_HZ:
            raise ValueError(
                f"the radio's sample rate is {rate_hz / 1e6:g} MS/s, not 20: add "
                "a master_clock_rate that is a multiple of 20e6 to its arguments"
            )
        bandwidth_hz = chain.get_bandwidth_range_hz()[1] or math.inf
        frequencies_hz = [get_channel_frequency_hz(channel) for channel in channels]
        if profile is profiles.AD9361:
            bandwidth_hz = min(bandwidth_hz, _AD9361_PASSBAND * self._usrp.get_master_clock_hz())
            chain.set_bandwidth(min(SAMPLE_RATE_HZ + 2 * abs(offset_hz), bandwidth_hz))
            # It calibrates here, and not again within 100 MHz on either side.
            chain.tune((min(frequencies_hz) + max(frequencies_hz)) / 2, offset_hz, False)
        max_offset_hz = max(bandwidth_hz / 2 - _OCCUPIED_HALF_BANDWIDTH_HZ, 0)
        if abs(offset_hz) > max_offset_hz:
            raise ValueError(
                f"lo_offset_hz must be within {max_offset_hz:g} of 0 in this radio's passband of "
                f"{bandwidth_hz / 1e6:g} MHz, got {offset_hz:g}"
            )
        chain.tune(frequencies_hz[0], offset_hz, True)
        if antenna := front_end.get_antenna(direction):
            if antenna not in (antennas := chain.list_antennas()):
                raise ValueError(
                    f"{direction}_antenna must be one of {', '.join(antennas)}, got {antenna!r}"
                )
            chain.set_antenna(antenna)
        requested_db, limits_db = front_end.get_gain_db(direction), chain.get_gain_range_db()
        gain_db = chain.set_gain(profiles.select_gain_db(direction, requested_db, limits_db))
        return gain_db, chain.get_antenna()


def _open_usrp(device: DeviceAddress, lo_offset_hz: float) -> Any:
    """Open ``device``. A B2xx is opened again, since only arguments can size its buffers."""
    try:
        from agilephy.radio._usrp import Usrp
    except ImportError as error:
        raise OSError(f"a USRP needs a build with UHD's headers (libuhd-dev): {error}") from None

    usrp = Usrp(str(device))
    check_host_streaming(name := usrp.get_name())
    if profiles.find_profile(usrp.get_chain("rx").get_name()) is not profiles.AD9361:
        return usrp
    passband_hz = 2 * (abs(lo_offset_hz) + _OCCUPIED_HALF_BANDWIDTH_HZ)
    low_hz, high_hz = _AD9361_MASTER_CLOCKS_HZ
    clock_hz = low_hz if passband_hz <= _AD9361_PASSBAND * low_hz else high_hz
    if (complete := profiles.complete_arguments(device, name, clock_hz)) == device:
        return usrp
    del usrp
    return Usrp(str(complete))


def check_host_streaming(motherboard_name: str) -> None:
    """Raise ValueError for an E31x, which UHD names like ``e310_sg3``."""
    if motherboard_name.lower().startswith("e31"):
        raise ValueError(
            f"the {motherboard_name} streams at most 4.4 MS/s to a host, and the link needs 20: "
            "use the target rfnoc"
        )
