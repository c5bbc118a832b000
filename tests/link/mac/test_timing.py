# SPDX-License-Identifier: GPL-3.0-or-later
"""The MAC's interface to real radios: timing agreement, retunes, late bursts and closing."""

import itertools

import pytest

from agilephy import air, link
from agilephy.wifi.padding import PADDING_AFTER_SAMPLES, PADDING_BEFORE_SAMPLES
from agilephy.wifi.standard import SAMPLE_RATE_HZ
from support.scenarios import make_static_scenario

CHANNELS = (36, 40, 44, 48)
PADDING_BEFORE_S = PADDING_BEFORE_SAMPLES / SAMPLE_RATE_HZ
PADDING_AFTER_S = PADDING_AFTER_SAMPLES / SAMPLE_RATE_HZ


def make_simulation(timings=(), leader_apps=(), follower_apps=(), **scenario_keys):
    """Return a saturated link whose radios have ``timings``: latency, retune and queue depth."""
    keys = {"host_latency_ms": 1, "retune_ms": 0, **scenario_keys}
    audits = link.Audit(), link.Audit()
    simulation = link.Simulation(
        make_static_scenario(30, 29, 28, 27, **keys),
        [link.Saturate(), audits[0], *leader_apps],
        [link.Saturate(), audits[1], *follower_apps],
        "frames",
    )
    for index, timing in enumerate(timings):
        set_radio_timing(simulation, index, *timing)
    return simulation, audits


def set_radio_timing(simulation, index, latency_s, retune_s, queue_depth=None):
    station = (simulation.leader, simulation.follower)[index]
    station.endpoint.report_radio_timing(latency_s, retune_s, queue_depth)
    simulation.radios[index].retune_s = retune_s


def record_actions(simulation):
    """Return a list for each radio, which receives the issue time and each action."""
    logs = [], []
    for radio, log in zip(simulation.radios, logs, strict=True):

        def queue_actions(actions, log=log, forward=radio.queue_actions):
            log.extend((simulation.time_s, action) for action in actions)
            forward(actions)

        radio.queue_actions = queue_actions
    return logs


def get_timings_ms(simulation):
    return {
        (station.endpoint.settings.host_latency_ms, station.endpoint.settings.retune_ms)
        for station in (simulation.leader, simulation.follower)
    }


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "expected_ms"),
    [
        ((2e-3, 0.4e-3), (20e-3, 0.4e-3), (20, 0.4)),
        ((15e-3, 0.4e-3, 9), (3e-3, 2.5e-3), (15, 2.5)),
        ((2e-3, 0.1e-3), (100e-3, 20e-3), (100, 20)),
    ],
)
def test_endpoints_agree_on_slower_timing(first, second, expected_ms, is_swapped):
    simulation, audits = make_simulation((second, first) if is_swapped else (first, second))
    logs = record_actions(simulation)
    simulation.run_until(0.4 + 100 * expected_ms[1] / 1e3)
    assert get_timings_ms(simulation) == {expected_ms}
    assert all(audit.packets > 100 and not audit.faults for audit in audits)
    slow_log = logs[(first[0] < second[0]) != is_swapped]
    assert min(a.time_s - issued_s for issued_s, a in slow_log) > expected_ms[0] / 2e3 - 1e-4


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("timing", [(18e-3, 0.3e-3), (5e-3, 0.6e-3), (30e-3, 3e-3)])
def test_timing_rises_while_running_without_loss_or_restart(index, timing):
    simulation, audits = make_simulation([(5e-3, 0.3e-3)] * 2)
    simulation.run_until(0.2)
    set_radio_timing(simulation, index, *timing)
    simulation.run_until(0.7)
    result = simulation.get_result()
    assert get_timings_ms(simulation) == {(1e3 * timing[0], 1e3 * timing[1])}
    assert [audit.faults for audit in audits] == [0, 0]
    assert (result.leader["restarts"], result.leader["timing_changes"]) == (0, 1)
    assert result.longest_outage_ms < 40 + 6e3 * timing[0]


def test_given_values_override_measurements():
    leader = link.Leader(link.Settings.from_overrides(CHANNELS, host_latency_ms=7))
    leader.report_radio_timing(20e-3, 0.4e-3)
    leader.advance(0)
    assert (leader.settings.host_latency_ms, leader.settings.retune_ms) == (7, 0.4)


@pytest.mark.parametrize(
    "timing", [(5e-3, 0.4e-3, 9), (20e-3, 0.4e-3, 8), (5e-3, 0.8e-3, 20), (5e-3, 3e-3, 6)]
)
def test_actions_fit_retunes_padding_and_queue_depth(timing):
    jam = [{"at_s": 0.3, "channel": number, "snr_db": -9} for number in CHANNELS[:3]]
    simulation, _ = make_simulation([timing] * 2, event=jam)
    logs = record_actions(simulation)
    simulation.run_until(1)
    assert simulation.get_result().leader["searches"]
    assert simulation.leader.endpoint.scheduler.data_channel_index == 3
    _, retune_s, queue_depth = timing
    for log, first_direction in zip(logs, ("tx", "rx"), strict=True):
        retunes, tx_intervals = [], []  # Start and end times.
        for issued_s, action in log:
            if isinstance(action, link.Transmit):
                interval = action.time_s - PADDING_BEFORE_S, action.end_s + PADDING_AFTER_S
                tx_intervals.append(interval)
                continue
            assert len(action.directions) == 1 or action.directions[0] == first_direction
            for index, direction in enumerate(action.directions):
                start_s = action.time_s + index * retune_s
                retunes.append((start_s, start_s + retune_s))
                if direction == "tx":
                    tx_intervals.append(retunes[-1])
            assert sum(end_s > issued_s for _, end_s in retunes[-50:]) <= queue_depth
        for intervals in (retunes, tx_intervals):
            assert all(b[0] > a[1] - 1e-9 for a, b in itertools.pairwise(intervals))


@pytest.mark.parametrize("is_reported", [True, False])
def test_late_bursts_do_not_lower_channel_estimate(is_reported):
    simulation, audits = make_simulation([(5e-3, 0.3e-3)] * 2)
    simulation.run_until(0.2)
    leader, radio = simulation.leader.endpoint, simulation.radios[0]
    forward, step_numbers = radio.queue_actions, itertools.count()

    def drop_every_third_slot(actions):
        if next(step_numbers) % 3:
            return forward(actions)
        if is_reported:
            leader.record_late_burst(actions[0].time_s, actions[-1].time_s)
        return forward([action for action in actions if isinstance(action, link.Tune)])

    radio.queue_actions = drop_every_third_slot
    simulation.run_until(0.6)
    estimator = leader.channel_estimators[leader.scheduler.data_channel_index]
    assert (estimator.idle_probability > 0.95) == is_reported
    assert (leader.counters.late_bursts > 30) == is_reported
    assert audits[1].faults == 0


@pytest.mark.parametrize("close_s", [0, 0.013, 0.05, 0.0731, 0.5])
def test_every_accepted_message_is_delivered_or_returned(close_s):
    delivered, closed_events = [], []
    simulation = link.Simulation(
        air.make_scenario({"channel": [{"number": 36, "snr_db": 20, "busy": 0.1}]}),
        [link.Watch(link.Closed, closed_events.append)],
        [link.Watch(link.Delivered, delivered.append)],
        "frames",
    )
    messages = [(n % 5, bytes([n]) * 1000) for n in range(250)]
    endpoint = simulation.leader.endpoint
    assert all(endpoint.send(payload, port) for port, payload in messages)
    simulation.run_until(close_s)
    assert endpoint.is_drained == (close_s == 0.5)
    closed = simulation.leader.close(close_s)
    simulation.run_until(close_s + 0.05)
    returned = closed.unconfirmed + closed.unsent
    acked_count = len(messages) - len(returned)
    assert (closed_events, returned) == ([closed], messages[acked_count:])
    assert [event[1:] for event in delivered] == messages[: len(delivered)]
    assert acked_count <= len(delivered) <= acked_count + len(closed.unconfirmed)
    assert not endpoint.send(b"after close")
