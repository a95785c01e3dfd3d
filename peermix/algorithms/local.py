from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Tensors


class Local(Algorithm):
    """The control that nobody hears anybody."""

    uses_graph = False
    needs_comparable_models = False
    sends = "nothing"

    kind: str = "local"

    def step(self, agents: Agents, exchange: Exchange, state: Tensors) -> None:
        agents.descend(agents.gradient())
