# SPDX-License-Identifier: GPL-3.0-or-later
"""An endpoint's measurements: of received frames, of receiver downtime and of each channel."""

import math
from collections import deque
from collections.abc import Iterable

from agilephy import wifi
from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.protocols import Observation
from agilephy.link.adaptation.rates import Rate
from agilephy.link.adaptation.registry import RateControl
from agilephy.link.counters import CounterReporter
from agilephy.link.mac.arq.block_ack import BurstRecord
from agilephy.link.mac.frames.bodies import RX_INACTIVE_SLOTS, FrameMeasurement
from agilephy.link.settings import Settings
from agilephy.wifi.error_model import measure_csi

_MAX_SNR_DB = 100  # Keeps the linear SNR of a noiseless frame finite.
_MIN_PILOT_GAIN = 1e-9  # Keeps the logarithm finite.
# After this many bursts without payload, a channel without losses is sampled only at an interval.
_IDLE_BURSTS, _IDLE_UPDATE_SLOTS, _IDLE_MIN_PROBABILITY = 16, 8, 0.95


class ChannelMonitor:
    """Measures the incoming direction for the peer, and estimates the outgoing direction.

    Attributes:
        estimators: The quality estimate of each channel, in the order of `Settings.channels`.
        rate_control: It receives each burst's outcome. None selects the rate from ``estimators``.
    """

    def __init__(
        self, settings: Settings, rates: tuple[Rate, ...], reporter: CounterReporter
    ) -> None:
        self.estimators = [ChannelQualityEstimator(settings, rates) for _ in settings.channels]
        self.rate_control: RateControl | None = None
        self._reporter, self._channels = reporter, settings.channels
        self._incoming_burst: tuple[int, int] | None = None
        self._empty_burst_count = 0
        self._rx_inactive_slots: deque[int] = deque()
        self.apply_settings(settings, rates)

    def apply_settings(self, settings: Settings, rates: tuple[Rate, ...]) -> None:
        """Adapt to the timing of ``settings``, and to the ``rates`` of its format."""
        max_slots = 2 * RX_INACTIVE_SLOTS + settings.schedule_slots
        self._rx_inactive_slots = deque(self._rx_inactive_slots, max_slots)
        for estimator in self.estimators:
            estimator.apply_settings(settings, rates)
        self._rates = rates
        self.set_rate_control(self.rate_control)

    def reset_estimates(self, settings: Settings) -> None:
        """Replace the estimators and rate controllers, which require increasing slot numbers."""
        self.estimators = [ChannelQualityEstimator(settings, self._rates) for _ in self._channels]
        if self.rate_control:
            self.rate_control.reset_controllers()

    def set_rate_control(self, rate_control: RateControl | None) -> None:
        """Replace ``rate_control``."""
        self.rate_control = rate_control
        if rate_control:
            rate_control.apply_rates(self._rates)

    def locate_burst(self, slot: int, channel_index: int | None) -> None:
        """Name the slot and channel, if known, of the burst that `measure_frame` gets next."""
        self._incoming_burst = None if channel_index is None else (slot, channel_index)

    def measure_frame(self, frame: wifi.Frame, is_probe: bool) -> FrameMeasurement | None:
        """Return the effective SNR and pilot power of ``frame``, or None if not finite."""
        snr_db, pilot_power_db = frame.snr_db, frame.power_dbfs
        # The FPGA receiver provides no CSI.
        if csi_figures := measure_csi(frame.csi, 10 ** (min(snr_db, _MAX_SNR_DB) / 10)):
            snr_db, pilot_gain = csi_figures
            pilot_power_db += 10 * math.log10(max(pilot_gain, _MIN_PILOT_GAIN))
        if not math.isfinite(snr_db + pilot_power_db):
            return None
        measurement = FrameMeasurement(snr_db, pilot_power_db)
        if not is_probe:
            self._reporter.add_rssi(frame.power_dbfs)
            self._reporter.add_rx_snr(snr_db)
            if self._incoming_burst:
                slot, channel_index = self._incoming_burst
                self.estimators[channel_index].add_reverse_measurement(slot, measurement)
        return measurement

    def record_burst_outcome(self, burst: BurstRecord) -> bool:
        """Update the estimate of the burst's channel. Return whether its losses were included.

        An unanswered search burst is excluded, since the peer may have been on another channel.
        """
        estimator = self.estimators[burst.channel_index]
        is_included = burst.is_valid_sample and (not burst.is_searching or burst.has_acked_frame)
        if is_included:
            if not self._is_redundant(burst, estimator):
                estimator.update_estimate(burst)
            if self.rate_control:
                for observation in self.list_observations(burst):
                    self.rate_control.observe(observation)
        elif burst.measurement:
            estimator.snr.add_measurement(burst.slot, burst.measurement.snr_db)
        if burst.measurement and not burst.is_probe:
            self._reporter.add_snr(burst.measurement.snr_db)
        return is_included

    def _is_redundant(self, burst: BurstRecord, estimator: ChannelQualityEstimator) -> bool:
        """Return whether to save the time of an update, as the endpoint has nothing to send."""
        self._empty_burst_count = self._empty_burst_count + 1 if len(burst.frames) == 1 else 0
        return (
            self._empty_burst_count > _IDLE_BURSTS
            and burst.slot < estimator.last_sample_slot + _IDLE_UPDATE_SLOTS
            and burst.frames[0].is_acked
            and estimator.idle_probability > _IDLE_MIN_PROBABILITY
        )

    def list_observations(self, burst: BurstRecord) -> list[Observation]:
        """Return an observation for each rate of the data in ``burst``, or one if it has none."""
        data_frames = burst.data_frames
        counts: dict[float, list[int]] = {}  # Frames sent and acknowledged, by rate.
        for frame in data_frames or burst.frames:
            count = counts.setdefault(frame.rate.mbps if data_frames else 0, [0, 0])
            count[0] += 1
            count[1] += frame.is_acked
        snr_db, pilot_power_db = burst.measurement or (math.nan, math.nan)
        return [
            Observation(
                burst.slot,
                burst.start_s,
                burst.channel_index,
                self._channels[burst.channel_index],
                rate_mbps,
                sent_count,
                acked_count,
                snr_db,
                pilot_power_db,
                burst.is_probe,
                acked_count > 0 or burst.has_acked_frame,
                burst.follows_retune,
            )
            for rate_mbps, (sent_count, acked_count) in counts.items()
        ]

    def mark_rx_inactive(self, slots: Iterable[int]) -> None:
        """Record that the receiver was inactive, or possibly mistuned, during ``slots``."""
        self._rx_inactive_slots.extend(slots)

    def clear_rx_inactive(self) -> None:
        """Discard the recorded inactive slots."""
        self._rx_inactive_slots.clear()

    def compute_rx_inactive_bitmap(self, reference_slot: int) -> int:
        """Return a bitmap whose bit i is set if slot ``reference_slot - i`` was inactive."""
        if max(self._rx_inactive_slots, default=-math.inf) <= reference_slot - RX_INACTIVE_SLOTS:
            self._rx_inactive_slots.clear()
            return 0
        ages = {reference_slot - slot for slot in self._rx_inactive_slots}
        return sum(1 << age for age in ages if 0 <= age < RX_INACTIVE_SLOTS)
