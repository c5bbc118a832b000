# SPDX-License-Identifier: GPL-3.0-or-later
"""Conversions between messages and Python values. They avoid the slow generic PMT converters."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import pmt
from gnuradio.agilephy._runtime import (
    convert_value,
    get_fields,
    get_pdu_bytes,
    get_vector,
    make_dict,
    make_float_pdu,
    make_pdu,
)

__all__ = [
    "DONE_MESSAGE",
    "check_number",
    "convert_request",
    "convert_value",
    "describe_value",
    "get_fields",
    "get_integer",
    "get_number",
    "get_pdu_bytes",
    "get_vector",
    "make_dict",
    "make_float_pdu",
    "make_pdu",
    "symbol",
]

Fields = Mapping[str, Any] | None  # A result of `get_fields`.

symbol = lru_cache(maxsize=1024)(pmt.intern)

DONE_MESSAGE = pmt.cons(symbol("done"), pmt.from_long(1))  # Finishes a block, on its port `system`.

_MAX_DESCRIPTION_CHARACTERS = 60


def describe_value(value: Any) -> str:
    """Return the start of the text of a PMT or a Python value, for an error message."""
    return str(value)[:_MAX_DESCRIPTION_CHARACTERS]


def check_number(name: str, value: Any) -> float:
    """Return ``value`` if it is an int or a float, or raise ValueError."""
    if type(value) is float or type(value) is int:
        return value
    if value is None:
        raise ValueError(f"the message has no {name!r}")
    raise ValueError(f"{name} must be a number, got {describe_value(value)}")


def get_number(fields: Fields, key: str, default: float | None = None) -> float:
    """Return the int or float at ``key``. Raises ValueError if it is absent without a default."""
    return check_number(key, fields.get(key, default) if fields else default)


def get_integer(fields: Fields, key: str) -> int:
    """Return the int at ``key``, or raise ValueError."""
    if type(value := get_number(fields, key)) is not int:
        raise ValueError(f"{key} must be an integer, got {value}")
    return value


def convert_request(message: Any) -> Any:
    """Return ``pmt.to_python`` of a message, with a (key . value) pair as a dict."""
    request = pmt.to_python(message)
    is_pair = isinstance(request, tuple) and len(request) == 2 and isinstance(request[0], str)
    return dict([request]) if is_pair else request
