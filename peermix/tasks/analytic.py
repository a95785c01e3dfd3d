"""Tasks with a formula for a loss: exact gradients in float64, and a known optimum to measure against."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor

from peermix.arrays import Floats, Mask, Tensors
from peermix.kinds import Count, Number, OneOrMany
from peermix.limits import check_model, require_memory
from peermix.placement import Block
from peermix.primitives import row_sums, square_norms
from peermix.randomness import generator
from peermix.tasks.base import Facts, Learner, Task

MOST_VALUES = 2**28  # every worker draws all agents' coefficients
BYTES_FOR_A_VALUE = 32

ForEveryAgent = list[OneOrMany[Number]] | None


class Analytic(Task):
    """Each coefficient is drawn from the seed, unless the spec lists a number or a vector for every agent."""

    batches_trials = True
    ranges: ClassVar[dict[str, tuple[float, float]]]

    dimension: Count | None = None
    v: ForEveryAgent = None
    x0: ForEveryAgent = None

    @model_validator(mode="after")
    def _one_dimension(self) -> Self:
        sizes = {len(entry) for key in self.ranges for entry in getattr(self, key) or () if isinstance(entry, list)}
        sizes |= {self.dimension} if self.dimension else set()
        if len(sizes) > 1:
            raise ValueError(f"`dimension` and the lengths of the given vectors must agree, but are {sorted(sizes)}")
        return self.replace(dimension=max(sizes, default=1))

    def check(self, honest: Mask) -> None:
        if len(honest) * (self.dimension or 1) > MOST_VALUES:
            raise ValueError(f"task.dimension: times `agents`, it may be at most {MOST_VALUES:,}")
        for key in self.ranges:
            if (given := getattr(self, key)) is not None and len(given) != len(honest):
                raise ValueError(f"task.{key}: has {len(given)} entries, but `agents` is {len(honest)}")

    def coefficients(self, key: str, seeds: tuple[int, ...], agents: int) -> Floats:
        """[trials, agents, dimension]"""
        shape = (agents, self.dimension or 1)
        if (given := getattr(self, key)) is None:
            return np.stack([generator(seed, key).uniform(*self.ranges[key], shape) for seed in seeds])
        return np.array([[np.broadcast_to(entry, shape[1]) for entry in given]] * len(seeds), dtype=np.float64)

    def summarize(self, evaluations: dict[str, Floats]) -> dict[str, Floats]:
        return {
            "od": evaluations["excess"].mean(1),
            "gap": np.diff(np.sort(evaluations["position"])).max(1, initial=0),
            "rms": np.sqrt(evaluations["square_distance"].mean(1)),
        }


class AnalyticLearner(Learner):
    optimum: Tensor  # of f, the mean loss of the honest agents: [trials, 1, dimension]

    def __init__(self, task: Analytic, block: Block) -> None:
        self._task = task
        values = block.trials * block.placement.agents * (task.dimension or 1)
        require_memory(BYTES_FOR_A_VALUE * values, "task.dimension: drawing the coefficients")
        check_model(task.dimension or 1, len(block), bytes_each=8)
        x0 = task.coefficients("x0", block.seeds, block.placement.agents)
        self.facts = Facts(parameters=x0.shape[2], dtype="float64")
        self.start_alike = bool((x0 == x0[:, :1]).all())
        self.cover(block)

    def cover(self, block: Block) -> None:
        self._block = block
        self._set_coefficients()

    @abstractmethod
    def _set_coefficients(self) -> None:
        """And `optimum`."""

    def coefficient(self, key: str) -> tuple[Tensor, Floats]:
        """For each row of the block, and for the honest agents as [trials, agents, dimension]."""
        block = self._block
        values = self._task.coefficients(key, block.seeds, block.placement.agents)
        return torch.tensor(values[:, block.agents]).flatten(0, 1), values.compress(block.placement.honest, 1)

    @abstractmethod
    def excess(self, x: Tensor) -> Tensor:
        """f − min f by coordinate, at [trials, agents, dimension]."""

    def initial(self) -> Tensor:
        return self.coefficient("x0")[0]

    def evaluate(self, x: Tensor) -> Tensors:
        by_trial = x.unflatten(0, (len(self.optimum), -1))
        return {
            "position": x[:, 0].clone(),
            "excess": row_sums(self.excess(by_trial).flatten(0, 1)),
            "square_distance": square_norms((by_trial - self.optimum).flatten(0, 1)),
        }

    def evaluate_average(self, average: Tensor) -> Tensors:
        offset = average - self.optimum[:, 0]
        return {"sd": offset[:, 0] if self.facts.parameters == 1 else square_norms(offset).sqrt()}

    def state_dict(self, state: Tensor, agent: int) -> Tensors:
        return {"x": state.clone()}
