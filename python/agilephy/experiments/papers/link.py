# SPDX-License-Identifier: GPL-3.0-or-later
"""The PHY results of "Towards Intelligent Reconfigurable Wireless Physical Layer" (VII-B).

The paper states neither its noise nor its threshold for 16-QAM. Its BER of 25% with 16-QAM, where
QPSK has almost no errors, implies a receiver that corrects the phase but not the gain: below a gain
of 2/3, every outer constellation point is decided as an inner one. This module models that
receiver, and also runs the full link on the same channels.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from agilephy import link
from agilephy.bandit import PAPER, make_policy
from agilephy.experiments.papers.findings import PHY_PAPER, Finding, Reproduction
from agilephy.experiments.shared_band import make_static_scenario
from agilephy.link.options import PAPER_RATES
from agilephy.util.intervals import compute_mean_interval

SYMBOLS_PER_SLOT = 48
NOISE_DB = -22
QAM_GAIN_THRESHOLD = 0.8  # The learned mean gain from which 16-QAM is used.
QPSK_MBPS, RETRY_COST, MAX_RETRIES, MAX_SUCCESS_BER = 50, 0.3, 5, 0.01
LINK_SNR_DB = 10  # At a gain of 1, so that only the best channels carry 16-QAM.

MEANS = {
    **{name: PAPER[name].levels.ravel().tolist() for name in ("mu3", "mu4")},
    "mu5": [0.3, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55],
    "mu6": [0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65],
    "mu7": [0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75],
    "mu8": [0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6],
}
UNSTATED_DEVIATION = 0.1  # Of mu5 to mu8.
PUBLISHED_BER = {
    ("oracle", "switch"): "almost the bandit's",
    ("random", "switch"): "significantly above the bandit's",
    ("bandit", "switch"): "about 0.5 above QPSK's",
    ("bandit", "QPSK"): "the lowest",
    ("bandit", "16-QAM"): "about 25",
}
TABLE_II = {
    "QPSK": (50, 50, 50, 50, 50, 50),
    "16-QAM": (38.7, 76.5, 38.7, 38.8, 45.5, 38.7),
    "switch": (50, 90, 50, 50, 50, 50),
}
LINK_OPTIONS: dict[str, dict] = {
    "QPSK": {"policy": "ucb", "reward": "pilot-power", "rates": PAPER_RATES[:1]},
    "16-QAM": {"policy": "ucb", "reward": "pilot-power", "rates": PAPER_RATES[1:]},
    "switch": {"policy": "ucb", "reward": "pilot-power", "rates": PAPER_RATES},
    "default": {},
}
MODEL_CAVEAT = "The paper's noise, threshold and receiver are inferred; see docs/link.md."

Floats = NDArray[np.float64]


def simulate_bit_error_rates(gains: Floats, bits: int, rng: np.random.Generator) -> Floats:
    """Return the BER for each of ``gains``, float64 [slots]: Gray QPSK (2 bits) or 16-QAM (4)."""
    levels = np.array([-1, 1]) / 2**0.5 if bits == 2 else np.array([-3, -1, 1, 3]) / 10**0.5
    sent = rng.choice(levels, (len(gains), 2 * SYMBOLS_PER_SLOT))
    received = np.abs(gains)[:, None] * sent + rng.normal(
        0, (10 ** (NOISE_DB / 10) / 2) ** 0.5, sent.shape
    )
    error_counts = ((received > 0) != (sent > 0)).sum(axis=1)
    if bits == 4:
        error_counts += ((np.abs(received) > 2 / 10**0.5) != (np.abs(sent) > 2 / 10**0.5)).sum(
            axis=1
        )
    return error_counts / (bits * SYMBOLS_PER_SLOT)


def simulate_uncoded_link(
    name: str, choice: str, slots: int, seed: int
) -> dict[str, tuple[float, float]]:
    """Return the BER in percent and the throughput in Mb/s, for each modulation."""
    rng, means = np.random.default_rng(seed), np.array(MEANS[name])
    deviations = PAPER[name].deviations if name in PAPER else UNSTATED_DEVIATION
    channel_gains = means + deviations * rng.standard_normal((slots, len(means)))  # type: ignore[operator]
    arms = (
        rng.integers(len(means), size=slots)
        if choice == "random"
        else np.full(slots, means.argmax())
    )
    rewards, learned = channel_gains.clip(0, 1).tolist(), np.zeros(slots)
    policy = make_policy("ucb", len(means), seed, word_length=11) if choice == "bandit" else None
    totals, counts = [0.0] * len(means), [0] * len(means)
    for slot in range(slots):
        arm = arms[slot] = policy.select() if policy else int(arms[slot])
        learned[slot] = totals[arm] / max(counts[arm], 1)
        totals[arm] += rewards[slot][arm]
        counts[arm] += 1
        if policy:
            policy.update(arm, rewards[slot][arm])
    gains = channel_gains[np.arange(slots), arms]
    qpsk, qam = (simulate_bit_error_rates(gains, bits, rng) for bits in (2, 4))
    results = {}
    for modulation, threshold in (
        ("QPSK", np.inf),
        ("16-QAM", -np.inf),
        ("switch", QAM_GAIN_THRESHOLD),
    ):
        errors, weights = np.where(learned > threshold, qam, qpsk), 1 + (learned > threshold)
        success_rate = max(float(np.mean(errors <= MAX_SUCCESS_BER)), 1 / (1 + MAX_RETRIES))
        mbps = QPSK_MBPS * weights.mean() / (1 + RETRY_COST * (1 / success_rate - 1))
        results[modulation] = 100 * float(np.average(errors, weights=weights)), float(mbps)
    return results


def measure_link_goodput_mbps(name: str, options: dict, seconds: float, seed: int) -> float:
    """Return the full link's sample-level goodput on channels with these mean gains."""
    snrs_db = [LINK_SNR_DB + 20 * np.log10(gain) for gain in MEANS[name]]
    scenario = make_static_scenario(snrs_db, seed, seconds)
    return link.simulate(scenario, **options).goodput_mbps


def _plot_bars(values: dict[str, Floats], names: list[str], label: str) -> Figure:
    """Plot arrays of [distribution, run]."""
    figure = Figure(figsize=(8, 3.5), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(values)
    for index, (scheme, runs) in enumerate(values.items()):
        means, intervals = zip(*map(compute_mean_interval, runs), strict=True)
        errors = [(high - low) / 2 for low, high in intervals]
        axes.bar(
            np.arange(len(names)) - 0.4 + (index + 0.5) * width,
            means,
            width,
            yerr=errors,
            label=scheme,
        )
    axes.set(ylabel=label, xticks=range(len(names)), xticklabels=names, ylim=(0, None))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def reproduce(quick: bool, data_directory: Path | None) -> Reproduction:
    """Return Figs. 13 and 14 and Table II, and the full link's goodput beside them."""
    result, names = Reproduction(), list(MEANS)
    slots, runs = (3000, range(2)) if quick else (10_000, range(10))
    simulated = {
        choice: [
            [simulate_uncoded_link(name, choice, slots, seed) for seed in runs] for name in names
        ]
        for choice in ("oracle", "random", "bandit")
    }

    def collect_metric(choice: str, modulation: str, column: int) -> Floats:
        return np.array([[run[modulation][column] for run in row] for row in simulated[choice]])

    def add_finding(
        figure: str, published: float | str, samples: Floats, reason: str | None
    ) -> None:
        result.findings.append(Finding.from_samples(PHY_PAPER, figure, published, samples, reason))

    errors = {", ".join(scheme): collect_metric(*scheme, 0) for scheme in PUBLISHED_BER}
    for (scheme, percent), published in zip(errors.items(), PUBLISHED_BER.values(), strict=True):
        add_finding(
            f"Figs. 13, 14: bit errors in %, over mu3 to mu8, {scheme}",
            published,
            percent.mean(axis=0),
            MODEL_CAVEAT,
        )
    throughputs = {modulation: collect_metric("bandit", modulation, 1) for modulation in TABLE_II}
    for modulation, mbps in throughputs.items():
        for name, paper_mbps, samples in zip(names, TABLE_II[modulation], mbps, strict=True):
            add_finding(f"Table II: Mb/s, {name}, {modulation}", paper_mbps, samples, MODEL_CAVEAT)
    link_names, seconds, runs = (names[:2], 0.5, range(2)) if quick else (names, 1.5, range(3))
    goodputs = {
        scheme: np.array(
            [[measure_link_goodput_mbps(n, options, seconds, s) for s in runs] for n in link_names]
        )
        for scheme, options in LINK_OPTIONS.items()
    }
    for scheme, mbps in goodputs.items():
        figure = (
            "Table II on our simulated link: coded goodput in Mb/s, "
            f"{link_names[0]} to {link_names[-1]}, {scheme}"
        )
        add_finding(figure, "not tried", mbps.mean(axis=0), None)
    result.plots = {
        "phy-bit-errors": _plot_bars(errors, names, "Bit errors (%)"),
        "phy-throughput": _plot_bars(throughputs, names, "Uncoded throughput (Mb/s)"),
        "phy-link-goodput": _plot_bars(goodputs, link_names, "Goodput (Mb/s)"),
    }
    return result
