import hashlib
import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image

from peermix.errors import InputError
from peermix.tasks.data import cifar10, cifar10_1, download
from peermix.tasks.data.augment import crop_and_flip
from peermix.tasks.data.base import Data
from peermix.tasks.data.mnist import Mnist
from tests import datafiles


def load(kind, split, **keys):
    return Data.model_validate({"kind": kind, **keys}).load(split)


def assert_holds(samples, written):
    images, labels = written
    assert (samples.inputs.dtype, samples.labels.dtype) == (torch.uint8, torch.int64)
    assert samples.inputs.is_contiguous()
    np.testing.assert_array_equal(samples.inputs, images)
    np.testing.assert_array_equal(samples.labels, labels)


def refused(file, reason=""):
    return pytest.raises(InputError, match=f"{re.escape(str(file))}.*{reason}")


def truncate(file):
    file.write_bytes(file.read_bytes()[:-100])


def flip_a_byte(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)


def empty(file):
    file.write_bytes(b"")


def test_registering_the_kinds_imports_no_slow_library():
    code = (
        "import sys, peermix.tasks.data, peermix.tasks.models, peermix.topologies;"
        "print(*{'sklearn', 'torchvision', 'PIL', 'networkx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_digits_split_is_stratified_and_disjoint():
    train, test = load("digits", "train"), load("digits", "test")
    assert (train.inputs.shape, test.inputs.shape) == ((1437, 1, 8, 8), (360, 1, 8, 8))
    assert train.inputs.max() == train.peak == 16
    np.testing.assert_allclose(test.labels.bincount(), train.labels.bincount() / 4, atol=1.25)
    assert len(torch.cat([train.inputs, test.inputs]).unique(dim=0)) == 1797


def test_published_fashion_mnist(fashion_mnist):
    test = load("fashion-mnist", "test", path=fashion_mnist)
    assert test.inputs.shape == (10_000, 1, 28, 28)
    assert test.labels.bincount().tolist() == [1000] * 10
    assert [test.classes[label] for label in test.labels[:3]] == ["Ankle boot", "Pullover", "Trouser"]


@pytest.mark.parametrize(
    ("kind", "subfolder", "suffix"),
    [("mnist", "", ".gz"), ("mnist", "raw", ""), ("mnist", "MNIST/raw", ""), ("fashion-mnist", "FashionMNIST/raw", "")],
)
def test_idx_layouts(tmp_path, kind, subfolder, suffix):
    for split, written in datafiles.write_mnist(tmp_path / subfolder, suffix=suffix).items():
        assert_holds(load(kind, split, path=tmp_path), written)


def test_mnist_is_not_taken_from_torchvisions_fashion_folder(tmp_path):
    datafiles.write_mnist(tmp_path / "FashionMNIST/raw")
    with refused(tmp_path, "train-images-idx3-ubyte"):
        load("mnist", "train", path=tmp_path)


@pytest.mark.parametrize(
    ("suffix", "damage"), [(".gz", truncate), (".gz", flip_a_byte), (".gz", empty), ("", truncate), ("", empty)]
)
def test_damaged_idx(tmp_path, suffix, damage):
    datafiles.write_mnist(tmp_path, suffix=suffix)
    damage(file := tmp_path / f"train-images-idx3-ubyte{suffix}")
    with refused(file):
        load("mnist", "train", path=tmp_path)


@pytest.mark.parametrize(
    ("name", "array", "reason"),
    [
        ("labels-idx1", np.zeros(39), "39 labels, but there are 40 images"),
        ("labels-idx1", np.full(40, 10), "label 10"),
        ("images-idx3", np.zeros((40, 14, 14)), "14x14"),
        ("images-idx3", np.zeros(40), "not a 3-dimensional"),
    ],
)
def test_mismatched_idx(tmp_path, name, array, reason):
    datafiles.write_mnist(tmp_path)
    datafiles.write_idx(file := tmp_path / f"train-{name}-ubyte.gz", array)
    with refused(file, reason):
        load("mnist", "train", path=tmp_path)


@pytest.mark.parametrize("kind", ["mnist", "cifar10", "cifar10.1", "image-folder"])
def test_a_wrong_path_is_named(tmp_path, kind):
    (tmp_path / "file").touch()
    for path in (tmp_path / "missing", tmp_path / "file", tmp_path):
        with refused(path):
            load(kind, "test", path=path)


@pytest.mark.parametrize(("form", "folder"), [("binary", "cifar-10-batches-bin"), ("python", "cifar-10-batches-py")])
def test_cifar10_layouts(tmp_path, form, folder):
    written = datafiles.write_cifar10(tmp_path / folder, form)
    archive = tmp_path / "packed" / f"cifar-10-{form}.tar.gz"
    datafiles.pack(tmp_path / folder, archive)
    for path in (tmp_path, tmp_path / folder, archive.parent, archive):
        for split in written:
            assert_holds(load("cifar10", split, path=path), written[split])


@pytest.mark.filterwarnings("ignore")  # NumPy deprecates the names that Python 2 wrote
def test_the_python_fixture_is_a_real_numpy_pickle():
    images, labels = datafiles.random_samples(2, (3, 32, 32))
    batch = pickle.loads(datafiles.python_batch(images, labels), encoding="latin-1")
    np.testing.assert_array_equal(batch["data"], images.reshape(2, -1))


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_batch_pickled_by_python_3(tmp_path, protocol):
    images, labels = datafiles.random_samples(4, (3, 32, 32))
    batch = {"data": images.reshape(4, -1), b"labels": labels.tolist()}
    (tmp_path / "test_batch").write_bytes(pickle.dumps(batch, protocol))
    assert_holds(load("cifar10", "test", path=tmp_path), (images, labels))


def test_a_pickle_runs_no_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "test_batch").write_bytes(pickle.dumps({b"data": MakesFolder()}))
    with refused("test_batch", "mkdir"):
        load("cifar10", "test", path=tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("damage", [truncate, empty, os.remove])
@pytest.mark.parametrize(("form", "name"), [("binary", "data_batch_3.bin"), ("python", "data_batch_3")])
def test_damaged_cifar10_batch(tmp_path, form, name, damage):
    datafiles.write_cifar10(tmp_path, form)
    damage(tmp_path / name)
    with refused(tmp_path / name):
        load("cifar10", "train", path=tmp_path)


@pytest.mark.parametrize(
    ("shape", "labels", "reason"),
    [((3, 32, 32), [0, 10], "label 10"), ((3, 32, 32), [0], "1 labels"), ((3, 8, 8), [0, 1], "shape")],
)
def test_mismatched_cifar10_batch(tmp_path, shape, labels, reason):
    images, _ = datafiles.random_samples(2, shape)
    (tmp_path / "test_batch").write_bytes(datafiles.python_batch(images, np.array(labels)))
    with refused("test_batch", reason):
        load("cifar10", "test", path=tmp_path)


@pytest.mark.parametrize("damage", [truncate, flip_a_byte, empty])
def test_damaged_cifar10_archive(tmp_path, damage):
    datafiles.write_cifar10(tmp_path / "batches")
    datafiles.pack(tmp_path / "batches", archive := tmp_path / "cifar-10-binary.tar.gz")
    damage(archive)
    with refused(archive):
        load("cifar10", "test", path=tmp_path)


def test_cifar10_1_is_a_test_set_with_cifar10s_classes(tmp_path):
    written = datafiles.write_cifar10_1(tmp_path)
    datafiles.write_cifar10(tmp_path)
    assert_holds(samples := load("cifar10.1", "test", path=tmp_path), written)
    assert samples.classes == load("cifar10", "test", path=tmp_path).classes == tuple(sorted(samples.classes))
    with refused("`task.test_data`"):
        load("cifar10.1", "train", path=tmp_path)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("data", truncate),
        ("data", empty),
        ("data", partial(np.save, arr=np.zeros((20, 32, 32, 3)))),
        ("data", partial(np.save, arr=np.zeros((20, 3, 32, 32), dtype=np.uint8))),
        ("labels", partial(np.save, arr=np.zeros(19, dtype=int))),
        ("labels", partial(np.save, arr=np.full(20, -1))),
        ("labels", partial(np.save, arr=np.full(20, 0.5))),
        ("labels", partial(np.save, arr=np.full(20, None))),
    ],
)
def test_damaged_cifar10_1(tmp_path, name, damage):
    datafiles.write_cifar10_1(tmp_path)
    damage(file := tmp_path / f"cifar10.1_v6_{name}.npy")
    with refused(file):
        load("cifar10.1", "test", path=tmp_path)


def test_image_folder_ignores_clutter(tmp_path):
    written = datafiles.write_image_folder(tmp_path, size=(6, 9))
    for clutter in (".DS_Store", "cat/._0000.png", "cat/Thumbs.db", ".ipynb_checkpoints/a.png", "__MACOSX/a.png"):
        (tmp_path / "train" / clutter).parent.mkdir(exist_ok=True)
        (tmp_path / "train" / clutter).write_text("not an image")
    (tmp_path / "train/cat/0000.png").rename(tmp_path / "train/cat/0000.PNG")
    (tmp_path / "train/dog/more").mkdir()
    (tmp_path / "train/dog/0007.png").rename(tmp_path / "train/dog/more/0007.png")
    assert_holds(samples := load("image-folder", "train", path=tmp_path), written["train"])
    assert samples.classes == ("cat", "dog")


def test_image_folder_labels_follow_the_training_classes(tmp_path):
    datafiles.write_image_folder(tmp_path)
    shutil.rmtree(tmp_path / "test/cat")
    assert load("image-folder", "test", path=tmp_path).labels.tolist() == [1] * 4
    (tmp_path / "test/dog").rename(tmp_path / "test/dogs")
    with refused(tmp_path / "test/dogs"):
        load("image-folder", "test", path=tmp_path)
    shutil.rmtree(tmp_path / "train")
    assert load("image-folder", "test", path=tmp_path).classes == ("dogs",)


@pytest.mark.parametrize(
    ("image", "colour"),
    [
        (Image.new("L", (4, 4), 70), [70, 70, 70]),
        (Image.new("I;16", (4, 4), 70 * 257), [70, 70, 70]),
        (Image.new("1", (4, 4), 1), [255, 255, 255]),
        (Image.new("RGBA", (4, 4), (10, 20, 30, 255)), [10, 20, 30]),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), [255, 255, 255]),
        (Image.new("RGB", (4, 4), (10, 20, 30)).quantize(), [10, 20, 30]),
    ],
)
def test_image_modes(tmp_path, image, colour):
    (tmp_path / "train/a").mkdir(parents=True)
    image.save(tmp_path / "train/a/image.png")
    assert load("image-folder", "train", path=tmp_path).inputs[0, :, 0, 0].tolist() == colour
    assert load("image-folder", "train", path=tmp_path, grey=True).inputs.shape == (1, 1, 4, 4)


def test_a_photo_is_turned_upright(tmp_path):
    (tmp_path / "train/a").mkdir(parents=True)
    exif = Image.Exif()
    exif[Image.ExifTags.Base.Orientation] = 6
    Image.new("RGB", (16, 8)).save(tmp_path / "train/a/photo.jpg", exif=exif)
    assert load("image-folder", "train", path=tmp_path).inputs.shape == (1, 3, 16, 8)


def test_images_of_different_sizes_need_a_size(tmp_path):
    datafiles.write_image_folder(tmp_path)
    Image.new("RGB", (90, 60), "white").save(odd := tmp_path / "train/dog/odd.jpg")
    with refused(odd, "`size`"):
        load("image-folder", "train", path=tmp_path)
    assert load("image-folder", "train", path=tmp_path, size=5).inputs.shape == (9, 3, 5, 5)
    assert load("image-folder", "train", path=tmp_path, size=[4, 6]).inputs[-1].tolist() == [[[255] * 6] * 4] * 3


@pytest.mark.parametrize("damage", [truncate, empty])
@pytest.mark.parametrize("name", ["bad.png", "bad.jpg"])
def test_damaged_image(tmp_path, name, damage):
    datafiles.write_image_folder(tmp_path, size=(32, 32))
    with Image.open(tmp_path / "train/cat/0000.png") as image:
        image.save(file := tmp_path / "train/cat" / name)
    damage(file)
    with refused(file):
        load("image-folder", "train", path=tmp_path)


def test_images_outside_any_class(tmp_path):
    (tmp_path / "train/cat").mkdir(parents=True)
    with refused("no images"):
        load("image-folder", "train", path=tmp_path)
    Image.new("L", (4, 4)).save(loose := tmp_path / "train/loose.png")
    with refused(loose, "no class"):
        load("image-folder", "train", path=tmp_path)


def checksum(file, algorithm="md5"):
    return f"{algorithm}:{hashlib.new(algorithm, file.read_bytes()).hexdigest()}"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server that stands in for MNIST's, with an empty cache."""
    folder, requests, answering = tmp_path / "served", [], threading.Event()
    answering.set()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if answering.is_set():
                super().do_GET()
            answering.wait()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, written = f"http://127.0.0.1:{server.server_port}", datafiles.write_mnist(folder)
        monkeypatch.setenv("PEERMIX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(Mnist, "mirror", url)
        monkeypatch.setattr(Mnist, "checksums", {file.stem: checksum(file) for file in folder.iterdir()})
        yield SimpleNamespace(url=url, folder=folder, written=written, requests=requests, answering=answering)
        answering.set()
        server.shutdown()


def test_workers_that_start_together_download_no_more_than_one_would(mirror, tmp_path):
    load("mnist", "train")
    by_one = list(mirror.requests)
    mirror.requests.clear()
    shutil.rmtree(tmp_path / "cache")
    with ThreadPoolExecutor(4) as workers:
        for samples in workers.map(lambda _: load("mnist", "train"), range(8)):
            assert_holds(samples, mirror.written["train"])
    assert mirror.requests == by_one


@pytest.mark.parametrize(("damage", "reason"), [(truncate, "checksum"), (os.remove, "404")])
def test_a_failed_download_asks_for_a_path_and_is_not_kept(mirror, damage, reason):
    file = mirror.folder / "train-images-idx3-ubyte.gz"
    whole = file.read_bytes()
    damage(file)
    with refused(file.name, f"{reason}.*`path`"):
        load("mnist", "train")
    file.write_bytes(whole)
    assert_holds(load("mnist", "train"), mirror.written["train"])


def test_a_silent_server_is_given_up_on(mirror, monkeypatch):
    monkeypatch.setattr(download, "STALL_SECONDS", 0.1)
    mirror.answering.clear()
    with refused("nothing arrived", "`path`"):
        load("mnist", "train")


def test_a_lock_that_is_never_released_is_given_up_on(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "LIMIT_SECONDS", 0.1)
    with FileLock(tmp_path / "cache/mnist/train-images-idx3-ubyte.gz.lock"), refused(".lock", "`path`"):
        load("mnist", "train")


def test_cifar_downloads(mirror, tmp_path, monkeypatch):
    written = datafiles.write_cifar10(tmp_path / "batches", "python")
    datafiles.pack(tmp_path / "batches", archive := mirror.folder / cifar10.ARCHIVE.name)
    published = download.Published(archive.name, f"{mirror.url}/{archive.name}", checksum(archive))
    monkeypatch.setattr(cifar10, "ARCHIVE", published)
    assert_holds(load("cifar10", "train"), written["train"])

    written = datafiles.write_cifar10_1(mirror.folder)
    monkeypatch.setattr(cifar10_1, "URL", mirror.url + "/{}")
    checksums = {name: checksum(mirror.folder / name, "sha256") for name in cifar10_1.CHECKSUMS}
    monkeypatch.setattr(cifar10_1, "CHECKSUMS", checksums)
    assert_holds(load("cifar10.1", "test"), written)


def test_crop_and_flip_gives_every_shift_and_mirror_and_nothing_else():
    image = np.random.default_rng(0).integers(1, 256, size=(3, 8, 16), dtype=np.uint8)
    padded = np.pad(image, [(0, 0), (1, 1), (2, 2)])
    crops = [padded[:, top : top + 8, left : left + 16] for top in range(3) for left in range(5)]
    batch = torch.tensor(image).repeat(500, 1, 1, 1)
    augmented = crop_and_flip(batch, np.random.default_rng(1))
    expected = {variant.tobytes() for crop in crops for variant in (crop, crop[:, :, ::-1])}
    assert {sample.tobytes() for sample in augmented.numpy()} == expected
    assert torch.equal(augmented, crop_and_flip(batch, np.random.default_rng(1)))
    assert (batch.numpy() == image).all()
