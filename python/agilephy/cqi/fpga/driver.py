# SPDX-License-Identifier: GPL-3.0-or-later
"""The driver of the cores cqi_tree and cqi_dense, and the compilation of models for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agilephy.cqi.fpga.fixed_point import (
    FixedModel,
    FixedTrees,
    Int64Array,
    compute_max_probability,
    decode_scores,
    quantize_model,
)
from agilephy.cqi.model import CqiModel, Predictions
from agilephy.cqi.model_file import ModelMetadata
from agilephy.offload import Core, Device
from agilephy.offload.cores import cqi_dense, cqi_tree
from agilephy.offload.driver import CoreDriver

MemoryContents = dict[str, Sequence[int]]


class CqiProgram(NamedTuple):
    """A compiled model: its core, the contents of one memory bank, and its input packet length."""

    core: Core
    memories: MemoryContents
    feature_count: int
    fixed_model: FixedModel


def encode_leaf_replies(tree: FixedTrees, scores: Int64Array) -> Int64Array:
    """Return cqi_tree's reply words, int64 [rows], for ``scores``, int64 [rows, classes]."""
    if scores.shape[1] == 1:  # A forecast's correction.
        return scores[:, 0]
    probability = compute_max_probability(scores * tree.score_step)
    probability = np.round(probability * 2**cqi_tree.PROBABILITY_BITS)
    return scores.argmax(axis=1) << cqi_tree.CLASS_SHIFT | probability.astype(np.int64)


def compile_tree(tree: FixedTrees) -> MemoryContents:
    """Return one bank of cqi_tree's memories. Address n has the children 2n and 2n + 1."""
    replies = encode_leaf_replies(tree, tree.leaf_scores)
    values, tests = [0] * cqi_tree.BANK_WORDS, [0] * cqi_tree.BANK_WORDS
    queue = [(1, 0)]
    for address, node in queue:
        if address >= cqi_tree.BANK_WORDS:
            raise ValueError(f"cqi_tree supports trees of depth up to {cqi_tree.MAX_DEPTH}")
        if tree.feature[node] < 0:
            values[address], tests[address] = replies[node], 1 << cqi_tree.LEAF_BIT
        else:
            values[address], tests[address] = tree.threshold[node], tree.feature[node]
            queue += enumerate(tree.children[node], 2 * address)
    return {"values": values, "tests": tests}


def compile_dense_layers(layers: Sequence[Int64Array]) -> list[int]:
    """Return cqi_dense's instructions for `FixedLayers.layers`. Zero weights are skipped."""
    if (hidden_count := sum(layer.shape[1] for layer in layers[:-1])) > cqi_dense.MAX_HIDDEN:
        raise ValueError(
            f"cqi_dense supports {cqi_dense.MAX_HIDDEN} hidden neurons, got {hidden_count}"
        )
    steps: list[int] = []
    ready_step: dict[int, int] = {}  # By address: the first step that may read a hidden value.
    inputs: Sequence[int] = range(len(layers[0]) - 1)
    for layer in layers:
        outputs = []
        for neuron in layer.T.tolist():
            for address, weight in zip(
                [cqi_dense.UNIT_OPERAND_ADDRESS, *inputs], neuron, strict=True
            ):
                if weight or address == cqi_dense.UNIT_OPERAND_ADDRESS:
                    steps += [0] * (ready_step.get(address, 0) - len(steps))  # No-ops.
                    steps.append(
                        address << cqi_dense.WEIGHT_BITS | weight % 2**cqi_dense.WEIGHT_BITS
                    )
            if layer is layers[-1]:
                steps[-1] |= cqi_dense.CLOSE_SCORE << cqi_dense.OPCODE_SHIFT
            else:
                steps[-1] |= cqi_dense.CLOSE_HIDDEN << cqi_dense.OPCODE_SHIFT
                outputs.append(cqi_dense.FIRST_HIDDEN + len(ready_step))
                ready_step[outputs[-1]] = len(steps) - 1 + cqi_dense.HIDDEN_VALUE_LATENCY
        inputs = outputs
    steps[-1] |= cqi_dense.CLOSE_LAST << cqi_dense.OPCODE_SHIFT
    if len(steps) > cqi_dense.BANK_WORDS:
        raise ValueError(f"cqi_dense supports {cqi_dense.BANK_WORDS} weights, got {len(steps)}")
    return steps


def compile_model(fixed_model: FixedModel, feature_count: int) -> CqiProgram:
    """Return the program of a model. Raises ValueError if it exceeds its core's capacity."""
    if feature_count > cqi_tree.MAX_FEATURES:
        raise ValueError(f"the cores support {cqi_tree.MAX_FEATURES} features, got {feature_count}")
    if isinstance(fixed_model, FixedTrees):
        return CqiProgram(cqi_tree.CORE, compile_tree(fixed_model), feature_count, fixed_model)
    memories: MemoryContents = {"steps": compile_dense_layers(fixed_model.layers)}
    return CqiProgram(cqi_dense.CORE, memories, feature_count, fixed_model)


def write_program(device: Device, program: CqiProgram) -> None:
    """Write the inactive bank and activate it. The core switches banks between two packets."""
    bank = 1 - device.read("bank")
    for name, words in program.memories.items():
        device.load(name, words, start=bank * device.core.get_memory(name).words // 2)
    device.write("features", program.feature_count)
    device.write("bank", bank)


class CqiDriver(CoreDriver):
    """Classifies feature rows in cqi_tree or cqi_dense."""

    def load(self, program: CqiProgram, metadata: ModelMetadata) -> None:
        """Activate ``program``, which was compiled from the model with ``metadata``."""
        write_program(self.device, program)
        self._fixed_model, self._metadata = program.fixed_model, metadata

    def predict(self, rows: NDArray[np.float32]) -> Predictions:
        """Return the outputs for finite float32 [rows, features]."""
        fixed_model, classes = self._fixed_model, self._metadata.classes
        codes = fixed_model.encode_features(rows)
        replies = self.device.exchange(codes).view(np.int32).astype(np.int64)
        if self._metadata.forecast:
            return decode_scores(self._metadata, rows, replies[:, :1] * fixed_model.score_step)
        if isinstance(fixed_model, FixedTrees):
            score_indices, probabilities = np.divmod(replies[:, 0], 1 << cqi_tree.CLASS_SHIFT)
            probabilities = probabilities / 2**cqi_tree.PROBABILITY_BITS
        else:
            score_indices = replies[:, -1]
            probabilities = compute_max_probability(replies[:, :-1] * fixed_model.score_step)
        return Predictions(np.take(classes, score_indices), probabilities)


def open_driver(model: CqiModel, previous: CqiDriver | None = None) -> CqiDriver:
    """Return a driver with ``model`` loaded.

    ``previous`` is reused if it has the same core and target, and is otherwise closed.
    """
    program = compile_model(quantize_model(model), len(model.metadata.features.names))
    if previous and (previous.device.core, previous.target) == (program.core, model.target):
        driver = previous
    else:
        driver = CqiDriver(program.core, model.target)
    driver.load(program, model.metadata)
    if previous and previous is not driver:
        previous.close()
    return driver
