# SPDX-License-Identifier: GPL-3.0-or-later
"""Both Wi-Fi cores in simulation, connected as in an image, for listen before talk."""

import numpy as np
from numpy.typing import NDArray

from agilephy.offload.cores.wifi_rx import CLOCKS_PER_SAMPLE
from agilephy.offload.device import Stream
from agilephy.offload.simulation import VerilatorDevice
from agilephy.offload.wifi.fpga import WifiReceiverDriver, WifiTransmitterDriver

SLICE_SAMPLES = 1 << 16  # Keeps the reports of one call within what the simulator records.


class CorePair:
    """Replays the sideband of ``wifi_rx`` into ``wifi_tx``, clock for clock.

    Attributes:
        receiver, transmitter: The drivers, for settings, requests and counters.
        sample_count: The number of received samples so far, which is the radio's time.
    """

    def __init__(self) -> None:
        self.receiver = WifiReceiverDriver("verilator")
        self.transmitter = WifiTransmitterDriver("verilator")
        assert isinstance(self.receiver.device, VerilatorDevice)
        assert isinstance(self.transmitter.device, VerilatorDevice)
        self._rx, self._tx = self.receiver.device, self.transmitter.device
        self._rx.pace(CLOCKS_PER_SAMPLE)
        self.sample_count = 0

    def run_samples(self, words: NDArray[np.uint32]) -> Stream:
        """Run both cores while sc16 ``words`` [samples] arrive; return the bursts that end."""
        for start in range(0, len(words), SLICE_SAMPLES):
            first_cycle = self._rx.cycle
            self._rx.send([words[start : start + SLICE_SAMPLES]])
            self._rx.receive(0)
            changes = self._rx.pop_sideband_changes()
            changes[:, 0] += self._tx.cycle - first_cycle
            self._tx.drive_sideband(changes)
            self._tx.run(self._rx.cycle - first_cycle)
        self.sample_count += len(words)
        return self._tx.receive(0)
