"""CIFAR-10 (Krizhevsky, Nair and Hinton), from either of its published archives, extracted or not."""

import gzip
import tarfile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peermix.errors import InputError
from peermix.kinds import SpecPath
from peermix.tasks.data.base import Data, Samples, Split
from peermix.tasks.data.cifar_pickle import unpickle_batch
from peermix.tasks.data.download import Published, cached_download
from peermix.tasks.data.files import Pixels, as_samples, check_labels, find_file, reading

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}
IMAGE_BYTES = 3 * 32 * 32
ARCHIVE = Published(
    "cifar-10-python.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
    "md5:c58f30108f718f92721af3b95e74349a",
)

Batch = tuple[Pixels, NDArray[Any]]


class Cifar10(Data):
    kind: str = "cifar10"
    path: SpecPath | None = None

    def load(self, split: Split) -> Samples:
        names = BATCHES[split]
        source = _locate(self.path or cached_download(self.kind, [ARCHIVE]), names[0])
        if source.name.endswith(".tar.gz"):
            batches = _read_archive(source, names)
        else:
            batches = [_read_batch(source.with_stem(name)) for name in names]
        pixels, labels = (np.concatenate(parts) for parts in zip(*batches, strict=True))
        return as_samples(pixels.reshape(-1, 3, 32, 32), labels, CLASSES)


def _locate(path: Path, batch: str) -> Path:
    """The file of one batch, or else an archive, since extracted batches are quicker to read."""
    with reading(path):
        if path.name.endswith(".tar.gz") and path.is_file():
            return path
    extracted = [f"{batch}.bin", batch]
    try:
        return find_file(path, extracted, subfolders=["cifar-10-batches-bin", "cifar-10-batches-py"])
    except InputError:
        return find_file(path, [*extracted, "cifar-10-binary.tar.gz", ARCHIVE.name])


def _read_archive(archive: Path, names: list[str]) -> list[Batch]:
    batches = {}
    with reading(archive), gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as members:
        for member in members:
            name = PurePosixPath(member.name).stem
            if name in names and member.isfile() and (content := members.extractfile(member)):
                batches[name] = _decode(content.read(), archive / member.name)
        stream.read()  # gzip verifies its checksum only at the end
        if missing := [name for name in names if name not in batches]:
            raise ValueError(f"it holds no {missing[0]}")
    return [batches[name] for name in names]


def _read_batch(file: Path) -> Batch:
    with reading(file):
        return _decode(file.read_bytes(), file)


def _decode(content: bytes, file: Path) -> Batch:
    with reading(file):
        pixels, labels = _split_records(content) if file.suffix == ".bin" else unpickle_batch(content)
        if pixels.shape[1:] != (IMAGE_BYTES,):
            raise ValueError(f"its images have the shape {pixels.shape}, not (N, {IMAGE_BYTES})")
        check_labels(labels, len(pixels), len(CLASSES))
    return pixels, labels


def _split_records(content: bytes) -> Batch:
    if len(content) % (1 + IMAGE_BYTES):
        raise ValueError(f"it is truncated: {len(content):,} bytes are not whole records of {1 + IMAGE_BYTES:,}")
    records = np.frombuffer(content, dtype=np.uint8).reshape(-1, 1 + IMAGE_BYTES)
    return records[:, 1:], records[:, 0]
