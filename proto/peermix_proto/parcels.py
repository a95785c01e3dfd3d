"""Parcels of tensors, to and from chunks."""

import math
from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor

from peermix.engine.links import Parcel
from peermix.errors import PeermixError
from peermix_proto.peermix_pb2 import Chunk, Header, TensorLayout

CHUNK_BYTES = 2**20
LARGEST_PARCEL = 2**36  # bytes
DTYPES = {
    name: getattr(torch, name)
    for name in ("float64", "float32", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool")
}


class MalformedParcel(PeermixError):
    pass


def to_chunks(parcel: Parcel) -> Iterator[Chunk]:
    layouts = [
        TensorLayout(name=name, dtype=str(tensor.dtype).removeprefix("torch."), shape=tensor.shape)
        for name, tensor in parcel.tensors.items()
    ]
    chunk = Chunk(header=Header(round=parcel.round, label=parcel.label, tensors=layouts))
    pieces: list[memoryview] = []
    room = CHUNK_BYTES
    for tensor in parcel.tensors.values():
        rest = _bytes_of(tensor.contiguous())
        while len(rest) > room:
            chunk.data = b"".join([*pieces, rest[:room]])
            yield chunk
            chunk, rest, pieces, room = Chunk(), rest[room:], [], CHUNK_BYTES
        pieces.append(rest)
        room -= len(rest)
    chunk.data = b"".join(pieces)
    yield chunk


class Assembler:
    """Rebuilds the parcels of one stream, copying each chunk straight into the tensors."""

    def __init__(self) -> None:
        self._parcel: Parcel | None = None
        self._unfilled: deque[memoryview] = deque()

    def feed(self, chunk: Chunk) -> Parcel | None:
        """Returns a parcel when this chunk completes it."""
        if chunk.HasField("header") != (self._parcel is None):
            raise MalformedParcel("a parcel must have one header, in its first chunk")
        if self._parcel is None:
            self._parcel = _allocate(chunk.header)
            self._unfilled.extend(_bytes_of(tensor) for tensor in self._parcel.tensors.values() if tensor.numel())
        data = memoryview(chunk.data)
        while data:
            if not self._unfilled:
                raise MalformedParcel("a parcel is longer than its header says")
            space = self._unfilled.popleft()
            size = min(len(space), len(data))
            space[:size], data = data[:size], data[size:]
            if size < len(space):
                self._unfilled.appendleft(space[size:])
        if self._unfilled:
            return None
        parcel, self._parcel = self._parcel, None
        return parcel


def _allocate(header: Header) -> Parcel:
    if unknown := {layout.dtype for layout in header.tensors} - DTYPES.keys():
        raise MalformedParcel(f"a parcel holds the unknown type {min(unknown)!r}")
    sizes = (math.prod(max(n, 1) for n in layout.shape) * DTYPES[layout.dtype].itemsize for layout in header.tensors)
    if sum(sizes) > LARGEST_PARCEL:
        raise MalformedParcel(f"a parcel may take at most {LARGEST_PARCEL >> 30} GiB")
    tensors = {layout.name: torch.empty(tuple(layout.shape), dtype=DTYPES[layout.dtype]) for layout in header.tensors}
    return Parcel(header.round, header.label, tensors)


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8).numpy().data
