# SPDX-License-Identifier: GPL-3.0-or-later
"""The ris_cnn core against its integer model, and that model against onnxruntime."""

import itertools
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from agilephy.offload import VerilatorDevice
from agilephy.offload.cores.ris_cnn import COMMAND, CORE, HEADER
from agilephy.ris.cnn import dataset
from agilephy.ris.cnn.evaluation import evaluate_method, sample_held_out_directions
from agilephy.ris.cnn.model import FORMAT_KEY, CnnModel
from agilephy.ris.engine import Engine
from agilephy.ris.engine.driver import run_schedule
from agilephy.ris.engine.layers import run_reference_model
from agilephy.ris.engine.schedule import Schedule

NEEDS_VERILATOR = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")

# The image shape, each convolution's (outputs, kernel, strides, pads), and the dense layer sizes.
NETWORKS = [
    (
        (24, 24, 3),
        [(8, (3, 3), (2, 2), (1, 1, 1, 1)), (16, (3, 3), (2, 2), (1, 1, 1, 1))],
        [24, 50],
    ),
    ((37, 21, 1), [(5, (5, 3), (1, 1), (2, 1, 2, 1)), (11, (3, 2), (3, 2), (0, 0, 0, 1))], [64]),
    (
        (19, 30, 2),
        [(12, (2, 4), (1, 3), (0, 2, 1, 0)), (9, (1, 1), (1, 1), (0, 0, 0, 0))],
        [7, 9, 33],
    ),
    ((9, 9, 8), [(20, (3, 3), (1, 1), (0, 0, 0, 0)), (8, (3, 3), (2, 2), (1, 1, 1, 1))], [40]),
]


def make_model(shape, convolutions, dense_outputs, seed=0):
    """Return a random network in QDQ form, whose activations often reach both 0 and 255."""
    rng, nodes, constants = np.random.default_rng(seed), [], []

    def add_constant(value, dtype):
        constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(constants)}"))
        return constants[-1].name

    def add_node(op_type, *inputs, name=None, **attributes):
        name = name or f"n{len(nodes)}"
        nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def add_quantized_constant(values, scales, dtype):
        scaling = add_constant(scales, np.float32), add_constant(0 * scales, dtype)
        return add_node("DequantizeLinear", add_constant(values, dtype), *scaling, axis=0)

    unit = add_constant(1, np.float32), add_constant(0, np.uint8)
    x = add_node("DequantizeLinear", add_node("Transpose", "image", perm=(0, 3, 1, 2)), *unit)
    size, channels = np.array(shape[:2]), shape[2]
    for index, layer in enumerate([*convolutions, *dense_outputs]):
        if index < len(convolutions):
            outputs, kernel, strides, pads = layer
            op_type, inputs, options = (
                "Conv",
                (channels, *kernel),
                {"strides": strides, "pads": pads},
            )
            size = (size + pads[:2] + pads[2:] - kernel) // strides + 1
        else:
            op_type, outputs, inputs, options = (
                "Gemm",
                layer,
                (channels * size.prod(),),
                {"transB": 1},
            )
            x, size = add_node("Flatten", x), np.ones(2, int)
        scales = rng.uniform(0.5, 2, outputs) / (50 * np.sqrt(np.prod(inputs)))
        weights = add_quantized_constant(
            rng.integers(-128, 128, (outputs, *inputs)), scales, np.int8
        )
        biases = add_quantized_constant(rng.normal(0, 30, outputs) / scales, scales, np.int32)
        x, channels = (
            add_node(op_type, x, weights, biases, name=f"layer{index}", **options),
            outputs,
        )
        if index < len(convolutions) + len(dense_outputs) - 1:
            x = add_node(
                "DequantizeLinear", add_node("QuantizeLinear", add_node("Relu", x), *unit), *unit
            )
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, ["n", *shape])
    cells = helper.make_tensor_value_info(
        add_node("Sigmoid", x), TensorProto.FLOAT, ["n", channels]
    )
    graph = helper.make_graph(nodes, "test", [image], [cells], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


@pytest.fixture
def save_model(tmp_path):
    def save(model):
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


def make_random_images(shape, count):
    return np.random.default_rng(count).integers(0, 256, (count, *shape), np.uint8)


def make_held_out_images(count, side=dataset.IMAGE_SIDE):
    directions = dataset.get_directions()[dataset.get_held_out_mask("random")]
    return np.array(
        [dataset.image(*d, side) for d in directions[:: len(directions) // count][:count]]
    )


@pytest.mark.parametrize("network", NETWORKS)
def test_reference_model_matches_onnxruntime_on_random_networks(save_model, network):
    model, images = make_model(*network), make_random_images(network[0], 100)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    expected = session.run(None, {"image": images})[0] > 0.5
    assert len(np.unique(expected, axis=0)) > 10
    assert np.mean(Engine(save_model(model)).run(images) == expected) >= 0.999


def test_reference_model_matches_onnxruntime_on_held_out_directions():
    images = make_held_out_images(100)
    assert np.mean(Engine().run(images) == CnnModel().run(images)) >= 0.999


@NEEDS_VERILATOR
def test_every_schedule_matches_model_with_stalls_and_resets(save_model):
    simulation, case_count = VerilatorDevice(CORE), 0
    for seed, network in enumerate(NETWORKS):
        layers, images = (
            Engine(save_model(make_model(*network))).layers,
            make_random_images(network[0], 11),
        )
        residencies = (False,) if network is NETWORKS[1] else (False, True)  # It has 135 kB.
        for n_front, is_resident in itertools.product((1, 2), residencies):
            schedule = Schedule(layers, n_front, is_resident)
            simulation.shake(seed, gaps=0.3 * (seed % 2), stalls=0.9 * (n_front - 1))
            assert np.array_equal(
                run_schedule(simulation, schedule, images), run_reference_model(layers, images)
            )
            simulation.send(next(schedule.make_packets(images[::-1])))
            simulation.run(300 + 411 * (case_count := case_count + 1))
            simulation.reset()


@NEEDS_VERILATOR
def test_multiple_batches_and_reload_while_running(save_model):
    simulation, expected, schedules = VerilatorDevice(CORE), [], []
    for network, count in ((NETWORKS[0], 70), (NETWORKS[3], 3)):
        engine, images = (
            Engine(save_model(make_model(*network))),
            make_random_images(network[0], count),
        )
        for schedule in (Schedule(engine.layers, 2), engine.schedule):
            for batch_index, packets in enumerate(schedule.make_packets(images)):
                simulation.send(packets)
                schedules.append(schedule)
                batch = images[batch_index * schedule.batch_size :][: schedule.batch_size]
                expected.append(engine.run(batch))
    for schedule, reply, cells in zip(
        schedules, simulation.receive(len(schedules)).split_packets(), expected, strict=True
    ):
        assert np.array_equal(schedule.unpack_cells(reply)[: len(cells)], cells)


@NEEDS_VERILATOR
def test_verilator_target_matches_host_on_shipped_network():
    image = make_held_out_images(1)
    assert np.array_equal(Engine(target="verilator").run(image), Engine().run(image))


@NEEDS_VERILATOR
def test_compact_network_stays_in_the_core_and_matches_onnxruntime():
    model, simulation, engine = CnnModel("compact"), VerilatorDevice(CORE), Engine("compact")
    images = make_held_out_images(10, model.image_side)
    assert np.mean(engine.run(images) == model.run(images)) >= 0.999
    for index, image in enumerate(images[:, None]):
        start_cycle = simulation.cycle
        cells = run_schedule(simulation, engine.schedule, image, has_code=index > 0)
        assert np.array_equal(cells, engine.run(image))
    assert simulation.cycle - start_cycle < 10_000  # 0.1 ms at 100 MHz.


def test_compact_network_gain_is_within_005_db_of_the_paper_network():
    _, angles = sample_held_out_directions(limit=300)
    paper, compact = (evaluate_method(angles, "cnn", name) for name in ("paper", "compact"))
    assert compact.loss_db.mean() < paper.loss_db.mean() + 0.05


@NEEDS_VERILATOR
def test_engine_loads_another_model_into_an_open_core(save_model):
    images = make_random_images(NETWORKS[3][0], 2)
    with Engine(save_model(make_model(*NETWORKS[0])), "verilator") as engine:
        engine.run(make_random_images(NETWORKS[0][0], 1))
        path = save_model(make_model(*NETWORKS[3]))
        engine.load(path)
        assert np.array_equal(engine.run(images), Engine(path).run(images))


@pytest.mark.slow
@NEEDS_VERILATOR
def test_full_batch_exceeds_the_published_frame_rate_at_the_x310_clock():
    engine, simulation = Engine(), VerilatorDevice(CORE)
    images = make_held_out_images(engine.schedule.batch_size)
    assert np.array_equal(run_schedule(simulation, engine.schedule, images), engine.run(images))
    assert 107.143e6 * len(images) / simulation.cycle >= 1100  # Published: 971.


@NEEDS_VERILATOR
def test_invalid_packets_set_error_flags_and_core_recovers(save_model):
    def make_header(command, **fields):
        return COMMAND[command] + sum(value << HEADER[name] for name, value in fields.items())

    simulation, engine = VerilatorDevice(CORE), Engine(save_model(make_model(*NETWORKS[3])))
    for packet, flag in [
        ([make_header("IMAGE", COUNT=3), 1, 2], "length"),
        ([make_header("CODE", COUNT=1), 1, 2, 3], "length"),
        ([make_header("CODE", COUNT=1)], "length"),
        ([make_header("CALL"), 1], "length"),
        ([make_header("CALL", ADDRESS=2048)], "command"),
        ([make_header("IMAGE", ADDRESS=7167, COUNT=2), 1, 2], "command"),
        ([77, 1, 2], "command"),
    ]:
        simulation.send([packet])
        simulation.run(30)
        assert simulation.errors() == (flag,)
    simulation.poke(0, 1)
    assert simulation.errors() == ("register",)
    images = make_random_images(NETWORKS[3][0], 2)
    assert np.array_equal(run_schedule(simulation, engine.schedule, images), engine.run(images))


def test_nearly_inactive_channel_keeps_its_output(save_model):
    model = make_model(*NETWORKS[3])
    values = {c.name: c for c in model.graph.initializer}
    weights, biases = model.graph.node[2:4]
    for name, value in ((weights.input[1], 1e-7), (biases.input[1], 1e-7), (biases.input[0], 1e9)):
        array = numpy_helper.to_array(values[name]).copy()
        array[0] = value
        values[name].CopyFrom(numpy_helper.from_array(array, name))
    output = Engine(save_model(model)).layers[0].apply(make_random_images(NETWORKS[3][0], 1)[0])
    assert (output[..., 0] == 100).all()


def find_node(model, name):
    return next(node for node in model.graph.node if node.name == name)


@pytest.mark.parametrize(
    ("modify_model", "expected_message"),
    [
        (
            lambda model: find_node(model, "layer1").attribute.append(
                helper.make_attribute("dilations", [2, 2])
            ),
            "layer1.*dilations",
        ),
        (lambda model: helper.set_model_props(model, {FORMAT_KEY: "99"}), "has format 99"),
        (lambda model: setattr(find_node(model, "n5"), "op_type", "Tanh"), r"n5 \(Tanh\)"),
        (
            lambda model: model.graph.initializer[1].CopyFrom(
                numpy_helper.from_array(np.array(9, np.uint8), "c1")
            ),
            "n1.*zero point",
        ),
        (
            lambda model: model.CopyFrom(
                make_model((800, 800, 1), [(8, (3, 3), (80, 80), (0,) * 4)], [1])
            ),
            "layer0: its input takes",
        ),
        (
            lambda model: model.CopyFrom(
                make_model((36, 36, 1), [(8, (1, 1), (1, 1), (0,) * 4)], [8])
            ),
            "layer1: one output",
        ),
    ],
)
def test_unsupported_model_error_names_the_layer(save_model, modify_model, expected_message):
    model = make_model(*NETWORKS[0])
    modify_model(model)
    with pytest.raises(ValueError, match=expected_message):
        Engine(save_model(model))


def test_invalid_file_and_image_shape_are_rejected(tmp_path):
    (tmp_path / "notes.txt").write_text("no model")
    with pytest.raises(ValueError, match="not an ONNX model"):
        Engine(tmp_path / "notes.txt")
    with pytest.raises(ValueError, match=r"\(360, 360, 3\)"):
        Engine().run(np.zeros((1, 3, 360, 360), np.uint8))
