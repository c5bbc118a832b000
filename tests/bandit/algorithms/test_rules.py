# SPDX-License-Identifier: GPL-3.0-or-later
"""Each rule against its formula, and against the published figures."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

from agilephy.bandit import CHANGING, PAPER, make_policy, make_problem, play

HISTORY = [[0.2, 0.6, 0.1], [0.9, 0.7], [0.5], [0.0, 1.0] * 150 + [0.3] * 400]


def make_trained_policy(name, history=HISTORY, **parameters):
    policy = make_policy(name, len(history), 0, **parameters)
    for arm, rewards in enumerate(history):
        for reward in rewards:
            policy.update(arm, reward)
    return policy


def compute_scores(policy):
    return policy.rule.scores(policy.arms)


FORMULAS = {
    "ucb,alpha=2": lambda mean, v, d: mean + math.sqrt(2 * d),
    "ucb-v,alpha=2,alpha2=0.5": lambda mean, v, d: mean + math.sqrt(2 * d * v) + 0.5 * d,
    "ucb-t": lambda mean, v, d: mean + math.sqrt(d * min(0.25, v + math.sqrt(2 * d))),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(
    ("bits", "tolerance"), [(None, 1e-9), (48, 0.006), (27, 0.006), (14, 0.02)]
)
def test_bounds_match_equations(name, bits, tolerance):
    history = [*HISTORY[:2], [0.5, 0.3], HISTORY[3]]
    log_n = math.log(1 + sum(map(len, history)))
    expected = [FORMULAS[name](np.mean(r), np.var(r), log_n / len(r)) for r in history]
    assert compute_scores(make_trained_policy(name, history, word_length=bits)) == pytest.approx(
        expected, rel=tolerance
    )


def test_ucb_selections_match_manual_calculation():
    # Rewards are always 0.2 and 0.6. After one pull each, sqrt(0.5 ln(n) / T) gives
    # n = 3: 0.94, 1.34;  4: 1.03, 1.19;  5: 1.10, 1.12;  6: 1.15, 1.07;  7: 0.90, 1.09.
    policy = make_trained_policy("ucb", [[0.2], [0.6]])
    arms = []
    for _ in range(5):
        arms.append(policy.select())
        policy.update(arms[-1], (0.2, 0.6)[arms[-1]])
    assert arms == [1, 1, 1, 0, 1]


@pytest.mark.parametrize("name", ["ucb", "ucb-v", "ucb-t", "kl-ucb", "ucb,word_length=11"])
def test_ties_select_lowest_index(name):
    assert make_trained_policy(name, [[0.0] * 9, [0.7] * 9, [0.7] * 9, [0.7] * 9]).select() == 1


def test_forgetting_gives_exponentially_weighted_mean():
    policy = make_trained_policy("ucb", [[0.9, 0.1, 0.4], [0.5]], forgetting=0.8)
    weights = 0.8 ** np.array([3, 2, 1])
    assert policy.pulls == pytest.approx([weights.sum(), 1])
    assert policy.means[0] == pytest.approx(np.average([0.9, 0.1, 0.4], weights=weights))


def test_kl_ucb_matches_numerical_root():
    means, pulls = np.meshgrid([0, 0.001, 0.01, 0.1, 0.3, 0.5, 0.9, 0.99, 1], [1, 3, 10, 100, 9999])
    policy = make_policy("kl-ucb", means.size)
    policy.arms.means[:], policy.arms.pulls[:] = means.ravel(), pulls.ravel()
    for p, t, score in zip(means.ravel(), pulls.ravel(), compute_scores(policy), strict=True):
        budget = math.log(1 + pulls.sum()) / t

        def compute_residual(q, p=p, budget=budget):
            return rel_entr(p, q) + rel_entr(1 - p, 1 - q) - budget

        upper_limit = 1 - 1e-12
        exact = (
            brentq(compute_residual, p, upper_limit)
            if p < 1 and compute_residual(upper_limit) > 0
            else 1
        )
        assert score == pytest.approx(exact, abs=0.002)


@pytest.mark.parametrize("name", ["thompson", "default,threshold=100"])
def test_thompson_scores_are_clipped_samples_of_the_posterior(name):
    policy = make_trained_policy(name, alpha=2)
    counts, means, variances = np.array([(len(r), np.mean(r), np.var(r)) for r in HISTORY]).T
    posterior_means = (counts * means + 0.5) / (counts + 1)
    deviations = np.sqrt(2 * (variances + 0.5 / (counts + 1)) / (counts + 1))
    samples = np.random.default_rng(1).normal(posterior_means, deviations, (50, len(HISTORY)))
    expected = np.minimum(samples, 0.85 + 0.15 * posterior_means)
    policy.arms.rng = np.random.default_rng(1)
    assert (expected < samples).any()
    assert np.array([compute_scores(policy) for _ in samples]) == pytest.approx(expected)


@pytest.mark.parametrize("arm", [-1, 3])
def test_thompson_rule_rejects_arm_outside_its_table(arm):
    single, batch = make_policy("default", 3), make_policy("default", 3, runs=2)
    with pytest.raises(ValueError, match="out of range"):
        single.rule.record_reward(single.arms, arm, 0.5)
    with pytest.raises(ValueError, match="out of range"):
        batch.rule.record_reward(batch.arms, [0, arm], [0.5, 0.5])


@pytest.mark.parametrize("runs", [2, 5])
def test_result_is_independent_of_the_block_size(runs, monkeypatch):
    problem = CHANGING["change2"].resize(450)
    expected = play("default", problem, runs)
    monkeypatch.setattr("agilephy.bandit.evaluation.runner.BLOCK_CELLS", 35)
    np.testing.assert_equal(vars(play("default", problem, runs)), vars(expected))


def test_clipped_means_match_sampling():
    problem, rng = PAPER["mu2"], np.random.default_rng(0)
    for arm, mean in enumerate(problem.means[0, 0]):
        rewards = problem.draw_rewards(problem.levels[0, 0, arm], np.full(200_000, arm), rng)
        assert rewards.mean() == pytest.approx(mean, abs=0.003)


@pytest.mark.parametrize(("name", "regret"), [("ucb", 84), ("ucb-v", 54), ("ucb-t", 49)])
def test_ucb_regret_matches_independent_simulation(name, regret):
    assert play(name, PAPER["mu1"]).regret.mean() == pytest.approx(regret, rel=0.08)


@pytest.mark.parametrize(("name", "max_regret"), [("thompson", 337 / 2), ("default", 337)])
def test_regret_on_paper_problems_is_bounded(name, max_regret):
    assert sum(play(name, problem).regret.mean() for problem in PAPER.values()) < max_regret


@pytest.mark.parametrize(
    ("name", "max_regret"), [("change1", 74), ("change2", 113), ("change3", 300)]
)
def test_default_regret_on_changing_problems_is_bounded(name, max_regret):
    assert play("default", CHANGING[name]).regret.mean() < max_regret


def test_default_leaves_failed_channel_within_eight_slots():
    jammed = make_problem("", [[0.5, 0.9, 0.7], [0.5, 0.0, 0.7]], [2000, 50], [0.0004] * 3)
    curves = play("default", jammed).regret_curves
    assert (curves[:, -1] - curves[:, -7]).max() < 0.7 * 8


def test_default_returns_to_best_channel_after_loss_burst():
    nominal, burst = [0.5, 0.9, 0.7], [0.5, 0.0, 0.7]
    problem = make_problem("", [nominal, burst, nominal], [1000, 3, 1000], [0.0004] * 3)
    assert play("default", problem).best_share.min() > 0.9


def test_default_explores_after_lossless_channel_fails():
    problem = make_problem("", [[0.99, 0.1, 0.6], [0, 0.95, 0.6]], [2000, 1000], [0.0001] * 3)
    assert play("default", problem).best_share.min() > 0.9


def test_ucb_converges_with_11_bits_but_not_6():
    shares = [play("ucb", PAPER["mu1"], 10, word_length=n).best_share.mean() for n in (11, 6)]
    assert shares[0] > 0.8
    assert shares[1] < 0.1


def test_baseline_regret_matches_analytic_values():
    problem = CHANGING["change3"].resize(500)
    assert not play("oracle", problem).regret.any()
    assert not play("oracle", problem, runs=1).regret.any()
    assert play("fixed,arm=1", problem, runs=2).regret == pytest.approx([105, 105])
    assert problem.best_fixed_regret == pytest.approx([100])
    assert play("random", problem).pulls.mean(0) == pytest.approx([500 / 3] * 3, rel=0.03)
