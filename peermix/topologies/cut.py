"""Where a graph comes apart most easily."""

import numpy as np
lazy import networkx as nx

from peermix.arrays import Mask
from peermix.topologies.graph import Graph


def fiedler_side(graph: Graph, among: Mask) -> Mask:
    """The signs of the Fiedler vector of the subgraph on `among`, as the agents on the first one's side."""
    inside = among[graph.senders] & among[graph.receivers]
    members = np.flatnonzero(among).tolist()
    subgraph: nx.Graph[int] = nx.Graph()
    subgraph.add_nodes_from(members)
    subgraph.add_edges_from(zip(graph.senders[inside].tolist(), graph.receivers[inside].tolist(), strict=True))
    side = np.zeros(graph.agents, dtype=np.bool_)
    if len(members) < 2 or not nx.is_connected(subgraph):
        side[list(nx.node_connected_component(subgraph, members[0]))] = True
    else:
        positive = nx.fiedler_vector(subgraph, seed=0) > 0
        side[members] = positive == positive[0]
    return side
