"""A topology made concrete: who hears whom, and with what weight."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import sparse

from peermix.arrays import Floats, Indices, Mask
from peermix.errors import InputError
from peermix.randomness import generator
from peermix.topologies.base import Topology
from peermix.topologies.changing import ChangingTopology
from peermix.topologies.connectivity import cut_off_agents
from peermix.topologies.memo import memo_of
from peermix.topologies.size import refuse_too_many_edges
from peermix.topologies.spectrum import spectral_gap

Weighting = Literal["metropolis", "uniform"]

AGENTS_NAMED = 8


@dataclass(frozen=True, eq=False)
class Graph:
    """Directed edges grouped by receiver: agent i hears `senders[starts[i]:starts[i + 1]]`, in ascending order.

    `weights` holds W_ij for each edge. There are no self-loops: an agent's own weight is what is left of 1.
    """

    starts: Indices
    senders: Indices
    weights: Floats

    @classmethod
    def from_links(cls, agents: int, links: Indices, one_way: bool, weighting: Weighting) -> Self:
        """Weigh (sender, receiver) pairs, dropping repeats and self-loops. The graph need not be connected."""
        links = np.asarray(links, dtype=np.int64).reshape(-1, 2)
        first, second = links[links[:, 0] != links[:, 1]].T
        keys = second * agents + first
        if not one_way:
            keys = np.concatenate([keys, first * agents + second])
        keys.sort()
        receivers, senders = np.divmod(keys[np.diff(keys, prepend=-1) > 0], agents)
        degrees = np.bincount(receivers, minlength=agents)
        divisors = degrees[receivers] if weighting == "uniform" else np.maximum(degrees[receivers], degrees[senders])
        return cls(starts=np.append(0, degrees.cumsum()), senders=senders, weights=1 / (1 + divisors))

    @property
    def agents(self) -> int:
        return len(self.starts) - 1

    @property
    def degrees(self) -> Indices:
        """How many agents each one hears."""
        return np.diff(self.starts)

    @property
    def receivers(self) -> Indices:
        """Each edge's receiver, in the order of `senders`."""
        return np.repeat(np.arange(self.agents), self.degrees)

    def total(self, values: Floats | Mask) -> Floats:
        """Each agent's sum over the edges that it hears."""
        return np.bincount(self.receivers, values, self.agents).astype(np.float64)

    def keeping(self, edges: Mask) -> Graph:
        """Without the other edges, whose weights fall to their receivers' own."""
        return Graph(np.append(0, edges.cumsum())[self.starts], self.senders[edges], self.weights[edges])

    def matrix(self) -> sparse.csr_array:
        """The mixing matrix W, diagonal included. Its rows sum to 1."""
        others = sparse.csr_array((self.weights, self.senders, self.starts), shape=(self.agents, self.agents))
        return sparse.csr_array(others + sparse.diags_array(1 - others.sum(axis=1)))

    def spectral_gap(self) -> float:
        return spectral_gap(self.matrix())


@dataclass(frozen=True)
class Wiring:
    """What a run brings to a topology. A changing one gets the graphs of its parts from this."""

    agents: int
    weighting: Weighting
    seed: int

    def weigh(self, links: Indices, one_way: bool) -> Graph:
        return Graph.from_links(self.agents, links, one_way, self.weighting)

    def graph(self, topology: Topology, round: int = 1) -> Graph:
        return topology.graph_in(round, self) if isinstance(topology, ChangingTopology) else self.all_links(topology)

    def all_links(self, topology: Topology) -> Graph:
        links = topology.links(self.agents, generator(self.seed, "topology"))
        _check_ends(links, self.agents)
        graph = self.weigh(links, topology.one_way)
        refuse_too_many_edges(len(graph.senders))
        return graph

    def part(self, topology: Topology, round: int = 1) -> Graph:
        """The graph of a nested topology, which is built again only when its phase has changed."""
        memo, phase = memo_of(topology), topology.phase(round, self.agents)
        latest: tuple[Hashable, Graph] | None = memo.get(self)
        if latest is None or latest[0] != phase:
            latest = memo[self] = phase, self.graph(topology, round)
        return latest[1]

    def checked_part(self, topology: Topology, key: str) -> Graph:
        """Its first graph, or an `InputError` that names its key. It need not be connected."""
        try:
            if isinstance(topology, ChangingTopology):
                topology.check(self)
            else:
                self.check_weights(self.part(topology), topology.one_way)
            return self.part(topology)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None

    def check_weights(self, graph: Graph, one_way: bool) -> None:
        if one_way and self.weighting == "metropolis":
            _check_doubly_stochastic(graph)


def build_graph(topology: Topology, agents: int, weighting: Weighting, seed: int, round: int = 1) -> Graph:
    """A round's graph. Round 1 checks the whole topology: an `InputError` says why agents could not train on it."""
    wiring = Wiring(agents, weighting, seed)
    try:
        if topology.changes and topology.reads_files:
            topology = _read_once(topology)
        return _checked_graph(topology, wiring) if round == 1 else wiring.graph(topology, round)
    except InputError as error:
        raise InputError(f"topology: {error}") from None


def name_agents(agents: Indices) -> str:
    names = ", ".join(map(str, agents[:AGENTS_NAMED]))
    if len(agents) > AGENTS_NAMED:
        names += f" and {len(agents) - AGENTS_NAMED:,} more"
    return f"agent {names}" if len(agents) == 1 else f"agents {names}"


def _read_once(topology: Topology) -> Topology:
    memo = memo_of(topology)
    if "without files" not in memo:
        memo["without files"] = topology.without_files(lambda path: path)
    written_out: Topology = memo["without files"]
    return written_out


def _checked_graph(topology: Topology, wiring: Wiring) -> Graph:
    one_way = topology.one_way
    if isinstance(topology, ChangingTopology):
        topology.check(wiring)
        _check_connected(wiring.all_links(topology), one_way, "the union of all rounds' graphs")
        return wiring.graph(topology)
    graph = wiring.graph(topology)
    _check_connected(graph, one_way, "the graph")
    wiring.check_weights(graph, one_way)
    return graph


def _check_ends(links: Indices, agents: int) -> None:
    if (strangers := links[(links < 0) | (links >= agents)]).size:
        raise InputError(
            f"an edge names agent {strangers[0]}, but the {agents} agents are numbered from 0 to {agents - 1}"
        )
    if (loops := links[links[:, 0] == links[:, 1], 0]).size:
        raise InputError(f"agent {loops[0]} is linked to itself; remove that self-loop, as its own weight is implied")


def _check_connected(graph: Graph, one_way: bool, what: str) -> None:
    cut_off = cut_off_agents(graph.agents, graph.senders, graph.receivers, one_way)
    if not cut_off.size:
        return
    who = name_agents(cut_off)
    if one_way:
        raise InputError(f"{what} is not strongly connected: {who} cannot both reach and hear the rest")
    raise InputError(f"{what} is not connected: no path joins {who} to the rest")


def _check_doubly_stochastic(graph: Graph) -> None:
    if not np.allclose(graph.matrix().sum(axis=0), 1, rtol=0, atol=1e-9):
        raise InputError(
            "Metropolis weights are not doubly stochastic on this directed graph, so they would not keep the mean; "
            "set `weights: uniform`"
        )
