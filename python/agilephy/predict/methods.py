# SPDX-License-Identifier: GPL-3.0-or-later
"""The prediction methods: their settings, and the kernel that runs each on the host."""

import math
import re
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from agilephy.offload.cores.predictor import FORMAT, MAX_CORE_WORD_BITS, MAX_HISTORY_LAG
from agilephy.predict import _kernels_predict as kernels
from agilephy.util.fixed_point import Fixed, Float, NumberFormat
from agilephy.util.validation import check_integer, check_range

Samples = NDArray[np.float64]

MAX_WINDOW = 10_000
MAX_NEURONS = 256
MAX_WORD_BITS = 26  # So that a sum of products fits in 64 bits.
_FLOAT_FORMATS = {"float32": Float(32), "float64": Float(64)}


@dataclass(frozen=True)
class Hold:
    """Zero-order hold: the prediction is the last sample."""

    def make_host_kernel(self, n_axes: int, horizon: int) -> kernels.MultiAxisKernel:
        return kernels.make_hold(n_axes)


@dataclass(frozen=True)
class Multiscale:
    """Least squares on eight time scales, with shrinkage towards the last sample.

    It has no settings. lib/predict/multiscale.h describes it.
    """

    def make_host_kernel(self, n_axes: int, horizon: int) -> kernels.MultiAxisKernel:
        return kernels.make_multiscale(n_axes, horizon)


@dataclass(frozen=True)
class Rls:
    """Adaptive least squares on the last ``order`` differences."""

    order: int = 4
    forgetting: float = 0.999

    def __post_init__(self) -> None:
        check_integer("order", self.order, 1, kernels.MAX_ORDER)
        check_range("forgetting", self.forgetting, 0, 1)

    def make_host_kernel(self, n_axes: int, horizon: int) -> kernels.MultiAxisKernel:
        return kernels.make_rls(n_axes, horizon, self.order, self.forgetting)


@dataclass(frozen=True)
class QuantizedMethod:
    """The settings of the methods that run in any number format.

    Attributes:
        number_format: Of every sample, weight and intermediate result.
        scale: Samples are divided by this at the input, and predictions multiplied by it.
    """

    number_format: NumberFormat = Float()  # noqa: RUF009 (It is frozen.)
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.scale, Real) and 0 < self.scale < math.inf):
            raise ValueError(f"scale must be a number above 0, got {self.scale!r}")
        number_format = self.number_format
        if not isinstance(number_format, NumberFormat):
            raise ValueError(
                f"number_format must be like '18.14' or 'float32', got {number_format!r}"
            )
        if isinstance(number_format, Fixed) and not (
            number_format.signed
            and number_format.rounding == "nearest"
            and 1 <= number_format.fraction_bits <= number_format.bits - 2 <= MAX_WORD_BITS - 2
        ):
            raise ValueError(
                f"a fixed-point format must be signed, round to nearest, have up to "
                f"{MAX_WORD_BITS} bits and at least 2 integer bits and 1 fraction bit, "
                f"got {number_format}"
            )


@dataclass(frozen=True)
class Linear(QuantizedMethod):
    """The least-squares line through the last ``window`` + 1 samples (M + 1 in Silva et al.)."""

    window: int = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("window", self.window, 1, MAX_WINDOW)

    def compute_taps(self, horizon: int) -> list[float]:
        """Return each sample's weight, newest first. They add up to 1, even in fixed point."""
        times = self.window / 2 - np.arange(self.window + 1)
        exact = 1 / len(times) + times * (times[0] + horizon) / (times @ times)
        number_format = self.number_format
        if isinstance(number_format, Float):
            return exact.tolist()
        taps = (
            np.diff(np.round(exact.cumsum() / number_format.step), prepend=0) * number_format.step
        )
        if (number_format.quantize(taps) != taps).any():
            raise ValueError(
                f"window {self.window} at horizon {horizon} needs a weight of {taps[0]:.4g}, which "
                f"{number_format.bits}.{number_format.fraction_bits} bits cannot represent; "
                "increase the window"
            )
        return taps.tolist()

    def make_host_kernel(self, n_axes: int, horizon: int) -> kernels.MultiAxisKernel:
        if self.number_format == Float(64):
            return kernels.make_line(n_axes, horizon, self.window)
        return kernels.make_filter(n_axes, self.number_format, self.compute_taps(horizon))


@dataclass(frozen=True)
class Guarded(Linear):
    """`Linear` in fixed point, with a fallback to hold-last. lib/predict/guard.h describes it.

    It holds the last sample at horizons above MAX_HISTORY_LAG.
    """

    number_format: Fixed = FORMAT

    def __post_init__(self) -> None:
        super().__post_init__()
        number_format = self.number_format
        if not (isinstance(number_format, Fixed) and number_format.bits <= MAX_CORE_WORD_BITS):
            raise ValueError(
                f"guarded needs a fixed-point number_format of up to {MAX_CORE_WORD_BITS} bits, "
                f"got {number_format}"
            )

    def compute_taps(self, horizon: int) -> list[float]:
        return super().compute_taps(horizon) if horizon <= MAX_HISTORY_LAG else [1.0]

    def make_host_kernel(self, n_axes: int, horizon: int) -> kernels.MultiAxisKernel:
        return kernels.make_guarded_filter(
            n_axes,
            self.number_format.bits,
            self.number_format.fraction_bits,
            self.compute_taps(horizon),
            min(horizon, MAX_HISTORY_LAG),
        )


@dataclass(frozen=True)
class Mlp(QuantizedMethod):
    """MLP-BP: a network with one hidden ReLU layer, which learns from every sample.

    Attributes:
        inputs: The number of past values at the input.
        hidden: Neurons in the hidden layer.
        learning_rate: The eta of Silva et al.
        penalty: The weight decay per sample; their alpha.
        output_relu: Whether the output has a ReLU, as theirs has, and so cannot be negative.
        seed: Seeds random initial weights. With None the network is initialized as hold-last.
    """

    recurrent: ClassVar[bool] = False
    inputs: int = 4
    hidden: int = 4
    learning_rate: float = 0.008
    penalty: float = 0.0
    output_relu: bool = False
    seed: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("inputs", self.inputs, 1, MAX_NEURONS)
        check_integer("hidden", self.hidden, 1, MAX_NEURONS)
        check_range("learning_rate", self.learning_rate, 0, 1)
        check_range("penalty", self.penalty, 0, 1)
        if self.recurrent and self.inputs < 2:
            raise ValueError("a recurrent network needs at least 2 inputs")
        if not (self.seed is None or (isinstance(self.seed, Integral) and self.seed >= 0)):
            raise ValueError(f"seed must be a non-negative integer, got {self.seed!r}")

    def make_initial_weights(self) -> list[float]:
        """Return each hidden neuron's weights and bias, then the output's."""
        rng = np.random.default_rng(self.seed or 0)
        hidden = rng.uniform(0, 0.5, (self.hidden, self.inputs + 1))
        hidden[1::2, :-1] *= -1  # Half of the neurons respond to negative values.
        output = rng.uniform(-0.5, 0.5, self.hidden + 1)
        if self.seed is None and self.hidden >= 2:  # x = ReLU(x) - ReLU(-x).
            hidden[:2] = output[:] = 0
            hidden[:2, int(self.recurrent)] = output[:2] = 1, -1
        return [*hidden.ravel().tolist(), *output.tolist()]

    def make_host_kernel(self, n_axes: int, horizon: int) -> kernels.MultiAxisKernel:
        return kernels.make_network(n_axes, horizon, self.number_format, self)


@dataclass(frozen=True)
class Rmlp(Mlp):
    """RMLP-BP: the same, with the network's previous output as its first input."""

    recurrent: ClassVar[bool] = True


Method = Hold | Multiscale | Rls | Linear | Mlp
METHODS: dict[str, type[Method]] = {
    "multiscale": Multiscale,
    "hold": Hold,
    "linear": Linear,
    "guarded": Guarded,
    "mlp": Mlp,
    "rmlp": Rmlp,
    "rls": Rls,
}


def get_setting_names(method: str) -> list[str]:
    """Return the settings that a method has."""
    return [field.name for field in fields(METHODS[method])]


def make_method(method: str, settings: dict[str, Any]) -> Method:
    """Return a method with its settings, or raise ValueError naming the invalid one."""
    setting_names = get_setting_names(method)
    if unknown := sorted(set(settings) - set(setting_names)):
        raise ValueError(
            f"{method} has no setting {unknown[0]!r}; it has {', '.join(setting_names) or 'none'}"
        )
    if isinstance(number_format := settings.get("number_format"), str):
        match = re.fullmatch(r"(\d+)\.(\d+)", number_format)
        parsed = (
            Fixed(int(match[1]), int(match[2]))
            if match
            else _FLOAT_FORMATS.get(number_format, number_format)
        )
        settings = {**settings, "number_format": parsed}
    return METHODS[method](**settings)
