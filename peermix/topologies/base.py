"""What a topology provides."""

from abc import abstractmethod

import numpy as np

from peermix.arrays import Indices
from peermix.kinds import Kind


class Topology(Kind):
    @abstractmethod
    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        """The edges as [edges, 2] pairs of agents. Raises an `InputError` where no such graph exists."""

    @property
    def one_way(self) -> bool:
        """Whether a pair (a, b) means only that a sends to b."""
        return False
