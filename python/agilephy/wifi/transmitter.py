# SPDX-License-Identifier: GPL-3.0-or-later
"""The 802.11a, n and ac transmitter: frames to complex baseband samples."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agilephy import _kernels
from agilephy.wifi.standard import MAX_PPDU_DURATION_S, count_subframe_octets

_NUMBER_TYPES = (int, float, np.integer, np.floating)
_MAX_FIELD_VALUE = 2**31 - 1


def transmit(
    psdu: bytes,
    rate_mbps: float,
    *,
    bandwidth_mhz: float = 20,
    gain: float = 1.0,
    pad_before_us: float = 0.0,
    pad_after_us: float = 0.0,
    scrambler_state: int = 93,
) -> NDArray[np.complex64]:
    """Return one PPDU as complex64 [n], sampled at the channel's width and windowed as in Annex G.

    Args:
        psdu: 1 to 4095 bytes, FCS included; `agilephy.wifi.mac.append_fcs` appends one.
        rate_mbps: The bit rate at ``bandwidth_mhz``: 3 to 27 in a 10 MHz channel.
        bandwidth_mhz: 20, 10 or 5.
        gain: 1 gives 0.113 rms, which leaves 19 dB of headroom below full scale.
        pad_before_us: Zero padding before the frame, at most 1 s.
        pad_after_us: Zero padding after the frame, at most 1 s.
        scrambler_state: 1 to 127. Vary it, so that a repeated frame has different peaks.
    """
    return _kernels.transmit(
        bytes(memoryview(psdu)),
        rate_mbps,
        bandwidth_mhz,
        gain,
        pad_before_us,
        pad_after_us,
        scrambler_state,
    )


def count_frame_samples(psdu_octets: int, rate_mbps: float, *, bandwidth_mhz: float = 20) -> int:
    """Return a PPDU's airtime in samples (17.4.3). Windowing adds one sample in `transmit`."""
    return _kernels.count_frame_samples(psdu_octets, rate_mbps, bandwidth_mhz)


@dataclass(frozen=True)
class TxVector:
    """The parameters of an HT mixed-format or single-user VHT PPDU, checked on construction.

    Attributes:
        format: "ht" or "vht".
        mcs: 0 to 15 for HT, where 8 to 15 imply two streams. 0 to 9 for VHT, but 0 to 8 at 20 MHz.
        bandwidth_mhz: 20, 40 or, for VHT, 80. It is also the sample rate in MS/s.
        coding: "bcc" or "ldpc".
        guard_interval_ns: 800 or 400.
        spatial_streams: 1 or 2. Each has a transmit chain of its own.
        group_id: VHT's group ID: 0 for a PPDU addressed to an access point, otherwise 63.
    """

    format: str = "vht"
    mcs: int = 7
    bandwidth_mhz: int = 20
    coding: str = "ldpc"
    guard_interval_ns: int = 800
    spatial_streams: int = 1
    group_id: int = 63

    def __post_init__(self) -> None:
        for name in ("mcs", "bandwidth_mhz", "guard_interval_ns", "spatial_streams", "group_id"):
            value = getattr(self, name)
            if (
                not isinstance(value, _NUMBER_TYPES)
                or value % 1
                or abs(int(value)) > _MAX_FIELD_VALUE
            ):
                raise ValueError(f"{name} must be a small integer, got {value!r}")
            object.__setattr__(self, name, int(value))
        object.__setattr__(self, "spatial_streams", _get_template(self).spatial_streams)

    @property
    def rate_mbps(self) -> float:
        """The bit rate of the DATA field."""
        return _get_template(self).compute_rate_mbps()

    def compute_airtime_s(self, psdu_octets: int) -> float:
        """Return the duration of the PPDU that carries ``psdu_octets``, or raise ValueError.

        `count_psdu_octets` gives that length for a list of MPDUs.
        """
        return _get_template(self).compute_duration_ns(psdu_octets) / 1e9

    def compute_max_psdu_octets(self, duration_s: float) -> int:
        """Return the greatest length up to which every PSDU fits in ``duration_s``, or 0."""
        duration_ns = round(1e9 * min(max(duration_s, 0.0), MAX_PPDU_DURATION_S))
        return _get_template(self).compute_max_psdu_octets(duration_ns)

    def count_psdu_octets(self, mpdu_octets: Sequence[int]) -> int:
        """Return the length of the PSDU that carries MPDUs of these lengths (9.7)."""
        if not mpdu_octets or (self.format == "ht" and len(mpdu_octets) == 1):
            return sum(mpdu_octets)
        is_last_padded = self.format == "vht" and len(mpdu_octets) > 1
        omitted_padding = 0 if is_last_padded else -mpdu_octets[-1] % 4
        return sum(map(count_subframe_octets, mpdu_octets)) - omitted_padding


@functools.cache
def _get_template(tx_vector: TxVector) -> "_kernels.PpduTemplate":
    return _kernels.PpduTemplate(
        str(tx_vector.format),
        tx_vector.mcs,
        tx_vector.bandwidth_mhz,
        str(tx_vector.coding),
        tx_vector.guard_interval_ns,
        tx_vector.spatial_streams,
        tx_vector.group_id,
    )


def transmit_ppdu(
    mpdus: Sequence[bytes],
    tx_vector: TxVector,
    *,
    gain: float = 1.0,
    pad_before_us: float = 0.0,
    pad_after_us: float = 0.0,
    scrambler_state: int = 93,
) -> NDArray[np.complex64]:
    """Return one HT or VHT PPDU as complex64 [samples], or as [2, samples] for two streams.

    The sample rate is the channel's width, and the symbols are not windowed. The chains share the
    power that `transmit` gives, which also describes the keyword arguments.

    Args:
        mpdus: The frames, each with its FCS. They form an A-MPDU, except a single one in HT. In an
            A-MPDU, each is at most 4095 bytes for HT and 11454 for VHT. The PPDU lasts at most
            5484 us, and an HT PSDU is at most 65535 bytes.
        tx_vector: The format, MCS and other parameters.
    """
    chains = _get_template(tx_vector).transmit(
        _convert_mpdus(mpdus), gain, pad_before_us, pad_after_us, scrambler_state
    )
    return chains[0] if len(chains) == 1 else chains


def build_psdu(mpdus: Sequence[bytes], tx_vector: TxVector) -> bytes:
    """Return the PSDU that `transmit_ppdu` sends for these arguments."""
    return _get_template(tx_vector).build_psdu(_convert_mpdus(mpdus))


def _convert_mpdus(mpdus: Sequence[bytes]) -> list[bytes]:
    if isinstance(mpdus, bytes | bytearray | memoryview):
        raise TypeError("mpdus must be a sequence of frames: for one frame, pass [frame]")
    return [mpdu if type(mpdu) is bytes else bytes(memoryview(mpdu)) for mpdu in mpdus]
