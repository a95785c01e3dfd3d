"""Writes tiny data sets in each published format. A data set's writer returns the (images, labels) that it wrote."""

import gzip
import pickle
import struct
import tarfile

import numpy as np
from PIL import Image


def random_samples(count, shape, seed=0, classes=10):
    """Noise as [count, channels, height, width], with shuffled labels in equal shares."""
    rng = np.random.default_rng(seed)
    return rng.integers(256, size=(count, *shape), dtype=np.uint8), rng.permutation(count) % classes


def write_idx(file, array):
    content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)


def write_mnist(folder, train=40, test=20, suffix=".gz"):
    """Returns the samples by split."""
    written = {"train": random_samples(train, (1, 28, 28), seed=1), "test": random_samples(test, (1, 28, 28), seed=2)}
    for prefix, (images, labels) in zip(("train", "t10k"), written.values(), strict=True):
        write_idx(folder / f"{prefix}-images-idx3-ubyte{suffix}", images[:, 0])
        write_idx(folder / f"{prefix}-labels-idx1-ubyte{suffix}", labels)
    return written


def binary_batch(images, labels):
    return np.column_stack([labels.astype(np.uint8), images.reshape(len(images), -1)]).tobytes()


def python_batch(images, labels):
    """A pickle as Python 2 wrote it, whose kind of string Python 3 cannot write."""

    def string(content):
        return pickle.BINSTRING + struct.pack("<i", len(content)) + content

    def plain(value):
        return pickle.dumps(value, protocol=2)[2:-1]

    rows = images.reshape(len(images), -1)
    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNN" + plain(-1) + plain(-1) + b"K\x00tb"
    empty_array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    array = empty_array + b"(K\x01" + plain(rows.shape) + dtype + pickle.NEWFALSE + string(rows.tobytes()) + b"tb"
    return b"\x80\x02}(" + string(b"data") + array + string(b"labels") + plain(labels.tolist()) + b"u."


def write_cifar10(folder, form="binary", per_batch=8):
    """Write the batches of the `binary` or `python` archive straight into `folder`. Returns the samples by split."""
    encode, suffix = {"binary": (binary_batch, ".bin"), "python": (python_batch, "")}[form]
    images, labels = random_samples(6 * per_batch, (3, 32, 32))
    folder.mkdir(parents=True, exist_ok=True)
    for position, name in enumerate([*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]):
        batch = slice(position * per_batch, (position + 1) * per_batch)
        (folder / f"{name}{suffix}").write_bytes(encode(images[batch], labels[batch]))
    return {"train": (images[:-per_batch], labels[:-per_batch]), "test": (images[-per_batch:], labels[-per_batch:])}


def pack(folder, archive):
    """Archive a folder's files out of order, as the published archives are."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz") as tar:
        for file in sorted(folder.iterdir(), reverse=True):
            tar.add(file, f"{folder.name}/{file.name}")


def write_cifar10_1(folder, count=20):
    images, labels = random_samples(count, (3, 32, 32), seed=3)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "cifar10.1_v6_data.npy", images.transpose(0, 2, 3, 1))
    np.save(folder / "cifar10.1_v6_labels.npy", labels.astype(np.int32))
    return images, labels


def write_image_folder(folder, classes=("cat", "dog"), per_class=4, size=(8, 8), splits=("train", "test")):
    """Returns the samples by split, with labels that index `classes`."""
    written = {}
    for seed, split in enumerate(splits):
        images, _ = random_samples(per_class * len(classes), (3, *size), seed)
        labels = np.repeat(np.arange(len(classes)), per_class)
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            file = folder / split / classes[label] / f"{number:04}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.transpose(1, 2, 0)).save(file)
        written[split] = images, labels
    return written
