# SPDX-License-Identifier: GPL-3.0-or-later
"""Turning a file into the PSDUs of a recording."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

from agilephy.recordings import SampleFormat
from agilephy.wifi import mac
from agilephy.wifi.error_model import HALF_LOSS_SNR_DB, get_half_loss_snr_db
from agilephy.wifi.standard import FRAME_POWER, MAX_PPDU_DURATION_S, count_subframe_octets
from agilephy.wifi.transmitter import TxVector, count_frame_samples

QUANTIZATION_MARGIN_DB = 6  # Over the SNR at which half of all frames are lost.
MIN_FLOAT_GAIN = 1e-9  # The receiver squares float32 samples twice.


def read_psdu(source: BinaryIO, max_octets: int) -> Iterator[bytes]:
    """Yield the content of ``source`` as one frame."""
    psdu = source.read(max_octets + 1)
    if len(psdu) > max_octets:
        raise ValueError(f"a PSDU is at most {max_octets} bytes; leave out --psdu")
    yield psdu


def read_data_frames(source: BinaryIO, payload_octets: int, is_qos: bool) -> Iterator[bytes]:
    """Yield the content of ``source`` as numbered data frames or QoS data frames."""
    build_frame = mac.build_qos_data_frame if is_qos else mac.data_frame
    for sequence, payload in enumerate(iter(partial(source.read, payload_octets), b"")):
        yield build_frame(payload, sequence)


def aggregate_frames(
    frames: Iterable[bytes], tx_vector: TxVector, max_count: int
) -> Iterator[list[bytes]]:
    """Yield ``frames`` in lists of as many as fit in one PPDU, up to ``max_count``."""
    max_octets = tx_vector.compute_max_psdu_octets(MAX_PPDU_DURATION_S)
    mpdus: list[bytes] = []
    octets = 0
    for frame in frames:
        subframe_octets = count_subframe_octets(len(frame))
        if mpdus and (len(mpdus) == max_count or octets + subframe_octets > max_octets):
            yield mpdus
            mpdus, octets = [], 0
        mpdus.append(frame)
        octets += subframe_octets
    if mpdus:
        yield mpdus


def check_gain(
    gain: float,
    sample_format: SampleFormat,
    rate_mbps: float,
    bandwidth_mhz: float,
    tx_vector: TxVector | None,
) -> None:
    """Raise ValueError if the quantization noise of ``sample_format`` would corrupt the frames."""
    if tx_vector:
        snr_db = get_half_loss_snr_db(tx_vector) + 10 * math.log10(tx_vector.spatial_streams)
    else:
        count_frame_samples(1, rate_mbps, bandwidth_mhz=bandwidth_mhz)  # Validates the rate.
        snr_db = HALF_LOSS_SNR_DB[round(rate_mbps * 20 / bandwidth_mhz)]
    noise_power = sample_format.quantization_step**2 / 6  # 1/12 each for I and Q.
    signal_power = noise_power * 10 ** ((snr_db + QUANTIZATION_MARGIN_DB) / 10)
    min_gain = max(math.sqrt(signal_power / FRAME_POWER), MIN_FLOAT_GAIN)
    if abs(gain) < min_gain:
        raise ValueError(
            f"gain must be at least {min_gain * 1.05:.2g} for {rate_mbps:g} Mb/s in "
            f"{sample_format.name}, got {gain:g}: the frames would be lost in quantization noise"
        )
