"""What a stage means for one block: which rows go to which worker, and where each heard vector lands."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from peermix.arrays import Indices
from peermix.edges import Edges
from peermix.placement import Block
from peermix.schedule import Stage, stage_key, stage_of
from peermix.spec import Spec

AGENT_BITS = 20  # of an edge's key, for each of its ends
MOST_STAGES_KEPT, MOST_EDGES_KEPT = 64, 2**22


class Routes:
    """The table holds the block's own rows, then remote agents' broadcasts, then a row for each edge that lies.

    Workers that are `listeners` get every honest broadcast.
    Several trials form one disconnected graph, which is never split among workers.
    """

    def __init__(self, block: Block, stage: Stage, listeners: list[int]) -> None:
        self._block, self.stage = block, stage
        placement, first, stop = block.placement, block.agents.start, block.agents.stop
        self.rank_of = placement.rank_of
        own = [(graph, slice(graph.starts[first], graph.starts[stop])) for graph in stage.graphs]
        degrees = np.array([graph.degrees for graph in stage.graphs])
        weights = np.concatenate([graph.weights[edges] for graph, edges in own])

        # For each edge into the block:
        self.senders = np.concatenate([graph.senders[edges] for graph, edges in own])
        self.receivers = np.concatenate([graph.receivers[edges] for graph, edges in own])
        self.trials = np.repeat(np.arange(block.trials), [edges.stop - edges.start for _, edges in own])
        self.lying = stage.corrupt[self.senders] & ~stage.corrupt[self.receivers]

        wanted = np.arange(placement.agents) if block.rank in listeners else np.unique(self.senders)
        self.remote = wanted[(wanted < placement.agents) & ~block.hosts(wanted)]
        self.broadcasts = len(block) + len(self.remote)
        rows = self.rows_of(self.trials, self.senders)
        rows[self.lying] = self.broadcasts + np.arange(np.count_nonzero(self.lying))
        self.edges = Edges(
            starts=np.append(0, degrees[:, first:stop].cumsum()).astype(np.uint32),
            rows=rows.astype(np.uint32),
            weights=np.where(stage.corrupt[self.senders] & stage.corrupt[self.receivers], 0, weights),
            degrees=degrees[:, first:stop].ravel(),
            sender_degrees=degrees[self.trials, self.senders],
            keys=edge_keys(self.trials, self.senders, self.receivers),
        )

        speaking = ~stage.corrupt[self.remote]
        self.rows_from = grouped(len(block) + np.flatnonzero(speaking), placement.ranks_of(self.remote[speaking]))
        self.mute_rows = len(block) + np.flatnonzero(~speaking)
        self.rows_to = self._outgoing(listeners)
        self.partners = sorted(self.rows_from.keys() | self.rows_to.keys())

        # For each edge out of the block's honest agents, which is what `bytes_sent` counts:
        counted = np.isin(np.arange(len(stage.corrupt)), first + np.flatnonzero(block.honest))
        leaving = [(graph, counted[graph.senders]) for graph in stage.graphs]
        self.edges_out = np.array([np.count_nonzero(edges) for _, edges in leaving])
        self.out_senders = np.concatenate([graph.senders[edges] for graph, edges in leaving])
        self.out_receivers = np.concatenate([graph.receivers[edges] for graph, edges in leaving])

    @cached_property
    def out_trials(self) -> Indices:
        return np.repeat(np.arange(self._block.trials), self.edges_out)

    @cached_property
    def out_ranks(self) -> Indices:
        return self._block.placement.ranks_of(self.out_receivers)

    @cached_property
    def neighbours(self) -> dict[int, tuple[int, ...]]:
        """Whom each of the block's agents sends to, in a single trial without attackers."""
        found: dict[int, list[int]] = {agent: [] for agent in self._block.agents}
        for sender, receiver in zip(self.out_senders.tolist(), self.out_receivers.tolist(), strict=True):
            found[sender].append(receiver)
        return {agent: tuple(receivers) for agent, receivers in found.items()}

    def rows_of(self, trials: Indices, agents: Indices) -> Indices:
        """Where these agents' broadcasts are. An agent whose broadcast the block does not get has row 0."""
        block = self._block
        hosted = (agents >= block.agents.start) & (agents < block.agents.stop)
        remote = np.where(np.isin(agents, self.remote), len(block) + np.searchsorted(self.remote, agents), 0)
        return np.where(hosted, trials * len(block.agents) + agents - block.agents.start, remote)

    def _outgoing(self, listeners: list[int]) -> dict[int, tuple[int, ...]]:
        block, graph, corrupt = self._block, self.stage.graphs[0], self.stage.corrupt
        if block.placement.workers == 1:
            return {}
        speakers = np.array(block.agents)[~corrupt[block.agents.start : block.agents.stop]]
        leaving = np.isin(graph.senders, speakers) & (graph.receivers < block.placement.agents)
        needs = grouped(graph.senders[leaving], block.placement.ranks_of(graph.receivers[leaving]))
        return {
            rank: tuple((np.unique(senders) - block.agents.start).tolist())
            for rank, senders in (needs | dict.fromkeys(listeners, speakers)).items()
            if rank != block.rank and len(senders)
        }

    @cached_property
    def ranks_by_rows(self) -> dict[tuple[int, ...], list[int]]:
        """Partners that need the same rows are grouped, so that those rows are encoded once."""
        groups = defaultdict(list)
        for rank in self.partners:
            groups[self.rows_to.get(rank, ())].append(rank)
        return groups


class Timetable:
    """A block's routes in every round from one amendment to the next. Those that recur are built once."""

    def __init__(self, spec: Spec, block: Block) -> None:
        self._spec, self._block = spec, block
        self._listeners = block.placement.attackers_ranks if spec.adversary and spec.adversary.listens else []
        self._kept: dict[Hashable, Routes] = {}

    def routes(self, round: int) -> Routes:
        key = stage_key(self._spec, round)
        if (routes := self._kept.get(key)) is None:
            routes = Routes(self._block, stage_of(self._spec, self._block.seeds, round), self._listeners)
            edges = sum(len(graph.senders) for graph in routes.stage.graphs)
            if len(self._kept) >= min(MOST_STAGES_KEPT, MOST_EDGES_KEPT // (edges + 1)):
                self._kept.clear()
            self._kept[key] = routes
        return routes


def edge_keys(trials: Indices, senders: Indices, receivers: Indices) -> Indices:
    """The same for an edge in every round, and ascending in the order of a graph's edges."""
    return (trials << AGENT_BITS | receivers) << AGENT_BITS | senders


def grouped(values: Indices, ranks: Indices) -> dict[int, Indices]:
    return {rank: values[ranks == rank] for rank in np.unique(ranks).tolist()}
