# SPDX-License-Identifier: GPL-3.0-or-later
"""Fakes of the RAN stacks' metrics outputs, on loopback. Each follows its stack's source."""

import json
import queue
import socket
import sqlite3
import threading
from contextlib import contextmanager

from websockets.sync.server import serve

LOOPBACK = "127.0.0.1"
TIMEOUT_S = 60

CONSOLE_HEADER = (
    "\n          |--------------------DL---------------------|"
    "-------------------------UL----------------------------------\n"
    " pci rnti | cqi  ri  mcs  brate   ok  nok  (%)  dl_bs | pusch  rsrp  ri  mcs  brate   ok  nok"
    "  (%)    bsr     ta  phr\n"
)
OAI_TRAILER = "\n            gNB_scheduler:  12.345 us;  2000;  80.001 us;\n"


def get_free_port(socket_type):
    with socket.socket(type=socket_type) as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def make_srsran_record(row, is_wrapped):
    """Return a record of release 25.04, indented as srslog does, or of a later release."""
    ue = {"pci": 1, "rnti": int(row.rnti), "cqi": int(row.cqi), "dl_ri": 1.0, "dl_nof_ok": 9}
    ue |= {"pusch_snr_db": row.rsrp + 125.5, "pusch_rsrp_db": row.rsrq - 0.5}
    if is_wrapped:
        record = {"timestamp": 1.9e9 + row.time_s, "ue_list": [{"ue_container": ue}]}
        return json.dumps(record, indent=2) + "\n"
    cell = {"cell_metrics": {"pci": 1}, "ue_list": [ue]}
    return json.dumps({"timestamp": f"2030-01-01T00:00:{row.time_s:06.3f}", "cells": [cell]})


def make_console_row(row):
    return (
        f"   1{row.rnti:5x} | {row.cqi:3.0f} 1.0   27   4.8k    5    0   0%  1.95M |"
        f" {row.rsrp + 125.5:5.1f} {row.rsrq - 0.5:5.1f} 1.0   28    17k    4    0   0%      0"
        "   -56n   24\n"
    )


def make_oai_lines(row):
    """Return one UE's lines, as the versions of 2024 print them."""
    ue = f"UE {row.rnti:04x}:"
    return (
        f"UE RNTI {row.rnti:04x} CU-UE-ID 1 in-sync PH {row.phr:.0f} dB PCMAX 20 dBm, "
        f"average RSRP {row.rsrp:.0f} (16 meas)\n"
        f"{ue} CQI {row.cqi:.0f}, RI 1, PMI (0,0)\n"
        f"{ue} dlsch_rounds {row.Index}/4/0/0, dlsch_errors 0, pucch0_DTX 0, "
        "BLER 0.00100 MCS (1) 9\n"
        f"{ue} ulsch_rounds 70/2/0/0, ulsch_errors 0, ulsch_DTX 0, BLER 0.00000 MCS (1) 9\n"
        f"{ue} MAC:    TX {5000:14} RX {600:14} bytes\n"
    )


def create_flexric_table(path):
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(
        "pragma journal_mode=wal; pragma synchronous=off; DROP TABLE IF EXISTS MAC_UE;"
        "CREATE TABLE MAC_UE(tstamp INT, ngran_node INT, mcc INT, nb_id INT, cu_du_id TEXT,"
        "frame INT, dl_aggr_tbs INT, dl_curr_tbs INT, pusch_snr REAL, rnti INT,"
        "wb_cqi INT, phr INT)"
    )
    return database


def insert_flexric_row(database, row, node_id=3584):
    values = (int(1.9e15 + row.time_s * 1e6), 2, 505, node_id, None, row.Index, 100 * row.Index, 7)
    values += (row.rsrp + 125.5, row.rnti, int(row.cqi), int(row.phr))
    database.execute(f"INSERT INTO MAC_UE VALUES({','.join('?' * len(values))})", values)


@contextmanager
def serve_srsran_websocket(port, is_subscription_enabled=True):
    """Yield a queue of the connections that have subscribed, as remote_server.cpp handles them."""
    subscribers = queue.Queue()

    def handle_commands(connection):
        for message in connection:
            reply = {"timestamp": "2030-01-01T00:00:00.000"}
            if not isinstance(message, str):
                reply["error"] = "only TEXT messages"
            elif (
                name := json.loads(message)["cmd"]
            ) != "metrics_subscribe" or not is_subscription_enabled:
                reply |= {"error": f"Unknown command type: {name}", "cmd": name}
            connection.send(json.dumps({"cmd": "metrics_subscribe"} | reply))
            if "error" not in reply:
                subscribers.put(connection)

    with serve(handle_commands, LOOPBACK, port, compression=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield subscribers
