# SPDX-License-Identifier: GPL-3.0-or-later
"""Loading a trained model, and inference on the host or in an FPGA core."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.cqi.model_file import MAX_FILE_BYTES, open_session
from agilephy.cqi.sources.dialect import MAX_CQI
from agilephy.util.atomic import atomic_write
from agilephy.util.target import Target, TargetLike

if TYPE_CHECKING:
    from agilephy.cqi._kernels_cqi import TreeModel
    from agilephy.cqi.fpga.driver import CqiDriver
    from agilephy.cqi.sources.logs import RanLog

CHUNK_ROWS = 2048  # Bounds the memory of an RBF SVM, and the latency of Ctrl-C.
# From this batch size on, and in a stream, trees run in the kernel. Its set-up takes about 0.1 s.
MIN_KERNEL_ROWS = 1 << 15
MODEL_DIRECTORY = Path(__file__).with_name("models")
MODEL_FAMILIES = ("elasticmon", "link")
CORE_METHODS = ("tree", "mlp", "logistic", "svm")
TREE_METHODS = ("tree", "boosted")
CQI_LEVEL_COUNT = MAX_CQI + 1
NO_CLASS = -1
OUTPUT_DECIMALS = 4  # About the resolution of cqi_tree's Q1.15 probability.


def resolve_method(name: str, target: Target) -> str:
    """Resolve ``default`` for ``target``. Raises ValueError if ``target`` cannot run the method."""
    return target.select_method(name.strip().lower(), on_host="boosted", on_core=CORE_METHODS)


def map_cqi_to_classes(cqi: ArrayLike, boundaries: Sequence[int]) -> NDArray[np.int64]:
    """Return the class indices, int64 with the shape of ``cqi``."""
    return np.searchsorted(boundaries, cqi, side="right")


def format_class_names(boundaries: Sequence[int]) -> list[str]:
    """Return low and high, or CQI ranges as ``4 to 6``: a spreadsheet parses ``4-6`` as a date."""
    if len(boundaries) == 1:
        return ["low", "high"]
    ranges = itertools.pairwise([0, *boundaries, CQI_LEVEL_COUNT])
    return [f"{low}" if end == low + 1 else f"{low} to {end - 1}" for low, end in ranges]


class Predictions(NamedTuple):
    """A model's outputs, each [rows]. ``forecasts`` is in CQI steps, and None for a classifier."""

    labels: NDArray[np.int64]
    probabilities: NDArray[Any]
    forecasts: NDArray[np.float64] | None = None


class CqiModel:
    """Classifies feature rows or whole logs. On a core it is not thread-safe.

    Attributes:
        content: The bytes of the ONNX file.
        source: The model's name in messages.
        metadata: The model's inputs and classes.
        target: Where inference runs.
    """

    def __init__(self, content: bytes, source: str, target: TargetLike = "host") -> None:
        self.content, self.source, self.target = content, source, Target.parse(target)
        self._session, self.metadata = open_session(content, source)
        resolve_method(self.metadata.method, self.target)
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._is_on_host = self.target.is_host
        self._has_kernel = self._is_on_host and self.metadata.method in TREE_METHODS
        self._driver: CqiDriver | None = None

    @cached_property
    def class_names(self) -> list[str]:
        """The name of each class."""
        return format_class_names(self.metadata.boundaries)

    def save(self, path: Path | str) -> None:
        """Write the ONNX file atomically."""
        with atomic_write(Path(path)) as temporary_path:
            temporary_path.write_bytes(self.content)

    def open_core(self, previous: CqiModel | None = None) -> None:
        """Load the core, or on the host any kernel, now instead of at the first prediction.

        A model on a core takes over the driver of ``previous``. If it exceeds the core's capacity,
        ValueError is raised and ``previous`` is unchanged.
        """
        if self._has_kernel:
            _ = self._tree_model
        elif not self._is_on_host and self._driver is None:
            from agilephy.cqi.fpga.driver import open_driver

            self._driver = open_driver(self, previous._driver if previous else None)
            if previous:
                previous._driver = None

    def close(self) -> None:
        """Release the core, if one is open. A later prediction opens it again."""
        if self._driver:
            self._driver.close()
            self._driver = None

    def predict_row(self, row: NDArray[np.float32]) -> tuple[int, float, float | None]:
        """Return the class, its probability and any forecast for finite float32 [1, features]."""
        if self._has_kernel:
            return self._tree_model.predict_row(row)
        if self._is_on_host:
            labels, probabilities, *forecasts = self._session.run(self._outputs, {"features": row})
        else:
            labels, probabilities, *forecasts = self._predict_finite_rows(row)
        forecast = forecasts[0].item() if self.metadata.forecast else None
        return labels.item(), max(probabilities.ravel().tolist()), forecast

    def predict(self, rows: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return the classes and their probabilities of `predict_outputs`."""
        return self.predict_outputs(rows)[:2]

    def predict_outputs(self, rows: ArrayLike) -> Predictions:
        """Return the outputs for ``rows``, [rows, features]: NO_CLASS and NaN unless finite."""
        rows, names = np.ascontiguousarray(rows, np.float32), self.metadata.features.names
        if rows.ndim != 2 or rows.shape[1] != len(names):
            raise ValueError(f"expected rows of {', '.join(names)}, got shape {rows.shape}")
        if self._has_kernel and len(rows) >= MIN_KERNEL_ROWS:
            return Predictions(*self._tree_model.predict_rows(rows))
        result = Predictions(
            np.full(len(rows), NO_CLASS),
            np.full(len(rows), np.nan, np.float32),
            np.full(len(rows), np.nan) if self.metadata.forecast else None,
        )
        for start in range(0, len(rows), CHUNK_ROWS):
            selection: Any = slice(start, start + CHUNK_ROWS)
            if not (is_finite := np.isfinite(rows[selection])).all():
                selection = start + np.flatnonzero(is_finite.all(axis=1))
            if len(chunk := rows[selection]):
                for output, values in zip(result, self._predict_finite_rows(chunk), strict=True):
                    if isinstance(output, np.ndarray):
                        output[selection] = values
        return result

    def classify(self, log: RanLog) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return the classes and their probabilities of `predict_log`."""
        return self.predict_log(log)[:2]

    def predict_log(self, log: RanLog) -> Predictions:
        """Return the outputs for a log's reports. Missing features are added to ``log.notes``."""
        rows = self.metadata.features.compute_rows(log)
        predictions = self.predict_outputs(rows)
        if unclassified_count := np.count_nonzero(predictions.labels == NO_CLASS):
            missing = ", ".join(self.metadata.features.find_missing_features(rows))
            if unclassified_count == len(log):
                raise ValueError(f"no report in {log.name} has all of {missing}")
            log.notes.append(f"{unclassified_count} reports are unclassified; missing: {missing}")
        return predictions

    @cached_property
    def _tree_model(self) -> TreeModel:
        from agilephy.cqi.trees import create_tree_model

        return create_tree_model(self.content, self.metadata)

    def _predict_finite_rows(self, rows: NDArray[np.float32]) -> Predictions:
        if not self._is_on_host:
            self.open_core()
        if self._driver:
            return self._driver.predict(rows)
        labels, probabilities, *forecasts = self._session.run(self._outputs, {"features": rows})
        max_probabilities = np.ascontiguousarray(probabilities.T).max(axis=0)
        return Predictions(labels, max_probabilities, *map(np.ravel, forecasts))


def list_shipped_models() -> list[str]:
    """Return the names that `load_model` accepts in place of a path."""
    return [*MODEL_FAMILIES, *sorted(path.stem for path in MODEL_DIRECTORY.glob("*.onnx"))]


def load_candidates(name: Path | str, target: TargetLike) -> list[CqiModel]:
    """Return the model ``name``, or for ``default`` the best model of each shipped family."""
    names = MODEL_FAMILIES if str(name).lower() == "default" else [name]
    return [load_model(each, target) for each in names]


def is_model_name(name: str) -> bool:
    """Return whether ``name`` is a shipped model or a path, as opposed to a training method."""
    return name.lower() in list_shipped_models() or bool(Path(name).suffix) or "/" in name


def load_model(name: Path | str, target: TargetLike = "host") -> CqiModel:
    """Load a file or a shipped model. A family name selects the best model for ``target``."""
    target = Target.parse(target)
    path, shipped_name = Path(name), str(name).strip().lower()
    if shipped_name in list_shipped_models() and not path.is_file():
        if shipped_name in MODEL_FAMILIES:
            shipped_name += f"-{resolve_method('default', target)}"
        name, path = shipped_name, MODEL_DIRECTORY / f"{shipped_name}.onnx"
    if not path.exists() or path.is_dir():
        shipped = ", ".join(list_shipped_models())
        raise ValueError(f"{str(name)!r} is neither a model file nor a shipped model ({shipped})")
    with path.open("rb") as file:
        return CqiModel(file.read(MAX_FILE_BYTES + 1), str(name), target)
