# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading a log of any RAN stack into `RanLog`: UE reports in time order.

`reader` detects a file's format and reads it as a table, which `builder` interprets.
"""

from agilephy.cqi.sources.logs.ran_log import RanLog, RanLogList
from agilephy.cqi.sources.logs.reader import read_log, read_logs

__all__ = ["RanLog", "RanLogList", "read_log", "read_logs"]
