"""A block's part in the search for a mask."""

from torch import Tensor

from peermix.algorithms.base import Agents, Exchange
from peermix.algorithms.lottery.pruning import Pruning
from peermix.algorithms.lottery.searches import Learned, Search
from peermix.arrays import Tensors
from peermix.randomness import generator
from peermix.state import Stateful


class Searchers(Stateful):
    """The block's first `count` agents, which may be none. Each shows its latest candidate as its model."""

    saved = ("state", "round")

    def __init__(self, search: Search, pruning: Pruning, agents: Agents, count: int, rounds: int) -> None:
        self._search, self._pruning, self._agents, self.count, self._rounds = search, pruning, agents, count, rounds
        (self._seed,) = agents.block.seeds
        alike = search.start(pruning, generator(self._seed, "scores"))
        self.weights, self.first_mask = search.weights(pruning), search.mask(pruning, alike)
        self.state = {name: part.expand(count, *part.shape).clone() for name, part in alike.items()}
        self.round = 0  # the last that they took

    def own(self, row: int) -> Tensors:
        return {name: part[row] for name, part in self.state.items()}

    def mask(self) -> Tensor:
        """The first one's ticket."""
        return self._search.mask(self._pruning, self.own(0))

    def learn(self, round: int) -> None:
        """s_i ← s_i − η ∂loss/∂s_i"""
        for row, gradient in self._gradients(round).items():
            self._learned.descend(gradient, self.own(row), round, self._rounds)

    def learn_together(self, exchange: Exchange) -> None:
        """s_i ← Σ_j W_ij s_j − η ∂loss/∂s_i"""
        scores, round = self.state["scores"], self._agents.round
        gradients = self._gradients(round)  # before the scores are posted, since a search may reset them
        exchange.post({"scores": scores})
        pull = self._agents.pull(exchange.inbox(exchange.collect()["scores"]))
        for row, gradient in gradients.items():
            self._learned.descend(gradient, self.own(row), round, self._rounds)
        scores += pull

    @property
    def _learned(self) -> Learned:
        assert isinstance(self._search, Learned)
        return self._search

    def _gradients(self, round: int) -> dict[int, Tensor]:
        agents, search, gradients, self.round = self._agents, self._learned, {}, round
        for row in range(self.count):
            if row not in agents.resting:
                own, rng = self.own(row), generator(self._seed, "candidate", agents.block.agents[row], round)
                agents.x[row] = search.candidate(self._pruning, self.weights, own, rng, (round - 1) / self._rounds)
                (gradient,) = agents.learner.gradient(agents.x, round, slice(row, row + 1))
                gradients[row] = search.score_gradient(gradient, self.weights, own)
        return gradients
