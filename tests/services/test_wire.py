import threading
from contextlib import suppress

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from peermix.engine.links import Parcel
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.parcels import CHUNK_BYTES, DTYPES, Assembler, MalformedParcel, to_chunks
from peermix_proto.peermix_pb2 import Chunk, Header, TensorLayout
from tests.engines import assert_same_bits

shapes = st.lists(st.sampled_from([0, 1, 3, 512]), max_size=2)


@given(st.lists(st.tuples(shapes, st.sampled_from(list(DTYPES.values()))), max_size=4))
def test_parcels_survive_chunking(layouts):
    torch.manual_seed(0)
    tensors = {str(n): (torch.rand(shape) * 99).to(dtype).t() for n, (shape, dtype) in enumerate(layouts)}
    chunks, assembler = list(to_chunks(Parcel(7, "x", tensors))), Assembler()
    *partial, whole = map(assembler.feed, chunks)
    assert max(map(len, chunks)) < CHUNK_BYTES + 200
    assert not any(partial)
    assert (whole.round, whole.label) == (7, "x")
    assert_same_bits(whole.tensors, tensors)


def test_chunks_are_ordinary_protobuf_even_for_rows_that_lie_apart():
    rows = torch.arange(1_000_000).view(5, -1)[::2]
    chunks = [Chunk.FromString(chunk) for chunk in to_chunks(Parcel(7, "x", {"rows": rows}))]
    assert chunks[0].header.tensors[0] == TensorLayout(name="rows", dtype="int64", shape=[3, 200_000])
    assert b"".join(chunk.data for chunk in chunks) == rows.numpy().tobytes()


@pytest.mark.parametrize(
    ("dtype", "shape", "data"), [("object", [1], b""), ("uint8", [2], b"abc"), ("uint8", [2**62, 2**62, 0], b"")]
)
def test_malformed_parcels_are_refused(dtype, shape, data):
    header = Chunk(header=Header(tensors=[TensorLayout(dtype=dtype, shape=shape)])).SerializeToString()
    with pytest.raises(MalformedParcel, match="a parcel"):
        Assembler().feed(bytes([0x12, 0x80 | len(data), 0x80, 0x80, 0]) + data + header)


@given(st.integers(0, 60), st.binary(max_size=8))
def test_a_damaged_chunk_is_refused_or_read_but_never_a_crash(place, damage):
    (chunk,) = to_chunks(Parcel(7, "x", {"a": torch.ones(2, 3)}))
    with suppress(MalformedParcel):
        parcel = Assembler().feed(chunk[:place] + damage + chunk[place + 1 :])
        assert parcel is None or isinstance(parcel, Parcel)


def test_a_mailbox_is_bounded_and_closing_ends_a_wait():
    mailbox = Mailbox(1)
    mailbox.put("kept", timeout=0)
    with pytest.raises(TimeoutError):
        mailbox.put("too many", timeout=0)
    threading.Timer(0.05, mailbox.close, ["over"]).start()
    with pytest.raises(Closed, match="over"):
        mailbox.put("waiting", timeout=60)
    assert list(mailbox) == ["kept"]
