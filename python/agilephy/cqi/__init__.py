# SPDX-License-Identifier: GPL-3.0-or-later
"""Classification of channel quality from RAN measurements, without CQI reports.

The public names are imported on first use, so that classification does not import scikit-learn.
"""

import importlib
from typing import Any

_EXPORTS = {
    "sources.logs": ("RanLog", "read_log", "read_logs"),
    "feature_selection": ("rank_columns",),
    "training.recipe": ("Recipe",),
    "training.trainer": ("train",),
    "training.evaluation": ("CqiEvaluation", "evaluate", "evaluate_model"),
    "model": ("CqiModel", "load_model"),
    "batch": ("classify_logs",),
    "classifier": ("Classifier", "CqiDecision"),
    "sources.live.source": ("LiveSource",),
}
_MODULE_BY_NAME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
