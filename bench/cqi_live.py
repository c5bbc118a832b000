# SPDX-License-Identifier: GPL-3.0-or-later
"""Latency and throughput of the live CQI sources, on loopback. bench/cqi.py calls it."""

import itertools
import json
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

import numpy as np
import pandas as pd
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from agilephy import cqi
from timing import get_cpu_time_s

LOOPBACK = "127.0.0.1"
LATENCY_REPORTS = 300
REPORT_GAP_S = 0.002
WINDOW_REPORTS = 100  # In flight at once: they fit in a UDP buffer of Linux's default size.
POLL_INTERVAL_S = 0.0002
TIMEOUT_S = 60
ResultRow = tuple[str, str, str, str]
Send = Callable[[bytes], object]


def make_records(frame: pd.DataFrame) -> list[bytes]:
    """Return a record for each row, with one UE of 25 members as srsRAN Project sends it."""
    others = {f"metric_{index}": index * 1.5 for index in range(18)} | {"pci": 1, "dl_ri": 1}
    records = []
    for row in frame.itertuples():
        ue = {"rnti": row.rnti, "cqi": row.cqi, "last_phr": row.phr, **others}
        ue |= {"pusch_snr_db": row.rsrp + 130.5, "pusch_rsrp_db": row.rsrq - 0.5}
        timestamp = pd.Timestamp(1.9e9 + row.time_s, unit="s").isoformat(timespec="milliseconds")
        records.append({"timestamp": timestamp, "cells": [{"ue_list": [ue]}]})
    return [json.dumps(record).encode() + b"\n" for record in records]


@contextmanager
def open_sender(transport: str, directory: Path) -> Iterator[tuple[str, Send]]:
    """Yield the address of a source, and the function that sends a record to it."""
    if transport == "file":
        with (directory / "followed.json").open("wb", buffering=0) as file:
            yield file.name, file.write
    elif transport == "udp":
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind((LOOPBACK, 0))
            address = probe.getsockname()
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            yield f"udp://{LOOPBACK}:{address[1]}", lambda record: sender.sendto(record, address)
    else:
        subscribers: queue.Queue[ServerConnection] = queue.Queue()
        connections: list[ServerConnection] = []

        def handle_commands(connection: ServerConnection) -> None:
            with suppress(ConnectionClosed):
                for _ in connection:
                    subscribers.put(connection)

        def send_text(record: bytes) -> None:
            connections[:] = connections or [subscribers.get(timeout=TIMEOUT_S)]
            connections[0].send(record, text=True)

        with serve(handle_commands, LOOPBACK, 0, compression=None) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"ws://{LOOPBACK}:{server.socket.getsockname()[1]}", send_text


def get_process_cpu_s(process_id: int) -> float:
    """Return the CPU time of a running process."""
    return time.clock_gettime(~process_id << 3 | 2)  # Linux's clock_getcpuclockid.


def measure_exchanges(
    send: Send, receive: Callable[[], object], records: list[bytes], get_cpu_s: Callable[[], float]
) -> str:
    """Return the wall-clock latency of single reports, and the rate per CPU-second of a flood."""
    latencies_s = []
    for record in records[:LATENCY_REPORTS]:
        time.sleep(REPORT_GAP_S)
        start_s = time.perf_counter()
        send(record)
        receive()
        latencies_s.append(time.perf_counter() - start_s)
    start_s = get_cpu_s()
    for start in range(0, len(records), WINDOW_REPORTS):
        window = records[start : start + WINDOW_REPORTS]
        for record in window:
            send(record)
        for _ in window:
            receive()
    rate = len(records) / (get_cpu_s() - start_s)
    median_ms, tail_ms = 1e3 * np.percentile(latencies_s, [50, 99])
    return f"{rate / 1e3:.0f} k/s; {median_ms:.2f} ms, p99 {tail_ms:.2f} ms"


def measure_command(transport: str, model: Path, records: list[bytes], *options: object) -> str:
    with ExitStack() as stack:
        address, send = "-", None
        if transport != "stdin":
            address, send = stack.enter_context(open_sender(transport, model.parent))
        words = ["cqi", "classify", address, "--follow", "--json", "--model", model, *options]
        command = [sys.executable, "-m", "agilephy", *map(str, words)]
        process = stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1))
        stack.callback(process.terminate)
        stdin, stdout, stderr = cast(
            list[IO[bytes]], [process.stdin, process.stdout, process.stderr]
        )
        send = send or partial(write_unbuffered, stdin)
        if transport == "udp":
            stderr.readline()  # It is listening.
        send(records[0])
        stdout.readline()
        return measure_exchanges(
            send, stdout.readline, records, partial(get_process_cpu_s, process.pid)
        )


def write_unbuffered(file: IO[bytes], record: bytes) -> None:
    file.write(record)
    file.flush()


def measure_library(model: Path, records: list[bytes]) -> str:
    with open_sender("udp", model.parent) as (address, send):
        source = cqi.LiveSource(address)
        decisions = map(cqi.Classifier(model).push, source)
        result = measure_exchanges(send, partial(next, decisions), records, get_cpu_time_s)
        source.close()
        return result


def measure_blocks(model: Path, records: list[bytes], has_source_block: bool) -> str:
    try:
        from gnuradio import agilephy, blocks, gr
    except ImportError:
        return "GNU Radio is not installed"
    counts = itertools.count(1)

    def wait_for_class() -> None:
        count = next(counts)
        while debug.num_messages() < count:
            time.sleep(POLL_INTERVAL_S)

    with open_sender("udp", model.parent) as (address, send):
        graph, debug = gr.top_block(), blocks.message_debug()
        sink = agilephy.cqi_sink(model, address="" if has_source_block else address)
        if has_source_block:
            graph.msg_connect(agilephy.cqi_live_source(address), "reports", sink, "reports")
        graph.msg_connect(sink, "classes", debug, "store")
        graph.start()
        # This thread only sends and polls, so its CPU time is left out.
        result = measure_exchanges(
            send, wait_for_class, records, lambda: get_cpu_time_s() - time.thread_time()
        )
        graph.stop()
        graph.wait()
        return result


def measure_live(directory: Path, frame: pd.DataFrame) -> Iterator[ResultRow]:
    """Yield reports per CPU-second, then the median and tail latency, of each interface.

    The library's CPU time includes the sender's, and the blocks' latency up to one poll interval.
    """
    records = make_records(frame)
    (directory / "live.json").write_bytes(b"".join(records[:2000]))
    logs = cqi.read_logs([directory / "live.json"])
    for name, horizon in (("class", 0), ("forecast", 5)):
        model = directory / f"{name}.onnx"
        recipe = cqi.Recipe(features="radio", search=False, horizon=horizon)
        cqi.train(logs, recipe).save(model)
        yield "library", f"a live {name}, udp", measure_library(model, records), ""
        yield "block", f"a live {name}, udp, in the sink", measure_blocks(model, records, False), ""
        yield "block", f"a live {name}, udp, two blocks", measure_blocks(model, records, True), ""
        for transport in ("udp", "ws", "stdin", "file"):
            result = measure_command(transport, model, records)
            yield "command", f"a live {name}, {transport}", result, ""
        result = measure_command("udp", model, records, "--save", directory / f"{name}.jsonl")
        yield "command", f"a live {name}, udp, saved", result, ""
