# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy cqi train``, ``evaluate`` and ``rank``."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agilephy import cqi
from agilephy.cli.cqi.common import LabelOption, LogsArgument, read_labelled_logs
from agilephy.cli.options import JsonOption, TargetOption, make_output_option, make_plot_option
from agilephy.cli.output import print_json, print_table
from agilephy.util.atomic import atomic_write
from agilephy.util.key_values import parse_assignment

if TYPE_CHECKING:
    from agilephy.cqi.training.evaluation import CqiEvaluation
    from agilephy.cqi.training.recipe import Recipe

METHOD_NAMES = "default, boosted, tree, logistic, svm, svm-rbf or mlp"
PLOT_DPI = 150

FeaturesOption = Annotated[
    str,
    typer.Option(
        help="radio (levels in dB), all, default (the better of those), paper, or columns: a,b,c."
    ),
]
BoundariesOption = Annotated[
    str,
    typer.Option(help="The lowest CQI of each class except the first, as in 7,10, or all."),
]
BalanceOption = Annotated[
    str, typer.Option(help="Class balancing: default, runs, weights, smote-tomek or none.")
]
SearchOption = Annotated[
    bool, typer.Option(help="Run a grid search, or use the parameters of Torres-Alvarado et al.")
]
ParametersOption = Annotated[
    list[str] | None, typer.Option("--set", help="A scikit-learn parameter, as in max_depth=5.")
]
HorizonOption = Annotated[
    int,
    typer.Option(
        metavar="REPORTS", help="Forecast the CQI this many reports ahead, using the past CQI too."
    ),
]
SeedOption = Annotated[int, typer.Option(help="The seed of all random choices.")]


def _parse_boundaries(text: str) -> tuple[int, ...]:
    try:
        return tuple(range(1, 16) if text.lower() == "all" else map(int, text.split(",")))
    except ValueError:
        raise ValueError(f"--boundaries must be all, or CQIs as in 7,10; got {text!r}") from None


def _build_recipe(context: typer.Context) -> Recipe:
    """Return the recipe from the options common to train and evaluate."""
    options = context.params
    return cqi.Recipe(
        method=options["model"],
        boundaries=_parse_boundaries(options["boundaries"]),
        parameters=dict(map(parse_assignment, options["settings"] or ())),
        horizon=options["horizon"],
        **{name: options[name] for name in ("features", "balance", "search", "target", "seed")},
    )


def train(
    context: typer.Context,
    logs: LogsArgument,
    output: Annotated[Path, make_output_option("--output", "-o", help="The ONNX file to write.")],
    model: Annotated[str, typer.Option(help=f"{METHOD_NAMES}.")] = "default",
    label: LabelOption = None,
    features: FeaturesOption = "default",
    boundaries: BoundariesOption = "7",
    balance: BalanceOption = "default",
    search: SearchOption = True,
    settings: ParametersOption = None,
    seed: SeedOption = 0,
    horizon: HorizonOption = 0,
    credit: Annotated[str, typer.Option(help="The data's source, stored in the model.")] = "",
    fixed: Annotated[
        Path | None, make_output_option(help="Also write the fixed-point model, as JSON.")
    ] = None,
    target: TargetOption = "host",
    json: JsonOption = False,
) -> None:
    """Train a model on all logs and print its training score. Use evaluate for a test score."""
    from agilephy.cqi.fpga.fixed_point import serialize_fixed_model

    recipe = _build_recipe(context).resolve_defaults()
    ran_logs = read_labelled_logs(logs, label)
    with ExitStack() as stack:
        paths = [stack.enter_context(atomic_write(path)) for path in (output, fixed) if path]
        trained = stack.enter_context(closing(cqi.train(ran_logs, recipe, credit)))
        training_scores = cqi.evaluate_model(ran_logs, trained)
        forecast = cqi.evaluate(ran_logs, recipe).forecast if horizon else None
        paths[0].write_bytes(trained.content)
        if fixed:
            paths[1].write_bytes(serialize_fixed_model(trained))
    summary = {
        "model": recipe.method,
        "target": target,
        "output": str(output),
        "rows": training_scores.rows,
        "classes": trained.class_names,
        **training_scores.folds[0],
        "training_balanced_accuracy": training_scores.balanced_accuracy,
        "fixed_point_balanced_accuracy": training_scores.fixed_point_balanced_accuracy,
        "forecast": forecast,
    }
    if json:
        return print_json(summary)
    print(f"Wrote {output}: {recipe.method} for {target}, from {training_scores.rows} rows")
    print(f"Parameters: {_format_parameters(trained.metadata.parameters)}")
    print(f"Features: {', '.join(trained.metadata.features.names)}")
    print(
        f"Balanced accuracy on the training rows: {training_scores.balanced_accuracy:.2%}; "
        f"in fixed point {training_scores.fixed_point_balanced_accuracy:.2%}"
    )
    if forecast:
        print(_format_forecast(forecast))
    return None


def evaluate(
    context: typer.Context,
    logs: LogsArgument,
    model: Annotated[
        str, typer.Option(help=f"{METHOD_NAMES}; or a trained model, scored on all rows.")
    ] = "default",
    split: Annotated[
        str | None,
        typer.Option(help="run (the default), time (the default for one log) or random."),
    ] = None,
    label: LabelOption = None,
    features: FeaturesOption = "default",
    boundaries: BoundariesOption = "7",
    balance: BalanceOption = "default",
    search: SearchOption = True,
    settings: ParametersOption = None,
    seed: SeedOption = 0,
    horizon: HorizonOption = 0,
    plot: Annotated[
        Path | None, make_plot_option(help="Plot the result: .png, .pdf or .svg.")
    ] = None,
    target: TargetOption = "host",
    json: JsonOption = False,
) -> None:
    """Score a method on rows that are held out from both training and tuning."""
    from agilephy.cqi.model import is_model_name

    recipe = _build_recipe(context)
    ran_logs = read_labelled_logs(logs, label)
    with ExitStack() as stack:
        plot_path = plot and stack.enter_context(atomic_write(plot))
        if is_model_name(model):
            if split or recipe != cqi.Recipe(model, target=target):
                raise ValueError("a trained model accepts neither --split nor training options")
            trained = stack.enter_context(closing(cqi.load_model(model, target)))
            result = cqi.evaluate_model(ran_logs, trained)
        else:
            result = cqi.evaluate(ran_logs, recipe, split)
        if plot_path:
            from agilephy.cqi.training.plots import plot_evaluation

            plot_evaluation(result).savefig(plot_path, dpi=PLOT_DPI)
    (print_json if json else _print_evaluation)(result)


def _format_parameters(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())


def _format_forecast(forecast: dict[str, Any]) -> str:
    return (
        f"Mean squared error at horizon {forecast['horizon']}, on held-out rows: "
        f"{forecast['mse']:.3f}; repeating the last CQI: {forecast['last_value_mse']:.3f}"
    )


def _print_evaluation(result: CqiEvaluation) -> None:
    if result.forecast:
        print(_format_forecast(result.forecast), end="\n\n")
    scores = {
        f"{result.model} on {result.target}": result.balanced_accuracy,
        f"{result.model} in fixed point": result.fixed_point_balanced_accuracy,
        "majority class": result.baselines["majority"],
        "last CQI (requires CQI reports)": result.baselines["last_value"],
    }
    print_table(
        ["", "balanced accuracy"],
        [(name, f"{score:.2%}") for name, score in scores.items()],
        f"{result.rows} held-out rows; split: {result.split}",
    )
    print()
    print_table(
        ["run", "rows", "balanced accuracy", "accuracy"],
        [
            (run["name"], run["rows"], f"{run['balanced_accuracy']:.2%}", f"{run['accuracy']:.2%}")
            for run in result.runs
        ],
    )
    print()
    rows = zip(result.classes, result.confusion, result.recall, strict=True)
    print_table(
        ["true \\ predicted", *result.classes, "recall"],
        [(name, *counts, f"{recall:.2%}" if any(counts) else "") for name, counts, recall in rows],
    )
    for note in result.notes:
        print(f"Note: {note}.")


def rank(logs: LogsArgument, label: LabelOption = None, json: JsonOption = False) -> None:
    """Rank the columns by their correlation with the CQI, as Torres-Alvarado et al. do."""
    ran_logs = read_labelled_logs(logs, label)
    ranking = cqi.rank_columns(ran_logs)
    if json:
        return print_json([entry._asdict() for entry in ranking])
    rows = [(column, f"{correlation:+.3f}", use) for column, correlation, use in ranking]
    return print_table(["column", "correlation", "default use"], rows)
