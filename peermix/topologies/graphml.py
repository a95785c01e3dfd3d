"""Reads a GraphML file."""

from pathlib import Path
from xml.etree.ElementTree import ParseError

lazy import networkx as nx

from peermix.errors import InputError
from peermix.topologies.edges import AGENT_LIMIT, ListedEdges


def read_graphml(path: Path, whole: bool) -> ListedEdges:
    """Nodes whose ids are all numbers keep them. Otherwise they are numbered from 0 in the file's order."""
    try:
        graph = nx.read_graphml(path)
    except (ParseError, nx.NetworkXError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not valid GraphML: {error}") from None

    for source, target, attributes in graph.edges(data=True):
        # Some editors give every edge a weight of 1.
        if any(name.lower() == "weight" and value not in (1, "1", "1.0") for name, value in attributes.items()):
            raise InputError(f"{path}: edge {source}–{target} has a weight; remove it, as `weights` sets the weights")
    if whole and len(graph) > 1 and (unlinked := list(nx.isolates(graph))):
        raise InputError(f"{path}: the graph is not connected, since node {unlinked[0]} has no edge")

    numbered = all(node.isdecimal() for node in graph)
    agent = {node: int(node) if numbered else position for position, node in enumerate(graph)}
    if (highest := max(agent.values(), default=0)) >= AGENT_LIMIT:
        raise InputError(f"{path}: node {highest} is not an agent; agents are numbered from 0")
    edges = tuple((agent[source], agent[target]) for source, target in graph.edges())
    return ListedEdges(edges=edges, directed=graph.is_directed())
