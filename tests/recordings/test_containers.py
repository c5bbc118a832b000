import gzip
import io
import json
import os
import struct
import tarfile

import numpy as np
import pytest
import scipy.io
import soundfile

from agilephy.recordings import create_recording, open_recordings
from agilephy.recordings.sigmf_reader import parse_timestamp_ns

PAIRS = np.random.default_rng(1).integers(-9000, 9000, (3000, 2), np.int16)
SAMPLES = (PAIRS.astype(np.float32) / 32768).view(np.complex64).ravel()


def read_samples(recording):
    return np.concatenate([chunk.copy() for chunk in recording.read_chunks()])


def read_recording(path):
    with open_recordings(path) as (recording,):
        np.testing.assert_array_equal(read_samples(recording), SAMPLES)
        return recording


def format_metadata(captures=(), **fields):
    fields = {"datatype": "cf32_le", "sample_rate": 1e6} | fields
    global_fields, *captures = (
        {f"core:{key}": value for key, value in item.items()} for item in (fields, *captures)
    )
    return json.dumps({"global": global_fields, "captures": captures})


WRITERS = {
    "npy": lambda file: np.save(file, SAMPLES),
    "npy complex128 big-endian": lambda file: np.save(file, SAMPLES.astype(">c16")),
    "npy row vector": lambda file: np.save(file, SAMPLES[None]),
    "npy columns": lambda file: np.save(file, PAIRS),
    "npy columns, column-major": lambda file: np.save(file, np.asfortranarray(PAIRS)),
    "npy rows": lambda file: np.save(file, PAIRS.T.copy()),
    "npy rows, column-major": lambda file: np.save(file, PAIRS.T),
    "npz": lambda file: np.savez_compressed(file, iq=SAMPLES, fs=1e6),
    "mat": lambda file: scipy.io.savemat(file, {"iq": SAMPLES, "t": np.arange(3000.0)}),
    "wav": lambda file: soundfile.write(file, PAIRS, 48000, format="WAV"),
    "wav big-endian": lambda file: soundfile.write(file, PAIRS, 48000, format="WAV", endian="BIG"),
    "wav extensible": lambda file: soundfile.write(file, PAIRS, 48000, format="WAVEX"),
    "rf64": lambda file: soundfile.write(file, PAIRS, 48000, format="RF64"),
    "wave64": lambda file: soundfile.write(file, PAIRS, 48000, format="W64"),
}


@pytest.mark.parametrize("container", WRITERS)
def test_magic_number_takes_precedence_over_suffix(tmp_path, container):
    with (tmp_path / "a.ci8").open("wb") as file:
        WRITERS[container](file)
    assert read_recording(tmp_path / "a.ci8").warnings == []


def test_container_is_read_from_a_pipe(tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, SAMPLES)
    read_end, write_end = os.pipe()
    os.write(write_end, buffer.getvalue())
    os.close(write_end)
    read_recording(tmp_path / f"/dev/fd/{read_end}")
    os.close(read_end)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(SAMPLES.tobytes()), "gzip"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5"),
        (b"MATLAB 7.3 MAT-file" + bytes(999), "-v7"),
        (b"\xd4\xc3\xb2\xa1" + bytes(99), "pcap"),
        (b"i,q\n0.1,0.2\n0.3,0.4\n", "is text"),
        (b"\x93NUMPY\x01\x00\xff", "not a readable NumPy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_container_is_rejected_by_name(tmp_path, content, cause):
    (tmp_path / "a.cf32").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_recording(tmp_path / "a.cf32")


def test_ambiguous_mat_file_lists_its_variables(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"tx": SAMPLES, "rx": SAMPLES})
    with pytest.raises(ValueError, match="tx, rx"):
        read_recording(tmp_path / "a.mat")


def make_wav_header(data_size):
    fields = (
        b"RIFF",
        (36 + data_size) % 2**32,
        b"WAVEfmt ",
        16,
        1,
        2,
        48000,
        192000,
        4,
        16,
        b"data",
    )
    return struct.pack("<4sI8sIHHIIHH4sI", *fields, data_size % 2**32)


@pytest.mark.parametrize("declared_size", [0, 400, 2**32 - 1])
def test_wav_with_stale_size_is_read_to_its_end(tmp_path, declared_size):
    (tmp_path / "a.wav").write_bytes(make_wav_header(declared_size) + PAIRS.tobytes())
    read_recording(tmp_path / "a.wav")


@pytest.mark.parametrize("data_size", [PAIRS.nbytes, 2**32 + 400])
def test_wav_size_excludes_trailing_chunks(tmp_path, data_size):
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(make_wav_header(data_size))
        file.seek(data_size, io.SEEK_CUR)  # A sparse file.
        file.write(struct.pack("<4sI4s", b"LIST", 4, b"INFO"))
    with open_recordings(tmp_path / "a.wav") as (recording,):
        assert recording.size_octets == data_size


@pytest.mark.parametrize("format_name", ["cf32", "ci16", "cu8", "cf64"])
def test_written_wav_is_read_by_libsndfile(tmp_path, format_name):
    with create_recording(tmp_path / "a.wav", 20e6, format_name) as writer:
        writer.write(SAMPLES)
    pairs, sample_rate_hz = soundfile.read(tmp_path / "a.wav")
    assert sample_rate_hz == 20e6
    np.testing.assert_allclose(pairs @ [1, 1j], SAMPLES, atol=writer.format.quantization_step)


def test_sigmf_header_and_trailing_bytes_are_skipped(tmp_path):
    parts = (b"abc", SAMPLES[:1000].tobytes(), b"defgh", SAMPLES[1000:].tobytes(), b"ij")
    (tmp_path / "a.dat").write_bytes(b"".join(parts))
    captures = [{"sample_start": 500, "header_bytes": 3}, {"sample_start": 1500, "header_bytes": 5}]
    metadata = format_metadata(captures, dataset="a.dat", trailing_bytes=2, offset=500)
    (tmp_path / "a.sigmf-meta").write_text(metadata)
    for name in ("a.sigmf-meta", "a.dat", "a"):
        assert [c.start_sample for c in read_recording(tmp_path / name).captures] == [0, 1000]


def test_undated_captures_follow_the_nearest_earlier_date(tmp_path):
    SAMPLES.tofile(tmp_path / "a.sigmf-data")
    captures = [
        {"sample_start": 0},
        {"sample_start": 100, "datetime": "1970-01-01T00:00:01Z"},
        {"sample_start": 200, "datetime": "1970-01-01T00:00:05Z"},
        {"sample_start": 300, "global_index": 1300},
        {"sample_start": 400},
    ]
    (tmp_path / "a.sigmf-meta").write_text(format_metadata(captures))
    recording = read_recording(tmp_path / "a.sigmf-data")
    recording.sample_rate_hz = 1e6
    times_us = [recording.get_time_ns(index) / 1000 for index in range(1, 500, 100)]
    assert times_us == [999_901, 1_000_001, 5_000_001, 5_001_101, 5_001_201]


@pytest.mark.parametrize(
    ("text", "expected_ns"),
    [
        ("1970-01-01T00:00:01.123456789987Z", 1_123_456_789),
        ("1970-01-01T02:00:01.5+02:00", 1_500_000_000),
        ("1970-01-01 00:00:01", 10**9),
    ],
)
def test_timestamp_keeps_nanoseconds_and_offset(text, expected_ns):
    assert parse_timestamp_ns(text) == expected_ns


def test_every_recording_of_an_archive_is_opened(tmp_path):
    for name, samples in {"a": SAMPLES[:10], "b": SAMPLES}.items():
        (tmp_path / "set").mkdir(exist_ok=True)
        samples.tofile(tmp_path / f"set/{name}.sigmf-data")
        (tmp_path / f"set/{name}.sigmf-meta").write_text(format_metadata())
    with tarfile.open(tmp_path / "set.sigmf", "w") as archive:
        archive.add(tmp_path / "set", "set")
    with open_recordings(tmp_path / "set.sigmf") as (first, second):
        np.testing.assert_array_equal(read_samples(first), SAMPLES[:10])
        np.testing.assert_array_equal(read_samples(second), SAMPLES)


@pytest.mark.parametrize("is_detached", [False, True])
def test_output_of_gnuradio_file_meta_sink(tmp_path, is_detached):
    gr = pytest.importorskip("gnuradio.gr")
    import pmt
    from gnuradio import blocks

    time = pmt.make_tuple(pmt.from_uint64(7), pmt.from_double(0.25))
    tags = [
        gr.python_to_tag({"offset": 1500, "key": pmt.intern(key), "value": value})
        for key, value in (("rx_time", time), ("rx_freq", pmt.from_double(5.18e9)))
    ]
    path = tmp_path / "a.dat"
    sink = blocks.file_meta_sink(
        8, str(path), 1e6, 1, blocks.GR_FILE_FLOAT, True, 700, pmt.make_dict(), is_detached
    )
    flowgraph = gr.top_block()
    flowgraph.connect(blocks.vector_source_c(SAMPLES, tags=tags), sink)
    flowgraph.run()
    sink.close()
    recording = read_recording(path)
    assert recording.sample_rate_hz == 1e6
    assert [recording.get_time_ns(i) for i in (1000, 2500)] == [10**6, 7_251_000_000]
    assert recording.get_capture(2500).frequency_hz == 5.18e9
