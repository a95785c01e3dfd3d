"""What a partition provides."""

from abc import abstractmethod

import numpy as np

from peermix.arrays import Floats, Indices
from peermix.kinds import Kind

STRATA = 10


class Partition(Kind):
    @abstractmethod
    def split(self, labels: Indices, agents: int, rng: np.random.Generator) -> list[Indices]:
        """Each agent's sample numbers. Every sample goes to one agent, and no agent is left without any."""

    def labels_for(self, targets: Floats) -> Indices:
        """What stands in for classes under regression: each target's decile."""
        return np.sort(targets).searchsorted(targets) * STRATA // len(targets)
