"""Synthetic points in a few dimensions, whose classes no straight line separates."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from peermix.kinds import Count, Natural, Positive
from peermix.randomness import generator
from peermix.tasks.data.base import Data, Samples, Split

SampleCount = Annotated[Count, Field(le=10**6)]


class GaussianMixture(Data):
    """Each class has a centre on the unit circle, and `modes` equally likely Gaussians scattered around it."""

    kind: str = "gaussian-mixture"
    seed: Annotated[Natural, Field(lt=2**63)] = 0  # not the run's, so that all seeds of a study meet one problem
    samples: SampleCount = 5000
    test_samples: SampleCount = 2500
    classes: Annotated[Count, Field(ge=2, le=100)] = 5
    features: Annotated[Count, Field(ge=2, le=100)] = 2
    modes: Annotated[Count, Field(le=100)] = 3
    variance: Annotated[Positive, Field(le=10**6)] = 0.2  # of each coordinate, within a mode

    def means(self) -> np.ndarray:
        """[classes, modes, features]"""
        angles = 2 * np.pi * np.arange(self.classes) / self.classes
        means = generator(self.seed, "modes").standard_normal((self.classes, self.modes, self.features))
        means[:, :, :2] += np.stack([np.cos(angles), np.sin(angles)], 1)[:, None]
        return means

    def load(self, split: Split) -> Samples:
        rng, count = generator(self.seed, f"mixture {split}"), self.samples if split == "train" else self.test_samples
        labels = rng.permutation(count) % self.classes
        means = self.means()[labels, rng.integers(self.modes, size=count)]
        inputs = torch.tensor(rng.normal(means, np.sqrt(self.variance)), dtype=torch.float32)
        return Samples(inputs, torch.from_numpy(labels), tuple(map(str, range(self.classes))), peak=1)
