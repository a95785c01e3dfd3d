"""The graph and the corrupt agents in each round. Every worker derives them from the spec, never from a neighbour."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from peermix.arrays import Mask
from peermix.errors import InputError
from peermix.spec import Spec
from peermix.topologies.graph import Graph
from peermix.topologies.size import refuse_too_many_edges


@dataclass(frozen=True, eq=False)
class Stage:
    graphs: list[Graph]  # for each trial
    corrupt: Mask


def stage_key(spec: Spec, round: int) -> Hashable:
    """Rounds with equal keys have equal stages, as long as no amendment lies between them."""
    return bool(spec.attacking(round)), spec.algorithm.uses_graph and spec.topology.phase(round, spec.agents)


def stage_of(spec: Spec, seeds: tuple[int, ...], round: int) -> Stage:
    graphs = [spec.graph(seed, round) for seed in seeds]
    if not (adversary := spec.attacking(round)):
        return Stage(graphs, np.zeros(spec.agents, dtype=np.bool_))
    if added := adversary.added:
        graphs = [_with_added(spec, graph, added) for graph in graphs]
    return Stage(graphs, np.isin(np.arange(graphs[0].agents), adversary.corrupt(spec.agents)))


def worst_stage(spec: Spec) -> Stage:
    """The first round of the attack, or of the run if there is none."""
    return stage_of(spec, (spec.seed,), spec.adversary.from_round if spec.adversary else 1)


def check_schedule(spec: Spec) -> None:
    """Refuses, before any training, every graph that agents could not train on."""
    for era in spec.eras():
        era.graph()
        if era.adversary:
            worst_stage(era)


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
