"""Images of one's own, as `<path>/<train or test>/<class>/<image>`."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from peermix.errors import InputError
from peermix.kinds import Count, SpecPath
from peermix.tasks.data.base import Data, Samples, Split
from peermix.tasks.data.files import as_samples, reading, require_folder
from peermix.tasks.data.images import read_images

SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
HIDDEN_PREFIXES = (".", "__MACOSX", "__pycache__", "@eaDir")


class ImageFolder(Data):
    kind: str = "image-folder"
    path: SpecPath
    size: Count | tuple[Count, Count] | None = None  # a square's side, or height and width
    grey: bool = False

    def load(self, split: Split) -> Samples:
        folder = self.path / split
        require_folder(self.path)
        with reading(folder):
            if not folder.is_dir():
                raise InputError(f"no folder {folder}; images belong in {folder}/<class>/")
            if loose := [entry for entry in _visible(folder) if _is_image(entry)]:
                raise InputError(f"{loose[0].path} has no class; move it into {folder}/<class>/")
            files = {name: list(_images_under(folder / name)) for name in _class_names(folder)}
            # The training classes number the labels, so that a test set may lack some.
            classes = _class_names(self.path / "train") if (self.path / "train").is_dir() else tuple(files)
        if unknown := [name for name in files if name not in classes]:
            raise InputError(f"{folder / unknown[0]} is a class that {self.path / 'train'} does not have")
        if not any(files.values()):
            raise InputError(f"no images in {folder}/<class>/; their names must end in one of {', '.join(SUFFIXES)}")

        size = (self.size, self.size) if isinstance(self.size, int) else self.size
        images = read_images([file for of_class in files.values() for file in of_class], size, self.grey)
        labels = np.repeat([classes.index(name) for name in files], [len(of_class) for of_class in files.values()])
        return as_samples(images, labels, classes)


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    """Sorted, since the order of a listing differs between machines."""
    with reading(folder), os.scandir(folder) as entries:
        return sorted((entry for entry in entries if not entry.name.startswith(HIDDEN_PREFIXES)), key=lambda e: e.name)


def _class_names(folder: Path) -> tuple[str, ...]:
    return tuple(entry.name for entry in _visible(folder) if entry.is_dir())


def _is_image(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(SUFFIXES) and not entry.is_dir()


def _images_under(folder: Path) -> Iterator[Path]:
    for entry in _visible(folder):
        if _is_image(entry):
            yield folder / entry.name
        elif entry.is_dir():
            yield from _images_under(folder / entry.name)
