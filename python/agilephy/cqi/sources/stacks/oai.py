# SPDX-License-Identifier: GPL-3.0-or-later
"""OpenAirInterface's nrMAC_stats.log (dump_mac_stats in openair2/LAYER2/NR_MAC_gNB/main.c).

A UE's report is a header line and several lines that start with its RNTI. Their fields differ
between versions, so each is matched by its own label. The gNB prints the same lines on its console.
"""

import re
from typing import Any

from agilephy.cqi.sources.dialect import CQI_KEY, LineParser

_HEADER = re.compile(
    r"UE (?:ID (?P<index>\d+) )?RNTI (?P<rnti>[0-9a-f]{4}) .*\bPH (?P<phr>-?\d+) dB"
)
_FIELDS = re.compile(r"UE (?:ID )?(?P<ue>[0-9a-f]{1,4}): (?P<text>.*)")
_SINR = re.compile(r"average SINR (-?\d+)\.(-?\d)")  # Both parts of a negative value have a sign.
_ROUNDS = re.compile(r"([du])lsch_rounds ([\d/]*\d)")


def _compile_fields(**patterns: str) -> dict[str, re.Pattern[str]]:
    return {name: re.compile(pattern + r"(-?\d+(?:\.\d+)?)") for name, pattern in patterns.items()}


_MCS = r"\bMCS (?:\(\d+\) )?"
# Older versions print an average RSRP of 0 for no measurement.
_HEADER_FIELDS = _compile_fields(rsrp=r"average RSRP (?!\S+ \(0 meas)")
_FIELDS_BY_DIRECTION = {
    "d": _compile_fields(
        dlsch_errors_total="dlsch_errors ",
        pucch0_dtx_total="pucch0_DTX ",
        pucch_snr="SNR ",
        pucch_rssi="RSSI ",
        dl_bler="BLER ",
        dl_mcs=_MCS,
    ),
    "u": _compile_fields(
        ulsch_errors_total="ulsch_errors ",
        ulsch_dtx_total="ulsch_DTX ",
        pusch_snr="SNR ",
        pusch_rssi="RSSI ",
        ul_bler="BLER ",
        ul_mcs=_MCS,
    ),
    "": _compile_fields(
        cqi=r"\bCQI ",
        dl_ri=r"\bCQI \d+,? RI ",
        dl_bytes_total=r"(?:MAC: +TX +|dlsch_total_bytes )",
        ul_bytes_total=r"(?:MAC: .* RX +|ulsch_total_bytes_received )",
    ),
}


class OaiStatsParser(LineParser):
    """Completes a report at the first line that does not belong to it."""

    SIGNATURE = re.compile(r"UE (ID \d+ )?RNTI [0-9a-f]{4} ")

    def __init__(self) -> None:
        super().__init__()
        self._report: dict[str, Any] = {}
        self._ue = ""
        self._first_line_number = 0

    def parse_line(self, line: str, line_number: int) -> tuple[int, dict[str, Any]] | None:
        if (match := _FIELDS.search(line)) and match["ue"] == self._ue:
            direction = ""
            if rounds := _ROUNDS.search(line):
                direction = rounds[1]
                for index, count in enumerate(filter(None, rounds[2].split("/"))):
                    self._report[f"{direction}lsch_round{index}_total"] = float(count)
            self._add_fields(_FIELDS_BY_DIRECTION[direction], match["text"])
            return None
        completed = self.flush_report()
        if header := _HEADER.search(line):
            self._ue, self._first_line_number = header["index"] or header["rnti"], line_number
            self._report = {"rnti": header["rnti"], "phr": float(header["phr"])}
            self._add_fields(_HEADER_FIELDS, line)
            if sinr := _SINR.search(line):
                self._report["sinr"] = float(sinr[1]) + float(sinr[2]) / 10
        elif self.SIGNATURE.search(line):
            self.malformed_count += 1
        return completed

    def flush_report(self) -> tuple[int, dict[str, Any]] | None:
        report, self._report, self._ue = self._report, {}, ""
        if report.get(CQI_KEY) == 0 and "rsrp" not in report:  # Before the first CSI report.
            del report[CQI_KEY]
        return (self._first_line_number, report) if report else None

    def _add_fields(self, patterns: dict[str, re.Pattern[str]], text: str) -> None:
        for name, pattern in patterns.items():
            if match := pattern.search(text):
                self._report[name] = float(match[1])
