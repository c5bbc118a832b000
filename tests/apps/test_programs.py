# SPDX-License-Identifier: GPL-3.0-or-later
"""The programs in apps/, as processes on the real libuhd with virtual USRPs."""

import contextlib
import csv
import json
import os
import random
import re
import signal
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from agilephy import air, link, wifi
from agilephy.recordings import create_recording, open_recordings
from agilephy.wifi import mac
from support.paths import ROOT
from support.virtual_usrp import TIMEOUT_S, inject_fault, isolate_command, make_arguments
from support.waiting import wait_until

pytest.importorskip("gnuradio.gr")
pytest.importorskip("agilephy.radio._usrp", reason="built only where UHD's headers are")

CHANNELS = 36, 40, 44
CHANNEL_OPTION = "--channels=" + ",".join(map(str, CHANNELS))
# The acceptance test counts late slots, and a slot is late after 80 ms of wall time at this scale.
ACCEPTANCE_TIME_SCALE = 0.03
TIME_SCALE = 0.1  # The other tests tolerate late slots.
ROLES = "leader", "follower"


class Program:
    def __init__(self, name, *arguments):
        command = [sys.executable, ROOT / "apps" / f"agilephy_{name}.py", *arguments]
        with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]
        self.process = subprocess.Popen(
            isolate_command(with_loopback),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._output = ""

    def wait_for_line(self, pattern):
        for line in self.process.stdout:
            self._output += line
            if re.search(pattern, line):
                return
        pytest.fail(f"no line matches {pattern!r}:\n{self._output}")

    def run_in_namespace(self, *command):
        """Run a command in the program's network namespace, and return its output."""
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        command = ["nsenter", f"--target={self.process.pid}", *user, "--net", *command]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_S, check=True
        ).stdout

    def wait_for_exit(self, expected_status=0):
        """Wait for the exit, check its status, and return the output."""
        self._output += self.process.stdout.read()
        assert self.process.wait(TIMEOUT_S) == expected_status, self._output
        assert "Traceback" not in self._output
        return self._output


@pytest.fixture
def start():
    """A function that starts a program. Any that is still running afterwards is killed."""
    with contextlib.ExitStack() as stack:

        def start_program(name, *arguments):
            program = Program(name, *arguments)
            stack.enter_context(program.process)
            stack.callback(program.process.kill)
            return program

        yield start_program


@pytest.fixture
def start_endpoint(start, tmp_path):
    def start_link(role, *options, model="x310"):
        device = make_arguments(tmp_path, role, model, time_scale=TIME_SCALE)
        return start("link", role, "--device", device, CHANNEL_OPTION, *options)

    return start_link


def make_radio_options(directory, model):
    return [
        f"--{role}={make_arguments(directory, role, model, time_scale=ACCEPTANCE_TIME_SCALE)}"
        for role in ROLES
    ]


def simulate_goodput_mbps(output, seconds):
    """Return the simulator's goodput in both directions, for the timing that `output` reports."""
    latency_ms, retune_ms = re.findall(r"latency (\S+) ms, retune time (\S+) ms", output)[-1]
    timing = {"host_latency_ms": float(latency_ms), "retune_ms": float(retune_ms)}
    channels = [{"number": number, "snr_db": 35} for number in CHANNELS]
    scenario = air.make_scenario({"seconds": seconds, "channel": channels, **timing})
    result = link.simulate(scenario, [link.Saturate()], [link.Saturate()], level="frames")
    return (result.goodput_mbps + result.reverse_goodput_mbps) / (
        1 - result.join_ms / 1e3 / seconds
    )


@pytest.mark.slow
@pytest.mark.parametrize("process_count", [1, 2])
@pytest.mark.parametrize("model", ["x310", "b210"])
def test_acceptance_passes_near_the_simulators_goodput(start, tmp_path, model, process_count):
    radios = make_radio_options(tmp_path, model)
    groups = [radios] if process_count == 1 else [[radio] for radio in radios]
    programs = [start("acceptance", *group, CHANNEL_OPTION, "--seconds=1") for group in groups]
    for output in [program.wait_for_exit() for program in programs]:
        goodput_mbps = float(re.search(r"goodput, Mb/s +>= 20 +(\S+)", output)[1])
        assert goodput_mbps >= 0.9 * simulate_goodput_mbps(output, 1)


def test_acceptance_passes_in_simulation(start, tmp_path):
    (scenario := tmp_path / "air.toml").write_text("[[channel]]\nnumber = 36\nsnr_db = 30\n")
    radios = [f"--{role}=simulated" for role in ROLES]
    output = start("acceptance", *radios, "--scenario", scenario, "--seconds=0.3").wait_for_exit()
    assert output.count("pass") == 8


def test_acceptance_fails_without_signal(start, tmp_path):
    (scenario := tmp_path / "air.toml").write_text("[[channel]]\nnumber = 36\nsnr_db = -20\n")
    radios = [f"--{role}=simulated" for role in ROLES]
    output = start("acceptance", *radios, "--scenario", scenario).wait_for_exit(expected_status=1)
    assert "At the follower: no frames are received" in output


@pytest.fixture
def sent_file(tmp_path):
    (path := tmp_path / "in").write_bytes(random.Random(2).randbytes(300_000))
    return path


@pytest.mark.slow
def test_x310_sends_an_encrypted_file_to_a_b210(start_endpoint, tmp_path, sent_file):
    (key := tmp_path / "link.key").touch(0o600)
    key.write_text(random.Random(0).randbytes(32).hex())
    pcap, saved = tmp_path / "link.pcap", tmp_path / "out"
    leader = start_endpoint("leader", "--send", sent_file, "--key-file", key, "--pcap", pcap)
    follower = start_endpoint("follower", "--save", saved, "--key-file", key, model="b210")
    retunes_ms = [
        re.findall(r"retune time (\S+) ms", end.wait_for_exit()) for end in (leader, follower)
    ]
    assert saved.read_bytes() == sent_file.read_bytes()
    assert float(retunes_ms[0][0]) < 6 < float(retunes_ms[0][-1]) == float(retunes_ms[1][-1])
    assert pcap.stat().st_size > sent_file.stat().st_size
    assert sent_file.read_bytes()[100:116] not in pcap.read_bytes()


UDP_SCRIPT = """
import socket
with socket.socket(type=socket.SOCK_DGRAM) as peer:
    peer.bind(("127.0.0.1", 52002))
    peer.settimeout(120)
    peer.sendto(b"by UDP", ("127.0.0.1", 52001))
    print(peer.recv(100).decode())
"""


@pytest.mark.slow
def test_link_programs_carry_ip_and_udp(start_endpoint):
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        pytest.skip("needs /dev/net/tun")
    # The follower's UDP output is its own input, so it echoes.
    ports = {"leader": (52001, 52002), "follower": (52003, 52003)}
    ends = [
        start_endpoint(role, "--open", "--tun=agile0", f"--udp-in={ingress}", f"--udp-out={egress}")
        for role, (ingress, egress) in ports.items()
    ]
    for index, end in enumerate(ends, 1):
        end.wait_for_line("host latency")
        end.run_in_namespace("ip", "address", "add", f"10.77.0.{index}/30", "dev", "agile0")
    ping = ["ping", "-c3", "-i0.2", "-w120", "-s1472", "-Mdo", "10.77.0.2"]
    assert re.search(r" ([3-9]|\d\d+) received", ends[0].run_in_namespace(*ping))
    assert ends[0].run_in_namespace(sys.executable, "-c", UDP_SCRIPT) == "by UDP\n"


@pytest.mark.parametrize("option", ["--save=unused", "--udp-in=52001", "--tun=agile0"])
def test_user_data_needs_a_key_or_open(start_endpoint, option):
    assert "needs a key" in start_endpoint("leader", option).wait_for_exit(expected_status=2)


@pytest.mark.slow
def test_link_recovers_from_an_overflow_storm_and_a_stalled_host(start_endpoint, tmp_path):
    log = tmp_path / "counters.csv"
    leader = start_endpoint("leader", "--saturate")
    follower = start_endpoint("follower", "--counters", log)
    has_traffic = r"goodput +[1-9]"
    follower.wait_for_line(has_traffic)
    inject_fault(tmp_path, "follower", "overflow")
    follower.wait_for_line("overrun 4: the host did not read")
    inject_fault(tmp_path, "follower", "")
    follower.wait_for_line(has_traffic)
    leader.process.send_signal(signal.SIGSTOP)
    follower.wait_for_line(r"goodput +0\.0")
    leader.process.send_signal(signal.SIGCONT)
    follower.wait_for_line(has_traffic)
    follower.process.send_signal(signal.SIGINT)
    follower.process.wait(TIMEOUT_S)
    with log.open() as file:
        row = list(csv.DictReader(file))[-1]
    assert (int(row["overruns_total"]) >= 4, int(row["restarts_total"])) == (True, 0)


@pytest.mark.slow
def test_lasting_overflow_storm_is_named(start_endpoint, tmp_path):
    leader = start_endpoint("leader", "--give-up-s=0.5")
    leader.wait_for_line("host latency")
    inject_fault(tmp_path, "leader", "overflow")
    assert re.search(r"host is too slow .*\d overruns", leader.wait_for_exit(expected_status=1))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["x310", "b210"])
def test_vanished_device_is_named_and_no_file_is_left(start_endpoint, tmp_path, model):
    (directory := tmp_path / "saved").mkdir()
    follower = start_endpoint("follower", "--open", "--save", directory / "out", model=model)
    follower.wait_for_line("host latency")
    inject_fault(tmp_path, "follower", "disconnect")
    assert "error: lost the radio" in follower.wait_for_exit(expected_status=2)
    assert list(directory.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "cause"),
    [("--channels=36,40", "the peer's channels are not 36, 40,"), ("--link-id=7", "link ID")],
)
def test_peer_with_other_settings_is_named(start_endpoint, option, cause):
    start_endpoint("leader").wait_for_line("host latency")
    assert cause in start_endpoint("follower", option, "--give-up-s=0.4").wait_for_exit(
        expected_status=1
    )


def wait_for_growth(directory):
    """Wait until the files in `directory` have grown by 50 ms of samples, a radio's full buffer."""

    def count_bytes():
        return sum(path.stat().st_size for path in directory.rglob("*"))

    initial_bytes = count_bytes()
    wait_until(lambda: count_bytes() > initial_bytes + 4_500_000, TIMEOUT_S)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["x310", "b210"])
def test_capture_records_every_replayed_frame(start, tmp_path, model):
    if not find_spec("uhd"):
        pytest.skip("needs pyuhd")
    psdu, sent, captured = (
        mac.data_frame(b"hello" * 50, 1),
        tmp_path / "a.wav",
        tmp_path / "b.sigmf-meta",
    )
    with create_recording(sent, 20e6) as writer:
        writer.write(wifi.transmit(psdu, 54, pad_before_us=20))
    devices = [make_arguments(tmp_path, serial, model, time_scale=0.02) for serial in "ab"]
    capture = start(
        "iq", "capture", captured, "--device", devices[0], "--channel=36", "--seconds=60"
    )
    wait_for_growth(tmp_path)
    start(
        "iq", "replay", sent, "--device", devices[1], "--channel=36", "--repeat=3"
    ).wait_for_exit()
    wait_for_growth(tmp_path)
    capture.process.send_signal(signal.SIGINT)
    capture.wait_for_exit()
    with open_recordings(captured) as (recording,):
        samples = np.concatenate(list(recording.read_chunks()))
    assert [frame.psdu for frame in wifi.receive(samples)] == [psdu] * 3
    assert json.loads(captured.read_text())["captures"][0]["core:frequency"] == 5180e6
