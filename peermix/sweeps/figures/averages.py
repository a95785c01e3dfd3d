"""A metric over several seeds, as one number with its standard error."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from peermix.sweeps.cell import Trial

Average = Literal["mean", "absolute", "rms"]
DIVERGED = "diverged"  # a metric of all a cell's seeds, not of one run
DESCRIPTIONS = {"mean": "Mean", "absolute": "Mean absolute value", "rms": "Root mean square"}


class Estimate(NamedTuple):
    value: float
    error: float


def estimate(values: Sequence[float], average: Average) -> Estimate:
    if not values:
        return Estimate(math.nan, math.nan)
    unit = max(map(abs, values)) or 1.0  # so that the square of a run that has blown up stays finite
    scaled = np.divide(values, unit)
    terms = {"mean": scaled, "absolute": np.abs(scaled), "rms": np.square(scaled)}[average]
    mean, error = float(terms.mean()), float(terms.std(ddof=1)) / math.sqrt(len(terms)) if len(terms) > 1 else 0.0
    if average == "rms" and mean:
        mean, error = math.sqrt(mean), error / (2 * math.sqrt(mean))
    return Estimate(unit * mean, unit * error)


def final_estimate(trials: Sequence[Trial], metric: str, average: Average) -> Estimate:
    if metric == DIVERGED:
        return estimate([float(trial.status == "diverged") for trial in trials if trial.status != "failed"], "mean")
    values = (trial.last.get(metric) for trial in trials if trial.status == "finished")
    return estimate([value for value in values if value is not None], average)


def curve_estimates(trials: Sequence[Trial], metric: str, average: Average) -> dict[float, Estimate]:
    by_round: dict[float, list[float]] = {}
    for trial in trials:
        if trial.status == "finished":
            for round, value in trial.curves.get(metric, ()):
                by_round.setdefault(round, []).append(value)
    return {round: estimate(values, average) for round, values in by_round.items()}


def count_lost(trials: Sequence[Trial], metric: str) -> int:
    """How many are left out of this metric's average."""
    counted = ("finished", "diverged") if metric == DIVERGED else ("finished",)
    return sum(trial.status not in counted for trial in trials)
