# SPDX-License-Identifier: GPL-3.0-or-later
"""What each stack's emitter writes for "no report" is missing, in files and in live reports."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from agilephy import cqi
from agilephy.cqi.sources.columns import flatten_report, get_column_key
from agilephy.cqi.sources.reports import ReportParser, convert_to_numbers

FLOAT32_CLAMP_DB = float(np.float32(-99.9))


def write_wrapped_json(path, reports):
    records = ({"ue_list": [{"ue_container": report}]} for report in reports)
    path.write_text("\n".join(map(json.dumps, records)))


def write_cells_json(path, reports):
    path.write_text("\n".join(json.dumps({"cells": [{"ue_list": [each]}]}) for each in reports))


def write_csv(path, reports):
    pd.DataFrame(reports).to_csv(path, index=False)


SRSRAN_REPORT = {"rnti": 9, "cqi": 12, "dl_ri": 1, "pusch_snr_db": 20.5, "pusch_rsrp_db": -14.5}
SRSRAN_PLACEHOLDERS = {"cqi": 0, "dl_ri": 0, "pusch_snr_db": 0, "pusch_rsrp_db": -99.9}
# The writer, a measured report, the placeholders, and other values that change with them.
CASES = {
    "srsran_23.10": (
        write_wrapped_json,
        {"rnti": 9, "cqi": 12, "ri": 1, "pusch_snr_db": 20.5},
        {"cqi": 0, "pusch_snr_db": 0},
        {},
    ),
    "srsran_24.10_no_csi": (
        write_wrapped_json,
        {"rnti": 9, "cqi": 12, "ri": 1, "pusch_snr_db": 20.5, "pucch_snr_db": 9, "ta_ns": "65.1"},
        {"cqi": 0, "ri": 0, "pucch_snr_db": 0, "ta_ns": "n/a"},
        {},
    ),
    "srsran_25.04": (write_wrapped_json, SRSRAN_REPORT, SRSRAN_PLACEHOLDERS, {}),
    "srsran_25.04_as_table": (write_csv, SRSRAN_REPORT, SRSRAN_PLACEHOLDERS, {}),
    "ocudu": (
        write_cells_json,
        SRSRAN_REPORT | {"last_phr": 20, "ta_ns": 65.0, "avg_crc_delay": 2.5},
        {"cqi": -1, "pusch_rsrp_db": FLOAT32_CLAMP_DB, "last_phr": 0, "ta_ns": 0.0},
        {},
    ),
    "srsran_4g": (
        write_wrapped_json,
        {"ue_rnti": 70, "dl_cqi": 12, "ul_snr": 22.5, "ul_pusch_rssi": -30.5, "ul_phr": 25},
        {"dl_cqi": 0.1, "ul_snr": 0, "ul_pusch_rssi": 0, "ul_phr": 0},
        {},
    ),
    "colosseum": (
        write_csv,
        {"IMSI": 1, "dl_cqi": 12, "ul_n_samples": 20, "ul_sinr": 18.0, "phr": 25},
        {"ul_sinr": 0, "phr": 0},
        {"ul_n_samples": 0},
    ),
    "srsue": (
        write_csv,
        {"cc": 0, "rsrp": -98, "pl": 98, "dl_snr": 1.5, "is_attached": 1},
        {"rsrp": 0, "pl": 0, "dl_snr": 0},
        {"is_attached": 0},
    ),
    "elasticmon": (
        write_csv,
        {"rnti": 9, "wbcqi": 12, "rsrp": -98, "rsrq": -7, "macStats_phr": 0},
        {"rsrp": -1, "rsrq": -1},
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_placeholders_are_missing_and_other_values_are_kept(case, tmp_path):
    write, measured, placeholders, other_changes = CASES[case]
    reports = [measured, measured | placeholders | other_changes, measured]
    write(tmp_path / "log", reports)
    names = [name for name in measured if get_column_key(name) not in ("rnti", "imsi", "cc")]
    for name in names:
        key = get_column_key(name)
        middle = np.nan if name in placeholders else float(reports[1][name])
        expected = [float(measured[name]), middle, float(measured[name])]
        for only in (None, [name]):
            log = cqi.read_log(tmp_path / "log", only=only)
            assert_array_equal(log.cqi if key == "cqi" else log.columns[key], expected, name)
        if key != "cqi":
            parser = ReportParser(tuple(measured), (name,))
            assert_array_equal([parser.read_values(each)[0] for each in reports], expected, name)
            # The live source block converts reports.
            converted = list(map(convert_to_numbers, reports))
            parser = ReportParser(tuple(converted[0]), (name,))
            assert_array_equal([parser.read_values(each)[0] for each in converted], expected, name)


@pytest.mark.parametrize("write", [write_wrapped_json, write_cells_json])
def test_srsran_cqi_0_with_a_rank_is_a_report(write, tmp_path):
    write(tmp_path / "log", [SRSRAN_REPORT | {"cqi": 0}])
    assert_array_equal(cqi.read_log(tmp_path / "log").cqi, [0])


def test_zeros_of_an_unknown_source_are_measurements(tmp_path):
    write_csv(tmp_path / "log", [{"time": 1000, "cqi": 0, "ul_snr": 0, "phr": 0, "level": 3}])
    log = cqi.read_log(tmp_path / "log")
    assert {key: list(values) for key, values in log.columns.items()} == {
        "ulsnr": [0],
        "phr": [0],
        "level": [3],
    }
    assert (list(log.cqi), list(log.time_s)) == ([0], [1000])


def test_nested_flexran_report_before_first_measurement_has_no_levels():
    measurements = {"measid": -1, "pcellRsrp": -1, "pcellRsrq": -1}
    report = flatten_report({"mac_stats": {"phr": 3, "rrcMeasurements": measurements}})
    values = ReportParser(tuple(report), ("rsrp", "rsrq", "phr")).read_values(report)
    assert_array_equal(values, [np.nan, np.nan, 3])


def test_placeholders_are_not_learned_as_a_class(cli, tmp_path):
    write_wrapped_json(
        tmp_path / "log.json", ([SRSRAN_REPORT] * 4 + [SRSRAN_REPORT | SRSRAN_PLACEHOLDERS]) * 12
    )
    stderr = cli("cqi", "evaluate", "log.json", status=2).stderr
    assert "12 rows have no CQI" in stderr
    assert "only one class" in stderr


def test_srsue_time_is_in_milliseconds_and_carriers_are_separate(tmp_path):
    reports = [
        {"time": time_ms, "cc": carrier, "rsrp": -90, "is_attached": 1}
        for time_ms in (1000, 1500)
        for carrier in (0, 1)
    ]
    write_csv(tmp_path / "log", reports)
    log = cqi.read_log(tmp_path / "log")
    assert (list(log.time_s), list(log.ue)) == ([1, 1, 1.5, 1.5], [0, 1, 0, 1])
    assert ReportParser(tuple(reports[2]), ()).read_time_s(reports[2]) == 1.5
