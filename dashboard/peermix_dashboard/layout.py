"""Where to draw each agent, within about one unit of the origin. All but the smallest layouts take linear time."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from peermix.arrays import Floats
from peermix.topologies.base import Topology
from peermix.topologies.graph import Graph
from peermix.topologies.torus import Torus

MOST_ON_A_CIRCLE, MOST_BY_STRESS = 72, 150
STRESS_STEPS, PIVOTS = 80, 24
DENSE = 0.3  # of all possible edges
INNER_RADIUS = 0.45  # of a ring that has several lanes


@dataclass(frozen=True)
class Layout:
    places: Floats  # [agents, 2]
    hollow: bool = False

    def with_added(self, count: int) -> Floats:
        """Added agents are linked to all, so they go in the middle if that is free, and otherwise to one side."""
        if self.hollow:
            extra = _circle(count) * min(0.05 * (count - 1) + 0.1 * (count > 1), 0.33)
        else:
            heights = np.linspace(-1, 1, count) * min(0.15 * (count - 1), 1)
            extra = np.column_stack([np.full(count, self.places[:, 0].max() + 0.35), heights])
        return np.concatenate([self.places, extra])


def in_order(agents: int) -> Layout:
    """Around a circle; or, if they are many, winding in and out around a broad ring."""
    if agents <= MOST_ON_A_CIRCLE:
        return Layout(_circle(agents), hollow=True)
    lanes = round(math.sqrt(agents / 8))
    spokes = 2 * math.ceil(agents / (2 * lanes))
    spoke = np.arange(agents) * spokes // agents
    along = np.arange(agents) - np.searchsorted(spoke, spoke)
    depth = along / (np.bincount(spoke)[spoke] - 1)
    radius = 1 - (1 - INNER_RADIUS) * np.where(spoke % 2, 1 - depth, depth)
    return Layout(_circle(spokes)[spoke] * radius[:, None], hollow=True)


def lay_out(topology: Topology, graph: Graph) -> Layout:
    """`graph` is a fixed topology's, which is connected."""
    agents = graph.agents
    if isinstance(topology, Torus):
        columns = int(graph.senders[: graph.starts[1]].max())  # agent 0's last neighbour starts the last row
        return _grid(agents, agents - columns)
    follows_the_numbers = np.count_nonzero(graph.receivers - graph.senders == 1) > 0.6 * agents
    is_star = len(graph.senders) == 2 * graph.degrees.max() > 4
    if follows_the_numbers or (len(graph.senders) >= DENSE * agents * (agents - 1) and not is_star):
        return in_order(agents)
    return Layout(_by_stress(graph) if agents <= MOST_BY_STRESS else _fill_disc(_by_pivots(graph)))


def _circle(count: int) -> Floats:
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.sin(angles), -np.cos(angles)])


def _grid(agents: int, columns: int) -> Layout:
    places = np.column_stack(np.divmod(np.arange(agents), columns)[::-1]).astype(np.float64)
    return Layout(_centred(places))


def _centred(places: Floats) -> Floats:
    places = places - (places.min(0) + places.max(0)) / 2
    scaled: Floats = places / np.abs(places).max()
    return scaled


def _hops(graph: Graph, sources: int) -> Floats:
    """[sources, agents]"""
    chosen = np.arange(sources) * graph.agents // sources
    return np.asarray(sparse.csgraph.shortest_path(graph.matrix(), directed=False, unweighted=True, indices=chosen))


def _by_stress(graph: Graph) -> Floats:
    """Stress majorization (Gansner, Koren and North 2004): distances on the page come to match those in hops."""
    hops = _hops(graph, graph.agents)
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solver = np.linalg.pinv(np.diag(weights.sum(1)) - weights, hermitian=True)
    places = _by_pivots(graph) + 0.05 * _circle(graph.agents)
    for _ in range(STRESS_STEPS):
        apart = np.hypot(*(each[:, None] - each for each in places.T))
        pulls = weights * hops / np.maximum(apart, 1e-9)
        places = solver @ (pulls.sum(1, keepdims=True) * places - pulls @ places)
    return _centred(places)


def _by_pivots(graph: Graph) -> Floats:
    """Pivot MDS (Brandes and Pich 2006)."""
    squares = _hops(graph, min(PIVOTS, graph.agents)).T ** 2
    squares -= squares.mean(0) + squares.mean(1, keepdims=True) - squares.mean()
    return _centred(squares @ np.linalg.eigh(squares.T @ squares).eigenvectors[:, :-3:-1])


def _fill_disc(places: Floats) -> Floats:
    """Onto concentric circles with equal room for all, keeping the order of radii and of angles."""
    places = places - np.median(places, 0)
    inside_out = np.argsort(np.hypot(*places.T), kind="stable")
    circles = round(math.sqrt(len(places) / math.pi))
    ends = np.round(len(places) * (np.arange(1, circles) / circles) ** 2).astype(int)
    filled = np.empty_like(places)
    for number, members in enumerate(np.split(inside_out, ends)):
        angles = np.arctan2(places[members, 0], -places[members, 1]) % (2 * np.pi)
        filled[members[np.argsort(angles, kind="stable")]] = _circle(len(members)) * (number + 0.55) / circles
    return filled
