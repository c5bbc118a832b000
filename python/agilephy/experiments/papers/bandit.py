# SPDX-License-Identifier: GPL-3.0-or-later
"""The bandit results of "Towards Intelligent Reconfigurable Wireless Physical Layer"."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from agilephy.bandit import CHANGING, PAPER, BanditResult, play
from agilephy.bandit.evaluation.plots import plot_pulls, plot_regret
from agilephy.experiments.papers.findings import PHY_PAPER, Finding, Reproduction

# Fig. 8: the slots in which channel 2 was chosen, by the number of channels.
DEMO_PULLS = {5: 7287, 4: 7772}
DEMO_REASON = (
    "The paper shows one run, and its text names neither the algorithm nor alpha. Ours is a mean; "
    "the standard deviation of single runs is {:.0f}."
)
WORD_LENGTHS = {None: "works", 27: "works", 11: "works", 6: "fails"}
TIE_BREAK_CASE = ("mu2", 6)
TIE_BREAK_REASON = (
    "The paper gives no binary point. With ours, the best channel happens to be the first of those "
    "that tie."
)
# GLR-klUCB's regret on its own two problems (Besson, Kaufmann, Maillard and Seznec).
PUBLISHED_CHANGE_REGRET: dict[str, float | str] = {
    "change1": 74,
    "change2": 113,
    "change3": "not tried",
}
TRACE_PATH = Path("channels/grenoble.k7.gz")


def _make_finding(
    figure: str, published: float | str, samples: ArrayLike, reason: str | None = None
) -> Finding:
    return Finding.from_samples(PHY_PAPER, figure, published, np.ravel(samples), reason)


def _add_demo_findings(reproduction: Reproduction, runs: int, policies: list[str]) -> None:
    demo = PAPER["demo"]
    assert demo.deviations is not None
    for n, published in DEMO_PULLS.items():
        problem = replace(demo, levels=demo.levels[..., :n], deviations=demo.deviations[:n])
        for policy in policies:
            pulls = play(policy, problem, runs, seed=n).pulls[:, 1]
            figure = f"Fig. 8: slots of 10,000 on channel 2, of {n} channels, {policy}"
            reason = DEMO_REASON.format(pulls.std())
            reproduction.findings.append(_make_finding(figure, published, pulls, reason))


def _add_word_length_findings(reproduction: Reproduction, runs: int, names: list[str]) -> None:
    results: dict[str, dict[str, BanditResult]] = {name: {} for name in names}
    for name in names:
        for bits, verdict in WORD_LENGTHS.items():
            label = f"{bits} bits" if bits else "floating point"
            result = results[name][label] = play("ucb", PAPER[name], runs, word_length=bits)
            figure = f"Figs. 11, 12: share of slots on the best channel of {name}, UCB, {label}"
            reason = TIE_BREAK_REASON if (name, bits) == TIE_BREAK_CASE else None
            reproduction.findings.append(_make_finding(figure, verdict, result.best_share, reason))
    reproduction.plots["bandit_word_length"] = plot_pulls(results)


def _add_regret_findings(reproduction: Reproduction, runs: int, policies: list[str]) -> None:
    results = {
        name: {policy: play(policy, problem, runs, seed) for policy in policies}
        for seed, (name, problem) in enumerate((PAPER | CHANGING).items())
    }
    for policy in policies:
        totals = np.sum([results[name][policy].regret for name in PAPER], axis=0)
        published = "no figure" if policy.startswith("ucb") else "not tried"
        figure = f"Sections VI, VII-A: regret of {policy}, summed over the five distributions"
        reproduction.findings.append(_make_finding(figure, published, totals))
    for name, published_regret in PUBLISHED_CHANGE_REGRET.items():
        figure = f"Beyond the paper: regret of default on {name}, beside GLR-klUCB's"
        reproduction.findings.append(
            _make_finding(figure, published_regret, results[name]["default"].regret)
        )
    reproduction.plots["bandit_regret"] = plot_regret(results)


def _add_trace_findings(reproduction: Reproduction, data_directory: Path | None) -> None:
    from agilephy.bandit.evaluation.traces import load_trace

    path = data_directory / TRACE_PATH if data_directory else None
    problem = load_trace(path) if path and path.is_file() else None
    for policy in ("default", "ucb"):
        figure = f"Beyond the paper: regret of {policy} on the links of the Grenoble trace"
        if problem:
            regret = play(policy, problem, problem.levels.shape[1]).regret
            reproduction.findings.append(_make_finding(figure, "not tried", regret))
        else:
            reason = f"needs {TRACE_PATH} in the data directory, from Inria's 6TiSCH simulator"
            reproduction.findings.append(
                Finding(PHY_PAPER, figure, "not tried", None, reason=reason)
            )


def reproduce(quick: bool, data_directory: Path | None) -> Reproduction:
    """Return the demo, the word-length study, and regret beside that of the newer policies."""
    reproduction = Reproduction()
    runs = 20 if quick else 300
    paper_policies = ["ucb-t"] if quick else ["ucb", "ucb-v", "ucb-t"]
    _add_demo_findings(reproduction, runs, paper_policies)
    _add_word_length_findings(
        reproduction, runs, ["mu1"] if quick else ["mu1", "mu2", "mu3", "mu4"]
    )
    newer_policies = [] if quick else ["kl-ucb", "thompson"]
    _add_regret_findings(reproduction, runs, ["default", *paper_policies, *newer_policies])
    _add_trace_findings(reproduction, data_directory)
    return reproduction
