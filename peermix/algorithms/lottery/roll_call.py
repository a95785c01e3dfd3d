"""How blocks agree on who hands something to all, when any of them may be late or lost."""

import torch

from peermix.algorithms.base import Agents, Exchange


def wait_for(agent: int, exchange: Exchange, answering: bool = True) -> bool:
    """Whether that agent's block has come this far and answers. It costs no bytes, and no deadline cuts it short."""
    return bool(exchange.spread({"here": torch.empty(0)} if answering else {}, agent))


def first_volunteer(agents: Agents, exchange: Exchange, willing: bool) -> int | None:
    """The lowest agent whose block is willing.

    Every block waits for every other. So no straggler skips a round that begins with this: none has left it behind.
    """
    placement = agents.block.placement
    speakers = [placement.hosted_by(rank).start for rank in range(placement.workers)]
    return min([agent for agent in speakers if wait_for(agent, exchange, willing)], default=None)
