# SPDX-License-Identifier: GPL-3.0-or-later
"""The CQI Classifier Sink block."""

from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from gnuradio.agilephy.blocks._live_reader import LiveReader
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import convert_value, describe_value, get_fields, get_vector

from agilephy.cqi.classifier import Classifier, CqiDecision
from agilephy.cqi.sources.dialect import MAX_CQI

MAX_VECTORS_PER_CALL = 1024  # Bounds the time for which messages wait behind the stream.


def _convert_fields(message: Any) -> dict[str, Any] | None:
    """Return `get_fields` of ``message``, with every value in a Python type."""
    fields = get_fields(message)
    if fields and pmt.pmt_base in map(type, fields.values()):
        for name, value in fields.items():
            if type(value) is pmt.pmt_base:
                fields[name] = pmt.to_python(value)
    return fields


class cqi_sink(Guarded, gr.basic_block):
    """Classifies messages on ``reports`` or stream vectors, and publishes on ``classes``.

    ``changes`` carries only the classes that differ from the UE's previous class, and
    ``rewards`` rates the channel of a report that has a ``frequency_hz``. A model name on
    ``model`` replaces the model. With an ``address``, the block also reads that `LiveSource`
    itself, which is faster than receiving the same reports as messages.
    """

    def __init__(
        self,
        model: Path | str = "elasticmon",
        target: str = "host",
        vector_length: int = 0,
        interval_s: float = 0.05,
        address: str = "",
        save_path: Path | str = "",
    ) -> None:
        vectors = [(np.float32, vector_length)] if vector_length else None
        super().__init__(name="agilephy_cqi_sink", in_sig=vectors, out_sig=None)
        self.classifier = Classifier(model, target)
        if vector_length:
            self.classifier.check_vector_length(vector_length)
        if not interval_s > 0:
            raise ValueError(f"interval_s must be above 0, got {interval_s}")
        self._interval_s = interval_s
        self._frequency_hz: Any = None
        if save_path and not address:
            raise ValueError("save_path requires the address of a live source")
        self.reader = LiveReader(self.alias(), address, save_path) if address else None
        self._log_model()
        self.register_handler("reports", self._handle_report)
        self.register_handler("model", self._handle_model_name)
        self._classes_port, self._changes_port, self._rewards_port = map(
            self.register_output, ("classes", "changes", "rewards")
        )

    def set_model(self, model: Path | str) -> None:
        """Replace the model. If ``model`` cannot be loaded, the current model stays active."""
        self.classifier.swap_model(model)
        self._log_model()

    def start(self) -> bool:
        if self.reader:
            self.reader.start(
                self, self._classify_report, lambda result: self._publish_decision(*result)
            )
        return True

    def stop(self) -> bool:
        if self.reader:
            self.reader.stop()
        return True

    def close(self) -> None:
        """Release any FPGA core and live source. Call it after the flowgraph has stopped."""
        self.classifier.close()
        if self.reader:
            self.reader.close()

    def general_work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        vectors = input_items[0][:MAX_VECTORS_PER_CALL]
        for vector_index, vector in enumerate(
            vectors.reshape(len(vectors), -1).tolist(), self.nitems_read(0)
        ):
            try:
                self._publish_decision(
                    self.classifier.push_vector(vector, time_s=vector_index * self._interval_s)
                )
            except ValueError as error:
                self.report_error(error)
        self.consume(0, len(vectors))
        return 0

    def _log_model(self) -> None:
        model = self.classifier.model
        gr.logger(self.alias()).info(f"{model.source} ({model.metadata.method}) on {model.target}")

    def _handle_model_name(self, message: Any) -> None:
        name = convert_value(pmt.cdr(message) if pmt.is_pair(message) else message)
        if not isinstance(name, str):
            raise ValueError(f"expected a model name, got {describe_value(message)}")
        self.set_model(name)

    def _handle_report(self, message: Any) -> None:
        report, values = _convert_fields(message), get_vector(message)
        if values is None and not report:
            if report is None and not pmt.is_null(message):
                raise ValueError(
                    f"expected a dictionary or a vector, got {describe_value(message)}"
                )
            if report is not None:  # A PDU whose payload is not a vector.
                report = _convert_fields(pmt.car(message))
        report = report or {}
        if isinstance(values, list) and int not in map(type, values):
            self.classifier.check_vector_length(len(values))
            columns = self.classifier.model.metadata.features.columns
            measurements = dict(zip(columns, values, strict=True))
            report = measurements | report | measurements
        self._publish_decision(*self._classify_report(report))

    def _classify_report(self, report: dict[str, Any]) -> tuple[CqiDecision | None, Any]:
        return self.classifier.push(report), report.get("frequency_hz")

    def _publish_decision(self, decision: CqiDecision | None, frequency_hz: Any = None) -> None:
        # A report that follows a retune was measured partly on the previous channel.
        follows_retune, self._frequency_hz = frequency_hz != self._frequency_hz, frequency_hz
        if not decision:
            return
        ue, label, name, probability, changed, forecast_cqi = decision
        fields = {"probability": probability, "label": label, "class": name, "ue": ue}
        if forecast_cqi is not None:
            fields["forecast_cqi"] = forecast_cqi
        self._classes_port.publish(fields)
        if changed:
            self._changes_port.publish(fields)
        if frequency_hz is not None and not follows_retune:
            max_label = len(self.classifier.model.metadata.boundaries)
            reward = label / max_label if forecast_cqi is None else forecast_cqi / MAX_CQI
            self._rewards_port.publish({"reward": reward, "frequency_hz": frequency_hz})
