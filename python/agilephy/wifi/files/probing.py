# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the sample format, sample rate and bandwidth of a recording by decoding its start."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from agilephy.recordings import FORMATS, Recording, SampleFormat
from agilephy.recordings.formats import Samples, is_plausible_float32
from agilephy.wifi.counters import Counters
from agilephy.wifi.files.decoding import Sampling, open_receiver, swap_components
from agilephy.wifi.sniffer.wideband import WidebandReceiver
from agilephy.wifi.standard import BANDWIDTHS_MHZ, WIDE_BANDWIDTHS_MHZ

FLOAT_PROBE_OCTETS = 1 << 18
PROBE_OCTETS = 1 << 23
SHORT_PROBE_OCTETS = 1 << 20  # For the many unlikely combinations of a format and another rate.
BURST_WINDOW_SAMPLES = 1024
MIN_BURST_POWER_RATIO = 1.4  # Between two windows. White noise gives up to 1.3.
# At a wrong sample rate, a quarter of the detections pass the checks of L-SIG by chance.
MIN_VALID_SIGNAL_COUNT, MIN_VALID_SIGNAL_FRACTION = 16, 0.75
COMMON_OVERSAMPLING = tuple(
    rate_mhz / 20 for rate_mhz in (20, 25, 30.72, 40, 50, 56, 61.44, 80, 100)
)

Hypothesis = tuple[SampleFormat, Sampling]


def resolve_format(recording: Recording, sampling: Sampling, is_rate_stated: bool) -> None:
    """Set the format of a raw recording that has none, and check a stated format of cf32."""
    if recording.format not in (None, FORMATS["cf32"]):
        return
    if is_plausible_float32(recording.peek(FLOAT_PROBE_OCTETS)):
        recording.format = FORMATS["cf32"]
        return
    found = _find_hypothesis(recording, sampling, _list_samplings(sampling, is_rate_stated))
    if found is None:
        raise ValueError(
            f"{recording.name} does not hold 32-bit floats; "
            f"give its format with --format ({', '.join(FORMATS)})"
        )
    if recording.format not in (None, found[0]):
        options = _format_options(found, recording.format, sampling)
        raise ValueError(f"{recording.name} does not hold 32-bit floats: it decodes with {options}")
    recording.format = found[0]


def suggest_options(
    recording: Recording, sampling: Sampling, is_rate_stated: bool, counters: Counters
) -> str | None:
    """For a recording that gave no frames, return the options under which it gives some.

    Args:
        is_rate_stated: Whether the file or the user gave the sample rate. Samples alone show only
            the ratio of sample rate to bandwidth, and a stated rate is the more credible one.
        counters: Those of the receiver that gave no frames.
    """
    recording.rewind()
    min_valid_count = max(MIN_VALID_SIGNAL_COUNT, MIN_VALID_SIGNAL_FRACTION * counters.detected)
    is_rate_verified = counters.signal_ok - counters.too_wide >= min_valid_count
    candidates = [sampling] if is_rate_verified else _list_samplings(sampling, is_rate_stated)
    found = _find_hypothesis(recording, sampling, candidates)
    return (found and _format_options(found, recording.format, sampling)) or None


def _find_hypothesis(
    recording: Recording, sampling: Sampling, candidates: Iterable[Sampling]
) -> Hypothesis | None:
    """Return the first of ``candidates`` that gives frames in some format, and that format."""
    data, stated_format = recording.peek(PROBE_OCTETS), recording.format
    formats = _list_formats(data, stated_format)

    def decode_probe(sample_format: SampleFormat, octets: int = PROBE_OCTETS) -> Samples:
        return sample_format.decode_channels(memoryview(data)[:octets], recording.channel_count)

    @cache
    def is_likely(sample_format: SampleFormat) -> bool:
        return stated_format in (None, sample_format) and _has_bursts(decode_probe(sample_format))

    for candidate in candidates:
        results = []
        for sample_format in formats:
            is_long = candidate == sampling or is_likely(sample_format)
            samples = decode_probe(sample_format, PROBE_OCTETS if is_long else SHORT_PROBE_OCTETS)
            results.append((*_count_frames(samples, candidate), sample_format))
        # Strong, slow frames also decode as ci8 when they are cu8, so the most frames win.
        frame_count, verified_sampling, best_format = max(results, key=lambda result: result[0])
        if frame_count:
            return best_format, verified_sampling
    return _find_offset(data, stated_format, recording.channel_count, sampling)


def _list_formats(data: bytes, stated_format: SampleFormat | None) -> list[SampleFormat]:
    """Return the formats that ``data`` can have, with the stated one first."""
    if not is_plausible_float32(data[:FLOAT_PROBE_OCTETS]):
        names = [name for name in FORMATS if name != "cf32"]
    else:
        names = ["cf32", "cf64"]
    return [f for f in dict.fromkeys([stated_format, *map(FORMATS.get, names)]) if f]


def _has_bursts(samples: Samples) -> bool:
    """Return whether the power without DC varies, as it does unless the traffic has no gaps."""
    first_antenna = np.atleast_2d(samples)[0]
    window_count = len(first_antenna) // BURST_WINDOW_SAMPLES
    if not window_count:
        return False
    with np.errstate(all="ignore"):
        windows = first_antenna[: window_count * BURST_WINDOW_SAMPLES].reshape(window_count, -1)
        powers = windows.var(axis=1)
        return not powers.max() <= MIN_BURST_POWER_RATIO * powers.min()  # True for NaN.


def _find_offset(
    data: bytes, sample_format: SampleFormat | None, channel_count: int, sampling: Sampling
) -> Hypothesis | None:
    """Search for a channel where the receiver did not: at its own rate, or off ``offset_hz``."""
    if not sample_format or sampling.bandwidth_mhz in WIDE_BANDWIDTHS_MHZ:
        return None
    samples = sample_format.decode_channels(data, channel_count)
    receiver = WidebandReceiver(sampling.sample_rate_hz, bandwidth_mhz=sampling.bandwidth_mhz)
    frames = receiver.process(swap_components(samples) if sampling.swap_iq else samples)
    frames += receiver.flush()
    return (sample_format, replace(sampling, offset_hz=frames[0].offset_hz)) if frames else None


def _list_samplings(sampling: Sampling, is_rate_stated: bool) -> Iterator[Sampling]:
    candidates = [sampling]
    if is_rate_stated:
        candidates += [replace(sampling, bandwidth_mhz=width) for width in BANDWIDTHS_MHZ]
        candidates += sampling.list_wide_samplings()
    for oversampling in COMMON_OVERSAMPLING:
        rate_hz = round(oversampling * sampling.bandwidth_mhz * 1e6)
        candidates.append(replace(sampling, sample_rate_hz=rate_hz))
    candidates += [
        replace(sampling, sample_rate_hz=width * 1e6, bandwidth_mhz=width)
        for width in (20, *WIDE_BANDWIDTHS_MHZ)
    ]
    seen = set()
    for candidate in candidates:
        # The channels up to 20 MHz differ only in their clock.
        key = round(candidate.oversampling, 9), max(candidate.bandwidth_mhz, 20)
        if candidate.is_feasible and key not in seen:
            seen.add(key)
            yield candidate


def _count_frames(samples: Samples, sampling: Sampling) -> tuple[int, Sampling]:
    """Return the number of frames, and ``sampling`` with the I/Q order that gives them."""
    for candidate in (sampling, replace(sampling, swap_iq=not sampling.swap_iq)):
        receiver = open_receiver(candidate)
        with np.errstate(all="ignore"):
            frame_count = len(receiver.process(samples) + receiver.flush())
        if frame_count or not receiver.counters.mirrored:
            break
    return frame_count, candidate


def _format_options(found: Hypothesis, stated_format: SampleFormat | None, stated: Sampling) -> str:
    sample_format, sampling = found
    options = []
    if sample_format != stated_format:
        options.append(f"--format {sample_format.name}")
    is_other_rate = sampling.sample_rate_hz != stated.sample_rate_hz
    if is_other_rate:
        options.append(f"--sample-rate {sampling.sample_rate_hz / 1e6:g}e6")
    default_bandwidth_mhz = Sampling.resolve(sampling.sample_rate_hz, None).bandwidth_mhz
    if sampling.bandwidth_mhz != (default_bandwidth_mhz if is_other_rate else stated.bandwidth_mhz):
        options.append(f"--bandwidth {sampling.bandwidth_mhz:g}")
    if sampling.offset_hz != stated.offset_hz:
        options.append(f"--offset-hz {sampling.offset_hz:.0f}")
    if sampling.swap_iq != stated.swap_iq:
        options.append("--swap-iq" if sampling.swap_iq else "--no-swap-iq")
    return " ".join(options)
