# SPDX-License-Identifier: GPL-3.0-or-later
"""The 802.11 receiver: complex baseband samples to frames."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy import _kernels
from agilephy.wifi.counters import Counters

MAX_ANTENNAS = 4


@dataclass(slots=True)
class Frame:
    """A received MPDU and the measurements of its PPDU.

    The frames of an A-MPDU have the same ``start_sample``, and share their arrays.

    Attributes:
        psdu: The MAC frame, FCS included.
        fcs_ok: Whether the FCS matches.
        rate_mbps: The bit rate at the channel's bandwidth; 0 if the header does not give it.
        start_sample: The preamble's first sample on the earliest strong path, counted from the
            receiver's first sample. Negative if the recording began inside the preamble.
        snr_db: The SNR over the PPDU's full width, summed over the antennas, from the L-LTF.
        cfo_hz: The transmitter's carrier frequency minus the receiver's, without ``offset_hz``.
        power_dbfs: Mean power of the long training field without DC; amplitude 1 is 0 dB.
        csi: complex64 [52], the L-LTF's gain on each of `SUBCARRIERS` at the first antenna; 1 for
            the output of `transmit`. For a wider PPDU, that of one of its 20 MHz subchannels.
        symbols: With ``keep_symbols``, the PPDU's equalised data points: complex64 [symbol count *
            spatial streams * data subcarriers].
        data_csi: complex64 [antennas, streams, subcarriers], the gain from each space-time stream
            on the used subcarriers of the DATA field, in ascending frequency. The standard's cyclic
            shifts are removed, so `transmit_ppdu`'s output gives the identity. None if the training
            fields are outside the recording's band or belong to several users.
        eof: The EOF bit of the MPDU's delimiter.
        format: "non-ht", "ht", "vht" or "he".
        mcs: The MCS index as signalled, which for HT includes the stream count. None for non-HT.
        coding: "bcc" or "ldpc".
        guard_interval_ns: The guard interval of the DATA field.
        spatial_streams: The number of spatial streams.
        bandwidth_mhz: The PPDU's width. For a non-HT duplicate, that of all its copies.
        offset_hz: The centre of the PPDU's channel relative to that of a 40 or 80 MHz recording.
        duration_us: The time from the preamble's start to the end of the last data symbol.
        aggregated: Whether the MPDU is part of an A-MPDU.
        stbc: Whether space-time block coding is used.
        dcm: Whether HE dual carrier modulation is used.
        beamformed: The VHT or HE header's bit; for HT, whether smoothing is not recommended.
        ltf_size: The HE-LTF size: 1, 2 or 4.
        bss_color: The HE BSS colour.
        group_id: The VHT group ID.
        partial_aid: The VHT partial AID.
        undecoded_reason: None, or with ``keep_undecoded`` the name of the `Counters` field that
            counts this PPDU. ``psdu`` is then empty, ``duration_us`` is from L-SIG, and fields that
            a multi-user or corrupt header does not give keep their defaults.
    """

    # The kernel passes the fields in this order.
    psdu: bytes
    fcs_ok: bool
    rate_mbps: float
    start_sample: int
    snr_db: float
    cfo_hz: float
    power_dbfs: float
    csi: NDArray[np.complex64] = field(repr=False, compare=False)
    symbols: NDArray[np.complex64] | None = field(default=None, repr=False, compare=False)
    data_csi: NDArray[np.complex64] | None = field(default=None, repr=False, compare=False)
    eof: bool = False
    format: str = "non-ht"
    mcs: int | None = None
    coding: str = "bcc"
    guard_interval_ns: int = 800
    spatial_streams: int = 1
    bandwidth_mhz: int = 20
    offset_hz: float = 0.0
    duration_us: float = 0.0
    aggregated: bool = False
    stbc: bool = False
    dcm: bool = False
    beamformed: bool = False
    ltf_size: int | None = None
    bss_color: int | None = None
    group_id: int | None = None
    partial_aid: int | None = None
    undecoded_reason: str | None = None


def is_selected(frame: Frame, keep_bad_fcs: bool, keep_undecoded: bool) -> bool:
    """Return whether a `Receiver` with these options returns ``frame``."""
    return keep_undecoded if frame.undecoded_reason else frame.fcs_ok or keep_bad_fcs


class Receiver:
    """A streaming receiver. The frames do not depend on the chunk sizes.

    Args:
        bandwidth_mhz: 20, 40 or 80, or for 802.11p 10 or 5. The sample rate must be the same.
        keep_bad_fcs: Also return frames whose FCS fails, with ``fcs_ok`` false.
        keep_symbols: Populate `Frame.symbols`.
        keep_undecoded: Also return a frame with `Frame.undecoded_reason` for each PPDU that cannot
            be decoded.
        smooth_csi: If false, `Frame.csi` and `Frame.data_csi` are least-squares estimates from the
            training fields alone, with only the untrained subcarriers interpolated. Decoding is
            unchanged.
        real_time: Keep one core above 20 MS/s on any input, by skipping retries in a long run of
            failing PPDUs. Set it to false for a stream without a deadline.
    """

    def __init__(
        self,
        *,
        bandwidth_mhz: float = 20,
        keep_bad_fcs: bool = False,
        keep_symbols: bool = False,
        keep_undecoded: bool = False,
        smooth_csi: bool = True,
        real_time: bool = True,
    ) -> None:
        self._create_kernel = partial(
            _kernels.Receiver,
            Frame,
            bandwidth_mhz,
            keep_bad_fcs,
            keep_symbols,
            keep_undecoded,
            smooth_csi,
            real_time,
        )
        self._kernel = self._create_kernel(1)
        self._antenna_count: int | None = None

    def process(self, chunk: ArrayLike) -> list[Frame]:
        """Process the next samples, and return the frames that they complete.

        Args:
            chunk: Complex [n], or [antennas, n]. The first chunk sets the antenna count.
        """
        samples = np.asarray(chunk)
        if not samples.size:
            return []
        antenna_count = len(samples) if samples.ndim == 2 else 1
        if samples.dtype.kind != "c" or samples.ndim not in (1, 2) or antenna_count > MAX_ANTENNAS:
            raise ValueError(
                "samples must be a one-dimensional complex array (I + jQ), or one of shape "
                f"[antennas, n] with at most {MAX_ANTENNAS} antennas, "
                f"got shape {samples.shape} of {samples.dtype}"
            )
        if antenna_count != self._antenna_count:
            self._set_antenna_count(antenna_count)
        samples = np.ascontiguousarray(samples, np.complex64)
        return self._kernel.process(samples if samples.flags.aligned else samples.copy())

    def _set_antenna_count(self, antenna_count: int) -> None:
        if self._antenna_count is not None:
            raise ValueError(
                f"the chunk has {antenna_count} antennas, but the first had {self._antenna_count}"
            )
        self._antenna_count = antenna_count
        if antenna_count > 1:
            self._kernel = self._create_kernel(antenna_count)

    def flush(self) -> list[Frame]:
        """End the stream and return its remaining frames. Sample indices are not reset."""
        return self._kernel.flush()

    @property
    def counters(self) -> Counters:
        """A snapshot of the cumulative counters."""
        return self._kernel.get_counters()


def receive(
    samples: ArrayLike,
    *,
    bandwidth_mhz: float = 20,
    keep_bad_fcs: bool = False,
    keep_symbols: bool = False,
    keep_undecoded: bool = False,
    smooth_csi: bool = True,
    real_time: bool = False,
) -> list[Frame]:
    """Return the frames in a recording, [n] or [antennas, n].

    The options are `Receiver`'s. A recording has no deadline, so ``real_time`` defaults to false.
    """
    receiver = Receiver(
        bandwidth_mhz=bandwidth_mhz,
        keep_bad_fcs=keep_bad_fcs,
        keep_symbols=keep_symbols,
        keep_undecoded=keep_undecoded,
        smooth_csi=smooth_csi,
        real_time=real_time,
    )
    return receiver.process(samples) + receiver.flush()
