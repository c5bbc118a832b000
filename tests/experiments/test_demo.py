# SPDX-License-Identifier: GPL-3.0-or-later
import json
import random
import re
import runpy

import pytest

from agilephy import air, link
from agilephy.experiments.demo.baselines import replace_surface_with_best_gain
from agilephy.experiments.demo.events import list_events
from agilephy.experiments.demo.runner import SCENARIO_PATH
from support.paths import ROOT

SCENARIO_TEMPLATE = "seconds = 0.5\n[[channel]]\nnumber = 36\nsnr_db = {}\n"


def test_demo_meets_each_subsystem_target_and_escapes_html(cli, tmp_path):
    name, sent = "<img src=x onerror=alert(1)>.bin", random.Random(1).randbytes(1_000_000)
    (tmp_path / name).write_bytes(sent)
    summary = json.loads(cli("demo", "--send", name, "--save", "out", "--json").stdout)
    assert (tmp_path / "out").read_bytes() == sent
    assert summary["packet_faults"] == 0
    assert summary["final_channel"] not in (104, 108)  # The scenario's events degrade these.
    assert summary["final_goodput_mbps"] > 8
    assert summary["final_path_db"] > -4  # The best pattern gives -3 dB.
    assert summary["cqi_accuracy"] > 0.8
    assert summary["haptic_predicted_mm"] < summary["haptic_held_mm"] / 5

    minstrel, oracle = summary["baselines"]["minstrel"], summary["baselines"]["oracle"]
    assert minstrel["goodput_mbps"] < summary["goodput_mbps"] < oracle["goodput_mbps"]
    assert summary["neighbor_goodput_mbps"] > 5

    page = (tmp_path / "agilephy-demo.html").read_text()
    assert "&lt;img src=x onerror" in page
    assert "<td>2</td><td>A Wi-Fi network on channel 104 starts" in page
    assert "<td>4</td><td>A constant jammer on channel 108 starts" in page
    assert re.findall(r"<img src=(.{15})", page) == ['"data:image/png'] * 2


def test_demo_scenario_has_no_goodput_without_steering():
    scenario = air.load_scenario(SCENARIO_PATH).override({"surface.steering": "none", "seconds": 2})
    assert link.simulate(scenario, level="frames").goodput_mbps < 1


def test_oracle_has_the_gain_of_the_best_pattern():
    scenario = air.load_scenario(SCENARIO_PATH).override({"surface.steering": "exact"})
    surface = air.Air(scenario).surface
    surface.compute_response(108, 1, lambda: None)
    gain = replace_surface_with_best_gain(scenario).build_topology().gains[0][1]
    assert gain == pytest.approx(surface.latest_gain**2, rel=0.02)


def test_events_are_listed_in_order_until_the_end():
    scenario = air.make_scenario(
        {
            "channel": [{"number": 36, "snr_db": 20}],
            "event": [{"at_s": 3, "channel": 36, "snr_db": 5}, {"at_s": 9, "channel": 36}],
            "jammer": [{"type": "sweep", "start_s": 1, "stop_s": 4}],
            "restart": [{"at_s": 2, "end": "leader"}],
        }
    )
    events = list_events(scenario, end_s=5)
    assert [(event.time_s, event.label) for event in events] == [
        (1, "jammer starts"),
        (2, "restart"),
        (3, "36 changes"),
        (4, "jammer stops"),
    ]
    assert events[2].description == "On channel 36: SNR (dB) becomes 5."


def test_failed_transfer_exits_with_status_1_and_saves_nothing(cli, tmp_path):
    (tmp_path / "dead.toml").write_text(SCENARIO_TEMPLATE.format(-30))
    assert "no channel" in cli("demo", "dead.toml", "--save", "out", status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agilephy-demo.html", "dead.toml"]


def test_demo_refuses_to_overwrite_inputs(cli, tmp_path):
    (tmp_path / "a.toml").write_text(SCENARIO_TEMPLATE.format(30))
    for option in ("--save", "--report"):
        assert "also an input" in cli("demo", "a.toml", option, "a.toml", status=2).stderr
    assert (tmp_path / "a.toml").read_text() == SCENARIO_TEMPLATE.format(30)


@pytest.mark.slow
def test_long_run_with_faults_delivers_exactly_once():
    scenario = runpy.run_path(str(ROOT / "bench/endurance.py"))["make_faulty_scenario"](150, seed=2)
    leader_audit, follower_audit = link.Audit(), link.Audit()
    link.simulate(
        scenario, [link.Saturate(), leader_audit], [link.Saturate(), follower_audit], level="frames"
    )
    assert min(leader_audit.packets, follower_audit.packets) > 50_000
    assert leader_audit.faults == follower_audit.faults == 0


@pytest.mark.slow
def test_reproduce_covers_four_papers_and_reports_skipped_findings(cli, data, tmp_path):
    complete = json.loads(cli("reproduce", "--quick", "--json", "--data", data).stdout)
    assert len({finding["paper"] for finding in complete}) == 4
    skipped = [finding["reason"] for finding in complete if finding["ours"] is None]
    assert ["ris train" in reason for reason in skipped] == [True, True]  # Networks not shipped.
    assert len(list((tmp_path / "agilephy-reproduction").glob("*.png"))) >= 4

    without_data = json.loads(cli("reproduce", "--quick", "--json", "--only", "cqi").stdout)
    assert without_data
    assert all(f["ours"] is None and "doi" in f["reason"] for f in without_data)
