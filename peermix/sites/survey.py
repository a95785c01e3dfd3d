"""All that a site tells the coordinator about its data, and what the sites then agree on."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from peermix.arrays import Floats
from peermix.kinds import Config, Count, NonNegative

FEWEST_ALIKE = 5  # rows behind any value, statistic or score that leaves a site
FEWEST_ROWS = 10  # that a site trains on
STEPS_IN_A_DEVIATION = 4  # at least; and fewer than twice that


class Moments(Config):
    mean: float
    std: NonNegative

    @classmethod
    def of(cls, values: Floats) -> Self | None:
        """Where all values but a few are alike, those few are left out, since the mean would give them away."""
        distinct, counts = np.unique(values, return_counts=True)
        if len(values) - counts.max() >= FEWEST_ALIKE:
            mean = math.fsum(values) / len(values)
            return cls.coarse(mean, math.sqrt(math.fsum(np.square(values - mean)) / len(values)))
        return cls(mean=distinct[counts.argmax()], std=0) if counts.max() >= FEWEST_ALIKE else None

    @classmethod
    def coarse(cls, mean: float, std: float) -> Self:
        """Good enough for scaling, and too rough for the difference of two surveys to be a row."""
        step = 2.0 ** math.floor(math.log2(std / STEPS_IN_A_DEVIATION)) if std else 0
        return cls(mean=round(mean / step) * step, std=round(std / step) * step) if step else cls(mean=mean, std=0)

    @classmethod
    def pooled(cls, parts: Sequence[tuple[int, Moments]]) -> Self:
        """From each part's number of rows and its moments. The deviation is one that can be divided by."""
        total = sum(rows for rows, _ in parts)
        if len({each for _, each in parts}) == 1:  # rounding would otherwise pass for a constant's deviation
            return cls(mean=parts[0][1].mean, std=parts[0][1].std or 1.0)
        mean = math.fsum(rows * each.mean for rows, each in parts) / total
        variance = math.fsum(rows * (each.std**2 + (each.mean - mean) ** 2) for rows, each in parts) / total
        return cls(mean=mean, std=math.sqrt(variance) or 1.0)


class Column(Config):
    name: str
    holds: Literal["numbers", "texts", "nothing"]
    moments: Moments | None = None
    categories: tuple[str, ...] = ()


class Outline(Config):
    """A table has `features`. Images have a `shape` and `pixels`."""

    rows: Count  # for training
    label: Column
    features: tuple[Column, ...] = ()
    shape: tuple[Count, ...] = ()
    pixels: Moments | None = None


class Survey(Outline):
    """Of one site."""

    ignored: tuple[str, ...] = ()  # those of the spec's `ignore` that it has
    tested: tuple[str, ...] = ()  # the classes of the common test set


class Agreement(Outline):
    """Of all sites together."""
