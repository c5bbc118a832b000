# SPDX-License-Identifier: GPL-3.0-or-later
"""The Wi-Fi cores in a USRP, connected to its radio: the host exchanges only frames."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from agilephy import wifi
from agilephy.offload.rfnoc.transport import UsrpDevice
from agilephy.offload.wifi.fpga import ENERGY_MARGIN_DB, WifiReceiverDriver, WifiTransmitterDriver
from agilephy.offload.wifi.packets import CoreFrame, pack_ht_request, pack_request
from agilephy.util.target import RFNOC_EXAMPLE, Target, TargetLike
from agilephy.util.validation import check_range
from agilephy.wifi.padding import PADDING_AFTER_SAMPLES, PADDING_BEFORE_SAMPLES

MAX_DEFERRAL_S = 10  # Fits the core's 32 bits at 200 MHz.


class Transceiver:
    """Sends and receives frames through the cores of a USRP. Reception starts on construction.

    One thread may send while another receives.

    Args:
        target: An RFNoC target, such as ``rfnoc:addr=192.168.10.2``.
        bandwidth_mhz: 20, 10 or 5, which is also the sample rate.
        keep_bad_fcs: Also return frames whose FCS fails.

    Attributes:
        radio: The gains, antennas and tuning of the radio.
    """

    def __init__(
        self,
        target: TargetLike,
        *,
        frequency_hz: float,
        bandwidth_mhz: float = 20,
        rx_gain_db: float = 0.0,
        tx_gain_db: float = 0.0,
        keep_bad_fcs: bool = False,
    ) -> None:
        target = Target.parse(target)
        if not target.is_rfnoc:
            raise ValueError(f"target must be a USRP, as in {RFNOC_EXAMPLE}, got {str(target)!r}")
        wifi.Receiver(bandwidth_mhz=bandwidth_mhz)  # Validates it before the USRP is opened.
        self._bandwidth_mhz = bandwidth_mhz
        sample_rate_hz = bandwidth_mhz * 1e6
        with ExitStack() as drivers:
            self._transmitter = drivers.enter_context(WifiTransmitterDriver(target))
            self._receiver = drivers.enter_context(WifiReceiverDriver(target))
            assert isinstance(self._receiver.device, UsrpDevice)
            self._rx_device = self._receiver.device
            self.radio = self._rx_device.radio
            self.radio.configure(sample_rate_hz, frequency_hz, rx_gain_db, tx_gain_db)
            self._tick_rate_hz = self.radio.tick_rate_hz
            self._ticks_per_sample = round(self._tick_rate_hz / sample_rate_hz)
            self._receiver.load(
                bandwidth_mhz=bandwidth_mhz,
                keep_bad_fcs=keep_bad_fcs,
                ticks_per_sample=self._ticks_per_sample,
            )
            self.radio.start()
            self._drivers = drivers.pop_all()
        self._scrambler_state = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop receiving, and release the cores. Further calls have no effect."""
        self._drivers.close()

    def send(
        self, psdu: bytes, rate_mbps: float, at_s: float | None = None, gain: float = 1.0
    ) -> None:
        """Queue a frame for the radio time ``at_s``, or now. ``gain`` is as in `wifi.transmit`."""
        options = self._make_burst_options(at_s, gain)
        request = pack_request(psdu, rate_mbps, bandwidth_mhz=self._bandwidth_mhz, **options)
        self._transmitter.send_request(request)

    def send_ppdu(
        self,
        mpdus: Sequence[bytes],
        tx_vector: wifi.TxVector,
        at_s: float | None = None,
        gain: float = 1.0,
    ) -> None:
        """Queue an HT PPDU with BCC, as `send` does a frame. Several MPDUs form an A-MPDU."""
        if self._bandwidth_mhz != tx_vector.bandwidth_mhz:
            raise ValueError(
                f"tx_vector is {tx_vector.bandwidth_mhz} MHz wide, but bandwidth_mhz is "
                f"{self._bandwidth_mhz:g}"
            )
        options = self._make_burst_options(at_s, gain)
        self._transmitter.send_request(pack_ht_request(mpdus, tx_vector, **options))

    def enable_listen_before_talk(
        self,
        *,
        max_deferral_s: float = 0.1,
        contention_window: int = 15,
        energy_threshold_dbfs: float | None = None,
    ) -> None:
        """Start each frame only on a clear channel, deferring it otherwise.

        Args:
            max_deferral_s: A frame that is deferred for longer is dropped, and counted as
                ``expired``. With 0, a frame starts at its time or not at all.
            contention_window: The longest random backoff in slots, one less than a power of 2.
            energy_threshold_dbfs: The power above which the channel is busy without a preamble.
                By default, 10 dB above the present noise floor: call again after a gain change.
        """
        check_range("max_deferral_s", max_deferral_s, 0, MAX_DEFERRAL_S)
        if energy_threshold_dbfs is not None:
            self._receiver.set_energy_threshold(energy_threshold_dbfs)
        elif (noise_dbfs := self._receiver.measure_noise_floor_dbfs()) is not None:
            self._receiver.set_energy_threshold(min(noise_dbfs + ENERGY_MARGIN_DB, 0))
        self._transmitter.load(
            listen_before_talk=True,
            max_deferral_ticks=round(max_deferral_s * self._tick_rate_hz),
            contention_window=contention_window,
            ticks_per_sample=self._ticks_per_sample,
        )

    def disable_listen_before_talk(self) -> None:
        """Start each frame at its time, whatever is on the channel. This is the initial state."""
        self._transmitter.load(listen_before_talk=False)

    def receive(self, timeout_s: float) -> list[CoreFrame]:
        """Return the frames that have arrived, waiting up to ``timeout_s`` for the first."""
        return self._receiver.parse_frames(self._rx_device.poll(timeout_s))

    def receive_next(self, timeout_s: float) -> list[CoreFrame]:
        """As `receive`, but return as soon as there is one frame."""
        return self._receiver.parse_frames(self._rx_device.poll(timeout_s, max_extra_count=0))

    def wait_for_late_burst(self, timeout_s: float) -> bool:
        """Return whether the radio reports a late or interrupted burst within ``timeout_s``."""
        assert isinstance(self._transmitter.device, UsrpDevice)
        return self._transmitter.device.wait_for_late_burst(timeout_s)

    def get_frame_time_s(self, frame: CoreFrame) -> float:
        """Return the radio's time at a frame's first sample."""
        return frame.ticks / self._tick_rate_hz

    def now_s(self) -> float:
        """Return the radio's time."""
        return self.radio.now_s()

    def tune(self, frequency_hz: float, at_s: float | None = None) -> None:
        """Retune RX and TX, immediately or at the radio time ``at_s``."""
        self.radio.tune(frequency_hz, at_s)

    def _make_burst_options(self, at_s: float | None, gain: float) -> dict[str, Any]:
        self._scrambler_state = self._scrambler_state % 127 + 1
        padding_s = PADDING_BEFORE_SAMPLES / (self._bandwidth_mhz * 1e6)
        return {
            "gain": gain,
            "scrambler_state": self._scrambler_state,
            "ticks": None if at_s is None else round((at_s - padding_s) * self._tick_rate_hz),
            "leading_zeros": PADDING_BEFORE_SAMPLES,
            "trailing_zeros": PADDING_AFTER_SAMPLES,
        }

    @property
    def stream_errors(self) -> int:
        """The number of overruns and lost packets that UHD has reported."""
        return self._rx_device.stream_errors

    @property
    def counters(self) -> dict[str, int]:
        """The cores' counters, which wrap at 2^32, and the errors that UHD has reported."""
        return {
            **self._receiver.read_counters(),
            **self._transmitter.read_counters(),
            "stream_errors": self.stream_errors,
        }
