"""A caller's `Dataset`s as a spec's data. They are read once, into memory, and never scaled."""

from collections.abc import Iterable, Sequence, Sized
from itertools import islice
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, Subset

from peermix.api.sources import IN_PYTHON, with_task_keys
from peermix.arrays import Indices
from peermix.documents import Document
from peermix.errors import InputError
from peermix.tasks.data.base import Data, Samples, Split
from peermix.tasks.partitions.base import Partition

MOST_STREAMED, MOST_CLASSES = 10**7, 10**6

Examples = Dataset[Any]


class OwnData(Data):
    splits: Any = Field(exclude=True, repr=False)

    def load(self, split: Split) -> Samples:
        samples: Samples = self.splits[split]
        return samples


class OwnShards(Partition):
    """The samples are the agents' own, one agent after another."""

    sizes: tuple[int, ...]

    def split(self, labels: Indices, agents: int, rng: np.random.Generator) -> list[Indices]:
        if len(labels) != sum(self.sizes):
            raise InputError("task.probe_data: is needed where each agent brings its own data")
        return np.split(np.arange(len(labels)), np.cumsum(self.sizes)[:-1])


def with_own_data(document: Document, data: Examples | Sequence[Examples] | None, test: Examples | None) -> Document:
    if data is None and test is None:
        return document
    if data is None or test is None:
        raise InputError("give `data` and `test_data` together; `torch.utils.data.random_split` can make both")
    is_dealt = isinstance(data, list | tuple) and all(isinstance(each, Dataset) for each in data)
    named: dict[str, Any] = (
        {f"data[{n}]": each for n, each in enumerate(data)}
        if isinstance(data, Sequence) and is_dealt
        else {"data": data}
    )
    if not named:
        raise InputError("data: is an empty list")
    if is_dealt and (agents := document.get("agents", len(named))) != len(named):
        raise InputError(f"data: has {len(named)} data sets, one for each agent, but `agents` is {agents}")
    seed = document.get("seed")
    torch.default_generator.manual_seed(seed % 2**63 if isinstance(seed, int) else 0)  # for random transforms
    named["test_data"] = test
    *shards, held_out = parts = [_read(each, name) for name, each in named.items()]
    for name, (inputs, _) in zip(named, parts, strict=True):
        _require_alike(inputs[0], shards[0][0][0], name)
    classes = _classes(named, highest=max(int(labels.max()) for _, labels in parts))
    inputs, labels = map(torch.cat, zip(*shards, strict=True))
    splits = {
        "train": Samples(inputs, labels, classes, 1, ready=True),
        "test": Samples(*held_out, classes, 1, ready=True),
    }
    document = with_task_keys(document, data=OwnData(kind=IN_PYTHON, splits=splits), test_data=None)
    if not is_dealt:
        return document
    partition = OwnShards(kind=IN_PYTHON, sizes=tuple(len(labels) for _, labels in shards))
    return with_task_keys(document, partition=partition) | {"agents": len(shards)}


def _read(dataset: Any, name: str) -> tuple[Tensor, Tensor]:
    inputs: list[Tensor] = []
    labels = []
    for number, item in enumerate(_items(dataset, name)):
        place = f"{name}, item {number}"
        if not isinstance(item, tuple | list) or len(item) != 2:
            raise InputError(f"{place}: must be a pair of an input and a label")
        inputs.append(_input(item[0], place))
        labels.append(_label(item[1], place))
        _require_alike(inputs[-1], inputs[0], place)
    if not inputs:
        raise InputError(f"{name}: is empty")
    stacked = torch.stack(inputs)
    if len(unusable := (~stacked.isfinite()).nonzero()):
        raise InputError(f"{name}, item {int(unusable[0, 0])}: its input is not finite")
    return stacked, torch.tensor(labels)


def _items(dataset: Any, name: str) -> Iterable[Any]:
    if isinstance(dataset, IterableDataset):
        items = list(islice(dataset, MOST_STREAMED + 1))
        if len(items) > MOST_STREAMED:
            raise InputError(f"{name}: yields more than {MOST_STREAMED:,} items")
        return items
    if isinstance(dataset, Sized) and hasattr(dataset, "__getitem__") and not isinstance(dataset, str | dict):
        return map(dataset.__getitem__, range(len(dataset)))
    raise InputError(f"{name}: must be a `Dataset` with a length, not a {type(dataset).__name__}")


def _input(value: Any, place: str) -> Tensor:
    try:
        tensor: Tensor = torch.atleast_1d(torch.as_tensor(value).detach().cpu())
    except TypeError, ValueError, RuntimeError:
        raise InputError(
            f"{place}: its input is a {type(value).__name__}, not a tensor; images need a transform such as ToTensor"
        ) from None
    return tensor.float() if tensor.is_floating_point() else tensor


def _label(value: Any, place: str) -> int:
    try:
        if not isinstance(value, str) and (label := float(value)).is_integer() and 0 <= label < MOST_CLASSES:
            return int(label)
    except TypeError, ValueError, RuntimeError:
        pass
    raise InputError(f"{place}: its label must be the number of a class, counted from 0, not {value!r:.60}")


def _require_alike(input: Tensor, first: Tensor, place: str) -> None:
    if (input.shape, input.dtype) != (first.shape, first.dtype):
        found, wanted = (f"{each.dtype} of shape {list(each.shape)}" for each in (input, first))
        raise InputError(f"{place}: its input is {found}, but the first is {wanted}")


def _classes(named: dict[str, Any], highest: int) -> tuple[str, ...]:
    """As torchvision's data sets name them, or else their numbers. Labels can be trusted only if the names agree."""
    names = {name: classes for name, dataset in named.items() if (classes := _class_names(dataset))}
    first, classes = next(iter(names.items()), ("", ()))
    for name in (name for name, others in names.items() if others != classes):
        raise InputError(f"{name}: its `classes` differ from those of {first}, so their labels mean different things")
    return classes if len(set(classes)) == len(classes) > highest else tuple(map(str, range(highest + 1)))


def _class_names(dataset: Any) -> tuple[str, ...]:
    if isinstance(dataset, Subset):
        return _class_names(dataset.dataset)
    classes = getattr(dataset, "classes", ())
    return tuple(map(str, classes)) if isinstance(classes, list | tuple) else ()
