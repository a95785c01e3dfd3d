"""What a stage means for one block: which rows go to which worker, and where each heard vector lands."""

from collections import defaultdict

import numpy as np

from peermix.arrays import Indices
from peermix.edges import Edges
from peermix.placement import Block
from peermix.schedule import Stage


class Routes:
    """The table holds the block's own rows, then remote agents' broadcasts, then a row for each edge that lies.

    A broadcast keeps its row in all stages. Workers that are `listeners` get every honest broadcast.
    Several trials form one disconnected graph, which is never split among workers.
    """

    def __init__(self, block: Block, stage: Stage, listeners: list[int]) -> None:
        self._block, self.stage = block, stage
        placement, first, stop = block.placement, block.agents.start, block.agents.stop
        own = [(graph, slice(graph.starts[first], graph.starts[stop])) for graph in stage.graphs]
        degrees = np.array([np.bincount(each.receivers[each.weights > 0], minlength=each.agents) for each, _ in own])
        weights = np.concatenate([graph.weights[edges] for graph, edges in own])

        # For each edge into the block:
        self.senders = np.concatenate([graph.senders[edges] for graph, edges in own])
        self.receivers = np.concatenate([graph.receivers[edges] for graph, edges in own])
        self.trials = np.repeat(np.arange(block.trials), [edges.stop - edges.start for _, edges in own])
        self.lying = stage.corrupt[self.senders] & ~stage.corrupt[self.receivers]

        wanted = np.arange(placement.agents) if block.rank in listeners else np.unique(self.senders)
        self._remote = wanted[(wanted < placement.agents) & ~block.hosts(wanted)]
        self.broadcasts = len(block) + len(self._remote)
        rows = self.rows_of(self.trials, self.senders)
        rows[self.lying] = self.broadcasts + np.arange(np.count_nonzero(self.lying))
        counts = np.concatenate([graph.degrees[first:stop] for graph in stage.graphs])
        self.edges = Edges(
            starts=np.append(0, counts.cumsum()).astype(np.uint32),
            rows=rows.astype(np.uint32),
            weights=np.where(stage.corrupt[self.senders] & stage.corrupt[self.receivers], 0, weights),
            degrees=degrees[:, first:stop].ravel(),
            sender_degrees=degrees[self.trials, self.senders],
        )

        speaking = ~stage.corrupt[self._remote]
        self.rows_from = grouped(len(block) + np.flatnonzero(speaking), placement.ranks_of(self._remote[speaking]))
        self.mute_rows = len(block) + np.flatnonzero(~speaking)
        self.ranks_by_rows = self._outgoing(listeners)
        counted = np.isin(np.arange(len(stage.corrupt)), first + np.flatnonzero(block.honest))
        self.edges_out = np.array([np.count_nonzero(each.weights[counted[each.senders]]) for each in stage.graphs])

    def rows_of(self, trials: Indices, agents: Indices) -> Indices:
        """Where these agents' broadcasts are. An agent whose broadcast the block does not get has row 0."""
        block = self._block
        hosted = (agents >= block.agents.start) & (agents < block.agents.stop)
        remote = np.where(np.isin(agents, self._remote), len(block) + np.searchsorted(self._remote, agents), 0)
        return np.where(hosted, trials * len(block.agents) + agents - block.agents.start, remote)

    def _outgoing(self, listeners: list[int]) -> dict[tuple[int, ...], list[int]]:
        """Workers that need the same rows are grouped, so that those rows are encoded once."""
        block, graph, corrupt = self._block, self.stage.graphs[0], self.stage.corrupt
        speakers = np.array(block.agents)[~corrupt[block.agents.start : block.agents.stop]]
        leaving = np.isin(graph.senders, speakers) & (graph.receivers < block.placement.agents)
        needs = grouped(graph.senders[leaving], block.placement.ranks_of(graph.receivers[leaving]))
        groups = defaultdict(list)
        for rank, senders in (needs | dict.fromkeys(listeners, speakers)).items():
            if rank != block.rank and len(senders):
                groups[tuple((np.unique(senders) - block.agents.start).tolist())].append(rank)
        return groups


def grouped(values: Indices, ranks: Indices) -> dict[int, Indices]:
    return {rank: values[ranks == rank] for rank in np.unique(ranks).tolist()}
