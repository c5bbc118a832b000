# SPDX-License-Identifier: GPL-3.0-or-later
"""The Verilog against the fixed-point policies."""

import shutil

import numpy as np
import pytest

from agilephy.bandit import CHANGING, PAPER, make_policy, pack_feedback, play, restore_policy
from agilephy.bandit.feedback import INIT, NO_REWARD
from agilephy.bandit.fpga import encode_memories, load_policy, write_parameters
from agilephy.experiments.core_cycles import measure_cycles
from agilephy.offload import Stream, VerilatorDevice, lint_core
from agilephy.offload.cores.bandit import CORE, MAX_PACKET_WORDS, METHODS, make_core_description
from agilephy.offload.cores.bandit_formats import PARAMETER

pytestmark = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")

SLOW_WORD_LENGTHS = [pytest.param(bits, marks=pytest.mark.slow) for bits in (5, 6, 21)]


def compute_expected_reply(model):
    """Return the reply word that the fixed-point model predicts."""
    has_reward = model.pulls > 0
    with np.errstate(all="ignore"):
        bound = model.rule.scores(model.arms)[has_reward].max(initial=0)
    return int(bound / model.rule.arithmetic.min_positive) << 5 | model.select()


def apply_reward(model, arm, reward):
    model.update(arm, reward)
    return pack_feedback(arm, reward)


def assert_same_memories(sim, model):
    for name, words in encode_memories(model).items():
        start = CORE.get_memory(name).address
        assert [sim.peek(start + i) for i in range(len(words))] == list(words), name


def make_random_parameters(rng):
    method = str(rng.choice(METHODS))
    alphas = np.clip(2 ** rng.uniform(-11, 5, 2), 2**-10, 15).tolist()
    settings = {"alpha": alphas[0], "forgetting": rng.choice([1, 1, 0.5, 0.9, 0.9999]).item()}
    if method == "cusum-ucb-v":
        settings["threshold"] = rng.choice([2**-10, 0.5, 1, 2, 15]).item()
        settings["drift"] = rng.choice([0, 0.1, 0.25, 1]).item()
    return method, settings if method == "ucb" else settings | {"alpha2": alphas[1]}


def make_random_packet(model, rng):
    rewards = rng.choice([0, 1, *rng.random(3)], rng.integers(4)).tolist()
    return [apply_reward(model, int(rng.integers(model.n_arms)), r) for r in rewards] or [NO_REWARD]


@pytest.mark.parametrize(
    ("name", "bits", "problem"),
    [
        ("ucb", 11, "mu1"),
        ("ucb-v,forgetting=0.999", 16, "mu3"),
        ("ucb-t", 27, "mu4"),
        ("cusum-ucb-v,threshold=1.5", 16, "mu2"),
    ],
)
def test_ten_thousand_slots_match_the_model(name, bits, problem):
    problem, rng = PAPER[problem], np.random.default_rng(0)
    model = make_policy(name, len(problem.channels), 0, word_length=bits)
    sim = VerilatorDevice(make_core_description(bits))
    load_policy(sim, model)
    words, expected_replies = [NO_REWARD], [compute_expected_reply(model)]
    for _ in range(10_000):
        arm = expected_replies[-1] % 32
        words.append(
            apply_reward(model, arm, problem.draw_rewards(problem.levels.item(arm), arm, rng))
        )
        expected_replies.append(compute_expected_reply(model))
    assert sim.exchange(np.array(words)[:, None]).ravel().tolist() == expected_replies
    assert_same_memories(sim, model)


@pytest.mark.parametrize("bits", [11, 16, 27, *SLOW_WORD_LENGTHS])
def test_random_states_match_model_with_stalls_resets_and_saturation(bits):
    rng, sim = np.random.default_rng(bits), VerilatorDevice(make_core_description(bits))
    sim.shake(bits)
    for _ in range(60):
        method, settings = make_random_parameters(rng)
        n_arms = int(rng.choice([1, 2, 32, rng.integers(1, 33)]))
        model = make_policy(method, n_arms, 0, word_length=bits, **settings)
        has_reward = rng.random(n_arms) < rng.choice([0, 0.7, 1])
        pulls = rng.choice([2**-16, 65534.5, 70000, *2 ** rng.uniform(-4, 16, 5)], n_arms)
        moments = rng.choice([0, 1, *rng.random(6)], (2, n_arms))
        sums = rng.choice([0, 15, *rng.random(3)], (len(model.rule.memory), n_arms))
        model.arms.table[:] = has_reward * [pulls, *moments, *sums]
        model.turn = int(rng.choice([0, rng.integers(40 * n_arms)]))
        model.switch()  # Rounds the state to fixed point.
        sim.send([[pack_feedback(0, 1.0)] * 3])
        sim.run(int(rng.integers(200)))
        sim.reset()
        load_policy(sim, model)
        packets, expected_replies = [], []
        for _ in range(40):
            packets.append(make_random_packet(model, rng))
            expected_replies.append(compute_expected_reply(model))
        assert sim.exchange(packets).ravel().tolist() == expected_replies
        assert_same_memories(sim, model)


def test_register_write_during_decision_does_not_affect_it():
    rng, sim = np.random.default_rng(1), VerilatorDevice(CORE)
    model = make_policy("ucb", 32, 0, word_length=16)
    load_policy(sim, model)
    for _ in range(300):
        sim.send([[apply_reward(model, int(rng.integers(32)), rng.random())]])
        expected_reply = compute_expected_reply(model)
        sim.run(int(rng.integers(3, 100)))
        method, settings = make_random_parameters(rng)
        model.switch(method, word_length=16, **settings)
        write_parameters(sim, model)
        assert sim.receive(1).data.tolist() == [expected_reply]
        for name, sums in model.arms.memory.items():
            sim.load(name, PARAMETER.encode(sums))
    assert not sim.errors()


@pytest.mark.parametrize("n_arms", [2, 5, 32])
def test_init_word_starts_round_robin_then_core_converges(n_arms):
    sim = VerilatorDevice(CORE)
    sim.write("n_arms", n_arms)
    for best in (1, 0):
        word, arms = INIT, []
        for _ in range(n_arms + 200):
            arms.append(int(sim.exchange([[word]])[0, 0]) % 32)
            word = pack_feedback(arms[-1], float(arms[-1] == best))
        assert sorted(arms[:n_arms]) == list(range(n_arms))
        assert max(arms, key=arms.count) == best


def test_faults_are_flagged_and_ignored():
    sim, model = VerilatorDevice(CORE), make_policy("ucb-t", 4, 0, word_length=16)
    load_policy(sim, model)

    def assert_recovers(flags, words=()):
        sim.send([[*words, apply_reward(model, 1, 0.5)]])
        assert sim.receive(1).data.tolist() == [compute_expected_reply(model)]
        assert sim.errors() == flags
        assert_same_memories(sim, model)

    assert_recovers(("feedback",), [pack_feedback(4, 0.5)])
    assert_recovers(("feedback",), [pack_feedback(0, 1.0) + 32])
    assert_recovers((), [NO_REWARD] * (MAX_PACKET_WORDS - 1))
    assert_recovers(("length",), [NO_REWARD] * MAX_PACKET_WORDS)
    invalid_writes = [
        (r.address, v) for r in CORE.registers for v in (r.minimum - 1, r.maximum + 1, 1 << 31)
    ]
    invalid_writes += [
        (CORE.get_memory("means").address, 2**24 + 1),
        (CORE.get_memory("order").address, 32),
        (CORE.get_memory("rise_sums").address, 15 * 2**16 + 1),
        (8, 0),
    ]
    for address, value in invalid_writes:
        sim.poke(address, value % 2**32)
        assert_recovers(("register",))
    sim.send(Stream.from_packets([[NO_REWARD]]))
    sim.run(10)
    sim.poke(CORE.get_memory("pulls").address, 1)
    assert sim.receive(1).data.tolist() == [compute_expected_reply(model)]
    assert_recovers(("busy",))


def test_decision_over_32_arms_takes_under_200_cycles():
    assert max(measure_cycles(VerilatorDevice(CORE)).values()) < 200


@pytest.mark.parametrize("bits", [11, 27])
def test_other_word_lengths_pass_lint(bits):
    lint_core(make_core_description(bits))


def test_verilator_target_matches_host():
    core = make_policy("ucb-t", 6, 5, target="verilator")
    host = make_policy("ucb-t", 6, 5, word_length=16)
    rng = np.random.default_rng(5)
    for slot in range(900):
        if slot == 200:
            core.switch("ucb-v", alpha=2)
            host.switch("ucb-v", alpha=2, word_length=16)
        if slot == 400:
            core.set_arms([5, None, 1])
            host.set_arms([5, None, 1])
        if slot == 600:
            core = restore_policy(core.state(), "verilator")
        arm = core.select()
        assert arm == host.select()
        for reward in rng.random(300 if slot == 700 else rng.integers(3)):
            core.update(arm, reward)
            host.update(arm, reward)
    assert core.state() == host.state()
    core.close()


def test_default_detects_changes():
    regrets = [play("default", p, runs=2, target="verilator").regret for p in CHANGING.values()]
    assert np.sum(regrets, axis=0).mean() <= 330


def test_saved_default_with_another_method_resumes_with_that_method():
    policy = make_policy("ucb-v,alpha=0.15,alpha2=0.2,forgetting=0.9995", 3, target="verilator")
    policy.update(1, 0.5)
    restored = restore_policy(policy.state() | {"policy": "default"}, "verilator")
    assert restored.state() == policy.state()


def test_default_policy_state_transfers_between_targets():
    policy = make_policy("default", 3)
    policy.update(1, 0.5)
    core = restore_policy(policy.state(), "verilator")
    assert (core.method, core.means.tolist()) == ("cusum-ucb-v", [0, 0.5, 0])
    assert restore_policy(core.state()).method == policy.method


@pytest.mark.parametrize(
    ("name", "n_arms", "cause"),
    [
        ("thompson", 4, "cannot run"),
        ("ucb", 33, "1 to 32"),
        ("ucb,word_length=28", 4, r"5(\.\.| to )27"),
    ],
)
def test_unsupported_configuration_is_rejected(name, n_arms, cause):
    with pytest.raises(ValueError, match=cause):
        make_policy(name, n_arms, target="verilator")


def test_switch_rejects_unsupported_method_and_word_length():
    policy = make_policy("ucb", 4, target="verilator")
    for name, cause in [("kl-ucb", "cannot run"), ("ucb,word_length=11", "built with")]:
        with pytest.raises(ValueError, match=cause):
            policy.switch(name)
    assert policy.select() in range(4)


@pytest.mark.slow
def test_rfnoc_target_matches_host(monkeypatch):
    from support.fake_rfnoc import TARGET, install_fake_usrp

    install_fake_usrp(monkeypatch, "e310", [CORE])
    core, host = make_policy("ucb", 5, 1, target=TARGET), make_policy("ucb,word_length=16", 5, 1)
    for _ in range(50):
        arm = core.select()
        assert arm == host.select()
        core.update(arm, arm / 4)
        host.update(arm, arm / 4)
