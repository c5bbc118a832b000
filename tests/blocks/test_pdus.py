# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

pmt = pytest.importorskip("pmt")

from gnuradio import blocks, gr  # noqa: E402
from gnuradio.agilephy import pdus  # noqa: E402
from gnuradio.agilephy.guard import Guarded  # noqa: E402

VALUES = {"real": 0.5, "integer": -3, "flag": True, "name": "größe", "pair": (7, 0.25)}


def test_dictionaries_match_the_conversions_of_gnu_radio():
    assert pdus.get_fields(pmt.to_pmt(VALUES)) == VALUES
    assert pmt.to_python(pdus.make_dict(VALUES | {"pmt": pmt.PMT_F})) == VALUES | {"pmt": False}
    shadowed = pmt.acons(pmt.intern("real"), pmt.from_uint64(2**63), pmt.to_pmt(VALUES))
    assert pdus.get_fields(shadowed)["real"] == 2**63
    assert pdus.get_fields(pmt.from_double(1)) is None


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("length", [0, 3])
def test_vectors_match_the_conversions_of_gnu_radio(dtype, length):
    values = (np.arange(length) * (1 - 2j if dtype[0] == "c" else -1)).astype(dtype)
    vector = pmt.to_pmt(values)
    for message in (vector, pmt.cons(pmt.PMT_NIL, vector)):
        assert list(pdus.get_vector(message)) == values.tolist()


@pytest.mark.parametrize("payload", [b"", bytes(range(256))])
def test_pdu_takes_its_metadata_as_a_dict_or_a_pmt(payload):
    for metadata in (VALUES, pmt.to_pmt(VALUES)):
        pdu = pdus.make_pdu(payload, metadata)
        assert pmt.to_python(pmt.car(pdu)) == VALUES
        assert bytes(pmt.u8vector_elements(pmt.cdr(pdu))) == pdus.get_pdu_bytes(pdu) == payload


@pytest.mark.parametrize(
    ("key", "error"),
    [("absent", "has no 'absent'"), ("name", "must be a number"), ("real", "must be an integer")],
)
def test_invalid_field_is_named_in_the_error(key, error):
    with pytest.raises(ValueError, match=error):
        pdus.get_integer(VALUES, key)


def test_output_port_converts_a_value_only_while_it_is_connected():
    class Source(Guarded, gr.basic_block):
        pass

    graph, source, sink = gr.top_block(), Source("source", None, None), blocks.message_debug()
    port = source.register_output("out")
    port.publish(object())
    graph.msg_connect(source, "out", sink, "store")
    graph.start()
    graph.stop()
    graph.wait()
    port.publish(VALUES)
    assert pmt.to_python(sink.delete_head_nowait(pmt.intern("store"))) == VALUES
