from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory
from peermix.kinds import Positive


class Gossip(Algorithm):
    """Averaging without learning: x_i ← x_i + γ Σ_j W_ij (x_j − x_i)."""

    learns = False
    sends = "its parameters, to its neighbours"

    kind: str = "gossip"
    gamma: Positive = 1.0

    @property
    def gain(self) -> float:
        return self.gamma

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        exchange.post({"x": agents.x})
        agents.mix(exchange.inbox(exchange.collect()["x"]), self.gamma)
