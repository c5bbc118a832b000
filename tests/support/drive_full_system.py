# SPDX-License-Identifier: GPL-3.0-or-later
"""Operates the widgets of full_system.py, in the directory ``argv[1]``, and checks the effects."""

import runpy
import sys

import numpy as np
from PyQt5 import Qt

STEP_TIMEOUT_S = 10  # Of air time.
NOISE_DBFS, JAM_DB = -54, 10


def main():
    application = Qt.QApplication([])
    program = runpy.run_path(f"{sys.argv[1]}/full_system.py")
    graph = program["full_system"]()
    program["snippets_main_after_init"](graph)
    sinks = graph.constellation, graph.goodput_plot
    simulation, leader = graph.leader.simulation, graph.leader.endpoint
    surface, numbers = simulation.air.surface, simulation.scenario.numbers

    def wait_until(condition):
        deadline_s = simulation.time_s + STEP_TIMEOUT_S
        while not condition():
            assert simulation.time_s < deadline_s
            application.processEvents()
            Qt.QThread.msleep(20)

    def get_channel():
        return numbers[leader.scheduler.data_channel_index]

    def get_waterfall_db(number):
        return np.split(graph.waterfall.image.image[-1], len(numbers))[numbers.index(number)].mean()

    assert graph.waterfall.image.image is None
    assert graph.error_plot.curves[0].yData is None
    assert [sink.line_alpha(0) for sink in sinks] == [0, 0]
    graph.start()
    try:
        wait_until(lambda: [sink.line_alpha(0) for sink in sinks] == [1, 1])
        wait_until(lambda: graph.configurator.searcher.phase == "holding")
        wait_until(lambda: 20 * np.log10(surface.latest_gain) > -4)  # The best pattern gives -3 dB.
        wait_until(
            lambda: np.array_equal(np.ravel(graph.pattern_plot.image.image), surface.pattern)
        )
        assert graph.waterfall.image.image.shape[0] <= simulation.time_s / 0.05 + 1

        jammed_number = get_channel()
        graph._jammed_channel_combo_box.setCurrentText(str(jammed_number))
        wait_until(lambda: get_channel() != jammed_number)
        snr_db = simulation.scenario.channel[numbers.index(jammed_number)].snr_db
        wait_until(lambda: get_waterfall_db(jammed_number) > NOISE_DBFS + snr_db + JAM_DB - 1)
        graph._jammed_channel_combo_box.setCurrentText("none")

        graph._policy_combo_box.setCurrentText("fixed:100")
        wait_until(lambda: leader.chooser.name == "fixed" and get_channel() == 100)

        graph.findChild(Qt.QCheckBox).setChecked(False)
        wait_until(lambda: surface.latest_gain > 0.8)  # The reflection alone gives at most 0.72.
        wait_until(lambda: graph.error_plot.curves[0].yData is not None)
        assert graph.error_plot.curves[0].xData[0] >= 0.25  # The flowgraph's skip_s.
    finally:
        graph.stop()
        graph.wait()


if __name__ == "__main__":
    main()
