"""How well one model's outputs fit the test set. Each agent is scored alone, so its block changes no bit."""

import math

import numpy as np
from torch import Tensor

from peermix.arrays import Floats, Indices


def class_scores(logits: Tensor, labels: Tensor) -> dict[str, float]:
    """Classes that the test set lacks count in neither `balanced_accuracy` nor `auc`."""
    truth, right = labels.numpy(), (logits.argmax(1) == labels).numpy()
    sizes = np.bincount(truth)
    present = np.flatnonzero(sizes)
    return {
        "accuracy": np.count_nonzero(right) / len(truth),
        "balanced_accuracy": float((np.bincount(truth, weights=right)[present] / sizes[present]).mean()),
        "auc": _auc(logits.double(), truth, present),
    }


def _auc(logits: Tensor, truth: Indices, present: Indices) -> float:
    """The mean over classes of the area under the ROC curve of each against the rest."""
    if len(present) < 2:
        return math.nan
    if logits.shape[1] == 2:  # both areas are equal, and a margin has no ties where probabilities round to 1
        return _area((logits[:, 1] - logits[:, 0]).numpy(), truth == 1)
    by_class = logits.log_softmax(1).T.contiguous().numpy()
    return math.fsum(_area(by_class[each], truth == each) for each in present) / len(present)


def _area(scores: Floats, positive: np.ndarray) -> float:
    """The share of pairs in which the positive sample scores higher, with ties as halves."""
    own, others = np.sort(scores[positive]), np.sort(scores[~positive])
    if math.isnan(own[-1]) or math.isnan(others[-1]):
        return math.nan
    halves = others.searchsorted(own, "left").sum() + others.searchsorted(own, "right").sum()
    return int(halves) / (2 * len(own) * len(others))


@np.errstate(all="ignore")
def regression_scores(predictions: Tensor, targets: Tensor, unit: float) -> dict[str, float]:
    """Both are standardized, and `unit` is the deviation that they were divided by."""
    truth = targets.double().numpy()
    errors = predictions.double().numpy() - truth
    squared, variance = float(np.square(errors).mean()), float(truth.var())
    return {
        "rmse": unit * math.sqrt(squared),
        "mae": unit * float(np.abs(errors).mean()),
        "r2": 1 - squared / variance if variance else math.nan,
    }
