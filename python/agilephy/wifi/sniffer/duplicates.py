# SPDX-License-Identifier: GPL-3.0-or-later
"""Selects one copy of a PPDU that the receivers of several channels found."""

import math
from collections.abc import Iterable

from agilephy.wifi.receiver import Frame

MAX_FADE_DB = 20  # A copy that is weaker than the best by more is leakage or an alias.
SUBCHANNEL_HZ = 20e6
OCCUPIED_FRACTION = 0.9  # Of a channel's width, so that adjacent channels do not overlap.
MAX_SPACING_ERROR_HZ = 30e3  # Between the carriers of one transmitter's subchannels.


class Ppdu:
    """The frames of one PPDU, as one channel's receiver decoded them.

    Attributes:
        head: The first frame, which has the PPDU's measurements.
    """

    __slots__ = ("end_sample", "frames", "good_count", "head", "start_sample")

    def __init__(self, frames: list[Frame], sample_rate_hz: float) -> None:
        self.frames, self.head = frames, frames[0]
        self.start_sample = self.head.start_sample
        self.end_sample = self.start_sample + round(self.head.duration_us * sample_rate_hz / 1e6)
        self.good_count = sum(frame.fcs_ok for frame in frames)

    def get_rank(self) -> tuple[int, int, float]:
        """Return a key that is greater for a better copy."""
        return self.good_count, self.head.bandwidth_mhz, self.head.snr_db

    def overlaps_band(self, other: "Ppdu") -> bool:
        widths_hz = 1e6 * (self.head.bandwidth_mhz + other.head.bandwidth_mhz)
        return abs(self.head.offset_hz - other.head.offset_hz) < OCCUPIED_FRACTION / 2 * widths_hz


def split_ppdus(frames: Iterable[Frame], sample_rate_hz: float) -> list[Ppdu]:
    """Group the consecutive frames that have the same start and frequency."""
    groups: dict[tuple[int, float], list[Frame]] = {}
    for frame in frames:
        groups.setdefault((frame.start_sample, frame.offset_hz), []).append(frame)
    return [Ppdu(group, sample_rate_hz) for group in groups.values()]


def remove_copies(simultaneous: list[Ppdu]) -> list[Ppdu]:
    """Return the best copy of each PPDU. A non-HT duplicate gets the band of all its copies."""
    if len(simultaneous) == 1:
        return simultaneous
    subchannels: dict[Ppdu, list[Frame]] = {}
    for ppdu in sorted(simultaneous, key=Ppdu.get_rank, reverse=True):
        for best, heads in subchannels.items():
            if not _has_same_content(ppdu, best):
                continue
            is_weak = ppdu.head.power_dbfs < best.head.power_dbfs - MAX_FADE_DB
            if is_weak or ppdu.overlaps_band(best):
                break
            if _is_subchannel_of(ppdu.head, best.head):
                heads.append(ppdu.head)
                break
        else:
            subchannels[ppdu] = [ppdu.head]
    for ppdu, heads in subchannels.items():
        _widen_non_ht_duplicate(ppdu.head, heads)
    return sorted(subchannels, key=lambda ppdu: (ppdu.start_sample, ppdu.head.offset_hz))


def is_crosstalk(ppdu: Ppdu, other: Ppdu) -> bool:
    """Return whether ``ppdu`` is a false detection in ``other``, on an overlapping channel."""
    return (
        not ppdu.good_count
        and other.start_sample <= ppdu.start_sample < other.end_sample
        and other.head.offset_hz != ppdu.head.offset_hz
        and other.head.snr_db > ppdu.head.snr_db
        and ppdu.overlaps_band(other)
    )


def _has_same_content(ppdu: Ppdu, best: Ppdu) -> bool:
    if not ppdu.good_count:
        return ppdu.overlaps_band(best) or ppdu.head.duration_us == best.head.duration_us
    best_psdus = {frame.psdu for frame in best.frames}
    return all(frame.psdu in best_psdus for frame in ppdu.frames if frame.fcs_ok)


def _is_subchannel_of(copy: Frame, best: Frame) -> bool:
    spacing_hz = abs(copy.offset_hz + copy.cfo_hz - best.offset_hz - best.cfo_hz)
    is_wide = best.format == "non-ht" or best.undecoded_reason is not None
    max_spacing_hz = max(3 * SUBCHANNEL_HZ, 1e6 * best.bandwidth_mhz) + MAX_SPACING_ERROR_HZ
    return (
        is_wide
        and 1e6 * best.bandwidth_mhz >= SUBCHANNEL_HZ
        and spacing_hz < max_spacing_hz
        and abs(math.remainder(spacing_hz, SUBCHANNEL_HZ)) < MAX_SPACING_ERROR_HZ
    )


def _widen_non_ht_duplicate(best: Frame, copies: list[Frame]) -> None:
    """Set the band of ``best`` if ``copies`` include both ends of a 40 or 80 MHz channel."""
    offsets_hz = [copy.offset_hz for copy in copies]
    subchannel_count = 1 + round((max(offsets_hz) - min(offsets_hz)) / SUBCHANNEL_HZ)
    if best.format == "non-ht" and subchannel_count in (2, 4):
        best.power_dbfs = 10 * math.log10(sum(10 ** (copy.power_dbfs / 10) for copy in copies))
        best.bandwidth_mhz = 20 * subchannel_count
        best.offset_hz = (max(offsets_hz) + min(offsets_hz)) / 2
