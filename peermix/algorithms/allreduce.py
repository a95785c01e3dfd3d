from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory


class AllReduce(Algorithm):
    """The control that everyone hears everyone: synchronous SGD on the mean gradient."""

    uses_graph = uses_weights = aggregates = False
    hears_everyone = True
    sends = "slices of its gradient, to every other agent"

    kind: str = "allreduce"

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        if agents.round == 1 and not agents.start_alike:
            exchange.allreduce(agents.x)
        gradient = agents.gradient()
        exchange.allreduce(gradient)
        agents.descend(gradient)

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        exchange.allreduce(agents.x)
