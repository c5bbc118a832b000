# SPDX-License-Identifier: GPL-3.0-or-later
"""The environment ``agilephy/Link-v0``: an agent selects a saturated link's channel or rate."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from agilephy import air, link
from agilephy.util.validation import check_range

CONTROLS = ("channel", "rate", "both")
FEATURES = ("snr", "delivery_ratio", "age", "is_in_use")

_FULL_SCALE_SNR_DB = 40
_FULL_SCALE_AGE_S = 1.0
_MAX_SEED = 2**31


class _AgentChooser(link.Chooser):
    """Applies the agent's latest action, and accumulates the observations of a step."""

    name = "agent"

    def __init__(self, probe_interval_slots: int) -> None:
        self.channel_index = 0
        self.rate_mbps: float | None = None
        self.observations: list[link.Observation] = []
        self._probe_interval_slots = probe_interval_slots

    def choose(
        self, slot: int, time_s: float, estimators: Sequence[link.ChannelQualityEstimator]
    ) -> link.SlotGrant:
        interval_slots, channel_count = self._probe_interval_slots, len(estimators)
        if not interval_slots or slot % interval_slots or channel_count == 1:
            return link.SlotGrant(self.channel_index)
        other_indices = [index for index in range(channel_count) if index != self.channel_index]
        probe_index = other_indices[slot // interval_slots % len(other_indices)]
        return link.SlotGrant(self.channel_index, probe_channels=(probe_index,))

    def rate(
        self, slot: int, time_s: float, channel_index: int, estimator: link.ChannelQualityEstimator
    ) -> float:
        return self.rate_mbps or super().rate(slot, time_s, channel_index, estimator)

    def learn(self, observation: link.Observation, estimator: link.ChannelQualityEstimator) -> None:
        self.observations.append(observation)


class LinkEnv(gymnasium.Env[NDArray[np.float32], Any]):
    """An episode is one run of a scenario. The agent controls its first link, not the others.

    An observation is float32 [channels, `FEATURES`], each 0 to 1. The reward is the step's goodput
    over the capacity of the highest rate.

    Args:
        scenario: A scenario or its path; None for the built-in one.
        control: What an action selects. ``channel`` leaves the rate to the link, ``rate`` needs a
            scenario with one channel, and ``both`` takes a pair of indices.
        step_ms: The simulated duration of a step.
        probe_interval_slots: One other channel is probed in each interval; 0 for no probes.
        options: Further arguments of `link.Simulation`, such as ``rate_control``.

    Attributes:
        channels: The channel number of each channel index.
        rates_mbps: The bit rate of each rate index, ascending.
    """

    def __init__(
        self,
        scenario: air.Scenario | str | Path | None = None,
        control: str = "channel",
        step_ms: float = 100,
        probe_interval_slots: int = 4,
        level: str = "frames",
        **options: Any,
    ) -> None:
        if not isinstance(scenario, air.Scenario):
            scenario = air.load_scenario(scenario) if scenario else air.load_scenario()
        if control not in CONTROLS:
            raise ValueError(f"control must be one of {', '.join(CONTROLS)}, got {control!r}")
        if control == "rate" and len(scenario.channel) > 1:
            raise ValueError(f"control rate needs one channel, got {len(scenario.channel)}")
        if control != "channel" and options.get("rate_control", "default") != "default":
            raise ValueError(f"with control {control} the agent is the rate_control")
        if "policy" in options:
            raise ValueError("the agent is the policy of the first link; remove the option policy")
        if "other_links" in options:
            raise ValueError("each episode creates its other links; remove the option other_links")
        if (render_mode := options.pop("render_mode", None)) is not None:
            raise ValueError(f"render_mode must be None, got {render_mode!r}")
        check_range("step_ms", step_ms, 1, 1e6)
        check_range("probe_interval_slots", probe_interval_slots, 0, 1e6)
        self._scenario, self._control, self._step_s = scenario, control, step_ms / 1e3
        self._probe_interval_slots = int(probe_interval_slots)
        self._options: dict[str, Any] = options | {"level": level}
        self._start_episode(scenario.seed)
        rates = self._simulation.leader.endpoint.rates
        self.channels = scenario.numbers
        self.rates_mbps = sorted(rate.mbps for rate in rates)
        self._max_goodput_mbps = rates[0].capacity_mbps
        sizes = {"channel": len(self.channels), "rate": len(self.rates_mbps)}
        self.action_space = (
            spaces.MultiDiscrete(list(sizes.values()))
            if control == "both"
            else spaces.Discrete(sizes[control])
        )
        self.observation_space = spaces.Box(0, 1, self._features.shape, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Start an episode. The scenario's seed is drawn from the environment's generator."""
        super().reset(seed=seed)
        self._start_episode(int(self.np_random.integers(_MAX_SEED)))
        return self._update_features(), {"time_s": 0.0}

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        """Apply ``action`` to the slots that are not yet scheduled, and simulate one step."""
        if not self.action_space.contains(action):
            raise ValueError(f"action must be in {self.action_space}, got {action!r}")
        chooser, simulation = self._chooser, self._simulation
        indices = np.ravel(action).tolist()
        if self._control != "rate":
            chooser.channel_index = indices[0]
        if self._control != "channel":
            chooser.rate_mbps = self.rates_mbps[indices[-1]]
        self._step_count += 1
        self._delivered_bytes, chooser.observations = 0, []
        simulation.run_until(self._step_count * self._step_s)
        goodput_mbps = 8e-6 * self._delivered_bytes / self._step_s
        with_data = [item for item in chooser.observations if item.rate_mbps]
        info = {
            "time_s": simulation.time_s,
            "goodput_mbps": goodput_mbps,
            "frames_sent": sum(item.frames_sent for item in with_data),
            "frames_acked": sum(item.frames_acked for item in with_data),
        }
        is_truncated = round(simulation.time_s - self._scenario.seconds, 9) >= 0
        reward = goodput_mbps / self._max_goodput_mbps
        return self._update_features(), reward, False, is_truncated, info

    def _start_episode(self, seed: int) -> None:
        scenario = self._scenario.override({"seed": seed})
        self._chooser = _AgentChooser(self._probe_interval_slots)
        other_links = [
            link.LinkSetup([link.Saturate()], options={"policy": "default"})
            for _ in range(scenario.links - 1)
        ]
        self._simulation = link.Simulation(
            scenario,
            [link.Saturate()],
            [link.Watch(link.Delivered, self._count_delivery)],
            other_links=other_links,
            policy=self._chooser,
            **self._options,
        )
        self._step_count: int = 0
        self._delivered_bytes = 0
        self._features: NDArray[np.float32] = np.zeros(
            (len(scenario.channel), len(FEATURES)), np.float32
        )
        self._observed_s = np.full(len(scenario.channel), -math.inf)

    def _count_delivery(self, message: link.Delivered) -> None:
        self._delivered_bytes += len(message.payload)

    def _update_features(self) -> NDArray[np.float32]:
        """Return the features. A channel without a new observation keeps its first two."""
        features = self._features
        observations_by_channel: dict[int, list[link.Observation]] = {}
        for observation in self._chooser.observations:
            observations_by_channel.setdefault(observation.channel_index, []).append(observation)
        for index, items in observations_by_channel.items():
            snrs_db = [item.snr_db for item in items if not math.isnan(item.snr_db)]
            features[index, 0] = sum(snrs_db) / max(len(snrs_db), 1) / _FULL_SCALE_SNR_DB
            acked_count = sum(item.frames_acked for item in items)
            features[index, 1] = acked_count / sum(item.frames_sent for item in items)
            self._observed_s[index] = items[-1].time_s
        features[:, 2] = (self._simulation.time_s - self._observed_s) / _FULL_SCALE_AGE_S
        features[:, 3] = np.arange(len(features)) == self._chooser.channel_index
        return features.clip(0, 1)
