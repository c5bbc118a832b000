# SPDX-License-Identifier: GPL-3.0-or-later
"""Frame loss measurement from the sequence numbers of received frames."""

from agilephy.wifi import mac

MAX_SOURCES = 1024  # Beyond this, the least recently received source is evicted.


class LossMeter:
    """Counts sequence number gaps per source address, in frames built by `mac.data_frame`."""

    def __init__(self) -> None:
        self._last_sequence_by_source: dict[bytes, int] = {}
        self._expected_count = self._received_count = 0

    def add_frame(self, psdu: bytes) -> None:
        """Count a frame. Duplicates, FCS errors and other frame formats are ignored."""
        frame = mac.parse_data_frame(psdu)
        if frame is None or not mac.has_valid_fcs(psdu):
            return
        last_sequence = self._last_sequence_by_source.pop(frame.source, frame.sequence - 1)
        self._last_sequence_by_source[frame.source] = frame.sequence
        if len(self._last_sequence_by_source) > MAX_SOURCES:
            del self._last_sequence_by_source[next(iter(self._last_sequence_by_source))]
        sequence_increment = (frame.sequence - last_sequence) % mac.SEQUENCE_MODULUS
        self._expected_count += sequence_increment
        self._received_count += sequence_increment > 0

    def read_and_reset(self) -> float:
        """Return the fraction lost since the previous call, or 1 if no frame was received."""
        if not self._received_count:
            self._last_sequence_by_source.clear()  # The gap is reported now.
            return 1.0
        loss = 1 - self._received_count / self._expected_count
        self._expected_count = self._received_count = 0
        return loss
