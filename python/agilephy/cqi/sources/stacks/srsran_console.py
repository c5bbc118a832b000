# SPDX-License-Identifier: GPL-3.0-or-later
"""The table that srsRAN Project's gNB prints on its console (scheduler_metrics_consumers.cpp).

The header repeats, and its columns differ between releases. Each column gets the name that it has
in the JSON metrics, so that one model serves both.
"""

import re
from typing import Any

from agilephy.cqi.sources.dialect import LineParser

_FIRST_UPLINK_HEADING = "pusch"
_NAMES = {  # By heading; {} is dl or ul.
    "ri": "{}_ri",
    "mcs": "{}_mcs",
    "brate": "{}_brate",
    "ok": "{}_nof_ok",
    "nok": "{}_nof_nok",
    "(%)": "{}_error_percent",
    "pusch": "pusch_snr_db",
    "rsrp": "pusch_rsrp_db",
    "ta": "ta_ns",
}
_WORDS = {"n/a": None, "ovl": 0.0}  # An overload is an RSRP of at least 0 dB.
_EXPONENTS = {"f": -15, "p": -12, "n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9}
_QUANTITY = re.compile(r"(-?\d+(?:\.\d*)?)([fpnumkMG]?)[s%]?")
_ROW_START = re.compile(r"\b[0-9a-f]{1,4} \| ")


def _parse_cell(name: str, cell: str) -> Any:
    if name in ("pci", "rnti"):
        return cell
    if cell in _WORDS:
        return _WORDS[cell]
    if not (match := _QUANTITY.fullmatch(cell)):
        raise ValueError(f"{name} must be a number, got {cell!r}")
    exponent = _EXPONENTS[match[2]] - (_EXPONENTS["n"] if name == "ta_ns" else 0)
    return float(f"{match[1]}e{exponent}")


class SrsranConsoleParser(LineParser):
    """Reads each row under the latest header. A prefix, such as Docker's timestamp, is ignored."""

    SIGNATURE = re.compile(r"pci +rnti +\| +cqi +(ri|mcs) ")

    def __init__(self) -> None:
        super().__init__()
        self._names: list[str] = []

    def parse_line(self, line: str, line_number: int) -> tuple[int, dict[str, Any]] | None:
        if header := self.SIGNATURE.search(line):
            self._read_header(line[header.start() :])
        elif self._names and (start := _ROW_START.search(line)):
            pci = line[: start.start()].split()[-1:]
            cells = pci + line[start.start() :].replace("|", " ").split()
            try:
                pairs = zip(self._names, cells, strict=True)
                return line_number, {name: _parse_cell(name, cell) for name, cell in pairs}
            except ValueError:
                self.malformed_count += 1
        return None

    def _read_header(self, header: str) -> None:
        self._names, direction = [], "dl"
        for heading in header.replace("|", " ").split():
            if heading == _FIRST_UPLINK_HEADING:
                direction = "ul"
            self._names.append(_NAMES[heading].format(direction) if heading in _NAMES else heading)
