# SPDX-License-Identifier: GPL-3.0-or-later
"""The leader and follower state machines, without the simulator."""

import random

import numpy as np
import pytest

from agilephy import link
from agilephy.link.mac.frames.mpdu import pack_frames, split_payload, unpack_frame
from agilephy.wifi import mac
from support.link_frames import make_received_frame

SETTINGS = link.Settings((36, 40, 44))


class LosslessMedium:
    """Connects two stations without loss, on any channel. ``clock`` gives the follower's time."""

    def __init__(self, leader, follower, clock=lambda time_s: time_s):
        self.stations, self.clocks = (leader, follower), (lambda time_s: time_s, clock)
        self.in_flight, self.log, self.time_s = [[], []], [[], []], 0.0

    def run(self, seconds, inject_fault=lambda endpoint, psdu, time_s: None):
        for _ in range(round(seconds / 1e-4)):
            self.time_s += 1e-4
            for side, (station, clock) in enumerate(zip(self.stations, self.clocks, strict=True)):
                now_s = clock(self.time_s)
                while self.in_flight[side] and self.in_flight[side][0][0] <= self.time_s:
                    _, start_s, transmit = self.in_flight[side].pop(0)
                    for frame in transmit.list_frames(25, -30):
                        station.endpoint.hear(frame, clock(start_s))
                        inject_fault(station.endpoint, frame.psdu, clock(start_s))
                for action in station.advance(now_s):
                    start_s = self.time_s + action.time_s - now_s
                    self.log[side].append((self.time_s, start_s, action))
                    if isinstance(action, link.Transmit):
                        end_s = start_s + action.end_s - action.time_s
                        self.in_flight[1 - side].append((end_s, start_s, action))


def connect_endpoints(follower_settings=SETTINGS, **options):
    audit = link.Audit()
    leader = link.Station(link.Leader(SETTINGS, seed=1), [link.Saturate()])
    follower = link.Station(link.Follower(follower_settings, seed=2), [audit, link.Saturate()])
    return LosslessMedium(leader, follower, **options), audit


def test_tdd_bursts_do_not_overlap_with_clock_offset_and_drift():
    medium, audit = connect_endpoints(clock=lambda time_s: 1.7e6 + time_s * (1 + 40e-6))
    medium.run(0.5)
    assert audit.packets > 500
    frames = []
    for log in medium.log:
        starts_s = [start_s for _, start_s, _ in log]
        assert starts_s == sorted(starts_s)
        assert min(start_s - issued_s for issued_s, start_s, _ in log) > 5e-3 - 1.1e-4
        frames += [(s, a.end_s - a.time_s) for _, s, a in log if isinstance(a, link.Transmit)]
    starts_s, lengths_s = np.array(sorted(frames)).T
    assert np.all(np.diff(starts_s) > lengths_s[:-1] + 15e-6)
    assert lengths_s[starts_s > 0.1].sum() > 0.85 * 0.4


def test_foreign_truncated_and_echoed_frames_are_counted_and_dropped():
    medium, audit = connect_endpoints()
    rng = random.Random(0)

    def inject_fault(endpoint, psdu, time_s):
        endpoint.hear(
            make_received_frame(mac.append_fcs(rng.randbytes(rng.randrange(200)))), time_s
        )
        endpoint.hear(make_received_frame(mac.data_frame(b"another network's", 0)), time_s)
        endpoint.hear(make_received_frame(mac.append_fcs(psdu[: rng.randrange(34, 56)])), time_s)
        endpoint.hear(make_received_frame(psdu), time_s)
        peer = medium.stations[endpoint.is_leader].endpoint
        peer.hear(make_received_frame(psdu), time_s)

    medium.run(0.2, inject_fault)
    assert (audit.packets > 200, audit.faults) == (True, 0)
    for station in medium.stations:
        counters = station.endpoint.counters
        assert counters.foreign_frames == 2 * counters.malformed_frames > 0
        assert counters.echoes > 100
        assert counters.repeated_frames == counters.frames_received


def test_corrupted_frames_with_valid_fcs_are_rejected():
    medium, audit = connect_endpoints()
    rng = random.Random(0)

    def inject_fault(endpoint, psdu, time_s):
        body = bytearray(psdu[:-4])
        body[rng.randrange(34, min(len(body), 110))] ^= rng.randrange(1, 256)
        endpoint.hear(make_received_frame(mac.append_fcs(bytes(body))), time_s)

    medium.run(0.15, inject_fault)
    counters = medium.stations[1].endpoint.counters
    rejected_count = counters.malformed_frames + counters.mismatched_frames
    assert rejected_count == counters.frames_received
    assert (audit.packets > 150, audit.faults) == (True, 0)


@pytest.mark.parametrize("seed", range(4))
def test_fuzzed_frames_with_valid_checksums_do_not_raise(seed):
    medium, _ = connect_endpoints()
    rng = random.Random(seed)

    def corrupt_octets(data):
        return bytes(rng.choice((0, 255, 7)) if rng.random() < 0.05 else octet for octet in data)

    def inject_fault(endpoint, psdu, time_s):
        header, _, payload = unpack_frame(psdu)
        schedule, body = split_payload(payload)
        field = rng.choice(("frame_type", "frame_number", "slot", "start_offset_us"))
        value = rng.getrandbits(3 if field == "frame_type" else rng.choice((8, 23)))
        header = header._replace(frame_number=header.frame_number + 1)._replace(**{field: value})
        endpoint.hear(
            make_received_frame(
                pack_frames(header, corrupt_octets(schedule), [corrupt_octets(body[:90])])[0]
            ),
            time_s,
        )

    medium.run(0.06)
    medium.run(0.1, inject_fault)
    assert sum(station.endpoint.counters.malformed_frames for station in medium.stations) > 0


@pytest.mark.parametrize(
    ("peer", "expected_cause"),
    [
        (link.Follower(link.Settings((36, 40))), "channels are not 36, 40, in this order"),
        (link.Follower(link.Settings(SETTINGS.channels, link_id=3)), "another link ID, 0"),
        (link.Leader(SETTINGS), "both endpoints have the role leader"),
    ],
)
def test_mismatched_settings_are_diagnosed(peer, expected_cause):
    leader = link.Station(link.Leader(SETTINGS, seed=1), [link.Saturate()])
    LosslessMedium(leader, link.Station(peer, [])).run(0.05)
    assert peer.counters.frames_received == 0
    assert expected_cause in peer.diagnose_failure()


def test_other_protocol_version_is_diagnosed(monkeypatch):
    leader, follower = link.Leader(SETTINGS), link.Follower(SETTINGS)
    with monkeypatch.context() as patch:
        patch.setattr("agilephy.link.mac.frames.mpdu.PROTOCOL_VERSION", 9)
        leader.advance(0)
    follower.hear(make_received_frame(leader.actions[-1].psdu), 0)
    assert "link protocol is not version" in follower.diagnose_failure()


def test_send_refuses_messages_when_queue_is_full():
    endpoint = link.Leader(SETTINGS, queue_bytes=10_000)
    assert [endpoint.send(bytes(3000)) for _ in range(5)] == [True, True, True, False, False]
    assert endpoint.counters.packets_refused == 2
    with pytest.raises(ValueError, match="at most 65535"):
        endpoint.send(bytes(65_536))
    with pytest.raises(ValueError, match="port must be 0 to 255, got 256"):
        endpoint.send(b"", 256)


@pytest.mark.parametrize(
    ("leader_options", "follower_options", "expected_format"),
    [
        ({}, {}, "vht"),
        ({"phy": "ht"}, {}, "ht"),
        ({}, {"target": "rfnoc:addr=192.168.10.2"}, "ht"),
        ({"rates": (12, 24)}, {"phy": "ht"}, None),
    ],
)
def test_endpoints_agree_on_format(leader_options, follower_options, expected_format):
    audits = link.Audit(), link.Audit()
    endpoints = (
        link.Options(**leader_options).make_endpoint(SETTINGS, True, seed=1),
        link.Options(**follower_options).make_endpoint(SETTINGS, False, seed=2),
    )
    medium = LosslessMedium(
        *(link.Station(e, [a, link.Saturate()]) for e, a in zip(endpoints, audits, strict=True))
    )
    medium.run(0.1)
    assert all(audit.packets > 20 and not audit.faults for audit in audits)
    for log in medium.log:
        rates = {action.rate for *_, action in log if isinstance(action, link.Transmit)}
        assert {getattr(rate, "format", None) for rate in rates} == {None, expected_format}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phy": "he"}, "phy must be one of"),
        ({"phy": "vht", "rates": (6,)}, "a list of rates allows only the phy non-ht"),
        ({"phy": "vht", "target": "verilator"}, "the target verilator allows only the phy ht or"),
    ],
)
def test_unusable_phy_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        link.Options(**options).make_endpoint(SETTINGS, True)
