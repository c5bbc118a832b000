# SPDX-License-Identifier: GPL-3.0-or-later
"""Beacon frames (IEEE 802.11-2020, 9.3.3.2), which make a transmitter visible to any Wi-Fi scan."""

import struct

from agilephy.wifi.mac import BROADCAST, BSSID, append_fcs
from agilephy.wifi.standard import MAX_SSID_OCTETS, RATES_MBPS, get_channel_frequency_hz

BEACON_INTERVAL_TU = 100
TU_US = 1024

_HEADER = struct.Struct("<HH6s6s6sH QHH")  # The MAC header; timestamp, interval and capabilities.
_BEACON, _ESS = 0x0080, 0x0001
_SSID, _SUPPORTED_RATES, _DSSS_PARAMETER_SET, _TIM = 0, 1, 3, 5
_BASIC_RATE = 0x80
_MANDATORY_RATES_MBPS = (6, 12, 24)
_EMPTY_TIM = bytes((0, 1, 0, 0))  # DTIM count and period, bitmap control, and an empty bitmap.


def build_beacon(ssid: str, channel: int, bssid: bytes = BSSID) -> bytes:
    """Return the PSDU of an open network's beacon, FCS included."""
    get_channel_frequency_hz(channel)  # Raises ValueError for an unknown channel.
    if len(ssid.encode()) > MAX_SSID_OCTETS:
        raise ValueError(f"an SSID has at most {MAX_SSID_OCTETS} bytes, got {ssid!r}")
    rates = bytes(2 * rate | _BASIC_RATE * (rate in _MANDATORY_RATES_MBPS) for rate in RATES_MBPS)
    elements = {
        _SSID: ssid.encode(),
        _SUPPORTED_RATES: rates,
        _DSSS_PARAMETER_SET: bytes((channel,)),
        _TIM: _EMPTY_TIM,
    }
    header = _HEADER.pack(_BEACON, 0, BROADCAST, bssid, bssid, 0, 0, BEACON_INTERVAL_TU, _ESS)
    body = b"".join(bytes((key, len(value))) + value for key, value in elements.items())
    return append_fcs(header + body)
