"""What a topology provides."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import ClassVar

import numpy as np

from peermix.arrays import Indices
from peermix.kinds import Kind

Locate = Callable[[Path], Path]


class Topology(Kind):
    changes: ClassVar[bool] = False

    @abstractmethod
    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        """The edges as [edges, 2] pairs of agents. Raises an `InputError` where no such graph exists."""

    @property
    def one_way(self) -> bool:
        """Whether a pair (a, b) means only that a sends to b."""
        return False

    def phase(self, round: int, agents: int) -> Hashable:
        """Rounds, counted from 1, have the same graph if they have the same phase."""
        return 0

    @property
    def reads_files(self) -> bool:
        return False

    def without_files(self, locate: Locate, whole: bool = True) -> Topology:
        """The same graphs, written out. One that is not `whole` may leave agents for others to link."""
        return self
