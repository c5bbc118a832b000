# SPDX-License-Identifier: GPL-3.0-or-later
import shlex

import numpy as np
import pytest

from agilephy.ris.hardware.power_meter import PowerMeter, run_csi_command

CSI = np.array([1, 2j, -1, 3])
FRAME = {"power_dbfs": -10}


def read_powers(meter, reports):
    readings = [meter.add_report(report) and meter.pop_reading() for report in reports]
    return [reading and reading.power for reading in readings]


def test_power_meter_averages_reports():
    assert read_powers(PowerMeter(skip=1, average=2), (9, 1, 3, 9)) == [None, None, 2, None]
    totals = [{"samples": 10, "mean_power": 1}, {"samples": 20, "mean_power": 3}]
    assert read_powers(PowerMeter(skip=0), [*totals, FRAME]) == [1, 5, 0.1]
    with pytest.raises(ValueError, match="decibels"):
        PowerMeter().add_report(-60)


def test_discarded_counters_are_excluded_from_the_next_reading():
    meter = PowerMeter(skip=0)
    meter.discard_report({"samples": 10, "mean_power": 1})
    assert read_powers(meter, [{"samples": 20, "mean_power": 3}]) == [5]


def test_csi_of_skipped_reports_is_discarded_and_the_rest_is_aligned():
    meter = PowerMeter(skip=1, average=2)
    for csi in (np.ones(4), np.ones(4), CSI, CSI * np.exp(1j * (2 + np.arange(4)))):
        assert meter.pop_reading() is None
        assert meter.add_report(FRAME, csi)
    np.testing.assert_allclose(meter.pop_reading().csi, CSI, atol=0.01)
    assert [meter.add_report(1) and meter.pop_reading() for _ in range(3)][-1] == (1, None)


def test_frame_and_its_counters_end_one_interval():
    meter, readings = PowerMeter(skip=0), []
    for index in (1, 2, 3):
        ends = [meter.add_report(FRAME, CSI, start_sample=index) for _ in range(2)]  # An aggregate.
        ends.append(meter.add_report({"samples": 10 * index, "mean_power": 2}))
        assert ends.count(True) == 1
        readings.append(meter.pop_reading())
    assert [reading and reading.power for reading in readings] == [None, 2, 2]
    np.testing.assert_allclose(readings[-1].csi, CSI)


def test_csi_command_reads_the_json_of_rx():
    line = '{"psdu": "00", "csi": [[1, 2], [3, -4], [0, 0.5]]}'
    assert run_csi_command(shlex.join(["echo", line])).tolist() == [1 + 2j, 3 - 4j, 0.5j]
    assert run_csi_command("echo") == 0
    with pytest.raises(ValueError, match="must print JSON"):
        run_csi_command("echo -60")
