"""A run's network in one round, as much of it as a page can draw."""

from typing import Any

import numpy as np

from peermix.arrays import Indices
from peermix.results.agent_rows import agent_stride
from peermix.spec import Spec
from peermix.topologies.graph import Graph
from peermix.topologies.lossy import Lossy
from peermix.topologies.memo import memo_of
from peermix_dashboard.layout import Layout, in_order, lay_out

MOST_EDGES_SENT = 5000


def network_in(spec: Spec, round: int) -> dict[str, Any]:
    round = max(round, 1)
    era = spec.in_round(round)
    adversary = era.attacking(round)
    added = (adversary.added or 0) if adversary else 0
    agents = range(0, spec.agents, agent_stride(spec.agents))
    omitted = _why_no_edges(era)
    graph = None if omitted else era.graph(round=round)
    one_way = graph is not None and era.topology.one_way
    edges = _pairs(graph, one_way) if graph else np.empty((0, 2), dtype=np.int64)
    sample = np.random.default_rng(0).choice(len(edges), min(len(edges), MOST_EDGES_SENT), replace=False)
    return {
        "round": round,
        "topology": era.topology.kind,
        "changes": graph is not None and era.topology.changes,
        "aggregator": era.aggregator.kind if spec.algorithm.aggregates else None,
        "attack": adversary.attack.kind if adversary else None,
        "agents": [*agents, *range(spec.agents, spec.agents + added)],
        "places": (_layout(era, graph) if graph else in_order(len(agents))).with_added(added).round(4).tolist(),
        "added": added,
        "corrupt": adversary.corrupt(spec.agents) if adversary else [],
        "slow": sorted(agent for agent, factor in spec.slow.items() if factor > 1),
        "directed": one_way,
        "edges": edges[np.sort(sample)].tolist(),
        "edge_count": len(edges),
        "omitted": omitted,
    }


def _why_no_edges(spec: Spec) -> str | None:
    if not spec.algorithm.uses_graph:
        return f"{spec.algorithm.kind} uses no graph"
    if spec.topology.reads_files:
        return "only the workers read the graph's file"
    if (stride := agent_stride(spec.agents)) > 1:
        return f"one agent in {stride} is shown, without links"
    return None


def _pairs(graph: Graph, one_way: bool) -> Indices:
    pairs = np.column_stack([graph.senders, graph.receivers])
    return pairs if one_way else pairs[pairs[:, 0] < pairs[:, 1]]


def _layout(spec: Spec, graph: Graph) -> Layout:
    """Agents stay where they are while a topology changes by itself."""
    if not spec.topology.changes:
        memo = memo_of(spec.topology)
        if (key := ("layout", spec.agents, spec.seed)) not in memo:
            memo[key] = lay_out(spec.topology, graph)
        layout: Layout = memo[key]
        return layout
    if isinstance(spec.topology, Lossy) and not spec.topology.graph.changes:
        whole = spec.replace(topology=spec.topology.graph)
        return _layout(whole, whole.graph(round=2))  # round 1 would check it all over again
    return in_order(spec.agents)
