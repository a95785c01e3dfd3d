"""Ways to find a mask. Each works on one agent's vectors, which are laid out like its parameters."""

import math
from abc import abstractmethod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from peermix.algorithms.lottery.pruning import Pruning
from peermix.arrays import Tensors
from peermix.kinds import Count, Kind
from peermix.optimizers.adam import Adam
from peermix.optimizers.base import Optimizer
from peermix.optimizers.schedules import Cosine
from peermix.optimizers.sgd import Sgd
from peermix.primitives import add_scaled, row_sums
from peermix.tasks.base import Facts

LARGEST_SHIFT = 1.0  # of a layer's logits in one round; Newton's step has no bound where all are saturated


class Search(Kind):
    def resolve(self, facts: Facts) -> Self:
        return self

    def weights(self, pruning: Pruning) -> Tensor:
        """What the mask multiplies, and what training starts from."""
        return pruning.signed_constants()

    def start(self, pruning: Pruning, rng: np.random.Generator) -> Tensors:
        """The `scores`, and whatever else a searcher remembers."""
        scores = torch.zeros_like(pruning.initial)
        for layer in pruning.layers:
            scores[layer.columns] = torch.from_numpy(rng.uniform(-1, 1, layer.size) / math.sqrt(layer.fan_in))
        return {"scores": scores}

    def mask(self, pruning: Pruning, own: Tensors) -> Tensor:
        """The ticket, if the search ended now."""
        return pruning.top(own["scores"])


class RandomMask(Search):
    """The control: `edge-popup` before its first step."""

    kind: str = "random"


class Learned(Search):
    optimizer: Optimizer  # of the scores; its schedule runs over the search

    def resolve(self, facts: Facts) -> Self:
        return self.replace(optimizer=self.optimizer.replace(schedule=self.optimizer.schedule.resolve(facts)))

    def start(self, pruning: Pruning, rng: np.random.Generator) -> Tensors:
        own = self.first_scores(pruning, rng)
        return own | self.optimizer.start(own["scores"])

    def first_scores(self, pruning: Pruning, rng: np.random.Generator) -> Tensors:
        return super().start(pruning, rng)

    @abstractmethod
    def candidate(
        self, pruning: Pruning, weights: Tensor, own: Tensors, rng: np.random.Generator, done: float
    ) -> Tensor:
        """The model for this round's forward pass, when a share `done` of the search has passed."""

    @abstractmethod
    def score_gradient(self, gradient: Tensor, weights: Tensor, own: Tensors) -> Tensor:
        """From the gradient at the candidate, which it uses up."""

    def descend(self, gradient: Tensor, own: Tensors, round: int, rounds: int) -> None:
        optimizer = self.optimizer
        if optimizer.weight_decay:
            add_scaled(gradient, own["scores"], optimizer.weight_decay)
        add_scaled(own["scores"], optimizer.direction(gradient, own, round), -optimizer.step_size(round, rounds))


class EdgePopup(Learned):
    """Ramanujan et al. 2020. The model is w · top(|s|), and the gradient passes straight through `top`."""

    kind: str = "edge-popup"
    optimizer: Optimizer = Adam(lr=0.0007, weight_decay=0.001, schedule=Cosine())

    def candidate(
        self, pruning: Pruning, weights: Tensor, own: Tensors, rng: np.random.Generator, done: float
    ) -> Tensor:
        return self.mask(pruning, own).mul_(weights)

    def score_gradient(self, gradient: Tensor, weights: Tensor, own: Tensors) -> Tensor:
        return gradient.mul_(weights).mul_(own["scores"].sign())


class Supermask(Learned):
    """Zhou et al. 2019. Each weight is kept with probability sigmoid(s), and the ticket holds the likeliest.

    A layer's scores are shifted together so that their mean probability stays at the density. Left free, it drifts
    to about a half, and the ticket would be a fragment of the network that was learned.
    """

    kind: str = "supermask"
    optimizer: Optimizer = Adam(lr=0.3)

    def first_scores(self, pruning: Pruning, rng: np.random.Generator) -> Tensors:
        even = torch.tensor(pruning.density).logit(eps=1e-6)
        return {"scores": super().first_scores(pruning, rng)["scores"].add_(even)}

    def mask(self, pruning: Pruning, own: Tensors) -> Tensor:
        return pruning.top(own["scores"] - own["scores"].min())

    def candidate(
        self, pruning: Pruning, weights: Tensor, own: Tensors, rng: np.random.Generator, done: float
    ) -> Tensor:
        model = weights.clone()
        for layer in pruning.layers:
            s = own["scores"][layer.columns]
            p = s.sigmoid()
            expected, slope = row_sums(torch.stack([p, p * (1 - p)]))
            s -= ((expected - pruning.density * layer.size) / slope).nan_to_num().clamp(-LARGEST_SHIFT, LARGEST_SHIFT)
            draws = torch.from_numpy(rng.random(layer.size, dtype=np.float32)).to(s.device)
            model[layer.columns] *= draws < s.sigmoid()
        return model

    def score_gradient(self, gradient: Tensor, weights: Tensor, own: Tensors) -> Tensor:
        p = own["scores"].sigmoid()
        return gradient.mul_(weights).mul_(p).mul_(1 - p)


class Iterative(Learned):
    """Frankle and Carbin 2018: train, prune the smallest, reset the rest, repeat. The scores are the weights."""

    kind: str = "iterative"
    optimizer: Optimizer = Sgd(lr=0.1)
    prunings: Count = 3  # after the j-th, a layer has density^(j / prunings) of its weights

    def weights(self, pruning: Pruning) -> Tensor:
        return pruning.initial

    def first_scores(self, pruning: Pruning, rng: np.random.Generator) -> Tensors:
        initial = pruning.initial
        pruned = torch.tensor(0, device=initial.device)
        return {"scores": initial.clone(), "alive": torch.ones_like(initial), "pruned": pruned}

    def mask(self, pruning: Pruning, own: Tensors) -> Tensor:
        return pruning.top(own["scores"] * own["alive"])

    def candidate(
        self, pruning: Pruning, weights: Tensor, own: Tensors, rng: np.random.Generator, done: float
    ) -> Tensor:
        if (due := math.floor(round(done * self.prunings, 6))) > own["pruned"]:
            alive = pruning.top(own["scores"] * own["alive"], pruning.density ** (due / self.prunings))
            for name, part in (self.start(pruning, rng) | {"alive": alive, "pruned": torch.tensor(due)}).items():
                own[name].copy_(part)
        return own["scores"] * own["alive"]

    def score_gradient(self, gradient: Tensor, weights: Tensor, own: Tensors) -> Tensor:
        return gradient.mul_(own["alive"])
