from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory


class Local(Algorithm):
    """The control that nobody hears anybody."""

    uses_graph = uses_weights = aggregates = needs_comparable_models = False
    takes_local_steps = True
    sends = "nothing"

    kind: str = "local"

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        agents.learn()
