# SPDX-License-Identifier: GPL-3.0-or-later
import json
import socket
import threading
from contextlib import closing, contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from agilephy import cqi
from agilephy.cqi.sources.live import decoder as decoder_module
from agilephy.cqi.sources.live import network
from agilephy.cqi.sources.live.decoder import StreamDecoder
from agilephy.cqi.sources.live.status import SourceStatus
from support import ran_stacks
from support.ran_stacks import LOOPBACK, TIMEOUT_S, make_oai_lines, make_srsran_record
from support.waiting import wait_until

OTHER_LAYER_RECORD = '{"timestamp": 1.9e9, "app_resource_usage": {"cpu_usage_percent": 9}}\n'
FORMATTERS = {
    "indented": lambda frame: (
        OTHER_LAYER_RECORD + "".join(make_srsran_record(row, True) for row in frame.itertuples())
    ),
    "concatenated": lambda frame: "".join(
        make_srsran_record(row, False) for row in frame.itertuples()
    ),
    "json_list": lambda frame: "\ufeff" + frame.to_json(orient="records", indent=1),
    "console": lambda frame: (
        "==== gNB started ===\nCell pci=1, bw=20 MHz, 1T1R\n"
        + ran_stacks.CONSOLE_HEADER
        + "".join(map(ran_stacks.make_console_row, frame.itertuples()))
    ),
    "oai": lambda frame: "\n".join(map(make_oai_lines, frame.itertuples())),
    "csv": lambda frame: frame.to_csv(index=False).rstrip(),
    "spreadsheet": lambda frame: (
        "\ufeffDrive 9\r\n\r\n"
        + frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    ),
}


@pytest.fixture(scope="module")
def rows(make_ran_table):
    return list(make_ran_table(0, 60).itertuples())


@contextmanager
def collect_reports(address, save_path=None):
    """Yield a source that a thread reads, and the lists of its reports and its messages."""
    reports, messages = [], []
    with closing(cqi.LiveSource(address, save_path, messages.append)) as source:
        thread = threading.Thread(target=lambda: [reports.append(each) for each in source])
        thread.start()
        try:
            yield source, reports, messages
        finally:
            source.status.request_stop()
            thread.join(TIMEOUT_S)
    assert not thread.is_alive()


def assert_same_classes(reports, path, horizon=0):
    """Assert that a model of all of the file's columns gives ``reports`` the file's classes."""
    log = cqi.read_log(path)
    model = cqi.train([log], cqi.Recipe("logistic", "all", search=False, horizon=horizon))
    labels, probabilities = model.classify(log)
    decisions = list(map(cqi.Classifier(model).push, reports))
    assert set(labels) >= {0, 1}
    assert [decision.label if decision else -1 for decision in decisions] == list(labels)
    actual = [decision.probability for decision in decisions if decision]
    assert actual == pytest.approx(probabilities[labels >= 0], abs=1e-5)


def decode_text(text, chunk_bytes=1 << 16):
    status, data = SourceStatus(lambda message: None), text.encode()
    decoder, reports = StreamDecoder(status, has_messages=False), []
    for start in range(0, len(data), chunk_bytes):
        reports += decoder.decode_chunk(data[start : start + chunk_bytes])
    return reports + decoder.end_input(is_last_line_complete=True), status.skipped_count


@pytest.mark.parametrize("name", FORMATTERS)
def test_stream_in_any_chunks_and_its_saved_log_match_file(make_ran_table, tmp_path, name):
    text = FORMATTERS[name](make_ran_table(0, 60))
    (tmp_path / "log").write_bytes(text.encode())
    reports, skipped_count = decode_text(text)
    assert (len(reports), skipped_count) == (60, 0)
    for chunk_bytes in (1, 37):
        assert decode_text(text, chunk_bytes) == (reports, 0)
    assert_same_classes(reports, tmp_path / "log")
    with collect_reports(tmp_path / "log", tmp_path / "saved.jsonl") as (_, followed, _):
        wait_until(lambda: len(followed) >= 59)
    assert_same_classes(followed, tmp_path / "saved.jsonl", horizon=2)
    assert_array_equal(
        cqi.read_log(tmp_path / "saved.jsonl").cqi,
        cqi.read_log(tmp_path / "log").cqi[: len(followed)],
    )


@pytest.mark.parametrize("is_wrapped", [True, False])
@pytest.mark.parametrize("chunk_bytes", [5, 1 << 16])
def test_record_truncated_at_any_offset_is_the_only_one_skipped(rows, is_wrapped, chunk_bytes):
    first, second, third = (make_srsran_record(row, is_wrapped).rstrip() for row in rows[:3])
    expected = decode_text(first + third)[0]
    for length in range(1, len(second), 3):
        assert decode_text(f"{first}\n{second[:length]}\n{third}\n", chunk_bytes) == (expected, 1)


@pytest.mark.parametrize(
    "template",
    [
        '{"rsrp": 1}\n{"a": "%s"}\n{"rsrp": 2}\n',
        "rsrp,cqi\n1,1\n%s\n2,2\n",
        '{"rsrp": 1}\n%s\n{"rsrp": 2}',
    ],
)
def test_overlong_record_is_skipped(monkeypatch, template):
    monkeypatch.setattr(decoder_module, "MAX_RECORD_BYTES", 1000)
    reports, skipped_count = decode_text(template % ("9" * 5000), 100)
    assert ([report["rsrp"] for report in reports], skipped_count) == ([1, 2], 1)


def test_table_rows_follow_latest_header_and_damaged_rows_are_skipped():
    text = "rnti,rsrp,cqi\n4e01,-90,9\n4e01,-9\nrestarted\n1,2,3,4\ncqi,rsrp\n3,-\n"
    expected = [{"rnti": "4e01", "rsrp": -90, "cqi": 9}, {"cqi": 3, "rsrp": None}]
    assert decode_text(text) == (expected, 3)


def test_table_with_newest_row_first_is_rejected():
    with pytest.raises(ValueError, match="newest row first"):
        decode_text("date_index\trsrp\n2\t-90\n1\t-91\n")


def test_udp_datagrams_may_be_split_joined_or_damaged(rows, tmp_path):
    records = [make_srsran_record(row, True).encode() for row in rows]
    (tmp_path / "log").write_bytes(b"".join(records))
    datagrams = [b"\xff\0", records[0][:50], records[0][50:], b"".join(records[1:3]), b""]
    datagrams += [
        records[3][:90],
        *records[3:5],
        b'{"a":' * 5000 + b"}",
        b"[]",
        b"{]",
        *records[5:],
    ]
    port = ran_stacks.get_free_port(socket.SOCK_DGRAM)
    with (
        collect_reports(f"udp://{LOOPBACK}:{port}") as (source, reports, _),
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        with pytest.raises(ValueError, match=r"cannot listen on .* in use"):
            cqi.LiveSource(f"udp://:{port}")
        for datagram in datagrams:
            sender.sendto(datagram, (LOOPBACK, port))
    assert source.status.skipped_count == 4
    assert_same_classes(reports, tmp_path / "log")


def test_websocket_waits_for_server_and_subscribes_again(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "MAX_RECORD_BYTES", 1000)
    records = [make_srsran_record(row, False) for row in rows]
    (tmp_path / "log").write_text("\n".join(records))
    port = ran_stacks.get_free_port(socket.SOCK_STREAM)
    with collect_reports(f"ws://{LOOPBACK}:{port}") as (source, reports, messages):
        wait_until(lambda: messages)
        with ran_stacks.serve_srsran_websocket(port) as subscribers:
            connection = subscribers.get(timeout=TIMEOUT_S)
            for message in (
                OTHER_LAYER_RECORD,
                "{]",
                [records[0][:9], records[0][9:]],
                *records[1:20],
            ):
                connection.send(message)
            assert connection.ping().wait(TIMEOUT_S)
            connection.close()
            connection = subscribers.get(timeout=TIMEOUT_S)
            connection.send(" " * 1001)
            connection = subscribers.get(timeout=TIMEOUT_S)
            for record in records[20:]:
                connection.send(record)
            wait_until(lambda: len(reports) == len(records))
            status = source.status
            assert (status.skipped_count, status.restart_count) == (2, 2)
    assert_same_classes(reports, tmp_path / "log")


def test_websocket_reports_refused_subscription():
    port = ran_stacks.get_free_port(socket.SOCK_STREAM)
    with (
        ran_stacks.serve_srsran_websocket(port, is_subscription_enabled=False),
        collect_reports(f"ws://{LOOPBACK}:{port}") as (_, _, messages),
    ):
        wait_until(lambda: any("Unknown command type" in message for message in messages))


def test_websocket_reconnects_to_unresponsive_server(monkeypatch):
    monkeypatch.setattr(network, "PING_IDLE_COUNT", 1)
    with socket.create_server((LOOPBACK, 0)) as server:
        server.settimeout(TIMEOUT_S)
        address = f"ws://{LOOPBACK}:{server.getsockname()[1]}"
        with collect_reports(address) as (_, _, messages), server.accept()[0], server.accept()[0]:
            assert "does not respond" in messages[0]


@pytest.mark.parametrize("is_truncated", [True, False])
def test_oai_rewrites_give_each_report_once_without_stale_ue(rows, tmp_path, is_truncated):
    path, expected = tmp_path / "nrMAC_stats.log", []
    snapshots = [rows[0:2], rows[2:4], rows[4:5], rows[6:7], rows[8:10]]
    snapshots[1] = [*snapshots[1], rows[5]._replace(rnti=72)]
    with collect_reports(path) as (_, reports, _), path.open("wb", buffering=0) as file:
        for snapshot in snapshots:
            if is_truncated:
                file.truncate(0)
            file.seek(0)
            file.write(("".join(map(make_oai_lines, snapshot)) + ran_stacks.OAI_TRAILER).encode())
            expected += [row.Index for row in snapshot]
            wait_until(lambda indices=expected: len(reports) >= len(indices))
    assert [report["dlsch_round0_total"] for report in reports] == expected


def test_followed_file_grows_is_saved_again_and_is_rotated(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("rsrp,cqi\n1,1\n2,")
    with collect_reports(path) as (source, reports, _):
        wait_until(lambda: reports)
        path.write_text("rsrp,cqi\n1,1\n2,12\n")
        wait_until(lambda: len(reports) >= 2)
        with path.open("a") as file:
            path.rename(tmp_path / "log.1")
            file.write("3,3\n")
        path.write_text("cqi,rsrp\n9,4\n")
        wait_until(lambda: len(reports) >= 4)
    assert [(each["rsrp"], each["cqi"]) for each in reports] == [(1, 1), (2, 12), (3, 3), (4, 9)]
    assert (source.status.skipped_count, source.status.restart_count) == (0, 1)


def test_flexric_database_is_followed_across_xapp_restart(rows, tmp_path):
    path = tmp_path / "xapp_db"
    with collect_reports(path) as (source, reports, _):
        for session_rows in (rows[:5], rows):
            expected_count = len(reports) + len(session_rows)
            with closing(ran_stacks.create_flexric_table(path)) as database:
                for row in session_rows:
                    ran_stacks.insert_flexric_row(database, row, node_id=len(session_rows))
                wait_until(lambda count=expected_count: len(reports) >= count)
    assert (len(reports), source.status.restart_count) == (65, 1)
    assert_same_classes(reports[5:], path)


def test_saved_log_is_appended_to_and_other_files_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text("rsrp,cqi\n-90,9\n")
    for _ in range(2):
        with collect_reports(tmp_path / "a.csv", tmp_path / "saved.jsonl"):
            pass
    saved = (tmp_path / "saved.jsonl").read_text().splitlines()
    assert list(map(json.loads, saved)) == [{"rsrp": -90, "cqi": 9}] * 2
    for address, expected_message in (
        ("b.csv", "not a complete log"),
        ("a.csv", "also the source"),
    ):
        with pytest.raises(ValueError, match=expected_message):
            cqi.LiveSource(tmp_path / address, tmp_path / "a.csv")
    assert np.all(cqi.read_log(tmp_path / "a.csv").cqi == 9)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:1", "udp://127.0.0.1:x", "ws://:70000"])
def test_invalid_address_is_rejected(address):
    with pytest.raises(ValueError, match="expected udp://HOST:PORT or ws://HOST:PORT"):
        cqi.LiveSource(address)
