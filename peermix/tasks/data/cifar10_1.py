"""CIFAR-10.1, version 6 (Recht, Roelofs, Schmidt and Shankar): a second test set for CIFAR-10."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peermix.errors import InputError
from peermix.kinds import SpecPath
from peermix.tasks.data.base import Data, Samples, Split
from peermix.tasks.data.cifar10 import CLASSES
from peermix.tasks.data.download import Published, cached_download
from peermix.tasks.data.files import as_samples, check_labels, find_file, reading

URL = "https://github.com/modestyachts/CIFAR-10.1/blob/master/datasets/{}?raw=true"
CHECKSUMS = {
    "cifar10.1_v6_data.npy": "sha256:2997188e5816f5bd545dc77771b6227828c28146049fcecf3fa10775474cacc6",
    "cifar10.1_v6_labels.npy": "sha256:ae40beda001693674edc94d925ee8268cfe68905f8f9aff800c8dcdfcd6c9448",
}


class Cifar10Point1(Data):
    kind: str = "cifar10.1"
    path: SpecPath | None = None

    def load(self, split: Split) -> Samples:
        if split == "train":
            raise InputError("cifar10.1 has no training set; train on cifar10, and give cifar10.1 as `task.test_data`")
        published = [Published(name, URL.format(name), checksum) for name, checksum in CHECKSUMS.items()]
        folder = self.path or cached_download(self.kind, published)
        images_file, labels_file = (find_file(folder, [name], subfolders=["datasets"]) for name in CHECKSUMS)
        with reading(images_file):
            images = _read_npy(images_file)
            if images.dtype != np.uint8 or images.shape[1:] != (32, 32, 3):
                raise ValueError(f"expected uint8 of shape (N, 32, 32, 3), not {images.dtype} of shape {images.shape}")
        with reading(labels_file):
            labels = _read_npy(labels_file)
            check_labels(labels, len(images), len(CLASSES))
        return as_samples(images.transpose(0, 3, 1, 2), labels, CLASSES)


def _read_npy(file: Path) -> NDArray[Any]:
    # Unlike np.load, this does not answer a damaged file with advice to unpickle it.
    with file.open("rb") as stream:
        return np.lib.format.read_array(stream, allow_pickle=False)
