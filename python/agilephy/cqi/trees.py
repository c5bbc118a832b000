# SPDX-License-Identifier: GPL-3.0-or-later
"""The trees of a model file as arrays, for the kernel and the fixed-point model."""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from agilephy.cqi import _kernels_cqi as kernels
from agilephy.cqi.model_file import ModelMetadata


class TreeEnsemble(NamedTuple):
    """Trees with global node indices. A feature <= the threshold selects the left child.

    Attributes:
        roots: int64 [trees], the index of each root.
        feature: int64 [nodes], the feature index; -1 for a leaf.
        threshold: float32 [nodes], rounded down, which preserves comparisons with a float32.
        children: int64 [nodes, 2], the left and the right child.
        leaf_scores: float64 [nodes, scores], each leaf's contribution to the scores.
        base_scores: float64 [scores], the initial scores.
    """

    roots: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float32]
    children: NDArray[np.int64]
    leaf_scores: NDArray[np.float64]
    base_scores: NDArray[np.float64]


def read_trees(content: bytes) -> TreeEnsemble:
    """Return the trees of the ONNX file ``content``, whose method is a tree or boosted trees."""
    nodes = onnx.load_from_string(content).graph.node
    node = next(node for node in nodes if node.op_type == "TreeEnsembleRegressor")
    fields = {attribute.name: _read_attribute(attribute) for attribute in node.attribute}
    roots = np.flatnonzero(fields["nodes_nodeids"] == 0)
    children = np.column_stack([fields["nodes_truenodeids"], fields["nodes_falsenodeids"]])
    thresholds = fields["nodes_values_as_tensor"]
    nearest = thresholds.astype(np.float32)
    scores = np.zeros((len(thresholds), int(fields["n_targets"])))
    leaves = roots[fields["target_treeids"]] + fields["target_nodeids"]
    scores[leaves, fields["target_ids"]] = fields["target_weights_as_tensor"]
    return TreeEnsemble(
        roots,
        np.where(fields["nodes_modes"] == b"LEAF", -1, fields["nodes_featureids"]),
        np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest),
        children + roots[fields["nodes_treeids"], None],
        scores,
        fields["base_values_as_tensor"],
    )


def create_tree_model(content: bytes, metadata: ModelMetadata) -> kernels.TreeModel:
    """Return the kernel of the ONNX file ``content``, as for `read_trees`."""
    trees = read_trees(content)
    own_indices = np.arange(len(trees.feature))[:, None]
    children = np.where(trees.feature[:, None] < 0, own_indices, trees.children)
    nodes = zip(trees.threshold, trees.feature.clip(0), *children.T, strict=True)
    feature_count = len(metadata.features.names)
    forecast_weights = class_layer = np.empty(0)
    if forecast := metadata.forecast:
        forecast_weights = forecast.compute_term_weights(feature_count)
        class_layer = forecast.compute_class_layer(metadata.boundaries).ravel()
    return kernels.TreeModel(
        list(nodes),
        trees.roots,
        trees.leaf_scores.ravel(),
        trees.base_scores,
        metadata.classes,
        feature_count,
        forecast_weights,
        class_layer,
    )


def _read_attribute(attribute: Any) -> NDArray[Any]:
    value = onnx.helper.get_attribute_value(attribute)
    is_tensor = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_tensor else np.array(value)
