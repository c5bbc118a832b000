# SPDX-License-Identifier: GPL-3.0-or-later
import json
import signal
import socket
import subprocess
import sys

import pandas as pd
import pytest

from agilephy import cqi
from agilephy.cqi.model import MODEL_DIRECTORY
from support.ran_stacks import LOOPBACK, TIMEOUT_S, get_free_port, make_srsran_record


def test_stdin_selects_shipped_model_and_matches_file(cli, tmp_path):
    path = MODEL_DIRECTORY / "link-log.csv"
    result = cli("cqi", "classify", "-", "--json", "-o", "out.csv", stdin=path.read_bytes())
    expected = cqi.classify_logs([path]).rows
    for actual in (
        pd.DataFrame(map(json.loads, result.stdout.splitlines())),
        pd.read_csv(tmp_path / "out.csv"),
    ):
        for name in ("time_s", "label", "class", "probability"):
            assert list(actual[name]) == list(expected[name])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_udp_prints_each_report_on_arrival_and_signal_loses_none(make_ran_table, tmp_path, number):
    frame, port = make_ran_table(0, 100), get_free_port(socket.SOCK_DGRAM)
    first, *others = (make_srsran_record(row, True).encode() for row in frame.itertuples())
    command = [sys.executable, "-m", "agilephy", "cqi", "classify", f"udp://{LOOPBACK}:{port}"]
    command += ["--json", "--save", "saved.jsonl", "-o", "out.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        try:
            assert "listening" in process.stderr.readline()  # pytest-timeout bounds these reads.
            sender.sendto(first, (LOOPBACK, port))
            row = json.loads(process.stdout.readline())
            process.send_signal(signal.SIGSTOP)  # The other datagrams stay queued.
            for datagram in others:
                sender.sendto(datagram, (LOOPBACK, port))
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            stdout, stderr = process.communicate(timeout=TIMEOUT_S)
        finally:
            process.kill()
    assert (row["ue"], row["time_s"], row["class"]) == ("70", 1.9e9, None)
    assert (process.returncode, len(stdout.splitlines())) == (128 + number, 99)
    assert "no shipped model matches" in stderr
    assert len(pd.read_csv(tmp_path / "out.csv")) == 100
    assert list(cqi.read_log(tmp_path / "saved.jsonl").cqi) == list(frame.cqi)


@pytest.mark.parametrize(
    ("arguments", "stdin", "expected_message"),
    [
        ("-", b"words\n", "contains no complete UE report"),
        ("- --model elasticmon", b'{"rsrp": -80, "phr": 3}', "no value for rsrq"),
        ("- a.csv", b"", "must be the only input"),
        ("a.csv --save b.jsonl", b"", "requires a live source"),
    ],
)
def test_invalid_live_input_reports_cause(cli, arguments, stdin, expected_message):
    stderr = cli("cqi", "classify", *arguments.split(), status=2, stdin=stdin).stderr
    assert expected_message in stderr.splitlines()[-1]
