# SPDX-License-Identifier: GPL-3.0-or-later
"""CPU time of one message through each message block, beside the library and GNU Radio's minimum.

The messages are queued before the start, and a Message Debug block stores the block's output. The
times include that block's thread. Arguments select rows by a word of their name.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pmt
from gnuradio import agilephy, blocks, gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import make_dict, make_pdu

from agilephy import bandit, cqi, ris
from agilephy.cli.output import print_table
from agilephy.wifi import mac
from timing import measure_mean_s

MESSAGE_COUNT = 4000
REPEAT_COUNT = 3
LOOP_S = 0.4
POLL_INTERVAL_S = 0.005
TIMEOUT_S = 120


class Case(NamedTuple):
    """A block's work. ``call_library`` does the same for each of ``arguments``."""

    name: str
    make_block: Callable[[], Any]
    ports: tuple[str, str]  # The input and the output.
    messages: list[Any]
    call_library: Callable[[Any], object] | None = None
    arguments: list[Any] | None = None


class BaselineBlock(gr.basic_block):
    """A Python block as GNU Radio's tutorial writes it. It ignores or forwards each message."""

    def __init__(self, should_forward: bool) -> None:
        super().__init__(name="baseline", in_sig=None, out_sig=None)
        self.message_count, self._output = 0, pmt.intern("out")
        self.message_port_register_in(pmt.intern("in"))
        self.message_port_register_out(self._output)
        self.set_msg_handler(pmt.intern("in"), self.forward if should_forward else self.ignore)

    def ignore(self, message: Any) -> None:
        pass

    def forward(self, message: Any) -> None:
        self.message_count += 1
        self.message_port_pub(self._output, message)


class GuardedBaselineBlock(Guarded, BaselineBlock):
    """The same with the mixin of this module's blocks, which keeps Python's thread state."""


def measure_queued_s(block: Any, ports: tuple[str, str], messages: list[Any]) -> float:
    """Return the CPU time for each of ``messages``. The polling thread's time is left out."""
    graph, input_port = gr.top_block(), pmt.intern(ports[0])
    graph.msg_connect(block, ports[1], blocks.message_debug(), "store")
    for message in messages:
        block.to_basic_block()._post(input_port, message)
    start_s, deadline_s = get_other_threads_s(), time.monotonic() + TIMEOUT_S
    graph.start()
    while block.nmsgs(input_port) and time.monotonic() < deadline_s:
        time.sleep(POLL_INTERVAL_S)
    graph.stop()
    graph.wait()
    if block.nmsgs(input_port) or getattr(block, "errors", 0):
        raise RuntimeError(f"{block.alias()} did not handle all the messages on {ports[0]}")
    return (get_other_threads_s() - start_s) / len(messages)


def measure_loop_s(graph: gr.top_block, count_round_trips: Callable[[], int]) -> float:
    """Return the CPU time of a round trip between two blocks that answer each other."""
    start_s = get_other_threads_s()
    graph.start()
    time.sleep(LOOP_S)
    graph.stop()
    graph.wait()
    return (get_other_threads_s() - start_s) / count_round_trips()


def get_other_threads_s() -> float:
    return time.process_time() - time.thread_time()


def measure_baseline_loop_s() -> float:
    graph, first, second = gr.top_block(), GuardedBaselineBlock(True), GuardedBaselineBlock(True)
    graph.msg_connect(first, "out", second, "in")
    graph.msg_connect(second, "out", first, "in")
    first.to_basic_block()._post(pmt.intern("in"), pmt.PMT_T)
    return measure_loop_s(graph, lambda: first.message_count)


def measure_selector_loop_s(arm_count: int) -> float:
    graph = gr.top_block()
    selector = agilephy.channel_selector(np.arange(1, arm_count + 1) * 1e8, seed=0)
    channels = agilephy.reward_source(np.random.default_rng(0).random(arm_count), seed=0)
    graph.msg_connect(selector, "choice", channels, "choice")
    graph.msg_connect(channels, "reward", selector, "reward")
    return measure_loop_s(graph, lambda: selector.selector.policy.arms.slot)


def make_selector_case(arm_count: int) -> Case:
    frequencies_hz = [1e8 * (1 + index) for index in range(arm_count)]
    rewards = np.random.default_rng(0).normal(0.7, 0.05, MESSAGE_COUNT).clip(0, 1).tolist()
    selector = bandit.Selector(frequencies_hz, seed=0)
    return Case(
        f"Channel Selector, {arm_count} arms",
        partial(agilephy.channel_selector, frequencies_hz, seed=0),
        ("reward", "command"),
        list(map(pmt.from_double, rewards)),
        lambda reward: selector.reward(reward, selector.choose().slot),
        rewards,
    )


def make_cqi_case(key_count: int) -> Case:
    levels = np.random.default_rng(0).normal((-110, -9, 10), 3, (MESSAGE_COUNT, 3)).round()
    others = {f"metric_{index}": index for index in range(key_count - 4)}
    reports = [
        {"rnti": 70 + index % 4, "rsrp": rsrp, "rsrq": rsrq, "phr": phr, **others}
        for index, (rsrp, rsrq, phr) in enumerate(levels.tolist())
    ]
    return Case(
        f"CQI Classifier Sink, {key_count} keys",
        agilephy.cqi_sink,
        ("reports", "classes"),
        list(map(make_dict, reports)),
        cqi.Classifier().push,
        reports,
    )


def make_ris_case(layout: str, message_count: int) -> Case:
    directions = [[theta_deg, 30] for theta_deg in np.linspace(-60, 60, message_count).tolist()]
    steerer = ris.Steerer(ris.make_surface(layout))
    return Case(
        f"RIS Configurator, {layout}",
        partial(agilephy.ris_configurator, layout),
        ("aim", "pattern"),
        [pmt.init_f32vector(2, direction) for direction in directions],
        lambda direction: steerer.steer(*direction),
        directions,
    )


def list_cases() -> Iterator[Case]:
    ticks, payloads = [pmt.PMT_T] * MESSAGE_COUNT, [bytes(1500)] * MESSAGE_COUNT
    for name, should_forward in (("an empty handler", False), ("forwarding", True)):
        for suffix, block_class in (("", BaselineBlock), (", Guarded", GuardedBaselineBlock)):
            make_block = partial(block_class, should_forward)
            yield Case(f"baseline: {name}{suffix}", make_block, ("in", "out"), ticks)
    yield from map(make_selector_case, (5, 256))
    yield from map(make_cqi_case, (4, 43))
    yield make_ris_case("15x15", MESSAGE_COUNT)
    yield make_ris_case("64x64", MESSAGE_COUNT // 10)
    yield Case(
        "Data Framer, 1500 bytes",
        agilephy.data_framer,
        ("payload", "psdu"),
        list(map(make_pdu, payloads)),
        lambda payload: mac.data_frame(payload, 0),
        payloads,
    )


def measure_rows(words: list[str]) -> Iterator[tuple[str, str, str]]:
    def is_selected(name: str) -> bool:
        return not words or any(word.lower() in name.lower() for word in words)

    for name, make_block, ports, messages, call_library, arguments in list_cases():
        if is_selected(name):
            times_s = [measure_queued_s(make_block(), ports, messages) for _ in range(REPEAT_COUNT)]
            library_s = call_library and arguments and measure_mean_s(call_library, arguments)
            yield name, f"{min(times_s) * 1e6:.1f}", f"{library_s * 1e6:.1f}" if library_s else ""
    for name, measure_s in (
        ("baseline: a loop of two forwarding blocks, Guarded", measure_baseline_loop_s),
        ("Channel Selector and Reward Source, 16 arms", partial(measure_selector_loop_s, 16)),
    ):
        if is_selected(name):
            yield name, f"{min(measure_s() for _ in range(REPEAT_COUNT)) * 1e6:.1f}", ""


if __name__ == "__main__":
    print_table(("", "block, us", "library, us"), list(measure_rows(sys.argv[1:])))
