"""What the tasks share in which each agent fits a network to its own shard of labelled samples."""

from abc import abstractmethod
from functools import partial
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator
from torch import Tensor

from peermix.kinds import Count, OneOrMany
from peermix.placement import Block
from peermix.tasks.base import Learner, Task
from peermix.tasks.data.base import Data, Samples
from peermix.tasks.data.csv import Csv
from peermix.tasks.data.loading import kept, load_samples
from peermix.tasks.holdings import Holdings
from peermix.tasks.models.base import Model
from peermix.tasks.models.mlp import Mlp
from peermix.tasks.partitions.base import Partition
from peermix.tasks.partitions.iid import Iid
from peermix.tasks.trainer import Trainer


class Supervised(Task):
    runs_on_gpu = True
    numeric_labels: ClassVar[bool] = False

    data: Data
    test_data: Data | None = None
    probe_data: Data | None = None
    partition: Partition = Iid()
    model: OneOrMany[Model] = Mlp()
    batch_size: Annotated[Count, Field(le=2**20)] = 32
    augment: bool = False

    @model_validator(mode="after")
    def _tables_go_together(self) -> Self:
        if isinstance(self.data, Csv) and not self.data.label:
            raise ValueError("`data` needs a `label`: the name of the column to predict")
        for key, other in {"test_data": self.test_data, "probe_data": self.probe_data}.items():
            if other and isinstance(other, Csv) != isinstance(self.data, Csv):
                raise ValueError(
                    f"`{key}` is `{other.kind}` and `data` is `{self.data.kind}`; both or none may be `csv`"
                )
        return self

    @property
    def models(self) -> list[Model]:
        return self.model if isinstance(self.model, list) else [self.model]

    @property
    def comparable(self) -> bool:
        return all(model == self.models[0] for model in self.models)

    def load(self, block: Block) -> Learner:
        return Trainer(self, block, Holdings(self, block))

    def load_splits(self) -> tuple[Samples, Samples]:
        """The training set and the test set."""
        if not isinstance(self.data, Csv):
            return load_samples(self.data, "train"), load_samples(self.test_data or self.data, "test")
        assert self.test_data is None or isinstance(self.test_data, Csv)
        load = partial(self.data.load_splits, self.test_data, self.numeric_labels)
        return kept((self.data, self.test_data, self.numeric_labels), load)

    def load_probe(self, probe: Data, train: Samples) -> Samples:
        if isinstance(probe, Csv) and isinstance(self.data, Csv) and train.encoding:
            return probe.load_inputs(self.data, train.encoding)
        return load_samples(probe, "train")

    @abstractmethod
    def loss(self, outputs: Tensor, labels: Tensor, reduction: str = "mean") -> Tensor:
        """`outputs` is [samples, outputs], or [agents, outputs, samples]."""

    @abstractmethod
    def scores(self, outputs: Tensor, test: Samples) -> dict[str, float]:
        """From one model's outputs on the test set to its metrics."""
