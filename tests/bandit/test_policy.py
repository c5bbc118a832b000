# SPDX-License-Identifier: GPL-3.0-or-later
"""Properties that every policy must satisfy."""

import copy
import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

from agilephy import bandit
from agilephy.bandit import make_policy, restore_policy
from agilephy.bandit.algorithms import registry

pytestmark = pytest.mark.filterwarnings("error")

LEARNING_POLICIES = [
    "default",
    "ucb",
    "ucb-v",
    "ucb-t",
    "kl-ucb",
    "randomized-selfish-kl-ucb",
    "thompson",
    "ucb-t,word_length=11",
]
MEANS = [0.2, 0.5, 0.9, 0.4]


def run_slots(policy, slots, seed=0, means=MEANS):
    rng, arms = np.random.default_rng(seed), []
    for _ in range(slots):
        arms.append(policy.select())
        policy.update(arms[-1], rng.random() < means[arms[-1]])
    return arms


@pytest.mark.parametrize("name", LEARNING_POLICIES)
def test_first_round_selects_each_arm_once_in_seeded_order(name):
    def run_first_round(seed):
        return run_slots(make_policy(name, 12, seed), 12, means=[0.5] * 12)

    assert sorted(run_first_round(1)) == list(range(12))
    assert run_first_round(1) == run_first_round(1) != run_first_round(2)


@pytest.mark.parametrize("name", LEARNING_POLICIES)
def test_converges_with_late_reordered_and_lost_rewards(name):
    policy, rng = make_policy(name, 4, 1), np.random.default_rng(1)
    arrivals, arms = {}, []
    for slot in range(3000):
        arms.append(policy.select())
        if rng.random() < 0.5 and arms[-1] != 3:  # Arm 3 never returns a reward.
            arrivals.setdefault(slot + rng.integers(100), []).append(arms[-1])
        for arm in arrivals.pop(slot, []):
            policy.update(arm, float(rng.random() < MEANS[arm]))
    assert arms[1500:].count(2) > 0.85 * 1500
    assert 0 < arms[1500:].count(3) < 30


@pytest.mark.parametrize("name", ["default", "ucb-v", "kl-ucb", "exp3", "ucb-t,word_length=11"])
def test_batched_updates_match_single_runs(name):
    rng = np.random.default_rng(2)
    batched, singles = make_policy(name, 3, runs=4), [make_policy(name, 3) for _ in range(4)]
    for slot in range(400):
        arms, rewards = rng.integers(3, size=4), rng.random(4) * 0.2 + 0.8 * (slot > 200)
        batched.update(arms, rewards)
        for single, arm, reward in zip(singles, arms, rewards, strict=True):
            single.update(arm, reward)
    tables = np.stack([single.arms.table for single in singles], axis=1)
    np.testing.assert_allclose(batched.arms.table, tables, atol=1e-9)


@pytest.mark.parametrize("name", LEARNING_POLICIES)
@pytest.mark.parametrize("reward", [0.0, 1.0, 5e-324, 0.1])
def test_constant_rewards_give_exact_means(name, reward):
    for n_arms in (1, 3):
        policy = make_policy(name, n_arms, 0)
        for _ in range(100):
            policy.update(policy.select(), reward)
        assert policy.means == pytest.approx([reward] * n_arms, abs=0.01)


@pytest.mark.parametrize(
    ("arm", "reward"),
    [(0, np.nan), (0, np.inf), (0, -0.1), (0, 1.5), (0, "1"), (0, None), (-1, 1), (4, 1), (1.0, 1)],
)
def test_invalid_reward_is_rejected_without_state_change(arm, reward):
    policy = make_policy("default", 4, 0)
    run_slots(policy, 20)
    before = policy.state()
    with pytest.raises(ValueError, match=r"reward must|arm must"):
        policy.update(arm, reward)
    assert policy.state() == before


@pytest.mark.parametrize(("arms", "rewards"), [([0, 1], [0, np.nan]), ([0, 2], [0, 0]), ([0], [0])])
def test_invalid_batch_is_rejected(arms, rewards):
    with pytest.raises(ValueError, match=r"reward|arm"):
        make_policy("ucb", 2, runs=2).update(arms, rewards)


@pytest.mark.parametrize(
    ("name", "n_arms", "cause"),
    [
        ("ucb2", 2, "no policy 'ucb2'"),
        ("ucb", 0, "n_arms must"),
        ("ucb", 10**9, "n_arms must"),
        ("ucb,alfa=1", 2, "no parameter 'alfa'"),
        ("ucb,alpha", 2, "KEY=VALUE"),
        ("ucb,alpha=NaN", 2, "alpha must"),
        ("ucb,word_length=4", 2, "word_length must"),
        ("ucb,word_length=11,forgetting=0.9999999", 2, "at most 0.99998"),
        ("thompson,word_length=11", 2, "no parameter 'word_length'"),
        ("fixed,arm=2", 2, "arm must"),
        ("oracle", 2, "needs means"),
        ("no.such:Rule", 2, "cannot import"),
        ("json:loads", 2, "subclass"),
    ],
)
def test_invalid_policy_error_names_cause(name, n_arms, cause):
    with pytest.raises(ValueError, match=cause):
        make_policy(name, n_arms)


def test_policy_name_is_normalized():
    assert make_policy(" UCB_T ", 2).method == "ucb-t"


def test_switch_preserves_statistics():
    policy = make_policy("ucb", 4, 0, alpha=2)
    run_slots(policy, 1000)
    means = policy.means
    policy.switch(forgetting=0.99)
    assert policy.parameters == {"alpha": 2, "forgetting": 0.99, "word_length": None}
    with pytest.raises(ValueError, match="alpha"):
        policy.switch("ucb-v", alpha=-1)
    assert policy.method == "ucb"
    for name in [*LEARNING_POLICIES, "random", "thompson"]:
        policy.switch(name)
        assert policy.means == pytest.approx(means, abs=1e-6)
    assert run_slots(policy, 20).count(2) >= 18


@pytest.mark.parametrize("name", LEARNING_POLICIES)
def test_set_arms_preserves_retained_arms_and_explores_new_arms(name):
    policy = make_policy(name, 4, 0)
    run_slots(policy, 300)
    means, pulls = policy.means, policy.pulls
    policy.set_arms([2, None, 0])
    assert policy.means.tolist() == [means[2], 0, means[0]]
    assert policy.pulls.tolist() == [pulls[2], 0, pulls[0]]
    assert 1 in run_slots(policy, 3)
    for source_indices in ([], [0, 0], [3]):
        with pytest.raises(ValueError, match="arm"):
            policy.set_arms(source_indices)


@pytest.mark.parametrize("name", [*LEARNING_POLICIES, "random", "fixed,arm=1"])
@pytest.mark.parametrize("slots", [2, 200])
def test_restored_policy_resumes_exactly(name, slots, tmp_path):
    policy = make_policy(name, 4, 3)
    run_slots(policy, slots)
    bandit.write_state(policy.state(), tmp_path / "state.json")
    restored = restore_policy(bandit.read_state(tmp_path / "state.json"))
    assert run_slots(restored, 200, seed=1) == run_slots(policy, 200, seed=1)
    assert restored.state() == policy.state()


@pytest.mark.parametrize("name", ["default", "ucb", "exp3"])
def test_copied_and_pickled_policies_continue_like_the_original(name):
    policy = make_policy(name, 4, 3)
    run_slots(policy, 10)
    copies = copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))
    expected = run_slots(policy, 200)
    for each in copies:
        assert run_slots(each, 200) == expected
        assert each.means.tolist() == policy.means.tolist()


def test_batch_accepts_unsigned_arms():
    policy = make_policy("ucb", 2, runs=2)
    policy.update(np.array([1, 0], np.uint64), [1, 0.5])
    assert policy.means.tolist() == [[0, 1], [0.5, 0]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version is 2"),
        ({"method": "json:loads"}, "no policy"),
        ({"order": [0, 0]}, "every arm once"),
        ({"slot": -1}, "non-negative integers"),
        ({"arms": {"pulls": [1, 1]}}, "missing key 'means'"),
        ({"arms": {"pulls": [1, 1], "means": [0, 7], "variances": [0, 0]}}, "out of range"),
        ({"random": "[]"}, "saved state"),
        ({"parameters": {"alpha": "x"}}, "alpha"),
    ],
)
def test_corrupt_state_is_rejected(change, cause):
    state = json.loads(json.dumps(make_policy("ucb", 2).state()))
    with pytest.raises(ValueError, match=cause):
        restore_policy(state | change)


@dataclass
class Greedy(bandit.Rule):
    epsilon: float = 0.1

    def scores(self, arms):
        explore = arms.rng.random((*arms.shape[:-1], 1)) < self.epsilon
        return np.where(explore, arms.rng.random(arms.shape), arms.means)


def test_custom_rule_supports_selection_restore_and_batching(monkeypatch):
    monkeypatch.setattr(registry, "RULES", dict(registry.RULES))
    bandit.register_policy("greedy", Greedy)
    policy = make_policy("greedy,epsilon=0.2", 4, 0)
    assert run_slots(policy, 500).count(2) > 350
    assert restore_policy(policy.state()).rule == Greedy(0.2)
    assert bandit.play("greedy", bandit.make_problem("", [MEANS], [500])).best_share.mean() > 0.7
    with pytest.raises(ValueError, match="another policy"):
        bandit.register_policy("ucb", Greedy)


def test_feedback_word_layout_and_round_trip():
    assert bandit.pack_feedback(2, 0.5, n_arms=3) == 0b1_01 << 29 | 2
    assert bandit.pack_feedback(31, 1.0) == 0xC000_001F
    assert bandit.unpack_feedback(bandit.pack_feedback(4, 1 / 3, 5), 5) == (
        4,
        2**27 // 3 / 2**27,
        True,
    )
    assert not bandit.unpack_feedback(0).learn
    for word in (0x8000_0003, 0xC000_0004, 1 << 32):
        with pytest.raises(ValueError, match="must be"):
            bandit.unpack_feedback(word, 3)
