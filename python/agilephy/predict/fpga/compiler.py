# SPDX-License-Identifier: GPL-3.0-or-later
"""Compiles a method into the program that the predictor core runs for each sample."""

from collections.abc import Sequence
from typing import NamedTuple

from agilephy.offload.cores import predictor as core
from agilephy.predict.methods import Guarded, Linear, Mlp


class HistoryOperand(NamedTuple):
    """The ``SAMPLE`` or the ``PREDICTION`` of ``age`` samples ago."""

    source: str
    age: int


Operand = int | HistoryOperand  # An int is a variable's index.


class Program:
    """Instructions and initial variable values. The last stored result is the prediction.

    Attributes:
        guard_horizon: The horizon of the core's fallback to hold-last, or 0 without it.
    """

    def __init__(self) -> None:
        self.instructions: list[int] = []
        self.values: list[float] = []
        self.guard_horizon = 0
        self._ready_cycle: dict[Operand, int] = {}
        self.zero = self.allocate_variable()

    def allocate_variable(self, value: float = 0.0) -> int:
        """Return the index of a new variable with the initial ``value``."""
        if len(self.values) == core.VARIABLES:
            raise ValueError(
                f"the method needs more than the core's {core.VARIABLES} weights and variables"
            )
        self.values.append(value)
        return len(self.values) - 1

    def assign(
        self,
        target: int,
        products: Sequence[tuple[Operand, int]],
        *,
        plus: int | None = None,
        gate: int | None = None,
        relu: bool = False,
    ) -> None:
        """Add ``target = plus + sum(products)``, or ``target = product if gate > 0 else 0``."""
        start = core.START["FROM_C" if gate is None else "GATED"]
        store = core.STORE["RELU" if relu else "PLAIN"]
        c = plus or gate or self.zero
        for index, (a, b) in enumerate(products):
            while any(self._ready_cycle.get(v, 0) > len(self.instructions) for v in (a, b, c)):
                self._emit_instruction(self.zero, B=self.zero)  # A no-op: an operand is not ready.
            is_last = index == len(products) - 1
            self._emit_instruction(
                a, B=b, C=c, TARGET=target, START=start * (index == 0), STORE=store * is_last
            )
        self._ready_cycle[target] = len(self.instructions) - 1 + core.RESULT_DELAY

    def _emit_instruction(self, a: Operand, **fields: int) -> None:
        source, fields["A"] = a if isinstance(a, HistoryOperand) else ("VARIABLE", a)
        if fields["A"] > core.MAX_HISTORY_LAG:
            raise ValueError(
                f"the horizon needs more history than the core's {core.MAX_HISTORY_LAG} samples"
            )
        if len(self.instructions) == core.PROGRAM_WORDS:
            raise ValueError(
                f"the method needs more than the core's {core.PROGRAM_WORDS} instructions"
            )
        fields["SOURCE"] = core.SOURCE[source]
        self.instructions.append(sum(value << core.FIELDS[name] for name, value in fields.items()))


def compile_method(settings: Linear | Mlp, horizon: int) -> Program:
    """Return a method's program, or raise ValueError if it does not fit the core."""
    if isinstance(settings, Linear):
        return _compile_regression(settings, horizon)
    return _compile_network(settings, horizon)


def _compile_regression(settings: Linear, horizon: int) -> Program:
    """Return the program of lib/predict/regression.h's FirFilter."""
    program = Program()
    taps = [program.allocate_variable(tap) for tap in settings.compute_taps(horizon)]
    program.assign(
        program.allocate_variable(),
        [(HistoryOperand("SAMPLE", age), tap) for age, tap in enumerate(taps)],
    )
    if isinstance(settings, Guarded):
        program.guard_horizon = min(horizon, core.MAX_HISTORY_LAG)
    return program


def _compile_network(settings: Mlp, horizon: int) -> Program:
    """Return the program of lib/predict/network.h's Network."""
    program = Program()
    eta, alpha = settings.number_format.quantize([settings.learning_rate, settings.penalty])
    one, rate, minus_rate, minus_penalty = map(program.allocate_variable, (1, eta, -eta, -alpha))
    weights = [program.allocate_variable(weight) for weight in settings.make_initial_weights()]
    width = settings.inputs + 1
    neurons = [weights[j * width : (j + 1) * width] for j in range(settings.hidden)]
    output = weights[settings.hidden * width :]
    hidden, deltas = ([program.allocate_variable() for _ in neurons] for _ in range(2))
    y, gradient = program.allocate_variable(), program.allocate_variable()

    def emit_neuron(
        target: int, neuron_weights: list[int], inputs: Sequence[Operand], relu: bool
    ) -> None:
        program.assign(
            target,
            list(zip(inputs, neuron_weights[:-1], strict=True)),
            plus=neuron_weights[-1],
            relu=relu,
        )

    def emit_forward_pass(age: int) -> list[Operand]:
        inputs: list[Operand] = (
            [HistoryOperand("PREDICTION", age + 1)] if settings.recurrent else []
        )
        inputs += [HistoryOperand("SAMPLE", age + i) for i in range(settings.inputs - len(inputs))]
        for target, neuron in zip(hidden, neurons, strict=True):
            emit_neuron(target, neuron, inputs, relu=True)
        emit_neuron(y, output, hidden, settings.output_relu)
        return inputs

    def emit_weight_update(
        neuron_weights: list[int], delta: int, inputs: Sequence[Operand]
    ) -> None:
        for weight, factor in zip(neuron_weights, [*inputs, one], strict=True):
            decay = [(weight, minus_penalty)] if settings.penalty else []
            program.assign(weight, [(factor, delta), *decay], plus=weight)

    inputs = emit_forward_pass(horizon)
    program.assign(gradient, [(HistoryOperand("SAMPLE", 0), rate), (y, minus_rate)])
    for delta, weight, active in zip(deltas, output[:-1], hidden, strict=True):
        program.assign(delta, [(gradient, weight)], gate=active)
    emit_weight_update(output, gradient, hidden)
    for neuron, delta in zip(neurons, deltas, strict=True):
        emit_weight_update(neuron, delta, inputs)
    emit_forward_pass(0)
    return program
