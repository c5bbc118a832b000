# SPDX-License-Identifier: GPL-3.0-or-later
"""The sweep of the PHY's packet error rate (PER)."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from agilephy import air, wifi
from agilephy.experiments.sweep.grid import Row, make_grid, parse_axes, vary_each_axis
from agilephy.experiments.sweep.runner import Sweep
from agilephy.util.intervals import compute_wilson_interval
from agilephy.util.validation import check_integer
from agilephy.wifi import mac
from agilephy.wifi.standard import FCS_OCTETS, MAX_MPDU_OCTETS

# Increment this whenever a change to the PHY, to a default or to the columns alters the results.
# Resuming a file then recomputes its rows of earlier revisions.
LOSS_REVISION = 0
DOPPLER_REVISION = 1  # For sweeps of doppler_hz, whose results depend on channel tracking.

# The SNR range covers the PER waterfall of every rate in AWGN.
_DEFAULT_LOSS_AXES = {"snr_db": range(-3, 22), "rate_mbps": wifi.RATES_MBPS, "bytes": [1000]}
# The same for HT and VHT, which any of the TxVector keys selects.
_DEFAULT_MCS_LOSS_AXES = {"snr_db": range(-3, 28), "mcs": range(8), "bytes": [1000]}
_TX_VECTOR_KEYS = (
    "format",
    "mcs",
    "bandwidth_mhz",
    "coding",
    "guard_interval_ns",
    "spatial_streams",
)
_PADDING_US = 20  # Noise before and after each frame, so that detection is part of the test.
_MAX_SCALED_DELAY_SPREAD_NS = 500  # The profile then fills the 64 taps of the fading model.
_MAX_START_S = 60  # Start times are spread over this, to sample the interferer's sequence.


def make_loss_sweep(assignments: Iterable[str], *, frame_count: int, seed_count: int) -> Sweep:
    """Return a PER sweep, or raise ValueError if any axis value is invalid.

    ``assignments`` are ``KEY=VALUES`` texts for ``bytes``, a channel's keys, and either
    ``rate_mbps`` or fields of `wifi.TxVector`.
    """
    assignments = list(assignments)
    has_mcs = not parse_axes(assignments, {}).keys().isdisjoint(_TX_VECTOR_KEYS)
    defaults = _DEFAULT_MCS_LOSS_AXES if has_mcs else _DEFAULT_LOSS_AXES
    axes = parse_axes(assignments, {**defaults, "seed": range(1, seed_count + 1)})
    axes = {"snr_db": axes["snr_db"], **axes}  # The first axis is the x axis of the plot.
    points = make_grid(axes)
    for _, point in vary_each_axis(axes, points[0]):
        _make_loss_scenario(point)
    if has_mcs:  # Only some combinations of these fields are valid.
        keys = (*_TX_VECTOR_KEYS, "bytes")
        for fields in make_grid({key: values for key, values in axes.items() if key in keys}):
            _make_loss_scenario(points[0] | fields)
    measure = partial(measure_loss, frame_count)
    revision = DOPPLER_REVISION if "doppler_hz" in axes else LOSS_REVISION
    return Sweep(points, measure, f"loss {frame_count}", "loss", revision)


def measure_loss(frame_count: int, point: Row) -> Row:
    """Return the PER, with its 95% Wilson interval, under independent fading for each frame.

    ``point`` contains ``bytes``, ``seed``, the keys of a scenario's channel, and either
    ``rate_mbps`` or fields of `wifi.TxVector`.
    """
    rng, lost_count = np.random.default_rng(point["seed"]), 0
    channel_model = air.Air(_make_loss_scenario(point))
    period, tx_vector = channel_model.get_period(0, 0), _make_tx_vector(point)
    has_fading = bool(period.conditions.delay_spread_ns or period.conditions.doppler_hz)
    bandwidth_mhz = tx_vector.bandwidth_mhz if tx_vector else 20
    padding = {"pad_before_us": _PADDING_US, "pad_after_us": _PADDING_US}
    for _ in range(frame_count):
        if has_fading:
            period.seed = (int(rng.integers(1 << 62)),)
        psdu = mac.append_fcs(rng.bytes(point["bytes"] - FCS_OCTETS))
        state = int(rng.integers(1, 128))
        if tx_vector:
            burst = wifi.transmit_ppdu([psdu], tx_vector, scrambler_state=state, **padding)
        else:
            burst = wifi.transmit(psdu, point["rate_mbps"], scrambler_state=state, **padding)
        time_s = rng.uniform(0, _MAX_START_S)
        if burst.ndim == 1:
            received = channel_model.propagate_samples(0, time_s, burst)
        else:
            received = _propagate_two_chains(channel_model, time_s, burst, has_fading)
        frames = wifi.receive(received, bandwidth_mhz=bandwidth_mhz)
        lost_count += all(frame.psdu != psdu for frame in frames)
    low, high = compute_wilson_interval(lost_count, frame_count)
    loss = lost_count / frame_count
    return {"frames": frame_count, "lost": lost_count, "loss": loss, "low": low, "high": high}


def _propagate_two_chains(
    channel_model: air.Air, time_s: float, chains: NDArray[np.complex64], has_fading: bool
) -> NDArray[np.complex64]:
    """Return two antennas: through four independent fading paths, or else an orthogonal matrix."""
    period, antennas = channel_model.get_period(0, 0), []
    frame_seed = period.seed
    for antenna, sign in enumerate((1, -1)):
        if has_fading:
            period.seed = (*frame_seed, antenna, 0)
            samples = channel_model.propagate_samples(0, time_s, chains[0])
            period.seed = (*frame_seed, antenna, 1)
            samples += period.fading.filter_samples(chains[1], time_s, period.signal_power**0.5)
        else:
            samples = channel_model.propagate_samples(0, time_s, chains[0] + sign * chains[1])
        antennas.append(samples)
    return np.stack(antennas)


def _make_tx_vector(point: Row) -> wifi.TxVector | None:
    fields = {key: point[key] for key in _TX_VECTOR_KEYS if key in point}
    if fields and "rate_mbps" in point:
        raise ValueError(f"rate_mbps is for non-HT, and cannot be varied with {', '.join(fields)}")
    return wifi.TxVector(**fields) if fields else None


def _make_loss_scenario(point: Row) -> air.Scenario:
    """Return the point's single-channel scenario, after validating its rate and length."""
    if tx_vector := _make_tx_vector(point):
        check_integer("bytes", point["bytes"], FCS_OCTETS, MAX_MPDU_OCTETS[tx_vector.format])
        tx_vector.compute_airtime_s(tx_vector.count_psdu_octets([point["bytes"]]))
    elif point["rate_mbps"] in wifi.RATES_MBPS:
        check_integer("bytes", point["bytes"], FCS_OCTETS, wifi.MAX_PSDU_OCTETS)
    else:
        raise ValueError(f"rate_mbps must be one of {wifi.RATES_MBPS}, got {point['rate_mbps']!r}")
    other_keys = ("rate_mbps", "bytes", "seed", *_TX_VECTOR_KEYS)
    channel_keys = {key: value for key, value in point.items() if key not in other_keys}
    scenario = air.make_scenario(
        {"seed": point["seed"], "channel": [{"number": 36, **channel_keys}]}
    )
    if not tx_vector or tx_vector.bandwidth_mhz == 20:
        return scenario
    # The channel model runs at 20 MS/s, so a wider channel is simulated in slowed time.
    factor, channel = tx_vector.bandwidth_mhz / 20, scenario.channel[0]
    scaled = {key: getattr(channel, key) * factor for key in ("delay_spread_ns", "interferer_ms")}
    scaled |= {key: getattr(channel, key) / factor for key in ("doppler_hz", "cfo_hz")}
    if scaled["delay_spread_ns"] > _MAX_SCALED_DELAY_SPREAD_NS:
        raise ValueError(
            f"delay_spread_ns must be at most {_MAX_SCALED_DELAY_SPREAD_NS / factor:g} "
            f"at {tx_vector.bandwidth_mhz} MHz, got {channel.delay_spread_ns:g}"
        )
    return scenario.model_copy(update={"channel": [channel.model_copy(update=scaled)]})
