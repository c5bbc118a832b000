# SPDX-License-Identifier: GPL-3.0-or-later
"""The SQLite database of a FlexRIC xApp (src/xApp/db/sqlite3/sqlite3_wrapper.c).

The xApp drops and creates its tables when it starts, and then appends rows in WAL mode.
OpenAirInterface's agent reports a CQI and SNRs of 0 until it has measured them.
"""

import sqlite3
from pathlib import Path
from typing import Any

from agilephy.cqi.sources.dialect import CQI_KEY, LogDialect, make_placeholders

SQLITE_MAGIC = b"SQLite format 3\0"
BATCH_ROWS = 1024  # Bounds memory, and the time for which a query holds back a WAL checkpoint.

DIALECT = LogDialect(
    aliases={
        "tstamp": "timestamp",
        **dict.fromkeys(("nbid", "e2nodenbid"), "nodeid"),
        **dict.fromkeys(("cuduid", "e2nodecuduid"), "duid"),
    },
    signature_keys=("dlaggrtbs", "ngrannode"),
    placeholders=make_placeholders(0, CQI_KEY, "puschsnr", "pucchsnr"),
    excluded_keys=(
        "frame",
        *(prefix + key for prefix in ("", "e2node") for key in ("mcc", "mnc", "mncdigitlen")),
    ),
)


def connect_database(path: Path | str) -> sqlite3.Connection:
    """Open a database read-only."""
    return sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)


def read_rows(database: sqlite3.Connection, last_row_id: int) -> list[tuple[int, dict[str, Any]]]:
    """Return the row ID and the report of up to `BATCH_ROWS` rows after ``last_row_id``."""
    query = "SELECT rowid, * FROM MAC_UE WHERE rowid > ? ORDER BY rowid LIMIT ?"
    cursor = database.execute(query, (last_row_id, BATCH_ROWS))
    names = [column[0] for column in cursor.description[1:]]
    return [(row[0], dict(zip(names, row[1:], strict=True))) for row in cursor.fetchall()]
