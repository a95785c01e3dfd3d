"""Whether a graph can carry a defence. The conditions are necessary ones: passing them promises no accuracy."""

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


def judge(spec: Spec, stage: Stage) -> Verdict:
    graph, honest, rule = stage.graphs[0], ~stage.corrupt, f"`{spec.aggregator.kind}`"
    if isinstance(spec.aggregator, Mean):
        return Verdict(False, "`mean` is no defence: one corrupt agent can move everyone anywhere")
    if not len(graph.senders):
        return Verdict(False, "a single agent hears nobody")
    among_honest = sparse.csr_array(graph.matrix()[honest][:, honest])
    if (parts := sparse.csgraph.connected_components(among_honest, connection="strong")[0]) > 1:
        return Verdict(False, f"the corrupt agents cut the honest ones into {parts} parts")
    lying = stage.corrupt[graph.senders] if spec.adversary else _heaviest_edges(graph)
    liars = "the corrupt neighbours" if spec.adversary else "one corrupt neighbour"
    if (exposed := np.flatnonzero(honest & (graph.total(lying) > 0) & ~spec.aggregator.withstands(graph, lying))).size:
        return Verdict(False, f"{rule} has too few honest links to withstand {liars} at {name_agents(exposed)}")
    return Verdict(True, f"every honest agent has the links that {rule} needs to withstand {liars}")


def _heaviest_edges(graph: Graph) -> Mask:
    """Each agent's edge from its least linked neighbour."""
    order = np.lexsort((graph.degrees[graph.senders], graph.receivers))
    return np.isin(np.arange(len(order)), order[graph.starts[:-1][graph.degrees > 0]])
