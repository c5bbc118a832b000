# SPDX-License-Identifier: GPL-3.0-or-later
"""The baselines of rate control: a fixed MCS, Minstrel-HT and Thompson sampling."""

import math
import random
from dataclasses import dataclass

from agilephy.link.adaptation.protocols import Observation, RateController
from agilephy.link.adaptation.rates import Rate
from agilephy.util.validation import check_range

# The constants of Minstrel-HT.
_MIN_PROBABILITY = 0.1  # Below it, a rate counts as having no throughput.
_MAX_PROBABILITY = 0.9  # Caps the throughput, so that collisions do not reorder reliable rates.
_RELIABLE_PROBABILITY = 0.75  # Above it, max_prob is chosen by throughput.
_MAX_SAMPLED_PROBABILITY = 0.95
_SLOW_SAMPLE_IDLE_UPDATES = 20  # A rate slower than max_tp2 is sampled only after this many,
_MAX_SLOW_SAMPLES = 2  # and at most this often between two updates.


def list_native_rates(rates: tuple[Rate, ...]) -> list[Rate]:
    """Return the HT or VHT rates or, without any, the non-HT rates; by ascending bit rate."""
    return sorted([rate for rate in rates if rate.tx_vector] or rates, key=lambda rate: rate.mbps)


class FixedRate(RateController):
    """Always selects ``mcs``, with the long guard interval. Non-HT rates count from the lowest."""

    def __init__(self, rates: tuple[Rate, ...], rng: random.Random, mcs: int) -> None:
        super().__init__(rates, rng)
        candidates = [
            rate
            for rate in list_native_rates(rates)
            if not rate.tx_vector or rate.tx_vector.guard_interval_ns == 800
        ]
        if mcs not in range(len(candidates)):
            raise ValueError(f"the link's MCS are 0 to {len(candidates) - 1}, got {mcs!r}")
        self._rate_mbps = candidates[int(mcs)].mbps

    def select_rate(self, slot: int, time_s: float) -> float:
        return self._rate_mbps


class ThompsonRate(RateController):
    """Thompson sampling as in ns-3's ``ThompsonSamplingWifiManager`` (Krotov et al., 2020).

    It selects the highest product of a rate and a draw from Beta(1 + successes, 1 + failures).

    Args:
        decay_hz: The counts decay as exp(-decay_hz * age).
    """

    def __init__(self, rates: tuple[Rate, ...], rng: random.Random, decay_hz: float = 1) -> None:
        super().__init__(rates, rng)
        check_range("decay_hz", decay_hz, 0, 1e3)
        self._decay_hz, self._decayed_s = decay_hz, -math.inf
        self._counts = {rate.mbps: [0.0, 0.0] for rate in list_native_rates(rates)}

    def select_rate(self, slot: int, time_s: float) -> float:
        self._apply_decay(time_s)
        return max(
            (mbps * self.rng.betavariate(1 + successes, 1 + failures), mbps)
            for mbps, (successes, failures) in self._counts.items()
        )[1]

    def observe(self, observation: Observation) -> None:
        if counts := self._counts.get(observation.rate_mbps):
            counts[0] += observation.frames_acked
            counts[1] += observation.frames_sent - observation.frames_acked

    def _apply_decay(self, time_s: float) -> None:
        if self._decay_hz and time_s > self._decayed_s:
            factor = math.exp(self._decay_hz * (self._decayed_s - time_s))
            for counts in self._counts.values():
                counts[:] = factor * counts[0], factor * counts[1]
        self._decayed_s = time_s


@dataclass(slots=True)
class _MinstrelStatistics:
    """One rate's counts since the last update, and its moving average."""

    rate: Rate
    attempts: int = 0
    successes: int = 0
    probability: float = 0.0
    has_succeeded: bool = False
    idle_update_count: int = _SLOW_SAMPLE_IDLE_UPDATES

    @property
    def throughput(self) -> float:
        if self.probability < _MIN_PROBABILITY:
            return 0.0
        return min(self.probability, _MAX_PROBABILITY) * self.rate.capacity_mbps

    def update_average(self, ewma: float) -> None:
        self.idle_update_count += 1
        if self.attempts:
            weight = ewma if self.has_succeeded else 0
            self.probability += (1 - weight) * (self.successes / self.attempts - self.probability)
            self.has_succeeded |= self.successes > 0
            self.attempts = self.successes = self.idle_update_count = 0


class MinstrelHt(RateController):
    """Minstrel-HT, the rate control of Linux's mac80211, with the EWMA of ns-3's model.

    The link retransmits in later bursts, so the retry chain (max_tp, max_tp2, max_prob) advances
    with each burst whose data is wholly lost. A sample is one MPDU without aggregation.

    Args:
        update_ms: The interval between updates of the statistics.
        ewma: The weight of the previous average in an update.
        sample_ms: The interval between samples, once each rate has been sampled.
    """

    def __init__(
        self,
        rates: tuple[Rate, ...],
        rng: random.Random,
        update_ms: float = 50,
        ewma: float = 0.75,
        sample_ms: float = 20,
    ) -> None:
        super().__init__(rates, rng)
        check_range("update_ms", update_ms, 0, 1e5)
        check_range("ewma", ewma, 0, 1)
        check_range("sample_ms", sample_ms, 0, 1e5)
        self._update_s, self._ewma, self._sample_s = update_ms / 1e3, ewma, sample_ms / 1e3
        self._table = {rate.mbps: _MinstrelStatistics(rate) for rate in list_native_rates(rates)}
        self._retry_chain = [next(iter(self._table.values()))] * 3
        self._sample_order: list[_MinstrelStatistics] = []
        self._initial_sample_count = len(self._table)
        self._retry_stage = self._slow_sample_count = 0
        self._next_update_s = self._next_sample_s = -math.inf

    def select_rate(self, slot: int, time_s: float) -> float:
        if time_s >= self._next_update_s:
            self._next_update_s = time_s + self._update_s
            self._update_statistics()
        return self._retry_chain[self._retry_stage].rate.mbps

    def select_sample_rate(self, slot: int, time_s: float) -> float | None:
        if time_s < self._next_sample_s and not self._initial_sample_count:
            return None
        self._initial_sample_count = max(self._initial_sample_count - 1, 0)
        self._next_sample_s = time_s + self._sample_s
        for _ in self._table:
            if not self._sample_order:
                self._sample_order = self.rng.sample(list(self._table.values()), len(self._table))
            entry = self._sample_order.pop()
            if entry in self._retry_chain or entry.probability > _MAX_SAMPLED_PROBABILITY:
                continue
            if entry.rate.mbps > self._retry_chain[1].rate.mbps:
                return entry.rate.mbps
            if (
                entry.idle_update_count >= _SLOW_SAMPLE_IDLE_UPDATES
                and self._slow_sample_count < _MAX_SLOW_SAMPLES
            ):
                self._slow_sample_count += 1
                return entry.rate.mbps
        return None

    def observe(self, observation: Observation) -> None:
        if not (entry := self._table.get(observation.rate_mbps)):
            return
        entry.attempts += observation.frames_sent
        entry.successes += observation.frames_acked
        if entry is self._retry_chain[self._retry_stage]:
            self._retry_stage = 0 if observation.frames_acked else min(self._retry_stage + 1, 2)

    def _update_statistics(self) -> None:
        entries = list(self._table.values())
        for entry in entries:
            entry.update_average(self._ewma)
        self._slow_sample_count = 0
        usable = [entry for entry in entries if entry.throughput]
        usable.sort(key=lambda entry: entry.throughput, reverse=True)
        max_tp, max_tp2, *_ = *usable, entries[0], entries[0]
        reliable = (entry for entry in usable if entry.probability > _RELIABLE_PROBABILITY)
        max_prob = next(reliable, max(usable or entries[:1], key=lambda entry: entry.probability))
        self._retry_chain = [max_tp, max_tp2, max_prob]
