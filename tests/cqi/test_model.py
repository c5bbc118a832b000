# SPDX-License-Identifier: GPL-3.0-or-later
import json

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from agilephy import cqi
from agilephy.cqi.fpga.fixed_point import predict_fixed
from agilephy.cqi.model import MIN_KERNEL_ROWS, list_shipped_models
from agilephy.cqi.training.methods import METHODS


@pytest.mark.parametrize("boundaries", [(7,), (4, 7, 11)])
@pytest.mark.parametrize("method", METHODS)
def test_onnx_and_fixed_point_match_scikit_learn(
    train_cqi_model, make_threshold_rows, method, boundaries
):
    model, pipeline, rows = train_cqi_model(method, boundaries)
    onnx.checker.check_model(model.content, full_check=True)
    assert (
        np.mean(predict_fixed(model, rows).labels == pipeline.predict(rows.astype(float))) >= 0.998
    )
    if method in ("tree", "boosted"):
        rows = np.vstack([rows, make_threshold_rows(pipeline, rows)])
    labels, probabilities = model.predict(rows)
    assert_array_equal(labels, pipeline.predict(rows.astype(float)))
    if hasattr(pipeline, "predict_proba"):
        assert_allclose(
            probabilities, pipeline.predict_proba(rows.astype(float)).max(axis=1), atol=1e-5
        )


@pytest.mark.parametrize("method", ["logistic", "svm", "svm-rbf", "mlp"])
def test_onnx_matches_scikit_learn_adjacent_to_decision_boundary(train_cqi_model, method):
    model, pipeline, rows = train_cqi_model(method)
    labels = pipeline.predict(rows.astype(float))
    low, high = rows[labels == 0][:100], rows[labels == 1][:100]
    for _ in range(30):
        middle = (low + high) / 2
        is_high = pipeline.predict(middle.astype(float))[:, None] == 1
        low, high = np.where(is_high, low, middle), np.where(is_high, middle, high)
    assert_array_equal(model.predict(np.vstack([low, high]))[0], [0] * 100 + [1] * 100)


@pytest.mark.parametrize("boundaries", [(7,), (4, 7, 11)])
@pytest.mark.parametrize("method", ["tree", "boosted"])
def test_large_batch_kernel_matches_onnxruntime_at_thresholds(
    train_cqi_model, make_threshold_rows, method, boundaries
):
    model, pipeline, rows = train_cqi_model(method, boundaries)
    rows = np.vstack([rows, make_threshold_rows(pipeline, rows)])[: MIN_KERNEL_ROWS - 1]
    rows[5, 0] = np.nan
    indices = np.arange(MIN_KERNEL_ROWS + 1) % len(rows)
    labels, probabilities = model.predict(rows[indices])
    expected_labels, expected_probabilities = model.predict(rows)
    assert_array_equal(labels, expected_labels[indices])
    assert_allclose(probabilities, expected_probabilities[indices], atol=1e-6)


def test_sixteen_class_model_matches_scikit_learn(train_cqi_model):
    model, pipeline, rows = train_cqi_model("tree", tuple(range(1, 16)))
    assert model.class_names == [str(level) for level in range(16)]
    assert_array_equal(model.predict(rows)[0], pipeline.predict(rows))


def test_saved_model_contains_feature_names(train_cqi_model, tmp_path):
    model = train_cqi_model("tree")[0]
    model.save(tmp_path / "a.onnx")
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "a.onnx").metadata_props}
    assert "rate(retx_total)" in json.loads(metadata["feature_names"])
    assert cqi.load_model(tmp_path / "a.onnx").metadata == model.metadata


def test_row_with_missing_feature_is_unclassified(train_cqi_model):
    model, _, rows = train_cqi_model("logistic")
    rows = rows[:3].copy()
    rows[1, 0] = np.nan
    assert list(model.predict(rows)[0] >= 0) == [True, False, True]
    with pytest.raises(ValueError, match="expected rows of phr"):
        model.predict(rows[:, 1:])


def test_foreign_corrupt_and_newer_files_are_rejected(train_cqi_model):
    content = train_cqi_model("tree")[0].content
    foreign = onnx.load_from_string(content)
    del foreign.metadata_props[:]
    for invalid_content in (b"", b"rsrp,cqi\n", foreign.SerializeToString(), content[:500]):
        with pytest.raises(ValueError, match="not a model made by"):
            cqi.CqiModel(invalid_content, "a.onnx")
    for offset in range(0, len(content), 97):
        with pytest.raises(ValueError, match=r"corrupt|not a model"):
            cqi.CqiModel(
                content[:offset] + bytes([content[offset] ^ 64]) + content[offset + 1 :], "a.onnx"
            )
    with pytest.raises(ValueError, match="format version 3"):
        cqi.CqiModel(content.replace(b"version 2", b"version 3"), "a.onnx")


@pytest.mark.parametrize("name", list_shipped_models())
def test_shipped_models_are_small_and_credited(name):
    model = cqi.load_model(name)
    assert len(model.content) < 100_000
    assert model.metadata.credit


def test_family_name_selects_method_supported_by_target():
    assert cqi.load_model("elasticmon").metadata.method == "boosted"
    assert cqi.load_model("elasticmon", "verilator").metadata.method == "tree"
    with pytest.raises(ValueError, match="cannot run boosted"):
        cqi.load_model("elasticmon-boosted", "verilator")
