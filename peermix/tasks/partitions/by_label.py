"""Equal shards of the samples sorted by label, so that each agent sees as few classes as possible."""

import numpy as np

from peermix.arrays import Floats, Indices
from peermix.tasks.partitions.base import Partition
from peermix.tasks.partitions.shortage import require_a_sample_each


class ByLabel(Partition):
    kind: str = "by-label"

    def split(self, labels: Indices, agents: int, rng: np.random.Generator) -> list[Indices]:
        require_a_sample_each(len(labels), agents)
        return np.array_split(np.argsort(labels, kind="stable"), agents)

    def labels_for(self, targets: Floats) -> Indices:
        return np.unique(targets, return_inverse=True)[1]
