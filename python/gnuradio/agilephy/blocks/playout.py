# SPDX-License-Identifier: GPL-3.0-or-later
"""Timestamped PDUs to a steady stream at the present time."""

from typing import Any

import numpy as np
from gnuradio import gr
from gnuradio.agilephy.blocks._vectors import make_vector_signature
from gnuradio.agilephy.clock import get_time_s, sleep_until
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_fields, get_number, get_pdu_bytes

from agilephy.predict import Playout, SteadyStream

ROUNDING_MARGIN_S = 1e-5  # Makes the awaited output due despite timestamp rounding.
MAX_ITEMS_PER_CALL = 1024  # Bounds the latency of message handling and of stop().


class playout(Guarded, gr.sync_block):
    """PDUs from `sample_packer` in on ``samples``; vectors of ``n_axes`` floats out.

    ``clock`` is ``system``, for the flowgraph clock, or ``messages``, for their ``time_s``.
    """

    def __init__(
        self,
        n_axes: int = 3,
        rate_hz: float = 1000.0,
        method: str = "default",
        settings: dict[str, Any] | None = None,
        reach_ms: float = 64.0,
        clock: str = "system",
        start_s: float | None = None,
        target: str = "host",
        min_delay_ms: float | None = None,
        synchronized: bool = False,
    ) -> None:
        if clock not in ("system", "messages"):
            raise ValueError(f"clock must be system or messages, got {clock!r}")
        model = Playout(
            n_axes,
            rate_hz,
            method,
            reach_ms=reach_ms,
            min_delay_ms=min_delay_ms,
            synchronized=synchronized,
            target=target,
            **(settings or {}),
        )
        super().__init__(
            name="agilephy_playout", in_sig=None, out_sig=make_vector_signature(n_axes)
        )
        self.counters = model.counters
        self._stream, self._uses_system_clock = SteadyStream(model, start_s), clock == "system"
        self.register_handler("samples", self._handle_samples)

    def close(self) -> None:
        """Release the core, if any, after the flowgraph has stopped."""
        self._stream.playout.close()

    def _handle_samples(self, pdu: object) -> None:
        payload, metadata = get_pdu_bytes(pdu), get_fields(pdu)
        now_s = get_time_s() if self._uses_system_clock else get_number(metadata, "time_s")
        self._stream.receive(now_s, payload, _get_link_delay_s(metadata))

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        if self._uses_system_clock:
            self._stream.advance(sleep_until(self._stream.next_s or 0.0) + ROUNDING_MARGIN_S)
        rows = self._stream.read(min(len(output_items[0]), MAX_ITEMS_PER_CALL))
        out = output_items[0][: len(rows)]
        out[:] = rows.reshape(out.shape)
        return len(rows)


def _get_link_delay_s(metadata: dict[str, Any]) -> float | None:
    """Return the one-way delay that a Learning Transceiver measured, or None."""
    sent_s, arrived_s = metadata.get("sent_s"), metadata.get("arrived_s")
    return (
        arrived_s - sent_s if isinstance(sent_s, float) and isinstance(arrived_s, float) else None
    )
