"""What a graph means for one block: which rows go to which worker, and where each heard vector lands."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from peermix.arrays import Indices
from peermix.placement import Block
from peermix.topologies.graph import Graph


class Routes:
    """The table holds the block's own rows, then those of the remote senders in agent order.

    Several trials form one disconnected graph, and have no remote senders.
    """

    def __init__(self, block: Block, graphs: Sequence[Graph]) -> None:
        self._block = block
        first, stop = block.agents.start, block.agents.stop
        edges = [slice(graph.starts[first], graph.starts[stop]) for graph in graphs]
        heard = [graph.senders[own] for graph, own in zip(graphs, edges, strict=True)]
        self._remote = np.unique(heard[0][~self._hosts(heard[0])])

        self.senders = len(block) + len(self._remote)
        self.starts = np.append(0, np.concatenate([graph.degrees[first:stop] for graph in graphs]).cumsum())
        self.rows = np.concatenate([self._rows_of(senders, trial) for trial, senders in enumerate(heard)])
        self.weights = np.concatenate([graph.weights[own] for graph, own in zip(graphs, edges, strict=True)])
        self.edges_out = np.array([np.count_nonzero(self._hosts(graph.senders)) for graph in graphs])
        ranks, counts = np.unique(block.placement.ranks_of(self._remote), return_counts=True)
        self.rows_from: dict[int, int] = dict(zip(ranks.tolist(), counts.tolist(), strict=True))
        self.ranks_by_rows = self._outgoing(graphs[0])

    def _hosts(self, agents: Indices) -> np.ndarray:
        return (agents >= self._block.agents.start) & (agents < self._block.agents.stop)

    def _rows_of(self, senders: Indices, trial: int) -> Indices:
        own = trial * len(self._block.agents) + senders - self._block.agents.start
        return np.where(self._hosts(senders), own, len(self._block) + np.searchsorted(self._remote, senders))

    def _outgoing(self, graph: Graph) -> dict[tuple[int, ...], list[int]]:
        """Workers that need the same rows are grouped, so that those rows are encoded once."""
        leaving = self._hosts(graph.senders) & ~self._hosts(graph.receivers)
        rows = graph.senders[leaving] - self._block.agents.start
        ranks = self._block.placement.ranks_of(graph.receivers[leaving])
        groups = defaultdict(list)
        for rank in np.unique(ranks).tolist():
            groups[tuple(np.unique(rows[ranks == rank]).tolist())].append(rank)
        return groups
