# SPDX-License-Identifier: GPL-3.0-or-later
import shutil

import numpy as np
import pytest

from agilephy.predict import arm_trace, make_predictor, pack_sample
from agilephy.predict.stream import SampleClock
from support.waiting import wait_until

gr = pytest.importorskip("gnuradio.gr")
from gnuradio import agilephy, blocks  # noqa: E402
from gnuradio.agilephy.clock import AirClock, get_time_s  # noqa: E402
from gnuradio.agilephy.pdus import get_pdu_bytes, make_pdu  # noqa: E402

NEEDS_VERILATOR = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")
TARGETS = ["host", pytest.param("verilator", marks=NEEDS_VERILATOR)]
ANGLES_RAD = arm_trace(2).angles_rad.astype(np.float32)


def run_chain(n_axes, *chain):
    graph, sink = gr.top_block(), blocks.vector_sink_f(n_axes)
    graph.connect(*chain, sink)
    graph.run()
    return np.reshape(sink.data(), (-1, n_axes)).astype(np.float32)


def make_source(x):
    return blocks.vector_source_f(x.ravel().tolist(), False, x.shape[1])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("n_axes", [1, 3])
def test_predictor_block_reduces_error_and_switches_method(target, n_axes):
    x = ANGLES_RAD[:, :n_axes]
    y = run_chain(n_axes, make_source(x), agilephy.predictor(n_axes, 10, target=target))
    assert np.mean((y[:-10] - x[10:]) ** 2) < np.mean((x[:-10] - x[10:]) ** 2) / 10

    block = agilephy.predictor(n_axes, 10, target=target)
    block.switch("rmlp", 2, {"number_format": "24.14"})
    block.switch("mlp", 0)
    expected = make_predictor("rmlp", n_axes, 2, number_format="24.14").process(x)
    assert np.array_equal(run_chain(n_axes, make_source(x), block), expected)
    assert block.errors == 1


@pytest.mark.parametrize("target", TARGETS)
def test_packer_and_playout_compensate_delay_and_loss(target):
    graph, store = gr.top_block(), blocks.message_debug()
    packer = agilephy.sample_packer(3, start_s=0.0)
    graph.connect(make_source(ANGLES_RAD), packer)
    graph.msg_connect(packer, "samples", store, "store")
    graph.run()
    payloads = [get_pdu_bytes(store.get_message(i)) for i in range(store.num_messages())]
    assert (len(payloads), payloads[1000]) == (len(ANGLES_RAD), pack_sample(1.0, ANGLES_RAD[1000]))

    playout = agilephy.playout(3, clock="messages", start_s=0.0, target=target)
    playout.post_message("samples", make_pdu(b"noise", {"time_s": 0.0}))
    for index, payload in enumerate(payloads):
        if index % 50 >= 5:
            playout.post_message("samples", make_pdu(payload, {"time_s": index / 1e3 + 0.005}))
    playout.post_message("samples", make_pdu(payloads[-1], {"time_s": 1e6}))
    y = run_chain(3, playout, blocks.head(12, len(ANGLES_RAD)))
    assert (
        np.mean((y - ANGLES_RAD)[20:] ** 2) < np.mean((ANGLES_RAD[5:] - ANGLES_RAD[:-5]) ** 2) / 10
    )
    assert (playout.errors, playout.counters.missing) == (1, 195)


def test_source_repeats_trace_forward_and_reversed(tmp_path):
    (tmp_path / "t.csv").write_text("time,a,b\n0,1,4\n1,2,5\n2,3,6\n")
    once, repeated = (
        agilephy.haptic_source(str(tmp_path / "t.csv"), ["b"], 1, repeat=r) for r in (False, True)
    )
    assert run_chain(1, once).ravel().tolist() == [4, 5, 6]
    assert run_chain(1, repeated, blocks.head(4, 8)).ravel().tolist() == [4, 5, 6, 6, 5, 4, 4, 5]


def test_timestamps_track_clock_drift_with_low_jitter():
    clock, rng = SampleClock(1000), np.random.default_rng(0)
    true_s = 1.8e9 + np.arange(50_000) * 1.001e-3
    true_s[30_000:] += 5
    timestamps = np.concatenate(
        [clock.assign_timestamps(4, t + rng.uniform(0, 5e-4)) for t in true_s[3::4]]
    )
    assert np.abs(timestamps - true_s).max() < 1e-3
    assert np.abs(np.diff(timestamps[:30_000]) - 1e-3).max() < 1e-4


@pytest.mark.parametrize(("offset_s", "delay_s"), [(0.02, None), (-3600, 0.015), (0.003, 0.002)])
def test_playout_block_compensates_clock_offset_and_drift(offset_s, delay_s):
    playout, delay_samples = agilephy.playout(3, clock="messages", start_s=0.0), 5
    if delay_s:
        delay_samples = round(delay_s * 1e3)
    for index, row in enumerate(ANGLES_RAD):
        metadata = {"time_s": (index + delay_samples) / 1e3}
        if delay_s:
            metadata |= {"sent_s": 7.0, "arrived_s": 7.0 + delay_s}
        payload = pack_sample(index / 1e3 * (1 - 100e-6) - offset_s, row)
        playout.post_message("samples", make_pdu(payload, metadata))
    playout.post_message("samples", make_pdu(payload, {"time_s": 1e6}))
    y = run_chain(3, playout, blocks.head(12, len(ANGLES_RAD)))
    hold_mse = np.mean((ANGLES_RAD[delay_samples:] - ANGLES_RAD[:-delay_samples]) ** 2)
    assert np.mean((y - ANGLES_RAD)[20:] ** 2) < hold_mse / 10


def test_source_and_packer_follow_the_air_clock():
    air_clock, graph, store = AirClock(), gr.top_block(), blocks.message_debug()
    air_clock.advance_to(3600.0)
    start_s = get_time_s()
    packer = agilephy.sample_packer()
    graph.connect(agilephy.haptic_source(start_s=start_s), packer)
    graph.msg_connect(packer, "samples", store, "store")
    graph.start()
    try:
        for index in range(20):
            air_clock.advance_to(3600.0 + index / 1e3)
            wait_until(lambda index=index: store.num_messages() > index)
    finally:
        graph.stop()
        graph.wait()
        air_clock.detach()
    payloads = [get_pdu_bytes(store.get_message(i)) for i in range(store.num_messages())]
    times_s = np.array([np.frombuffer(payload, "<f8", 1)[0] for payload in payloads])
    assert times_s - start_s == pytest.approx(np.arange(20) / 1e3, abs=1e-4)
