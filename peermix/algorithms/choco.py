from typing import Self

from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Tensors
from peermix.compressors.base import Compressor
from peermix.compressors.top_k import TopK
from peermix.kinds import Positive
from peermix.primitives import add_scaled
from peermix.tasks.base import Facts


class Choco(Algorithm):
    """CHOCO-SGD (Koloskova et al. 2019). Agents gossip on public copies x̂, which follow x by compressed deltas.

    x_i ← x_i − η g_i
    x̂_i ← x̂_i + Q(x_i − x̂_i), at the sender and at every receiver alike
    x_i ← x_i + γ Σ_j W_ij (x̂_j − x̂_i)
    """

    sends = "compressed changes of its parameters, to its neighbours"

    kind: str = "choco"
    compressor: Compressor = TopK(fraction=0.01)
    gamma: Positive | None = None

    @property
    def gain(self) -> float:
        assert self.gamma is not None, "the spec is not resolved"
        return self.gamma

    def resolve(self, facts: Facts) -> Self:
        compressor = self.compressor.resolve(facts)
        return self.replace(compressor=compressor, gamma=self.gamma or compressor.stable_gamma(facts.parameters))

    def start(self, agents: Agents, exchange: Exchange) -> Tensors:
        public = agents.x[0].repeat(exchange.senders, 1)
        return {"public": public if agents.start_alike else public.zero_()}

    def step(self, agents: Agents, exchange: Exchange, state: Tensors) -> None:
        x, public = agents.x, state["public"]
        agents.descend(agents.gradient())
        exchange.post(self.compressor.encode(x - public[: len(x)], agents.generators("compress")))
        self.compressor.add_decoded(public, exchange.collect())
        add_scaled(x, agents.pull(exchange.inbox(public)), self.gain)
