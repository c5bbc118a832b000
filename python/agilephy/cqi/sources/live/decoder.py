# SPDX-License-Identifier: GPL-3.0-or-later
"""Incremental decoding of a live stream into flat reports. An invalid record is skipped."""

import codecs
import json
import re
from collections import deque
from typing import Any

import orjson

from agilephy.cqi.sources.columns import (
    CLOCK_KEYS,
    NESTED_MEMBERS,
    find_line_parser,
    flatten_report,
    get_column_key,
)
from agilephy.cqi.sources.dialect import LineParser
from agilephy.cqi.sources.json_records import extract_ue_reports
from agilephy.cqi.sources.json_stream import SEPARATORS, is_end_of_input
from agilephy.cqi.sources.live.status import MAX_RECORD_BYTES, TOO_LONG_REASON, SourceStatus

MAX_TITLE_LINES = 16  # The lines that are kept while the format is unknown.

_JSON_START = re.compile(r'^[\ufeff \t\[]*\{\s*"', re.MULTILINE)
# A brace in the first column, or directly after another record. Nested objects are indented.
_RECORD_START = re.compile(r"(?<=[\n}])\{")
_DIGIT = re.compile(r"\d")
_JSON_DECODER = json.JSONDecoder()

Reports = list[dict[str, Any]]


class JsonDecoder:
    """Decodes concatenated JSON records, which may be split anywhere."""

    def __init__(self, status: SourceStatus) -> None:
        self._status = status
        self._pending = ""
        self._is_skipping = False  # Whether the text up to the next record is already counted.
        self._has_ue_lists = False

    def decode_message(self, text: str) -> Reports:
        """Decode a datagram. One that is a whole record ends any incomplete record before it."""
        if self._is_skipping:
            self.discard_pending()
        try:
            record = orjson.loads(text)
        except orjson.JSONDecodeError:
            record = None
        if type(record) is not dict:
            return self.decode_text(text)
        if self._pending:
            self.discard_pending()
        return self._extract_reports(record)

    def decode_text(self, text: str) -> Reports:
        """Return the reports of the records that ``text`` completes."""
        text, offset = self._pending + text, 0
        reports: Reports = []
        while True:
            if self._is_skipping:
                if not (match := _RECORD_START.search(text, offset)):
                    self._pending = text[-1:]
                    return reports
                offset, self._is_skipping = match.start(), False
            offset = SEPARATORS.match(text, offset).end()  # type: ignore[union-attr]
            try:
                record, offset = self._decode_record(text, offset)
            except ValueError as error:
                self._status.skip_record(getattr(error, "msg", str(error)))
                offset, self._is_skipping = offset + 1, True
                continue
            if record is None:
                self._pending = text[offset:]
                return reports
            reports += self._extract_reports(record)

    def discard_pending(self) -> None:
        """Count and drop an incomplete record."""
        if self._pending and not self._is_skipping:
            self._status.skip_record("it is truncated")
        self._pending, self._is_skipping = "", False

    @staticmethod
    def _decode_record(text: str, offset: int) -> tuple[dict[str, Any] | None, int]:
        """Return the record at ``offset`` and its end; or None and ``offset`` if incomplete."""
        if offset == len(text):
            return None, offset
        if text[offset] != "{":
            raise ValueError("it is not a JSON object")
        end = text.find("\n{", offset)
        part = text[offset:end] if end > 0 else text[offset:]
        try:
            return orjson.loads(part), offset + len(part)
        except orjson.JSONDecodeError:
            pass  # Several records, an incomplete one, or one with NaN.
        try:
            record, length = _JSON_DECODER.raw_decode(part)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except json.JSONDecodeError as error:
            if end > 0 or not is_end_of_input(error):
                raise
            if len(part) > MAX_RECORD_BYTES:
                raise ValueError(TOO_LONG_REASON) from None
            return None, offset
        return record, offset + length

    def _extract_reports(self, record: dict[str, Any]) -> Reports:
        try:
            if (reports := extract_ue_reports(record)) is not None:
                self._has_ue_lists = True
                return reports
            return [] if self._has_ue_lists or not _is_report(record) else [flatten_report(record)]
        except RecursionError:
            self._status.skip_record("it is nested too deeply")
            return []


def _is_report(record: dict[str, Any]) -> bool:
    """Return False for another layer's metrics and for a reply, whose only number is a time."""
    return any(
        name in NESTED_MEMBERS or (_is_number(value) and get_column_key(name) not in CLOCK_KEYS)
        for name, value in record.items()
    )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) or (type(value) is str and value.lstrip("-")[:1].isdigit())


class StreamDecoder:
    """Decodes JSON, a stack's text format or a table, whichever the stream first shows.

    Args:
        status: Counts the skipped records.
        has_messages: Whether each chunk is a datagram or a WebSocket message.
    """

    def __init__(self, status: SourceStatus, has_messages: bool) -> None:
        self._status, self._has_messages = status, has_messages
        self._text_decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._json_decoder = JsonDecoder(status) if has_messages else None
        self._parser: LineParser | None = None
        self._title_lines: deque[str] = deque(maxlen=MAX_TITLE_LINES)
        self._partial_line = ""
        self._is_line_too_long = False

    def decode_chunk(self, data: bytes) -> Reports:
        """Return the reports that ``data`` completes. Empty bytes mean that the input is idle."""
        if not data:
            return [] if self._partial_line else self._flush_parser()
        if self._json_decoder and self._has_messages:
            return self._json_decoder.decode_message(data.decode(errors="replace"))
        text = self._text_decoder.decode(data)
        if self._json_decoder:
            return self._json_decoder.decode_text(text)
        text = self._partial_line + text
        if not self._parser and (match := _JSON_START.search(text)):
            self._json_decoder, self._partial_line = JsonDecoder(self._status), ""
            return self._json_decoder.decode_text(text[match.start() :])
        return self._decode_lines(text)

    def end_input(self, is_last_line_complete: bool) -> Reports:
        """Return the last reports before the input ends or starts anew."""
        self._text_decoder.reset()
        if self._json_decoder:
            self._json_decoder.discard_pending()
        elif self._partial_line and is_last_line_complete:
            return self._decode_lines(self._partial_line + "\n") + self._flush_parser()
        elif self._partial_line:
            self._status.skip_record("it is truncated")
        self._partial_line, self._is_line_too_long = "", False
        return self._flush_parser()

    def _decode_lines(self, text: str) -> Reports:
        *lines, self._partial_line = text.split("\n")
        if lines and self._is_line_too_long:
            lines, self._is_line_too_long = lines[1:], False
        if len(self._partial_line) > MAX_RECORD_BYTES or self._is_line_too_long:
            if not self._is_line_too_long:
                self._status.skip_record(TOO_LONG_REASON)
            self._partial_line, self._is_line_too_long = "", True
        if not self._parser and lines and lines[-1].strip("\ufeff \t\r[") == "{":
            self._partial_line = f"{lines.pop()}\n{self._partial_line}"  # Indented JSON may follow.
        reports = []
        for line in lines:
            if parser := self._parser or self._detect_parser(line):
                if completed := parser.parse_line(line, 0):
                    reports.append(completed[1])
                if parser.malformed_count:
                    parser.malformed_count = 0
                    self._status.skip_record(f"the line {line[:40]!r} is malformed")
        return reports

    def _detect_parser(self, line: str) -> LineParser | None:
        self._title_lines.append(line.removeprefix("\ufeff").rstrip("\r"))
        self._parser = find_line_parser(line)
        if not self._parser and _DIGIT.search(line):
            from agilephy.cqi.sources.live.table_parser import detect_table  # Imports pandas.

            self._parser = detect_table(list(self._title_lines))
        return self._parser

    def _flush_parser(self) -> Reports:
        completed = self._parser and self._parser.flush_report()
        return [completed[1]] if completed else []
