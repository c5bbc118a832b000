# SPDX-License-Identifier: GPL-3.0-or-later
"""The stored format of a model: an ONNX file with metadata, a format version and a checksum."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from agilephy.cqi.features import CHANGE_INDEX, CQI_INDEX, Feature, FeatureSet

FORMAT_VERSION = 2  # Version 1 has no forecast and no span, whose defaults apply.
MAX_FILE_BYTES = 1 << 28  # Far above any trained model; bounds the read of a wrong file.

_METADATA_KEY = "card"
_CHECKSUM_PLACEHOLDER = "0" * 64
_FORMAT_HEADER = re.compile(rb"agilephy-cqi version (\d+) sha256 ([0-9a-f]{64})")
_LOG_FATAL_ONLY = 4  # onnxruntime's severity level.


@dataclass(frozen=True)
class ForecastParameters:
    """How a forecast combines its terms. The field names are keys in model files.

    Attributes:
        horizon: The number of the UE's reports from a report to the one that is predicted.
        change_gain: The weight of the feature ``predicted_change``.
        correction_gain: The weight of the regression's output.
        class_scale: The scale, in CQI steps, of the logistic error behind the class probabilities.
    """

    horizon: int
    change_gain: float
    correction_gain: float
    class_scale: float

    def compute_term_weights(self, feature_count: int) -> NDArray[np.float64]:
        """Return the weight of each feature, then of the correction: float64 [features + 1]."""
        weights = np.zeros(feature_count + 1)
        weights[[CQI_INDEX, CHANGE_INDEX, -1]] = 1, self.change_gain, self.correction_gain
        return weights

    def compute_class_layer(self, boundaries: Sequence[int]) -> NDArray[np.float64]:
        """Return the biases and the weights, float64 [2, classes], from a forecast to scores.

        A class outscores the one below it if the forecast is above their boundary minus 1/2.
        """
        biases = np.cumsum([0, *(0.5 - boundary for boundary in boundaries)])
        return np.array([biases, range(len(biases))]) / self.class_scale


@dataclass(frozen=True)
class ModelMetadata:
    """The description stored in a model file. The field names are keys in that file.

    Attributes:
        method: The name of the training method.
        features: The inputs.
        boundaries: The lowest CQI of each class except the first.
        classes: The classes in the training data, one for each score.
        parameters: The scikit-learn parameters.
        credit: The source of the training data.
        forecast: None for a model that classifies the report itself.
    """

    method: str
    features: FeatureSet
    boundaries: tuple[int, ...]
    classes: tuple[int, ...]
    parameters: dict[str, Any]
    credit: str
    forecast: ForecastParameters | None = None


def build_metadata(metadata: ModelMetadata) -> dict[str, str]:
    """Return the ONNX metadata properties, with a placeholder that `add_checksum` replaces."""
    features = {"features": metadata.features.features, "timed": metadata.features.timed}
    return {
        "format": f"agilephy-cqi version {FORMAT_VERSION} sha256 {_CHECKSUM_PLACEHOLDER}",
        "feature_names": orjson.dumps(metadata.features.names).decode(),
        _METADATA_KEY: orjson.dumps(vars(metadata) | features).decode(),
    }


def add_checksum(content: bytes) -> bytes:
    """Return ``content`` with its checksum field set to the SHA-256 of all other bytes."""
    header = _FORMAT_HEADER.search(content)
    assert header is not None
    prefix, suffix = content[: header.start(2)], content[header.end(2) :]
    return prefix + hashlib.sha256(prefix + suffix).hexdigest().encode() + suffix


def open_session(content: bytes, source: str) -> tuple[Any, ModelMetadata]:
    """Return the onnxruntime session and the metadata of a model file, or raise ValueError."""
    header = _FORMAT_HEADER.search(content)
    if header is None or len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{source} is not a model made by `agilephy cqi train`, or is truncated")
    if (version := int(header[1])) > FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, and this agilephy reads {FORMAT_VERSION}"
        )
    if add_checksum(content) != content:
        raise ValueError(f"{source} is corrupt: its checksum does not match")

    from agilephy.util.onnx_runtime import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _LOG_FATAL_ONLY
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        return session, _parse_metadata(session.get_modelmeta().custom_metadata_map[_METADATA_KEY])
    except Exception as error:  # onnxruntime's errors have no narrower common base class.
        raise ValueError(f"{source} cannot be loaded: {error}") from None


def _parse_metadata(text: str) -> ModelMetadata:
    fields = orjson.loads(text)
    features = tuple(Feature(**feature) for feature in fields.pop("features"))
    fields["features"] = FeatureSet(features, fields.pop("timed"))
    if forecast := fields.get("forecast"):
        fields["forecast"] = ForecastParameters(**forecast)
    return ModelMetadata(**fields | {key: tuple(fields[key]) for key in ("boundaries", "classes")})
