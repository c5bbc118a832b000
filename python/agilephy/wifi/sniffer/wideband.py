# SPDX-License-Identifier: GPL-3.0-or-later
"""Receiving every channel of a stream that is wider than one channel."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agilephy.recordings.formats import Samples
from agilephy.wifi.counters import UNDECODED_REASONS, Counters
from agilephy.wifi.receiver import Frame, Receiver, is_selected
from agilephy.wifi.sniffer.channel import Channel
from agilephy.wifi.sniffer.counters import add_counters
from agilephy.wifi.sniffer.duplicates import (
    SUBCHANNEL_HZ,
    Ppdu,
    is_crosstalk,
    remove_copies,
    split_ppdus,
)
from agilephy.wifi.sniffer.history import SampleHistory
from agilephy.wifi.sniffer.search import LOOK_BACK_SAMPLES, ChannelSearch
from agilephy.wifi.standard import WIDE_BANDWIDTHS_MHZ

# Times in samples at the channel's own rate.
MAX_DELAY_SAMPLES = 202_000  # From a PPDU's start until a receiver returns it. HT can last 10 ms.
SLICE_SAMPLES = 1 << 15
SIMULTANEOUS_SAMPLES = 40  # The copies of a PPDU start within this time of each other.
MARGIN_SAMPLES = 400  # Extracted before and after a 40 or 80 MHz PPDU.

MAX_BAND_ERROR_HZ = 1e6  # The unused subcarriers of a bonded channel may lie outside the stream.
MAX_CHANNELS = 64
PPDU_COUNTERS = ("signal_ok", "fcs_ok", "fcs_bad", "high_throughput", *UNDECODED_REASONS)


class WidebandReceiver:
    """Finds the active channels in a stream, and returns their frames once each, in time order.

    Each channel has its own receiver from its first preamble on. A 40 or 80 MHz PPDU is announced
    by its header on those channels, and is then extracted and decoded at its full width. The
    frames do not depend on the chunk sizes.

    Args:
        bandwidth_mhz: The channels' width: 20, 10 or 5.
        offset_hz: Receive only the channel at this offset, and the wide PPDUs that include it.
        get_center_hz: Returns the stream's centre frequency at a sample index, if it is known.
        options: Further options of `Receiver`.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        *,
        bandwidth_mhz: float = 20,
        offset_hz: float | None = None,
        get_center_hz: Callable[[int], float | None] = lambda sample_index: None,
        keep_bad_fcs: bool = False,
        keep_undecoded: bool = False,
        **options: Any,
    ) -> None:
        self._width_hz = 1e6 * bandwidth_mhz
        self._oversampling = sample_rate_hz / self._width_hz
        self._keep_bad_fcs, self._keep_undecoded = keep_bad_fcs, keep_undecoded
        self._options = options
        retained_samples = (MAX_DELAY_SAMPLES + SLICE_SAMPLES // 2) * self._oversampling
        self._history = SampleHistory(sample_rate_hz, round(retained_samples))
        self._search = None
        if offset_hz is None and self._oversampling >= 1:
            self._search = ChannelSearch(self._history, self._width_hz, get_center_hz)
        self._channels = [self._open_channel(offset_hz or 0.0, self._width_hz, 0)]
        self._pending: list[Ppdu] = []
        self._unfinished: list[Ppdu] = []  # Released, and not ended when the last one started.
        # Released PPDUs are counted after the longest delay, however early they were released, so
        # that receivers that started at different times count the same PPDUs at the same sample.
        self._uncounted: deque[Ppdu] = deque()
        self._counts: Counter[str] = Counter()

    def process(self, chunk: Samples) -> list[Frame]:
        """Process complex64 [n] or [antennas, n], and return the frames that are now final."""
        frames = []
        step = round(SLICE_SAMPLES * self._oversampling)
        for first in range(0, chunk.shape[-1], step):
            self._history.append(chunk[..., first : first + step])
            frames += self._receive_buffered(is_final=False)
        return frames

    def flush(self) -> list[Frame]:
        """End the stream and return its remaining frames."""
        return self._receive_buffered(is_final=True)

    @property
    def counters(self) -> Counters:
        """The input's levels, and the counts of all channels, with each PPDU counted once."""
        total = add_counters([channel.receiver.counters for channel in self._channels])
        counts = {name: self._counts[name] for name in PPDU_COUNTERS}
        counts["signal_ok"] += total.truncated
        counts["detected"] = counts["signal_ok"] + total.detected - total.signal_ok
        return self._history.replace_levels(replace(total, **counts))

    def _open_channel(self, offset_hz: float, rate_hz: float, first: int) -> Channel:
        receiver = Receiver(
            bandwidth_mhz=rate_hz / 1e6, keep_bad_fcs=True, keep_undecoded=True, **self._options
        )
        return Channel(receiver, self._history, offset_hz, rate_hz, first)

    def _receive_buffered(self, is_final: bool) -> list[Frame]:
        end = searched = self._history.count_outputs(self._width_hz, is_final)
        if self._search and len(self._channels) < MAX_CHANNELS:
            for offset_hz, first in self._search.find_channels(end, is_final):
                self._channels.append(self._open_channel(offset_hz, self._width_hz, first))
            searched = self._search.position - LOOK_BACK_SAMPLES
        for channel in self._channels:
            frames = channel.receive_until(end, is_final)
            self._pending += split_ppdus(frames, self._history.sample_rate_hz)
        self._pending.sort(key=lambda ppdu: (ppdu.start_sample, ppdu.head.offset_hz))

        settled_sample = (end - MAX_DELAY_SAMPLES) * self._oversampling
        if is_final:
            settled_sample = float("inf")
        # One channel's frames are in order already, and a new channel's start after `searched`.
        is_single = len(self._channels) == 1 and not is_final
        released = self._release_ppdus(
            searched * self._oversampling if is_single else settled_sample,
            float("inf") if is_final else (end - MARGIN_SAMPLES) * self._oversampling,
        )
        while self._uncounted and self._uncounted[0].start_sample < settled_sample:
            self._count_ppdu(self._uncounted.popleft())
        return [
            frame
            for ppdu in released
            for frame in ppdu.frames
            if is_selected(frame, self._keep_bad_fcs, self._keep_undecoded)
        ]

    def _release_ppdus(self, start_limit: float, end_limit: float) -> list[Ppdu]:
        """Remove and return the pending PPDUs that start before ``start_limit``, without copies.

        A wide PPDU also has to end before ``end_limit``.
        """
        pending, released, first = self._pending, [], 0
        tolerance = SIMULTANEOUS_SAMPLES * self._oversampling
        for index, ppdu in enumerate(pending, 1):
            limit = ppdu.start_sample + tolerance
            if limit >= start_limit or (self._is_bonded(ppdu) and ppdu.end_sample > end_limit):
                break
            if index < len(pending) and pending[index].start_sample <= limit:
                continue
            for best in remove_copies(self._decode_bonded(pending[first:index])):
                unfinished = [
                    other for other in self._unfinished if other.end_sample > best.start_sample
                ]
                if best.good_count or not any(is_crosstalk(best, other) for other in unfinished):
                    released.append(best)
                    self._unfinished = [*unfinished, best]
            first = index
        del pending[:first]
        self._uncounted += released
        return released

    def _decode_bonded(self, simultaneous: list[Ppdu]) -> list[Ppdu]:
        """Replace the headers of each 40 or 80 MHz PPDU by the PPDU, if it is inside the stream."""
        headers = sorted(filter(self._is_bonded, simultaneous), key=Ppdu.get_rank, reverse=True)
        if not headers:
            return simultaneous
        ppdus = [ppdu for ppdu in simultaneous if not self._is_bonded(ppdu)]
        while headers:
            header = headers[0]
            attempts = []
            for center_hz in self._list_bonded_centers(header, headers):
                attempts += self._decode_at(header, center_hz)
                if attempts and attempts[-1].good_count:
                    break
            best = max(attempts, key=lambda attempt: attempt.good_count, default=header)
            ppdus.append(best)
            headers = [
                other for other in headers[1:] if not (attempts and other.overlaps_band(best))
            ]
        return ppdus

    def _list_bonded_centers(self, header: Ppdu, headers: list[Ppdu]) -> list[float]:
        """Return the centres that a wide PPDU can have, first those that explain more headers."""
        width_hz = 1e6 * header.head.bandwidth_mhz
        max_offset_hz = (self._history.sample_rate_hz - width_hz) / 2 + MAX_BAND_ERROR_HZ
        lowest_hz = header.head.offset_hz - (width_hz - self._width_hz) / 2
        centers_hz = [lowest_hz + i * self._width_hz for i in range(int(width_hz / self._width_hz))]

        def sum_snr(center_hz: float) -> float:
            heads = (other.head for other in headers)
            inside = (head for head in heads if abs(head.offset_hz - center_hz) < width_hz / 2)
            return sum(10 ** (head.snr_db / 10) for head in inside)

        in_band = (center_hz for center_hz in centers_hz if abs(center_hz) <= max_offset_hz)
        return sorted(in_band, key=sum_snr, reverse=True)

    def _decode_at(self, header: Ppdu, center_hz: float) -> list[Ppdu]:
        width_mhz = header.head.bandwidth_mhz
        ratio = 1e6 * width_mhz / self._history.sample_rate_hz
        margin = MARGIN_SAMPLES * self._oversampling
        first = round((header.start_sample - margin) * ratio)
        channel = self._open_channel(center_hz, 1e6 * width_mhz, first)
        frames = channel.receive_until(round((header.end_sample + margin) * ratio), is_final=True)
        tolerance = SIMULTANEOUS_SAMPLES * self._oversampling
        return [
            ppdu
            for ppdu in split_ppdus(frames, self._history.sample_rate_hz)
            if abs(ppdu.start_sample - header.start_sample) <= tolerance
            and (ppdu.head.format, ppdu.head.bandwidth_mhz) == (header.head.format, width_mhz)
        ]

    def _count_ppdu(self, ppdu: Ppdu) -> None:
        counts = self._counts
        counts["signal_ok"] += 1
        if reason := ppdu.head.undecoded_reason:
            counts.update((reason, "high_throughput"))
        else:
            counts["fcs_ok"] += ppdu.good_count
            counts["fcs_bad"] += len(ppdu.frames) - ppdu.good_count

    def _is_bonded(self, ppdu: Ppdu) -> bool:
        """Return whether ``ppdu`` is the header of a PPDU that a 40 or 80 MHz receiver decodes."""
        head = ppdu.head
        return (
            head.undecoded_reason == "too_wide"
            and head.bandwidth_mhz in WIDE_BANDWIDTHS_MHZ
            and head.format != "he"
            and self._width_hz == SUBCHANNEL_HZ
        )
