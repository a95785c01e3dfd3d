"""f_i(x) = Σ (a_i x − v_i)² over the coordinates, with exact gradients in float64."""

from typing import Self

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor

from peermix.arrays import Floats, Tensors
from peermix.kinds import Count, Number, OneOrMany
from peermix.placement import Block
from peermix.primitives import row_sums, square_norms
from peermix.randomness import generator
from peermix.tasks.base import Facts, Learner, Task

RANGES = {"a": (0, 1), "v": (-100, 100), "x0": (-200, 200)}


class Quadratic(Task):
    """Each of `a`, `v` and `x0` is drawn from the seed, unless it lists a number or a vector for every agent."""

    kind: str = "quadratic"
    dimension: Count | None = None
    a: list[OneOrMany[Number]] | None = None
    v: list[OneOrMany[Number]] | None = None
    x0: list[OneOrMany[Number]] | None = None

    @model_validator(mode="after")
    def _one_dimension(self) -> Self:
        sizes = {len(entry) for key in RANGES for entry in getattr(self, key) or () if isinstance(entry, list)}
        sizes |= {self.dimension} if self.dimension else set()
        if len(sizes) > 1:
            raise ValueError(f"`dimension` and the vectors in `a`, `v` and `x0` must agree, but give {sorted(sizes)}")
        return self.replace(dimension=max(sizes, default=1))

    def check(self, agents: int) -> None:
        for key in RANGES:
            if (given := getattr(self, key)) is not None and len(given) != agents:
                raise ValueError(f"task.{key}: has {len(given)} entries, but `agents` is {agents}")
        if self.a is not None and not self.coefficients("a", 0, agents).any(0).all():
            raise ValueError("task.a: is 0 for every agent, so there is no single optimum")

    def coefficients(self, key: str, seed: int, agents: int) -> Floats:
        shape = (agents, self.dimension or 1)
        if (given := getattr(self, key)) is None:
            return generator(seed, key).uniform(*RANGES[key], shape)
        return np.array([np.broadcast_to(entry, shape[1]) for entry in given], dtype=np.float64)

    def load(self, block: Block) -> Learner:
        return QuadraticLearner(self, block)

    def summarize(self, evaluations: dict[str, Floats]) -> dict[str, Floats]:
        gaps = np.diff(np.sort(evaluations["position"]))
        return {
            "od": evaluations["excess"].mean(1),
            "gap": gaps.max(1, initial=0),
            "rms": np.sqrt(evaluations["square_distance"].mean(1)),
        }


class QuadraticLearner(Learner):
    def __init__(self, task: Quadratic, block: Block) -> None:
        a, v, x0 = (
            np.stack([task.coefficients(key, seed, block.placement.agents) for seed in block.seeds]) for key in RANGES
        )
        self.facts = Facts(parameters=a.shape[2], dtype="float64")
        self.start_alike = bool((x0 == x0[:, :1]).all())
        self._a, self._v, self._x0 = (torch.tensor(each[:, block.agents]).flatten(0, 1) for each in (a, v, x0))
        self._slope = 2 * self._a
        # The mean of the f_i is Σ curvature · (x − optimum)², plus a constant.
        self._curvature = torch.from_numpy((a * a).mean(1, keepdims=True))
        self._optimum = torch.from_numpy((a * v).mean(1, keepdims=True)) / self._curvature

    def initial(self) -> Tensor:
        return self._x0.clone()

    def gradient(self, x: Tensor, round: int) -> Tensor:
        return (self._a * x).sub_(self._v).mul_(self._slope)

    def loss(self, x: Tensor, round: int) -> Tensor:
        return square_norms(self._a * x - self._v)

    def evaluate(self, x: Tensor) -> Tensors:
        offset = x.unflatten(0, (len(self._optimum), -1)) - self._optimum
        return {
            "position": x[:, 0].clone(),
            "excess": row_sums((self._curvature * offset * offset).flatten(0, 1)),
            "square_distance": square_norms(offset.flatten(0, 1)),
        }

    def evaluate_average(self, average: Tensor) -> Tensors:
        offset = average - self._optimum[:, 0]
        return {"sd": offset[:, 0] if self.facts.parameters == 1 else square_norms(offset).sqrt()}

    def state_dict(self, state: Tensor, agent: int) -> Tensors:
        return {"x": state.clone()}
