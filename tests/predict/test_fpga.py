# SPDX-License-Identifier: GPL-3.0-or-later
"""The predictor core against the fixed-point model, bit for bit."""

import shutil

import numpy as np
import pytest

from agilephy.experiments.core_cycles import measure_cycles
from agilephy.offload import Stream, VerilatorDevice
from agilephy.offload.cores.predictor import CORE, FORMAT, make_core_description
from agilephy.predict import Playout, arm_trace, make_predictor
from agilephy.predict.fpga.compiler import compile_method
from agilephy.predict.fpga.driver import load_program
from agilephy.predict.methods import Guarded, Linear, Mlp, Rmlp
from agilephy.util.fixed_point import Fixed

pytestmark = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")

ARM = arm_trace(1).angles_rad


def compute_expected_codes(settings, horizon, codes):
    number_format = settings.number_format
    return number_format.encode(
        settings.make_host_kernel(codes.shape[1], horizon).process(number_format.decode(codes))
    )


def load_method(sim, settings, horizon, n_axes):
    load_program(sim, compile_method(settings, horizon), settings.number_format, n_axes)


def decode_signed(stream, n_axes):
    return stream.data.view(np.int32).reshape(-1, n_axes)


def make_random_method(rng, number_format):
    if rng.random() < 0.3:
        return Linear(number_format, window=int(rng.integers(20, 62))), int(rng.integers(1, 100))
    settings = (Mlp, Rmlp)[rng.integers(2)](
        number_format,
        inputs=int(rng.integers(2, 5)),
        hidden=int(rng.integers(1, 5)),
        learning_rate=rng.choice([0.008, 0.3]),
        penalty=rng.choice([0, 0.002]),
        output_relu=bool(rng.integers(2)),
        seed=int(rng.integers(99)),
    )
    return settings, int(rng.choice([1, 2, 17, 252]))


@pytest.mark.parametrize("name", ["guarded", "linear", "mlp", "rmlp"])
def test_verilator_target_matches_host_on_recording(haptic_recording, name):
    for x, horizon, scale in ((haptic_recording[:, 3:], 1, 4), (haptic_recording[:, :3], 10, 32)):
        core = make_predictor(name, x.shape[1], horizon, scale=scale, target="verilator")
        host = make_predictor(name, x.shape[1], horizon, scale=scale, number_format=FORMAT)
        assert np.array_equal(core.process(x), host.process(x))


@pytest.mark.parametrize("number_format", [FORMAT, Fixed(14, 10)], ids=str)
def test_random_methods_match_model_with_stalls_saturation_and_resets(number_format):
    rng, sim = (
        np.random.default_rng(7),
        VerilatorDevice(make_core_description(number_format.bits, number_format.fraction_bits)),
    )
    for trial in range(40):
        sim.shake(trial, gaps=rng.choice([0, 0.9]), stalls=rng.choice([0, 0.97]))
        (settings, horizon), n_axes = (
            make_random_method(rng, number_format),
            int(rng.integers(1, 7)),
        )
        size = rng.choice([1 << number_format.fraction_bits, number_format.max_code])
        codes = rng.integers(-size, size, (400, n_axes), endpoint=True)
        load_method(sim, settings, horizon, n_axes)
        sim.send([part.ravel() for part in np.split(codes, [1, 2, 130])])
        assert np.array_equal(
            decode_signed(sim.receive(4), n_axes), compute_expected_codes(settings, horizon, codes)
        )
        if trial % 3 == 0:
            sim.send(codes)
            sim.run(int(rng.integers(500)))
            sim.reset()
    assert sim.errors() == ()


@pytest.mark.parametrize("number_format", [FORMAT, Fixed(25, 14), Fixed(14, 6)], ids=str)
def test_guard_matches_model_with_stalls_saturation_and_resets(number_format):
    rng = np.random.default_rng(9)
    sim = VerilatorDevice(make_core_description(number_format.bits, number_format.fraction_bits))
    for trial, horizon in enumerate([1, 1, 2, 2, 5, 5, 17, 17, 255, 300]):
        sim.shake(trial, gaps=rng.choice([0, 0.9]), stalls=rng.choice([0, 0.9]))
        settings, n_axes = Guarded(number_format, window=6), int(rng.integers(1, 7))
        phases = np.arange(1200)[:, None] * rng.uniform(0.01, 0.5, n_axes) / horizon
        noise = rng.standard_normal(phases.shape) * 10 ** rng.uniform(-4, 0, n_axes) / horizon
        amplitude = rng.choice([20, 1000, 1.2 * number_format.max_code])
        codes = np.round(amplitude * (np.sin(phases) + noise)).astype(int)
        codes[900:910] *= -1
        codes = codes.clip(number_format.min_code, number_format.max_code)
        load_method(sim, settings, horizon, n_axes)
        sim.send([part.ravel() for part in np.split(codes, [1, 130])])
        expected = compute_expected_codes(settings, horizon, codes)
        assert np.array_equal(decode_signed(sim.receive(3), n_axes), expected)
        if trial % 3 == 0:
            sim.send(codes)
            sim.run(int(rng.integers(500)))
            sim.reset()
    assert sim.errors() == ()


def test_reload_takes_effect_at_sample_boundary():
    rng, sim = np.random.default_rng(8), VerilatorDevice(CORE)
    codes, first, second = FORMAT.encode(ARM[:100]), Rmlp(FORMAT, seed=1), Linear(FORMAT)
    for _ in range(20):
        load_method(sim, first, 2, 3)
        sim.send(codes)
        sim.run(int(rng.integers(300, 3000)))
        load_method(sim, second, 5, 3)
        actual = decode_signed(sim.receive(len(codes)), 3)
        switch_index = np.argmax((actual != compute_expected_codes(first, 2, codes)).any(axis=1))
        assert switch_index > 0
        assert np.array_equal(
            actual[switch_index:], compute_expected_codes(second, 5, codes[switch_index:])
        )


def test_faults_are_flagged_without_deadlock():
    sim, settings, codes = VerilatorDevice(CORE), Mlp(FORMAT, seed=2), FORMAT.encode(ARM[:20])
    sim.send(codes[:1])
    assert (len(sim.receive(1).data), sim.errors()) == (3, ("unloaded",))
    load_method(sim, settings, 1, 3)
    sim.send(Stream.from_packets([np.append(codes[:10], 5), [1, 2]]))
    before = decode_signed(sim.receive(2), 3)[:10]
    assert sim.errors() == ("length",)
    n_axes, steps = (CORE.get_register(name, "w").address for name in ("n_axes", "steps"))
    for paused, address, value in [
        (0, n_axes, 2),
        (0, CORE.get_memory("variables").address + 5, 1),
        (1, n_axes, 0),
        (1, n_axes, 7),
        (1, steps, 129),
        (1, 77, 0),
    ]:
        sim.write("pause", paused)
        sim.poke(address, value)
        assert sim.errors() == ("register",)
    sim.write("pause", 0)
    codes[15, 1] = FORMAT.max_code + 1
    sim.send(codes[10:])
    assert np.array_equal(
        np.vstack([before, decode_signed(sim.receive(10), 3)]),
        compute_expected_codes(settings, 1, codes),
    )
    assert sim.errors() == ("range",)


def test_six_axis_sample_takes_at_most_100_cycles():
    assert max(measure_cycles(VerilatorDevice(CORE)).values()) <= 100


def test_default_is_guarded_and_interpolates_gaps_like_host():
    x = ARM.copy()
    x[:2] = x[100:103] = x[400:700] = np.nan
    core = make_predictor("default", 3, 4, target="verilator")
    y = np.vstack([core.process(part) for part in np.split(x, [1, 101, 102, 103, 103, 500])])
    assert core.method == "guarded"
    assert np.array_equal(y, make_predictor("guarded", 3, 4).process(x))


@pytest.mark.parametrize(("method", "sample_count"), [("linear", 20), ("default", 300)])
def test_playout_extrapolates_on_core(method, sample_count):
    playout = Playout(1, method=method, target="verilator")
    for index in range(sample_count):
        playout.push(index / 1e3, index / 10)
    now_index = sample_count + 11
    assert playout.pull(now_index / 1e3) == pytest.approx(now_index / 10, abs=2e-3)


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (("rls", 3), {}, "cannot run rls"),
        (("linear", 7), {}, "n_axes"),
        (("linear", 3), {"window": 100}, "64 weights"),
        (("mlp", 3, 300), {}, "255 samples"),
        (("mlp", 3), {"number_format": "float32"}, "fixed point"),
    ],
)
def test_unsupported_configuration_is_rejected(arguments, settings, cause):
    with pytest.raises(ValueError, match=cause):
        make_predictor(*arguments, target="verilator", **settings)


def test_switch_rejects_other_number_format():
    predictor = make_predictor("linear", 3, target="verilator")
    with pytest.raises(ValueError, match="cannot change"):
        predictor.switch("mlp", 1, number_format="14.10")
    expected = make_predictor("linear", 3, number_format=FORMAT).process(ARM)
    assert np.array_equal(predictor.process(ARM), expected)
    predictor.close()
