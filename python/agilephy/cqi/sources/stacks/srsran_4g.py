# SPDX-License-Identifier: GPL-3.0-or-later
"""The JSON metrics of srsRAN 4G's eNB (srsenb/src/metrics_json.cc).

Each value is a mean over the reporting period, and a mean of no samples keeps its default of 0.
"""

from agilephy.cqi.sources.dialect import CQI_KEY, LogDialect, make_placeholders

UE_WRAPPER = "ue_container"
IS_WRAPPED_KEY = "iswrapped"  # The JSON reader sets it to 1 in a report inside `UE_WRAPPER`.

DIALECT = LogDialect(
    aliases={"dlcqi": CQI_KEY, "ulphr": "phr", "uernti": "rnti"},
    cell_lists=("cell_list", "sector_list"),
    cell_wrappers=("cell_container", "sector_container"),
    ue_lists=("ue_list",),
    report_wrappers=(UE_WRAPPER,),
    signature_keys=("uernti", "ulphr", "ulpuschrssi", "dlcqioffset"),
    placeholders=make_placeholders(0, "ulsnr", "ulpuschrssi", "ulpucchrssi", "ulpucchni", "phr"),
)
