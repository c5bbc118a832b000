# SPDX-License-Identifier: GPL-3.0-or-later
"""Scores predictors on a whole trace."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from agilephy.offload.cores.predictor import LANES
from agilephy.predict.methods import Linear, Mlp, Samples, get_setting_names
from agilephy.predict.predictor import Predictor, make_predictor, resolve_method
from agilephy.util.fixed_point import Fixed
from agilephy.util.key_values import parse_value, split_assignment
from agilephy.util.target import Target, TargetLike

CHUNK_VALUES = 6000  # Bounds the latency of KeyboardInterrupt for the slowest method.
HEADROOM = 4  # For a fixed-point regression's overshoot.


@dataclass(frozen=True)
class PredictionScore:
    """The mean squared error of one method at one horizon. Missing values are excluded.

    Attributes:
        name: The requested method name, and ``method`` the method that it resolved to.
        mse: float64 [n_axes].
        to_hold: The ratio of ``mse`` to that of hold-last, float64 [n_axes]; 1 where both are 0.
    """

    name: str
    method: str
    horizon: int
    mse: Samples
    to_hold: Samples


def compute_mse(errors: Samples) -> Samples:
    """Return the mean square of each column of ``errors`` [T, n_axes], ignoring NaN."""
    counts: Any = len(errors)
    if (is_missing := np.isnan(errors)).any():
        errors, counts = np.where(is_missing, 0.0, errors), counts - is_missing.sum(axis=0)
    with np.errstate(invalid="ignore"):  # einsum is several times faster than sum on few columns.
        return np.einsum("ij,ij->j", errors, errors) / counts


def score_method(
    x: Samples, name: str, horizon: int, target: TargetLike = "host", **settings: Any
) -> tuple[PredictionScore, Samples]:
    """Return a method's score on x[T, n_axes], and its predictions.

    The networks and fixed point need a scale. Unless one is given, each axis gets its own, from
    its peak over the whole trace.
    """
    if len(x) <= horizon:
        raise ValueError(f"a horizon of {horizon} needs more than {len(x)} rows")
    y = np.empty_like(x)
    width = x.shape[1] if Target.parse(target).is_host else LANES
    for first_axis in range(0, x.shape[1], width):
        columns = x[:, first_axis : first_axis + width]
        with closing(
            make_predictor(name, columns.shape[1], horizon, target=target, **settings)
        ) as predictor:
            scales = None if "scale" in settings else _compute_scales(columns, predictor)
            _predict_in_chunks(predictor, columns, scales, y[:, first_axis : first_axis + width])
    errors = x[:-horizon] - x[horizon:]
    hold_mse, is_missing = compute_mse(errors), np.isnan(errors)
    np.subtract(y[:-horizon], x[horizon:], out=errors, where=~is_missing)
    mse = compute_mse(errors)
    with np.errstate(divide="ignore", invalid="ignore"):
        to_hold = np.where(mse == hold_mse, 1.0, mse / hold_mse)
    return PredictionScore(name, predictor.method, horizon, mse, to_hold), y


def _predict_in_chunks(
    predictor: Predictor, x: Samples, scales: Samples | None, output: Samples
) -> None:
    chunk_rows = max(CHUNK_VALUES // x.shape[1], 1)
    # Unlike a broadcast row of a few axes, a whole chunk of scales gives NumPy one long loop.
    scale_rows = None if scales is None else np.tile(scales, (chunk_rows, 1))
    for start in range(0, len(x), chunk_rows):
        chunk = x[start : start + chunk_rows]
        if scale_rows is None:
            output[start : start + chunk_rows] = predictor.process(chunk)
        else:
            factors = scale_rows[: len(chunk)]
            output[start : start + chunk_rows] = predictor.process(chunk / factors) * factors


def _compute_scales(x: Samples, predictor: Predictor) -> Samples | None:
    """Return each axis's scale, float64 [n_axes], or None if the method needs none."""
    settings = predictor.settings
    if isinstance(settings, Mlp):
        target_peak = 1.0
    elif isinstance(settings, Linear) and isinstance(settings.number_format, Fixed):
        target_peak = -settings.number_format.min_code * settings.number_format.step / HEADROOM
    else:
        return None
    peaks = [np.fmax.reduce(np.abs(axis), initial=0.0) for axis in x.T]
    return np.ldexp(1 / target_peak, np.frexp(peaks)[1])  # Powers of two scale exactly.


def parse_method_settings(
    assignments: Sequence[str], names: Sequence[str], target: Target
) -> dict[str, dict[str, Any]]:
    """Return settings by method name. Each ``KEY=VALUE`` applies to all methods that have KEY."""
    setting_names = {name: get_setting_names(resolve_method(name, target)) for name in names}
    settings: dict[str, dict[str, Any]] = {name: {} for name in names}
    for assignment in assignments:
        key, text = split_assignment(assignment.lower())
        matching_names = [name for name in names if key in setting_names[name]]
        if not matching_names:
            raise ValueError(f"none of {', '.join(names)} has the setting {key!r}")
        for name in matching_names:
            # The format 14.10 must not become the float 14.1.
            settings[name][key] = text if key == "number_format" else parse_value(text)
    return settings


def compare_methods(
    x: Samples, settings: Mapping[str, Mapping[str, Any]], horizon: int, target: Target
) -> Iterator[tuple[PredictionScore, Samples]]:
    """Yield `score_method` of the hold-last baseline, then of each other method in ``settings``."""
    yield score_method(x, "hold", horizon)
    for name, method_settings in settings.items():
        if name != "hold":
            yield score_method(x, name, horizon, target, **method_settings)
