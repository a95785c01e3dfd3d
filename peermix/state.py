"""What a run remembers, as plain data that a checkpoint can hold."""

import json
from collections import deque
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Tensors, bytes_as_tensor

OUTLINE = "outline"
COLLECTIONS = {"tuple": tuple, "set": set, "list": list, "deque": deque}


class Stateful:
    """Names the attributes that change as a run goes on. Everything else is rebuilt from the spec."""

    saved: ClassVar[tuple[str, ...]] = ()


def freeze(root: Stateful) -> Tensors:
    """A copy of all the state: its arrays, and an outline in JSON of what lies around them."""
    tensors: Tensors = {}
    names: dict[int, str] = {}  # an array that is held twice is copied once

    def outline(value: Any) -> Any:
        match value:
            case Stateful():
                return {"attributes": {name: outline(getattr(value, name)) for name in value.saved}}
            case Tensor() | np.ndarray():
                name = names.setdefault(id(value), str(len(names)))
                if name not in tensors:
                    tensors[name] = torch.as_tensor(value).to("cpu", copy=True, memory_format=torch.contiguous_format)
                return {"array" if isinstance(value, np.ndarray) else "tensor" if value.is_cpu else "on device": name}
            case bytes():
                return {"bytes": value.hex()}
            case dict():
                return {"dict": [[outline(key), outline(each)] for key, each in value.items()]}
        for name, kind in COLLECTIONS.items():
            if isinstance(value, kind):
                return {name: [outline(each) for each in value]}
        return value

    return {OUTLINE: bytes_as_tensor(json.dumps(outline(root)).encode())} | tensors


def thaw(root: Stateful, frozen: Tensors, device: torch.device) -> None:
    """Put the state back into an object that was just built from the same spec."""

    def restored(outline: Any, present: Any = None) -> Any:
        if not isinstance(outline, dict):
            return outline
        ((kind, content),) = outline.items()
        match kind:
            case "attributes":
                for name, each in content.items():
                    setattr(present, name, restored(each, getattr(present, name)))
                return present
            case "tensor":
                return frozen[content]
            case "on device":
                return frozen[content].to(device)
            case "array":
                return frozen[content].numpy()
            case "bytes":
                return bytes.fromhex(content)
            case "dict":
                items = [(restored(key), each) for key, each in content]
                return {key: restored(each, (present or {}).get(key)) for key, each in items}
        return COLLECTIONS[kind](map(restored, content))

    restored(json.loads(frozen[OUTLINE].numpy().tobytes()), root)


def size_of(root: Stateful) -> int:
    return sum(tensor.nbytes for tensor in freeze(root).values())
