"""Equal shards, dealt at random."""

import numpy as np

from peermix.arrays import Indices
from peermix.tasks.partitions.base import Partition
from peermix.tasks.partitions.shortage import require_a_sample_each


class Iid(Partition):
    kind: str = "iid"

    def split(self, labels: Indices, agents: int, rng: np.random.Generator) -> list[Indices]:
        require_a_sample_each(len(labels), agents)
        return np.array_split(rng.permutation(len(labels)), agents)
