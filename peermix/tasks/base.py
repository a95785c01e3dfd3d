"""What a task provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, Literal

from pydantic import Field
from torch import Tensor

from peermix.arrays import Floats, Mask, Tensors
from peermix.errors import InputError
from peermix.kinds import Config, Kind
from peermix.placement import Block
from peermix.state import Stateful

EVERYONE: slice = slice(None)


class Facts(Config):
    """What is known of a task only once its data and model are loaded. All workers must agree on it."""

    parameters: int
    dtype: Literal["float32", "float64"]
    rounds_per_epoch: float | None = None
    data_checksum: int = 0
    own_checksum: int = Field(0, exclude=True)  # of a site's own data, so it is never sent
    own_tests: bool = False  # whether each agent has a test set of its own
    plugins: dict[str, str] = {}  # noqa: RUF012 (for each kind that came from a file, that file's digest)
    for_summary: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)

    def rounds_in(self, epochs: float) -> int:
        if self.rounds_per_epoch is None:
            raise InputError("epochs: this task has no samples to pass over; count in `rounds`")
        return math.ceil(round(epochs * self.rounds_per_epoch, 6))


class Learner(ABC, Stateful):
    """A task, loaded for one block of agents. Every `x` is [agents, parameters]."""

    facts: Facts
    start_alike: bool
    frozen_names: Collection[str] = ()  # the entries of `state_dict` that never change, and that all agents share

    @abstractmethod
    def initial(self) -> Tensor: ...

    @abstractmethod
    def gradient(self, x: Tensor, tick: int, rows: slice = EVERYONE) -> Tensor:
        """The gradient of each of these rows in its step number `tick`, in a tensor that the caller may overwrite."""

    @abstractmethod
    def loss(self, x: Tensor, tick: int) -> Tensor:
        """Each agent's training loss, in float64."""

    @abstractmethod
    def evaluate(self, x: Tensor) -> Tensors:
        """A few numbers for each agent, which `Task.summarize` turns into metrics."""

    @abstractmethod
    def evaluate_average(self, average: Tensor) -> Tensors:
        """Metrics of the mean of `whole_state`, which has a row for each trial. With `own_tests`, for each agent."""

    def test_outputs(self, x: Tensor) -> Tensor:
        """[agents, test inputs, outputs], for tasks whose agents may be compared by their outputs alone."""
        raise NotImplementedError

    def score(self, outputs: Tensor) -> Tensors:
        """What `evaluate` gives, from `test_outputs`."""
        raise NotImplementedError

    def vote(self, outputs: Tensor) -> Tensor:
        """From one agent's `test_outputs`, what an ensemble averages: by default, the probabilities of classes."""
        return outputs.softmax(1)

    def outputs_for(self, votes: Tensor) -> Tensor:
        """Undoes `vote`."""
        return votes.double().log()

    def flip_labels(self, agents: tuple[int, ...], from_tick: int) -> None:
        """For tasks that have labels: these agents train on class C − 1 − y in place of y."""

    def cover(self, block: Block) -> None:
        """Measure against the honest agents of this block's placement from now on."""

    def whole_state(self, x: Tensor) -> Tensor:
        """The parameters, followed by whatever else belongs to a model but is never exchanged."""
        return x

    @abstractmethod
    def state_dict(self, state: Tensor, agent: int) -> Tensors:
        """One row of `whole_state` as named tensors."""


class Task(Kind):
    has_labels: ClassVar[bool] = False
    runs_on_gpu: ClassVar[bool] = False
    batches_trials: ClassVar[bool] = False  # whether `load` takes a block with several seeds

    @abstractmethod
    def load(self, block: Block) -> Learner: ...

    @abstractmethod
    def summarize(self, evaluations: dict[str, Floats]) -> dict[str, Floats]:
        """From `Learner.evaluate`'s numbers, as [trials, agents], to each trial's metrics."""

    def check(self, honest: Mask) -> None:
        """Raise a `ValueError` if the task does not fit these agents."""

    @property
    def comparable(self) -> bool:
        """Whether all agents' parameters mean the same, so that they can be averaged."""
        return True
