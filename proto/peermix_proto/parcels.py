"""Parcels, to and from chunks."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

import torch
from google.protobuf.message import DecodeError
from torch import Tensor

from peermix.engine.links import Parcel
from peermix.errors import InputError, PeermixError
from peermix.limits import require_memory
from peermix_proto.letters import from_wire, to_wire
from peermix_proto.peermix_pb2 import Chunk, Header, TensorLayout

CHUNK_BYTES = 2**20
PREFIX_BYTES = 5
LONG_ROW_BYTES = 2**14
LARGEST_PARCEL = 2**36  # bytes
MOST_PIECES = 10**6  # tensors and letters in one parcel
BYTES_FOR_A_PIECE = 500  # as Python objects
MOST_DIMENSIONS = 16
DTYPES = {
    name: getattr(torch, name)
    for name in ("float64", "float32", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool")
}


class MalformedParcel(PeermixError):
    pass


def to_chunks(parcel: Parcel) -> Iterator[bytes]:
    """Serialized `Chunk`s."""
    tensors = list(parcel.tensors.values())
    letters = [to_wire(letter, tensors) for letter in parcel.letters]
    layouts = [
        TensorLayout(name=name, dtype=str(tensor.dtype).removeprefix("torch."), shape=tensor.shape)
        for name, tensor in zip_longest(parcel.tensors, tensors)
    ]
    stamp: dict[str, Any] = {"round": parcel.round, "phase": parcel.phase, "label": parcel.label}
    header = Chunk(header=Header(tensors=layouts, letters=letters, resting=parcel.resting, **stamp)).SerializeToString()
    pieces: list[memoryview] = []
    room = CHUNK_BYTES
    for rest in chain.from_iterable(map(_stretches, tensors)):
        while len(rest) > room:
            yield b"".join([_data_prefix(CHUNK_BYTES), *pieces, rest[:room], header])
            rest, pieces, room, header = rest[room:], [], CHUNK_BYTES, b""
        pieces.append(rest)
        room -= len(rest)
    yield b"".join([_data_prefix(CHUNK_BYTES - room), *pieces, header])


def _data_prefix(size: int) -> bytes:
    """Protobuf's tag and length for `Chunk.data`. Its own codec would copy the data twice more at each end."""
    return bytes([Chunk.DATA_FIELD_NUMBER << 3 | 2, *(size >> shift & 127 | 128 for shift in (0, 7, 14)), size >> 21])


def _split(chunk: bytes) -> tuple[Chunk, memoryview]:
    size = sum((byte & 127) << 7 * place for place, byte in enumerate(chunk[1:PREFIX_BYTES]))
    if size > min(CHUNK_BYTES, len(chunk) - PREFIX_BYTES) or not chunk.startswith(_data_prefix(size)):
        raise MalformedParcel("a chunk must begin with its data")
    try:
        return Chunk.FromString(chunk[PREFIX_BYTES + size :]), memoryview(chunk)[PREFIX_BYTES : PREFIX_BYTES + size]
    except DecodeError:
        raise MalformedParcel("a chunk's header cannot be read") from None


def _stretches(tensor: Tensor) -> Iterator[memoryview]:
    """A tensor's bytes in order. Long rows are taken where they lie, even if they are not next to each other."""
    if tensor.is_contiguous() or tensor.dim() < 2 or tensor[0].nbytes < LONG_ROW_BYTES:
        yield _bytes_of(tensor.contiguous())
    else:
        for row in tensor:
            yield from _stretches(row)


class Assembler:
    """Rebuilds the parcels of one stream, copying each chunk straight into the tensors."""

    def __init__(self) -> None:
        self._parcel: Parcel | None = None
        self._unfilled: deque[memoryview] = deque()

    def feed(self, serialized: bytes) -> Parcel | None:
        """Returns a parcel when this chunk completes it."""
        chunk, data = _split(serialized)
        if chunk.HasField("header") != (self._parcel is None):
            raise MalformedParcel("a parcel must have one header, in its first chunk")
        if self._parcel is None:
            self._parcel, tensors = _allocate(chunk.header)
            self._unfilled.extend(_bytes_of(tensor) for tensor in tensors if tensor.numel())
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


def _allocate(header: Header) -> tuple[Parcel, list[Tensor]]:
    size = _checked_size(header)
    try:
        require_memory(size, "a parcel")
        tensors = [torch.empty(tuple(layout.shape), dtype=DTYPES[layout.dtype]) for layout in header.tensors]
    except InputError as error:
        raise MalformedParcel(str(error)) from None
    except RuntimeError:  # how torch says that it got no memory
        raise MalformedParcel(f"a parcel of {size:,} bytes does not fit in memory") from None
    named = {layout.name: tensor for layout, tensor in zip(header.tensors, tensors, strict=True) if layout.name}
    try:
        letters = [from_wire(letter, tensors) for letter in header.letters]
    except LookupError:
        raise MalformedParcel("a parcel holds a letter that cannot be read") from None
    return Parcel(header.round, header.label, named, letters, header.phase, tuple(header.resting)), tensors


def _checked_size(header: Header) -> int:
    """The bytes that it asks for."""
    if (pieces := len(header.tensors) + len(header.letters)) > MOST_PIECES:
        raise MalformedParcel(f"a parcel may hold at most {MOST_PIECES:,} tensors and letters")
    size = 0
    for layout in header.tensors:
        if layout.dtype not in DTYPES:
            raise MalformedParcel(f"a parcel holds the unknown type {layout.dtype[:20]!r}")
        if len(layout.shape) > MOST_DIMENSIONS:
            raise MalformedParcel(f"a parcel's tensors may have at most {MOST_DIMENSIONS} dimensions")
        size += math.prod(max(n, 1) for n in layout.shape) * DTYPES[layout.dtype].itemsize
    if size > LARGEST_PARCEL:
        raise MalformedParcel(f"a parcel may take at most {LARGEST_PARCEL >> 30} GiB")
    return size + pieces * BYTES_FOR_A_PIECE


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8).numpy().data
