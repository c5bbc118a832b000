# SPDX-License-Identifier: GPL-3.0-or-later
"""The oracle: a reference policy that reads the true channel state from the scenario."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from agilephy.air.band import get_path_index
from agilephy.air.channel import ChannelPeriod
from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.protocols import Chooser, SlotGrant
from agilephy.link.adaptation.rates import Rate
from agilephy.link.sim.medium import Medium
from agilephy.link.sim.phy.link_abstraction import PathState

_RATE_WINDOW_OFFSETS_S = np.linspace(-0.025, 0.025, 6)
_FADING_SAMPLE_TIMES_S = np.arange(96) * 1.37  # Spaced widely enough to be independent fades.
_CACHED_PERIODS = 4096  # Several periods for each of 16 links and 64 channels.
_JAMMING_WINDOW_S = 4e-3  # A slot.
_MIN_AIRTIME_SHARE = 0.5  # What a link may take from a saturated Wi-Fi network.


class ScenarioView(NamedTuple):
    """What the oracle of the link ``link_index`` may read."""

    medium: Medium
    link_index: int


class _LinkState(NamedTuple):
    """A link's channel, and the power of the predictable jammers at its follower."""

    period: ChannelPeriod
    link_index: int
    jamming_power: float


class OracleChooser(Chooser):
    """Never probes, and switches channel in the slot of a scenario event.

    As in Singh et al., it selects the channel with the highest mean goodput. Its rate is the best
    for the true SNRs in the 50 ms centred on the slot. Several links take the different channels
    with the highest total. It knows the constant and sweep jammers, and counts only the airtime
    that the Wi-Fi networks do not need.
    """

    name = "oracle"

    def __init__(self, view: ScenarioView, rates: Sequence[Rate]) -> None:
        (self._medium, self._link_index), self._rates = view, rates
        self._get_period_mean = lru_cache(maxsize=_CACHED_PERIODS)(self._compute_period_mean)

    def get_mean_goodput_mbps(
        self, channel_index: int, time_s: float, link_index: int = 0
    ) -> float:
        """Return a channel's goodput under the conditions at ``time_s``, averaged over fading."""
        demand = sum(
            contender.get_demand(time_s)
            for contender in self._medium.contenders
            if contender.channel_index == channel_index
        )
        state = self._get_link_state(link_index, channel_index, time_s)
        return self._get_period_mean(state)[0] * max(1 - demand, _MIN_AIRTIME_SHARE)

    def choose(
        self, slot: int, time_s: float, estimators: Sequence[ChannelQualityEstimator]
    ) -> SlotGrant:
        channel_indices = range(len(estimators))
        link_count = min(self._medium.scenario.links, len(estimators))
        goodputs = [
            [self.get_mean_goodput_mbps(index, time_s, link_index) for index in channel_indices]
            for link_index in range(link_count)
        ]
        if link_count == 1:
            return SlotGrant(goodputs[0].index(max(goodputs[0])))
        from scipy.optimize import linear_sum_assignment  # Slow to import.

        assignment = linear_sum_assignment(goodputs, maximize=True)[1]
        return SlotGrant(int(assignment[self._link_index % link_count]))

    def rate(
        self, slot: int, time_s: float, channel_index: int, estimator: ChannelQualityEstimator
    ) -> float:
        state = self._get_link_state(self._link_index, channel_index, time_s)
        if state.period.conditions.doppler_hz:
            return self._maximize_goodput(state, time_s)[1]
        return self._get_period_mean(state)[1]

    def _get_link_state(self, link_index: int, channel_index: int, time_s: float) -> _LinkState:
        period = self._medium.air.get_period(channel_index, time_s)
        jamming_power = sum(
            jammer.power * gains[2 * link_index + 1]
            for jammer, gains in self._medium.jammers
            if jammer.is_predictable
            and jammer.find_intervals(channel_index, time_s, time_s + _JAMMING_WINDOW_S)
        )
        return _LinkState(period, link_index, jamming_power * period.signal_power)

    def _compute_period_mean(self, state: _LinkState) -> tuple[float, float]:
        """Return the mean goodput in Mb/s, and the best rate if the channel is static."""
        times_s = _FADING_SAMPLE_TIMES_S if state.period.conditions.doppler_hz else [0.0]
        optima = [self._maximize_goodput(state, time_s) for time_s in times_s]
        return sum(goodput_mbps for goodput_mbps, _ in optima) / len(optima), optima[0][1]

    def _maximize_goodput(self, state: _LinkState, time_s: float) -> tuple[float, float]:
        """Return the highest goodput around ``time_s`` and its rate, both in Mb/s."""
        period, leader, follower = state.period, 2 * state.link_index, 2 * state.link_index + 1
        path, gain = get_path_index(leader, follower), self._medium.topology.gains[leader][follower]
        conditions = period.conditions
        offsets_s = _RATE_WINDOW_OFFSETS_S.tolist() if conditions.doppler_hz else [0.0]
        states = [PathState(period, path, gain, time_s + offset_s) for offset_s in offsets_s]

        def compute_mean_success(rate: Rate, interference_power: float) -> float:
            arguments = rate, rate.max_mpdu_octets, interference_power, rate.short_ppdu_s
            return sum(each.get_mpdu_probability(*arguments) for each in states) / len(states)

        best = 0.0, self._rates[-1].mbps
        for rate in self._rates:
            if rate.capacity_mbps < best[0]:
                break
            exposure = 1 + rate.short_ppdu_s * 1e3 / conditions.interferer_ms
            idle_probability = (1 - conditions.busy) ** exposure
            success = idle_probability * compute_mean_success(rate, state.jamming_power)
            if conditions.busy:
                power = state.jamming_power + period.interference_power
                success += (1 - idle_probability) * compute_mean_success(rate, power)
            best = max(best, (rate.capacity_mbps * success, rate.mbps))
        return best
