# SPDX-License-Identifier: GPL-3.0-or-later
"""Several transceiver pairs on one simulated medium, and the port that changes the medium."""

import pytest

from agilephy import air, link

gr = pytest.importorskip("gnuradio.gr")

import pmt  # noqa: E402
from gnuradio import agilephy  # noqa: E402
from gnuradio.agilephy.backends.medium_control import parse_request  # noqa: E402

from support.flowgraphs import connect_sink, get_payloads, post_pdus, run_graph_until  # noqa: E402

CHANNELS = "[[channel]]\nnumber = 36\nsnr_db = 25\n[[channel]]\nnumber = 40\nsnr_db = 15\n"


@pytest.mark.parametrize(("leader_ids", "follower_ids"), [((0, 0), (0, 0)), ((3, 7), (7, 3))])
def test_pairs_share_the_medium_and_deliver_their_own_data(tmp_path, leader_ids, follower_ids):
    (path := tmp_path / "air.toml").write_text(CHANNELS)
    graph = gr.top_block()
    leaders, followers = (
        [agilephy.transceiver(role, scenario=path, link_id=link_id) for link_id in link_ids]
        for role, link_ids in (("leader", leader_ids), ("follower", follower_ids))
    )
    sinks = [connect_sink(graph, follower, "data_out") for follower in followers]
    sent = [[bytes([index, n]) * 100 for n in range(5)] for index in range(2)]
    for leader, payloads in zip(leaders, sent, strict=True):
        graph.connect(leader)
        post_pdus(leader, "data_in", payloads)
    run_graph_until(graph, lambda: all(sink.num_messages() == 5 for sink in sinks))
    assert list(map(get_payloads, sinks)) == (sent if leader_ids == follower_ids else sent[::-1])
    assert len({id(block.simulation) for block in leaders + followers}) == 1
    assert len(leaders[0].simulation.links) == 2


def test_jam_message_moves_the_link(tmp_path):
    (path := tmp_path / "air.toml").write_text(CHANNELS)
    graph, slots = gr.top_block(), []

    def record_slot(slot):
        if slot.bytes_heard:
            slots.append(slot.channel)

    watch = link.Watch(link.SlotRecord, record_slot)
    leader = agilephy.transceiver("leader", scenario=path, saturate=True, apps=[watch])
    graph.connect(leader)
    leader.ports.post_message("medium", pmt.to_pmt({"jam": 36, "jam_db": 20}))
    run_graph_until(graph, lambda: slots[-30:] == [40] * 30)
    assert leader.simulation.measure_powers_db()[36] == pytest.approx(45, abs=0.2)


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ({"jam": 44}, r"jam must name channels of \(36,\), got 44"),
        ({"jamm": 36}, "takes a dictionary or a pair"),
        ("jam", "takes a dictionary or a pair"),
        ({"block": True}, r"needs a scenario that has a \[surface\]"),
    ],
)
def test_invalid_message_names_the_cause(keys, expected_message):
    scenario = air.make_scenario({"channel": [{"number": 36, "snr_db": 25}]})
    with pytest.raises(ValueError, match=expected_message):
        parse_request(pmt.to_pmt(keys), scenario)


def test_block_message_overrides_the_scenario():
    surface = {"blocked_at_s": 100, "steering": "none", "peak_db": -60}
    scenario = air.make_scenario({"channel": [{"number": 36, "snr_db": 25}], "surface": surface})
    simulation, packet_counts = link.Simulation(scenario, [link.Saturate()], [], "frames"), []
    for is_blocked in (True, False):
        message = pmt.cons(pmt.intern("block"), pmt.from_bool(is_blocked))
        parse_request(message, scenario)(simulation, simulation.leader.endpoint)
        simulation.run_until(simulation.time_s + 0.1)
        packet_counts.append(simulation.get_result().packets_delivered)
    assert packet_counts[0] == 0 < packet_counts[1]
