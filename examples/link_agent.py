#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""Trains a REINFORCE agent to select the channel in the environment agilephy/Link-v0.

The policy is a softmax over the channels, of a linear function of each channel's features. It
starts as a random choice. Usage: link_agent.py [SCENARIO]
"""

import sys

import gymnasium
import numpy as np
from numpy.typing import NDArray

import agilephy.envs  # noqa: F401

LEARNING_RATE = 10.0
BASELINE_DECAY = 0.9  # Of the moving average of the reward.


def train_agent(env: gymnasium.Env, episode_count: int, seed: int = 0) -> list[float]:
    """Return the mean goodput in Mb/s of each training episode."""
    rng = np.random.default_rng(seed)
    weights: NDArray[np.float64] = np.zeros(env.observation_space.shape[1])
    baseline, goodputs_mbps = 0.0, []
    for episode in range(episode_count):
        features, _ = env.reset(seed=seed + episode)
        step_goodputs_mbps, is_truncated = [], False
        while not is_truncated:
            scores = features @ weights
            probabilities = np.exp(scores - scores.max())
            probabilities /= probabilities.sum()
            action = rng.choice(len(probabilities), p=probabilities)
            gradient = features[action] - probabilities @ features
            features, reward, _, is_truncated, info = env.step(action)
            weights += LEARNING_RATE * (reward - baseline) * gradient
            baseline += (1 - BASELINE_DECAY) * (reward - baseline)
            step_goodputs_mbps.append(info["goodput_mbps"])
        goodputs_mbps.append(float(np.mean(step_goodputs_mbps)))
        print(f"episode {episode + 1}: {goodputs_mbps[-1]:.1f} Mb/s")
    return goodputs_mbps


if __name__ == "__main__":
    train_agent(gymnasium.make("agilephy/Link-v0", scenario=(sys.argv[1:] or [None])[0]), 5)
