"""The Erdős–Rényi graph G(N, p), conditioned on being connected."""

import math

import numpy as np

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import Share
from peermix.topologies.base import Topology
from peermix.topologies.connectivity import redraw_until_connected
from peermix.topologies.size import refuse_too_many_edges

DRAWS = 20_000
# Where k agents are expected to have no link, about one draw in exp(k) is connected.
MAX_EXPECTED_UNLINKED = 8


class Random(Topology):
    kind: str = "random"
    p: Share

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        refuse_too_many_edges(self.p * agents * (agents - 1))
        advice = f"raise `p` from {self.p:g} to about {math.log(agents) / agents:.2g} or more"
        if agents * (1 - self.p) ** (agents - 1) > MAX_EXPECTED_UNLINKED:
            raise InputError(f"so sparse a random graph of {agents} agents is almost never connected; {advice}")

        # The pairs (i, j) with j < i are numbered row by row.
        row_starts = np.arange(agents) * np.arange(-1, agents - 1) // 2

        def draw() -> Indices:
            pairs = _successes(agents * (agents - 1) // 2, self.p, rng)
            rows = row_starts.searchsorted(pairs, side="right") - 1
            return np.column_stack([rows, pairs - row_starts[rows]])

        return redraw_until_connected(agents, draw, DRAWS, advice)


def _successes(trials: int, p: float, rng: np.random.Generator) -> Indices:
    """Which of many coin flips succeed. Drawing the gaps between them spends no time on the failures."""
    batch = int(trials * p + 4 * math.sqrt(trials * p)) + 1
    found = np.array([-1])
    while found[-1] < trials:
        gaps = np.minimum(rng.geometric(p, batch), trials + 1)  # at a tiny p, their sum would overflow
        found = np.concatenate([found, found[-1] + gaps.cumsum()])
    return found[1 : found.searchsorted(trials)]
