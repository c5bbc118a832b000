# SPDX-License-Identifier: GPL-3.0-or-later
"""Blind search for a pattern from received power or CSI, with optional beam tracking."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agilephy.ris.blind_search import csi_estimator
from agilephy.ris.blind_search.acquisition import (
    VERIFICATION_BUDGET,
    ChannelAcquirer,
    ChannelEstimate,
)
from agilephy.ris.blind_search.csi import CsiLog, compute_mean_power
from agilephy.ris.blind_search.phase_retrieval import READINGS_PER_CELL, make_state_hypotheses
from agilephy.ris.blind_search.probing import MAX_LAG, ProbeGenerator, Prober, Reading
from agilephy.ris.blind_search.tracking import BeamTracker
from agilephy.ris.blind_search.verification import (
    NoInformationError,
    Verification,
    has_combined_gain,
)
from agilephy.ris.solvers.exact import Pattern
from agilephy.ris.states import MAX_BITS
from agilephy.ris.validation import (
    check_callable,
    make_rng,
    to_array,
    to_integer,
    to_integers,
    to_scalar,
)

MAX_CELLS = 4096
# These cap the budget, which bounds the memory and the time of a fit.
MAX_STORED_STATES, MAX_BUDGET = 1 << 26, 1 << 16  # Readings x cells, and readings.
MIN_DEFAULT_BUDGET = 256  # Leaves a small surface enough readings for calibration and averaging.
MIN_BUDGET_TO_VERIFY = 64
MAX_NEGATIVE_READINGS = 15  # A longer initial run of negative powers indicates decibels.
# Without a budget, a result that fails verification is followed by another attempt. Each is
# (multiple of the default budget in probes, readings averaged for each probe).
ATTEMPTS = ((1, 1), (2, 4), (2, 16), (2, 64))
AGREEMENT_TOLERANCE = 0.1  # Two attempts whose gains differ by a smaller fraction agree.
COMBINED_ATTEMPTS = 4  # A tracker pools the evidence of this many attempts without information.

MeasureFunction = Callable[[Pattern], ArrayLike]  # Returns a linear power, or CSI.


def search(
    measure: MeasureFunction,
    n_cells: int,
    n_states: int = 2,
    budget: int | None = None,
    seed: int | None = None,
    *,
    states: ArrayLike | None = None,
    lag: int | None = None,
    subcarriers: ArrayLike | None = None,
) -> Pattern:
    """Return the best pattern found, int64 [n_cells].

    ``measure(pattern)`` applies the pattern and returns the received linear power, in any unit,
    or a frame's CSI, complex [subcarriers]. The other arguments are those of `Searcher`.

    Raises:
        NoInformationError: If the readings depend too little on the pattern.
    """
    searcher = Searcher(
        n_cells, n_states, budget, seed, states=states, lag=lag, subcarriers=subcarriers
    )
    searcher.run_until_done(measure)
    searcher.check_result()
    return searcher.pattern


def check_cell_count(n_cells: int, uses_csi: bool) -> None:
    """Raise ValueError unless a search takes this many cells."""
    limit, kind = (csi_estimator.MAX_CELLS, " with csi") if uses_csi else (MAX_CELLS, "")
    if not 1 <= n_cells <= limit:
        raise ValueError(f"n_cells must be 1 to {limit} for a search{kind}, got {n_cells}")


def _compute_default_budget(n_cells: int, n_states: int) -> int:
    return max(MIN_DEFAULT_BUDGET, READINGS_PER_CELL * n_cells * math.ceil(math.log2(n_states)))


def _limit_budget(budget: float, n_cells: int) -> int:
    return int(min(budget, MAX_STORED_STATES // n_cells, MAX_BUDGET))


class Searcher:
    """An ask-and-tell search: apply `pattern`, `tell` a reading, and repeat until `done`.

    Args:
        n_cells: 1 to 4,096, or to 1,024 with CSI.
        n_states: 2 to 16. Their reflections are estimated from the readings.
        budget: The maximum number of readings in one search. By default, the first attempt takes
            4 per cell and bit, and at least 256; while the result fails verification, further
            attempts average 8, 32 and 128 times as many. With CSI, each takes about half,
            and at least 256.
        seed: The seed of the random probes.
        states: An initial estimate of the reflections. It is needed only with more than four
            states whose phases are not in natural, Gray or bit-reversed order, and with CSI
            and more than two states.
        lag: The delay of a reading in patterns, 0 to 2. By default it is estimated.
        follow: The surface's (rows, columns), to enable tracking. The searcher is then never
            done: it holds the best pattern, adjusts it when the power drops, and restarts the
            search if that fails. It also detects a line of sight in about 80 readings.
        subcarriers: The index of each CSI value. The default for 52 values is the order of
            `wifi.Frame.csi`, and otherwise consecutive indices.
        noise_power: With CSI, maximise the rate at this noise power rather than the mean power.

    Attributes:
        pattern: The pattern to apply next, int64 [n_cells]; once `done`, the result.
        phase: ``searching``, ``holding``, ``tracking`` or ``done``.
        quality: The verdict on the latest result: ``good``; ``weak``, if it may be several dB
            short; ``no-information``; or ``unverified``, at first and with a budget under 64.
        readings: The number of readings received.
        searches: The number of searches started, including further attempts.
    """

    def __init__(
        self,
        n_cells: int,
        n_states: int = 2,
        budget: int | None = None,
        seed: int | None = None,
        *,
        states: ArrayLike | None = None,
        lag: int | None = None,
        follow: tuple[int, int] | None = None,
        subcarriers: ArrayLike | None = None,
        noise_power: float | None = None,
    ) -> None:
        n_cells, n_states = to_integer("n_cells", n_cells), to_integer("n_states", n_states)
        lag = None if lag is None else to_integer("lag", lag)
        check_cell_count(n_cells, uses_csi=False)
        if not 2 <= n_states <= 2**MAX_BITS:
            raise ValueError(f"n_states must be 2 to {2**MAX_BITS}, got {n_states}")
        if budget is not None and not to_scalar("budget", budget) >= 1:
            raise ValueError(f"the budget must be at least 1 reading, got {budget}")
        if lag is not None and not 0 <= lag <= MAX_LAG:
            raise ValueError(f"lag must be 0 to {MAX_LAG} patterns, got {lag}")
        if follow is not None and (
            math.prod(to_integers("follow", follow, 2)) != n_cells or min(follow) < 1
        ):
            raise ValueError(f"follow={follow} does not match n_cells={n_cells}")
        if noise_power is not None and not 0 < to_scalar("noise_power", noise_power) < math.inf:
            raise ValueError(f"noise_power must be a linear power above 0, got {noise_power}")
        hypotheses = make_state_hypotheses(n_states, states)
        self.budget = _limit_budget(budget or _compute_default_budget(n_cells, n_states), n_cells)
        self._prober = Prober(n_cells, n_states, lag, CsiLog(subcarriers), make_rng(seed))
        self._acquirer = ChannelAcquirer(
            self._prober, hypotheses, self.budget, budget is None, follow, noise_power
        )
        self._attempts = ATTEMPTS if budget is None else ATTEMPTS[:1]
        self._has_known_states = n_states == 2 or states is not None
        self._failures: deque[Verification] = deque(maxlen=COMBINED_ATTEMPTS)
        self._tracking_shape = follow
        self._tracker: BeamTracker | None = None
        self._has_channel_changed, self._all_negative = False, True
        self.phase, self.quality = "searching", "unverified"
        self.readings = self.searches = 0
        self._probe_generator = self._generate_probes()
        self.pattern = next(self._probe_generator)

    @property
    def done(self) -> bool:
        """Whether `pattern` is final."""
        return self.phase == "done"

    @property
    def lag(self) -> int:
        """The delay of a reading in patterns: as configured, or as estimated so far."""
        return self._prober.lag

    @property
    def held_pattern(self) -> Pattern | None:
        """With ``follow``, the best pattern, between whose readings the tracker probes; or None."""
        return self._tracker.patterns[0] if self._tracker else None

    def change_channel(self) -> None:
        """Tell the tracker that further readings are from another frequency channel.

        It accepts their level. Unless the path is a line of sight, it also verifies its pattern.
        """
        self._has_channel_changed = self._tracker is not None

    def tell(self, power: float | None = None, *, csi: ArrayLike | None = None) -> Pattern:
        """Record the reading of `pattern`, and return the next pattern.

        Args:
            power: The linear power. The default is the mean power of ``csi``.
            csi: A frame's gain on each subcarrier, complex [subcarriers], with any phase and
                timing offset. Its unit is free but constant. Omit it if no frame was received.
        """
        if self.done:
            raise ValueError(f"the search has ended, after {self.readings} readings")
        gains = None if csi is None else self._check_csi(csi)
        if power is None and gains is not None:
            power = compute_mean_power(gains)
        if not math.isfinite(power := to_scalar("power", power)):
            raise ValueError(f"reading {self.readings + 1} must be finite, got {power}")
        self._all_negative &= bool(power < 0)
        if self._all_negative and self.readings >= MAX_NEGATIVE_READINGS:
            raise ValueError("every reading is negative: give linear power, not decibels")
        self.readings += 1
        scaled_csi = None if gains is None else self._prober.csi_log.scale_reading(gains, power)
        self.pattern = self._probe_generator.send(Reading(math.sqrt(max(power, 0)), scaled_csi))
        return self.pattern

    def run_until_done(self, measure: MeasureFunction) -> list[float]:
        """Call ``measure`` on each pattern until `done`, and return the linear powers."""
        check_callable("measure", measure)
        powers = []
        while not self.done:
            reading = measure(self.pattern.copy())
            if to_array("a reading of measure", reading, complex).size > 1:
                self.tell(csi=reading)
                powers.append(compute_mean_power(reading))
            else:
                powers.append(to_scalar("power", reading))
                self.tell(powers[-1])
        return powers

    def check_result(self) -> None:
        """Raise `NoInformationError` if `quality` is ``no-information``."""
        if self.quality == "no-information":
            raise NoInformationError(
                f"{self.readings} readings carry no information about the best pattern: check that "
                "the transmitter is on and the surface switches, raise the SNR or the budget, or "
                "set lag"
            )

    def _check_csi(self, csi: ArrayLike) -> NDArray:
        prober = self._prober
        gains = prober.csi_log.check_reading(csi)
        check_cell_count(prober.n_cells, uses_csi=True)
        if not self._has_known_states:
            raise ValueError(
                f"a search with csi needs the {prober.n_states} reflections, as states"
            )
        return gains

    def _generate_probes(self) -> ProbeGenerator[None]:
        estimate = yield from self._run_attempts()
        while self._tracking_shape:
            if self.quality != "no-information":
                yield from self._track_beam(estimate, self._tracking_shape)
            estimate = yield from self._run_attempts()
        self.phase = "done"
        yield estimate.channel.best_pattern

    def _track_beam(
        self, estimate: ChannelEstimate, shape: tuple[int, int]
    ) -> ProbeGenerator[None]:
        """Run a `BeamTracker` until it loses the beam."""
        self._tracker = tracker = BeamTracker(estimate.channel, shape, self._prober.rng)
        if self._failures and not estimate.is_plane_wave:
            # The signal may have returned during this search, which then fitted noise.
            tracker.reset_level(should_verify=True)
        self._failures.clear()
        while not tracker.is_lost:
            self.phase = "tracking" if tracker.ascent_steps else "holding"
            amplitudes = yield from self._prober.measure_patterns(
                tracker.patterns, should_log_csi=False
            )
            if self._has_channel_changed:
                self._has_channel_changed = False
                tracker.reset_level(should_verify=not estimate.is_plane_wave)
            else:
                tracker.update(amplitudes)
        self._tracker = None

    def _run_attempts(self) -> ProbeGenerator[ChannelEstimate]:
        """Search until a result passes verification or no attempt is left, and set `quality`."""
        self.phase = "searching"
        results: list[tuple[Verification, ChannelEstimate]] = []
        for multiple, averaged_count in self._attempts:
            self._prober.averaged_count = averaged_count
            budget = _limit_budget(multiple * self.budget, self._prober.n_cells)
            estimate, verification = yield from self._run_attempt(budget)
            if verification is None:
                self.quality = "good" if estimate.is_plane_wave else "unverified"
                return estimate
            # If a few cells dominate, no pattern has the full gain, but attempts agree.
            is_reproduced = any(
                abs(previous.gain - verification.gain) < AGREEMENT_TOLERANCE * verification.gain
                for previous, _ in results
            )
            results.append((verification, estimate))
            is_good = verification.is_resolved and (verification.has_full_gain or is_reproduced)
            self.quality = "good" if is_good else "weak"
            if not verification.is_informative:
                self.quality = "no-information"
                self._prober.reset_lag()  # A wrong estimate may be the cause.
                # Averaging cannot help a constant meter. It would delay a tracker's reacquisition,
                # so a tracker averages only if its failures together show a weak signal.
                self._failures.append(verification)
                is_silent = self._tracking_shape and not has_combined_gain(self._failures)
                if is_silent or not np.ptp(estimate.random_amplitudes):
                    break
                self._failures.clear()
            elif is_good or (self._tracking_shape and not verification.is_noisy):
                break
            elif len(results) == len(ATTEMPTS) and not verification.is_resolved:
                self.quality = "no-information"
        if self._tracking_shape:  # Earlier results are out of date.
            return estimate
        return max(results, key=lambda result: result[0].amplitude)[1]

    def _run_attempt(
        self, budget: int
    ) -> ProbeGenerator[tuple[ChannelEstimate, Verification | None]]:
        """Estimate the channel and, unless ``budget`` is too small, verify its best pattern."""
        should_verify = budget >= MIN_BUDGET_TO_VERIFY
        fit_budget = budget - should_verify * VERIFICATION_BUDGET
        estimate, first_probe = None, self._prober.probe_count
        while estimate is None:
            self.searches += 1
            if self._tracking_shape:  # After a blockage, a tracker has its whole budget again.
                first_probe = self._prober.probe_count
            estimate = yield from self._acquirer.estimate_channel(first_probe + fit_budget)
        if estimate.is_plane_wave or not should_verify:
            return estimate, None
        return estimate, (yield from self._acquirer.verify_estimate(estimate, fit_budget))
