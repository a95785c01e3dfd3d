"""A topology made concrete: who hears whom, and with what weight."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import sparse

from peermix.arrays import Floats, Indices, Mask
from peermix.errors import InputError
from peermix.randomness import generator
from peermix.topologies.base import Topology
from peermix.topologies.connectivity import cut_off_agents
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

    def matrix(self) -> sparse.csr_array:
        """The mixing matrix W, diagonal included. Its rows sum to 1."""
        others = sparse.csr_array((self.weights, self.senders, self.starts), shape=(self.agents, self.agents))
        return sparse.csr_array(others + sparse.diags_array(1 - others.sum(axis=1)))

    def spectral_gap(self) -> float:
        return spectral_gap(self.matrix())


def build_graph(topology: Topology, agents: int, weighting: Weighting, seed: int) -> Graph:
    """The graph of a run, or an `InputError` that says why agents could not train on it."""
    try:
        links, one_way = topology.links(agents, generator(seed, "topology")), topology.one_way
        _check_ends(links, agents)
        graph = Graph.from_links(agents, links, one_way, weighting)
        refuse_too_many_edges(len(graph.senders))
        _check_connected(graph, one_way)
        if one_way and weighting == "metropolis":
            _check_doubly_stochastic(graph)
    except InputError as error:
        raise InputError(f"topology: {error}") from None
    return graph


def name_agents(agents: Indices) -> str:
    names = ", ".join(map(str, agents[:AGENTS_NAMED]))
    if len(agents) > AGENTS_NAMED:
        names += f" and {len(agents) - AGENTS_NAMED:,} more"
    return f"agent {names}" if len(agents) == 1 else f"agents {names}"


def _check_ends(links: Indices, agents: int) -> None:
    if (strangers := links[(links < 0) | (links >= agents)]).size:
        raise InputError(
            f"an edge names agent {strangers[0]}, but the {agents} agents are numbered from 0 to {agents - 1}"
        )
    if (loops := links[links[:, 0] == links[:, 1], 0]).size:
        raise InputError(f"agent {loops[0]} is linked to itself; remove that self-loop, as its own weight is implied")


def _check_connected(graph: Graph, one_way: bool) -> None:
    cut_off = cut_off_agents(graph.agents, graph.senders, graph.receivers, one_way)
    if not cut_off.size:
        return
    who = name_agents(cut_off)
    if one_way:
        raise InputError(f"the graph is not strongly connected: {who} cannot both reach and hear the rest")
    raise InputError(f"the graph is not connected: no path joins {who} to the rest")


def _check_doubly_stochastic(graph: Graph) -> None:
    if not np.allclose(graph.matrix().sum(axis=0), 1, rtol=0, atol=1e-9):
        raise InputError(
            "Metropolis weights are not doubly stochastic on this directed graph, so they would not keep the mean; "
            "set `weights: uniform`"
        )
