"""Agents that come back after a fault go on from a neighbour's model. Their own is stale, and would hold all back."""

from collections.abc import Sequence

import numpy as np

from peermix.engine.agents import BlockAgents
from peermix.engine.exchange import BlockExchange


def adopt_models(agents: BlockAgents, exchange: BlockExchange, restarted: Sequence[int]) -> None:
    block, phase, graph = agents.block, exchange.courier.phase("adopt"), exchange.routes.stage.graphs[0]
    placement, everyone = block.placement, np.arange(block.placement.agents)
    stayed = np.isin(placement.ranks_of(everyone), np.setdiff1d(exchange.courier.present, restarted))
    if not (donors := everyone[stayed & placement.honest]).size:
        return
    for rank in restarted:
        linked = np.intersect1d(donors, graph.senders[np.isin(graph.receivers, placement.hosted_by(rank))])
        donor = int((linked if linked.size else donors)[0])
        if donor in block.agents:
            phase.send([rank], {"x": (model := agents.x[donor - block.agents.start])})
            exchange.bytes_sent += model.nbytes * len(placement.hosted_by(rank))
        elif rank == block.rank and (heard := phase.tensors_from(placement.rank_of(donor), {"x": agents.x[0]})):
            agents.x[:] = heard["x"]
