import torch

from peermix.algorithms.base import Agents, Exchange
from peermix.algorithms.compressing import Compressing
from peermix.arrays import Memory

LEAST_SHARE = 0.3  # of choco's γ


class DeepSqueeze(Compressing):
    """DeepSqueeze (Tang et al. 2019). Agents compress the model itself, and keep the error for the next round.

    x_i ← x_i − η g_i
    c_i = Q(x_i + e_i)
    e_i ← x_i + e_i − c_i
    x_i ← x_i + γ Σ_j W_ij (c_j − c_i)
    """

    sends = "its parameters, compressed, to its neighbours"

    kind: str = "deepsqueeze"

    def stable_gamma(self, dimension: int) -> float:
        """Below choco's, since the error is as large as the model and never fades: γ scales it into noise on x."""
        gamma = self.compressor.stable_gamma(dimension)
        return float(f"{gamma * max(gamma, LEAST_SHARE):.3g}")

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return super().start(agents, exchange) | {"error": torch.zeros_like(agents.x)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        x, error = agents.x, state["error"]
        agents.learn()
        exchange.post(self.compressor.encode(error.add_(x), agents.generators("compress")))
        heard = exchange.collect()
        c = x.new_zeros(len(next(iter(heard.values()))), x.shape[1])
        self.compressor.add_decoded(c, heard)
        agents.mix(exchange.inbox(c), self.gain)
        error -= c[: len(x)]

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        if restarted:
            state["error"].zero_()
