# SPDX-License-Identifier: GPL-3.0-or-later
"""The MAC header of any frame (IEEE 802.11-2020, 9.2 and 9.3), and the SSID that it carries."""

from typing import NamedTuple

from agilephy.wifi.standard import FCS_OCTETS, MAX_SSID_OCTETS

MANAGEMENT, CONTROL, DATA, EXTENSION = range(4)

# Table 9-1, with the Trigger frame of 802.11ax. Other subtypes are reserved.
SUBTYPE_NAMES = {
    MANAGEMENT: (
        "assoc-request assoc-response reassoc-request reassoc-response probe-request "
        "probe-response timing-advert - beacon atim disassoc auth deauth action action-no-ack -"
    ),
    CONTROL: (
        "- - trigger tack report-poll ndp-announce control-ext control-wrapper block-ack-req "
        "block-ack ps-poll rts cts ack cf-end cf-end-ack"
    ),
    DATA: (
        "data data-cf-ack data-cf-poll data-ack-poll null cf-ack cf-poll cf-ack-poll qos-data "
        "qos-data-ack qos-data-poll qos-data-ack-poll qos-null - qos-cf-poll qos-cf-ack-poll"
    ),
    EXTENSION: "dmg-beacon s1g-beacon" + " -" * 14,
}
# By the first octet of Frame Control, whose protocol version is 0.
TYPE_NAMES = {
    subtype << 4 | frame_type << 2: name
    for frame_type, names in SUBTYPE_NAMES.items()
    for subtype, name in enumerate(names.split())
    if name != "-"
}
# The octets of fixed fields before the SSID element (9.3.3).
FIXED_FIELD_OCTETS = {
    "assoc-request": 4,
    "reassoc-request": 10,
    "probe-request": 0,
    "probe-response": 12,
    "beacon": 12,
}
WITHOUT_TRANSMITTER = frozenset(("cts", "ack", "control-wrapper", "control-ext"))

TO_DS, FROM_DS, RETRY, PROTECTED, HAS_HT_CONTROL = 0x01, 0x02, 0x08, 0x40, 0x80
GROUP_BIT = 0x01
HEADER_OCTETS, HT_CONTROL_OCTETS = 24, 4
ONE_ADDRESS_HEADER_OCTETS, TWO_ADDRESS_HEADER_OCTETS = 10, 16
SSID_ELEMENT_ID = 0


class MacHeader(NamedTuple):
    """An address is "aa:bb:cc:dd:ee:ff". A field that the frame does not have is None.

    Attributes:
        type: One of `TYPE_NAMES`, or "invalid" for a reserved type or a truncated header.
        ssid: The octets of the SSID element; `format_ssid` makes them safe to display.
    """

    type: str = "invalid"
    transmitter: str | None = None
    receiver: str | None = None
    bssid: str | None = None
    sequence: int | None = None
    retry: bool = False
    protected: bool = False
    ssid: bytes | None = None


INVALID_HEADER = MacHeader()


def parse_header(psdu: bytes) -> MacHeader:
    """Return the header of an MPDU that includes its FCS, which is not checked."""
    size = len(psdu) - FCS_OCTETS
    if size < ONE_ADDRESS_HEADER_OCTETS or (name := TYPE_NAMES.get(psdu[0])) is None:
        return INVALID_HEADER
    frame_type, flags = psdu[0] >> 2 & 3, psdu[1]
    retry, protected = bool(flags & RETRY), bool(flags & PROTECTED)
    receiver = psdu[4:10].hex(":")
    if frame_type == EXTENSION:
        return MacHeader(name)
    if frame_type == CONTROL:
        if name in WITHOUT_TRANSMITTER:
            return MacHeader(name, None, receiver, None, None, retry, protected)
        if size < TWO_ADDRESS_HEADER_OCTETS:
            return INVALID_HEADER
        # A set group bit marks a bandwidth signalling TA, and is not part of the address (9.3.1.2).
        transmitter = bytes((psdu[10] & ~GROUP_BIT, *psdu[11:16])).hex(":")
        bssid = receiver if name == "ps-poll" else transmitter if name == "cf-end" else None
        return MacHeader(name, transmitter, receiver, bssid, None, retry, protected)
    if size < HEADER_OCTETS:
        return INVALID_HEADER
    transmitter, ssid = psdu[10:16].hex(":"), None
    direction = flags & (TO_DS | FROM_DS) if frame_type == DATA else 0
    bssid = (None, receiver, transmitter, None)[direction] if direction else psdu[16:22].hex(":")
    if name in FIXED_FIELD_OCTETS and not protected:
        header_octets = HEADER_OCTETS + HT_CONTROL_OCTETS * bool(flags & HAS_HT_CONTROL)
        ssid = _find_ssid(psdu[header_octets + FIXED_FIELD_OCTETS[name] : size])
    sequence = psdu[22] >> 4 | psdu[23] << 4
    return MacHeader(name, transmitter, receiver, bssid, sequence, retry, protected, ssid)


def _find_ssid(elements: bytes) -> bytes | None:
    index = 0
    while index + 2 <= len(elements):
        end = index + 2 + elements[index + 1]
        if elements[index] == SSID_ELEMENT_ID:
            is_valid = end <= len(elements) and elements[index + 1] <= MAX_SSID_OCTETS
            return elements[index + 2 : end] if is_valid else None
        index = end
    return None


def is_group_address(address: str) -> bool:
    """Return whether ``address`` is a multicast or the broadcast address."""
    return bool(int(address[:2], 16) & GROUP_BIT)


def format_ssid(ssid: bytes) -> str:
    r"""Return the SSID as printable text.

    Invalid UTF-8 and ASCII control characters become ``\xNN``. Other control and format characters,
    such as bidirectional overrides, become ``\uNNNN``. A backslash is doubled.
    """
    text = ssid.replace(b"\\", b"\\\\").decode(errors="backslashreplace")
    return text if text.isprintable() else "".join(map(_escape_character, text))


def _escape_character(character: str) -> str:
    code = ord(character)
    if character.isprintable():
        return character
    if character.isascii():
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
