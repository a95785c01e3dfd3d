"""Decodes CIFAR's pickled batches without letting them import or run anything."""

import io
import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peermix.tasks.data.files import Pixels


class _Inert:
    """Stands in for NumPy's constructors, and only keeps what it is given. The real ones can forge pointers."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _BatchUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        is_array_part = module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype")
        if is_array_part or (module, name) == ("_codecs", "encode"):
            return _Inert
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def unpickle_batch(content: bytes) -> tuple[Pixels, NDArray[Any]]:
    """A row of pixels for each image, and the labels."""
    try:
        batch = {
            _bytes(key): value for key, value in _BatchUnpickler(io.BytesIO(content), encoding="bytes").load().items()
        }
        _version, shape, _dtype, column_major, pixels = batch[b"data"].state
        rows = np.frombuffer(_bytes(pixels), dtype=np.uint8).reshape(shape, order="F" if column_major else "C")
        return rows, np.array(batch[b"labels"])
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(f"it is truncated, corrupt or not a CIFAR-10 batch ({error})") from None


def _bytes(value: Any) -> Any:
    """A batch saved by Python 3 may hold text, or a call that encodes text, where the published ones hold bytes."""
    text = value.arguments[0] if isinstance(value, _Inert) else value
    return text.encode("latin-1") if isinstance(text, str) else text
