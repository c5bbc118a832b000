# SPDX-License-Identifier: GPL-3.0-or-later
"""A RAN log in memory, and a list of logs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from agilephy.cqi.sources.columns import (
    get_column_key,
)
from agilephy.cqi.sources.dialect import (
    CQI_KEY,
)


@dataclass(frozen=True)
class RanLog:
    """Reports in time order. Every array has the shape [reports].

    Attributes:
        name: The file's path.
        columns: float64 measurements by `get_column_key`, NaN where blank, without the label.
        column_names: The name of each key of ``columns``.
        cqi: float64 label, 0..15, NaN where missing.
        ue: int64 index into ``ue_names``.
        ue_names: The UE identities.
        time_s: float64 report times, or None if the log has no clock.
        run: int64 index of the value in the column ``run``; 0 without that column.
        line: int64 line number of the report in the file.
        notes: Warnings about skipped rows and columns.
        renamed_keys: The key in ``columns`` of each of the file's keys that has a standard name.
        label: The name of the CQI column.
    """

    name: str
    columns: dict[str, NDArray[np.float64]]
    column_names: dict[str, str]
    cqi: NDArray[np.float64]
    ue: NDArray[np.int64]
    ue_names: list[str]
    time_s: NDArray[np.float64] | None
    run: NDArray[np.int64]
    line: NDArray[np.int64]
    notes: list[str] = field(default_factory=list)
    renamed_keys: dict[str, str] = field(default_factory=dict)
    label: str = CQI_KEY

    def __len__(self) -> int:
        return len(self.cqi)

    def get_key(self, name: str) -> str:
        """Return the key in ``columns`` for a column's standard or written ``name``."""
        key = get_column_key(name)
        return self.renamed_keys.get(key, key)

    def find_values(self, name: str) -> NDArray[np.float64] | None:
        """Return the measurement or the CQI that ``name`` denotes, or None if the log lacks it."""
        if get_column_key(name) == get_column_key(self.label):
            return None if np.isnan(self.cqi).all() else self.cqi
        return self.columns.get(self.get_key(name))

    def get_stream_indices(self) -> NDArray[np.int64]:
        """Return dense indices, int64 [reports], equal for the reports of one UE in one run."""
        if not self.run.any():
            return self.ue
        return np.unique(self.run * len(self.ue_names) + self.ue, return_inverse=True)[1]

    def require_cqi(self) -> None:
        """Raise ValueError if no report has a CQI."""
        if np.isnan(self.cqi).all():
            raise ValueError(
                f"{self.name} has no CQI in 0..15. If its column has another name, "
                "pass that name as the label"
            )


class RanLogList(list[RanLog]):
    """Logs, and in ``skipped`` a message for each file that was left out."""

    def __init__(self, logs: Iterable[RanLog] = (), skipped: Iterable[str] = ()) -> None:
        super().__init__(logs)
        self.skipped = list(skipped)

    def select_labelled(self) -> "RanLogList":
        """Return the logs that have a CQI. Raises ValueError if there is none."""
        labelled = RanLogList(skipped=self.skipped)
        for log in self:
            if np.isnan(log.cqi).all():
                labelled.skipped.append(f"{log.name} has no CQI, and was left out")
            else:
                labelled.append(log)
        if not labelled:
            self[0].require_cqi()
        return labelled
