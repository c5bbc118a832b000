# SPDX-License-Identifier: GPL-3.0-or-later
"""A haptic stream to timestamped PDUs."""

import numpy as np
from gnuradio import gr
from gnuradio.agilephy.blocks._vectors import make_vector_signature
from gnuradio.agilephy.clock import get_time_s
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import make_pdu

from agilephy.predict.stream import SampleClock, pack_sample


class sample_packer(Guarded, gr.sync_block):
    """Vectors of ``n_axes`` floats in; a PDU for each, with its time, out on ``samples``."""

    def __init__(
        self, n_axes: int = 3, rate_hz: float = 1000.0, start_s: float | None = None
    ) -> None:
        self._clock = SampleClock(rate_hz, start_s)
        super().__init__(
            name="agilephy_sample_packer", in_sig=make_vector_signature(n_axes), out_sig=None
        )
        self._samples_port = self.register_output("samples")

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        rows = input_items[0]
        for time_s, row in zip(
            self._clock.assign_timestamps(len(rows), get_time_s()), rows, strict=True
        ):
            self._samples_port.publish(make_pdu(pack_sample(time_s, row)))
        return len(rows)
