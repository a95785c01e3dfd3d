"""Sorting inputs into classes, with each agent learning from its own shard."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from peermix.arrays import Floats
from peermix.tasks.data.base import Samples
from peermix.tasks.scores import class_scores
from peermix.tasks.supervised import Supervised


class Classification(Supervised):
    has_labels = True

    kind: str = "classification"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(outputs, labels)

    def loss_and_slope(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        log_p, right = outputs.log_softmax(-2), labels.unsqueeze(-2)
        loss = log_p.gather(-2, right).mean((-2, -1)).neg_()
        return loss, log_p.exp_().scatter_(-2, right, -1, reduce="add").div_(labels.shape[-1])

    def scores(self, outputs: Tensor, test: Samples) -> dict[str, float]:
        return class_scores(outputs, test.labels)

    def summarize(self, evaluations: dict[str, Floats]) -> dict[str, Floats]:
        accuracy = {"accuracy": evaluations["accuracy"].mean(1), "worst_accuracy": evaluations["accuracy"].min(1)}
        return accuracy | {name: evaluations[name].mean(1) for name in ("balanced_accuracy", "auc")}
