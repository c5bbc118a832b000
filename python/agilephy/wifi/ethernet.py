# SPDX-License-Identifier: GPL-3.0-or-later
"""Conversion between Ethernet frames and 802.11 data frames (IEEE 802.11-2020, 9.3.2; RFC 1042)."""

import struct
from collections.abc import Iterator

from agilephy.wifi.mac import BSSID, SEQUENCE_MODULUS, append_fcs, has_valid_fcs
from agilephy.wifi.sniffer import headers
from agilephy.wifi.standard import FCS_OCTETS

ADDRESS_OCTETS = 6
MAX_MSDU_OCTETS = 2304
MAX_LOCAL_ADDRESSES = 4096  # A bridged interface sends on behalf of many hosts.
MAX_TRANSMITTERS = 4096

_ETHERNET_HEADER = struct.Struct(">6s6sH")  # Also the header of an A-MSDU subframe.
_MAC_HEADER = struct.Struct("<BBH6s6s6sH")
_SNAP_PREFIX = bytes.fromhex("aaaa03000000")
_BRIDGE_TUNNEL_PREFIX = bytes.fromhex("aaaa030000f8")  # IEEE 802.1H.
_MIN_ETHERTYPE = 0x0600  # A lower value is the length of an 802.3 frame, which has its own LLC.

_DATA = 0x08  # The first octet of Frame Control.
_MORE_FRAGMENTS = 0x04
_FRAGMENT_MASK, _TID_MASK, _AMSDU_PRESENT = 0x0F, 0x0F, 0x80
_QOS_CONTROL_OCTETS = 2


def parse_address(text: str) -> bytes:
    """Return the octets of a MAC address such as ``02:00:00:00:00:01``, or raise ValueError."""
    digits = text.strip().translate(str.maketrans("", "", ":-."))
    if len(digits) != 2 * ADDRESS_OCTETS or set(digits.lower()) - set("0123456789abcdef"):
        raise ValueError(f"a MAC address has six octets, such as 02:00:00:00:00:01; got {text!r}")
    return bytes.fromhex(digits)


class EthernetFramer:
    """Converts Ethernet frames to numbered data frames of the independent BSS ``bssid``."""

    def __init__(self, bssid: bytes = BSSID) -> None:
        self._bssid = bssid
        self._sequence = 0

    def build_psdu(self, ethernet_frame: bytes) -> bytes:
        """Return the PSDU, FCS included, of an Ethernet frame without an FCS."""
        payload = ethernet_frame[_ETHERNET_HEADER.size :]
        max_octets = _ETHERNET_HEADER.size + MAX_MSDU_OCTETS - len(_SNAP_PREFIX) - 2
        if not _ETHERNET_HEADER.size <= len(ethernet_frame) <= max_octets:
            raise ValueError(
                f"an Ethernet frame must have {_ETHERNET_HEADER.size} to {max_octets} bytes, "
                f"got {len(ethernet_frame)}"
            )
        destination, source, ethertype = _ETHERNET_HEADER.unpack_from(ethernet_frame)
        is_length = ethertype < _MIN_ETHERTYPE
        msdu = payload[:ethertype] if is_length else _SNAP_PREFIX + ethertype.to_bytes(2) + payload
        header = _MAC_HEADER.pack(
            _DATA, 0, 0, destination, source, self._bssid, self._sequence << 4
        )
        self._sequence = (self._sequence + 1) % SEQUENCE_MODULUS
        return append_fcs(header + msdu)


class EthernetDeframer:
    """Extracts Ethernet frames from unencrypted, unfragmented data frames.

    Args:
        bssid: Only frames of this BSS are accepted; None accepts every BSS.
    """

    def __init__(self, bssid: bytes | None = BSSID) -> None:
        self._bssid = None if bssid is None else bssid.hex(":")
        self._local_addresses: dict[bytes, None] = {}
        self._last_sequence: dict[tuple[bytes, int], int] = {}

    def record_sent(self, ethernet_frame: bytes) -> None:
        """Learn a local source address, so that the radio's own echo is not delivered."""
        _insert_bounded(self._local_addresses, ethernet_frame[6:12], None, MAX_LOCAL_ADDRESSES)

    def extract_frames(self, psdu: bytes) -> list[bytes]:
        """Return the Ethernet frames of a PSDU: one, several for an A-MSDU, or none."""
        if len(psdu) < _MAC_HEADER.size + FCS_OCTETS or not has_valid_fcs(psdu):
            return []
        header = headers.parse_header(psdu)
        _, flags, _, receiver, transmitter, third_address, sequence_control = (
            _MAC_HEADER.unpack_from(psdu)
        )
        is_fragment = flags & _MORE_FRAGMENTS or sequence_control & _FRAGMENT_MASK
        if header.type not in ("data", "qos-data") or header.protected or is_fragment:
            return []
        body = psdu[_MAC_HEADER.size : -FCS_OCTETS]
        # Table 9-30.
        destination = third_address if flags & headers.TO_DS else receiver
        source = third_address if flags & headers.FROM_DS else transmitter
        if flags & headers.TO_DS and flags & headers.FROM_DS:
            source, body = body[:ADDRESS_OCTETS], body[ADDRESS_OCTETS:]
        if self._bssid not in (None, header.bssid) or source in self._local_addresses:
            return []
        qos_control = 0
        if header.type == "qos-data" and body:
            ht_control_octets = headers.HT_CONTROL_OCTETS if flags & headers.HAS_HT_CONTROL else 0
            qos_control, body = body[0], body[_QOS_CONTROL_OCTETS + ht_control_octets :]
        key = (transmitter, qos_control & _TID_MASK)
        if not body or (header.retry and self._last_sequence.get(key) == sequence_control):
            return []
        _insert_bounded(self._last_sequence, key, sequence_control, MAX_TRANSMITTERS)
        msdus = (
            _split_amsdu(body) if qos_control & _AMSDU_PRESENT else [(destination, source, body)]
        )
        return [_build_ethernet_frame(*msdu) for msdu in msdus]


def _split_amsdu(body: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Yield the destination, source and MSDU of each complete subframe (9.3.2.2)."""
    offset = 0
    while (start := offset + _ETHERNET_HEADER.size) <= len(body):
        destination, source, length = _ETHERNET_HEADER.unpack_from(body, offset)
        if start + length > len(body):
            return
        yield destination, source, body[start : start + length]
        offset = -(-(start + length) // 4) * 4


def _build_ethernet_frame(destination: bytes, source: bytes, msdu: bytes) -> bytes:
    if msdu.startswith((_SNAP_PREFIX, _BRIDGE_TUNNEL_PREFIX)):
        return destination + source + msdu[len(_SNAP_PREFIX) :]
    return _ETHERNET_HEADER.pack(destination, source, len(msdu)) + msdu


def _insert_bounded(table: dict, key: object, value: object, max_size: int) -> None:
    table[key] = value
    if len(table) > max_size:
        del table[next(iter(table))]
