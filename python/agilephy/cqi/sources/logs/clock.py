# SPDX-License-Identifier: GPL-3.0-or-later
"""The clock of a log's table, and the time order of its rows."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agilephy.cqi.sources.columns import (
    CLOCK_KEYS,
    TIME_FORMATS,
    get_seconds_per_tick,
)
from agilephy.util.tables import TextTable

TIME_FORMAT_SAMPLE_ROWS = 100  # A time format is tried on these rows before the whole column.
# A clock has restarted if under 1/100 of its steps go backward, each into 1/100 of its range.
# A log that was sorted by another column has more backward steps than that.
CLOCK_RESTART_RATIO = 100


def parse_clock(
    table: TextTable, names: dict[str, str], notes: list[str]
) -> tuple[str | None, NDArray[np.float64] | None]:
    """Return the key of the first valid clock and its seconds, float64 [rows], or two Nones."""
    for key in filter(names.__contains__, CLOCK_KEYS):
        if table.is_numeric(names[key]):
            ticks = table.get_numbers(names[key])
            ticks = np.where(np.isinf(ticks), np.nan, ticks)
            return key, ticks * get_seconds_per_tick(key, float(np.nanmedian(ticks)))
        text = table.get_text(names[key])
        sample = text[:TIME_FORMAT_SAMPLE_ROWS]
        for time_format in ("ISO8601", *TIME_FORMATS):
            if pd.to_datetime(sample, format=time_format, errors="coerce", utc=True).notna().any():
                times = pd.to_datetime(text, format=time_format, errors="coerce", utc=True)
                return key, ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta("1s")).to_numpy()
        notes.append(f"{names[key]} is not a number or a year-first date; rows stay in file order")
    return None, None


def sort_by_time(
    time: NDArray[np.float64], ue: NDArray[np.int64], run: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return row indices, int64 [rows], oldest first. The sort is stable for equal or NaN times."""
    time = pd.Series(time).ffill().bfill().to_numpy()
    indices, steps = np.arange(len(time)), np.diff(time)
    if not (steps < 0).any():
        return indices
    if (steps < 0).sum() > (steps > 0).sum():
        indices = indices[::-1]
    # After a clock restart, long segments overlap in time; sorting would interleave them.
    streams = pd.Series(time[indices]).groupby([run[indices], ue[indices]])
    if any(_has_clock_restart(times.to_numpy()) for _, times in streams):
        return indices
    return indices[np.lexsort((time[indices], run[indices]))]


def _has_clock_restart(times: NDArray[np.float64]) -> bool:
    restart_times = times[1:][np.diff(times) < 0]
    is_near_start = restart_times - times.min() < np.ptp(times) / CLOCK_RESTART_RATIO
    return 0 < len(restart_times) < len(times) / CLOCK_RESTART_RATIO and bool(is_near_start.all())
