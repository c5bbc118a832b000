# SPDX-License-Identifier: GPL-3.0-or-later
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

class FeatureKind:
    __members__: ClassVar[dict[str, FeatureKind]]

class FeatureSpec:
    def __init__(
        self, input_index: int, kind: FeatureKind, is_level: bool, fill: float, span: int, /
    ) -> None: ...

class FeatureExtractor:
    def __init__(self, features: Sequence[FeatureSpec], /) -> None: ...
    def process_report(
        self, ue_index: int, time: float, report: Sequence[float], /
    ) -> tuple[NDArray[np.float32], bool]: ...
    def process_rows(
        self, ue_indices: ArrayLike, times: ArrayLike, columns: Sequence[ArrayLike], /
    ) -> NDArray[np.float32]: ...
    def reset_ue(self, ue_index: int, /) -> None: ...

class TreeModel:
    def __init__(
        self,
        nodes: Sequence[tuple[float, int, int, int]],
        roots: ArrayLike,
        leaf_scores: ArrayLike,
        base_scores: ArrayLike,
        classes: ArrayLike,
        feature_count: int,
        forecast_weights: ArrayLike,
        class_layer: ArrayLike,
        /,
    ) -> None: ...
    def predict_rows(
        self, rows: ArrayLike, /
    ) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float64] | None]: ...
    def predict_row(self, row: ArrayLike, /) -> tuple[int, float, float | None]: ...
