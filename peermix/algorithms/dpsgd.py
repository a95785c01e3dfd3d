from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Tensors


class Dpsgd(Algorithm):
    """Decentralized parallel SGD (Lian et al. 2017): x_i ← Σ_j W_ij x_j − η g_i.

    The gradient is taken before mixing, so it is computed while the parameters travel.
    """

    sends = "its parameters, to its neighbours"

    kind: str = "dpsgd"

    def step(self, agents: Agents, exchange: Exchange, state: Tensors) -> None:
        exchange.post({"x": agents.x})
        gradient = agents.gradient()
        pull = agents.pull(exchange.inbox(exchange.collect()["x"]))
        agents.descend(gradient)
        agents.x += pull
