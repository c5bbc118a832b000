# SPDX-License-Identifier: GPL-3.0-or-later
"""Every example compiles, and runs with an empty HOME and default parameters."""

import functools
import os
import signal
import subprocess
import sys
import threading

import pytest

from agilephy.offload.toolchain.cache import get_cache_directory
from support.paths import EXAMPLES, ROOT
from support.release import parametrize_versions
from support.wifi_signals import make_frame_sequence

yaml = pytest.importorskip("yaml")
pytest.importorskip("gnuradio.gr")

HARDWARE_KEYWORDS = ("usrp", "rfnoc", "soapy", "tap")  # These examples have tests of their own.
RUN_S = 3
TIMEOUT_S = 300  # Includes the first Verilator build of a core.

# Prints a line at the flowgraph's start, so that RUN_S excludes a slow start-up.
LAUNCH_SCRIPT = """
import runpy, signal, sys
from gnuradio import gr
start = gr.top_block.start
def start_and_print(*args, **kwargs):
    start(*args, **kwargs)
    print("started", flush=True)
gr.top_block.start = start_and_print
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Finalization would restore the default action.
"""

BAR_PLOT_SCRIPT = """
from gnuradio import agilephy
from gnuradio.agilephy.pdus import make_float_pdu
from PyQt5 import Qt
application, block = Qt.QApplication([]), agilephy.bar_plot(["a", "b"])
assert not block.bars.isVisible()
for values in ([0.25, 0.5], [1]):
    block.post_message("values", make_float_pdu(values))
block.handle_queued_messages(["values"])
while not block.bars.isVisible():
    application.processEvents(Qt.QEventLoop.WaitForMoreEvents)
assert (list(block.bars.opts["height"]), block.errors) == ([0.25, 0.5], 1)
"""


def list_flowgraphs(root):
    return sorted((root / "examples").glob("*.grc"))


@pytest.fixture(scope="module")
def compile_examples(tmp_path_factory):
    @functools.cache
    def compile_all(root):
        output_directory = tmp_path_factory.mktemp("examples")
        environment = os.environ | {"HOME": str(output_directory), "QT_QPA_PLATFORM": "offscreen"}
        environment["AGILEPHY_CACHE"] = str(get_cache_directory())  # Avoids recompiling the cores.
        command = ["grcc", "-o", output_directory, *list_flowgraphs(root)]
        result = subprocess.run(command, env=environment, capture_output=True, timeout=TIMEOUT_S)
        assert result.returncode == 0, result.stdout.decode() + result.stderr.decode()
        return output_directory, environment

    return compile_all


@pytest.mark.xdist_group("examples")
@pytest.mark.parametrize(("root", "example"), parametrize_versions(list_flowgraphs))
def test_example_compiles_to_valid_python(compile_examples, root, example):
    program = compile_examples(root)[0] / f"{example.stem}.py"
    assert "main" in compile(program.read_text(), program, "exec").co_names


@pytest.mark.xdist_group("examples")
@pytest.mark.parametrize(("root", "example"), parametrize_versions(list_flowgraphs))
def test_example_runs_and_stops_on_sigint(compile_examples, root, example, tmp_path):
    if any(keyword in example.stem.split("_") for keyword in HARDWARE_KEYWORDS):
        pytest.skip("needs a radio or a network interface")
    output_directory, environment = compile_examples(root)
    program = output_directory / f"{example.stem}.py"
    samples, psdus, _ = make_frame_sequence([24] * 3)
    samples.tofile(tmp_path / "samples.cf32")  # The file decoder's default input.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-c", LAUNCH_SCRIPT, program]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes) as process:
        kill_timer = threading.Timer(TIMEOUT_S, process.kill)  # readline has no timeout.
        kill_timer.start()
        try:
            output = "".join(iter(lambda: process.stdout.readline() or "started\n", "started\n"))
            try:
                output += process.communicate(timeout=RUN_S)[0]
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                output += process.communicate(timeout=60)[0]
        finally:
            kill_timer.cancel()
            process.kill()
    assert process.returncode == 0, output
    assert ":error:" not in output
    assert "Traceback" not in output
    if example.stem == "wifi_file_decoder":
        assert all(psdu in (tmp_path / "frames.pcap").read_bytes() for psdu in psdus)


@pytest.mark.slow
@pytest.mark.xdist_group("examples")
def test_full_system_controls_and_plots_follow_the_link(compile_examples):
    output_directory, environment = compile_examples(ROOT)
    command = [sys.executable, ROOT / "tests/support/drive_full_system.py", output_directory]
    result = subprocess.run(command, env=environment, capture_output=True, timeout=TIMEOUT_S)
    assert result.returncode == 0, result.stdout.decode() + result.stderr.decode()
    assert b":error:" not in result.stdout + result.stderr


@pytest.mark.slow
def test_bar_plot_shows_only_valid_values():
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    subprocess.run(
        [sys.executable, "-c", BAR_PLOT_SCRIPT], env=environment, check=True, timeout=TIMEOUT_S
    )


@pytest.mark.parametrize("path", sorted((ROOT / "grc").glob("*.yml")), ids=lambda path: path.stem)
def test_block_documents_every_parameter(path):
    block = yaml.safe_load(path.read_text())
    assert block["category"].startswith("[Agile PHY]")
    labels = [parameter["label"].partition(" (")[0] for parameter in block.get("parameters", [])]
    assert [label for label in labels if label not in block["documentation"]] == []


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.toml")), ids=lambda p: p.stem)
def test_example_scenario_delivers_data(cli, path):
    assert '"failure":null' in cli("link", path, "--set", "seconds=0.5", "--json").stdout
