# SPDX-License-Identifier: GPL-3.0-or-later
"""The Gymnasium environment of the link."""

import runpy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import agilephy.envs  # noqa: F401
from support.paths import ROOT


@pytest.fixture
def make_env(tmp_path):
    def make(*snrs_db, seconds=0.5, **options):
        tables = (
            f"[[channel]]\nnumber = {36 + 4 * i}\nsnr_db = {x}" for i, x in enumerate(snrs_db)
        )
        (path := tmp_path / "scenario.toml").write_text(
            "\n".join([f"seconds = {seconds}", *tables])
        )
        return gymnasium.make("agilephy/Link-v0", scenario=path, **options)

    return make


def run_episode(env, action):
    env.reset(seed=1)
    steps = [env.step(action)]
    while not steps[-1][3]:
        steps.append(env.step(action))
    return steps


@pytest.mark.parametrize(
    ("control", "snrs_db"), [("channel", (8, 20)), ("both", (8, 20)), ("rate", (20,))]
)
def test_environment_passes_checker_without_warnings(make_env, control, snrs_db):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make_env(*snrs_db, control=control, step_ms=50).unwrapped)


def test_observation_and_reward_follow_the_channel(make_env):
    env = make_env(8, 28)
    weak_steps, strong_steps = run_episode(env, 0), run_episode(env, 1)
    assert len(strong_steps) == 5
    features, reward, is_terminated, _, info = strong_steps[-1]
    assert 40 * features[:, 0] == pytest.approx([8, 28], abs=1)
    assert (features[:, 1].tolist(), features[:, 3].tolist()) == ([1, 1], [0, 1])
    assert (is_terminated, info["time_s"]) == (False, pytest.approx(0.5))
    assert 1 > reward > 0.75 > 0.35 > weak_steps[-1][1] > 0.1


def test_action_selects_rate(make_env):
    env = make_env(14, control="rate", seconds=0.3)
    goodputs_mbps = {
        rate_mbps: run_episode(env, env.unwrapped.rates_mbps.index(rate_mbps))[-1][4][
            "goodput_mbps"
        ]
        for rate_mbps in (13, 39, 78)
    }
    assert goodputs_mbps == pytest.approx({13: 11, 39: 32, 78: 0}, abs=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "power"}, "control must be one of"),
        ({"control": "rate"}, "needs one channel, got 2"),
        ({"control": "both", "rate_control": "thompson"}, "agent is the rate_control"),
        ({"other_links": []}, "remove the option other_links"),
        ({"step_ms": 0}, "step_ms"),
    ],
)
def test_invalid_option_is_rejected(make_env, options, message):
    with pytest.raises(ValueError, match=message):
        make_env(8, 20, **options)


def test_invalid_action_is_rejected(make_env):
    env = make_env(8, 20).unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"action must be in Discrete\(2\), got -1"):
        env.step(-1)


@pytest.mark.slow
def test_example_agent_learns(make_env):
    train_agent = runpy.run_path(str(ROOT / "examples/link_agent.py"))["train_agent"]
    goodputs_mbps = train_agent(make_env(5, 9, 28, 7, 12, seconds=1.5), 6)
    assert np.mean(goodputs_mbps[-2:]) > max(1.3 * goodputs_mbps[0], 50)
