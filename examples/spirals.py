import numpy as np
import torch

from peermix.plugin import Count, Data, NonNegative, Samples, Split, generator


class Spirals(Data):
    """Points in the plane, on a spiral arm for each class."""

    kind: str = "spirals"
    arms: Count = 3
    samples: Count = 1200
    noise: NonNegative = 0.2

    def load(self, split: Split) -> Samples:
        rng = generator(0, f"spirals {split}")  # every worker must make the same samples
        labels, radii = np.arange(self.samples) % self.arms, rng.uniform(0.1, 1, self.samples)
        angles = 2 * np.pi * labels / self.arms + 4 * radii + rng.normal(0, self.noise, self.samples)
        points = torch.tensor(np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]), dtype=torch.float32)
        return Samples(points, torch.from_numpy(labels), tuple(f"arm {arm}" for arm in range(self.arms)), peak=1)
