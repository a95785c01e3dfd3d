"""Reads IDX, the format of MNIST: a magic number, the size of each dimension, and then the values."""

import gzip
import math
import struct
from pathlib import Path

import numpy as np

from peermix.tasks.data.files import Pixels, reading

UNSIGNED_BYTE = 8


def read_idx(file: Path, dimensions: int) -> Pixels:
    with reading(file):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        header = struct.Struct(f">4s{dimensions}I")
        if len(content) < header.size:
            raise ValueError("it is truncated within its header")
        magic, *shape = header.unpack_from(content)
        if magic != bytes([0, 0, UNSIGNED_BYTE, dimensions]):
            raise ValueError(f"it is not a {dimensions}-dimensional IDX file of bytes")
        if (found := len(content) - header.size) != (promised := math.prod(shape)):
            raise ValueError(
                f"it is truncated or corrupt: its header promises {promised:,} bytes, but {found:,} follow"
            )
        return np.frombuffer(content, dtype=np.uint8, offset=header.size).reshape(shape)
