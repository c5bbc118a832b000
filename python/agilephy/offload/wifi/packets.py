# SPDX-License-Identifier: GPL-3.0-or-later
"""The packet formats of the cores ``wifi_tx`` and ``wifi_rx``."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agilephy import wifi
from agilephy.offload.cores.wifi_formats import RX_HEADER, Outcome, count_packet_words
from agilephy.offload.cores.wifi_tables import CORDIC_GAIN, RX_SUBCARRIER_ORDER, RX_UNIT_GAIN
from agilephy.offload.device import Stream
from agilephy.util.validation import check_integer
from agilephy.wifi.standard import (
    FFT_SIZE,
    MAX_MPDU_OCTETS,
    PREAMBLE_US,
    RATE_FIELDS,
    SERVICE_BITS,
    SIGNAL_US,
    SYMBOL_US,
    TAIL_BITS,
    compute_airtime_s,
)
from agilephy.wifi.transmitter import build_psdu

FULL_SCALE = 32768
UNIT_GAIN = 4096  # The request's gain field is unsigned Q4.12.
MAX_PADDING_SAMPLES = 255
MAX_GAIN = 0xFFFF / UNIT_GAIN
CFO_FRACTION_BITS = 18  # The receiver reports the carrier offset in cycles per sample.
PILOT_POWER_SCALE = 1024  # From the tracker's output to the units of the signal energy.
_RATES_BY_FIELD = {field: mbps for mbps, field in RATE_FIELDS.items()}

HT_PREAMBLE_US = 36  # Mixed format with one HT-LTF.
SYMBOL_PERIOD_NS = 3200
GAIN_MASK = 2**17 - 1

_REQUEST = struct.Struct("<IIQ")
_SUBCARRIER_ORDER = np.argsort(RX_SUBCARRIER_ORDER)


@dataclass(slots=True, kw_only=True)
class CoreFrame(wifi.Frame):
    """A frame from the receiver core. Its `csi` is that of the preamble alone.

    Attributes:
        ticks: The radio's time at the first sample.
        pilot_power_dbfs: The power in the four pilots of the SIGNAL symbol.
    """

    ticks: int
    pilot_power_dbfs: float


def to_sc16(samples: NDArray[np.complex64], full_scale: float = 1.0) -> NDArray[np.uint32]:
    """Return an sc16 word [samples] for each of ``samples``, rounded and clipped."""
    components = np.stack([samples.imag, samples.real], axis=-1) * np.float64(
        FULL_SCALE / full_scale
    )
    return np.rint(components).clip(-FULL_SCALE, FULL_SCALE - 1).astype("<i2").view("<u4").ravel()


def from_sc16(words: NDArray[np.uint32]) -> NDArray[np.complex64]:
    """Return the samples [words] of sc16 ``words``, with a full scale of 1."""
    components = words.astype("<u4").view("<i2").reshape(-1, 2)[:, ::-1] / np.float32(FULL_SCALE)
    return np.ascontiguousarray(components, np.float32).view(np.complex64).ravel()


def pack_request(
    psdu: bytes, rate_mbps: float, *, bandwidth_mhz: float = 20, **options: Any
) -> NDArray[np.uint32]:
    """Return the ``wifi_tx`` packet [words] of a non-HT PPDU. `_pack_header` has the options."""
    psdu = bytes(memoryview(psdu))
    wifi.count_frame_samples(len(psdu), rate_mbps, bandwidth_mhz=bandwidth_mhz)  # Validates them.
    rate_field = RATE_FIELDS[round(rate_mbps * 20 / bandwidth_mhz)]
    return _to_words(_pack_header(len(psdu) | rate_field << 12, **options) + psdu)


def pack_ht_request(
    mpdus: Sequence[bytes], tx_vector: wifi.TxVector, **options: Any
) -> NDArray[np.uint32]:
    """Return the ``wifi_tx`` packet [words] of an HT PPDU, as `wifi.transmit_ppdu` builds it."""
    check_tx_vector(tx_vector)
    psdu, is_aggregated = build_psdu(mpdus, tx_vector), len(mpdus) > 1
    if not is_aggregated and len(psdu) > MAX_MPDU_OCTETS["ht"]:
        raise ValueError(
            f"the core takes an MPDU of 1 to {MAX_MPDU_OCTETS['ht']} bytes, got {len(psdu)}"
        )
    data_us = round(1e6 * tx_vector.compute_airtime_s(len(psdu)), 3) - PREAMBLE_US - SIGNAL_US
    signal_length = 3 * math.ceil(data_us / SYMBOL_US) - 3  # 19.3.9.3.5.
    is_short_gi = tx_vector.guard_interval_ns == 400
    ht_word = tx_vector.mcs | len(psdu) << 8 | is_aggregated << 24 | is_short_gi << 25
    header = _pack_header(signal_length | RATE_FIELDS[6] << 12 | 1 << 24, **options)
    return _to_words(header + ht_word.to_bytes(4, "little") + psdu)


def check_tx_vector(tx_vector: wifi.TxVector) -> None:
    """Raise ValueError unless the core transmits PPDUs with ``tx_vector``."""
    required = {"format": "ht", "bandwidth_mhz": 20, "spatial_streams": 1, "coding": "bcc"}
    for name, value in required.items():
        if getattr(tx_vector, name) != value:
            raise ValueError(
                "the FPGA transmits only non-ht, and ht MCS 0 to 7 with bcc in 20 MHz; "
                f"got {name} {getattr(tx_vector, name)}"
            )


def _pack_header(
    first_word: int,
    *,
    gain: float = 1.0,
    scrambler_state: int = 93,
    ticks: int | None = None,
    leading_zeros: int = 0,
    trailing_zeros: int = 0,
) -> bytes:
    """Return the first four words of a request.

    ``ticks`` is the time of the first of the ``leading_zeros`` samples; None is immediately.
    """
    if not 1 / UNIT_GAIN <= gain <= MAX_GAIN:
        raise ValueError(f"the core's gain must be 1/{UNIT_GAIN} to {MAX_GAIN:.4f}, got {gain}")
    if not 1 <= scrambler_state <= 127:
        raise ValueError(f"scrambler_state must be 1 to 127, got {scrambler_state}")
    if ticks is not None and not 0 <= ticks < 2**63:
        raise ValueError(f"a burst's time must be 0 to 2^63 ticks, got {ticks}")
    check_integer("leading_zeros", leading_zeros, 0, MAX_PADDING_SAMPLES)
    check_integer("trailing_zeros", trailing_zeros, 0, MAX_PADDING_SAMPLES)
    first_word |= scrambler_state << 16 | (ticks is not None) << 23
    gain_word = round(gain * UNIT_GAIN) | leading_zeros << 16 | trailing_zeros << 24
    return _REQUEST.pack(first_word, gain_word, ticks or 0)


def _to_words(octets: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(octets + bytes(-len(octets) % 4), "<u4")


def unpack_frames(
    packets: Stream, bandwidth_mhz: float = 20, keep_bad_fcs: bool = False, full_scale: float = 1.0
) -> list[CoreFrame]:
    """Return the frames in the receiver's packets, with ``start_sample`` equal to ``ticks``."""
    accepted_outcomes = (Outcome.FCS_OK, Outcome.FCS_BAD)[: 1 + keep_bad_fcs]
    return [
        _unpack_frame(packet, bandwidth_mhz, full_scale)
        for packet in packets.split_packets()
        if packet[-1] in accepted_outcomes and _is_complete(packet)
    ]


def _is_complete(packet: NDArray[np.uint32]) -> bool:
    """Return whether the length matches the header; the network may drop leading fragments."""
    signal_word = (
        int(packet[len(RX_SUBCARRIER_ORDER)]) if len(packet) > len(RX_SUBCARRIER_ORDER) else 0
    )
    has_rate = signal_word >> 16 > 0 or signal_word >> 12 in _RATES_BY_FIELD
    return has_rate and len(packet) == count_packet_words(signal_word & 0xFFF)


@cache
def _describe_ht_rate(rate_bits: int) -> tuple[wifi.TxVector, float]:
    """Return the TxVector of {short GI, MCS}, and the duration of its symbols in microseconds."""
    guard_interval_ns = 400 if rate_bits >> 3 else 800
    tx_vector = wifi.TxVector("ht", rate_bits & 7, 20, "bcc", guard_interval_ns)
    return tx_vector, (SYMBOL_PERIOD_NS + guard_interval_ns) / 1e3


def _describe_format(signal_word: int, gain_word: int, bandwidth_mhz: float) -> dict[str, Any]:
    """Return the fields of `wifi.Frame` that follow from a PPDU's format."""
    rate_bits, psdu_octets, slowdown = signal_word >> 12 & 15, signal_word >> 16, 20 / bandwidth_mhz
    if not psdu_octets:
        rate_mbps = _RATES_BY_FIELD[rate_bits]
        duration_us = 1e6 * compute_airtime_s(signal_word & 0xFFF, rate_mbps)
        return {"rate_mbps": rate_mbps / slowdown, "duration_us": duration_us * slowdown}
    tx_vector, symbol_us = _describe_ht_rate(rate_bits)
    # `TxVector.compute_airtime_s` rejects durations that a received HT-SIG can announce.
    data_bits = SERVICE_BITS + 8 * psdu_octets + TAIL_BITS
    symbol_count = -(-data_bits // round(tx_vector.rate_mbps * symbol_us))
    return {
        "rate_mbps": tx_vector.rate_mbps / slowdown,
        "duration_us": (HT_PREAMBLE_US + symbol_count * symbol_us) * slowdown,
        "format": "ht",
        "mcs": tx_vector.mcs,
        "guard_interval_ns": tx_vector.guard_interval_ns,
        "aggregated": bool(gain_word >> 31),
        "beamformed": bool(gain_word >> 30 & 1),
    }


def _unpack_frame(packet: NDArray[np.uint32], bandwidth_mhz: float, full_scale: float) -> CoreFrame:
    octets = packet.astype("<u4").tobytes()
    signal_word, ticks, cfo, gain_word, signal, noise, pilots = RX_HEADER.unpack_from(octets)
    noise = max(noise, 1)  # Half of one symbol's noise, because two symbols are averaged.
    signal = max(signal - noise, 1)
    # The factor 4 restores the two bits that the core drops after its FFT.
    amplitude_scale = 4 * RX_UNIT_GAIN / (gain_word & GAIN_MASK) * full_scale / FULL_SCALE

    def convert_to_dbfs(energy: float) -> float:
        return 10 * math.log10(energy * (amplitude_scale / FFT_SIZE) ** 2)

    symbol_noise = 2 * noise * FFT_SIZE / len(RX_SUBCARRIER_ORDER)
    return CoreFrame(
        psdu=octets[RX_HEADER.size : RX_HEADER.size + (signal_word & 0xFFF)],
        fcs_ok=int(packet[-1]) == Outcome.FCS_OK,
        bandwidth_mhz=int(bandwidth_mhz),
        start_sample=ticks,
        snr_db=10 * math.log10(signal / symbol_noise),
        cfo_hz=cfo / 2**CFO_FRACTION_BITS * bandwidth_mhz * 1e6,
        power_dbfs=convert_to_dbfs(signal + symbol_noise),
        csi=from_sc16(packet[_SUBCARRIER_ORDER]) * np.float32(amplitude_scale * FULL_SCALE),
        ticks=ticks,
        pilot_power_dbfs=convert_to_dbfs(max(pilots, 1) * PILOT_POWER_SCALE / CORDIC_GAIN),
        **_describe_format(signal_word, gain_word, bandwidth_mhz),
    )
