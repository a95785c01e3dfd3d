"""How one engine reaches the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from peermix.arrays import Tensors


@dataclass(frozen=True)
class Parcel:
    round: int
    label: str
    tensors: Tensors


class Links(Protocol):
    """Ordered, reliable delivery between workers, named by rank. Both calls raise rather than wait for ever."""

    def send(self, ranks: Sequence[int], parcel: Parcel) -> None:
        """Returns without waiting for delivery, but the caller may then change the tensors."""

    def receive(self, rank: int) -> Parcel: ...


class NoLinks:
    """For an engine that hosts every agent."""

    def send(self, ranks: Sequence[int], parcel: Parcel) -> None:
        raise LookupError(f"there is no worker {ranks[0]}")

    def receive(self, rank: int) -> Parcel:
        raise LookupError(f"there is no worker {rank}")
