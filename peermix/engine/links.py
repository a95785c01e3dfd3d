"""How one engine reaches the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import torch

from peermix.arrays import Tensors
from peermix.letters import Letter, moved


@dataclass(frozen=True)
class Parcel:
    """What one worker sends another in one phase of a round: its agents' letters, or tensors of the engine's own."""

    round: int
    label: str
    tensors: Tensors = field(default_factory=dict)
    letters: Sequence[Letter] = ()
    phase: int = 0  # 0 for a parcel that belongs to no phase
    resting: tuple[int, ...] = ()  # the sender's agents that are not to be heard in this round

    def to(self, device: torch.device) -> Parcel:
        tensors = {name: part.to(device) for name, part in self.tensors.items()}
        return replace(self, tensors=tensors, letters=[moved(letter, device) for letter in self.letters])


class Links(Protocol):
    """Ordered delivery between workers, named by rank. A link that has gone down stays down.

    Without a `patience`, in seconds, a call waits for as long as the other worker is alive.
    """

    def send(self, ranks: Sequence[int], parcel: Parcel, patience: float | None = None) -> None:
        """Drops what it cannot queue. The caller may change the tensors once it returns."""

    def receive(self, rank: int, patience: float | None = None) -> Parcel | None: ...

    def is_up(self, rank: int) -> bool: ...

    def finish(self) -> None:
        """Nothing more will be sent or received, but what is queued still goes out."""


class NoLinks:
    """For an engine that hosts every agent."""

    def send(self, ranks: Sequence[int], parcel: Parcel, patience: float | None = None) -> None:
        raise LookupError(f"there is no worker {ranks[0]}")

    def receive(self, rank: int, patience: float | None = None) -> Parcel | None:
        raise LookupError(f"there is no worker {rank}")

    def is_up(self, rank: int) -> bool:
        return False

    def finish(self) -> None:
        pass
