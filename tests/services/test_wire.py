import threading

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
    chunks, assembler = [chunk.SerializeToString() for chunk in to_chunks(Parcel(7, "x", tensors))], Assembler()
    *partial, whole = (assembler.feed(Chunk.FromString(chunk)) for chunk in chunks)
    assert max(map(len, chunks)) < CHUNK_BYTES + 200
    assert not any(partial)
    assert (whole.round, whole.label) == (7, "x")
    assert_same_bits(whole.tensors, tensors)


@pytest.mark.parametrize(
    ("dtype", "shape", "data"), [("object", [1], b""), ("uint8", [2], b"abc"), ("uint8", [2**62, 2**62, 0], b"")]
)
def test_malformed_parcels_are_refused(dtype, shape, data):
    with pytest.raises(MalformedParcel):
        Assembler().feed(Chunk(header=Header(tensors=[TensorLayout(dtype=dtype, shape=shape)]), data=data))


def test_a_mailbox_is_bounded_and_closing_ends_a_wait():
    mailbox = Mailbox(1)
    mailbox.put("kept", timeout=0)
    with pytest.raises(TimeoutError):
        mailbox.put("too many", timeout=0)
    threading.Timer(0.05, mailbox.close, ["over"]).start()
    with pytest.raises(Closed, match="over"):
        mailbox.put("waiting", timeout=60)
    assert list(mailbox) == ["kept"]
