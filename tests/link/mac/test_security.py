# SPDX-License-Identifier: GPL-3.0-or-later
"""Key files, confidentiality, and the rejection of forged, altered and replayed frames."""

import hashlib
import hmac
import random

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from agilephy import link
from agilephy.link.mac.frames.mpdu import FULL_IDS_FLAG, pack_frames, unpack_frame
from agilephy.wifi import mac
from support.link_frames import make_received_frame
from support.scenarios import make_static_scenario

KEY, OTHER_KEY = (random.Random(seed).randbytes(32) for seed in (1, 2))
SETTINGS = link.Settings((36, 40, 44))


class RecordedLink:
    """A link that is saturated both ways. ``frames`` holds each MPDU that was sent."""

    def __init__(self, key=KEY, snrs_db=(12, 28, 8), **scenario_keys):
        self.frames, self.events, self.audits = [], [], (link.Audit(), link.Audit())
        watch = link.Watch((link.Delivered, link.Datagram, link.Restarted), self.events.append)
        apps = [
            [link.Saturate(), link.RealtimeSource([b"secret datagram"] * 300), audit, watch]
            for audit in self.audits
        ]
        scenario = make_static_scenario(*snrs_db, **scenario_keys)
        self.simulation = link.Simulation(scenario, *apps, "frames", key=key)
        for radio in self.simulation.radios:

            def queue_actions(actions, forward=radio.queue_actions):
                for action in actions:
                    self.frames += action.mpdus if isinstance(action, link.Transmit) else ()
                forward(actions)

            radio.queue_actions = queue_actions

    def run(self, end_s, make_injected_frames=lambda: ()):
        """Pass the injected frames to both endpoints every 2 ms."""
        simulation = self.simulation
        while simulation.time_s < end_s:
            simulation.run_until(simulation.time_s + 2e-3)
            for mpdu in make_injected_frames():
                for station in (simulation.leader, simulation.follower):
                    station.endpoint.hear(make_received_frame(mpdu), simulation.time_s)
        return self


def list_handshake_frames(frames):
    return [mpdu for mpdu in frames if unpack_frame(mpdu)[0].flags & FULL_IDS_FLAG]


@pytest.fixture(scope="module")
def earlier_frames():
    """The frames of earlier sessions with the same key, whose best channel was another."""
    restarts = [{"at_s": 0.1, "end": "follower"}, {"at_s": 0.3, "end": "leader"}]
    return RecordedLink(seed=9, snrs_db=(28, 5, 20), restart=restarts).run(0.6).frames


def test_frames_decrypt_with_rfc_5869_key_derivation():
    mpdu = list_handshake_frames(RecordedLink().run(0.01).frames)[0]
    header, associated_data, ciphertext = unpack_frame(mpdu)
    salt = header.session_id.to_bytes(12, "little") + bytes(12)
    pseudorandom_key, block, session_key = hmac.digest(salt, KEY, hashlib.sha256), b"", b""
    for counter in (b"\1", b"\2"):
        message = block + b"agilephy link from leader" + counter
        block = hmac.digest(pseudorandom_key, message, hashlib.sha256)
        session_key += block
    assert associated_data + ciphertext == mpdu[:-4]
    assert AESSIV(session_key).decrypt(ciphertext, [associated_data])[0] == 0  # No schedule.


@pytest.mark.parametrize("key", [KEY, None])
def test_payload_is_readable_only_without_key(key):
    recorded = RecordedLink(key).run(0.1)
    payloads = {event.payload[-15:] for event in recorded.events}
    assert len(payloads) == 2
    on_air = b"".join(recorded.frames)
    assert [payload in on_air for payload in payloads] == [key is None] * 2


def test_no_nonce_repeats_across_restarts(earlier_frames):
    headers = [unpack_frame(mpdu)[0] for mpdu in earlier_frames]
    nonces = {(h.is_from_leader, h.session_id % 2**32, h.frame_number) for h in headers}
    assert len(nonces) == len(headers)
    assert len({nonce[:2] for nonce in nonces}) >= 6


def test_seed_does_not_determine_session_ids_outside_simulation():
    options = link.Options(key=KEY)
    ids = {options.make_endpoint(SETTINGS, True, seed=1).session.local_id for _ in range(3)}
    assert len(ids) == 3
    assert max(ids) > 2**64


def test_seeded_simulation_repeats():
    assert RecordedLink().run(0.06).frames == RecordedLink().run(0.06).frames


@pytest.mark.parametrize("kind", ["earlier session", "same session", "altered", "forged"])
def test_injected_frames_do_not_change_a_running_link(kind, earlier_frames):
    rng = random.Random(0)
    reference, recorded = RecordedLink().run(0.25), RecordedLink().run(0.06)
    handshakes = list_handshake_frames(earlier_frames)

    def make_injected_frames():
        if kind == "earlier session":
            return rng.sample(earlier_frames, 5) + rng.sample(handshakes, 5)
        if kind == "same session":  # Each frame is also reflected to its sender.
            old_frames = recorded.frames[:-60]
            return rng.sample(old_frames, 5) + list_handshake_frames(old_frames[:30])
        mpdus = []
        for mpdu in recorded.frames[-12:]:  # These have not arrived yet.
            if kind == "altered":
                altered = bytearray(mpdu[:-4])
                altered[rng.randrange(rng.choice((60, len(altered))))] ^= 1 << rng.randrange(8)
                mpdus.append(mac.append_fcs(bytes(altered)))
                continue
            header = unpack_frame(mpdu)[0]
            header = header._replace(is_from_leader=rng.random() < 0.5, frame_number=2**30)
            mpdus += pack_frames(header, b"\2\0\0", [b""], AESSIV(2 * OTHER_KEY))
            mpdus += pack_frames(header._replace(flags=0), b"\2\0\0", [b""])
        return mpdus

    recorded.run(0.25, make_injected_frames)
    assert recorded.events == reference.events
    assert recorded.frames == reference.frames


@pytest.mark.parametrize("seed", range(3))
def test_replay_during_outage_does_not_reset_session(seed, earlier_frames):
    rng = random.Random(seed)
    events = [
        {"at_s": at_s, "channel": number, "busy": busy}
        for at_s, busy in ((0.1, 1), (0.4, 0))
        for number in SETTINGS.channels
    ]
    recorded = RecordedLink(seed=seed, event=events).run(0.08)
    handshakes = list_handshake_frames(earlier_frames + recorded.frames)
    recorded.run(0.7, lambda: rng.sample(handshakes, 2))
    assert not any(isinstance(event, link.Restarted) for event in recorded.events)
    assert [audit.faults for audit in recorded.audits] == [0, 0]
    assert sum(e.time_s > 0.6 for e in recorded.events if isinstance(e, link.Delivered)) > 100


def test_replayed_session_delivers_nothing_to_new_endpoints(earlier_frames):
    for is_leader in (True, False):
        endpoint = link.Options(key=KEY).make_endpoint(SETTINGS, is_leader)
        for index, mpdu in enumerate(earlier_frames):
            endpoint.advance(index * 4e-4)
            endpoint.hear(make_received_frame(mpdu), index * 4e-4)
        assert not endpoint.session.is_established
        assert not any(isinstance(e, link.Delivered | link.Datagram) for e in endpoint.events)


def test_reply_of_previous_follower_does_not_reset_leader():
    recorded = RecordedLink()
    recorded.run(0.01)
    previous_follower = link.Options(key=KEY).make_endpoint(SETTINGS, is_leader=False)
    previous_follower.hear(make_received_frame(recorded.frames[0]), 0)
    for step in range(20):
        previous_follower.advance(step * 1e-3)
    replies = [a.psdu for a in previous_follower.actions if isinstance(a, link.Transmit)]
    assert replies
    recorded.run(0.1).run(0.15, lambda: replies)
    assert recorded.simulation.leader.endpoint.counters.restarts == 0


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_link_with_key_recovers_from_restart(role):
    recorded = RecordedLink(restart=[{"at_s": 0.15, "end": role}]).run(0.6)
    assert sum(isinstance(event, link.Restarted) for event in recorded.events) == 1
    assert recorded.simulation.get_result().longest_outage_ms < 300


@pytest.mark.parametrize("snr_db", [2, 12, 30])
def test_key_costs_at_most_3_percent_of_goodput(snr_db):
    scenario = make_static_scenario(snr_db)
    keyed, unkeyed = (link.simulate(scenario, level="frames", key=key) for key in (KEY, None))
    assert keyed.goodput_mbps >= 0.97 * unkeyed.goodput_mbps


@pytest.mark.parametrize(
    ("leader_key", "follower_key", "expected_cause"),
    [(KEY, OTHER_KEY, "different key"), (KEY, None, "only the peer"), (None, KEY, "only this")],
)
def test_key_mismatch_is_diagnosed(leader_key, follower_key, expected_cause):
    leader, follower = (
        link.Leader(SETTINGS, key=leader_key),
        link.Follower(SETTINGS, key=follower_key),
    )
    leader.advance(0)
    follower.hear(make_received_frame(leader.actions[-1].psdu), 0)
    assert expected_cause in follower.diagnose_failure()


@pytest.mark.parametrize(
    "content",
    [KEY, KEY.hex().encode(), b"\xef\xbb\xbf " + KEY.hex().upper().encode() + b"\r\n\n"],
)
def test_key_file_forms(content, tmp_path):
    (tmp_path / "key").write_bytes(content)
    assert link.load_key(tmp_path / "key") == KEY


@pytest.mark.parametrize(
    "content",
    [b"", KEY[:31], KEY + b"\n", KEY.hex()[:32].encode(), b"0" * 64, b"correct horse battery\n"],
)
def test_invalid_key_file_is_refused(content, tmp_path):
    (tmp_path / "key").write_bytes(content)
    with pytest.raises(ValueError, match=r"key: .*openssl rand"):
        link.load_key(tmp_path / "key")
