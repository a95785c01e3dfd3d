"""Attacks that take no notice of their victims."""

import torch
from torch import Tensor

from peermix.arrays import Memory
from peermix.attacks.base import LARGE, Attack, Scene
from peermix.kinds import Number, Positive


class Constant(Attack):
    """Sends `value` in every coordinate."""

    kind: str = "constant"
    value: Number = LARGE

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        # Through float64, so that a value too large for the model's type becomes infinite instead of an error.
        return scene.blank().copy_(torch.tensor(self.value, dtype=torch.float64))


class Noise(Attack):
    """The honest mean plus Gaussian noise, fresh for each victim and round."""

    listens = True

    kind: str = "noise"
    std: Positive = 1.0

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        return scene.normal().mul_(self.std).add_(scene.mean())


class NotANumber(Attack):
    """Sends NaN in every coordinate."""

    kind: str = "nan"

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        return scene.blank().fill_(torch.nan)


class Silent(Attack):
    """Sends nothing."""

    kind: str = "silent"

    def forge(self, scene: Scene, memory: Memory) -> None:
        return None
