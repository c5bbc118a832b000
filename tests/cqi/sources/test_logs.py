# SPDX-License-Identifier: GPL-3.0-or-later
import gzip
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from agilephy import cqi
from agilephy.cqi.sources import json_stream


@pytest.fixture
def read_log_text(tmp_path):
    def write_and_read(text, name="log", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return cqi.read_log(tmp_path / name, **options)

    return write_and_read


def make_flexran_record(step, measid=1):
    stats = {
        "phr": 30 - step,
        "bsr": [0, 0, 0, 0],
        "dlCqiReport": {
            "sfnSn": 5,
            "csiReport": [{"type": "FLCSIT_P10", "p10csi": {"wbCqi": step}}],
        },
        "rrcMeasurements": {"measid": measid, "pcellRsrp": -100 - step, "pcellRsrq": -7},
        "pdcpStats": {"pktRx": step, "sfn": str(1000 + 50 * step)},
        "macStats": {"totalPrbDl": 10 * step},
    }
    ues = [{"rnti": 9, "mac_stats": stats, "harq": ["ACK"]}]
    return {"date_time": f"2020-01-01T10:00:0{step}.000", "mac_stats": [{"ue_mac_stats": ues}]}


def make_srsran_4g_record(step):
    ue = {"ue_rnti": 70, "dl_cqi": [0.1, 6.4, 6.6][step], "ul_snr": 20.5, "bearer_list": []}
    cell = {"cell_container": {"carrier_id": 0, "ue_list": [{"ue_container": ue}]}}
    return {"type": "metrics", "timestamp": 1.7e9 + step, "cell_list": [cell]}


SERIALIZERS = {
    "title": lambda objects: "Run 4\n\n" + "".join(map(json.dumps, objects)),
    "lines": lambda objects: "".join(json.dumps(record) + "\n" for record in objects),
    "indented": lambda objects: "\n".join(json.dumps(record, indent=2) for record in objects),
    "list": lambda objects: "\ufeff" + json.dumps(objects, indent=1).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("layout", SERIALIZERS)
@pytest.mark.parametrize("block_characters", [7, 1 << 20])
def test_flexran_json_uses_elasticmon_column_names(
    read_log_text, layout, block_characters, monkeypatch
):
    monkeypatch.setattr(json_stream, "BLOCK_CHARACTERS", block_characters)
    log = read_log_text(
        SERIALIZERS[layout](
            [make_flexran_record(0, measid=-1), make_flexran_record(1), make_flexran_record(2)]
        )
    )
    assert_array_equal(log.cqi, [0, 1, 2])
    assert_array_equal(log.columns["rsrp"], [np.nan, -101, -102])
    assert_array_equal(log.columns["macstatstotalprbdl"], [0, 10, 20])
    assert_allclose(log.time_s, [1, 1.05, 1.1])
    assert (log.ue_names, log.notes) == (["9"], [])


def test_srsran_4g_mean_cqi_is_rounded_and_sentinel_is_missing(read_log_text):
    log = read_log_text(SERIALIZERS["indented"](map(make_srsran_4g_record, range(3))))
    assert_array_equal(log.cqi, [np.nan, 6, 7])
    assert_array_equal(log.columns["ulsnr"], [20.5] * 3)


def test_srsran_project_old_and_new_schemas_with_absent_keys(read_log_text):
    objects = [
        {"timestamp": "2025-01-01T00:00:00.000", "rlc_metrics": [{"drb": {}}]},
        {
            "timestamp": "2025-01-01T00:00:01.000",
            "ue_list": [{"ue_container": {"rnti": 1, "cqi": 9}}],
        },
        {"timestamp": "2025-01-01T00:00:01.500", "cells": [{"cell_metrics": {}}]},
        {
            "timestamp": "2025-01-01T00:00:02.000",
            "cells": [{"ue_list": [{"rnti": 2}, {"rnti": 1, "cqi": 3}]}],
        },
    ]
    log = read_log_text(SERIALIZERS["lines"](objects))
    assert_array_equal(log.cqi, [9, np.nan, 3])
    assert [log.ue_names[ue] for ue in log.ue] == ["1", "2", "1"]
    assert_allclose(log.time_s - log.time_s[0], [0, 1, 1])
    assert_array_equal(log.line, [2, 4, 4])


def test_truncated_last_record_is_skipped_at_any_offset(read_log_text):
    complete_records, last = (
        SERIALIZERS["indented"](map(make_srsran_4g_record, range(2))),
        SERIALIZERS["indented"]([make_srsran_4g_record(2)]),
    )
    for length in range(1, len(last), 7):
        log = read_log_text(f"{complete_records}\n{last[:length]}")
        assert len(log) == 2
        assert "truncated" in log.notes[0]


def test_invalid_json_error_has_line_number(read_log_text):
    lines = SERIALIZERS["lines"](map(make_srsran_4g_record, range(3))).splitlines()
    with pytest.raises(ValueError, match="line 2: invalid JSON"):
        read_log_text("\n".join([lines[0], lines[1][:40], lines[2]]))


def test_gzipped_json_is_read(read_log_text):
    assert (
        len(
            read_log_text(
                gzip.compress(SERIALIZERS["lines"](map(make_flexran_record, range(3))).encode()),
                "a.json.gz",
            )
        )
        == 3
    )


def test_out_of_range_cqi_is_rejected_and_counted(read_log_text):
    log = read_log_text("rsrp,CQI\n-90,15\n-91,16\n-92,-1\n-93,0\n")
    assert_array_equal(log.cqi, [15, np.nan, np.nan, 0])
    assert log.notes == ["2 CQI values outside 0..15 were rejected, the first at line 3"]


def test_custom_label_column_is_not_a_measurement(read_log_text):
    log = read_log_text("RSRP (dBm);Grade\n-90,5;High\n-120;low\n", label="grade")
    assert_array_equal(log.cqi, [15, 0])
    assert list(log.columns) == ["rsrp"]
    with pytest.raises(ValueError, match="no column 'mark'"):
        read_log_text("a,b\n1,2\n", label="mark")


@pytest.mark.parametrize("column", ["rsrp", "cqi", "rnti"])
def test_time_order_is_restored_after_sort_by_other_column(read_log_text, make_ran_table, column):
    frame = make_ran_table(0)
    log = read_log_text(frame.sort_values(column, kind="stable").to_csv(index=False))
    assert_array_equal(log.columns["rsrp"][log.ue == log.ue_names.index("70")], frame.rsrp[::2])


def test_concatenated_runs_are_not_interleaved(read_log_text, make_ran_table):
    first, second = make_ran_table(0), make_ran_table(1)
    log = read_log_text(first.to_csv(index=False) + second.to_csv(index=False))
    assert_array_equal(log.cqi, [*first.cqi, *second.cqi])


def test_recorded_logs_have_expected_rows_and_times(data, elasticmon_logs):
    assert sum(map(len, elasticmon_logs)) == 26_082
    assert all((np.diff(log.time_s) > 0.04).all() for log in elasticmon_logs)
    gnettrack_logs = cqi.read_logs([data / "cqi" / "gnettrack"])
    assert sum(map(len, gnettrack_logs)) == 12_808
    assert any("2G and 3G" in note for log in gnettrack_logs for note in log.notes)
    colosseum_log = cqi.read_log(data / "cqi" / "colosseum" / "1010123456010_metrics.csv")
    assert_array_equal(colosseum_log.cqi[:3], [np.nan, 4, 7])
    assert_allclose(np.diff(colosseum_log.time_s[:3]), 0.25, atol=1e-5)


def test_totals_row_and_column_with_units_are_skipped_with_notes(read_log_text):
    rows = "".join(f"2020.01.16_07.26.4{n},-9{n},{n} ms\n" for n in range(4))
    log = read_log_text(f"Timestamp,RSRP,delay\n{rows}Total,-366,\n")
    assert_array_equal(log.columns["rsrp"], [-90, -91, -92, -93])
    assert "the first at line 6" in log.notes[0]
    assert "delay was skipped, since '0 ms'" in log.notes[1]


def test_infinite_time_is_skipped_and_blank_time_keeps_order(read_log_text):
    log = read_log_text("time_s,rsrp\n1,-90\ninf,-91\n,-92\n4,-93\n")
    assert_array_equal(log.columns["rsrp"], [-90, -92, -93])
    assert "invalid time were skipped, the first at line 3" in log.notes[0]


def test_single_path_is_read_and_no_path_is_rejected(ran_log_paths):
    for path in (ran_log_paths[0], str(ran_log_paths[0])):
        assert [log.name for log in cqi.read_logs(path)] == [str(path)]
    with pytest.raises(ValueError, match="at least one"):
        cqi.classify_logs([])
