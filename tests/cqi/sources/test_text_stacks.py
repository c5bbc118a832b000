# SPDX-License-Identifier: GPL-3.0-or-later
"""Finished files of OpenAirInterface, srsRAN's console and FlexRIC."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from agilephy import cqi
from support import ran_stacks

OAI_2022 = """\
UE RNTI 4e01 (1) PH 0 dB PCMAX 0 dBm, average RSRP 0 (0 meas)
UE 4e01: CQI 0, RI 1, PMI (0,0)
UE 4e01: dlsch_rounds 12/1/0/0, dlsch_errors 0, pucch0_DTX 0, BLER 0.10000 MCS 9
UE 4e01: dlsch_total_bytes 1234
UE 4e01: ulsch_total_bytes_scheduled 99, ulsch_total_bytes_received 88
"""
OAI_2026 = """\
=== Cell 0 ===
UE RNTI 0040 CU-UE-ID (none) in-sync PH 28 dB PCMAX 24 dBm, average RSRP -74 (8 meas), \
average SINR -3.-5 (8 meas)
UE 0040: CSI [CQI 13 RI 2 PMI (0,1)] SRS [UL-RI 1, TPMI 0]
UE 0040: dlsch_rounds 500/3, dlsch_errors 1, pucch0_DTX 2 (SNR 19.5-0.5) RSSI -40.0, \
BLER 0.02000 MCS (1) 20 (Qm 8) CCE fail 0
UE 0040: ulsch_rounds 60/0, ulsch_errors 0, ulsch_DTX 0, BLER 0.00000 MCS (1) 7 \
(Qm 4 deltaMCS 0) NPRB 5 SNR 21.5 (+1.5) RSSI -38.0 CCE fail 0
UE 0040: LCID 1,2,4, goodput DL    1.00 UL    0.10 Mbps
"""


def get_row(log, index):
    return {
        key: values[index] for key, values in log.columns.items() if values[index] == values[index]
    }


def test_oai_lines_of_old_and_new_versions(tmp_path):
    (tmp_path / "a.log").write_text(OAI_2022 + ran_stacks.OAI_TRAILER + OAI_2026)
    log = cqi.read_log(tmp_path / "a.log")
    assert (log.ue_names, list(log.line)) == (["4e01", "0040"], [1, 9])
    assert_array_equal(log.cqi, [np.nan, 13])
    old, new = get_row(log, 0), get_row(log, 1)
    assert "rsrp" not in old
    assert old.items() >= {"dlbytestotal": 1234, "ulbytestotal": 88, "dlmcs": 9}.items()
    expected = {"rsrp": -74, "sinr": -3.5, "pucchsnr": 19.5, "puschsnr": 21.5, "dlri": 2}
    expected |= {"phr": 28, "dlmcs": 20, "ulmcs": 7, "dlschround1total": 3, "dlbler": 0.02}
    assert new.items() >= expected.items()


def test_console_table_has_json_names_and_skips_damaged_rows(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Cell pci=1, bw=20 MHz\n" * 500
        + ran_stacks.CONSOLE_HEADER
        + "   1 4e01 |  15 1.0   27   4.8k 5 0 0%  1.95M | 37.5 ovl 1.0 28 17k 4 1 20% 0 -56n 24\n"
        + "   1 4e01 |  15 1.0   27Late: 1; Underflow: 0\n"
        + " pci rnti | cqi  ri  mcs  brate | pusch  mcs  brate    ta  phr\n"
        + "2030-01-01T00:00:00Z    2 4e01 | n/a n/a    0      0 |   n/a    0      0   3us  n/a\n"
    )
    log = cqi.read_log(tmp_path / "a.txt")
    assert (log.ue_names, log.notes) == (["1/4e01", "2/4e01"], ["1 malformed lines were skipped"])
    assert_array_equal(log.cqi, [15, np.nan])
    expected = {"dlbrate": 4800, "dlbs": 1.95e6, "ulbrate": 17e3, "ulnofnok": 1, "tans": -56}
    assert get_row(log, 0).items() >= (expected | {"puschsnr": 37.5, "puschrsrp": 0}).items()
    assert get_row(log, 1) == {"dlmcs": 0, "dlbrate": 0, "ulmcs": 0, "ulbrate": 0, "tans": 3000}


def test_flexric_database_has_nodes_times_and_no_leaking_feature(make_ran_table, tmp_path):
    frame = make_ran_table(0, 40).assign(rnti=70)
    frame.loc[0, "cqi"] = 0
    path = tmp_path / "xapp_db?#1"
    with closing(ran_stacks.create_flexric_table(path)) as database:
        for row in frame.itertuples():
            ran_stacks.insert_flexric_row(database, row, node_id=row.Index % 2)
        log = cqi.read_log(path)  # The rows are still in the WAL.
    assert log.ue_names == ["0/70", "1/70"]
    assert_array_equal(log.cqi, frame.cqi.replace(0, np.nan))
    assert_allclose(log.time_s - 1.9e9, frame.time_s, atol=1e-5)
    uses = {rank.column: rank.use for rank in cqi.rank_columns([log])}
    assert uses == {"dl_aggr_tbs": "rate", "phr": "last, mean", "pusch_snr": "last, mean"}


def test_foreign_database_is_rejected(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE other(x)")
    with pytest.raises(ValueError, match="no such table: MAC_UE"):
        cqi.read_log(tmp_path / "a.db")
