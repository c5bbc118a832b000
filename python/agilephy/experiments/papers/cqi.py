# SPDX-License-Identifier: GPL-3.0-or-later
"""Tables 1a and 3 of Torres-Alvarado et al., and leave-one-run-out scores."""

from dataclasses import replace
from pathlib import Path

# First, so that OpenMP is configured before matplotlib can load a runtime shared with scikit-learn.
import agilephy.cqi.training  # noqa: F401

# isort: split
from matplotlib.figure import Figure

from agilephy.cqi.feature_selection import PAPER_COLUMNS, rank_columns
from agilephy.cqi.sources.logs import RanLog, read_logs
from agilephy.cqi.training.evaluation import evaluate
from agilephy.cqi.training.plots import plot_evaluation
from agilephy.cqi.training.recipe import Recipe
from agilephy.experiments.papers.findings import Finding, Reproduction

PAPER = "cqi-classifiers"
NO_DATA_REASON = "put the five runs of doi:10.15783/c7-s58c-qn61 in DATA/cqi/elasticmon/"
RANKING_FIGURE = "Table 1a: the paper's features among the 15 that correlate most with CQI"
HELD_OUT_FIGURE = "leaving one run out, {}: balanced accuracy, %"
NOT_PUBLISHED = "not tried"
SCORE_NAMES = ("balanced accuracy", "sensitivity", "specificity")
SEED_COUNT = 5  # A compromise between the confidence interval and the run time.


def _make_paper_recipe(method: str, **parameters: int) -> Recipe:
    return Recipe(method, features="paper", search=False, parameters=parameters)


TABLE_3 = {
    "tree of depth 6": (_make_paper_recipe("tree"), (95.26, 94.88, 95.64)),
    "tree of depth 5": (_make_paper_recipe("tree", max_depth=5), (95.02, 94.12, 96.91)),
    "MLP": (_make_paper_recipe("mlp"), (94.03, 97.48, 90.57)),
    "logistic regression": (_make_paper_recipe("logistic"), (93.07, 93.14, 92.99)),
    "linear SVM": (_make_paper_recipe("svm"), (92.07, 92.99, 91.13)),
    "RBF SVM": (_make_paper_recipe("svm-rbf"), (92.07,)),
    "boosted trees against the paper's best": (_make_paper_recipe("boosted"), (95.26,)),
}
QUICK_RECIPE = Recipe(features="radio", search=False, parameters={"max_depth": 2, "max_iter": 60})
DEVIATION_REASONS = {
    "tree of depth 5": "the published recalls do not average to the published balanced accuracy",
    "MLP": "we use Adam and batches of 200, not RMSprop and 5; the recalls vary by seed",
    "RBF SVM": "the paper's text has an RBF kernel, but its hardware and table a linear one",
}


def reproduce(quick: bool, data_directory: Path | None) -> Reproduction:
    """Run the paper's protocol, a random 70/30 split of all rows, with several seeds."""
    log_directory = data_directory / "cqi" / "elasticmon" if data_directory else None
    logs = read_logs([log_directory]) if log_directory and log_directory.is_dir() else []
    result = Reproduction()
    for name, (recipe, published) in TABLE_3.items():
        samples = _score_random_splits(logs, recipe, 1 if quick else SEED_COUNT)
        for index, (score, value) in enumerate(zip(SCORE_NAMES, published, strict=False)):
            column = [sample[index] for sample in samples]
            reason = DEVIATION_REASONS.get(name) if logs else NO_DATA_REASON
            figure = f"Table 3, {name}: {score}, %"
            result.findings.append(Finding.from_samples(PAPER, figure, value, column, reason))

    held_out_recipes = {"the paper's tree of depth 5": TABLE_3["tree of depth 5"][0]}
    if quick:
        held_out_recipes["a reduced version of our default"] = QUICK_RECIPE
    else:
        held_out_recipes["our default"] = Recipe()
    if not logs:
        result.findings.append(Finding(PAPER, RANKING_FIGURE, 15, None, reason=NO_DATA_REASON))
        result.findings += [
            Finding(PAPER, HELD_OUT_FIGURE.format(name), NOT_PUBLISHED, None, reason=NO_DATA_REASON)
            for name in held_out_recipes
        ]
        return result
    result.plots["cqi-table-3"] = _plot_table(result.findings)
    top_columns = [rank.column for rank in rank_columns(logs) if "leaks" not in rank.use][:15]
    common_count = len(set(top_columns) & set(PAPER_COLUMNS))
    result.findings.append(
        Finding(PAPER, RANKING_FIGURE, 15, common_count, reason="MCS is left out of both")
    )
    for name, recipe in held_out_recipes.items():
        scores = evaluate(logs, recipe, "run")
        percent = 100 * scores.balanced_accuracy
        result.findings.append(Finding(PAPER, HELD_OUT_FIGURE.format(name), NOT_PUBLISHED, percent))
    result.plots["cqi-unseen-run"] = plot_evaluation(scores)
    return result


def _score_random_splits(logs: list[RanLog], recipe: Recipe, seed_count: int) -> list[list[float]]:
    """Return SCORE_NAMES for each seed. Low quality is the positive class."""
    seeds = range(seed_count if logs else 0)
    results = (evaluate(logs, replace(recipe, seed=seed), "random") for seed in seeds)
    return [
        [100 * score for score in (result.balanced_accuracy, *result.recall)] for result in results
    ]


def _plot_table(findings: list[Finding]) -> Figure:
    rows = [finding for finding in findings if SCORE_NAMES[0] in finding.figure]
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    half_widths = [(row.interval[1] - row.interval[0]) / 2 if row.interval else 0 for row in rows]
    axes.plot([row.published for row in rows], list(TABLE_3), "kx", label="paper")
    axes.errorbar(
        [row.ours or 0 for row in rows], list(TABLE_3), xerr=half_widths, fmt="o", label="ours"
    )
    axes.set(xlabel="Balanced accuracy (%)", title="Table 3: a random split of all rows")
    axes.invert_yaxis()
    axes.legend()
    return figure
