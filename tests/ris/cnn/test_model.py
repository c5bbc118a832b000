# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import onnx
import pytest

from agilephy import ris
from agilephy.ris.cnn import dataset
from agilephy.ris.cnn.evaluation import evaluate_method, sample_held_out_directions
from agilephy.ris.cnn.model import FORMAT_KEY, SHIPPED_PATH, CnnModel


def test_direction_counts_and_splits():
    unique_angles, inverse = dataset.get_unique_directions()
    assert (len(dataset.get_directions()), len(unique_angles)) == (9180, 4501)
    assert dataset.get_held_out_mask("random").sum() == 1836
    blocks = dataset.get_held_out_mask("blocks")
    assert 0.18 < blocks.mean() < 0.22
    assert not set(inverse[blocks]) & set(inverse[~blocks])


def test_input_image_contains_beam_and_mirror_lobe():
    image = dataset.image(20, 30)
    assert np.array_equal(image, dataset.image(-20, 30))
    u, v = ris.Direction(20, 30).uv
    for sign in (1, -1):
        red, green, blue = image[round(179 - sign * 171 * v), round(179.5 + sign * 170.5 * u)]
        assert (red > 100, green, blue) == (True, 0, 0)


def test_accuracy_is_complement_invariant():
    expected, predicted = np.array([[0, 0, 1, 1]] * 2), np.array([[1, 1, 0, 0], [1, 1, 0, 1]])
    assert dataset.compute_accuracy(expected, predicted).tolist() == [1, 0.75]


def test_shipped_network_generalises_to_held_out_directions():
    assert SHIPPED_PATH.stat().st_size < 3e6
    off_grid_angles = np.random.default_rng(0).uniform([-25, -180], [25, 180], (300, 2))
    for angles in (sample_held_out_directions(limit=600)[1], off_grid_angles):
        result = evaluate_method(angles, "cnn")
        assert result.accuracy.mean() > 0.9856
        assert result.loss_db.mean() < 0.3


def test_input_outside_training_conditions_is_rejected():
    paper = ris.make_surface()
    with pytest.raises(ValueError, match="only the surface 'paper'"):
        ris.Steerer(ris.make_surface("15x15"), method="cnn")
    with pytest.raises(ValueError, match="normal incidence"):
        ris.Steerer(paper, ris.Direction(10, 0), "cnn")
    with pytest.raises(ValueError, match="theta up to 25"):
        ris.Steerer(paper, method="cnn").steer(26, 0)


def test_newer_format_and_other_files_are_rejected(tmp_path):
    model, path = onnx.load(SHIPPED_PATH), tmp_path / "model.onnx"
    for metadata, expected_message in (({FORMAT_KEY: "2"}, "format 2"), ({}, "not a network from")):
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, path)
        with pytest.raises(ValueError, match=expected_message):
            CnnModel(path)
    path.write_text("weights")
    with pytest.raises(ValueError, match="not an ONNX model"):
        CnnModel(path)
