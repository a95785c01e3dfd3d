"""A function h(·) = Σ_n w_n κ(d_n, ·) for each agent of a block."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from peermix.algorithms.kernel.kernels import Gram
from peermix.algorithms.kernel.komp import prune
from peermix.arrays import Tensors
from peermix.placement import Block
from peermix.tasks.base import EVERYONE, Learner
from peermix.tasks.holdings import Holdings
from peermix.tasks.running_loss import RunningLoss

POINTS_AT_ONCE = 1024


class Expansions(Learner):
    """Dictionaries differ in length, so `x` holds only the norm of each agent's weights, which shows a divergence."""

    saved = ("dictionaries", "weights", "_running_loss")
    start_alike = True

    def __init__(self, block: Block, holdings: Holdings, κ: Gram, most_points: int) -> None:
        self._agents, self.holdings, self.κ, self._most_points = block.agents, holdings, κ, most_points
        features, self._classes = math.prod(holdings.shape), len(holdings.classes)
        self.dictionaries = [torch.zeros(0, features, dtype=torch.float64) for _ in block.agents]
        self.weights = [torch.zeros(0, self._classes, dtype=torch.float64) for _ in block.agents]
        self._running_loss = RunningLoss(len(block))
        self.facts = holdings.facts(parameters=most_points * (features + self._classes))
        point = torch.zeros(1, features, dtype=torch.float64)
        prune(κ(point, point), point, 0.0, 1)  # compiles the loops, before the clock starts

    def initial(self) -> Tensor:
        return torch.zeros(len(self._agents), 1)

    def gradient(self, x: Tensor, tick: int, rows: slice = EVERYONE) -> Tensor:
        raise TypeError("a kernel expansion's gradient is a function, not a row: see `loss_slopes` and `keep`")

    def points(self, inputs: Tensor, peak: int | None = None) -> Tensor:
        """Stored inputs as κ takes them."""
        return self.holdings.scaled(inputs, peak).flatten(1).double()

    def values(self, row: int, inputs: Tensor, peak: int | None = None) -> Tensor:
        """h on stored inputs, in float32."""
        weights = self.weights[row].clone()  # a product's bits can depend on alignment, which a checkpoint loses
        parts = [self.κ(self.points(some, peak), self.dictionaries[row]) for some in inputs.split(POINTS_AT_ONCE)]
        return torch.cat([part @ weights for part in parts]).float()

    def loss_slopes(self, row: int, values: Tensor, labels: Tensor) -> Tensor:
        """∂loss/∂h at each sample, for the cross-entropy. Counts the batch in `loss`."""
        self._running_loss.add(row, cross_entropy(values, labels).item())
        return values.softmax(1) - one_hot(labels, self._classes)

    def gram_with(self, row: int, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The dictionary followed by these inputs, and its Gram matrix."""
        points = torch.cat([self.dictionaries[row], self.points(inputs)])
        return points, self.κ(points, points)

    def keep(self, row: int, points: Tensor, gram: Tensor, weights: Tensor, tolerance: float) -> None:
        """Become this expansion, pruned."""
        kept, self.weights[row] = prune(gram, weights, tolerance, self._most_points)
        self.dictionaries[row] = points[kept]

    def loss(self, x: Tensor, tick: int) -> Tensor:
        """The mean over the batches since the last call; without any, the next batch's loss."""

        def next_loss(row: int) -> float:
            inputs, labels = self.holdings.batch(row, tick + 1)
            return cross_entropy(self.values(row, inputs), labels).item()

        return self._running_loss.take(next_loss)

    def evaluate(self, x: Tensor) -> Tensors:
        return self.score(self.test_outputs(x))

    def evaluate_average(self, average: Tensor) -> Tensors:
        return {}

    def test_outputs(self, x: Tensor) -> Tensor:
        test = self.holdings.test
        return torch.stack([self.values(row, test.inputs, test.peak) for row in range(len(x))])

    def score(self, outputs: Tensor) -> Tensors:
        return self.holdings.score(outputs)

    def state_dict(self, state: Tensor, agent: int) -> Tensors:
        row = self._agents.index(agent)
        parts = {"dictionary": self.dictionaries[row], "weights": self.weights[row]} | self.κ.keywords
        return {name: part.clone() for name, part in parts.items()}
