# SPDX-License-Identifier: GPL-3.0-or-later
"""An endpoint's radio commands and application events. Times are on its local clock."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agilephy import wifi
from agilephy.link.adaptation.rates import compute_ppdu_airtime_s, get_rate
from agilephy.wifi.standard import SUBCARRIERS

Direction = Literal["tx", "rx"]

_FLAT_CSI = np.ones(len(SUBCARRIERS), np.complex64)


class Tune(NamedTuple):
    """Retune ``directions``, in that order, to the 802.11 channel number ``channel``.

    Each direction may take one retune time, and the other direction keeps working meanwhile.
    """

    time_s: float
    channel: int
    directions: tuple[Direction, ...]


class Transmit(NamedTuple):
    """Transmit one PPDU on the channel of the latest `Tune` of the direction ``tx``.

    Attributes:
        rate: The rate in Mb/s of a non-HT PPDU, or the parameters of an HT or VHT one.
        mpdus: The frames, each with its FCS.
    """

    time_s: float
    rate: int | wifi.TxVector
    mpdus: tuple[bytes, ...]

    @property
    def psdu(self) -> bytes:
        """The only frame of a non-HT PPDU."""
        (psdu,) = self.mpdus
        return psdu

    @property
    def rate_mbps(self) -> float:
        """The data rate."""
        return get_rate(self.rate).mbps

    @property
    def end_s(self) -> float:
        """The end time of the PPDU."""
        return self.time_s + compute_ppdu_airtime_s(self.rate, tuple(map(len, self.mpdus)))

    def list_frames(
        self,
        snr_db: float = math.nan,
        power_dbfs: float = math.nan,
        csi: NDArray[np.complex64] = _FLAT_CSI,
    ) -> list[wifi.Frame]:
        """Return each MPDU as a receiver with these measurements would report it."""
        mbps, fields = _get_frame_fields(self.rate, tuple(map(len, self.mpdus)))
        return [
            wifi.Frame(mpdu, True, mbps, 0, snr_db, 0.0, power_dbfs, csi, *fields)
            for mpdu in self.mpdus
        ]


@lru_cache(maxsize=1024)
def _get_frame_fields(
    parameters: int | wifi.TxVector, mpdu_octets: tuple[int, ...]
) -> tuple[float, tuple]:
    """Return the bit rate, and the fields of a `wifi.Frame` after ``csi``, for such a PPDU."""
    rate = get_rate(parameters)
    frame = wifi.Frame(b"", True, rate.mbps, 0, 0.0, 0.0, 0.0, _FLAT_CSI)
    frame.duration_us = 1e6 * compute_ppdu_airtime_s(parameters, mpdu_octets)
    if vector := rate.tx_vector:
        frame.format, frame.mcs, frame.coding = vector.format, vector.mcs, vector.coding
        frame.guard_interval_ns = vector.guard_interval_ns
        frame.aggregated = vector.format == "vht" or len(mpdu_octets) > 1
    names = wifi.Frame.__match_args__
    return rate.mbps, tuple(getattr(frame, name) for name in names[names.index("csi") + 1 :])


class Delivered(NamedTuple):
    """A reliable message, delivered in order and exactly once."""

    time_s: float
    port: int
    payload: bytes


class Datagram(NamedTuple):
    """A received real-time payload. A gap in ``sequence`` indicates a loss."""

    sequence: int
    sent_s: float
    arrived_s: float
    payload: bytes


class Restarted(NamedTuple):
    """The peer has restarted, so a new session begins with empty streams.

    Attributes:
        unconfirmed: The port and payload of each message that was sent but not acknowledged. It
            may have been delivered, so the application must decide whether to send it again.
    """

    time_s: float
    unconfirmed: list[tuple[int, bytes]]


class Closed(NamedTuple):
    """The endpoint is closed. Each list holds the port and payload of messages, in order.

    Attributes:
        unconfirmed: Sent but not acknowledged, so possibly delivered.
        unsent: Not completely sent, so not delivered.
    """

    time_s: float
    unconfirmed: list[tuple[int, bytes]]
    unsent: list[tuple[int, bytes]]


class SlotRecord(NamedTuple):
    """The outcome of an endpoint's burst, reported a few slots after its transmission.

    Attributes:
        rate_mbps: The rate of the data frames, or 0 if there were none.
        probes: The number of probes that preceded the burst in its slot.
        searching: Whether the burst was part of a search for the peer.
        frames_heard: The number of acknowledged frames; 0 if the burst timed out.
        bytes_heard: The number of stream bytes in those frames.
        snr_db: The effective SNR that the peer measured, or NaN.
    """

    slot: int
    time_s: float
    channel: int
    rate_mbps: float
    probes: int
    searching: bool
    frames: int
    frames_heard: int
    bytes_heard: int
    snr_db: float


class CapturedFrame(NamedTuple):
    """A frame as it was on the air, reported while `Endpoint.is_capturing` is set.

    Attributes:
        time_s: The start time of its PPDU.
        frame: Its measurements are NaN if ``is_sent``.
    """

    time_s: float
    channel: int
    is_sent: bool
    frame: wifi.Frame


class CounterReport(NamedTuple):
    """An endpoint's counters, as a flat row of numbers."""

    row: dict[str, float]


Action = Tune | Transmit
Event = Delivered | Datagram | Restarted | Closed | SlotRecord | CapturedFrame | CounterReport
