# SPDX-License-Identifier: GPL-3.0-or-later
"""Transfer of a haptic trace over the simulated link's low-latency class, with playout."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from agilephy import air, link
from agilephy.predict.clock_offset import MAX_DRIFT
from agilephy.predict.evaluation import compute_mse
from agilephy.predict.methods import Samples
from agilephy.predict.playout import Playout
from agilephy.predict.stream import SteadyStream, check_rate, pack_sample
from agilephy.predict.trace import Trace
from agilephy.util.validation import check_range

STARTUP_DELAY_S = 0.1  # Delays the first sample until the endpoints have synchronized.
MAX_CLOCK_OFFSET_S = 2.0**32


@dataclass(frozen=True)
class RideResult:
    """The playout output at each sample's timestamp; NaN before the first arrival.

    Attributes:
        method: The prediction method.
        loss: The fraction of samples that were lost.
        delay_ms: The mean latency of the delivered samples.
        mse, hold_mse: The mean squared error with prediction and with hold-last, float64 [n_axes].
        sent: The transmitted part of the trace, float64 [samples, n_axes].
        predicted, held: The outputs with prediction and with hold-last, shaped like ``sent``.
        clock_offset_s, drift_ppm: The playout's final estimates.
    """

    method: str
    loss: float
    delay_ms: float
    mse: Samples
    hold_mse: Samples
    sent: Samples
    predicted: Samples
    held: Samples
    clock_offset_s: float
    drift_ppm: float

    @property
    def gain(self) -> float:
        """The ratio of the hold-last MSE to the prediction MSE, each summed over the axes."""
        return float(np.nansum(self.hold_mse) / np.nansum(self.mse)) if self.mse.any() else 1.0


class Ride:
    """A pair of link apps: ``sender`` runs on one endpoint and ``receiver`` on the other.

    The receiver's clock is ``clock_offset_s`` ahead of the sender's at time 0, and runs
    ``drift_ppm`` faster. The playout is told neither.
    """

    def __init__(
        self,
        trace: Trace,
        rate_hz: float = 1000.0,
        start_s: float = STARTUP_DELAY_S,
        clock_offset_s: float = 0.0,
        drift_ppm: float = 0.0,
    ) -> None:
        check_rate(rate_hz)
        check_range("clock_offset_s", clock_offset_s, -MAX_CLOCK_OFFSET_S, MAX_CLOCK_OFFSET_S)
        check_range("drift_ppm", drift_ppm, -1e6 * MAX_DRIFT, 1e6 * MAX_DRIFT)
        self._values, self._rate_hz, self._start_s = trace.values, rate_hz, start_s
        self.end_s = start_s + len(trace.values) / rate_hz
        times_s = start_s + np.arange(len(trace.values)) / rate_hz
        payloads = map(pack_sample, times_s * (1 - drift_ppm / 1e6) - clock_offset_s, trace.values)
        self._arrivals: list[link.Datagram] = []
        self.sender = link.RealtimeSource(payloads, 1 / rate_hz, start_s)
        self.receiver = link.Watch(link.Datagram, self._arrivals.append)

    def result(self, until_s: float, method: str = "default", **options: Any) -> RideResult:
        """Run a `Playout` with ``options`` up to the simulation time ``until_s``."""
        if not self._arrivals:
            raise ValueError("the link delivered no sample")
        sent = self._values[: round((until_s - self._start_s) * self._rate_hz)]
        playout, predicted = self._run_playout(len(sent), method, **options)
        held = self._run_playout(len(sent), "hold")[1]
        return RideResult(
            playout.method,
            1 - len({datagram.sequence for datagram in self._arrivals}) / len(sent),
            1e3 * float(np.mean([d.arrived_s - d.sent_s for d in self._arrivals])),
            compute_mse(predicted - sent),
            compute_mse(held - sent),
            sent,
            predicted,
            held,
            playout.clock_offset_s,
            playout.drift_ppm,
        )

    def _run_playout(self, count: int, method: str, **options: Any) -> tuple[Playout, Samples]:
        with closing(Playout(self._values.shape[1], self._rate_hz, method, **options)) as playout:
            stream, parts = SteadyStream(playout, self._start_s), []
            for datagram in self._arrivals:
                delay_s = datagram.arrived_s - datagram.sent_s
                stream.receive(datagram.arrived_s, datagram.payload, delay_s)
                parts.append(stream.read(count))
            stream.advance(self.end_s)
            outputs = np.vstack([*parts, stream.read(count)])[:count]
        times_s = self._start_s + np.arange(count) / self._rate_hz
        outputs[times_s < self._arrivals[0].arrived_s] = np.nan
        return playout, outputs


def ride(
    scenario: air.Scenario,
    trace: Trace,
    rate_hz: float = 1000.0,
    method: str = "default",
    clock_offset_s: float = 0.0,
    drift_ppm: float = 0.0,
    **options: Any,
) -> RideResult:
    """Transfer ``trace``, extending ``scenario`` if necessary. ``options`` go to `Playout`."""
    transfer = Ride(trace, rate_hz, STARTUP_DELAY_S, clock_offset_s, drift_ppm)
    Playout(len(trace.names), rate_hz, method, **options).close()  # Validates the options.
    extended_scenario = scenario.override({"seconds": max(scenario.seconds, transfer.end_s)})
    link.Simulation(extended_scenario, [transfer.sender], [transfer.receiver]).run_until(
        transfer.end_s
    )
    return transfer.result(transfer.end_s, method, **options)
