# SPDX-License-Identifier: GPL-3.0-or-later
"""CPU time of a decision and its update, beside river and MABWiser if installed."""

import importlib.util
import shutil
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from agilephy.bandit import make_policy
from agilephy.cli.output import print_table
from timing import time_command

ARMS = (5, 16, 256)
POLICIES = ("default", "thompson", "kl-ucb", "ucb", "ucb-v", "ucb-t", "ucb-t,word_length=11")
RUNS = 1000

PolicyCallbacks = tuple[Callable[[], Any], Callable[[Any, Any], Any]]  # Its select and its update.


def make_agilephy_factory(name: str, **options: Any) -> Callable[[int], PolicyCallbacks]:
    def create_policy(n_arms: int) -> PolicyCallbacks:
        policy = make_policy(name, n_arms, 0, **options)
        return policy.select, policy.update

    return create_policy


def make_river_factory(thompson: bool) -> Callable[[int], PolicyCallbacks]:
    def create_policy(n_arms: int) -> PolicyCallbacks:
        from river import bandit, proba

        policy = bandit.ThompsonSampling(proba.Beta(), seed=0) if thompson else bandit.UCB(delta=1)
        arms = list(range(n_arms))
        return lambda: policy.pull(arms), policy.update

    return create_policy


def make_mabwiser_factory(thompson: bool) -> Callable[[int], PolicyCallbacks]:
    def create_policy(n_arms: int) -> PolicyCallbacks:
        from mabwiser.mab import MAB, LearningPolicy

        arms = list(range(n_arms))
        policy = MAB(arms, LearningPolicy.ThompsonSampling() if thompson else LearningPolicy.UCB1())
        policy.fit(arms, [0] * n_arms)
        return policy.predict, lambda arm, reward: policy.partial_fit([arm], [reward])

    return create_policy


def measure_library_us(
    create_policy: Callable[[int], PolicyCallbacks], n_arms: int, runs: int | None = None
) -> float:
    """Return the minimum CPU time per decision on Bernoulli arms, after the initial round."""
    select, update = create_policy(n_arms)
    rng = np.random.default_rng(0)
    means = rng.random(n_arms) if runs else rng.random(n_arms).tolist()
    times = []
    for slots in (n_arms + 1, *[20 if runs or n_arms > 16 else 300] * 3):
        draws = rng.random((slots, runs)) if runs else rng.random(slots).tolist()
        start = time.process_time()
        for draw in draws:
            arm = select()
            update(arm, (draw < means[arm]) * 1.0)
        times.append((time.process_time() - start) / slots)
    return min(times[1:]) * 1e6 / (runs or 1)


def measure_rows() -> Iterator[tuple[str, list[float]]]:
    for name in POLICIES:
        yield name, [measure_library_us(make_agilephy_factory(name), n) for n in ARMS]
    for name in ("default", "ucb"):
        batch_factory = make_agilephy_factory(name, runs=RUNS)
        yield (
            f"{name}, each of {RUNS} runs",
            [measure_library_us(batch_factory, n, RUNS) for n in ARMS],
        )
    for peer, make_factory in (("river", make_river_factory), ("mabwiser", make_mabwiser_factory)):
        if not importlib.util.find_spec(peer):
            yield f"{peer} is not installed", []
            continue
        for name, thompson in (("UCB", False), ("Thompson", True)):
            yield f"{peer}: {name}", [measure_library_us(make_factory(thompson), n) for n in ARMS]
    if shutil.which("verilator"):
        core = make_agilephy_factory("default", target="verilator")
        yield "default, verilator", [measure_library_us(core, n) for n in ARMS[:2]]


def main() -> None:
    table = [
        (
            name,
            *(f"{us:.3g}" if us < 100 else f"{us:.0f}" for us in times),
            *[""] * (len(ARMS) - len(times)),
        )
        for name, times in measure_rows()
    ]
    print_table(("", *(f"{n} arms" for n in ARMS)), table, "Microseconds per decision and update")
    cases = ("demo --policy default --runs 1", "demo --policy default --runs 1000", "paper")
    timed = [
        (case, f"{time_command('bandit', '--json', *case.split()).cpu_s:.2f}") for case in cases
    ]
    print_table(("agilephy bandit", "CPU seconds"), timed)


if __name__ == "__main__":
    main()
