"""A graph kept in a file."""

import numpy as np

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import SpecPath
from peermix.topologies.base import Locate, Topology
from peermix.topologies.edge_list import read_edge_list
from peermix.topologies.edges import ListedEdges
from peermix.topologies.graphml import read_graphml

GRAPHML_SUFFIXES = (".graphml", ".xml")


class GraphFile(Topology):
    """Without `directed`, an edge list is undirected and a GraphML file is what it declares."""

    kind: str = "file"
    path: SpecPath
    directed: bool | None = None

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        return self.as_edges().links(agents, rng)

    @property
    def one_way(self) -> bool:
        return self.as_edges().directed if self.directed is None else self.directed

    @property
    def reads_files(self) -> bool:
        return True

    def without_files(self, locate: Locate, whole: bool = True) -> Topology:
        return self.replace(path=locate(self.path)).as_edges(whole)

    def as_edges(self, whole: bool = True) -> ListedEdges:
        """The same graph, in a form that no longer needs the file."""
        try:
            if self.path.suffix.lower() not in GRAPHML_SUFFIXES:
                return ListedEdges(edges=read_edge_list(self.path), directed=bool(self.directed))
            declared = read_graphml(self.path, whole)
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        if self.directed and not declared.directed:
            raise InputError(f"{self.path} declares undirected edges, but `directed` is true")
        return declared if self.directed is None else declared.replace(directed=self.directed)
