"""Predicting a number, with each agent learning from its own shard."""

from typing import Self

from pydantic import model_validator
from torch import Tensor
from torch.nn.functional import mse_loss

from peermix.arrays import Floats
from peermix.tasks.data.base import Samples
from peermix.tasks.scores import regression_scores
from peermix.tasks.supervised import Supervised


class Regression(Supervised):
    """The loss is half the squared error of the standardized target."""

    numeric_labels = True

    kind: str = "regression"

    @model_validator(mode="after")
    def _does_not_augment(self) -> Self:
        if self.augment:
            raise ValueError("`augment` crops and mirrors images that are classified; `regression` has none")
        return self

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return mse_loss(outputs[:, 0], labels) / 2

    def loss_and_slope(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        errors = outputs - labels.unsqueeze(-2)
        return errors.square().mean((-2, -1)) / 2, errors.div_(labels.shape[-1])

    def scores(self, outputs: Tensor, test: Samples) -> dict[str, float]:
        return regression_scores(outputs[:, 0], test.labels, test.encoding.unit if test.encoding else 1.0)

    def summarize(self, evaluations: dict[str, Floats]) -> dict[str, Floats]:
        rmse = {"rmse": evaluations["rmse"].mean(1), "worst_rmse": evaluations["rmse"].max(1)}
        return rmse | {name: evaluations[name].mean(1) for name in ("mae", "r2")}
