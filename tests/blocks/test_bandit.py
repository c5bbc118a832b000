# SPDX-License-Identifier: GPL-3.0-or-later
import shutil

import pytest

from support.waiting import wait_until

pmt = pytest.importorskip("pmt")

from gnuradio import agilephy, gr  # noqa: E402

from support.flowgraphs import connect_sink, run_in_background  # noqa: E402

FREQUENCIES = [5180e6, 5200e6, 5220e6]
NEEDS_VERILATOR = pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")


class MessageRecorder:
    def __init__(self, top, block, port):
        self.sink = connect_sink(top, block, port)

    def wait_for_messages(self, count):
        wait_until(lambda: self.sink.num_messages() >= count)
        return [self.sink.get_message(i) for i in range(count)]


@pytest.mark.parametrize("target", ["host", pytest.param("verilator", marks=NEEDS_VERILATOR)])
def test_loop_converges_and_retunes_only_on_channel_change(target):
    top = gr.top_block()
    selector = agilephy.channel_selector(FREQUENCIES, lo_offset_hz=11e6, seed=1, target=target)
    channels = agilephy.reward_source([0.2, 0.8, 0.4], [0.01] * 3, seed=1)
    top.msg_connect(selector, "choice", channels, "choice")
    top.msg_connect(channels, "reward", selector, "reward")
    choices, commands, means = (
        MessageRecorder(top, selector, p) for p in ("choice", "command", "means")
    )
    with run_in_background(top):
        selections = [pmt.to_python(message) for message in choices.wait_for_messages(300)]
        tuned = [choice["frequency_hz"] for choice in selections]
        changes = [now for before, now in zip([0, *tuned], tuned, strict=False) if now != before]
        sent = [pmt.to_python(command) for command in commands.wait_for_messages(len(changes))]
        estimated_means = pmt.f32vector_elements(pmt.cdr(means.wait_for_messages(8)[-1]))
    assert [choice["slot"] for choice in selections] == list(range(300))
    assert tuned.count(5200e6) > 270
    assert sent == [{"freq": frequency, "lo_offset": 11e6} for frequency in changes]
    assert estimated_means[1] == pytest.approx(0.8, abs=0.05)
    assert selector.errors == 0


@pytest.mark.parametrize(
    "command_time",
    [
        pmt.from_double(7.25),
        pmt.make_tuple(pmt.from_uint64(7), pmt.from_double(0.25)),
        pmt.cons(pmt.from_uint64(7), pmt.from_double(0.25)),
    ],
)
def test_timed_tick_publishes_timed_command(command_time):
    top, selector = gr.top_block(), agilephy.channel_selector(FREQUENCIES, choose_on_reward=False)
    commands = MessageRecorder(top, selector, "command")
    with run_in_background(top):
        selector.post_message(
            "tick", pmt.dict_add(pmt.make_dict(), pmt.intern("time"), command_time)
        )
        [command] = commands.wait_for_messages(1)
    # As gr-uhd's usrp_block_impl::msg_handler_command reads it.
    assert pmt.is_dict(command)
    pair = pmt.dict_ref(command, pmt.intern("time"), pmt.PMT_NIL)
    assert (pmt.to_uint64(pmt.car(pair)), pmt.to_double(pmt.cdr(pair))) == (7, 0.25)


def test_invalid_messages_are_counted_without_stalling(tmp_path):
    valid = [0.5, 1, True, {"reward": 0.25}, {"reward": 0.25, "slot": 0}, {"word": 0xA000_0000}]
    valid = [*map(pmt.to_pmt, valid), pmt.cons(pmt.intern("reward"), pmt.from_double(0.5))]
    valid.append(pmt.cons(pmt.to_pmt({"reward": 0.0}), pmt.make_u8vector(3, 0)))
    invalid = [float("nan"), 2.0, "text", None, 1j, {"slot": 1}, {"reward": 1.0, "slot": 999}]
    invalid = [*map(pmt.to_pmt, invalid), pmt.cons(pmt.PMT_NIL, pmt.make_u8vector(3, 0))]
    path = str(tmp_path / "state.json")
    top, selector = gr.top_block(), agilephy.channel_selector([1e9], state_path=path)
    choices = MessageRecorder(top, selector, "choice")
    with run_in_background(top):
        choices.wait_for_messages(1)
        for message in invalid + valid:
            selector.post_message("reward", message)
        choices.wait_for_messages(1 + len(invalid + valid))
    assert selector.errors == len(invalid)
    resumed = agilephy.channel_selector([2e9, 1e9], state_path=path).selector.policy
    assert resumed.pulls.tolist() == [0, len(valid)]
    assert resumed.means[1] == pytest.approx(0.5)


def test_runtime_setters_apply_valid_and_reject_invalid_values():
    top, selector = gr.top_block(), agilephy.channel_selector(FREQUENCIES, choose_on_reward=False)
    choices = MessageRecorder(top, selector, "choice")
    with run_in_background(top):
        selector.set_frequencies_hz([2412e6, 2437e6])
        selector.set_policy("fixed,arm=1")
        selector.set_policy("nonsense")
        selector.set_frequencies_hz([])
        selector.post_message("tick", pmt.PMT_T)
        [choice] = choices.wait_for_messages(1)
    assert pmt.to_python(choice) == {"slot": 0, "channel": 1, "frequency_hz": 2437e6}
    assert selector.errors == 2
