from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory


class Dpsgd(Algorithm):
    """Decentralized parallel SGD (Lian et al. 2017): x_i ← Σ_j W_ij x_j − η g_i.

    The gradient is taken before mixing, so it is computed while the parameters travel.
    """

    takes_local_steps = True
    sends = "its parameters, to its neighbours"

    kind: str = "dpsgd"

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        exchange.post({"x": agents.x})
        agents.learn()
        agents.mix(exchange.inbox(exchange.collect()["x"]), 1.0)
