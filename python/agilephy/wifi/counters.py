# SPDX-License-Identifier: GPL-3.0-or-later
"""The receiver's counters, and the diagnosis of missing frames from them."""

import math
from dataclasses import dataclass

from agilephy.wifi.standard import PREAMBLE_SAMPLES, SYMBOL_SAMPLES

MIN_FRAME_SAMPLES = PREAMBLE_SAMPLES + 2 * SYMBOL_SAMPLES  # SIGNAL and one DATA symbol.
MIN_CLIPPED_FRACTION = 0.002  # Unclipped noise or OFDM has only a few values near its peak.
MIN_CLIPPED_COUNT = 100
SEVERE_CLIPPED_FRACTION = 0.02  # Reported even if most frames decode.
MIN_TOTAL_TO_DC_RATIO = 1.01  # Pure DC is always at its peak, which does not indicate clipping.
DOMINANT_DC_FRACTION = 0.9  # Above this fraction of the total power, the input is reported as DC.
# The full scales by which drivers divide 8, 12 and 16-bit samples.
ADC_FULL_SCALES = (127, 128, 2047, 2048, 32767, 32768)
MAX_LOW_GAIN_STEPS = 4  # With a higher peak, Gaussian samples rarely take the peak value.
BURST_POWER_RATIO = 10  # The window power of stationary noise varies by less than a factor of 3.

# The counter of each reason for which a PPDU is not decoded, and the advice if it dominates.
UNDECODED_REASONS = {
    "too_many_streams": "They have more spatial streams than there are antennas, or over two.",
    "too_wide": (
        "They are wider than the recording. Record the whole channel at 40 or 80 MS/s. "
        "HE decodes only in 20 MHz, and VHT up to 80 MHz."
    ),
    "multi_user": "They are multi-user PPDUs, and only single-user PPDUs decode.",
    "no_data": "They are sounding NDPs, which carry no data.",
    "unsupported": "They use HT MCS 32 or above, or HE extended range, which do not decode.",
    "bad_header": "Their SIG fields are corrupt: the signal is too weak or distorted.",
}
_FPGA_ADVICE = "Of those, the FPGA receiver decodes only HT MCS 0 to 7 with BCC and without STBC."


def _convert_to_db(power: float) -> float:
    return 10 * math.log10(power) if power > 0 else -math.inf


@dataclass(frozen=True, slots=True)
class Counters:
    """Cumulative statistics since the receiver was created.

    Attributes:
        samples: Input samples processed.
        detected: Preambles detected.
        signal_ok: Preambles with a valid L-SIG. Each adds to one of the next four counts; an A-MPDU
            adds each of its MPDUs.
        fcs_ok: MPDUs with a valid FCS.
        fcs_bad: MPDUs with an FCS error.
        high_throughput: HT, VHT and HE PPDUs that were not decoded: the sum of `UNDECODED_REASONS`.
        truncated: Frames cut off by the end of the stream, or by the next of many overlapping
            preambles.
        mirrored: Preambles with an inverted spectrum.
        tones: Detections of an interfering tone.
        invalid: I or Q values that were NaN, infinite or beyond 1e15, and were set to zero.
        at_peak: I or Q values within 1% of the peak.
        peak: The largest I or Q value.
        mean_power: The mean power of all samples; amplitude 1 is power 1.
        dc_power: The power of their mean.
        quietest_power: The lowest power, without DC and tones, in a search window of 128 samples.
        loudest_power: The highest power in such a window.
        overruns: Gaps in a radio's stream. Only the receiver block detects them, from ``rx_time``.
        too_many_streams: PPDUs with more spatial streams than antennas, or over two space-time
            streams.
        too_wide: PPDUs wider than the sample rate, VHT over 80 MHz, or HE over 20 MHz.
        multi_user: VHT MU, HE MU and HE trigger-based PPDUs.
        no_data: Sounding NDPs.
        unsupported: HT MCS 32 and above, and HE extended-range PPDUs.
        bad_header: PPDUs whose HT-SIG or VHT-SIG-A has a CRC error or an invalid value.
    """

    samples: int
    detected: int
    signal_ok: int
    fcs_ok: int
    fcs_bad: int
    high_throughput: int
    truncated: int
    mirrored: int
    tones: int
    invalid: int
    at_peak: int
    peak: float
    mean_power: float
    dc_power: float
    quietest_power: float
    loudest_power: float
    overruns: int = 0
    too_many_streams: int = 0
    too_wide: int = 0
    multi_user: int = 0
    no_data: int = 0
    unsupported: int = 0
    bad_header: int = 0

    @property
    def level_dbfs(self) -> float:
        """The mean power; amplitude 1 is 0 dB."""
        return _convert_to_db(self.mean_power)

    @property
    def dc_dbfs(self) -> float:
        """The power of the DC offset."""
        return _convert_to_db(self.dc_power)

    @property
    def clipped_fraction(self) -> float:
        """The fraction of I and Q values within 1% of the peak."""
        return self.at_peak / max(2 * self.samples, 1)

    def hints(self) -> dict[str, str]:
        """Return advice for each likely cause of frame loss; empty if none is detected."""
        hints = {}
        if self.invalid:
            hints["invalid"] = (
                f"{self.invalid} values are NaN, infinite or above 1e15, and were set to zero. "
                "A high count indicates that the sample format is not 32-bit float."
            )
        if self.overruns:
            hints["overruns"] = (
                f"The receive stream had {self.overruns} overruns. The affected frames count "
                "as truncated, not as FCS errors. Reduce the CPU load or enlarge the buffers."
            )
        hints.update(self._diagnose_gain())
        if self.mirrored > self.detected or (self.mirrored and not self.fcs_ok):
            hints["swapped_iq"] = (
                "Preambles arrive with their spectrum inverted: I and Q are swapped, or Q is "
                "negated. Swap them back (--swap-iq)."
            )
        elif not self.fcs_ok:
            cause, advice = self._diagnose_no_frames()
            hints[cause] = advice
        return hints

    def _diagnose_gain(self) -> dict[str, str]:
        """Return the hint for too low or too high a gain, if many values are at the peak."""
        has_signal = self.mean_power > MIN_TOTAL_TO_DC_RATIO * self.dc_power and (
            self.detected or not self.tones
        )
        is_clipped = (
            self.at_peak > MIN_CLIPPED_COUNT and self.clipped_fraction > MIN_CLIPPED_FRACTION
        )
        if not (is_clipped and has_signal):
            return {}
        is_mostly_failing = self.fcs_ok <= self.fcs_bad + self.detected - self.signal_ok
        steps = self._count_peak_steps()
        if steps and is_mostly_failing:
            return {
                "low_gain": f"The peak is only {steps} LSB of the ADC, so quantization noise "
                "dominates. Raise the receive gain."
            }
        if not steps and (is_mostly_failing or self.clipped_fraction > SEVERE_CLIPPED_FRACTION):
            return {
                "clipping": f"{self.clipped_fraction:.1%} of the values are at the peak of "
                f"{self.peak:.4g}: the input is clipping. Lower the receive gain."
            }
        return {}

    def _count_peak_steps(self) -> int:
        """Return the peak in ADC steps if it is a few whole steps, as at low gain; otherwise 0."""
        for full_scale in ADC_FULL_SCALES:
            steps = round(self.peak * full_scale)
            if 0 < steps <= MAX_LOW_GAIN_STEPS and math.isclose(
                steps, self.peak * full_scale, rel_tol=1e-5
            ):
                return steps
        return 0

    def _diagnose_no_frames(self) -> tuple[str, str]:
        has_bursts = self.loudest_power > BURST_POWER_RATIO * self.quietest_power
        if self.samples < MIN_FRAME_SAMPLES:
            return "short", f"{self.samples} samples are fewer than the shortest frame."
        if self.peak == 0:
            return "zeros", "Every sample is zero. Check that the source is running and connected."
        if self.high_throughput > self.fcs_bad:
            reason = max(UNDECODED_REASONS, key=lambda name: getattr(self, name))
            advice = UNDECODED_REASONS[reason] if getattr(self, reason) else _FPGA_ADVICE
            return "high_throughput", f"The frames are 802.11n or later. {advice}"
        if self.truncated and self.truncated == self.detected:
            return "truncated", "The recording ends in the middle of its only frame."
        if self.fcs_bad and 2 * self.signal_ok > self.detected:
            return "weak", (
                "Frames are detected but fail their FCS: the signal is too weak or distorted for "
                "its rate, samples were lost, the sample rate is slightly off, or the sender "
                "appends no FCS. Use keep_bad_fcs (--bad-fcs) to see their SNR."
            )
        if has_bursts:
            return "sample_rate", (
                "There are bursts, but no 802.11 OFDM frames in them. Check that the sample rate "
                "equals the channel's width (20 MS/s for 20 MHz), then the format and the tuning."
            )
        if self.dc_power > DOMINANT_DC_FRACTION * self.mean_power or self.tones:
            return "tone", (
                "There is only DC or a steady tone, and noise. Check the frequency and the antenna."
            )
        return "noise", (
            f"There is only noise, at {self.level_dbfs:.1f} dBFS. Check the frequency, the "
            "antenna port and the gain."
        )
