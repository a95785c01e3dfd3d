import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.algorithms.kernel.expansions import Expansions
from peermix.algorithms.kernel.kernels import Kernel, Rbf
from peermix.arrays import Memory, Tensors
from peermix.kinds import Config, Count, NonNegative, Number
from peermix.letters import Batch, Letter, Outputs, batches_like, outputs_like
from peermix.optimizers.base import Optimizer
from peermix.optimizers.sgd import Sgd
from peermix.placement import Block
from peermix.tasks.base import Learner, Task
from peermix.tasks.classification import Classification
from peermix.tasks.holdings import Holdings

MOST_POINTS, LARGEST_BATCH = 4096, 1024  # pruning holds a few square matrices with their sum as the side


class GrowingPenalty(Config):
    """c starts at `weight`, and is multiplied by `factor` after every `every` rounds."""

    weight: NonNegative = 0.05
    factor: Annotated[Number, Field(ge=1)] = 2.0
    every: Count = 200

    def in_round(self, round: int) -> float:
        try:
            return self.weight * self.factor ** ((round - 1) // self.every)
        except OverflowError:
            return math.inf if self.weight else 0.0


class KernelConsensus(Algorithm):
    """Agents learn sparse kernel expansions, and are penalized for disagreeing (Koppel et al. 2018).

    With ξ_n the inputs of agent i's batch, and ε = Kη^1.5:

    h_i ← KOMP_ε( (1 − ηλ) h_i − η Σ_n [∂loss(h_i(ξ_n), y_n) + c Σ_{j ∈ N(i)} (h_i − h_j)(ξ_n)] κ(ξ_n, ·) )
    """

    uses_model = uses_weights = needs_comparable_models = aggregates = batches_trials = False
    exchanges_outputs = True
    sends = (
        "its PRIVATE INPUTS to its neighbours, and its function's values on theirs; no label. "
        "Its saved model holds some of those inputs too"
    )

    runs_on_gpu = False

    kind: str = "kernel"
    kernel: Kernel = Rbf()
    penalty: GrowingPenalty = GrowingPenalty()
    parsimony: NonNegative = 2.0  # K
    most_points: Annotated[Count, Field(le=MOST_POINTS)] = 256

    def check(self, task: Task) -> None:
        if not isinstance(task, Classification):
            raise ValueError(
                f"algorithm: `kernel` learns from labelled inputs of several classes, which `{task.kind}` does not have"
            )
        if task.batch_size > LARGEST_BATCH:
            raise ValueError(f"task.batch_size: may be at most {LARGEST_BATCH} under `kernel`, which prunes each batch")

    def check_optimizer(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Sgd) or optimizer.momentum:
            raise ValueError("optimizer: `kernel` takes plain gradient steps; use `sgd` without `momentum`")

    def learner(self, task: Task, block: Block) -> Learner:
        assert isinstance(task, Classification)
        holdings = Holdings(task, block)
        return Expansions(block, holdings, self.kernel.fitted(holdings), self.most_points)

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return {"penalty": torch.zeros(len(agents.block), dtype=torch.float64)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        h, η, λ = _expansions(agents), agents.step_size, agents.weight_decay
        rows = {i: row for row, i in enumerate(agents.block.agents) if row not in agents.resting}
        batches = {i: h.holdings.batch(row, agents.tick) for i, row in rows.items()}
        exchange.send(Letter(i, exchange.neighbours[i], Batch(agents.round, 0, ξ)) for i, (ξ, _) in batches.items())

        shown, own, answers = exchange.receive(), {}, []
        for i, row in rows.items():
            asked = {i: batches[i][0]} | {j: each.inputs for j, each in batches_like(batches[i][0], shown[i]).items()}
            values = dict(zip(asked, h.values(row, torch.cat(list(asked.values()))).chunk(len(asked)), strict=True))
            own[i] = values.pop(i)
            answers += [Letter(i, (j,), Outputs(each)) for j, each in values.items()]
        exchange.send(answers)

        heard = exchange.receive()
        for i, row in rows.items():
            (ξ, y), theirs = batches[i], outputs_like(own[i], heard[i]).values()
            points, gram = h.gram_with(row, ξ)
            c = min(self.penalty.in_round(agents.round), stable_penalty(η, len(theirs), gram[-len(ξ) :, -len(ξ) :]))
            slopes = h.loss_slopes(row, own[i], y) + c * sum(own[i] - other for other in theirs)
            weights = torch.cat([(1 - η * λ) * h.weights[row], -η * slopes.double()])
            h.keep(row, points, gram, weights, tolerance=self.parsimony * η * math.sqrt(η))
            agents.x[row], state["penalty"][row] = h.weights[row].norm(), c

    def evaluate(self, agents: Agents, state: Memory) -> Tensors:
        h = _expansions(agents)
        sizes = [self.disagreement(each, torch.zeros_like(each)).item() for each in h.test_outputs(agents.x)]
        return {
            "dictionary_size": torch.tensor([len(each) for each in h.dictionaries], dtype=torch.float64),
            "output_size": torch.tensor(sizes, dtype=torch.float64),
            "penalty": state["penalty"].clone(),
        }


def stable_penalty(step_size: float, neighbours: int, gram: Tensor) -> float:
    """The largest c that moves an agent at most to the mean of itself and its neighbours, in any direction.

    The largest absolute row sum of the batch's Gram matrix bounds its eigenvalues.
    """
    stiffness = step_size * (1 + neighbours) * gram.abs().sum(1).max().item()
    return 1 / stiffness if stiffness else 0.0


def _expansions(agents: Agents) -> Expansions:
    assert isinstance(agents.learner, Expansions)
    return agents.learner
