"""Decodes image files into one array."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
lazy from PIL import Image, ImageOps

from peermix.errors import InputError
from peermix.tasks.data.files import Pixels


def read_images(files: Sequence[Path], size: tuple[int, int] | None, grey: bool) -> Pixels:
    """[images, channels, height, width]. With a `size`, as (height, width), each is scaled and cropped to it."""
    first = _read_image(files[0], size, grey)
    images = np.empty((len(files), *first.shape), dtype=np.uint8)
    for position, file in enumerate(files):
        image = _read_image(file, size, grey)
        if image.shape != first.shape:
            raise InputError(
                f"{file} is {_describe(image)}, but {files[0]} is {_describe(first)}; "
                "set the data's `size` to scale all images alike"
            )
        images[position] = image
    return images


def _describe(image: Pixels) -> str:
    return f"{image.shape[1]} high and {image.shape[2]} wide"


def _read_image(file: Path, size: tuple[int, int] | None, grey: bool) -> Pixels:
    mode = "L" if grey else "RGB"
    try:
        with Image.open(file) as opened:
            if size:
                opened.draft(None, (max(size), max(size)))  # a large JPEG decodes much faster at a reduced scale
            image = ImageOps.exif_transpose(opened) if "exif" in opened.info else opened
            if image.mode.startswith("I"):  # 16 bits, which `convert` would clip and not scale
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            if image.mode != mode:
                image = image.convert(mode)
            if size:
                image = ImageOps.fit(image, (size[1], size[0]))
            pixels = np.frombuffer(image.tobytes(), dtype=np.uint8)
            return pixels.reshape(image.height, image.width, -1).transpose(2, 0, 1)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {file}: {error}") from None
