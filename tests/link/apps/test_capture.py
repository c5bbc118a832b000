# SPDX-License-Identifier: GPL-3.0-or-later
"""The link's pcap files, as tshark reads them with the dissector."""

from collections import Counter

import pytest

from agilephy import air, link
from agilephy.link.apps.capture import DISSECTOR_PATH
from support.tshark import read_pcap_fields

SCENARIO = air.make_scenario(
    {"seconds": 0.12, "channel": [{"number": 36, "snr_db": 20}, {"number": 40, "snr_db": 9}]}
)


def dissect_frames(path, *fields, script=DISSECTOR_PATH):
    rows = read_pcap_fields(path, *fields, options=("-X", f"lua_script:{script}"))
    return [dict(zip(fields, row, strict=True)) for row in rows]


@pytest.mark.parametrize("key", [None, bytes(range(32))])
def test_every_frame_is_captured_in_order_and_dissected(key, tmp_path):
    path = tmp_path / "link.pcap"
    apps = [link.Saturate(), link.RealtimeSource([b"haptic"] * 20, start_s=0.05)]
    result = link.simulate(SCENARIO, [*apps, link.FrameCapture(path)], level="frames", key=key)
    names = "role", "type", "number", "encrypted", "retune_ms", "datagram.data", "ack.snr_db"
    general_fields = "frame.time_epoch", "wlan.fcs.status", "wlan_radio.channel", "_ws.expert"
    rows = dissect_frames(path, *(f"agilephy.{name}" for name in names), *general_fields)

    def list_values(field, role=None):
        return [row[field] for row in rows if role in (None, row["agilephy.role"]) and row[field]]

    numbers = list(map(int, list_values("agilephy.number", "Leader")))
    assert numbers == list(range(1, result.leader["frames_sent"] + 1))
    assert len(list_values("agilephy.number", "Follower")) == result.leader["frames_received"]
    times_s = list(map(float, list_values("frame.time_epoch")))
    assert times_s == sorted(times_s)
    assert set(list_values("agilephy.type")) == {"0", "1", "2", "3"}
    assert set(list_values("wlan_radio.channel")) == {"36", "40"}
    assert Counter(list_values("wlan_radio.channel", "Follower")).most_common(1)[0][0] == "36"
    assert set(list_values("agilephy.retune_ms")) == {"0.3"}
    assert set(list_values("wlan.fcs.status")) == {"1"}
    assert list_values("_ws.expert") == []
    assert set(list_values("agilephy.encrypted")) <= ({"1", "True"} if key else {"0", "False"})
    payloads = ",".join(list_values("agilephy.datagram.data"))
    assert payloads == ("" if key else ",".join([b"haptic".hex()] * 20))
    if not key:
        snrs_db = ",".join(list_values("agilephy.ack.snr_db", "Follower")).split(",")
        assert max(map(float, snrs_db)) == pytest.approx(20, abs=2)


def test_idle_slots_of_shared_channel_are_dissected(tmp_path):
    scenario = air.make_scenario(
        {"seconds": 0.3, "links": 2, "channel": [{"number": 36, "snr_db": 12}]}
    )
    path = tmp_path / "link.pcap"
    link.simulate(scenario, [link.Saturate(), link.FrameCapture(path)], level="frames")
    rows = dissect_frames(path, "agilephy.grant.idle_slots", "_ws.expert")
    # Each turn has five slots, so every schedule then spans the other link's turn and two guards.
    assert ["0", "0", "0", "0", "7"] in [
        row["agilephy.grant.idle_slots"].split(",") for row in rows
    ]
    assert not any(row["_ws.expert"] for row in rows)


def test_command_writes_pcap_and_prints_dissector(cli, tmp_path):
    (tmp_path / "in").write_bytes(b"a short file")
    cli("link", "--send", "in", "--pcap", "link.pcap")
    script = tmp_path / "agilephy.lua"
    script.write_text(cli("link", "--dissector").stdout)
    rows = dissect_frames(tmp_path / "link.pcap", "agilephy.segment.data", script=script)
    assert any(b"a short file".hex() in row["agilephy.segment.data"] for row in rows)
