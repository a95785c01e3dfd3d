"""Each class is divided among the agents in shares drawn from a Dirichlet distribution."""

import numpy as np

from peermix.arrays import Indices
from peermix.kinds import Positive
from peermix.tasks.partitions.base import Partition
from peermix.tasks.partitions.shortage import require_a_sample_each


class Dirichlet(Partition):
    """The smaller `alpha` is, the fewer agents hold each class, and the more the shards differ in size."""

    kind: str = "dirichlet"
    alpha: Positive

    def split(self, labels: Indices, agents: int, rng: np.random.Generator) -> list[Indices]:
        require_a_sample_each(len(labels), agents)
        owners = np.empty(len(labels), dtype=np.int64)
        for label in np.unique(labels):
            members = rng.permutation(np.flatnonzero(labels == label))
            cuts = rng.dirichlet(np.full(agents, self.alpha)).cumsum()[:-1] * len(members)
            owners[members] = cuts.searchsorted(np.arange(len(members)) + 0.5)

        # Redrawing would never end at a tiny alpha, so an empty agent takes a sample from the largest shard.
        sizes = np.bincount(owners, minlength=agents)
        for empty in np.flatnonzero(sizes == 0):
            largest = sizes.argmax()
            owners[rng.choice(np.flatnonzero(owners == largest))] = empty
            sizes[largest] -= 1
            sizes[empty] = 1
        return np.split(np.argsort(owners, kind="stable"), sizes.cumsum()[:-1])
