"""The things that agents say to each other. Each payload has a protobuf message with the same name and fields."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from peermix.arrays import Tensors, alike


@dataclass(frozen=True)
class Vectors:
    """Parameters, or whatever else is as good as the last one sent. A row for each sender."""

    parts: Tensors


@dataclass(frozen=True)
class Delta:
    """A compressed change that takes public copies to `version`. A row for each sender."""

    version: int
    parts: Tensors


@dataclass(frozen=True)
class Snapshot:
    """A whole public copy."""

    version: int
    values: Tensor


@dataclass(frozen=True)
class Behind:
    """The version at which a replica is stuck."""

    version: int


@dataclass(frozen=True)
class Outputs:
    """A model's outputs, a row for each input of a batch."""

    values: Tensor


@dataclass(frozen=True)
class Batch:
    """Inputs, never labels. `samples` of them are in no batch with a lower index."""

    index: int
    samples: int
    inputs: Tensor


@dataclass(frozen=True)
class BatchIndex:
    index: int


@dataclass(frozen=True)
class Offer:
    """An agent's parameters, to be averaged with the receiver's."""

    values: Tensor


@dataclass(frozen=True)
class Answer:
    """How far the receiver of an offer moved. Empty if it declined."""

    values: Tensor


Payload = Vectors | Delta | Snapshot | Behind | Outputs | Batch | BatchIndex | Offer | Answer


@dataclass(frozen=True)
class Letter:
    sender: int
    receivers: tuple[int, ...]
    payload: Payload


def outputs_like(own: Tensor, mail: Mapping[int, Payload]) -> dict[int, Tensor]:
    """By sender. Whatever else came counts as missing."""
    return {j: said.values for j, said in mail.items() if isinstance(said, Outputs) and alike(said.values, own)}


def batches_like(own: Tensor, mail: Mapping[int, Payload]) -> dict[int, Batch]:
    return {j: said for j, said in mail.items() if isinstance(said, Batch) and alike(said.inputs, own)}


def parts_of(payload: Payload) -> list[Tensor]:
    fields = vars(payload).values()
    return [each for each in fields if isinstance(each, Tensor)] + list(getattr(payload, "parts", {}).values())


def moved(letter: Letter, device: torch.device) -> Letter:
    def move(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: move(part) for name, part in value.items()}
        return value.to(device) if isinstance(value, Tensor) else value

    return replace(letter, payload=replace(letter.payload, **move(vars(letter.payload))))


def bytes_of(payload: Payload) -> int:
    """Its tensors, and 4 bytes for each whole number."""
    numbers = sum(isinstance(each, int) for each in vars(payload).values())
    return sum(part.nbytes for part in parts_of(payload)) + 4 * numbers
