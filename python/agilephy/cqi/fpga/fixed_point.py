# SPDX-License-Identifier: GPL-3.0-or-later
"""Fixed-point models, derived from ONNX files: the bit-exact reference of the two cores.

`encode_features` runs on the host: float32 [rows, features] to int64 codes of the same shape.
`compute_scores` models a core: those codes to int64 [rows, classes], or to a forecast's correction,
int64 [rows, 1]. The dataclass field names are keys in the JSON file of `serialize_fixed_model`.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnx
import orjson
from numpy.typing import NDArray

from agilephy.cqi.model import CHUNK_ROWS, TREE_METHODS, CqiModel, Predictions
from agilephy.cqi.model_file import ModelMetadata
from agilephy.cqi.sources.dialect import MAX_CQI
from agilephy.cqi.trees import TreeEnsemble, read_trees
from agilephy.util.fixed_point import Fixed

JSON_FORMAT_VERSION = 1
LEAF = Fixed(24, 16)
ACTIVATION = Fixed(24, 16, rounding="floor")  # Inputs are in standard deviations.
WEIGHT = Fixed(18, 16)
KERNEL_WEIGHT = Fixed(32, 22)

Int64Array = NDArray[np.int64]


def encode_ordered(values: NDArray[np.float32]) -> Int64Array:
    """Map float32 ``values`` monotonically to the int32 range, which preserves every comparison."""
    bits = np.ascontiguousarray(values, np.float32).view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & 0x7FFF_FFFF), bits)


@dataclass(frozen=True)
class FixedTrees:
    """A tree ensemble with global node indices. A code <= the threshold selects the left child.

    Attributes:
        roots: int64 [trees], the index of each root.
        feature: int64 [nodes], the feature index; -1 for a leaf.
        threshold: int64 [nodes], encoded by `encode_ordered`.
        children: int64 [nodes, 2], the left and the right child.
        leaf_scores: int64 [nodes, classes], each leaf's contribution to the scores.
        base_scores: int64 [classes], the initial scores.
        score_step: The value of a score's least significant bit.
    """

    roots: Int64Array
    feature: Int64Array
    threshold: Int64Array
    children: Int64Array
    leaf_scores: Int64Array
    base_scores: Int64Array
    score_step: float = LEAF.step

    def encode_features(self, rows: NDArray[np.float32]) -> Int64Array:
        return encode_ordered(rows)

    def compute_scores(self, codes: Int64Array) -> Int64Array:
        nodes = np.tile(self.roots, (len(codes), 1))
        while (is_internal := self.feature[nodes] >= 0).any():
            is_right = (
                np.take_along_axis(codes, self.feature[nodes], axis=1) > self.threshold[nodes]
            )
            nodes = np.where(is_internal, self.children[nodes, is_right.astype(int)], nodes)
        return self.base_scores + self.leaf_scores[nodes].sum(axis=1)


@dataclass(frozen=True)
class FixedLayers:
    """Dense layers with ReLU between them. Sums are exact, then rounded down and saturated.

    Attributes:
        mean: float64 [features].
        deviation: float64 [features], the standard deviations.
        layers: WEIGHT codes, each int64 [1 + inputs, neurons]. Row 0 holds the biases.
        score_step: The value of a score's least significant bit.
    """

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    layers: list[Int64Array]
    score_step: float

    def encode_features(self, rows: NDArray[np.float32]) -> Int64Array:
        return ACTIVATION.encode((rows - self.mean) / self.deviation)

    def compute_scores(self, codes: Int64Array) -> Int64Array:
        values = ACTIVATION.quantize(ACTIVATION.decode(codes))
        for layer in map(WEIGHT.decode, self.layers):
            sums = ACTIVATION.quantize(layer[0] + values @ layer[1:])
            values = np.maximum(sums, 0)
        return ACTIVATION.encode(sums)


@dataclass(frozen=True)
class FixedRbfSvm(FixedLayers):
    """An RBF SVM: one layer of KERNEL_WEIGHT codes for the exponents, and one for the sums."""

    def compute_scores(self, codes: Int64Array) -> Int64Array:
        values = ACTIVATION.decode(codes)
        exponent_layer, output_layer = map(KERNEL_WEIGHT.decode, self.layers)
        exponents = (
            exponent_layer[0]
            + np.hstack([values, KERNEL_WEIGHT.quantize(values**2)]) @ exponent_layer[1:]
        )
        kernels = KERNEL_WEIGHT.quantize(np.exp(np.minimum(KERNEL_WEIGHT.quantize(exponents), 0)))
        return ACTIVATION.encode(output_layer[0] + kernels @ output_layer[1:])


FixedModel = FixedTrees | FixedLayers


def quantize_model(model: CqiModel) -> FixedModel:
    """Return the fixed-point version of ``model``."""
    if model.metadata.method in TREE_METHODS:
        return _quantize_trees(read_trees(model.content))
    graph = onnx.load_from_string(model.content).graph
    constants = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
    layer_count = sum(name.removeprefix("weights_").isdecimal() for name in constants)
    layers = [
        np.vstack([constants[f"biases_{i}"], constants[f"weights_{i}"]]) for i in range(layer_count)
    ]
    scaling = constants["mean"], constants["deviation"]
    if model.metadata.method == "svm-rbf":
        gain = min(_compute_full_scale_gain(layers[1], KERNEL_WEIGHT), 1)
        codes = [KERNEL_WEIGHT.encode(layers[0]), KERNEL_WEIGHT.encode(gain * layers[1])]
        return FixedRbfSvm(*scaling, codes, ACTIVATION.step / gain)
    # ReLU commutes with a positive gain, so each layer is scaled to the full range of WEIGHT.
    gain, codes = 1.0, []
    for layer in layers:
        layer[0] *= gain
        layer_gain = min(_compute_full_scale_gain(layer, WEIGHT), 1 / gain)
        codes.append(WEIGHT.encode(layer_gain * layer))
        gain *= layer_gain
    return FixedLayers(*scaling, codes, ACTIVATION.step / gain)


def _compute_full_scale_gain(values: NDArray[np.float64], number_format: Fixed) -> float:
    largest = np.abs(values).max()
    return number_format.max_code * number_format.step / largest if largest else math.inf


def _quantize_trees(trees: TreeEnsemble) -> FixedTrees:
    scores = trees.leaf_scores
    if len(trees.roots) == 1:  # A leaf's top score is 0, and the others must not round to it.
        scores = np.where(scores < 0, np.minimum(scores, -LEAF.step), scores)
    return FixedTrees(
        roots=trees.roots,
        feature=trees.feature,
        threshold=encode_ordered(trees.threshold),
        children=trees.children,
        leaf_scores=LEAF.encode(scores),
        base_scores=LEAF.encode(trees.base_scores),
    )


def compute_max_probability(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the largest softmax output, float64 [rows], of ``scores``, [rows, classes]."""
    return 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)


def decode_scores(
    metadata: ModelMetadata, rows: NDArray[np.float32], scores: NDArray[np.float64]
) -> Predictions:
    """Return the outputs that the ONNX graph derives from ``rows`` and their ``scores``."""
    forecasts = None
    if forecast := metadata.forecast:
        terms = np.hstack([rows, scores]) * forecast.compute_term_weights(rows.shape[1])
        forecasts = terms.sum(axis=1).clip(0, MAX_CQI)
        biases, weights = forecast.compute_class_layer(metadata.boundaries)
        scores = biases + np.outer(forecasts, weights)
    labels = np.take(metadata.classes, scores.argmax(axis=1))
    return Predictions(labels, compute_max_probability(scores), forecasts)


def predict_fixed(model: CqiModel, rows: NDArray[np.float32]) -> Predictions:
    """Return the fixed-point outputs for finite float32 [rows, features]."""
    fixed = quantize_model(model)
    chunks = np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS))
    scores = np.concatenate([fixed.compute_scores(fixed.encode_features(part)) for part in chunks])
    return decode_scores(model.metadata, rows, scores * fixed.score_step)


def serialize_fixed_model(model: CqiModel) -> bytes:
    """Return the fixed-point version of ``model`` as JSON."""
    metadata = model.metadata
    header = {
        "method": metadata.method,
        "features": metadata.features.names,
        "classes": metadata.classes,
    } | ({"forecast": metadata.forecast} if metadata.forecast else {})
    fields = {"version": JSON_FORMAT_VERSION, **header, **vars(quantize_model(model))}
    return orjson.dumps(fields, default=lambda array: array.tolist())
