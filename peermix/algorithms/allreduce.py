from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Tensors


class AllReduce(Algorithm):
    """The control that everyone hears everyone: synchronous SGD on the mean gradient."""

    uses_graph = False
    sends = "slices of its gradient, to every other agent"

    kind: str = "allreduce"

    def step(self, agents: Agents, exchange: Exchange, state: Tensors) -> None:
        if agents.round == 1 and not agents.start_alike:
            exchange.allreduce(agents.x)
        gradient = agents.gradient()
        exchange.allreduce(gradient)
        agents.descend(gradient)
