"""Sorting inputs into classes, with each agent learning from its own shard."""

from typing import Annotated

from pydantic import Field

from peermix.arrays import Floats
from peermix.kinds import Count, OneOrMany
from peermix.placement import Block
from peermix.tasks.base import Learner, Task
from peermix.tasks.classifier import Classifier
from peermix.tasks.data.base import Data
from peermix.tasks.holdings import Holdings
from peermix.tasks.models.base import Model
from peermix.tasks.models.mlp import Mlp
from peermix.tasks.partitions.base import Partition
from peermix.tasks.partitions.iid import Iid


class Classification(Task):
    has_labels = True

    kind: str = "classification"
    data: Data
    test_data: Data | None = None
    probe_data: Data | None = None
    partition: Partition = Iid()
    model: OneOrMany[Model] = Mlp()
    batch_size: Annotated[Count, Field(le=2**20)] = 32
    augment: bool = False

    @property
    def models(self) -> list[Model]:
        return self.model if isinstance(self.model, list) else [self.model]

    @property
    def comparable(self) -> bool:
        return all(model == self.models[0] for model in self.models)

    def load(self, block: Block) -> Learner:
        return Classifier(self, block, Holdings(self, block))

    def summarize(self, evaluations: dict[str, Floats]) -> dict[str, Floats]:
        return {"accuracy": evaluations["accuracy"].mean(1), "worst_accuracy": evaluations["accuracy"].min(1)}
