# SPDX-License-Identifier: GPL-3.0-or-later
"""A simulated reflected path through a surface."""

from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_pdu_bytes, symbol

from agilephy import ris
from agilephy.air.reflected_path import ReflectedPath
from agilephy.ris.blind_search.csi import compute_mean_power
from agilephy.ris.geometry import parse_location
from agilephy.ris.multipath import DEFAULT_RICE_FACTOR_DB, Multipath, compute_frequency_response
from agilephy.ris.surface import to_power_db


class ris_channel(Guarded, gr.sync_block):
    """Filters a stream by the path of the latest ``pattern``, which it republishes on ``shown``."""

    def __init__(
        self,
        surface: ris.Surface | str = "paper",
        source: Any = (0, 0),
        receiver: Any = (20, 30),
        peak_db: float = 0,
        direct_db: float = -40,
        delay_spread_ns: float = 0,
        rice_factor_db: float = DEFAULT_RICE_FACTOR_DB,
        seed: int | None = 0,
    ) -> None:
        super().__init__(name="agilephy_ris_channel", in_sig=[np.complex64], out_sig=[np.complex64])
        surface = ris.make_surface(surface) if isinstance(surface, str) else surface
        self._path = ReflectedPath(
            surface,
            parse_location(source),
            parse_location(receiver),
            Multipath(delay_spread_ns, rice_factor_db, seed),
        )
        self._path.normalize_peak(peak_db)
        self._pattern = np.zeros(surface.n_cells, np.int64)
        self._direct_gain = 10 ** (direct_db / 20)
        self._update_taps()
        self.set_history(len(self._taps))
        self.set_min_output_buffer(0, 1 << 16)
        self._shown_port = self.register_output("shown")
        self.register_handler("pattern", self._handle_pattern)

    def gain_db(self) -> float:
        """Return the mean power gain from input to output, over the subcarriers of 802.11."""
        response = compute_frequency_response(self._taps)
        return float(to_power_db(compute_mean_power(response) ** 0.5))

    def set_receiver(self, receiver: Any) -> None:
        """Move the receiver to (theta, phi) in degrees or (x, y, z) in metres."""
        self._path.move_receiver(parse_location(receiver))
        self._update_taps()

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        taps, samples, output = self._taps[::-1], input_items[0], output_items[0]
        np.multiply(samples[: len(output)], taps[0], out=output)
        for offset, tap in enumerate(taps[1:], 1):
            output += samples[offset : offset + len(output)] * tap
        return len(output)

    def _update_taps(self) -> None:
        self._taps = self._path.compute_taps(self._pattern, self._direct_gain).astype(np.complex64)

    def _handle_pattern(self, pdu: Any) -> None:
        self._pattern = self._path.parse_pattern(get_pdu_bytes(pdu))
        self._update_taps()
        metadata = pmt.dict_add(pmt.car(pdu), symbol("gain_db"), pmt.from_double(self.gain_db()))
        self._shown_port.publish(pmt.cons(metadata, pmt.cdr(pdu)))
