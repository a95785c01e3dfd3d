"""Whether a graph can carry a defence. The conditions are necessary ones: passing them promises no accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from peermix.aggregators.mean import Mean
from peermix.arrays import Mask
from peermix.schedule import Stage
from peermix.spec import Spec
from peermix.topologies.graph import Graph, name_agents


@dataclass(frozen=True)
class Verdict:
    carries: bool
    reason: str


def judge(spec: Spec, stages: Sequence[Stage]) -> Verdict:
    """The stages' graphs together must join the honest agents, and each must give them the links that they need."""
    graphs = [stage.graphs[0] for stage in stages if len(stage.graphs[0].senders)]
    corrupt, rule = stages[0].corrupt, f"`{spec.aggregator.kind}`"
    if isinstance(spec.aggregator, Mean):
        return Verdict(False, "`mean` is no defence: one corrupt agent can move everyone anywhere")
    if not graphs:
        return Verdict(False, "no agent hears another")
    union = sum((graph.matrix() for graph in graphs[1:]), graphs[0].matrix())
    among_honest = sparse.csr_array(union[~corrupt][:, ~corrupt])
    if spec.adversary and (parts := sparse.csgraph.connected_components(among_honest, connection="strong")[0]) > 1:
        return Verdict(False, f"the corrupt agents cut the honest ones into {parts} parts")
    liars = "the corrupt neighbours" if spec.adversary else "one corrupt neighbour"
    if (exposed := np.flatnonzero(np.any([_exposed(spec, graph, corrupt) for graph in graphs], axis=0))).size:
        when = ", in some rounds" if spec.topology.changes else ""
        return Verdict(False, f"{rule} has too few honest links to withstand {liars} at {name_agents(exposed)}{when}")
    return Verdict(True, f"every honest agent has the links that {rule} needs to withstand {liars}")


def _exposed(spec: Spec, graph: Graph, corrupt: Mask) -> Mask:
    lying = corrupt[graph.senders] if spec.adversary else _heaviest_edges(graph)
    return ~corrupt & (graph.total(lying) > 0) & ~spec.aggregator.withstands(graph, lying)


def _heaviest_edges(graph: Graph) -> Mask:
    """Each agent's edge from its least linked neighbour."""
    order = np.lexsort((graph.degrees[graph.senders], graph.receivers))
    return np.isin(np.arange(len(order)), order[graph.starts[:-1][graph.degrees > 0]])
