"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao, Rasul and Vollgraf), which share a format."""

from pathlib import Path
from typing import ClassVar

from peermix.kinds import SpecPath
from peermix.tasks.data.base import Data, Samples, Split
from peermix.tasks.data.digits import DIGITS
from peermix.tasks.data.download import Published, cached_download
from peermix.tasks.data.files import as_samples, check_labels, find_file, reading
from peermix.tasks.data.idx import read_idx


class Mnist(Data):
    """70,000 handwritten digits of 28x28 pixels (LeCun, Cortes and Burges)."""

    kind: str = "mnist"
    path: SpecPath | None = None

    classes: ClassVar[tuple[str, ...]] = DIGITS
    torchvision_folder: ClassVar[str] = "MNIST"
    mirror: ClassVar[str] = "https://ossci-datasets.s3.amazonaws.com/mnist"
    checksums: ClassVar[dict[str, str]] = {
        "train-images-idx3-ubyte": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte": "md5:d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte": "md5:9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte": "md5:ec29112dd5afa0611ce80d1b7f02629c",
    }

    def load(self, split: Split) -> Samples:
        prefix = "train" if split == "train" else "t10k"
        images_file = self._find(f"{prefix}-images-idx3-ubyte")
        labels_file = self._find(f"{prefix}-labels-idx1-ubyte")
        images, labels = read_idx(images_file, dimensions=3), read_idx(labels_file, dimensions=1)
        with reading(images_file):
            if images.shape[1:] != (28, 28):
                raise ValueError(f"its images are {images.shape[1]}x{images.shape[2]}, not 28x28")
        with reading(labels_file):
            check_labels(labels, len(images), len(self.classes))
        return as_samples(images[:, None], labels, self.classes)

    def _find(self, name: str) -> Path:
        published = Published(f"{name}.gz", f"{self.mirror}/{name}.gz", self.checksums[name])
        folder = self.path or cached_download(self.kind, [published])
        return find_file(folder, [name, published.name], subfolders=["raw", f"{self.torchvision_folder}/raw"])


class FashionMnist(Mnist):
    """70,000 pictures of clothing in MNIST's format (Xiao, Rasul and Vollgraf)."""

    kind: str = "fashion-mnist"

    classes = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
    torchvision_folder = "FashionMNIST"
    mirror = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
    checksums: ClassVar[dict[str, str]] = {
        "train-images-idx3-ubyte": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "train-labels-idx1-ubyte": "md5:25c81989df183df01b3e8a0aad5dffbe",
        "t10k-images-idx3-ubyte": "md5:bef4ecab320f06d8554ea6380940ec79",
        "t10k-labels-idx1-ubyte": "md5:bb300cfdad3c16e7a12a480ee83cd310",
    }
