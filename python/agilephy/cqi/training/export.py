# SPDX-License-Identifier: GPL-3.0-or-later
"""Export of a pipeline to ONNX: input ``features``, outputs ``label`` and ``probabilities``.

A forecast also has the output ``forecast_cqi``, float64 [rows, 1].

Every graph computes one score per class, in double precision as scikit-learn does. skl2onnx rounds
weights and sums to single precision, which changes the class of rows on a boundary.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from agilephy.cqi.model import TREE_METHODS
from agilephy.cqi.model_file import ModelMetadata, add_checksum, build_metadata
from agilephy.cqi.sources.dialect import MAX_CQI

IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 3}
MIN_PROBABILITY = 1e-9  # Keeps the log-probabilities of a pure leaf finite.


class _Tree(NamedTuple):
    """Arrays by node. ``left`` is negative at a leaf, and ``scores`` is [nodes, scores]."""

    feature: NDArray[Any]
    threshold: NDArray[np.float64]
    left: NDArray[Any]
    right: NDArray[Any]
    scores: NDArray[np.float64]


class _OnnxGraphBuilder:
    """Collects nodes and constants. Each method returns the name of the tensor that it adds."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add_constant(self, name: str, values: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name

    def add_node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_dense_layer(self, values: str, name: int | str, layer: NDArray[np.float64]) -> str:
        """Add ``layer``, [1 + inputs, outputs], whose first row holds the biases."""
        weights = self.add_constant(f"weights_{name}", layer[1:])
        return self.add_node("Gemm", values, weights, self.add_constant(f"biases_{name}", layer[0]))


def export_onnx(
    pipeline: Pipeline,
    metadata: ModelMetadata,
    mean: NDArray[np.float64],
    deviation: NDArray[np.float64],
) -> bytes:
    """Return a model file's bytes. ``mean`` and ``deviation`` are float64 [features]."""
    graph, estimator = _OnnxGraphBuilder(), pipeline[-1]
    features = graph.add_node("Cast", "features", to=TensorProto.DOUBLE)
    if metadata.method in TREE_METHODS:
        scores = _add_trees(graph, features, estimator)
    else:
        # The graph standardizes its input, which suits fixed point. The pipeline's own scaler
        # becomes a gain and an offset in the first layer.
        deviation = np.where(deviation > 0, deviation, 1)
        values = graph.add_node("Sub", features, graph.add_constant("mean", mean))
        values = graph.add_node("Div", values, graph.add_constant("deviation", deviation))
        scaler = pipeline[0]
        gain = deviation * (
            scaler.scale_ if isinstance(scaler, MinMaxScaler) else 1 / scaler.scale_
        )
        offset = scaler.transform(mean[None])[0]
        add_estimator = _add_rbf_svm if metadata.method == "svm-rbf" else _add_dense_layers
        scores = add_estimator(graph, values, estimator, gain, offset)
    signature: list[tuple[str, int, list[Any]]] = [
        ("features", TensorProto.FLOAT, ["rows", len(metadata.features.names)]),
        ("label", TensorProto.INT64, ["rows"]),
        ("probabilities", TensorProto.FLOAT, ["rows", len(metadata.classes)]),
    ]
    if metadata.forecast:
        scores = _add_forecast(graph, features, scores, metadata)
        signature.append(("forecast_cqi", TensorProto.DOUBLE, ["rows", 1]))
    classes = graph.add_constant("classes", np.array(metadata.classes, np.int64))
    score_index = graph.add_node("ArgMax", scores, axis=1, keepdims=0)
    graph.add_node("Gather", classes, score_index, output="label")
    probabilities = graph.add_node("Softmax", scores)
    graph.add_node("Cast", probabilities, to=TensorProto.FLOAT, output="probabilities")

    input_info, *output_infos = (helper.make_tensor_value_info(*each) for each in signature)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "cqi", [input_info], output_infos, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="agilephy",
    )
    helper.set_model_props(model, build_metadata(metadata))
    return add_checksum(model.SerializeToString())


def _add_forecast(
    graph: _OnnxGraphBuilder, features: str, correction: str, metadata: ModelMetadata
) -> str:
    """Add the output ``forecast_cqi``, and return the class scores that follow from it."""
    forecast = metadata.forecast
    assert forecast is not None
    if metadata.method in TREE_METHODS:
        correction = graph.add_node("Cast", correction, to=TensorProto.DOUBLE)
    layer = np.vstack([0, *forecast.compute_term_weights(len(metadata.features.names))])
    terms = graph.add_node("Concat", features, correction, axis=1)
    cqi = graph.add_dense_layer(terms, "forecast", layer)
    cqi = graph.add_node("Max", cqi, graph.add_constant("min_cqi", 0.0))
    graph.add_node("Min", cqi, graph.add_constant("max_cqi", float(MAX_CQI)), output="forecast_cqi")
    class_layer = forecast.compute_class_layer(metadata.boundaries)
    return graph.add_dense_layer("forecast_cqi", "classes", class_layer)


def _expand_binary_scores(estimator: Any, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Expand a binary score, [..., 1], to [..., 2]. Class 0 gets the score 0, and wins a tie."""
    is_binary = scores.shape[-1] == 1 and not is_regressor(estimator)
    return np.insert(scores, 0, 0, axis=-1) if is_binary else scores


def _add_dense_layers(
    graph: _OnnxGraphBuilder,
    values: str,
    estimator: Any,
    gain: NDArray[np.float64],
    offset: NDArray[np.float64],
) -> str:
    if hasattr(estimator, "coefs_"):
        if estimator.activation != "relu":
            raise ValueError(f"the MLP's activation must be relu, got {estimator.activation!r}")
        weights, biases = list(estimator.coefs_), list(estimator.intercepts_)
    else:
        weights = [np.atleast_2d(estimator.coef_).T]
        biases = [np.broadcast_to(estimator.intercept_, weights[0].shape[1])]
    weights[0], biases[0] = gain[:, None] * weights[0], biases[0] + offset @ weights[0]
    *hidden_layers, last_layer = map(np.vstack, zip(biases, weights, strict=True))
    for index, layer in enumerate(hidden_layers):
        values = graph.add_node("Relu", graph.add_dense_layer(values, index, layer))
    last_layer = _expand_binary_scores(estimator, last_layer)
    return graph.add_dense_layer(values, len(hidden_layers), last_layer)


def _add_rbf_svm(
    graph: _OnnxGraphBuilder,
    values: str,
    estimator: Any,
    gain: NDArray[np.float64],
    offset: NDArray[np.float64],
) -> str:
    """Add an RBF SVM. Its exponent -gamma |x - v|^2 is a dense layer over x and x^2."""
    machines = getattr(estimator, "estimators_", [estimator])
    if machines[0].kernel != "rbf":
        raise ValueError(f"svm-rbf's kernel must be rbf, got {machines[0].kernel!r}")
    vectors = np.vstack([machine.support_vectors_ for machine in machines]) - offset
    machine_index = np.repeat(range(len(machines)), [len(machine.support_) for machine in machines])
    gamma = np.array([machine._gamma for machine in machines])[machine_index]
    weights = gamma * np.vstack(
        [(2 * gain * vectors).T, np.outer(-(gain**2), np.ones(len(machine_index)))]
    )
    values_and_squares = graph.add_node(
        "Concat", values, graph.add_node("Mul", values, values), axis=1
    )
    exponent_layer = np.vstack([-gamma * (vectors**2).sum(axis=1), weights])
    kernels = graph.add_node("Exp", graph.add_dense_layer(values_and_squares, 0, exponent_layer))
    dual_coefficients = np.zeros((len(machine_index), len(machines)))
    dual_coefficients[range(len(machine_index)), machine_index] = np.concatenate(
        [machine.dual_coef_[0] for machine in machines]
    )
    biases = np.concatenate([machine.intercept_ for machine in machines])
    layer = _expand_binary_scores(estimator, np.vstack([biases, dual_coefficients]))
    return graph.add_dense_layer(kernels, 1, layer)


def _list_trees(estimator: Any) -> tuple[list[_Tree], NDArray[np.float64]]:
    """Return the trees, and the scores to which their leaves are added."""
    if hasattr(estimator, "tree_"):
        tree, scores = estimator.tree_, estimator.tree_.value[:, 0]
        if not is_regressor(estimator):
            probabilities = np.maximum(scores, MIN_PROBABILITY)
            # With the top score at zero, single precision still separates it from a close second.
            scores = np.log(probabilities / probabilities.max(axis=1, keepdims=True))
        children = tree.children_left, tree.children_right
        return [_Tree(tree.feature, tree.threshold, *children, scores)], np.zeros(scores.shape[1])
    trees = []
    for predictors in estimator._predictors:
        for unit_vector, predictor in zip(np.eye(len(predictors)), predictors, strict=True):
            nodes = predictor.nodes
            scores = _expand_binary_scores(estimator, np.outer(nodes["value"], unit_vector))
            children = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)), nodes["right"]
            trees.append(_Tree(nodes["feature_idx"], nodes["num_threshold"], *children, scores))
    return trees, _expand_binary_scores(estimator, estimator._baseline_prediction.ravel())


def _add_trees(graph: _OnnxGraphBuilder, values: str, estimator: Any) -> str:
    trees, base_scores = _list_trees(estimator)
    nodes = _Tree(*map(np.concatenate, zip(*trees, strict=True)))
    tree_ids = np.repeat(range(len(trees)), [len(tree.left) for tree in trees])
    node_ids = np.concatenate([range(len(tree.left)) for tree in trees])
    is_branch = nodes.left >= 0
    is_stored = nodes.scores != 0
    is_stored[:, 0] |= ~is_stored.any(axis=1)  # Every leaf needs at least one score.
    leaves, score_ids = np.nonzero(is_stored & ~is_branch[:, None])
    integers = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": node_ids,
        "nodes_featureids": nodes.feature * is_branch,
        "nodes_truenodeids": nodes.left * is_branch,
        "nodes_falsenodeids": nodes.right * is_branch,
        "target_treeids": tree_ids[leaves],
        "target_nodeids": node_ids[leaves],
        "target_ids": score_ids,
    }
    doubles = {
        "nodes_values_as_tensor": np.where(is_branch, nodes.threshold, 0),
        "target_weights_as_tensor": nodes.scores[leaves, score_ids],
        "base_values_as_tensor": base_scores,
    }
    attributes: dict[str, Any] = {name: array.tolist() for name, array in integers.items()}
    attributes |= {name: numpy_helper.from_array(array) for name, array in doubles.items()}
    attributes["nodes_modes"] = np.where(is_branch, "BRANCH_LEQ", "LEAF").tolist()
    attributes["n_targets"] = len(base_scores)
    return graph.add_node("TreeEnsembleRegressor", values, domain="ai.onnx.ml", **attributes)
