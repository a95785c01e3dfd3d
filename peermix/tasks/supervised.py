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
from peermix.tasks.data.csv import Csv, Tabular
from peermix.tasks.data.loading import kept, load_samples
from peermix.tasks.data.site import SiteData
from peermix.tasks.holdings import Holdings
from peermix.tasks.models.base import Model
from peermix.tasks.models.mlp import Mlp
from peermix.tasks.partitions.base import Partition
from peermix.tasks.partitions.iid import Iid
from peermix.tasks.trainer import Trainer
from peermix.tasks.weighted import WeightedTrainer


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
        is_table = isinstance(self.data, Tabular) and bool(self.data.label)
        if isinstance(self.data, Csv | SiteData if self.numeric_labels else Csv) and not is_table:
            raise ValueError("`data` needs a `label`: the name of the column to predict")
        for key, other in {"test_data": self.test_data, "probe_data": self.probe_data}.items():
            if isinstance(other, SiteData):
                raise ValueError(f"`{key}` is common to all sites, so it cannot be `site`")
            if other and isinstance(other, Csv) != is_table:
                rule = "`site` takes a `csv` if it has a `label`" if self._on_sites else "both or none may be `csv`"
                raise ValueError(f"`{key}` is `{other.kind}` and `data` is `{self.data.kind}`; {rule}")
        if self._on_sites and self.partition != Iid():
            raise ValueError("`partition` deals one data set out, but each site brings its own")
        return self

    @property
    def _on_sites(self) -> bool:
        return isinstance(self.data, SiteData)

    @property
    def models(self) -> list[Model]:
        return self.model if isinstance(self.model, list) else [self.model]

    @property
    def comparable(self) -> bool:
        return all(model == self.models[0] for model in self.models)

    def load(self, block: Block) -> Learner:
        weighted = isinstance(self.data, SiteData) and self.data.weight == "samples"
        return (WeightedTrainer if weighted else Trainer)(self, block, Holdings(self, block))

    def load_splits(self) -> tuple[Samples, Samples]:
        """The training set and the test set."""
        if not isinstance(self.data, Csv):
            return load_samples(self.data, "train"), load_samples(self.test_data or self.data, "test")
        assert self.test_data is None or isinstance(self.test_data, Csv)
        load = partial(self.data.load_splits, self.test_data, self.numeric_labels)
        return kept((self.data, self.test_data, self.numeric_labels), load)

    def load_probe(self, probe: Data, train: Samples) -> Samples:
        if isinstance(probe, Csv) and isinstance(self.data, Csv | SiteData) and train.encoding:
            like = self.data if isinstance(self.data, Csv) else self.data.as_csv(probe.path)
            return probe.load_inputs(like, train.encoding)
        return load_samples(probe, "train")

    @abstractmethod
    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """`outputs` is [samples, outputs]."""

    @abstractmethod
    def loss_and_slope(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The same loss and its gradient, for [outputs, samples] or [agents, outputs, samples]."""

    @abstractmethod
    def scores(self, outputs: Tensor, test: Samples) -> dict[str, float]:
        """From one model's outputs on the test set to its metrics."""
