# SPDX-License-Identifier: GPL-3.0-or-later
import socket
import threading
import time

import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

import pmt
from gnuradio import agilephy, blocks, gr
from gnuradio.agilephy.blocks._backpressure import CHECK_INTERVAL_MESSAGES, MAX_QUEUED_MESSAGES

from agilephy import cqi
from agilephy.cqi.training.dataset import build_dataset
from agilephy.cqi.training.trainer import build_model, tune_and_fit
from support.ran_stacks import LOOPBACK, get_free_port, make_srsran_record
from support.waiting import wait_until

HIGH_QUALITY_REPORT = {"rsrp": -80, "rsrq": -3, "phr": 35}
LOW_QUALITY_REPORT = {"rsrp": -128.0, "rsrq": -14.0, "phr": -5.0}
TIMEOUT_S = 60


class CqiSinkFlowgraph(gr.top_block):
    """A cqi_sink, with the messages of one output port collected in ``outputs``."""

    def __init__(self, *parameters, port="classes"):
        super().__init__()
        self.sink = agilephy.cqi_sink(*parameters)
        self.outputs, self._output_semaphore = [], threading.Semaphore(0)
        self.probe = gr.basic_block("probe", None, None)
        self.probe.message_port_register_in(pmt.intern("in"))
        self.probe.collect_message = self.collect_message
        self.probe.set_msg_handler(pmt.intern("in"), self.collect_message)
        self.msg_connect(self.sink, port, self.probe, "in")

    def collect_message(self, message):
        self.outputs.append(pmt.to_python(message))
        self._output_semaphore.release()

    def post_messages(self, *messages, port="reports", output_count=0):
        for message in messages:
            message = message if isinstance(message, pmt.pmt_base) else pmt.to_pmt(message)
            self.sink.post_message(port, message)
        for _ in range(output_count):
            assert self._output_semaphore.acquire(timeout=TIMEOUT_S)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        self.wait()
        self.sink.close()


@pytest.mark.parametrize("target", ["host", "verilator"])
@pytest.mark.parametrize("method", ["tree", "mlp"])
def test_replayed_log_matches_scikit_learn(
    train_cqi_model, ran_log_paths, synthetic_ran_logs, tmp_path, method, target
):
    model, pipeline, _ = train_cqi_model(method)
    model.save(tmp_path / "a.onnx")
    graph = CqiSinkFlowgraph(str(tmp_path / "a.onnx"), target)
    graph.msg_connect(
        agilephy.cqi_log_source(ran_log_paths[0], speed=1e6), "reports", graph.sink, "reports"
    )
    with graph:
        graph.post_messages(
            output_count=len(synthetic_ran_logs[0]) - 2
        )  # The first report of each UE has no rate.
        wait_until(graph.sink.finished)
    rows = model.metadata.features.compute_rows(synthetic_ran_logs[0])[2:].astype(float)
    assert [message["label"] for message in graph.outputs] == list(pipeline.predict(rows))
    expected = pipeline.predict_proba(rows).max(axis=1)
    assert [message["probability"] for message in graph.outputs] == pytest.approx(
        expected, abs=2e-3
    )
    assert [message["ue"] for message in graph.outputs[:2]] == ["70", "71"]


def test_stream_vectors_at_thresholds_match_scikit_learn(
    elasticmon_logs, make_threshold_rows, tmp_path
):
    recipe = cqi.Recipe("tree", "paper", search=False).resolve_defaults()
    dataset = build_dataset(elasticmon_logs, recipe)
    fitted = tune_and_fit(dataset, np.arange(len(dataset.labels)), recipe)
    build_model(dataset, fitted, recipe).save(tmp_path / "a.onnx")
    rows = make_threshold_rows(fitted.pipeline, dataset.rows)
    graph = CqiSinkFlowgraph(str(tmp_path / "a.onnx"), "host", 15)
    source = blocks.vector_source_f(rows.ravel().tolist(), vlen=15, repeat=True)
    graph.connect(source, graph.sink)
    with graph:
        graph.post_messages(output_count=len(rows))
    assert [message["label"] for message in graph.outputs[: len(rows)]] == list(
        fitted.pipeline.predict(rows)
    )


def test_all_message_formats_are_accepted_and_invalid_messages_are_counted():
    vector = pmt.init_f32vector(3, [-5, -128, -14])
    nested = {"phr": 35, "rrcMeasurements": {"pcellRsrp": -80, "pcellRsrq": -3}, "rnti": 4}
    with CqiSinkFlowgraph() as graph:
        graph.post_messages(
            HIGH_QUALITY_REPORT | {"ue": 1},
            LOW_QUALITY_REPORT | {"ue": 2},
            LOW_QUALITY_REPORT | {"rnti": 3},
            nested,
            vector,
        )
        graph.post_messages("words", {"ue": 9, "rsrp": -80}, pmt.init_f32vector(1, [0]))
        graph.post_messages(pmt.cons(pmt.to_pmt({"ue": 5}), vector))
        graph.post_messages(
            pmt.cons(pmt.to_pmt(HIGH_QUALITY_REPORT | {"ue": 6}), pmt.init_u8vector(1, [0])),
            pmt.cons(pmt.to_pmt(LOW_QUALITY_REPORT | {"ue": 7}), pmt.PMT_NIL),
            output_count=8,
        )
    actual = [(message["ue"], message["class"]) for message in graph.outputs]
    assert actual == [
        (1, "high"),
        (2, "low"),
        (3, "low"),
        (4, "high"),
        (0, "low"),
        (5, "low"),
        (6, "high"),
        (7, "low"),
    ]
    assert graph.sink.errors == 3


def test_first_report_after_retune_gives_no_reward():
    reports = [HIGH_QUALITY_REPORT | {"frequency_hz": 1e9, "ue": 1}] * 3
    reports += [LOW_QUALITY_REPORT | {"frequency_hz": 2e9, "ue": 2}] * 2
    with CqiSinkFlowgraph(port="rewards") as graph:
        graph.post_messages(*reports, output_count=3)
    actual = [(message["frequency_hz"], message["reward"]) for message in graph.outputs]
    assert actual == [(1e9, 1), (1e9, 1), (2e9, 0)]


def test_changes_port_publishes_only_transitions():
    with CqiSinkFlowgraph(port="changes") as graph:
        graph.post_messages(
            *[HIGH_QUALITY_REPORT] * 20,
            *[LOW_QUALITY_REPORT] * 20,
            *[HIGH_QUALITY_REPORT] * 20,
            output_count=3,
        )
    assert [message["class"] for message in graph.outputs] == ["high", "low", "high"]


@pytest.mark.parametrize("target", ["host", "verilator"])
@pytest.mark.parametrize("method", ["tree", "logistic"])
def test_model_is_swapped_at_run_time(synthetic_ran_logs, tmp_path, method, target):
    cqi.train(synthetic_ran_logs, cqi.Recipe(method, "radio", (4, 11), search=False)).save(
        tmp_path / "a.onnx"
    )
    with CqiSinkFlowgraph("elasticmon", target) as graph:
        graph.post_messages(HIGH_QUALITY_REPORT, output_count=1)
        graph.post_messages("absent.onnx", str(tmp_path / "a.onnx"), port="model")

        def is_new_model_active():
            graph.post_messages(HIGH_QUALITY_REPORT, output_count=1)
            return graph.outputs[-1]["class"] != "high"

        wait_until(is_new_model_active)
    assert (graph.outputs[-1]["class"], graph.sink.errors) == ("11 to 15", 1)


def test_repeat_loops_log_until_stopped(ran_log_paths):
    graph = CqiSinkFlowgraph()
    source = agilephy.cqi_log_source(ran_log_paths[0], speed=1e6, repeat=True)
    graph.msg_connect(source, "reports", graph.sink, "reports")
    with graph:
        graph.post_messages(output_count=800)
    assert [message["label"] for message in graph.outputs[440:800]] == [
        message["label"] for message in graph.outputs[40:400]
    ]


def test_ue_is_its_cell_and_rnti_in_dictionaries_and_vectors():
    first, second = ({"ue": 0, "pci": pci, "rnti": "4e01"} for pci in (3, 4))
    vector = pmt.cons(pmt.to_pmt(second), pmt.init_f32vector(3, [35, -80, -3]))
    with CqiSinkFlowgraph(port="changes") as graph:
        reports = [HIGH_QUALITY_REPORT | first, LOW_QUALITY_REPORT | second] * 3
        graph.post_messages(*reports, *[vector] * 20, output_count=3)
    actual = [(message["ue"], message["class"]) for message in graph.outputs]
    assert actual == [("4e01", "high"), ("4/4e01", "low"), ("4/4e01", "high")]


@pytest.mark.parametrize("has_source_block", [True, False])
def test_live_forecasts_match_saved_log_across_restart(make_ran_table, tmp_path, has_source_block):
    records = [make_srsran_record(row, False) for row in make_ran_table(0, 100).itertuples()]
    (tmp_path / "log").write_text("\n".join(records))
    model = cqi.train(
        [cqi.read_log(tmp_path / "log")], cqi.Recipe("logistic", search=False, horizon=2)
    )
    model.save(tmp_path / "a.onnx")
    port = get_free_port(socket.SOCK_DGRAM)
    parameters = f"udp://{LOOPBACK}:{port}", tmp_path / "saved.jsonl"
    graph = CqiSinkFlowgraph(
        str(tmp_path / "a.onnx"), "host", 0, 1, *(() if has_source_block else parameters)
    )
    source = agilephy.cqi_live_source(*parameters) if has_source_block else graph.sink
    if has_source_block:
        graph.msg_connect(source, "reports", graph.sink, "reports")
    with socket.socket(type=socket.SOCK_DGRAM) as sender, graph:
        for part in (records[:50], records[50:]):
            graph.lock()  # The blocks stop, and unlock() starts them again.
            graph.unlock()
            for record in ("{]", *part):
                sender.sendto(record.encode(), (LOOPBACK, port))
            graph.post_messages(output_count=len(part))
    source.close()
    labels, _, forecasts = model.predict_log(cqi.read_log(tmp_path / "saved.jsonl"))
    assert [message["label"] for message in graph.outputs] == list(labels)
    assert [message["forecast_cqi"] for message in graph.outputs] == pytest.approx(forecasts)
    assert (source.reader.status.skipped_count, source.errors, graph.sink.errors) == (2, 0, 0)


@pytest.mark.parametrize("is_live", [True, False])
def test_source_stops_reading_while_subscriber_is_blocked(tmp_path, is_live):
    report_count = 3 * MAX_QUEUED_MESSAGES
    (tmp_path / "log").write_text('{"rsrp": -80, "rsrq": -3, "phr": 35}\n' * report_count)
    graph, path = CqiSinkFlowgraph(), str(tmp_path / "log")
    source = agilephy.cqi_live_source(path) if is_live else agilephy.cqi_log_source(path, 1e9)
    graph.msg_connect(source, "reports", graph.sink, "reports")
    queue_lengths, push = [], graph.sink.classifier.push

    def record_queue_length(report):
        if not queue_lengths:
            wait_until(lambda: graph.sink.nmsgs(pmt.intern("reports")) > MAX_QUEUED_MESSAGES)
            time.sleep(0.3)  # Without backpressure, the source would publish the rest meanwhile.
        queue_lengths.append(graph.sink.nmsgs(pmt.intern("reports")))
        return push(report) and None

    graph.sink.classifier.push = record_queue_length
    with graph:
        wait_until(lambda: len(queue_lengths) == report_count)
    assert max(queue_lengths) <= MAX_QUEUED_MESSAGES + CHECK_INTERVAL_MESSAGES
