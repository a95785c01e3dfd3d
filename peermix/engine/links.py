"""How one engine reaches the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from peermix.arrays import Tensors
from peermix.errors import PeermixError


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


class Courier:
    """Stamps parcels with the round and their purpose, and checks the stamps of those that arrive."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self.round = 0

    def send(self, ranks: Sequence[int], label: str, tensors: Tensors) -> None:
        if ranks:
            self._links.send(ranks, Parcel(self.round, label, tensors))

    def receive(self, rank: int, label: str) -> Tensors:
        parcel = self._links.receive(rank)
        if (parcel.round, parcel.label) != (self.round, label):
            raise PeermixError(
                f"worker {rank} is out of step: it sent {parcel.label} of round {parcel.round} "
                f"instead of {label} of round {self.round}"
            )
        return parcel.tensors
