# SPDX-License-Identifier: GPL-3.0-or-later
"""The transceiver's ports spectrum, symbols and power."""

import numpy as np
import pytest

from agilephy.wifi.standard import FRAME_POWER

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy  # noqa: E402

from support.flowgraphs import connect_sink, post_pdus, run_graph_until  # noqa: E402

CHANNEL = "[[channel]]\nnumber = {}\nsnr_db = 35\n"


def make_link(path, scenario, **options):
    path.write_text(scenario)
    graph = gr.top_block()
    leader = agilephy.transceiver("leader", scenario=path, saturate=True, **options)
    graph.connect(leader)
    return graph, leader, agilephy.transceiver("follower", scenario=path)


def test_spectrum_shows_the_jammer_and_symbols_show_the_modulation(tmp_path):
    jammer = '[[jammer]]\ntype = "constant"\nchannel = 40\npower_db = -15\n'
    scenario = "".join(map(CHANNEL.format, (44, 36, 40))) + jammer
    graph, _, follower = make_link(tmp_path / "a.toml", scenario, policy="fixed:44", rates="12")
    spectra, symbols = (connect_sink(graph, follower, port) for port in ("spectrum", "symbols"))
    run_graph_until(graph, lambda: min(spectra.num_messages(), symbols.num_messages()) > 2)

    metadata, values = pmt.to_python(spectra.get_message(2))
    assert (metadata["channels"].tolist(), metadata["time_s"]) == (
        [36, 40, 44],
        pytest.approx(0.15, abs=0.005),
    )
    idle_db, jammed_db, _ = values.reshape(3, -1) - 10 * np.log10(FRAME_POWER)
    assert idle_db == pytest.approx(-35, abs=1)
    assert jammed_db == pytest.approx(-15, abs=1)

    points = pmt.to_python(symbols.get_message(2))[1]
    errors = points - (np.sign(points.real) + 1j * np.sign(points.imag)) / np.sqrt(2)  # QPSK.
    assert 10 * np.log10(np.mean(np.abs(errors) ** 2)) == pytest.approx(-35, abs=3)


def test_each_pattern_gets_one_reading_of_the_path_gain(tmp_path):
    scenario = CHANNEL.format(108) + "[surface]\npeak_db = -60\ndirect_db = -6\n"
    graph, leader, follower = make_link(tmp_path / "a.toml", scenario)
    readings, spectra = (connect_sink(graph, follower, port) for port in ("power", "spectrum"))
    post_pdus(leader, "pattern", [bytes(256)])
    run_graph_until(graph, lambda: readings.num_messages() and spectra.num_messages() > 2)
    assert readings.num_messages() == 1
    assert pmt.to_double(readings.get_message(0)) == pytest.approx(10**-0.6, rel=0.05)
