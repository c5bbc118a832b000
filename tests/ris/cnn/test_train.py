# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from agilephy.ris.cnn import dataset, train  # noqa: E402
from agilephy.ris.cnn.evaluation import evaluate_method, sample_held_out_directions  # noqa: E402
from agilephy.ris.cnn.export import export_models  # noqa: E402
from agilephy.ris.cnn.model import CnnModel  # noqa: E402
from agilephy.ris.cnn.network import compute_complement_invariant_loss, make_network  # noqa: E402
from agilephy.ris.engine import Engine  # noqa: E402


def test_parameter_count_matches_paper():
    tensors = make_network().state_dict().values()
    assert sum(x.numel() for x in tensors if x.is_floating_point()) == 2_516_849


def test_loss_is_minimum_of_two_cross_entropies():
    logits, labels = (
        torch.tensor([[2.0, -1, 0.5], [3, 1, -2]]),
        torch.tensor([[1.0, 0, 0], [0, 0, 1]]),
    )
    probabilities = torch.sigmoid(logits)
    cross_entropies = [
        -(y * probabilities.log() + (1 - y) * (1 - probabilities).log()).mean(1)
        for y in (labels, 1 - labels)
    ]
    assert compute_complement_invariant_loss(logits, labels) == pytest.approx(
        (cross_entropies[0][0] + cross_entropies[1][1]) / 2
    )


def test_exported_models_match_torch_network(tmp_path):
    torch.manual_seed(0)
    network = make_network()
    images = np.stack([dataset.image(3 * k, 20 * k) for k in range(8)])
    inputs = torch.tensor(images).permute(0, 3, 1, 2) / 255
    for _ in range(10):
        network(inputs)  # Updates the running statistics of the batch norms.
    models = export_models(network, [inputs], {"split": "random"})
    for precision, min_agreement in (("fp32", 0.999), ("int8", 0.97)):
        (path := tmp_path / "model.onnx").write_bytes(models[precision].SerializeToString())
        assert np.mean(CnnModel(path).run(images) == (network(inputs) > 0).numpy()) > min_agreement


def test_resumed_run_matches_uninterrupted_run(tmp_path):
    def interrupt_training(epoch, loss):
        raise KeyboardInterrupt

    recipe, epochs = train.TrainingRecipe("blocks", epochs=2, batches=1), []
    uninterrupted = train.train_network(tmp_path / "whole", recipe)
    with pytest.raises(KeyboardInterrupt):
        train.train_network(tmp_path, recipe, on_epoch=interrupt_training)
    resumed = train.train_network(
        tmp_path, recipe, on_epoch=lambda epoch, loss: epochs.append(epoch)
    )
    assert epochs == [2]
    assert resumed["fp32"].read_bytes() == uninterrupted["fp32"].read_bytes()
    with pytest.raises(ValueError, match="another run"):
        train.train_network(tmp_path, train.TrainingRecipe("random"))


def test_compact_network_trains_and_is_resident(tmp_path):
    paths = train.train_network(tmp_path, train.TrainingRecipe(epochs=2, architecture="compact"))
    assert Engine(paths["int8"]).schedule.is_resident
    _, angles = sample_held_out_directions(paths["int8"], limit=200)
    assert evaluate_method(angles, "cnn", paths["int8"]).loss_db.mean() < 0.5


@pytest.mark.slow
def test_short_run_generalises_to_held_out_blocks(cli, tmp_path):
    cli("ris", "train", "net", "--split", "blocks", "--epochs", 3)
    paths = [tmp_path / "net" / f"ris-cnn-{precision}.onnx" for precision in ("fp32", "int8")]
    _, angles = sample_held_out_directions(paths[0])
    fp32, int8 = (evaluate_method(angles, "cnn", path).loss_db.mean() for path in paths)
    assert fp32 < 0.4
    assert abs(int8 - fp32) < 0.1
