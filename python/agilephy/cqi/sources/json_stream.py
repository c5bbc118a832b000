# SPDX-License-Identifier: GPL-3.0-or-later
"""Splitting a stream of JSON objects. orjson and `json.JSONDecoder.raw_decode` do the parsing.

The streaming libraries do not fit: ijson and msgspec give no line number for an object, and both
reject NaN and commas between top-level objects. msgspec returns nothing of a truncated input, and
ijson takes twice as long.
"""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

BLOCK_CHARACTERS = 1 << 22  # Bounds memory, while few records span two blocks.
MAX_RECORD_CHARACTERS = 1 << 26  # A longer incomplete record is reported as invalid JSON.

SEPARATORS = re.compile(r"[\s,\[\]\ufeff]*")
_PARTIAL_TOKEN = re.compile(r"[^{}\[\],:\s]*\s*\Z")
_DECODER = json.JSONDecoder()


class JsonObjectReader:
    """Iterates over ``(line_number, object)``, with one block of the file in memory.

    The objects may be concatenated, one per line, or the elements of a list.

    Attributes:
        is_truncated: After iteration, whether the file ended inside an object.
    """

    def __init__(self, file: io.TextIOBase, source: str, first_line_number: int) -> None:
        self._file = file
        self._source = source
        self._first_line_number = first_line_number
        self._use_orjson = True
        self.is_truncated = False

    def _decode_object(self, text: str, offset: int) -> tuple[Any, int]:
        """Return the value at ``offset`` and its end offset.

        orjson is faster but needs the end offset, so it is tried up to the next line that starts
        with a brace. After one failure, `raw_decode` handles the rest of the block.
        """
        if self._use_orjson and (end := text.find("\n{", offset)) > 0:
            with contextlib.suppress(orjson.JSONDecodeError):
                return orjson.loads(text[offset:end]), end
        self._use_orjson = False
        return _DECODER.raw_decode(text, offset)

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        text, offset, line_number = "", 0, self._first_line_number
        while True:
            counted_offset, self._use_orjson = offset, True
            try:
                while True:
                    offset = SEPARATORS.match(text, offset).end()  # type: ignore[union-attr]
                    line_number += text.count("\n", counted_offset, offset)
                    counted_offset = offset
                    record, offset = self._decode_object(text, offset)
                    if type(record) is not dict:
                        raise json.JSONDecodeError("Expecting an object", "{", 0)
                    yield line_number, record
            except RecursionError:
                raise ValueError(f"{self._source}, line {line_number}: nested too deeply") from None
            except json.JSONDecodeError as error:
                if not is_end_of_input(error) or len(text) - offset > MAX_RECORD_CHARACTERS:
                    raise ValueError(
                        f"{self._source}, line {line_number}: invalid JSON: {error.msg}"
                    ) from None
            block = self._file.read(BLOCK_CHARACTERS)
            if not block:
                self.is_truncated = offset < len(text)
                return
            text, offset = text[offset:] + block, 0


def is_end_of_input(error: json.JSONDecodeError) -> bool:
    """Return whether more text could make the document of ``error`` valid."""
    return error.msg.startswith("Unterminated") or bool(_PARTIAL_TOKEN.match(error.doc, error.pos))
