# SPDX-License-Identifier: GPL-3.0-or-later
"""The Wi-Fi cores on recordings: `agilephy.wifi`'s receiver and transmitter, with a ``target``."""

from agilephy.offload.wifi.phy import Receiver, transmit, transmit_ppdu

__all__ = ["Receiver", "transmit", "transmit_ppdu"]
