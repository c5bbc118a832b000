# SPDX-License-Identifier: GPL-3.0-or-later
"""Classification of whole logs. Only the columns that the model requires are loaded."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from agilephy.cqi.model import MODEL_FAMILIES, NO_CLASS, OUTPUT_DECIMALS, CqiModel, load_candidates
from agilephy.cqi.sources.logs import RanLog, RanLogList, read_logs
from agilephy.cqi.sources.logs.reader import LogPaths
from agilephy.util.csv_writer import LOG_DECIMALS, write_table
from agilephy.util.target import TargetLike


@dataclass(frozen=True)
class ClassifiedLogs:
    """The result of `classify_logs`.

    Attributes:
        model: The model that was used.
        logs: The input logs. Their notes list the missing features of unclassified reports.
        rows: One row per report: log, line, time_s, ue, label, class and probability; and
            forecast_cqi if the model has a horizon.
    """

    model: CqiModel
    logs: RanLogList
    rows: pd.DataFrame

    def write_csv(self, path: Path) -> None:
        """Write ``rows`` as CSV. An unclassified report has empty cells."""
        write_table(path, dict(self.rows.items()))

    def get_report_columns(self) -> dict[str, Any]:
        """Return the arrays line, label (NO_CLASS if unclassified) and floats, each [reports]."""
        float_names = self.rows.columns.intersection(["probability", "forecast_cqi"])
        return {
            "line": np.ascontiguousarray(self.rows["line"]),
            "label": self.rows["label"].to_numpy(np.int64, na_value=NO_CLASS),
            **{name: np.ascontiguousarray(self.rows[name]) for name in float_names},
        }

    def build_summary(self) -> dict[str, Any]:
        """Return the number of reports in each class, in total and per UE."""
        groups = self.rows.groupby(["log", "ue"], observed=True, sort=False)
        ue_indices, labels = groups.ngroup().to_numpy(), self.get_report_columns()["label"]
        names = [*self.model.class_names, None]  # NO_CLASS, which is -1, indexes the last.
        cells = ue_indices * len(names) + np.where(labels == NO_CLASS, len(names) - 1, labels)
        counts = np.bincount(cells, minlength=groups.ngroups * len(names)).reshape(-1, len(names))
        latest_labels = self.rows["label"].groupby(ue_indices).last().fillna(NO_CLASS)
        first_rows = groups.head(1)
        return {
            "model": self.model.source,
            "method": self.model.metadata.method,
            "target": str(self.model.target),
            "rows": len(self.rows),
            **self._format_counts(counts.sum(axis=0).tolist()),
            "ues": [
                {"log": log_name, "ue": ue, **self._format_counts(row), "latest": names[label]}
                for log_name, ue, row, label in zip(
                    first_rows["log"], first_rows["ue"], counts.tolist(), latest_labels, strict=True
                )
            ],
        }

    def _format_counts(self, counts: list[int]) -> dict[str, Any]:
        by_class = dict(zip(self.model.class_names, counts[:-1], strict=True))
        return {"counts": by_class, "unclassified": counts[-1]}


def classify_logs(
    paths: LogPaths, model: Path | str = "default", target: TargetLike = "host"
) -> ClassifiedLogs:
    """Classify logs. ``default`` selects the shipped model whose columns the first log has."""
    candidates = load_candidates(model, target)
    feature_sets = [candidate.metadata.features for candidate in candidates]
    label = feature_sets[0].columns[0] if candidates[0].metadata.forecast else None
    logs = read_logs(paths, label, [name for features in feature_sets for name in features.columns])
    missing = [features.find_missing_columns(logs[0]) for features in feature_sets]
    if len(candidates) > 1 and all(missing):
        requirements = "; ".join(
            f"{name} requires {', '.join(columns)}"
            for name, columns in zip(MODEL_FAMILIES, missing, strict=True)
        )
        raise ValueError(
            f"no shipped model matches {logs[0].name} ({requirements}); train a model on such logs"
        )
    with closing(candidates[missing.index([]) if [] in missing else 0]) as selected:
        frames = [_classify_log(selected, log) for log in logs]
    return ClassifiedLogs(selected, logs, pd.concat(frames, ignore_index=True))


def _classify_log(model: CqiModel, log: RanLog) -> pd.DataFrame:
    labels, probabilities, forecasts = model.predict_log(log)
    rows = pd.DataFrame(
        {
            "log": pd.Categorical.from_codes(np.zeros(len(log), int), [log.name]),
            "line": log.line,
            "time_s": np.nan if log.time_s is None else log.time_s.round(LOG_DECIMALS),
            "ue": pd.Categorical.from_codes(log.ue, log.ue_names),
            "label": pd.arrays.IntegerArray(labels, labels < 0),
            "class": pd.Categorical.from_codes(labels, model.class_names),
            "probability": probabilities.astype(float).round(OUTPUT_DECIMALS),
        },
        copy=False,
    )
    return rows if forecasts is None else rows.assign(forecast_cqi=forecasts.round(OUTPUT_DECIMALS))
