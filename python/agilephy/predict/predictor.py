# SPDX-License-Identifier: GPL-3.0-or-later
"""The interface to every prediction method, on every target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agilephy.offload.cores.predictor import FORMAT, LANES
from agilephy.predict.fpga.compiler import compile_method
from agilephy.predict.fpga.driver import PredictorDriver
from agilephy.predict.methods import METHODS, Linear, Method, Mlp, Samples, make_method
from agilephy.predict.scaling import SampleProcessor, add_conversions
from agilephy.util.fixed_point import Fixed
from agilephy.util.target import Target, TargetLike
from agilephy.util.validation import check_integer

NAMES = ("default", *METHODS)
CORE_METHODS = ("guarded", "linear", "mlp", "rmlp")
MAX_AXES = 4096
MAX_HORIZON = 100_000
MAX_AXIS_STEPS = 1_000_000  # Axes times horizon; each takes up to 200 bytes.


class Predictor:
    """Predicts each axis of a stream, ``horizon`` samples ahead. See `make_predictor`.

    Attributes:
        method: The method's name; for ``default``, the one that it resolves to on this target.
        settings: The method's settings.
    """

    def __init__(
        self, name: str, n_axes: int, horizon: int, target: TargetLike, **settings: Any
    ) -> None:
        self.n_axes, self.target = n_axes, Target.parse(target)
        self._driver: PredictorDriver | None = None
        self.switch(name, horizon, **settings)

    def switch(self, name: str, horizon: int, **settings: Any) -> None:
        """Reset with another method, reloading the core if any. A ValueError changes nothing."""
        check_dimensions(self.n_axes, horizon)
        method = resolve_method(name, self.target)
        if self.target.is_host:
            method_settings = make_method(method, settings)
            process = make_host_processor(method_settings, self.n_axes, [horizon])
        else:
            method_settings = make_method(method, {"number_format": FORMAT, **settings})
            assert isinstance(method_settings, Linear | Mlp)
            driver = self._load_core(method_settings, horizon)
            process = add_conversions(driver.process, method_settings, self.n_axes)
        self.method, self.settings, self.horizon = method, method_settings, horizon
        self._process_samples = process

    def close(self) -> None:
        """Release the core, if the predictor owns one."""
        if self._driver:
            self._driver.close()

    def process(self, x: ArrayLike) -> Samples:
        """Consume x[T, n_axes] and return float64 y, where y[t] predicts x[t + horizon].

        One sample may also be passed as x[n_axes], and a single axis as x[T]; y has the shape of x.
        NaN or infinity marks a missing value, for which the last prediction is repeated.
        """
        samples = np.asarray(x, np.float64)
        if samples.ndim == 2 and samples.shape[1] == self.n_axes:
            return self._process_samples(samples)
        if samples.ndim < 2 and (self.n_axes == 1 or samples.size in (0, self.n_axes)):
            return self._process_samples(samples.reshape(-1, self.n_axes)).reshape(samples.shape)
        raise ValueError(f"expected samples of shape (T, {self.n_axes}), got {samples.shape}")

    def _load_core(self, settings: Linear | Mlp, horizon: int) -> PredictorDriver:
        """Load ``settings`` into the core, which is opened only after they have been validated."""
        check_integer("n_axes of the core", self.n_axes, 1, LANES)
        number_format = settings.number_format
        if not isinstance(number_format, Fixed):
            raise ValueError(
                "the core uses fixed point; omit number_format, or give one like '18.14'"
            )
        program = compile_method(settings, horizon)
        self._driver = self._driver or PredictorDriver(number_format, self.target)
        self._driver.load(program, number_format, self.n_axes)
        return self._driver


def check_dimensions(n_axes: int, horizon: int) -> None:
    """Raise ValueError if ``n_axes``, ``horizon`` or their product is out of range."""
    check_integer("n_axes", n_axes, 1, MAX_AXES)
    check_integer("horizon", horizon, 1, min(MAX_HORIZON, MAX_AXIS_STEPS // n_axes))


def make_host_processor(settings: Method, n_axes: int, horizons: Sequence[int]) -> SampleProcessor:
    """Return a function of float64 [T, len(horizons) * n_axes], with the axes of each horizon."""
    kernel = settings.make_host_kernel(n_axes, horizons[0])
    for horizon in horizons[1:]:
        kernel.append_axes(settings.make_host_kernel(n_axes, horizon))
    return add_conversions(kernel.process, settings, len(horizons) * n_axes)


def resolve_method(name: str, target: Target) -> str:
    """Return the method that ``name`` selects on ``target``, or raise ValueError."""
    if name not in NAMES:
        raise ValueError(f"there is no predictor {name!r}; choose from {', '.join(NAMES)}")
    return target.select_method(name, on_host="multiscale", on_core=CORE_METHODS)


def make_predictor(
    name: str, n_axes: int, horizon: int = 1, *, target: TargetLike = "host", **settings: Any
) -> Predictor:
    """Return a predictor, or raise ValueError naming the invalid argument.

    Args:
        name: One of `NAMES`. ``default`` is ``multiscale`` on the host and ``guarded`` on a core.
        n_axes: The number of values per sample. Each axis is predicted independently.
        horizon: The prediction horizon, in samples.
        target: ``host``, ``verilator`` or ``rfnoc:ARGS``.
        settings: The fields of the method's class in `agilephy.predict.methods`. A
            ``number_format`` may be written as ``"18.14"`` or ``"float32"``.
    """
    return Predictor(name, n_axes, horizon, target, **settings)
