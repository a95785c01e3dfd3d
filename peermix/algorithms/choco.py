import torch

from peermix.algorithms.base import Agents, Exchange
from peermix.algorithms.compressing import Compressing
from peermix.arrays import Memory


class Choco(Compressing):
    """CHOCO-SGD (Koloskova et al. 2019). Agents gossip on public copies x̂, which follow x by compressed deltas.

    x_i ← x_i − η g_i
    x̂_i ← x̂_i + Q(x_i − x̂_i), at the sender and at every receiver alike
    x_i ← x_i + γ Σ_j W_ij (x̂_j − x̂_i)
    """

    sends = "compressed changes of its parameters, to its neighbours"

    kind: str = "choco"

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        initial = agents.x[0].clone() if agents.start_alike else torch.zeros_like(agents.x[0])
        return super().start(agents, exchange) | {"public": exchange.public_copies(initial, self.compressor)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        x, public = agents.x, state["public"]
        agents.learn()
        inbox = public.advance(self.compressor.encode(x - public.own, agents.generators("compress")))
        agents.mix(inbox, self.gain)

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        if restarted:
            state["public"].restart(agents.x, agents.round)
