# SPDX-License-Identifier: GPL-3.0-or-later
import gzip
import io
import signal

import numpy as np
import pytest

from agilephy.util.tables import parse_table, read_table, reader

CLEAN = "time,RSRP,snr\n1,-101.5,3\n2,-99.25,\n3,-98,7.5\n4,-97,8\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",\n", ",-\n").replace(",", "   "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "title": 'Drive test, "north\n\n' + CLEAN,
    "padded title": "Drive test;;\n;;\n" + EUROPEAN,
    "excel's hint": "sep=;\n" + EUROPEAN,
    "units": CLEAN.replace("snr\n", "snr\n[s],[dBm],[dB]\n"),
    "comments": "# made today\n" + CLEAN + "#eof\n",
    "header in a comment": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n,,\n2") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\n3", "\ntime,RSRP,snr\n3"),
    "cut off": CLEAN + "5,-9",
    "case": CLEAN.upper(),
    "typographic minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_parse_to_the_same_values(variant):
    table = parse_table(VARIANTS[variant].encode(), "log")
    np.testing.assert_array_equal(table.get_numbers("time"), [1, 2, 3, 4])
    np.testing.assert_array_equal(table.get_numbers("rsrp"), [-101.5, -99.25, -98, -97])
    np.testing.assert_array_equal(table.get_numbers("snr"), [3, np.nan, 7.5, 8])


@pytest.mark.parametrize(
    "text", ["1.5 2\n3 4\n", "a title here\n1,5\t2\n3\t4\n", "\ufeff1.5,2\n3,4"]
)
def test_columns_without_a_header_are_numbered(text):
    table = parse_table(text.encode(), "log")
    assert (table.has_header, table.names) == (False, ["1", "2"])
    assert list(table.get_numbers("1")) == [1.5, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n\nx,3\n4,5\n6,7\n", "line 4, column a: 'x' is not a number"),
        (b"a,b\nx,3\n4,5\n6,7\n", "line 2, column a: 'x' is not a number"),
        (b"a;b\n1,234;2\n", "decimals or thousands"),
        (b"a,b\n1,2\n1,5,2\n3,4\n", "line 3 has more than 2 cells"),
        (b"a\n1,5\n2,5\n", "names one column"),
        (b"a,A ,a\n1,2,3\n", "3 columns named"),
        (b"b,c\n1,2\n", "no column 'a'"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_table_error_names_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_table(text, "log").get_numbers("a")


def test_decimal_mark_is_inferred_from_other_cells():
    assert list(parse_table(b"a;b\n1 234;5\n12 000,5;1\n", "log").get_numbers("a")) == [
        1234,
        12000.5,
    ]
    assert list(parse_table(b"a;b\n1.234;0,5\n2.000,5;1\n", "log").get_numbers("a")) == [
        1234,
        2000.5,
    ]
    assert list(parse_table(b'a,b\n"1,234",0.5\n7,1\n', "log").get_numbers("a")) == [1234, 7]


def test_gzip_is_read_and_truncated_gzip_is_rejected(tmp_path):
    path, compressed = tmp_path / "log.csv.gz", gzip.compress(CLEAN.encode())
    path.write_bytes(compressed)
    assert read_table(path, keep=lambda name: name == "snr").names == ["snr"]
    path.write_bytes(compressed[:-9])
    with pytest.raises(ValueError, match="not a complete gzip"):
        read_table(path)


TWO_COLUMNS = "".join(f"{0.31 + row / 50:.2f},{-1.5 - row % 3}\n" for row in range(8))


@pytest.mark.parametrize("header", ["", "0,1\n"])
@pytest.mark.parametrize("title", ["Run 4,\n,\n", "sep=,\n", "# Source: bench\n"])
def test_title_above_two_columns_is_not_their_header(title, header):
    table = parse_table((title + header + TWO_COLUMNS).encode(), "log")
    assert table.cells.shape == (8, 2)


def test_first_sample_with_an_invalid_cell_is_not_a_header():
    table = parse_table(f"#DIV/0!,-2.5\n{TWO_COLUMNS}".encode(), "log")
    with pytest.raises(ValueError, match="line 1, column 1"):
        table.get_numbers("1")


def test_footer_rows_are_dropped():
    table = parse_table(f"{CLEAN}Total,-395.75,18.5\nMean,-98.9,6.2\n".encode(), "log")
    assert list(table.drop_footer().get_numbers("time")) == [1, 2, 3, 4]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("block_bytes", [*range(100, 114), 1 << 20])
def test_line_numbers_are_kept_across_blocks(tmp_path, monkeypatch, newline, block_bytes):
    monkeypatch.setattr(reader, "BLOCK_BYTES", block_bytes)
    lines = ["Run 4", "line,b", *(f"{number},0.5" for number in range(3, 20))]
    for _ in range(20):
        lines += ["# restart", "line,b", "line,b", f"{len(lines) + 4},0.5"]
    (tmp_path / "log.csv").write_bytes(newline.join([*lines, "7"]).encode())
    table = read_table(tmp_path / "log.csv")
    assert (len(table), table.is_truncated) == (37, True)
    assert list(table.get_numbers("line")) == list(table.cells.index)


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
def test_table_over_the_size_limit_is_rejected(tmp_path, monkeypatch, name):
    monkeypatch.setattr(reader, "MAX_BYTES", 1000)
    data = (CLEAN * 50).encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    with pytest.raises(ValueError, match="split it"):
        read_table(tmp_path / name)


def test_ctrl_c_during_parsing_raises_keyboard_interrupt(tmp_path):
    class InterruptedFile(io.BufferedReader):
        def read(self, size):
            signal.default_int_handler(signal.SIGINT, None)

    (tmp_path / "log.csv").touch()
    with InterruptedFile(io.FileIO(tmp_path / "log.csv")) as file, pytest.raises(KeyboardInterrupt):
        parse_table(CLEAN.encode(), "log", remainder=file)
