"""A grid that wraps around in both directions."""

import math

import numpy as np

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import Count
from peermix.topologies.base import Topology
from peermix.topologies.size import refuse_too_many_edges


class Torus(Topology):
    """Agents are numbered row by row. Without `rows`, the grid is as nearly square as their count allows."""

    kind: str = "torus"
    rows: Count | None = None

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        refuse_too_many_edges(4 * agents)
        rows = self.rows or max(divisor for divisor in range(1, math.isqrt(agents) + 1) if agents % divisor == 0)
        if agents % rows:
            raise InputError(f"a torus of {agents} agents cannot have {rows} equal `rows`")
        if min(rows, agents // rows) < 2:
            raise InputError(
                f"a torus needs at least 2 rows and 2 columns, but {agents} agents make a {rows}x{agents // rows} "
                f"grid; change `{'rows' if self.rows else 'agents'}`, or use a ring"
            )
        grid = np.arange(agents).reshape(rows, -1)
        return np.concatenate([np.column_stack([grid.ravel(), np.roll(grid, -1, axis).ravel()]) for axis in (0, 1)])
