# SPDX-License-Identifier: GPL-3.0-or-later
"""The layout of the receiver core's output packet, and the constants that both cores share."""

import math
import struct
from enum import IntEnum

from agilephy.offload.cores.wifi_tables import RX_SUBCARRIER_ORDER
from agilephy.wifi.standard import MAX_PSDU_OCTETS

REPORT_SAMPLES = 4  # The interval at which the receiver reports the channel's state.

RX_HEADER = struct.Struct(f"<{4 * len(RX_SUBCARRIER_ORDER)}xIqiIIII")


def count_packet_words(octets: int) -> int:
    """Return the length in 32-bit words of the packet for an MPDU of ``octets`` octets."""
    return math.ceil((RX_HEADER.size + octets) / 4) + 1


LONGEST_PACKET = count_packet_words(MAX_PSDU_OCTETS)


class Outcome(IntEnum):
    """The status of a frame, in the last word of the receiver's packet."""

    FCS_OK = 0
    FCS_BAD = 1
    HIGH_THROUGHPUT = 2
    TRUNCATED = 3
