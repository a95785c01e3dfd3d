from typing import Literal

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Mask, Memory
from peermix.attacks.base import LARGE, Attack, Scene
from peermix.kinds import Number


class Equivocate(Attack):
    """Sends +value to one half of the agents and −value to the other. The halves stay the same."""

    kind: str = "equivocate"
    value: Number = LARGE
    split: Literal["parity", "random", "spectral"] = "parity"

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        return scene.blank().copy_(
            torch.from_numpy(np.where(self._upper_half(scene), self.value, -self.value)[:, None])
        )

    def _upper_half(self, scene: Scene) -> Mask:
        if self.split == "spectral":
            return scene.fiedler_side()
        ranks = scene.receivers if self.split == "parity" else scene.shuffled_receivers()
        return np.asarray(ranks & 1 == 0)
