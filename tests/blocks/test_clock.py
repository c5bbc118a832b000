# SPDX-License-Identifier: GPL-3.0-or-later
import time

import pytest

from agilephy import link

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy  # noqa: E402
from gnuradio.agilephy import clock  # noqa: E402

from support.flowgraphs import connect_sink, run_graph_until  # noqa: E402

STALL_S = 0.2


def test_clock_follows_a_slow_simulation_and_reports_the_lag(tmp_path):
    (tmp_path / "air.toml").write_text("[[channel]]\nnumber = 36\nsnr_db = 25\n")
    offsets_s = []

    def stall_host(report):
        offsets_s.append(clock.get_time_s() - report.row["time_s"])
        time.sleep(STALL_S)

    graph = gr.top_block()
    apps = [link.Watch(link.CounterReport, stall_host)]
    block = agilephy.transceiver(scenario=tmp_path / "air.toml", apps=apps)
    counters = connect_sink(graph, block, "counters")
    run_graph_until(graph, lambda: counters.num_messages() >= 4)
    assert max(offsets_s) - min(offsets_s) < 0.005
    assert pmt.to_python(counters.get_message(3))["lag_s"] > 2 * STALL_S
    assert time.time() <= clock.get_time_s() <= time.time()


def test_paused_clock_resumes_from_its_reading(monkeypatch):
    system_time_s = 100.0
    monkeypatch.setattr(clock, "_pause", clock._Pause())
    monkeypatch.setattr(clock.time, "time", lambda: system_time_s)
    assert clock.pause_until_start() == 100
    system_time_s += 5
    assert clock.get_time_s() == clock.sleep_until(0) == 100
    system_time_s += 2
    assert clock.get_time_s() == 102
