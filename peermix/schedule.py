"""The graph and the corrupt agents in each round. Every worker derives them from the spec, never from a neighbour."""

from dataclasses import dataclass, replace

import numpy as np

from peermix.arrays import Mask
from peermix.errors import InputError
from peermix.spec import Spec
from peermix.topologies.graph import Graph
from peermix.topologies.size import refuse_too_many_edges


@dataclass(frozen=True)
class Stage:
    """All stages of a run have the same edges. One that is absent for now has weight 0."""

    first_round: int
    graphs: list[Graph]  # for each trial
    corrupt: Mask


def stages(spec: Spec, seeds: tuple[int, ...]) -> list[Stage]:
    graphs, adversary = [spec.graph(seed) for seed in seeds], spec.adversary
    if adversary is None:
        return [Stage(1, graphs, np.zeros(spec.agents, dtype=np.bool_))]
    attacked = [_with_added(spec, graph, adversary.added) for graph in graphs] if adversary.added else graphs
    corrupt = np.isin(np.arange(attacked[0].agents), adversary.corrupt(spec.agents))
    attack = Stage(adversary.from_round, attacked, corrupt)
    if adversary.from_round == 1:
        return [attack]
    peaceful = [_without_added(full, graph) for full, graph in zip(attacked, graphs, strict=True)]
    return [Stage(1, peaceful, np.zeros_like(corrupt)), attack]


def _with_added(spec: Spec, graph: Graph, added: int) -> Graph:
    try:
        refuse_too_many_edges(len(graph.senders) + 2 * added * graph.agents)
    except InputError as error:
        raise InputError(f"adversary.added: {error}") from None
    extra, existing = np.divmod(np.arange(added * graph.agents), graph.agents)
    extra += graph.agents
    senders = np.concatenate([graph.senders, extra, existing])
    receivers = np.concatenate([graph.receivers, existing, extra])
    return Graph.from_links(graph.agents + added, np.column_stack([senders, receivers]), True, spec.weights)


def _without_added(full: Graph, graph: Graph) -> Graph:
    weights = np.zeros_like(full.weights)
    weights[np.maximum(full.senders, full.receivers) < graph.agents] = graph.weights
    return replace(full, weights=weights)
