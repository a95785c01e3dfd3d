"""What a partition provides."""

from abc import abstractmethod

import numpy as np

from peermix.arrays import Indices
from peermix.kinds import Kind


class Partition(Kind):
    @abstractmethod
    def split(self, labels: Indices, agents: int, rng: np.random.Generator) -> list[Indices]:
        """Each agent's sample numbers. Every sample goes to one agent, and no agent is left without any."""
