# SPDX-License-Identifier: GPL-3.0-or-later
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy, blocks  # noqa: E402
from gnuradio.agilephy.pdus import get_pdu_bytes, make_dict  # noqa: E402

from agilephy import ris  # noqa: E402
from agilephy.ris.text_formats import to_hex  # noqa: E402
from agilephy.wifi.standard import FRAME_POWER  # noqa: E402
from support.flowgraphs import run_in_background  # noqa: E402
from support.ris_channels import make_multipath_channel  # noqa: E402
from support.waiting import wait_until  # noqa: E402

NEEDS_VERILATOR = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")


@contextmanager
def run_flowgraph(block, graph=None):
    """Yield a function that waits for the block's n-th pattern."""
    graph, store = graph or gr.top_block(), blocks.message_debug()
    graph.msg_connect(block, "pattern", store, "store")

    def wait_for_pattern(index):
        wait_until(lambda: store.num_messages() > index)
        return np.frombuffer(get_pdu_bytes(store.get_message(index)), np.uint8)

    with run_in_background(graph):
        yield wait_for_pattern


@pytest.mark.parametrize("target", ["host", pytest.param("verilator", marks=NEEDS_VERILATOR)])
def test_direction_formats_are_accepted_after_invalid_messages(target):
    surface, block = ris.make_surface(), agilephy.ris_configurator(target=target, receiver=(5, 0))
    with run_flowgraph(block) as wait_for_pattern:
        for invalid_message in (
            pmt.to_pmt((100, 0)),
            pmt.intern("left"),
            make_dict({"theta_deg": 1}),
        ):
            block.post_message("aim", invalid_message)
        block.post_message("aim", make_dict({"phi_deg": 30.0, "theta_deg": 20}))
        block.post_message("aim", pmt.init_f32vector(2, [-33, 70]))
        block.set_receiver([12, -100])
        for index, angles in enumerate([(5, 0), (20, 30), (-33, 70), (12, -100)]):
            receiver = ris.Direction(*angles)
            best_db = surface.gain_db(ris.Steerer(surface).steer_to(receiver), receiver)
            assert surface.gain_db(wait_for_pattern(index), receiver) > best_db - 0.05
    block.close()
    assert block.errors == 3


def test_position_message_matches_steerer():
    block = agilephy.ris_configurator("6x7")
    with run_flowgraph(block) as wait_for_pattern:
        block.post_message("aim", make_dict({"x_m": 0.1, "y_m": 0.0, "z_m": 0.2}))
        expected = ris.Steerer(ris.make_surface("6x7")).steer_to(ris.Position(0.1, 0, 0.2))
        assert np.array_equal(wait_for_pattern(0), expected)


def test_wideband_file_and_message_match_the_library(tmp_path):
    cascade, direct = make_multipath_channel(np.random.default_rng(0), 2, 16, 12, 4)
    np.save(tmp_path / "a.npy", cascade[0])
    block = agilephy.ris_configurator(
        "3x4", "wideband", channel=str(tmp_path / "a.npy"), objective="min_rate"
    )
    metadata = make_dict({"users": 2, "noise_power": 0.1, "direct": direct.ravel()})
    with run_flowgraph(block) as wait_for_pattern:
        assert np.array_equal(wait_for_pattern(0), ris.solve_wideband(cascade[0]))
        for values in (cascade.ravel()[1:], cascade.ravel()):
            block.post_message("channel", pmt.cons(metadata, pmt.to_pmt(values)))
        expected = ris.solve_wideband(cascade, (1, -1), direct, 0.1, "min_rate")
        assert np.array_equal(wait_for_pattern(1), expected)
    assert "383 values" in str(block.last_error)


def test_search_on_pure_noise_reports_no_information():
    block = agilephy.ris_configurator("4x4", "search", budget=64, follow=False, skip=0, seed=0)
    with run_flowgraph(block) as wait_for_pattern:
        for index, power in enumerate(np.random.default_rng(0).exponential(size=64)):
            wait_for_pattern(index)
            block.post_message("power", pmt.from_double(power))
        wait_until(lambda: block.errors)
    assert isinstance(block.last_error, ris.NoInformationError)


def test_search_rejects_fpga_target():
    with pytest.raises(ValueError, match="cannot run search"):
        agilephy.ris_configurator(method="search", target="verilator")


@pytest.mark.parametrize("fault", ["silent", "unplugged"])
def test_board_fault_is_reported_and_latest_pattern_is_retried(ris_board, fault):
    block = agilephy.ris_configurator("opensourceris", board=ris_board.port)
    ris_board.unplug() if fault == "unplugged" else ris_board.replies_enabled.clear()
    with run_flowgraph(block) as wait_for_pattern:
        for theta in range(41):
            block.set_receiver([theta, 0])
        wait_until(lambda: block.errors and block.nmsgs(pmt.intern("aim")) == 0)
        assert ris_board.port in str(block.last_error)
        ris_board.plug_in() if fault == "unplugged" else ris_board.replies_enabled.set()
        latest_hex = to_hex(ris.Steerer(ris.make_surface("opensourceris")).steer(40, 0))
        wait_until(lambda: ris_board.applied_patterns[-1:] == [latest_hex])
        assert to_hex(wait_for_pattern(0)) in ris_board.applied_patterns
        ris_board.replies_enabled.clear()
        for theta in range(1000):  # The flowgraph must stop without waiting for each.
            block.set_receiver([theta / 100, 0])


def connect_sounding_loop(block, path):
    """Return a flowgraph that sends a frame for each pattern, its receiver and its frame store."""
    graph = gr.top_block()
    framer, frames = agilephy.data_framer(), blocks.message_debug()
    transmitter = agilephy.transmitter(36, pad_before_us=20, pad_after_us=935.95)  # To 1 ms.
    noise_samples = (
        np.random.default_rng(0).normal(0, (FRAME_POWER / 200) ** 0.5, 2 * 99_991).view(complex)
    )
    noise = blocks.vector_source_c(noise_samples, repeat=True)
    add, receiver = blocks.add_cc(), agilephy.receiver(report_ms=1)
    graph.connect(transmitter, path, add, receiver)
    graph.connect(noise, (add, 1))
    graph.msg_connect(block, "pattern", path, "pattern")
    graph.msg_connect(path, "shown", framer, "payload")
    graph.msg_connect(framer, "psdu", transmitter, "psdu")
    graph.msg_connect(receiver, "counters", block, "power")
    graph.msg_connect(receiver, "psdu", frames, "store")
    return graph, receiver, frames


def test_receiver_csi_drives_search_in_multipath():
    surface = ris.make_surface("8x8")
    block = agilephy.ris_configurator(
        surface, "search", follow=False, skip=0, seed=0, feedback="csi", budget=200
    )
    path = agilephy.ris_channel(surface, peak_db=10, delay_spread_ns=50)
    graph, receiver, _ = connect_sounding_loop(block, path)
    graph.msg_connect(receiver, "psdu", block, "power")
    with run_flowgraph(block, graph):
        wait_until(lambda: block.searcher.done and path.gain_db() > 9.5)
    assert block.errors == 0


def test_receiver_counters_drive_search_until_frames_decode():
    surface = ris.make_surface("8x8")
    block = agilephy.ris_configurator(surface, "search", follow=False, skip=0, seed=0)
    path = agilephy.ris_channel(surface, receiver=(40, 45))
    graph, _, frames = connect_sounding_loop(block, path)
    with run_flowgraph(block, graph) as wait_for_pattern:
        final_pattern = wait_for_pattern(256).tobytes()

        def get_decoded_frames():
            return [frames.get_message(n) for n in range(frames.num_messages())]

        wait_until(
            lambda: (
                block.searcher.done
                and any(final_pattern in get_pdu_bytes(pdu) for pdu in get_decoded_frames())
            )
        )
        wait_until(lambda: path.gain_db() > -0.5)  # The last pattern may still be in a queue.
    assert len(get_decoded_frames()) < block.searcher.readings / 3  # Most probes decode nothing.
    assert block.errors == 0
