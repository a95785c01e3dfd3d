"""Finding and checking a data set's files, with errors that name them."""

import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from peermix.errors import InputError
from peermix.tasks.data.base import Samples

Pixels = NDArray[np.uint8]


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turn a failure to read or decode `file`, or a `ValueError` about its contents, into an `InputError`."""
    try:
        yield
    except (EOFError, zlib.error, tarfile.TarError) as error:
        raise InputError(f"cannot read {file}: it is truncated or corrupt ({error})") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from None


def require_folder(path: Path) -> None:
    with reading(path):
        if not path.is_dir():
            raise InputError(f"{path} is a file, but `path` must be a folder" if path.exists() else f"no folder {path}")


def find_file(folder: Path, names: Sequence[str], subfolders: Sequence[str] = ()) -> Path:
    """The first of `names` that is in `folder` or in one of its `subfolders`."""
    require_folder(folder)
    with reading(folder):
        for subfolder in ("", *subfolders):
            for name in names:
                if (file := folder / subfolder / name).is_file():
                    return file
    raise InputError(f"{folder} has no {' or '.join(names)}")


def check_labels(labels: NDArray[Any], images: int, classes: int) -> None:
    """Call this while `reading` the labels' file."""
    if not images:
        raise ValueError("it holds no samples")
    if labels.ndim != 1 or labels.dtype.kind not in "iu":
        raise ValueError(f"expected a list of integer labels, not {labels.dtype} of shape {labels.shape}")
    if len(labels) != images:
        raise ValueError(f"it has {len(labels):,} labels, but there are {images:,} images")
    if (outside := labels[(labels < 0) | (labels >= classes)]).size:
        raise ValueError(f"it has the label {outside[0]}, but the classes are 0 to {classes - 1}")


def as_samples(images: Pixels, labels: NDArray[Any], classes: tuple[str, ...]) -> Samples:
    """`images` are [samples, channels, height, width]."""
    inputs = np.require(images, requirements=["C_CONTIGUOUS", "WRITEABLE"])
    return Samples(torch.from_numpy(inputs), torch.from_numpy(labels.astype(np.int64)), classes)
