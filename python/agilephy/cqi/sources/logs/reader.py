# SPDX-License-Identifier: GPL-3.0-or-later
"""Finding log files, and detecting the format of each."""

import io
from collections.abc import Collection, Iterable
from pathlib import Path

from agilephy.cqi.sources.columns import (
    RUN_KEY,
    find_line_parser,
    get_column_key,
    is_level,
)
from agilephy.cqi.sources.dialect import (
    CQI_KEY,
)
from agilephy.cqi.sources.identity import (
    IDENTITY_KEYS,
)
from agilephy.cqi.sources.logs.builder import LegacyLogError, build_log
from agilephy.cqi.sources.logs.ran_log import RanLog, RanLogList
from agilephy.cqi.sources.logs.record_tables import (
    ColumnFilter,
    is_json,
    parse_line_table,
    read_json_table,
    read_sqlite_table,
)
from agilephy.cqi.sources.schema import is_structural, match_schema
from agilephy.cqi.sources.stacks import flexran, flexric
from agilephy.util.tables import MAX_BYTES, TextTable, open_bytes, parse_table

LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".log", ".gz", ".db", ".sqlite")
SIGNATURE_BYTES = 1 << 20  # A console's start-up messages may precede its first report.

LogPaths = Path | str | Iterable[Path | str]


def read_logs(
    paths: LogPaths, label: str | None = None, only: Collection[str] | None = None
) -> RanLogList:
    """Return `read_log` of each path. A directory expands to the logs that it contains.

    A log with only 2G and 3G rows is left out, unless no other log remains.
    """
    files: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        matches = [path]
        if path.is_dir():
            entries = sorted(path.glob("[!.]*"))
            matches = [entry for entry in entries if entry.suffix.lower() in LOG_SUFFIXES]
        if not matches:
            raise ValueError(f"{path} contains no log ({', '.join(LOG_SUFFIXES)})")
        files += matches
    if not files:
        raise ValueError("paths must name at least one log")
    logs, errors = [], []
    for file in files:
        try:
            logs.append(read_log(file, label, only))
        except LegacyLogError as error:
            errors.append(str(error))
    if errors and not logs:
        raise LegacyLogError("; ".join(errors))
    return RanLogList(logs, (f"{error}, and was left out" for error in errors))


def read_log(
    path: Path | str, label: str | None = None, only: Collection[str] | None = None
) -> RanLog:
    """Read a log, detecting the format from its content. Raises ValueError for invalid input.

    Args:
        path: A table, a JSON file, a stack's text log, or a FlexRIC database.
        label: The name of the CQI column, if no dialect defines it.
        only: The measurements to load; None loads all.
    """
    label_key = get_column_key(label or CQI_KEY)
    requested_keys = set(map(get_column_key, only or ()))
    required_keys = {label_key, RUN_KEY, flexran.SORT_KEY, *requested_keys}

    def is_required(name: str) -> bool:
        return only is None or get_column_key(name) in required_keys or is_structural(name)

    def is_text(name: str) -> bool:
        return get_column_key(name) in IDENTITY_KEYS or get_column_key(name) == RUN_KEY

    table, notes = _read_table(str(path), is_required, is_text)
    if not table.has_header:
        raise ValueError(f"{path} has no header row, and columns are matched by name")
    _reject_duplicate_columns(table)
    schema = match_schema(table.names)
    if label and label_key not in schema.names:
        raise ValueError(f"{path} has no column {label!r}")
    return build_log(table, schema, label_key, None if only is None else requested_keys, notes)


def _read_table(
    path: str, is_required: ColumnFilter, is_text: ColumnFilter
) -> tuple[TextTable, list[str]]:
    """Return the table of a file of any format, and warnings about skipped lines."""
    with io.BufferedReader(open_bytes(path)) as file:
        if is_json(file.peek()):
            return read_json_table(file, path, is_required), []
        if file.peek().startswith(flexric.SQLITE_MAGIC):
            return read_sqlite_table(path, is_required), []
        data = file.read(SIGNATURE_BYTES)
        parser = find_line_parser(data.decode(errors="replace"))
        if parser is None:
            return parse_table(data, path, is_required, is_text, file), []
        data += file.read(MAX_BYTES + 1 - len(data))
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES >> 30} GiB; split it")
    table = parse_line_table(data, path, is_required, parser)
    count = parser.malformed_count
    return table, [f"{count} malformed lines were skipped"] if count else []


def _reject_duplicate_columns(table: TextTable) -> None:
    names: dict[str, str] = {}
    for name in table.names:
        key = get_column_key(name)
        if key in names and (key == CQI_KEY or is_level(key)):
            raise ValueError(f"{table.source}: {names[key]!r} and {name!r} denote the same column")
        names.setdefault(key, name)
