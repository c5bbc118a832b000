# SPDX-License-Identifier: GPL-3.0-or-later
"""A trained network as an ONNX graph, in FP32 or INT8.

The INT8 graph is in QDQ form: batch norms folded, int8 weights with a scale for each output,
int32 biases, uint8 activations with one scale per tensor, and every zero point 0.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from agilephy.ris.cnn.dataset import IMAGE_SIDES, SIDE
from agilephy.ris.cnn.model import FORMAT_KEY, FORMAT_VERSION

OPSET, IR_VERSION = 13, 8
# Without VNNI, x86 adds two products in 16 bits, which larger weights would saturate.
MAX_WEIGHT = np.float32(64)
# Lower bounds of the quantisation ranges, so that an inactive channel or layer has a nonzero scale.
MIN_WEIGHT_RANGE, MIN_ACTIVATION_RANGE = 1e-4, 1e-3


@dataclass
class _FoldedLayer:
    """A convolution or dense layer with its batch norm folded in, and its calibrated range."""

    weight: NDArray
    bias: NDArray
    attributes: dict[str, Any]
    max_activation: float = 0.0


@dataclass
class _QdqGraphBuilder:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)

    def add_constant(self, name: str, value: Any, dtype: type) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def add_node(self, op_type: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def add_quantization_parameters(self, name: str, scale: Any, dtype: type) -> tuple[str, str]:
        zero = self.add_constant(f"{name}_zero", np.zeros_like(scale), dtype)
        return self.add_constant(f"{name}_scale", scale, np.float32), zero

    def add_weights(self, name: str, value: NDArray, scale: NDArray | None, dtype: type) -> str:
        """Add a constant: as floats, or as integers times a scale for each output."""
        if scale is None:
            return self.add_constant(name, value, np.float32)
        integers = self.add_constant(f"{name}_q", np.round(value.T / scale).T, dtype)
        scaling = self.add_quantization_parameters(name, scale, dtype)
        return self.add_node("DequantizeLinear", name, integers, *scaling, axis=0)


def export_models(
    network: nn.Sequential, calibration: Iterable[torch.Tensor], metadata: dict[str, str]
) -> dict[str, onnx.ModelProto]:
    """Return the ``fp32`` and ``int8`` models. The calibration batches set the INT8 scales."""
    layers = _fold_layers(network.eval(), calibration)
    image_side = IMAGE_SIDES[metadata.get("architecture", "paper")]
    models = {name: _build_model(layers, image_side, name == "int8") for name in ("fp32", "int8")}
    for model in models.values():
        helper.set_model_props(model, {FORMAT_KEY: str(FORMAT_VERSION), **metadata})
    return models


@torch.no_grad()
def _fold_layers(network: nn.Sequential, calibration: Iterable[torch.Tensor]) -> list[_FoldedLayer]:
    layers: list[_FoldedLayer] = []
    layer_by_relu = {}
    for module in network:
        if isinstance(module, nn.Conv2d):
            shape = {"kernel_shape": module.kernel_size, "strides": module.stride}
            layers.append(
                _FoldedLayer(*_get_parameters(module), shape | {"pads": module.padding * 2})
            )
        elif isinstance(module, nn.Linear):
            layers.append(_FoldedLayer(*_get_parameters(module), {}))
        elif isinstance(module, nn.BatchNorm2d):
            gamma, beta, mean, variance, _ = (x.numpy() for x in module.state_dict().values())
            factor, layer = gamma / np.sqrt(variance + module.eps), layers[-1]
            layer.weight = (layer.weight.T * factor).T
            layer.bias = (layer.bias - mean) * factor + beta
        elif isinstance(module, nn.ReLU):
            layer_by_relu[module] = layers[-1]
    for values in calibration:
        for module in network:
            values = module(values)
            if module in layer_by_relu:
                layer = layer_by_relu[module]
                layer.max_activation = max(layer.max_activation, values.max().item())
    # The first dense layer is the published convolution over the whole of the last feature map.
    index = next(i for i, layer in enumerate(layers) if layer.weight.ndim == 2)
    first_dense, channels = layers[index], len(layers[index - 1].bias)
    side = round((first_dense.weight.shape[1] / channels) ** 0.5)
    first_dense.weight = first_dense.weight.reshape(-1, channels, side, side)
    first_dense.attributes = {"kernel_shape": (side, side), "strides": (1, 1), "pads": (0, 0, 0, 0)}
    return layers


def _get_parameters(module: nn.Module) -> tuple[NDArray, NDArray]:
    weight, bias = (np.ascontiguousarray(x.numpy()) for x in module.state_dict().values())
    return weight, bias


def _build_model(layers: list[_FoldedLayer], image_side: int, int8: bool) -> onnx.ModelProto:
    graph, scale = _QdqGraphBuilder(), np.float32(1 / 255)
    scaling = graph.add_quantization_parameters("image", scale, np.uint8)
    value = graph.add_node("Transpose", "planes", "image", perm=(0, 3, 1, 2))
    value = graph.add_node("DequantizeLinear", "pixels", value, *scaling)
    n_convolutions = sum(layer.weight.ndim == 4 for layer in layers)
    for index, layer in enumerate(layers):
        name = f"conv{index}" if index < n_convolutions else f"dense{index - n_convolutions}"
        weight_scales = (
            abs(layer.weight).reshape(len(layer.bias), -1).max(1).clip(MIN_WEIGHT_RANGE)
            / MAX_WEIGHT
        )
        weight = graph.add_weights(
            f"{name}_weight", layer.weight, weight_scales if int8 else None, np.int8
        )
        bias = graph.add_weights(
            f"{name}_bias", layer.bias, weight_scales * scale if int8 else None, np.int32
        )
        if index < n_convolutions:
            value = graph.add_node("Conv", name, value, weight, bias, **layer.attributes)
        else:
            value = graph.add_node("Gemm", name, value, weight, bias, transB=1)
        if layer is layers[-1]:
            break
        value = graph.add_node("Relu", f"{name}_relu", value)
        if int8:
            scale = np.float32(max(layer.max_activation, MIN_ACTIVATION_RANGE) / 255)
            scaling = graph.add_quantization_parameters(name, scale, np.uint8)
            value = graph.add_node("QuantizeLinear", f"{name}_q", value, *scaling)
        if index == n_convolutions - 1:
            value = graph.add_node("Flatten", "features", value)
        if int8:
            value = graph.add_node("DequantizeLinear", f"{name}_out", value, *scaling)
    graph.add_node("Sigmoid", "cells", value)
    make_value_info = helper.make_tensor_value_info
    inputs = [make_value_info("image", TensorProto.UINT8, ["n", image_side, image_side, 3])]
    outputs = [make_value_info("cells", TensorProto.FLOAT, ["n", SIDE * SIDE])]
    return helper.make_model(
        helper.make_graph(graph.nodes, "ris_cnn", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="agilephy",
    )
