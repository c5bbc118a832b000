# SPDX-License-Identifier: GPL-3.0-or-later
"""Computes a surface's patterns from receiver locations, channel matrices or readings."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import (
    check_number,
    convert_value,
    describe_value,
    get_fields,
    get_number,
    get_vector,
    make_pdu,
    symbol,
)

from agilephy import ris
from agilephy.ris.blind_search.searcher import check_cell_count
from agilephy.ris.channel_file import make_surface_channel, read_channel_file
from agilephy.ris.geometry import parse_location
from agilephy.ris.hardware.board import Board, open_board
from agilephy.ris.hardware.board_writer import AsyncBoardWriter
from agilephy.ris.hardware.power_meter import PowerMeter, PowerReport, parse_feedback
from agilephy.ris.solvers.exact import Pattern
from agilephy.ris.solvers.wideband import WidebandChannel, check_objective
from agilephy.ris.steering import CORE_METHODS
from agilephy.ris.validation import to_integer
from agilephy.util.target import Target, TargetLike

DIRECTION_KEYS, POSITION_KEYS = ("theta_deg", "phi_deg"), ("x_m", "y_m", "z_m")
SEARCH_KEYS = ("phase", "readings", "quality")
POWER_KEYS = ("samples", "mean_power", "power_dbfs", "rssi_dbfs")


class ris_configurator(Guarded, gr.basic_block):
    """Takes locations on ``aim``, matrices on ``channel``, or reports on ``power``.

    It outputs PDUs on ``pattern``. With a board, that follows the board's acknowledgement.

    Attributes:
        method: The method in use.
        searcher: The search, if the method is ``search``.
    """

    def __init__(
        self,
        surface: ris.Surface | str = "paper",
        method: str = "default",
        target: TargetLike = "host",
        *,
        source: Any = (0, 0),
        receiver: Any = None,
        model: str = "",
        budget: int = 0,
        follow: bool = True,
        skip: int = 1,
        average: int = 1,
        board: Board | str = "",
        seed: int | None = None,
        feedback: str = "power",
        channel: str = "",
        objective: str = "sum_rate",
        noise_power: float = 0,
    ) -> None:
        super().__init__(name="agilephy_ris_configurator", in_sig=None, out_sig=None)
        self._surface = surface = ris.make_surface(surface) if isinstance(surface, str) else surface
        self._board = open_board(board, surface) if board else None
        self._board_writer: AsyncBoardWriter | None = None
        self._meter, self._is_pattern_applied = PowerMeter(skip, average), False
        self._initial_pattern: Pattern | None = None
        self.searcher: ris.Searcher | None = None
        self._steerer: ris.Steerer | None = None
        self._uses_csi = parse_feedback(feedback)
        check_objective(objective)
        self._objective, self._noise_power = objective, noise_power or None
        self._rates: dict[str, float] = {}
        target = Target.parse(target)
        if channel and method not in ("default", "wideband"):
            raise ValueError(f"channel requires the method wideband, got {method}")
        if channel or method == "wideband":
            self.method = target.select_method("wideband", on_host="wideband", on_core=CORE_METHODS)
            if channel:
                self._initial_pattern = self._solve_channel(self._read_channel(Path(channel)))
        elif method == "search":
            self.method = target.select_method(method, on_host=method, on_core=CORE_METHODS)
            check_cell_count(surface.n_cells, self._uses_csi)
            shape = (surface.rows, surface.columns) if follow else None
            self.searcher = ris.Searcher(
                surface.n_cells, len(surface.states), budget or None, seed,
                states=surface.states, follow=shape,
            )  # fmt: skip
        else:
            model_path = Path(model) if model else None
            self._steerer = ris.Steerer(
                surface, parse_location(source), method, target, model=model_path, seed=seed
            )
            self.method = self._steerer.method
            if receiver:
                self._initial_pattern = self._steerer.steer_to(parse_location(receiver))
        self._pattern_port = self.register_output("pattern")
        self.register_handler("aim", self._handle_aim)
        self.register_handler("channel", self._handle_channel)
        self.register_handler("power", self._handle_power)

    def start(self) -> bool:
        if self._board:
            self._board_writer = AsyncBoardWriter(self._board, self.report_error)
        if self.searcher:
            self._apply_pattern(self.searcher.pattern)
        elif self._initial_pattern is not None:
            self._apply_pattern(self._initial_pattern)
        return True

    def stop(self) -> bool:
        if self._board_writer:
            self._board_writer.close()
        return True

    def close(self) -> None:
        """Release the FPGA core, if any. `stop` keeps it, so that the flowgraph can restart."""
        if self._steerer:
            self._steerer.close()

    def set_receiver(self, receiver: Any) -> None:
        """Steer to (theta, phi) in degrees or (x, y, z) in metres. Thread-safe."""
        if receiver and self._steerer:
            self.post_message("aim", pmt.to_pmt(tuple(map(float, receiver))))

    def _handle_aim(self, message: Any) -> None:
        if not self._steerer:
            port = "readings on the port power" if self.searcher else "matrices on the port channel"
            raise ValueError(f"the method {self.method} takes {port}, not on aim")
        self._apply_pattern(self._steerer.steer_to(parse_location(_read_coordinates(message))))

    def _handle_channel(self, message: Any) -> None:
        if self.method != "wideband":
            raise ValueError(f"a channel is for the method wideband, not {self.method}")
        if not pmt.is_pdu(message):
            raise ValueError(f"a channel must be a PDU, got {describe_value(message)}")
        metadata, cascade = get_fields(message), _check_gains("the cascade", get_vector(message))
        user_count = to_integer("users", get_number(metadata, "users", 1))
        cell_count = self._surface.n_cells
        if user_count < 1 or not len(cascade) or len(cascade) % (user_count * cell_count):
            raise ValueError(
                f"the cascade has {len(cascade)} values, which is not {user_count} users x "
                f"subcarriers x {cell_count} cells"
            )
        cascade = cascade.reshape(user_count, -1, cell_count)
        direct = _check_gains("direct", metadata["direct"]) if "direct" in metadata else None
        if direct is not None and direct.size * cell_count == cascade.size:
            direct = direct.reshape(user_count, -1)
        noise_power = (
            get_number(metadata, "noise_power") if "noise_power" in metadata else self._noise_power
        )
        channel = make_surface_channel(self._surface, cascade, direct, None, noise_power)
        self._apply_pattern(self._solve_channel(channel))

    def _read_channel(self, path: Path) -> WidebandChannel:
        surface = self._surface
        content = read_channel_file(path, cell_count=surface.n_cells)
        if content.states is not None and len(content.states) != len(surface.states):
            raise ValueError(
                f"{path} has {len(content.states)} states, and the surface {len(surface.states)}"
            )
        noise_power = self._noise_power or content.noise_power
        return make_surface_channel(
            surface, content.cascade, content.direct, content.states, noise_power
        )

    def _solve_channel(self, channel: WidebandChannel) -> Pattern:
        pattern = channel.solve(self._objective)
        rates = channel.compute_rates(pattern)
        self._rates = {"sum_rate": float(rates.sum()), "min_rate": float(rates.min())}
        return pattern

    def _handle_power(self, message: Any) -> None:
        if not self.searcher:
            raise ValueError(f"readings are for the method search, not {self.method}")
        if not self._is_pattern_applied or self.searcher.done:
            self._meter.discard_report(_read_power(message))
            return
        if not self._meter.add_report(_read_power(message), *self._read_frame(message)):
            return
        if (reading := self._meter.pop_reading()) is None:
            self._publish_pattern(self.searcher.pattern)
            return
        previous_quality = self.searcher.quality
        pattern = self.searcher.tell(reading.power, csi=reading.csi)
        # Reports that were queued during the fit belong to the previous pattern.
        while (stale_message := self.delete_head_nowait(symbol("power"))) is not None:
            with suppress(ValueError):
                self._meter.discard_report(_read_power(stale_message))
        self._apply_pattern(pattern)
        if self.searcher.quality != previous_quality:
            self.searcher.check_result()

    def _read_frame(self, message: Any) -> tuple[np.ndarray | None, int | None]:
        """Return the CSI and the start sample of a frame, if the search uses CSI."""
        if not self._uses_csi or "csi" not in (fields := get_fields(message) or {}):
            return None, None
        return _check_gains("csi", fields["csi"]), fields.get("start_sample")

    def _apply_pattern(self, pattern: Pattern) -> None:
        if self._board_writer:
            self._is_pattern_applied = False
            self._board_writer.submit_pattern(pattern, lambda: self._publish_pattern(pattern))
        else:
            self._publish_pattern(pattern)

    def _publish_pattern(self, pattern: Pattern) -> None:
        self._is_pattern_applied = True
        metadata = {
            "rows": self._surface.rows,
            "columns": self._surface.columns,
            "method": self.method,
            **self._rates,
        }
        if self.searcher:
            metadata |= {key: getattr(self.searcher, key) for key in SEARCH_KEYS}
        self._pattern_port.publish(make_pdu(pattern.astype("u1").tobytes(), metadata))


def _read_coordinates(message: Any) -> Any:
    """Return the coordinates in a vector, a PDU's payload, a dictionary or a tuple."""
    if isinstance(vector := get_vector(message), list):
        return vector
    if vector is None and pmt.is_dict(message):
        fields = get_fields(message) or {}
        keys = POSITION_KEYS if fields.keys().isdisjoint(DIRECTION_KEYS) else DIRECTION_KEYS
        if not fields.keys() >= set(keys):
            raise ValueError("a location needs theta_deg and phi_deg, or x_m, y_m and z_m")
        return [get_number(fields, key) for key in keys]
    value = convert_value(
        pmt.cdr(message) if vector is not None and pmt.is_pair(message) else message
    )
    return pmt.to_python(value) if isinstance(value, pmt.pmt_base) else value


def _read_power(message: Any) -> PowerReport:
    if (fields := get_fields(message)) is None:
        return check_number("a reading", convert_value(message))
    return {key: get_number(fields, key) for key in POWER_KEYS if key in fields}


def _check_gains(name: str, value: Any) -> np.ndarray:
    if not isinstance(value, np.ndarray):
        raise ValueError(f"{name} must be a c32vector or a c64vector")
    return value.astype(complex)
