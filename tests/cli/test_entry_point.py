"""What holds for every command: inputs are never overwritten, and outputs are checked first."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from agilephy import cqi
from support.waiting import wait_until

SCENARIO = """
seconds = 0.1
[[channel]]
number = 36
snr_db = 25
[surface]
states_file = "states.csv"
"""
STATES = """freq_ghz,mag_off_db,phase_off_deg,mag_on_db,phase_on_deg
5,0,0,0,180
6,0,0,0,180
"""
POLICY = """
from dataclasses import dataclass
from agilephy import bandit
@dataclass
class Greedy(bandit.Rule):
    def scores(self, arms):
        return arms.means
"""


@pytest.fixture
def input_files(tmp_path):
    (tmp_path / "s.toml").write_text(SCENARIO)
    (tmp_path / "states.csv").write_text(STATES)
    (tmp_path / "states.png").hardlink_to(tmp_path / "states.csv")
    (tmp_path / "greedy.py").write_text(POLICY)
    (tmp_path / "t.csv").write_text("a,b\n" + "0.1,0.2\n0.3,0.5\n" * 20)
    (tmp_path / "link.csv").symlink_to("t.csv")
    (tmp_path / "r.sigmf-meta").write_text('{"global": {"core:datatype": "cf32_le"}}')
    np.zeros(1000, np.complex64).tofile(tmp_path / "r.sigmf-data")
    models = Path(cqi.__file__).with_name("models")
    shutil.copyfile(models / "link-tree.onnx", tmp_path / "m.onnx")
    shutil.copyfile(models / "link-log.csv", tmp_path / "log.csv")
    return read_files(tmp_path)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "rx r.sigmf-data --pcap r.sigmf-meta",
        "rx r.sigmf-meta --pcap r.sigmf-data",
        "tx r.sigmf-data r.sigmf-meta",
        "link s.toml --csv states.csv",
        "link s.toml --plot states.png",
        "link s.toml --send t.csv --save link.csv",
        "demo s.toml --report states.csv",
        "bandit t.csv --csv link.csv",
        "bandit demo --slots 10 --policy greedy:Greedy --csv greedy.py",
        "predict t.csv --out t.csv",
        "predict --link s.toml --out states.csv",
        "cqi classify log.csv --model m.onnx -o m.onnx",
        "cqi train log.csv -o new.onnx --fixed log.csv",
        "ris solve --to 10,0 --states states.csv --plot states.png",
        "sweep link s.toml --out states.csv",
    ],
)
def test_command_does_not_overwrite_a_file_that_it_reads(cli, tmp_path, input_files, arguments):
    stderr = cli(*arguments.split(), status=2).stderr
    assert "also an input" in stderr or "sweep" in stderr
    assert read_files(tmp_path) == input_files


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("link --csv a.csv --counters ./a.csv", "named for two outputs"),
        ("sweep loss --out a.png --plot a.png", "named for two outputs"),
        ("sweep loss --out /dev/stdout", "must be a regular file"),
        ("link --csv missing/a.csv", "does not exist"),
        ("link --csv .", "is a directory"),
        ("link --plot a.txt", "--plot must end in"),
        (f"link --csv {'a' * 256}", "at most 255 bytes"),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_output_is_rejected_in_one_line(cli, tmp_path, arguments, cause):
    (line,) = cli(*arguments.split(), status=2).stderr.splitlines()
    assert cause in line
    assert list(tmp_path.iterdir()) == []


def test_text_goes_to_stderr_if_an_output_is_stdout(cli, tmp_path):
    (tmp_path / "sent").write_text("payload")
    result = cli("link", "--level", "frames", "--send", "sent", "--save", "/dev/stdout")
    assert result.stdout == "payload"
    assert "Mb/s" in result.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("arguments", ["tx - out.cf32", "link --send big --save out"])
def test_termination_removes_the_temporary_file(tmp_path, arguments, signal_number):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(1 << 30)
    command = [sys.executable, "-m", "agilephy", *arguments.split()]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        try:
            wait_until(lambda: list(tmp_path.glob(".partial-*")))
            process.send_signal(signal_number)
            assert process.wait(120) == 128 + signal_number
        finally:
            process.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["big"]


def test_help_does_not_import_numpy():
    code = "import sys; from agilephy import cli; cli.make_app(None); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], timeout=120).strip() == b"False"
