# SPDX-License-Identifier: GPL-3.0-or-later
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from agilephy import cqi
from agilephy.cqi.fpga import driver
from agilephy.cqi.fpga.fixed_point import FixedLayers, FixedTrees, quantize_model
from agilephy.cqi.model import MODEL_DIRECTORY
from agilephy.cqi.training.trainer import compute_balanced_accuracy
from agilephy.experiments.core_cycles import measure_cycles
from agilephy.offload import Stream, VerilatorDevice
from agilephy.offload.cores import cqi_dense, cqi_tree


def make_random_codes(rng, shape, bits):
    """Return signed codes of all magnitudes, with many ties and full-scale values."""
    codes = rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)
    codes >>= rng.integers(0, bits, shape) * rng.integers(0, 2, shape)
    return np.where(rng.random(shape) < 0.05, (codes >> 63) ^ (2 ** (bits - 1) - 1), codes)


def make_random_tree(rng, feature_count):
    nodes = np.arange(511)
    is_internal = (nodes < 255) & (rng.random(511) < 0.9)
    scores = make_random_codes(rng, (511, rng.integers(2, 17)), 20)
    return FixedTrees(
        roots=np.array([0]),
        feature=np.where(is_internal, rng.integers(0, feature_count, 511), -1),
        threshold=make_random_codes(rng, 511, 32),
        children=np.column_stack([2 * nodes + 1, 2 * nodes + 2]) * is_internal[:, None],
        leaf_scores=scores,
        base_scores=0 * scores[0],
    )


def make_random_layers(rng, feature_count):
    sizes = [feature_count, *rng.integers(1, 10, rng.integers(0, 4)), rng.integers(2, 13)]
    layers = [make_random_codes(rng, (n + 1, m), 18) for n, m in itertools.pairwise(sizes)]
    return FixedLayers(np.zeros(feature_count), np.ones(feature_count), layers, 2**-16)


def compute_expected_replies(fixed, codes):
    scores = fixed.compute_scores(codes)
    if isinstance(fixed, FixedTrees):
        return driver.encode_leaf_replies(fixed, scores)[:, None].tolist()
    return (np.column_stack([scores, scores.argmax(axis=1)]) % 2**32).tolist()


def load_fixed_model(simulation, fixed, feature_count):
    driver.write_program(simulation, driver.compile_model(fixed, feature_count))


@pytest.fixture(
    params=[(cqi_tree.CORE, make_random_tree), (cqi_dense.CORE, make_random_layers)],
    ids=["tree", "dense"],
)
def testbench(request):
    core, make_model = request.param
    with VerilatorDevice(core) as simulation:
        simulation.shake(1)
        yield simulation, make_model, np.random.default_rng(1)


def test_random_models_match_reference_under_stalls_saturation_and_resets(testbench):
    simulation, make_model, rng = testbench
    for feature_count in (1, 64, *rng.integers(2, 64, 38)):
        fixed, codes = (
            make_model(rng, feature_count),
            make_random_codes(rng, (100, feature_count), 32),
        )
        load_fixed_model(simulation, fixed, feature_count)
        if rng.random() < 0.5:
            simulation.send(codes)
            simulation.run(int(rng.integers(300)))
            simulation.reset()
            simulation.receive()
            load_fixed_model(simulation, fixed, feature_count)
        assert simulation.exchange(codes).tolist() == compute_expected_replies(fixed, codes)


def test_reload_switches_model_between_packets(testbench):
    simulation, make_model, rng = testbench
    old = make_model(rng, 9)
    load_fixed_model(simulation, old, 9)
    for _ in range(8):
        new, codes = make_model(rng, 9), make_random_codes(rng, (800, 9), 32)
        simulation.send(codes)
        simulation.run(200)
        load_fixed_model(simulation, new, 9)
        received = [packet.tolist() for packet in simulation.receive(len(codes)).split_packets()]
        old_replies, after = (
            compute_expected_replies(old, codes),
            compute_expected_replies(new, codes),
        )
        change = next(index for index in range(len(codes)) if received[index] != old_replies[index])
        assert received[change:] == after[change:]
        old = new


def test_wrong_packet_length_sets_error_and_drops_only_that_packet(testbench):
    simulation, make_model, rng = testbench
    fixed, codes = make_model(rng, 5), make_random_codes(rng, (2, 5), 32)
    load_fixed_model(simulation, fixed, 5)
    for length in (1, 4, 6, 10, 69, 133, 300):
        simulation.send(Stream.from_packets([codes[0], [7] * length, codes[1]]))
        assert simulation.receive().stack_packets().tolist() == compute_expected_replies(
            fixed, codes
        )
        assert simulation.errors() == ("length",)


def test_invalid_register_value_sets_error_and_is_ignored(testbench):
    simulation, make_model, rng = testbench
    fixed, codes = make_model(rng, 5), make_random_codes(rng, (9, 5), 32)
    load_fixed_model(simulation, fixed, 5)
    for name, value in [
        *(("features", n) for n in (0, 65, 128, 2**31 + 5)),
        ("bank", 2),
        ("bank", 256),
    ]:
        simulation.poke(simulation.core.get_register(name, "w").address, value)
        assert simulation.errors() == ("register",)
    assert (simulation.read("features"), simulation.read("bank")) == (5, 1)
    assert simulation.exchange(codes).tolist() == compute_expected_replies(fixed, codes)


def test_random_memory_contents_do_not_deadlock_core(testbench):
    simulation, _, rng = testbench
    for mask in (0, 2**32 - 1, 2**27 - 65):
        for memory in simulation.core.memories:
            simulation.load(memory.name, rng.integers(0, 2**32, memory.words) & mask)
        simulation.send([[1], [2], [3]])
        assert len(simulation.receive(3).split_packets()) == 3


def test_tree_latency_is_at_most_12_cycles():
    assert measure_cycles(VerilatorDevice(cqi_tree.CORE))["after the last feature, depth 5"] <= 12


@pytest.mark.parametrize("boundaries", [(7,), tuple(range(1, 16))])
def test_tree_core_matches_scikit_learn_at_thresholds(
    train_cqi_model, make_threshold_rows, boundaries
):
    model, pipeline, rows = train_cqi_model("tree", boundaries, max_depth=8)
    rows = np.vstack([rows, make_threshold_rows(pipeline, rows)])
    labels, probabilities = cqi.CqiModel(model.content, "tree", "verilator").predict(rows)
    assert_array_equal(labels, pipeline.predict(rows))
    assert_allclose(probabilities, pipeline.predict_proba(rows).max(axis=1), atol=1e-4)


@pytest.mark.parametrize("method", ["tree", "logistic", "svm", "mlp"])
def test_core_matches_reference_on_all_elasticmon_rows(elasticmon_logs, method):
    model = cqi.train(elasticmon_logs, cqi.Recipe(method, "paper", search=False))
    rows = np.vstack([model.metadata.features.compute_rows(log) for log in elasticmon_logs])
    fixed = quantize_model(model)
    with VerilatorDevice(driver.compile_model(fixed, 15).core) as simulation:
        load_fixed_model(simulation, fixed, 15)
        assert simulation.exchange(
            fixed.encode_features(rows)
        ).tolist() == compute_expected_replies(fixed, fixed.encode_features(rows))
    expected = np.concatenate([log.cqi >= 7 for log in elasticmon_logs])
    core_labels = cqi.CqiModel(model.content, method, "verilator").predict(rows)[0]
    host_accuracy = compute_balanced_accuracy(expected, model.predict(rows)[0])
    assert compute_balanced_accuracy(expected, core_labels) == pytest.approx(
        host_accuracy, abs=0.002
    )


def test_oversized_model_is_rejected_and_previous_model_stays_active(train_cqi_model):
    classifier = cqi.Classifier("elasticmon", "verilator")
    for method, parameters, expected_message in [
        ("tree", {"max_depth": 12, "min_samples_leaf": 1}, "depth up to 8"),
        ("mlp", {"hidden_layer_sizes": (65,), "max_iter": 1}, "64 hidden neurons"),
        ("mlp", {"hidden_layer_sizes": (32, 32), "max_iter": 1}, "1024 weights"),
    ]:
        with pytest.raises(ValueError, match=expected_message):
            classifier.swap_model(
                cqi.CqiModel(
                    train_cqi_model(method, (4, 7), **parameters)[0].content, "a", "verilator"
                )
            )
    assert classifier.push({"rsrp": -80, "rsrq": -3, "phr": 35}).name == "high"
    classifier.close()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["link-tree", "link-mlp"])
def test_fake_usrp_matches_verilator(name, monkeypatch):
    from support.fake_rfnoc import TARGET, install_fake_usrp

    install_fake_usrp(monkeypatch, "e310", [cqi_tree.CORE, cqi_dense.CORE])
    log = cqi.read_log(MODEL_DIRECTORY / "link-log.csv")
    expected = cqi.load_model(name, "verilator").classify(log)
    assert_array_equal(cqi.load_model(name, TARGET).classify(log), expected)


def test_swap_reuses_driver_of_same_core_and_closes_any_other(monkeypatch):
    closed_cores = []
    close_driver = driver.CqiDriver.close

    def record_close(self):
        closed_cores.append(self.device.core.name)
        close_driver(self)

    monkeypatch.setattr(driver.CqiDriver, "close", record_close)
    classifier = cqi.Classifier("link-tree", "verilator")
    classifier.swap_model("elasticmon-tree")
    assert closed_cores == []
    classifier.swap_model("elasticmon-mlp")
    assert closed_cores == ["cqi_tree"]
    classifier.swap_model(cqi.load_model("elasticmon"))  # On the host.
    assert closed_cores == ["cqi_tree", "cqi_dense"]
    classifier.swap_model(cqi.load_model("elasticmon", "verilator"))
    classifier.close()
    classifier.close()
    assert closed_cores == ["cqi_tree", "cqi_dense", "cqi_tree"]
