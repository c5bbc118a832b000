# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads an INT8 ONNX model, in QDQ form, as layers of integers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from agilephy.offload.cores.ris_cnn import CLAMP_BITS, MULTIPLIER_BITS, SUM_BITS
from agilephy.ris.cnn.model import FORMAT_KEY, check_format_version
from agilephy.ris.engine.layers import Layer

MAX_ACCUMULATOR_TERM = (1 << SUM_BITS - 2) - 1  # Of a bias, and of a sum without it.
MAX_MULTIPLIER = (1 << MULTIPLIER_BITS) - 1
# The engine supports only these values of these attributes.
REQUIRED_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "Transpose": {"perm": [0, 3, 1, 2]},
    "Flatten": {"axis": 1},
    "Conv": {"group": 1, "dilations": [1, 1], "auto_pad": b"NOTSET"},
    "Gemm": {"alpha": 1.0, "beta": 1.0, "transA": 0},
}


def read_layers(path: Path | str) -> list[Layer]:
    """Return a model's layers, or raise ValueError naming the one that the engine cannot run.

    The input is uint8 [n, rows, columns, channels]. The graph is a chain of Conv and Gemm with
    uint8 activations, int8 weights and zero points of 0. It ends in Gemm and Sigmoid.
    """
    try:
        model = onnx.load_from_string(Path(path).read_bytes())
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ValueError(f"{path} is not an ONNX model: {error}") from None
    for entry in model.metadata_props:
        if entry.key == FORMAT_KEY:
            check_format_version(path, entry.value)
    return _QdqGraphReader(model.graph).read()


@contextmanager
def annotate_layer_errors(name: str) -> Iterator[None]:
    """Prefix the message of a ValueError with the layer's ``name``."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"the engine cannot run the layer {name}: {error}") from None


def _get_attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class _QdqGraphReader:
    """Traverses the chain of nodes from the image input."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._constants = {c.name: numpy_helper.to_array(c) for c in graph.initializer}
        self._producers = {node.output[0]: node for node in graph.node}
        self._chain = [n for n in graph.node if n.input and n.input[0] not in self._constants]
        inputs = [value for value in graph.input if value.name not in self._constants]
        tensor_types = [value.type.tensor_type for value in inputs]
        shapes = [
            [dimension.dim_value for dimension in tensor_type.shape.dim[1:]]
            for tensor_type in tensor_types
        ]
        if (
            [len(shape) for shape in shapes] != [3]
            or tensor_types[0].elem_type != onnx.TensorProto.UINT8
            or not all(shapes[0])
        ):
            raise ValueError("the engine needs one uint8 input, [n, rows, columns, channels]")
        self._value, self._shape = inputs[0].name, tuple(shapes[0])
        self._outputs = [value.name for value in graph.output]
        self._layers: list[Layer] = []
        self._input_scale = 0.0
        # A layer that awaits its QuantizeLinear node, and the scales of its accumulators.
        self._pending_layer: tuple[Layer, NDArray] | None = None

    def read(self) -> list[Layer]:
        for index, node in enumerate(self._chain):
            with annotate_layer_errors(f"{node.name or node.output[0]} ({node.op_type})"):
                if node.input[0] != self._value:
                    raise ValueError("the graph branches")
                if (node.op_type == "Transpose") != (index == 0):
                    raise ValueError("the image, and only it, must be transposed to NCHW")
                self._process_node(node, is_last=index == len(self._chain) - 1)
                self._value = node.output[0]
        if (
            not self._chain
            or self._chain[-1].op_type != "Sigmoid"
            or self._outputs != [self._value]
        ):
            raise ValueError(f"the engine needs one output, from a Sigmoid; {self._value} is not")
        return self._layers

    def _process_node(self, node: NodeProto, is_last: bool) -> None:
        op_type, attributes = node.op_type, _get_attributes(node)
        for name, value in REQUIRED_ATTRIBUTES.get(op_type, {}).items():
            if attributes.get(name, value) != value:
                raise ValueError(f"{name} is {attributes[name]}, not {value}")
        if op_type in ("Conv", "Gemm"):
            if self._pending_layer or not self._input_scale:
                raise ValueError("its input is not quantised; use the INT8 model")
            self._pending_layer = self._read_layer(node, attributes)
        elif op_type == "DequantizeLinear":
            self._input_scale = self._get_activation_scale(node)
        elif op_type == "QuantizeLinear" and self._pending_layer:
            layer, accumulator_scales = self._pending_layer
            self._finalize_layer(layer, accumulator_scales / self._get_activation_scale(node))
        elif op_type == "Sigmoid" and is_last and self._pending_layer and self._shape[:2] == (1, 1):
            self._finalize_layer(self._pending_layer[0], None)
        elif op_type not in ("Transpose", "Flatten", "Relu"):  # Quantising to uint8 is a ReLU.
            raise ValueError("only Conv, Relu, Flatten, Gemm and a final Sigmoid are supported")

    def _get_scale(self, node: NodeProto, dtype: type) -> NDArray[np.float64]:
        scale, *zero_points = (self._constants.get(name) for name in node.input[1:] if name)
        if scale is None or not (np.isfinite(scale) & (scale > 0)).all():
            raise ValueError("its scale is not a positive constant")
        if any(
            zero_point is None or zero_point.dtype != dtype or zero_point.any()
            for zero_point in zero_points
        ):
            raise ValueError(f"a zero point is not a 0 of {np.dtype(dtype)}")
        return scale.astype(np.float64).ravel()

    def _get_activation_scale(self, node: NodeProto) -> float:
        scale = self._get_scale(node, np.uint8)
        if len(scale) != 1:
            raise ValueError("activations need one scale per tensor")
        return float(scale[0])

    def _get_quantized_constant(self, name: str, dtype: type, axis: int) -> tuple[NDArray, NDArray]:
        """Return a constant's integers, with the outputs' axis first, and their scales."""
        node = self._producers.get(name)
        values = (
            self._constants.get(node.input[0])
            if node and node.op_type == "DequantizeLinear"
            else None
        )
        if node is None or values is None or values.dtype != dtype:
            raise ValueError(f"{name} is not a constant of {np.dtype(dtype)}; use the INT8 model")
        scale = self._get_scale(node, dtype)
        if len(scale) > 1 and _get_attributes(node).get("axis", 1) % values.ndim != axis:
            raise ValueError(f"{name} needs one scale, or one for each output")
        return np.moveaxis(values, axis, 0), np.broadcast_to(scale, values.shape[axis])

    def _read_layer(self, node: NodeProto, attributes: dict[str, Any]) -> tuple[Layer, NDArray]:
        dense = node.op_type == "Gemm"
        rows, columns, channels = self._shape
        axis = int(dense and not attributes.get("transB"))
        weights, scales = self._get_quantized_constant(node.input[1], np.int8, axis)
        scales = scales * self._input_scale
        if dense:
            weights = weights.reshape(len(weights), channels, rows, columns)
        if weights.ndim != 4 or weights.shape[1] != channels:
            raise ValueError(f"weights of shape {weights.shape} do not fit {channels} channels")
        biases = np.zeros(len(weights))
        if any(node.input[2:]):
            codes, bias_scales = self._get_quantized_constant(node.input[2], np.int32, 0)
            is_same_scale = np.isclose(bias_scales, scales, rtol=1e-6, atol=0)
            biases += np.round(codes * np.where(is_same_scale, 1, bias_scales / scales))
        top, left, bottom, right = attributes.get("pads", [0] * 4)
        row_stride, column_stride = attributes.get("strides", [1, 1])
        layer = Layer(
            node.name or node.output[0],
            weights.transpose(0, 2, 3, 1),
            biases.astype(np.int64),
            np.full(len(weights), MAX_MULTIPLIER),  # Preserves the sign of the last layer's sums.
            (rows, columns),
            (row_stride, column_stride),
            (top, left),
            (bottom, right),
        )
        if min(*layer.strides, min(top, left, bottom, right) + 1) < 1 or min(layer.output_size) < 1:
            raise ValueError("its strides and padding leave no output")
        if layer.accumulator_bound.max() > MAX_ACCUMULATOR_TERM:
            raise ValueError(f"its sums can overflow {SUM_BITS} bits")
        self._shape = (*layer.output_size, len(weights))
        return layer, scales

    def _finalize_layer(self, layer: Layer, scales: NDArray | None) -> None:
        """Append ``layer`` with requantisation ``scales``, or None for the thresholded output."""
        if scales is not None:
            if scales.max() >= 1:
                raise ValueError("its output is quantised more finely than its sums")
            # A nearly inactive channel has such a small scale that its sums could reach the clamp
            # before its output reaches 255. Divide its weights by a power of two to prevent that.
            divisors = np.minimum(
                (layer.accumulator_bound + layer.biases + 1) / 256, 1 / scales
            ) / 2 ** (CLAMP_BITS - 8)
            divisors = 2 ** np.ceil(np.log2(np.maximum(divisors, 1)))
            multipliers = np.round(scales * divisors * 2.0**MULTIPLIER_BITS)
            layer = replace(
                layer,
                weights=np.round(layer.weights.T / divisors).T.astype(np.int8),
                biases=np.round(layer.biases / divisors).astype(np.int64),
                multipliers=np.minimum(multipliers, MAX_MULTIPLIER).astype(np.int64),
            )
        self._layers.append(
            replace(layer, biases=layer.biases.clip(-MAX_ACCUMULATOR_TERM, MAX_ACCUMULATOR_TERM))
        )
        self._pending_layer, self._input_scale = None, 0.0
